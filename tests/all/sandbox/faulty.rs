//! The `faulty` example.

use wasmill_tests::{Scratch, repo};

use super::{assert_costs_one_record, divert, job, with_module};

fn faulty(limits: &str) -> Scratch {
    with_module("faulty", &(job(limits, "flat_map = 'm.misbehave'") + &divert("f")))
}

#[test]
fn every_misbehaviour_costs_one_record() {
    let cases = [
        ("error", "", "asked to fail"),
        ("panic", "", "asked to panic"),
        ("loop", "timeout = '500ms'", "`timeout` limit"),
        ("sleep", "", "`timeout` limit"),
        ("alloc", "memory = '16MiB'", "`memory` limit"),
        ("recurse", "", "stack overflow"),
        ("flood", "max_output = '1MiB'", "`max_output` limit"),
        ("exit", "", "exit(3)"),
    ];
    for (line, limits, why) in cases {
        assert_costs_one_record(&faulty(limits), line, why);
    }
}

#[test]
fn slow_but_honest_records_pass_however_many_share_a_batch() {
    // The quick records make the batches large, and the slow ones together outlast the timeout.
    let input = "quick\n".repeat(5000) + &"slow\n".repeat(250);
    let scratch = faulty("timeout = '1s'");
    assert!(scratch.run(&input).ok().stdout == input);
    assert_eq!(scratch.read("errors.jsonl"), "");
}

#[test]
fn the_example_job_reports_each_bad_line_and_echoes_the_rest() {
    let job = repo("examples-wasm/faulty/job.toml");
    let done = Scratch::default().wasmill(&["run", job.to_str().unwrap()]).ok();
    let (errors, echoed): (Vec<_>, Vec<_>) = done.stdout.lines().partition(|l| l.starts_with('{'));
    assert_eq!(echoed, ["first", "slow", "last"]);
    let input =
        |line: &&str| serde_json::from_str::<serde_json::Value>(line).unwrap()["input"].take();
    let failed: Vec<_> = errors.iter().map(input).collect();
    assert_eq!(failed, ["error", "panic", "loop", "sleep", "alloc", "recurse", "flood", "exit"]);
}
