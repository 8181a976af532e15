//! What a job uses while it cannot go on, or has nothing to do.
#![cfg(target_os = "linux")]

use std::io::{BufRead, BufReader, Write, read_to_string};
use std::net::TcpListener;
use std::time::Duration;

use rustix::process::Signal;
use wasmill_tests::{Running, Scratch, wait_until};

/// The sum of the numbers on the lines of `/proc/PID/task/*/status` that have `name`.
fn over_threads(job: &Running, name: &str) -> u64 {
    let threads = std::fs::read_dir(format!("/proc/{}/task", job.id())).unwrap();
    let status =
        |thread: std::fs::DirEntry| std::fs::read_to_string(thread.path().join("status")).ok();
    threads.filter_map(|thread| status(thread.ok()?)).map(|status| field(&status, name)).sum()
}

fn field(status: &str, name: &str) -> u64 {
    let numbers = status
        .lines()
        .filter(|line| line.contains(name))
        .map(|line| line.split_whitespace().nth(1).unwrap());
    numbers.map(|number| number.parse::<u64>().unwrap()).sum()
}

pub fn peak_kib(job: &Running) -> u64 {
    field(&std::fs::read_to_string(format!("/proc/{}/status", job.id())).unwrap(), "VmHWM")
}

fn job(address: &str, window: &str) -> Scratch {
    let toml = format!(
        r#"parallelism = 3
        step = [
            {{ source = "socket", address = "{address}" }},
            {{ flat_map = "wordcount.split" }},
            {{ id = "count", reduce = "wordcount.add" {window} }},
            {{ sink = "stdout" }},
        ]"#
    );
    let scratch = Scratch::with_job(&["wordcount"], &toml);
    scratch.wasmill(&["check", "job.toml"]).ok();
    scratch
}

#[test]
fn a_stalled_sink_stops_the_sender_in_flat_memory_and_mail_is_still_served() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let scratch = job(&listener.local_addr().unwrap().to_string(), "");
    let (unread, stdout) = std::io::pipe().unwrap();
    let mut job = Running::spawn_into(scratch.command(&["run", "job.toml"]), stdout);
    let (mut socket, _) = listener.accept().unwrap();
    socket.set_write_timeout(Some(Duration::from_secs(2))).unwrap();
    let block = "one two three four five six seven\n".repeat(30_000);
    let sent = (0..200).take_while(|_| socket.write_all(block.as_bytes()).is_ok()).count();
    assert!(sent < 40, "the job took {sent} MB that it cannot write");
    assert!(peak_kib(&job) < 64 << 10, "it uses {} KiB", peak_kib(&job));

    // A stop is mail to the source, which closes its socket though the sink is still stalled.
    job.signal(Signal::TERM);
    let is_reset = |error: std::io::Error| error.kind() != std::io::ErrorKind::WouldBlock;
    wait_until("the source hangs up", || socket.write_all(b"one\n").is_err_and(is_reset));
    assert!(!job.has_ended());

    let ones = BufReader::new(unread)
        .lines()
        .map(Result::unwrap)
        .filter_map(|l| l.strip_prefix("one\t")?.parse().ok());
    let ones: Vec<usize> = ones.collect();
    assert!(ones.len() > 1000 && ones.iter().copied().eq(1..=ones.len()));
    job.wait().ok();
}

