//! State past `[state] memory`.

use fastrand::Rng;
use wasmill_tests::wait_until;

use super::*;
use crate::basics::backpressure::peak_kib;

const SMALL: &str = "state = { memory = '256KiB', dir = 'spill' }\n";
const TIMED: &str = "{ id = 'in', source = 'file', path = 'in.jsonl', event_time = { field = 'ts', unit = 'ms', out_of_order = '1s' } }";

/// A step of each kind, each with a file of its own.
fn every_kind() -> Vec<String> {
    let steps = [
        "reduce = 'count'",
        "reduce = 'count', ttl = '20s'",
        "reduce = 'sum', field = 'amount', window = { count = 3 }",
        "reduce = 'count', window = { tumbling = '30s', lateness = '10s' }",
        "aggregate = 'equal-a.tally', window = { sliding = '40s', every = '20s' }",
        "aggregate = 'equal-a.tally', window = { session = '15s' }",
        "process = 'equal-a.ledger'",
        "process = 'history.append', ttl = '30s'",
    ];
    let step = |(n, step)| {
        format!(
            "{{ id = 's{n}', input = 'in', key_by = {{ field = 'user' }}, {step} }},
             {{ id = 'out{n}', sink = 'file', path = 'out{n}.txt' }}"
        )
    };
    [TIMED.to_owned()].into_iter().chain(steps.into_iter().enumerate().map(step)).collect()
}

fn random_events() -> String {
    let mut rng = Rng::with_seed(seed());
    let users: Vec<_> = (0..1500).map(|n| format!("user-{n}")).collect();
    let event = |n: i64| {
        (&*users[rng.usize(..users.len())], rng.i64(1..9), 1000 + n * 20 - rng.i64(0..1000))
    };
    events(&(0..6000).map(event).collect::<Vec<_>>())
}

fn outputs(dir: &Scratch) -> Vec<Vec<String>> {
    let lines =
        |n| sorted(&dir.read(&format!("out{n}.txt"))).into_iter().map(str::to_owned).collect();
    (0..every_kind().len() - 1).map(lines).collect()
}

#[test]
fn every_kind_of_step_gives_the_same_on_disk_through_kills_and_rescaling() {
    let (steps, input) = (every_kind(), random_events());
    let steps: Vec<_> = steps.iter().map(String::as_str).collect();
    let in_memory = folder("", &steps);
    in_memory.write("in.jsonl", &input);
    in_memory.wasmill(RUN).ok();
    let expected = outputs(&in_memory);
    assert!(expected.iter().all(|lines| lines.len() > 1500));

    let slow = steps[0].replace("path", "rate = 4000, path");
    let dir = folder(
        &(every("50ms") + &SMALL.replace("256KiB", "2MiB")),
        &[&[&*slow], &steps[1..]].concat(),
    );
    dir.write("in.jsonl", &input);
    for (flags, lines) in [(&["-p", "1"][..], 2000), (&["-p", "2", "--workers", "2"], 4000)] {
        let running = dir.spawn(&[RUN, flags].concat());
        wait_until("more is committed", || dir.read("out0.txt").lines().count() >= lines);
        kill(running);
    }
    assert_recovered(&dir.wasmill(RUN), "the last run");
    assert!(outputs(&dir) == expected);
    assert_eq!(files(&dir, "spill"), [], "what the killed runs left is gone too");
}

#[test]
fn memory_keeps_to_the_budget() {
    let dir = folder(
        "state = { memory = '4MiB', dir = 'spill' }",
        &[
            "{ source = 'stdin', format = 'jsonl' }",
            "{ id = 'list', key_by = { field = 'user' }, process = 'history.append' }",
            PRINT,
        ],
    );
    let mut running = dir.spawn(RUN);
    // 200 MiB in all.
    let records = visits(0..500).replace('}', &format!(",\"note\":\"{}\"}}", "x".repeat(4 << 10)));
    (0..100).for_each(|_| running.send(&records));
    running.wait_for(|out| out.ends_with("user-499\t100\n"));
    assert!(peak_kib(&running) < 120 << 10, "{} KiB", peak_kib(&running));
}

#[test]
fn a_folder_that_cannot_take_state_is_refused_at_once() {
    let dir = folder(SMALL, &[FOLLOW, COUNT, PRINT]);
    dir.write("spill", "a file where the folder should be");
    for command in ["check", "run"] {
        dir.wasmill(&[command, "job.toml"]).fails(1, &["cannot keep state in", "spill"]);
    }
}

#[test]
fn a_disk_that_takes_no_more_state_fails_the_job_and_loses_nothing() {
    let dir = folder(&(every("5ms") + SMALL), &[FOLLOW, COUNT, OUT]);
    let running = dir.spawn(RUN);
    await_control(&dir);
    dir.write("spill", "a file where the folder should be");
    crate::live::rig::append(&dir, "in.jsonl", visits((0..20_000).chain(0..20_000)));
    running.wait().fails(1, &["past `[state] memory`", "spill"]);
    fs::remove_file(dir.path("spill")).unwrap();
    let running = dir.spawn(RUN);
    wait_until("all is counted", || dir.read("out.txt").lines().count() >= 40_000);
    stop(running);
    let output = dir.read("out.txt");
    let ending = |count| output.lines().filter(|line| line.ends_with(count)).count();
    assert_eq!([output.lines().count(), ending("\t1"), ending("\t2")], [40_000, 20_000, 20_000]);
}

#[test]
fn a_savepoint_of_a_job_without_checkpoints_has_the_state_that_is_on_disk() {
    let dir = folder(SMALL, &[FOLLOW, COUNT, PRINT]);
    let mut running = dir.spawn(RUN);
    process(&dir, &mut running, &visits(0..20_000));
    assert_ne!(files(&dir, "spill"), []);
    await_control(&dir);
    dir.wasmill(&["savepoint", "job", "saved"]).ok();
    stop(running);
    let output = run_on(&dir, &["--restore", "saved", "-p", "3"], &visits(0..20_000));
    assert_eq!(output.lines().filter(|line| line.ends_with("\t2")).count(), 20_000);
}

#[test]
fn a_budget_with_no_unit_is_refused() {
    folder("state = { memory = 512 }", &[FOLLOW, COUNT, PRINT]).wasmill(RUN).fails(2, &["512MiB"]);
}
