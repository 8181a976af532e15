//! What the engine does for every kind of lookup.

use std::time::Duration;

use super::*;
use crate::control::rig::await_step;

#[test]
fn requests_overlap_up_to_their_limit_and_records_keep_their_order() {
    let server = WebServer::start(|target, _| {
        std::thread::sleep(Duration::from_millis(target[1..].parse::<u64>().unwrap() * 7 % 13));
        response("200 OK", &json!({ "id": target[1..] }).to_string())
    });
    server.hold(true);
    let dir = job("parallelism = 3", &[STDIN, &lookup(&server, ", concurrency = 20"), PRINT]);
    let mut running = dir.spawn(RUN);
    running.send(records(0..500));
    await_requests(&server, 20);
    let status = await_step(&dir, "user", |step| step["backpressure"].as_f64() > Some(0.0));
    assert_eq!([&status["kind"], &status["function"]], ["lookup", "http"]);
    assert_eq!((server.targets().len(), &status["state_entries"]), (20, &json!(20)));
    server.hold(false);
    assert_eq!(running.finish().ok().stdout, answered(0..500));
}

#[test]
fn equal_requests_are_shared_in_flight_and_only_a_cache_keeps_them() {
    let cases = [("", 4), (", cache = '1h'", 2), (", cache = '1h', cache_size = '1B'", 4)];
    for (cache, requests) in cases {
        let server = echo();
        server.hold(true);
        let dir = job("", &[STDIN, &lookup(&server, &format!(", parallelism = 3{cache}")), PRINT]);
        let mut running = dir.spawn(RUN);
        running.send(records((0..30).map(|n| n % 2)));
        await_step(&dir, "user", |step| step["state_entries"] == 30);
        server.hold(false);
        running.wait_for(|out| out.lines().count() == 30);
        running.send(records([0, 1]));
        assert_eq!(running.finish().ok().lines().len(), 32);
        assert_eq!(server.targets().len(), requests, "{cache}");
    }
}

#[test]
fn no_watermark_overtakes_a_record() {
    // A window's first record is the slowest, and would be late behind the later ones' watermarks.
    let server = WebServer::start(|target, _| {
        std::thread::sleep(Duration::from_millis(if target.ends_with('0') { 30 } else { 0 }));
        response("200 OK", "1")
    });
    let source = STDIN.replace(" }", ", event_time = { expr = 'to_timestamp(1700000000 + id)' } }");
    let sum = "{ id = 'sum', window = { tumbling = '10s' }, aggregate = { n = 'sum(user)' } }";
    let dir = job("parallelism = 2", &[&source, &lookup(&server, ""), sum, PRINT]);
    assert_eq!(dir.run(records(0..200)).ok().lines(), [r#"{"n":10}"#; 20]);
}

#[test]
fn the_answer_replaces_a_member_of_its_name_and_needs_an_object() {
    let server = echo();
    let dir = job("max_record = '100B'", &[STDIN, &lookup(&server, ""), PRINT_ALL]);
    let long = records(["x".repeat(50)]);
    let run =
        dir.run(format!("{{\"user\":1,\"id\":2,\"n\":1.50}}\n{{\"user\":1}}\n[3]\n{long}")).ok();
    assert!(run.lines().contains(&r#"{"id":2,"n":1.50,"user":{"id":"2"}}"#), "{}", run.stdout);
    assert!(run.lines().contains(&r#"{"user":null}"#), "{}", run.stdout);
    assert_errors(&run, &["not a JSON object", "larger than `max_record`"]);
}

#[test]
fn arguments_are_expressions_and_may_call_a_module() {
    let server = echo();
    let args = r#"args = ["wordcount.split(word) + 1", "to_timestamp(1700000000)"]"#;
    let step = lookup(&server, "").replace("args = ['id']", args).replace("{}", "{}/{}");
    let dir = job("", &[STDIN, &step, PRINT]);
    for flags in [&[][..], &["--workers", "1"]] {
        let mut running = dir.spawn(&[RUN, flags].concat());
        running.send("{\"word\":\"to\"}\n");
        assert_eq!(running.finish().ok().json()[0]["user"]["id"], "2/2023-11-14T22%3A13%3A20Z");
    }
}

#[test]
fn records_before_a_failure_are_delivered() {
    let server = echo();
    server.hold(true);
    let dir = job("", &[STDIN, "{ filter = '100 / (50 - id) > 0' }", &lookup(&server, ""), PRINT]);
    let mut running = dir.spawn(RUN);
    running.send(records(0..60));
    await_requests(&server, 50);
    server.hold(false);
    assert_eq!(running.finish().fails(1, &["division by zero"]).stdout, answered(0..50));
}

#[test]
fn a_run_that_catches_up_answers_all_that_it_has_read() {
    let server = echo();
    let source = "{ id = 'in', source = 'file', path = 'in.jsonl', follow = true }";
    let dir =
        job("checkpoint.dir = 'state'", &[source, &lookup(&server, ", concurrency = 2"), PRINT]);
    dir.write("in.jsonl", records(0..300));
    assert_eq!(dir.wasmill(&[RUN, &["--until-caught-up"]].concat()).ok().stdout, answered(0..300));
}

#[test]
fn a_window_may_fire_more_than_the_queue_holds() {
    let server = echo();
    let source = "{ id = 'in', source = 'file', path = 'in.jsonl' }";
    let count =
        "{ id = 'n', key_by.field = 'id', window.tumbling = '1000d', aggregate.n = 'count(*)' }";
    let pad = r#"{ select = "id % 3 AS id, repeat('x', 1000000) AS pad" }"#;
    let steps = [source, count, pad, &lookup(&server, ""), "{ select = 'user.id' }", PRINT];
    let dir = job("", &steps);
    dir.write("in.jsonl", records(0..40));
    server.hold(true);
    let running = dir.spawn(RUN);
    await_step(&dir, "user", |step| step["state_entries"] == 34);
    server.hold(false);
    assert_eq!(running.finish().ok().lines().len(), 40);
}