#[test]
fn all_output_before_a_failed_record_waits_for_its_reader_until_the_job_is_stopped() {
    let toml = r#"step = [
        { source = "file", path = "in.jsonl" },
        { sink = "stdout", format = "csv" },
    ]"#;
    let rows: String = (0..1500).map(|n| format!("{{\"n\":\"{n:0100}\"}}\n")).collect();
    // The first fails in the source, and the second in the sink, which has no column for it.
    let cases = [("no JSON", false), (r#"{"m":1}"#, false), ("no JSON", true)];
    let jobs = cases.map(|(bad, is_stopped)| {
        let scratch = Scratch::with_job(&[], toml);
        scratch.write("in.jsonl", format!("{rows}{bad}\n"));
        let (unread, stdout) = std::io::pipe().unwrap();
        let job = Running::spawn_into(scratch.command(&["run", "job.toml"]), stdout);
        (scratch, job, unread, is_stopped)
    });
    for (_scratch, mut job, unread, is_stopped) in jobs {
        wait_until("it waits", || job.stderr().contains("has failed") || job.has_ended());
        if is_stopped {
            job.signal(Signal::TERM);
        } else {
            assert_eq!(read_to_string(&unread).unwrap().lines().count(), 1501);
        }
        job.wait().fails(1, &["error"]);
    }
}

#[test]
fn an_idle_job_sleeps() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let scratch =
        job(&listener.local_addr().unwrap().to_string(), r#", window = { tumbling = "20ms" }"#);
    let mut job = scratch.spawn(&["run", "job.toml"]);
    let (mut socket, _) = listener.accept().unwrap();
    socket.write_all(b"word\n").unwrap();
    job.wait_for(|output| output == "word\t1\n");
    // A thread that polled would be switched out, and one that spun would be running.
    wait_until("only the sampling of rates runs, once a second", || {
        let before = over_threads(&job, "ctxt_switches");
        std::thread::sleep(Duration::from_secs(1));
        over_threads(&job, "ctxt_switches") <= before + 4
    });
}

#[test]
fn a_combiner_holds_few_long_keys() {
    const KEYS: usize = 15_000;
    let peak = |combine: bool| {
        let toml = format!(
            r#"step = [
                {{ source = "stdin", format = "jsonl", event_time = {{ field = "ts" }} }},
                {{ id = "n", key_by = {{ field = "k" }}, reduce = "count", window = {{ tumbling = "1s" }}, combine = {combine}, parallelism = 2 }},
                {{ sink = "file", path = "out.txt" }},
            ]"#
        );
        let scratch = Scratch::with_job(&[], &toml);
        let mut job = scratch.spawn(&["run", "job.toml"]);
        // The first records pass a combiner by.
        job.send("{\"k\":\"short\",\"ts\":0}\n".repeat(10_000));
        job.send(
            (0..KEYS).map(|n| format!("{{\"k\":\"{n:4000}\",\"ts\":0}}\n")).collect::<String>(),
        );
        job.send("{\"k\":\"next\",\"ts\":5000}\n");
        let written = || std::fs::metadata(scratch.path("out.txt")).map_or(0, |file| file.len());
        wait_until("the window has fired", || written() > KEYS as u64 * 4000);
        peak_kib(&job)
    };
    let (with, without) = (peak(true), peak(false));
    assert!(with < without + (32 << 10), "it uses {with} KiB, and {without} without combining");
}

#[test]
fn large_records_before_a_stalled_sink_do_not_fill_every_subtask() {
    let toml = r#"parallelism = 64
        checkpoint = { dir = "state", every = "50ms" }
        step = [
            { id = "in", source = "file", path = "in.txt" },
            { flat_map = "identity.identity", partition = "rebalance" },
            { flat_map = "identity.identity", partition = "rebalance" },
            { sink = "stdout" },
        ]"#;
    let scratch = Scratch::with_job(&["identity"], toml);
    scratch.write("in.txt", ("x".repeat(2 << 20) + "\n").repeat(200));
    let (unread, stdout) = std::io::pipe().unwrap();
    let job = Running::spawn_into(scratch.command(&["run", "job.toml"]), stdout);
    let mut lines = BufReader::new(unread).split(b'\n');
    lines.next();
    wait_until("it has read what it can", || {
        let before = peak_kib(&job);
        std::thread::sleep(Duration::from_secs(2));
        peak_kib(&job) == before
    });
    assert!(peak_kib(&job) < 500 << 10, "it uses {} KiB", peak_kib(&job));
    assert_eq!(lines.count(), 199);
    job.wait().ok();
}
