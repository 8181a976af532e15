//! Expressions, statistics and joins in real jobs. `sql` compares their results with DuckDB's.

mod as_of;
mod calls;
mod fixture;
mod joins;
mod mistakes;
mod names;
mod recovery;
mod slices;
mod statistics;
mod testing;

use wasmill_tests::{Finished, Running, Scratch};

use crate::checkpoints::rig::{RUN, stop};
use crate::live::rig::append;

const STDIN: &str = "{ id = 'in', source = 'stdin', format = 'jsonl' }";
const TIMED: &str =
    "{ id = 'in', source = 'stdin', format = 'jsonl', event_time = { field = 'ts', unit = 'ms' } }";
const PRINT: &str = "{ sink = 'stdout', envelope = false }";
const CHECKPOINT: &str = "checkpoint = { dir = 'state', every = '1h' }";

/// Writes a job with the top-level lines `top`, and the built modules that its steps name.
pub fn write(dir: &Scratch, top: &str, steps: &[&str]) {
    let steps = steps.join(",\n");
    let mut modules = vec!["faulty", "equal-a", "wordcount", "events"];
    modules.retain(|name| steps.contains(&format!("{name}.")));
    dir.job(&modules, &format!("{top}\nstep = [\n{steps}\n]\n"));
}

pub fn job(top: &str, steps: &[&str]) -> Scratch {
    let dir = Scratch::default();
    write(&dir, top, steps);
    dir
}

/// JSON Lines, from lines that have `'` for each `"`.
fn lines(records: &[&str]) -> String {
    records.iter().map(|record| record.replace('\'', "\"") + "\n").collect()
}

#[track_caller]
fn assert_printed(run: Finished, expected: &[&str]) {
    let expected = lines(expected);
    let mut expected: Vec<_> = expected.lines().collect();
    expected.sort_unstable();
    assert_eq!(run.ok().sorted(), expected);
}

/// A source that follows `ID.jsonl`, with these further keys in its `event_time`.
fn followed(id: &str, event_time: &str) -> String {
    format!(
        "{{ id = '{id}', source = 'file', path = '{id}.jsonl', follow = true, \
         event_time = {{ field = 'ts', unit = 'ms'{event_time} }} }}"
    )
}

fn add(dir: &Scratch, id: &str, records: &[&str]) {
    append(dir, &format!("{id}.jsonl"), lines(records));
}

/// Waits until the job has printed just these lines, in this order.
#[track_caller]
fn await_lines(job: &mut Running, expected: &[&str]) {
    let printed = job.wait_for(|out| out.matches('\n').count() >= expected.len());
    assert_eq!(printed, lines(expected));
}
