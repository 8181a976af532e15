//! Lookups through checkpoints, kills, stops and changes.

use std::collections::BTreeMap;
use std::time::Duration;

use wasmill_engine::checkpoint::{Checkpoint, Chunk, StepState};

use super::*;
use crate::checkpoints::rig::{
    assert_recovered, await_checkpoints, encode, kill, newest, open, seed, sorted, stop,
};
use crate::control::rig::await_step;

const OFTEN: &str = "checkpoint = { dir = 'state', every = '20ms' }";
const FILE: &str = "{ id = 'in', source = 'file', path = 'in.jsonl' }";
const OUT: &str = "{ id = 'out', sink = 'file', path = 'out.jsonl', envelope = false }";
/// The server is held for as long as a test takes.
const PATIENT: &str = ", timeout = '10m', concurrency = 8";

fn waiting_chunks(dir: &Scratch) -> Vec<Chunk> {
    let steps = open(&newest(dir)).steps.into_iter().filter(|step| step.id == "user");
    steps.flat_map(|step| step.chunks).filter(|chunk| chunk.part == 132).collect()
}

#[test]
fn checkpoints_and_stops_do_not_wait_for_the_server() {
    // In the source's chain and behind an exchange, with the input read to its end and not.
    for (count, more) in [(5, ""), (5, ", chain = false"), (3000, ""), (3000, ", chain = false")] {
        let server = echo();
        server.hold(true);
        let dir = job(OFTEN, &[FILE, &lookup(&server, &format!("{PATIENT}{more}")), OUT]);
        dir.write("in.jsonl", records(0..count));
        let running = dir.spawn(RUN);
        await_requests(&server, 5);
        await_checkpoints(&dir, 3);
        stop(running);
        assert!(!open(&newest(&dir)).terminal && !waiting_chunks(&dir).is_empty());
        server.hold(false);
        dir.wasmill(RUN).ok().says(&["resuming"]);
        assert!(dir.read("out.jsonl") == answered(0..count), "{count}{more}");
    }
}

#[test]
fn checkpoints_do_not_pull_the_input_into_a_lookup_that_waits() {
    let server = echo();
    server.hold(true);
    let dir = job(OFTEN, &[FILE, &lookup(&server, &format!("{PATIENT}, chain = false")), OUT]);
    dir.write("in.jsonl", records(0..20_000));
    let running = dir.spawn(RUN);
    await_requests(&server, 8);
    await_checkpoints(&dir, 16);
    stop(running);
    let bytes = waiting_chunks(&dir)[0].bytes.len();
    assert!(bytes < 30_000, "{bytes}");
}

#[test]
fn kills_rescaling_and_workers_change_no_result() {
    let kills = std::env::var("WASMILL_KILLS").map_or(4, |kills| kills.parse().unwrap());
    let server = WebServer::start(|_, _| {
        std::thread::sleep(Duration::from_millis(5));
        response("200 OK", "1")
    });
    // The watermark of each file begins behind the lookup, so restored records must not move it.
    let time = ", concurrency = 4, event_time.expr = 'to_timestamp(1700000000 + id)'";
    let sum =
        "{ id = 'sum', window.tumbling = '10s', aggregate = { n = 'sum(user)', at = 'min(id)' } }";
    let dir = job(
        OFTEN,
        &["{ id = 'in', source = 'file', path = 'in' }", &lookup(&server, time), sum, OUT],
    );
    let count = 300 * (kills + 1);
    for file in 0..3 {
        dir.write(&format!("in/{file}.jsonl"), records((file..count).step_by(3)));
    }
    let mut rng = fastrand::Rng::with_seed(seed());
    for _ in 0..kills {
        let [parallelism, workers] = [rng.u8(1..=3), rng.u8(1..=2)].map(|it| it.to_string());
        let flags = ["-p", &parallelism, "--workers", &workers];
        let asked = server.targets().len() + rng.usize(50..200);
        let mut running = dir.spawn(&[RUN, &flags[..if rng.bool() { 2 } else { 4 }]].concat());
        wait_until("it has gone on", || server.targets().len() >= asked || running.has_ended());
        let run = kill(running);
        assert!(
            run.code.is_none() || run.code == Some(0) || run.stderr.contains("finished"),
            "{run:?}"
        );
    }
    assert_recovered(&dir.wasmill(RUN), "the last run");
    let expected: String =
        (0..count).step_by(10).map(|at| format!("{{\"n\":10,\"at\":{at}}}\n")).collect();
    assert_eq!(sorted(&dir.read("out.jsonl")), sorted(&expected));
}

