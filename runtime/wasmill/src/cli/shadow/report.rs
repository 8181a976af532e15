//! What a shadow has found, for people.

use wasmill_abi::{Frame, ValueType};
use wasmill_engine::harness::{Difference, Event, Outcome, Shadow};
use wasmill_engine::value::as_text;
use wasmill_sandbox::escape_controls;

use crate::cli::show::{table, time, titles};

/// How many inputs are shown for one difference, and how many outputs of each version.
const MAX_LINES: usize = 5;
const MAX_CHARS: usize = 300;

fn record(frame: Frame<'_>, value_type: ValueType) -> String {
    let value = frame.value().map_or(b"null".into(), |value| as_text(value_type, value));
    let key = frame.key().map(|key| format!("{} => ", String::from_utf8_lossy(key)));
    let when = match (frame.attrs().window(), frame.time()) {
        (Some(window), _) => format!(" in the window from {}", time(window.start)),
        (None, at) => at.map(|at| format!(" at {}", time(at))).unwrap_or_default(),
    };
    format!("{}{:.MAX_CHARS$}{when}", key.unwrap_or_default(), String::from_utf8_lossy(&value))
}

fn outcome(step: &str, Outcome { records, failures }: &Outcome) -> Vec<String> {
    let records = records.iter().map(|it| match record(it.frame(), it.value_type) {
        text if it.output == step => text,
        text => format!("to `{}`: {text}", it.output),
    });
    let failures = failures.iter().map(|(_, why)| format!("fails: {why:.MAX_CHARS$}"));
    let lines: Vec<_> = records.chain(failures).collect();
    if lines.is_empty() { vec!["nothing".into()] } else { lines }
}

/// A few of `lines`, from the one at `first`, with `label` before the first.
fn excerpt(label: &str, lines: &[String], first: usize) -> String {
    let (before, shown) = lines.split_at(first.min(lines.len().saturating_sub(MAX_LINES)));
    let (shown, after) = shown.split_at(shown.len().min(MAX_LINES));
    let gap = |lines: &[String]| (!lines.is_empty()).then(|| format!("({} more)", lines.len()));
    let all = gap(before).into_iter().chain(shown.iter().cloned()).chain(gap(after));
    let labels = std::iter::once(label).chain(std::iter::repeat(""));
    labels
        .zip(all)
        .map(|(label, line)| format!("  {label:<9}{}\n", escape_controls(&line)))
        .collect()
}

pub fn difference(shadow: &Shadow<'_>, difference: &Difference) -> String {
    let input = |event: &Event| match event {
        Event::Record(input, frame) => {
            Some(record(Frame::parse(frame)?, shadow.inputs()[*input].value_type))
        }
        _ => None,
    };
    let mut inputs: Vec<_> = difference.events.iter().filter_map(input).collect();
    let cause = match difference.events.last() {
        Some(Event::Record(..)) => {
            inputs.drain(..inputs.len() - 1);
            "on a record"
        }
        Some(Event::End) => "in a window or a timer that is still open",
        _ => "as a window or a timer fires",
    };
    let [old, new] = difference.outcomes.each_ref().map(|it| outcome(shadow.step, it));
    let same = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    let parts = [
        excerpt("input", &inputs, usize::MAX),
        excerpt("running", &old, same),
        excerpt("new", &new, same),
    ];
    format!("step `{}` differs {cause}\n{}\n", shadow.step, parts.concat())
}

pub fn summary<'a>(shadows: impl Iterator<Item = &'a Shadow<'a>>, skipped: u64) -> String {
    let mut rows = titles(&["STEP", "RECORDS", "DIFFERENCES", "NEW FAILURES", "RUNNING", "NEW"]);
    rows.extend(shadows.map(|shadow| {
        let counts = [shadow.records, shadow.differences, shadow.failures].map(|it| it.to_string());
        let costs = shadow.time_in_guest().map(|time| match shadow.records {
            0 => String::new(),
            records => format!("{:.1} µs a record", time.as_secs_f64() * 1e6 / records as f64),
        });
        [shadow.step.to_owned()].into_iter().chain(counts).chain(costs).collect()
    }));
    let note =
        (skipped > 0).then(|| format!("both skipped {skipped} records, to keep up with the job\n"));
    table(rows) + &note.unwrap_or_default()
}
