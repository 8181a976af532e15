//! What moves the watermark, and what holds it back.

use std::io::Write;
use std::net::TcpListener;

use wasmill_tests::Scratch;

use super::{PRINT, PRINT_JSON, events, lines, steps, windows};

const COUNT: &str =
    "id = 'n', key_by = { field = 'user' }, window = { tumbling = '10s' }, reduce = 'count'";

fn file(keys: &str) -> String {
    format!("source = 'file', path = 'in.jsonl', event_time = {{ field = 'ts'{keys} }}")
}

#[test]
fn a_window_fires_when_the_watermark_reaches_its_last_millisecond() {
    let source =
        "source = 'stdin', format = 'jsonl', event_time = { field = 'ts', out_of_order = '2s' }";
    let scratch = Scratch::with_job(&[], &steps(&[source, COUNT, PRINT]));
    let mut job = scratch.spawn(&["run", "job.toml", "-p", "2"]);
    job.send(events("a", &[1000, 11_999, 9999, 12_000]));
    assert_eq!(job.wait_for(|out| out.ends_with('\n')), "a\t2\n");
    job.send(events("a", &[9999]));
    assert_eq!(job.finish().ok().says(&["drops late records", "n.late"]).lines(), ["a\t2", "a\t2"]);
}

#[test]
fn a_subtask_with_nothing_to_read_holds_nothing_back() {
    let source = file(", out_of_order = '0s'") + ", rate = 20";
    let scratch = Scratch::with_job(&[], &steps(&[&source, COUNT, PRINT]));
    // At that rate the input stays open for longer than the test waits.
    scratch.write("in.jsonl", events("a", &[1000]) + &events("a", &[11_000; 4000]));
    let mut job = scratch.spawn(&["run", "job.toml", "-p", "4"]);
    assert_eq!(job.wait_for(|out| out.ends_with('\n')), "a\t1\n");
    assert!(!job.has_ended());
}

#[test]
fn a_function_that_times_one_stream_is_not_spread_over_subtasks() {
    let parse = "flat_map = 'events.parse', event_time = {}";
    let count = "id = 'c', reduce = 'count', window = { tumbling = '10s' }";
    let scratch =
        Scratch::with_job(&["events"], &steps(&["source = 'stdin'", parse, count, PRINT]));
    let mut job = scratch.spawn(&["run", "job.toml", "-p", "4"]);
    for time in [1000, 11_000] {
        job.send(format!("{{\"user\":\"a\",\"amount\":1,\"ts\":{time}}}\n"));
    }
    assert_eq!(job.wait_for(|out| out.ends_with('\n')), "a\t1\n");
}

#[test]
fn an_unsorted_file_comes_out_right_unless_out_of_order_is_set() {
    for (keys, first) in [("", 2), (", out_of_order = '0s'", 1)] {
        let scratch = Scratch::with_job(&[], &steps(&[&file(keys), COUNT, PRINT_JSON]));
        scratch.write("in.jsonl", events("a", &[1000, 20_000, 2000]));
        assert_eq!(windows(&scratch.run("").ok()), [[0, 10_000, first], [20_000, 30_000, 1]]);
    }
}

/// A job that counts the union of its standard input and a socket.
fn two_inputs(socket_keys: &str) -> (Scratch, TcpListener) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let job = steps(&[
        "id = 'a', source = 'stdin', format = 'jsonl', event_time = { field = 'ts' }",
        &format!(
            "id = 'b', source = 'socket', address = '{address}', format = 'jsonl', \
             event_time = {{ field = 'ts', unit = 'ms'{socket_keys} }}"
        ),
        &format!("input = ['a', 'b'], {COUNT}"),
        "input = ['n', 'n.late'], sink = 'stdout'",
    ]);
    (Scratch::with_job(&[], &job), listener)
}

#[test]
fn a_union_waits_for_its_slowest_input() {
    let (scratch, listener) = two_inputs("");
    scratch.write("job.toml", scratch.read("job.toml").replace("'n.late'", "'n.late', 'a'"));
    let mut job = scratch.spawn(&["run", "job.toml"]);
    let mut socket = listener.accept().unwrap().0;
    job.send(events("a", &[1000, 50_000]));
    job.wait_for(|out| out.contains("50000"));
    socket.write_all(events("a", &[2000, 11_000]).as_bytes()).unwrap();
    job.wait_for(|out| out.contains("a\t2\n"));
    drop(socket);
    let job = job.finish().ok();
    assert_eq!(job.sorted()[..3], ["a\t1", "a\t1", "a\t2"]);
    assert_eq!(job.lines().len(), 5);
}