#[test]
fn a_keys_results_stay_in_order_through_a_rescaling() {
    let server = echo();
    server.hold(true);
    let count = "{ id = 'count', key_by.field = 'id', aggregate.n = 'count(*)' }";
    let dir = job(OFTEN, &[STDIN, count, &lookup(&server, PATIENT), OUT]);
    let input = records((0..60).map(|n| n % 6));
    let mut running = dir.spawn(&[RUN, &["-p", "2"]].concat());
    running.send(&input);
    await_step(&dir, "count", |step| step["records"].as_u64() > Some(0));
    await_step(&dir, "in", |step| step["records"] == 60);
    stop(running);
    server.hold(false);
    let mut running = dir.spawn(&[RUN, &["-p", "3"]].concat());
    running.send(&input);
    running.finish().ok();
    let mut counts = BTreeMap::<_, Vec<_>>::new();
    for line in dir.read("out.jsonl").lines() {
        let record: Value = serde_json::from_str(line).unwrap();
        counts.entry(record["id"].as_u64()).or_default().push(record["n"].as_u64().unwrap());
    }
    assert_eq!(Vec::from_iter(counts.into_values()), vec![Vec::from_iter(1..=20); 6]);
}

#[test]
fn an_apply_asks_the_new_server_about_the_records_that_wait() {
    let (old, new) = (echo(), echo());
    old.hold(true);
    let dir = job(OFTEN, &[STDIN, &lookup(&old, PATIENT), PRINT]);
    let mut running = dir.spawn(RUN);
    running.send(records(0..50));
    await_requests(&old, 8);
    write(&dir, OFTEN, &[STDIN, PRINT]);
    dir.wasmill(&["apply", "job", "job.toml"]).fails(1, &["--drop-state user"]);
    write(&dir, OFTEN, &[STDIN, &lookup(&new, ""), PRINT]);
    dir.wasmill(&["apply", "job", "job.toml"]).ok();
    running.wait_for(|out| out == answered(0..50));
    // With nothing waiting, the step has no state.
    write(&dir, OFTEN, &[STDIN, PRINT]);
    dir.wasmill(&["apply", "job", "job.toml"]).ok();
    running.send(records([50]));
    assert_eq!(running.finish().ok().stdout, answered(0..50) + &records([50]));
}

#[test]
fn a_swap_does_not_wait_for_the_server() {
    let server = echo();
    server.hold(true);
    let tally = "{ id = 'tally', key_by.field = 'id', process = 'm.count' }";
    let dir = crate::control::rig::folder(OFTEN, &[STDIN, &lookup(&server, PATIENT), tally, PRINT]);
    let mut running = dir.spawn(RUN);
    running.send(records(0..20));
    await_requests(&server, 8);
    crate::control::rig::swap(&dir, "tally-b", &[]).ok();
    server.hold(false);
    assert_eq!(running.finish().ok().lines().len(), 20);
}

#[test]
fn waiting_records_of_the_first_format_are_restored() {
    const SAVED: &[u8] = b"\x01\0\0\0\0\0\0\0\0\0\0\0\x80\
        \0\x0c\0\0\0\0\0\0\x08\0\0\0X\x83\xe5\xcf\x8b\x01\0\0{\"id\":7}\
        \x11\0\0\0\x04\x0c\0\0\0\xff\xff\xff\xff\0\0\0\0\0\0\0\0";
    let server = echo();
    server.hold(true);
    let source = STDIN.replace(" }", ", event_time.expr = 'to_timestamp(1700000000 + id)' }");
    let dir = job(OFTEN, &[&source, &lookup(&server, PATIENT), PRINT]);
    let mut running = dir.spawn(RUN);
    running.send(records([7]));
    await_requests(&server, 1);
    stop(running);
    assert!(waiting_chunks(&dir)[0].bytes.starts_with(SAVED));

    server.hold(false);
    let restore = |bytes: Vec<u8>| {
        let settings = [("kind".to_owned(), "lookup".to_owned())].into();
        let chunks = vec![Chunk::new(132, bytes)];
        let step = StepState { id: "user".into(), settings, state_version: None, chunks };
        dir.write("saved.wmc", encode(&Checkpoint::new(1, "job", vec![step])));
        dir.wasmill(&[RUN, &["--restore", "saved.wmc"]].concat())
    };
    restore([&[2], &SAVED[1..]].concat()).fails(1, &["step `user`", "a later release"]);
    assert_eq!(restore(SAVED.to_vec()).ok().stdout, answered([7]));
}
