//! SIGKILL in the middle of a swap, and a swap whose checkpoint cannot be written.

use std::collections::BTreeSet;
use std::thread;
use std::time::Duration;

use wasmill_tests::{Scratch, wait_until};

use super::rig::*;
use crate::checkpoints::rig::{newest, open, seed};
use crate::checkpoints::shim::{Shim, steps};

const RECORDS: usize = 20_000;

fn write_file_job(dir: &Scratch, checkpoints: &str, rate: u32) {
    let source = format!("{{ id = 'in', source = 'file', path = 'in.txt', rate = {rate} }}");
    let sink = "{ id = 'out', sink = 'file', path = 'out.txt' }";
    write_job(dir, checkpoints, &[&source, SPLIT, COUNT, STAMP, sink]);
}

/// A job that would take longer than any test waits.
fn slow_job(checkpoints: &str) -> Scratch {
    let dir = folder(OFF, &[]);
    write_file_job(&dir, checkpoints, 200);
    dir.write("in.txt", keys(RECORDS));
    dir
}

/// Its swaps take one checkpoint each: with a sink that cannot be rewound, there is no restore point.
fn slow_job_without_restore_points() -> Scratch {
    let dir = slow_job(ON);
    let printed = dir
        .read("job.toml")
        .replace("'out.txt' }", "'out.txt' }, { input = 'in', sink = 'stdout' }");
    dir.write("job.toml", printed);
    dir
}

/// Resumes at full speed. Returns the stamp, such as `b+3`, on the last record of every key.
#[track_caller]
fn resume(dir: &Scratch) -> String {
    write_file_job(dir, ON, 100_000_000);
    dir.wasmill(RUN).ok();
    let output = dir.read("out.txt");
    assert_exact(&output, RECORDS);
    let last = format!(":{}/", RECORDS / 50);
    let stamps: BTreeSet<_> =
        output.lines().filter_map(|line| Some(line.split_once(&last)?.1)).collect();
    assert_eq!(stamps.len(), 1, "{stamps:?}");
    stamps.first().unwrap().to_string()
}

#[test]
fn a_crash_at_each_step_of_the_commit_resumes_on_one_version() {
    let Some(shim) = Shim::build() else { return };
    // A start takes this many steps, up to the sync of its empty output.
    const START: usize = 9;
    let mut outcomes = Vec::new();
    for n in START + 1.. {
        let dir = slow_job_without_restore_points();
        let mut run = shim.spawn(&dir, RUN, &[("SHIM_KILL_AT", &n.to_string())]);
        await_step(&dir, "count", |count| count["records"].as_u64() > Some(5));
        let returned = swap(&dir, "tally-b", &[]).code == Some(0);
        let synced = |run: &str| run.matches("shim: fdatasync out.txt").count() == 2;
        wait_until("it commits or dies", || run.has_ended() || synced(&run.stderr()));
        let run = kill(run);
        let Some(&at) = steps(&run).get(n - 1) else {
            assert!(returned && resume(&dir) == "b");
            break;
        };
        let version = resume(&dir);
        assert!(version == "b" || !returned, "the swap was lost in a crash at {at}");
        outcomes.push(format!("{at}: {version}"));
    }
    // The rename is the commit point.
    let expected = [
        "write state/partial.tmp: a",
        "rename state/partial.tmp: a",
        "fsync state: b",
        "write-rest out.txt: b",
    ];
    assert!(
        expected.iter().all(|at| outcomes.iter().any(|outcome| outcome == at)),
        "{outcomes:#?}"
    );
}

#[test]
fn kills_at_random_moments_among_swaps_lose_none_that_returned() {
    let (dir, mut random) = (slow_job(OFTEN), fastrand::Rng::with_seed(seed()));
    let numbered_swap = |n: usize| {
        let note = format!("stamp.note=+{n}");
        swap(&dir, ["tally-a", "tally-b"][n % 2], &["--config", &note]).code == Some(0)
    };
    let mut committed = 0;
    for _ in 0..12 {
        let run = started(&dir, dir.spawn(RUN));
        assert!(numbered_swap(committed + 1));
        let cut_short = thread::scope(|scope| {
            let swapper = scope.spawn(|| (committed + 2..).find(|n| !numbered_swap(*n)).unwrap());
            thread::sleep(Duration::from_micros(random.u64(..100_000)));
            kill(run);
            swapper.join().unwrap()
        });
        let checkpoint = open(&newest(&dir));
        committed =
            checkpoint.modules[0].config["stamp"]["note"].as_str().unwrap().parse().unwrap();
        assert!([cut_short - 1, cut_short].contains(&committed), "{committed}, {cut_short}");
        let count = checkpoint.steps.iter().find(|step| step.id == "count").unwrap();
        assert_eq!(count.state_version, Some([1, 2][committed % 2]));
    }
    assert_eq!(resume(&dir), format!("{}+{committed}", ["a", "b"][committed % 2]));
}

#[test]
fn a_swap_whose_checkpoint_cannot_be_written_is_refused() {
    let Some(shim) = Shim::build() else { return };
    let dir = slow_job(ON);
    let run = shim.spawn(&dir, RUN, &[("SHIM_FULL", "state/")]);
    wait_until("the first checkpoint is committed", || dir.path("out.txt").exists());
    await_step(&dir, "count", |count| count["records"].as_u64() > Some(5));
    dir.write("disk-full", "");
    swap(&dir, "tally-b", &[]).fails(1, &["not swapped", "cannot write to"]);
    std::fs::remove_file(dir.path("disk-full")).unwrap();
    dir.wasmill(&["stop", "job"]).ok();
    run.wait().ok();
    assert_eq!(resume(&dir), "a");
}

#[test]
fn a_swap_that_is_refused_after_its_checkpoint_has_its_name_is_not_resumed() {
    let Some(shim) = Shim::build() else { return };
    let dir = slow_job(ON);
    let run = shim.spawn(&dir, RUN, &[("SHIM_BROKEN", "fsync state")]);
    await_step(&dir, "count", |count| count["records"].as_u64() > Some(5));
    dir.write("disk-broken", "");
    swap(&dir, "tally-b", &[]).fails(1, &["not swapped", "cannot write to"]);
    assert!(run.stderr().matches("shim: rename").count() >= 2, "{}", run.stderr());
    kill(run);
    assert_eq!(resume(&dir), "a");
}

#[test]
fn a_swap_whose_checkpoint_can_be_neither_synced_nor_taken_back_fails_the_job() {
    let Some(shim) = Shim::build() else { return };
    let dir = slow_job_without_restore_points();
    let file = "state/checkpoint-00000004.wmc";
    let broken = format!("fsync state,unlink {file},truncate {file}");
    let run = shim.spawn(&dir, RUN, &[("SHIM_BROKEN", &broken)]);
    await_step(&dir, "count", |count| count["records"].as_u64() > Some(5));
    // With the module already in the folder, its first sync comes after the checkpoint is renamed.
    swap(&dir, "tally-b", &[]).ok();
    swap(&dir, "tally-a", &[]).ok();
    dir.write("disk-broken", "");
    let done = swap(&dir, "tally-b", &[]).fails(1, &["the job failed during the change"]);
    assert!(!done.stderr.contains("goes on as it was"), "{}", done.stderr);
    run.wait().fails(1, &[file, "a resume from it has the new module"]);
    assert_eq!(resume(&dir), "b");
}
