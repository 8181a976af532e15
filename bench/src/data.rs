//! Seeded inputs, and the job files that several groups share.

use anyhow::Result;
use fastrand::Rng;

use crate::rig::Rig;

pub const WORDS_A_LINE: usize = 10;
/// The words of [`short_text`].
pub const SHORT_TEXT: usize = 10_000;
/// Keys for the `count` step of [`wordcount`].
pub const ROLLING: &str = r#"reduce = "words.add""#;
pub const WINDOWED: &str = r#"reduce = "words.add", window = { tumbling = "5s" }"#;

/// Gives lines of words drawn by Zipf's law from a vocabulary of 2 to 11 letters each.
pub fn zipf_lines(vocabulary: usize) -> impl FnMut(usize) -> String {
    let mut rng = Rng::with_seed(1);
    let mut seen = std::collections::HashSet::new();
    let spell = || (0..rng.usize(2..12)).map(|_| rng.lowercase()).collect::<String>();
    let spelled: Vec<_> = std::iter::repeat_with(spell)
        .filter(|word| seen.insert(word.clone()))
        .take(vocabulary)
        .collect();
    let mut total = 0.0;
    let add = |rank| {
        total += 1.0 / rank as f64;
        total
    };
    let cumulative: Vec<f64> = (1..=vocabulary).map(add).collect();
    move |_| {
        let word = |_| {
            let point = rng.f64() * total;
            &*spelled[cumulative.partition_point(|below| *below < point)]
        };
        (0..WORDS_A_LINE).map(word).collect::<Vec<_>>().join(" ")
    }
}

/// A file of [`zipf_lines`].
pub fn zipf_text(rig: &Rig, name: &str, words: usize, vocabulary: usize) -> Result<()> {
    rig.lines(name, words / WORDS_A_LINE, zipf_lines(vocabulary))
}

/// A folder of `count` lines, in a file for each of two subtasks.
pub fn halves(
    rig: &Rig,
    folder: &str,
    count: usize,
    mut line: impl FnMut(usize) -> String,
) -> Result<()> {
    std::fs::create_dir_all(rig.path(folder))?;
    (0..2).try_for_each(|half| rig.lines(&format!("{folder}/{half}.txt"), count / 2, &mut line))
}

/// A folder of so few words that a job can print every running count.
pub fn short_text(rig: &Rig, folder: &str) -> Result<()> {
    halves(rig, folder, SHORT_TEXT / WORDS_A_LINE, zipf_lines(50_000))
}

/// One line of the `events` example's input.
pub fn event(user: usize, time: usize) -> String {
    payment(user, user % 997, time)
}

/// An [`event`] with an amount of its own.
pub fn payment(user: usize, amount: usize, time: usize) -> String {
    format!(r#"{{"user":"u{user}","amount":{amount},"ts":{}}}"#, 1_700_000_000_000 + time)
}

/// The word count of `file` at parallelism 2. `count` has the keys of its keyed step.
pub fn wordcount(file: &str, count: &str, sink: &str) -> String {
    format!(
        r#"parallelism = 2
        modules.words.path = "${{WASM}}/wordcount.wasm"
        step = [
            {{ source = "file", path = "{file}" }},
            {{ flat_map = "words.split" }},
            {{ id = "count", {count} }},
            {{ sink = "{sink}" }},
        ]
        "#
    )
}
