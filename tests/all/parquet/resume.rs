//! Checkpoints inside a row group, and row groups that subtasks share.

use rustix::process::Signal;
use wasmill_tests::wait_until;

use super::*;

const ROWS: usize = 30_000;

/// Its unread column makes the file large enough to be cut up.
fn with_large_file() -> Option<Scratch> {
    made_by(&format!(
        "
        import random
        table = pa.table({{'n': range({ROWS}), 'pad': [random.randbytes(450) for _ in range({ROWS})]}})
        pq.write_table(table, 'in.parquet', row_group_size=1000, compression='none')"
    ))
}

fn write_job(scratch: &Scratch, source: &str) {
    let steps = format!(
        "{{ id = 'in', source = 'file', path = 'in.parquet', {source} }}, {{ select = 'n' }},
        {{ id = 'out', sink = 'file', path = 'out.csv', bom = false }}"
    );
    scratch.job(&[], &format!("checkpoint = {{ dir = 'state', every = '5ms' }}\nstep = [{steps}]"));
}

fn numbers(scratch: &Scratch) -> Vec<usize> {
    scratch.read("out.csv").lines().skip(1).map(|line| line.parse().unwrap()).collect()
}

fn interrupt(scratch: &Scratch, signal: Signal, parallelism: usize) {
    let written = || scratch.path("out.csv").metadata().map_or(0, |meta| meta.len());
    let before = written();
    let mut job = scratch.spawn(&["run", "job.toml", "-p", &parallelism.to_string()]);
    wait_until("more is written", || written() > before + 100);
    job.signal(signal);
    job.wait();
}

#[test]
fn a_killed_job_loses_and_repeats_no_row_at_any_parallelism() {
    let Some(scratch) = with_large_file() else { return };
    write_job(&scratch, "rate = 300");
    for round in 0..std::env::var("WASMILL_KILLS").map_or(5, |it| it.parse().unwrap()) {
        interrupt(&scratch, if round == 1 { Signal::TERM } else { Signal::KILL }, round % 4 + 1);
    }
    write_job(&scratch, "");
    scratch.run("").ok().says(&["resuming"]);
    let mut numbers = numbers(&scratch);
    assert!(!numbers.is_sorted(), "no subtasks shared the file");
    numbers.sort();
    assert!(numbers.into_iter().eq(0..ROWS));
}

#[test]
fn a_resume_goes_on_inside_a_row_group_unless_the_file_has_changed() {
    let Some(scratch) = with_large_file() else { return };
    write_job(&scratch, "rate = 300");
    interrupt(&scratch, Signal::TERM, 1);
    let bytes = std::fs::read(scratch.path("in.parquet")).unwrap();
    scratch.write("in.parquet", [&bytes[..100], &[!bytes[100]], &bytes[101..]].concat());
    write_job(&scratch, "");
    scratch.run("").says(&["in.parquet has changed since the checkpoint"]);
    scratch.write("in.parquet", bytes);
    scratch.run("").ok().says(&["resuming"]);
    assert!(numbers(&scratch).into_iter().eq(0..ROWS));
}
