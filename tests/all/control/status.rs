//! `ps` and `status`. Backpressure is in `load`.

use std::io::Write;
use std::net::TcpListener;

use serde_json::json;

use super::rig::*;
use crate::checkpoints::rig::events;

fn text(job: &Live) -> String {
    job.dir.wasmill(&["status", "job"]).ok().stdout
}

#[test]
fn status_has_each_steps_module_counts_and_state() {
    let errors = "{ input = 'parse.errors', sink = 'discard' }";
    let mut job = Live::new(OFTEN, &[IN, PARSE, WINDOW, PRINT, errors]);
    let input = events(&[("x", 1, 1000), ("x", 1, 20_000), ("y", 1, 21_000), ("x", 1, 2000)]);
    job.answers(&(input + "nonsense"), &["x\t1"]);
    await_step(&job.dir, "parse", |parse| parse["errors"] == 1);
    let total = await_step(&job.dir, "total", |total| {
        total["late"] == 1 && total["state_entries"] == 2 && total["state_bytes"].as_u64() > Some(0)
    });
    assert_eq!((&total["module_hash"], &total["records"]), (&json!(hash("tally-a")), &json!(1)));

    let status = job.status();
    let parse = step(&status, "parse");
    assert_eq!((&status["name"], &status["state"]), (&json!("job"), &json!("running")));
    assert_eq!((&parse["module_hash"], &parse["records"]), (&json!(hash("events")), &json!(4)));
    assert!(parse["guest_seconds"].as_f64() > Some(0.0));
    assert_eq!(step(&status, "in")["guest_seconds"], 0.0);
    assert_eq!(status["recent_errors"][0]["input"], "nonsense");

    job.swap("tally-b").ok();
    let text = text(&job);
    let row = text.lines().find(|line| line.starts_with("total ")).unwrap();
    let cells: Vec<_> = row.split_whitespace().collect();
    assert_eq!(cells[..5], ["total", "m.add", &hash("tally-b")[..12], "2", "1"], "{text}");
    assert_eq!(cells[6..9], ["0", "1", "2"], "{text}");
    let words =
        ["job: running", "RATE/S", "IN GUEST", "BACKPRESSURE", "swap of `m`", "error in `parse`"];
    assert!(words.iter().all(|word| text.contains(word)), "{text}");
}

#[test]
fn a_rate_follows_the_input() {
    let mut job = Live::new(OFF, STAMPING);
    wasmill_tests::wait_until("there is a rate", || {
        job.run.send(keys(10));
        step(&job.status(), "stamp")["rate"].as_f64() > Some(0.0)
    });
    let idle = await_step(&job.dir, "stamp", |stamp| stamp["rate"] == 0.0);
    assert_eq!(idle["backpressure"], 0.0);
}

#[test]
fn status_names_the_input_that_holds_the_watermark() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let timed = "format = 'jsonl', event_time = { field = 'ts', out_of_order = '0s' }";
    let address = listener.local_addr().unwrap();
    let mut job = Live::new(
        OFF,
        &[
            &format!("{{ id = 'left', source = 'stdin', {timed} }}"),
            &format!("{{ id = 'right', source = 'socket', address = '{address}', {timed} }}"),
            "{ id = 'total', input = ['left', 'right'], key_by = { field = 'user' }, reduce = 'count', window = { tumbling = '10s' } }",
            PRINT,
        ],
    );
    let (mut right, _) = listener.accept().unwrap();
    job.run.send(events(&[("x", 1, 1_700_000_000_000)]));
    await_step(&job.dir, "total", |total| total["watermark_held_by"] == "right#0");
    assert!(text(&job).contains("the watermark of `total` is held by right#0"));
    right.write_all(events(&[("x", 1, 1_700_000_060_000)]).as_bytes()).unwrap();
    await_step(&job.dir, "total", |total| total["watermark_held_by"] == "left#0");
}

#[test]
fn ps_lists_a_job_while_it_runs() {
    let Live { run, dir, .. } = Live::new(OFF, STAMPING);
    let listed = dir.wasmill(&["ps"]).ok();
    let cells: Vec<Vec<_>> =
        listed.lines().iter().map(|row| row.split_whitespace().take(2).collect()).collect();
    assert_eq!(cells, [["JOB", "STATE"], ["job", "running"]]);
    dir.wasmill(&["status", "jbo"]).fails(1, &["no job called `jbo`", "did you mean `job`?"]);
    run.finish().ok();
    assert_eq!(dir.wasmill(&["ps"]).ok().lines().len(), 1);
    dir.wasmill(&["status", "job"]).fails(1, &["no job called `job`"]);
}
