//! A crash at each step of a commit, of a recovery and of a fresh start.

use std::collections::BTreeSet;

use wasmill_tests::Scratch;

use super::rig::*;
use super::shim::{Shim, steps};

const SOURCE: &str = r#"{ id = "in", source = "file", path = "in.jsonl", rate = 2000 }"#;
const RECORDS: i64 = 60;

fn summing_job(every: &str, sink: &str) -> Scratch {
    let dir = job(every, &[SOURCE, PARSE, SUM, sink]);
    dir.write("in.jsonl", events(&(1..=RECORDS).map(|n| ("a", n, n)).collect::<Vec<_>>()));
    dir
}

fn sums() -> String {
    (1..=RECORDS).map(|n| format!("a\t{}\n", n * (n + 1) / 2)).collect()
}

/// For each step that `args` take in a copy of `start`, kills the job there and lets `recover`
/// judge what is left. Asserts that there was a kill at each of `calls`.
fn crash_at_each_step(
    start: &Scratch,
    args: &[&str],
    calls: &[&str],
    recover: impl Fn(&Scratch, &str),
) {
    let Some(shim) = Shim::build() else { return };
    let mut crashed_at = BTreeSet::new();
    for n in 1.. {
        let dir = Scratch::default();
        copy_folder(&start.path(""), &dir.path(""));
        let run = shim.spawn(&dir, args, &[("SHIM_KILL_AT", &n.to_string())]).finish();
        if run.code.is_some() {
            run.ok();
            break;
        }
        let steps = steps(&run);
        // Another thread may have begun a step of its own in the meantime.
        crashed_at.extend(steps[n - 1..].iter().map(|step| step.to_string()));
        recover(&dir, &format!("after a crash at the last of {steps:#?}"));
    }
    for call in calls {
        assert!(crashed_at.iter().any(|step| step.starts_with(call)), "{call}: {crashed_at:#?}");
    }
}

fn resumes_to(expected: String) -> impl Fn(&Scratch, &str) {
    move |dir, context| {
        let shown = dir.read("out.txt");
        assert!(expected.starts_with(&shown), "{context}: {shown}");
        assert_recovered(&dir.wasmill(RUN), context);
        assert_eq!(dir.read("out.txt"), expected, "{context}");
    }
}

const COMMIT: &[&str] = &[
    "write state/partial.tmp",
    "write-rest state/partial.tmp",
    "fsync state/partial.tmp",
    "rename state/partial.tmp",
    "fsync state",
    "write out.txt",
    "write-rest out.txt",
    "fdatasync out.txt",
];

#[test]
fn a_crash_at_each_step_of_a_whole_job() {
    // Runs differ in their later checkpoints, so only the steps of the first are sure to be met.
    crash_at_each_step(&summing_job(OFTEN, OUT), RUN, &COMMIT[..5], resumes_to(sums()));
}

#[test]
fn a_crash_at_each_step_of_appending_to_an_older_file() {
    let start = summing_job(NEVER, &OUT.replace(" }", r#", mode = "append" }"#));
    start.write("out.txt", "older");
    crash_at_each_step(&start, RUN, COMMIT, resumes_to(format!("older\n{}", sums())));
}

#[test]
fn a_crash_at_each_step_of_a_recovery() {
    let start = fed_job(NEVER, &[SUM, OUT]);
    feed_and_stop(&start, &[("a", 1, 0)]);
    feed_and_stop(&start, &[("a", 2, 0), ("a", 3, 0)]);
    // As if the last commit had been cut short. The folder is full, so the next removes one.
    start.write("out.txt", "a\t1\na");
    assert_eq!(checkpoints(&start).len(), 3);
    let calls = [COMMIT, &["unlink state/checkpoint"]].concat();
    crash_at_each_step(&start, RUN, &calls, resumes_to("a\t1\na\t3\na\t6\n".into()));
}

#[test]
fn a_crash_at_each_step_of_starting_afresh() {
    let start = summing_job(NEVER, &OUT.replace(" }", r#", mode = "overwrite" }"#));
    start.wasmill(RUN).ok();
    // Either the earlier run still stands, or the new one completes. Their output is the same.
    let calls = ["unlink state/checkpoint", "unlink state/finished", "truncate out.txt"];
    crash_at_each_step(&start, FRESH, &calls, resumes_to(sums()));
}

/// A kill cannot show a missing sync, since the system keeps what was written. The order can.
#[test]
fn output_is_appended_only_after_its_checkpoint_is_synced() {
    let Some(shim) = Shim::build() else { return };
    let run = shim.spawn(&summing_job(NEVER, OUT), RUN, &[]).finish().ok();
    let (opening, first_checkpoint) = (["fsync state", "fsync ."], &COMMIT[..5]);
    let creating_the_output = ["fsync .", "fdatasync out.txt"];
    assert_eq!(steps(&run), [&opening, first_checkpoint, &creating_the_output, COMMIT].concat());
}

#[test]
fn every_new_folder_is_synced_before_anything_relies_on_it() {
    let Some(shim) = Shim::build() else { return };
    let dir = summing_job(NEVER, &OUT.replace("out.txt", "c/d/out.txt"));
    dir.write("job.toml", dir.read("job.toml").replace("\"state\"", "\"a/b/state\""));
    let run = shim.spawn(&dir, RUN, &[]).finish().ok();
    let steps = steps(&run);
    let from = |step: &str| steps.iter().position(|taken| *taken == step).expect(step);
    assert_eq!(steps[..4], ["fsync a/b/state", "fsync a/b", "fsync a", "fsync ."]);
    let creating_the_output = &steps[from("fsync c/d")..from("write c/d/out.txt")];
    assert!(creating_the_output.starts_with(&["fsync c/d", "fsync c", "fsync ."]), "{steps:#?}");
}
