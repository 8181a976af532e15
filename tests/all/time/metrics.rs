//! What a running job's counters say about time and state.

use std::io::Write;
use std::net::{TcpListener, TcpStream};

use wasmill::status::StepStatus;
use wasmill::{Job, JobHandle, Start};
use wasmill_tests::{Scratch, wait_until};

use super::{events, lines, steps};

/// A job in this process: a socket, the step `it`, and the sink `out`.
struct Live {
    job: JobHandle,
    socket: TcpStream,
}

impl Live {
    fn start(modules: &[&str], settings: &str, step: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let source = format!(
            "source = 'socket', address = '{}', format = 'jsonl', \
             event_time = {{ field = 'ts', out_of_order = '0s' }}",
            listener.local_addr().unwrap()
        );
        let step = format!("id = 'it', key_by = {{ field = 'user' }}, {step}");
        let steps = steps(&[&source, &step, "id = 'out', sink = 'discard'"]);
        let scratch = Scratch::with_job(modules, &format!("parallelism = 2\n{settings}\n{steps}"));
        let job = Job::from_file(scratch.path("job.toml")).unwrap().start(Start::Fresh).unwrap();
        Live { job, socket: listener.accept().unwrap().0 }
    }

    fn send(&mut self, text: String) {
        self.socket.write_all(text.as_bytes()).unwrap();
    }

    #[track_caller]
    fn wait_until(&self, step: &str, what: &str, done: impl Fn(StepStatus) -> bool) {
        wait_until(what, || done(self.job.control().status().step(step).unwrap().clone()));
    }

    fn finish(self, step: &str) -> StepStatus {
        let control = self.job.control();
        drop(self.socket);
        self.job.wait().unwrap();
        control.status().step(step).unwrap().clone()
    }
}

#[test]
fn late_records_are_counted_and_the_watermark_shows() {
    let mut live = Live::start(&[], "", "window = { tumbling = '10s' }, reduce = 'count'");
    live.send(events("a", &[1000, 20_000, 2000]));
    live.wait_until("it", "one record is late", |it| it.late == 1 && it.watermark == Some(19_999));
    let it = live.finish("it");
    assert_eq!((it.late, it.records, it.state_entries), (1, 2, 0));
}

/// Opens state for `keys` keys, and has one watermark close it all.
fn leaves_nothing(modules: &[&str], step: &str, keys: u64, entries_a_key: u64) {
    let mut live = Live::start(modules, "", step);
    live.send(lines((0..keys).map(|user| format!(r#"{{"user":{user},"ts":0}}"#))));
    live.wait_until("it", "all keys have state", |it| it.state_entries == keys * entries_a_key);
    live.send(events("last", &[60_000]));
    live.wait_until("it", "only the last key has state", |it| {
        it.records == keys && it.state_entries == entries_a_key
    });
    assert_eq!(live.finish("out").records, keys + 1);
}

#[test]
fn a_million_closed_sessions_leave_no_state() {
    leaves_nothing(
        &[],
        "window = { session = '1s', lateness = '1s' }, reduce = 'count'",
        1_000_000,
        1,
    );
}

#[test]
fn closed_windows_leave_no_state() {
    leaves_nothing(
        &[],
        "window = { tumbling = '1s', lateness = '1s' }, reduce = 'count'",
        50_000,
        1,
    );
}

#[test]
fn fired_timers_and_cleared_values_leave_no_state() {
    let step = "process = 'inactivity.watch', config = { quiet_ms = 1000 }";
    leaves_nothing(&["inactivity"], step, 50_000, 2);
}

#[test]
fn latency_markers_pass_windows_and_functions_by() {
    for step in ["window = { tumbling = '1d' }, reduce = 'count'", "process = 'counter-v1.count'"] {
        let live = Live::start(&["counter-v1"], "latency_markers = '5ms'", step);
        live.wait_until("out", "markers arrive", |out| out.latency.is_some_and(|l| l.markers >= 5));
        let out = live.finish("out");
        let latency = out.latency.unwrap();
        assert!(
            latency.p50_ms <= latency.p99_ms
                && latency.p99_ms <= latency.max_ms
                && latency.max_ms > 0.0
        );
        assert_eq!(out.records, 0);
    }
}

#[test]
fn latency_markers_are_off_by_default() {
    let mut live = Live::start(&[], "", "reduce = 'count'");
    live.send(events("a", &[0]));
    let out = live.finish("out");
    assert_eq!((out.records, out.latency), (1, None));
}