#[test]
fn an_idle_input_is_passed_over_and_may_wake_late() {
    let (scratch, listener) = two_inputs(", idle = '100ms'");
    let mut job = scratch.spawn(&["run", "job.toml", "-p", "2"]);
    let mut socket = listener.accept().unwrap().0;
    job.send(events("a", &[1000, 11_000]));
    assert_eq!(job.wait_for(|out| out.ends_with('\n')), "a\t1\n");
    socket.write_all(events("a", &[2000, 12_000]).as_bytes()).unwrap();
    let late = format!("a\t{}", events("a", &[2000]).trim());
    // If the other input ended while this one is still idle, every window would fire.
    job.wait_for(|out| out.contains(&late));
    drop(socket);
    assert_eq!(job.finish().ok().sorted(), ["a\t1", "a\t2", &late]);
}

#[test]
fn a_stalled_function_is_not_idleness() {
    let time = "event_time = { field = 'ts', out_of_order = '0s', idle = '1s' }";
    let job = steps(&[
        &format!("id = 'quick', source = 'file', path = 'quick.jsonl', {time}"),
        &format!("source = 'file', path = 'slow.jsonl', {time}"),
        "id = 'slow', flat_map = 'timed.stall', chain = false",
        &format!("input = ['quick', 'slow'], {COUNT}"),
        "input = ['n', 'n.late'], sink = 'stdout'",
    ]);
    let scratch = Scratch::with_job(&["timed"], &job);
    scratch.write("job.toml", scratch.read("job.toml") + "timeout = '80s'\n");
    // Enough to fill every buffer behind the function, which spins for seconds on the second record.
    let backlog = events("a", &(0..50_000).collect::<Vec<_>>());
    let stall = r#"{"user":"b","ts":0,"spin":4000000000}"#;
    scratch.write("quick.jsonl", &backlog);
    scratch.write("slow.jsonl", events("b", &[0]) + &lines([stall]) + &backlog);
    let mut expected = vec!["a\t20000"; 5];
    expected.push("b\t2");
    assert_eq!(scratch.run("").ok().sorted(), expected);
}

#[test]
fn files_that_race_make_no_record_late() {
    let time = "event_time = { field = 'ts', unit = 'ms', out_of_order = '0s' }";
    let source = |id: &str| format!("id = '{id}', source = 'file', path = '{id}.jsonl'");
    let union = format!("input = ['a', 'b'], flat_map = 'timed.stall', {time}");
    let pieces = format!("{}, parallelism = 2", source("a"));
    let merged = format!("flat_map = 'timed.stall', parallelism = 1, {time}");
    // Large enough to be cut.
    let times: Vec<_> = (0..30_000).step_by(100).collect();
    let input = events("u", &times).replace('}', &(" ".repeat(30_000) + "}"));
    for (head, each) in
        [(&[&*source("a"), &source("b"), &union][..], 200), (&[&pieces, &merged], 100)]
    {
        let scratch = Scratch::with_job(&["timed"], &steps(&[head, &[COUNT, PRINT_JSON]].concat()));
        scratch.write("a.jsonl", &input);
        scratch.write("b.jsonl", &input);
        let counts: Vec<_> = windows(&scratch.run("").ok()).iter().map(|[.., n]| *n).collect();
        assert_eq!(counts, [each; 3]);
    }
}

#[test]
fn files_that_are_read_together_each_hold_the_watermark() {
    let source = "source = 'file', path = 'in'";
    let time = "event_time = { field = 'ts', unit = 'ms', out_of_order = '0s' }";
    let timed = format!("{source}, {time}");
    let shuffled = format!("flat_map = 'timed.stall', partition = 'rebalance', {time}");
    for head in [&[&*timed][..], &[source, &shuffled]] {
        let scratch = Scratch::with_job(&["timed"], &steps(&[head, &[COUNT, PRINT_JSON]].concat()));
        for name in ["a", "b", "c"] {
            scratch.write(&format!("in/{name}.jsonl"), events("u", &[1, 10_001, 20_001]));
        }
        for flags in [&["-p", "1"][..], &["-p", "2"], &["-p", "2", "--workers", "2"]] {
            let done = scratch.wasmill(&[&["run", "job.toml"], flags].concat()).ok();
            let counts: Vec<_> = windows(&done).iter().map(|[.., count]| *count).collect();
            assert_eq!(counts, [3, 3, 3], "{flags:?}");
        }
    }
}
