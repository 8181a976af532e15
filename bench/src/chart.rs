//! Draws the figures beside Flink as one SVG, for `docs/performance.md`.

use anyhow::Result;

use crate::rig::{Figure, Rig};

const WIDTH: usize = 760;
const MARGIN: usize = 24;
const HEAD: usize = 76;
const PANEL: usize = 72;
/// Where the bars start, and the length of a panel's longest.
const BARS: (usize, f64) = (88, 340.0);
const SIDES: [(&str, &str); 2] = [("Wasmill", "#1f6feb"), ("Flink", "#afb8c1")];

/// What it is to be ahead.
#[derive(Clone, Copy)]
pub enum Better {
    Faster,
    Smaller,
    Sooner,
}

/// Wasmill's figure and Flink's, on a scale of their own.
pub struct Panel {
    pub title: &'static str,
    pub unit: String,
    pub figures: [Figure; 2],
    pub better: Better,
}

impl Panel {
    fn draw(&self, top: usize) -> String {
        let [ours, flink] = self.figures.map(|figure| figure.median);
        let (ratio, word) = match self.better {
            Better::Faster => (ours / flink, "as fast"),
            Better::Smaller => (flink / ours, "smaller"),
            Better::Sooner => (flink / ours, "sooner"),
        };
        let (title, right, places) = (self.title, WIDTH - MARGIN, usize::from(ratio < 20.0));
        let bars = [0, 1].map(|side| self.bar(side)).concat();
        format!(
            r##"<g transform="translate(0 {top})">
<path d="M{MARGIN} 0H{right}" stroke="#d8dee4"/>
<text x="{MARGIN}" y="20" font-weight="600">{title}</text>
{bars}<text x="{right}" y="39" text-anchor="end" font-size="24" font-weight="600">{ratio:.places$}×</text>
<text x="{right}" y="57" text-anchor="end" fill="#59636e">{word}</text>
</g>
"##
        )
    }

    /// A side's median, with a line from its least to its greatest run.
    fn bar(&self, side: usize) -> String {
        let ((name, color), (left, longest)) = (SIDES[side], BARS);
        let Figure { median, range } = self.figures[side];
        let greatest = self.figures[0].range.1.max(self.figures[1].range.1);
        let [length, from, to] =
            [median, range.0, range.1].map(|value| (value / greatest * longest).max(1.0));
        let (top, label, places) = (29 + 18 * side, to + 8.0, self.figures[side].places());
        format!(
            r##"<g transform="translate({left} {top})">
<text x="-8" y="11" text-anchor="end" fill="#59636e">{name}</text>
<rect width="{length:.1}" height="14" fill="{color}"/>
<path d="M{from:.1} 7H{to:.1}" stroke="#1f2328"/>
<text x="{label:.1}" y="11">{median:.places$} {unit}</text>
</g>
"##,
            unit = self.unit
        )
    }
}

/// Writes `target/bench/chart.svg`.
pub fn write(rig: &Rig, panels: &[Panel]) -> Result<()> {
    let height = HEAD + PANEL * panels.len() + 8;
    let drawn: String =
        panels.iter().enumerate().map(|(index, panel)| panel.draw(HEAD + PANEL * index)).collect();
    let note = match rig.shrink {
        1 => {
            "Parallelism 2. Bars are medians, and lines span all runs. Each pair has its own scale."
        }
        _ => "The inputs were shrunk, so these figures are no results.",
    };
    let svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#1f2328">
<rect width="100%" height="100%" rx="6" fill="#fff"/>
<text x="{MARGIN}" y="36" font-size="18" font-weight="600">Wasmill with Wasm functions, beside Apache Flink 2.3 with Java</text>
<text x="{MARGIN}" y="58" fill="#59636e">{note}</text>
{drawn}</svg>
"##
    );
    std::fs::create_dir_all(rig.built("bench"))?;
    std::fs::write(rig.built("bench/chart.svg"), svg)?;
    println!("\nThe chart is in target/bench/chart.svg.");
    Ok(())
}
