//! The word count, from a socket to standard output.

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use rustix::process::Signal;
use wasmill_tests::{Running, Scratch, repo};

use super::{count_words, random_text, sum_counts};

fn start(settings: &str, count: &str, parallelism: &str) -> (Scratch, Running, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let toml = format!(
        r#"{settings}
        step = [
            {{ source = "socket", address = "{}" }},
            {{ flat_map = "wordcount.split" }},
            {{ id = "count", {count} }},
            {{ sink = "stdout" }},
        ]"#,
        listener.local_addr().unwrap()
    );
    let scratch = Scratch::with_job(&["wordcount"], &toml);
    scratch.wasmill(&["check", "job.toml"]).ok();
    let job = scratch.spawn(&["run", "job.toml", "-p", parallelism]);
    let (socket, _) = listener.accept().unwrap();
    socket.set_nodelay(true).unwrap();
    (scratch, job, socket)
}

const WINDOWED: &str = r#"reduce = "wordcount.add", window = { tumbling = "50ms" }"#;

#[test]
fn counts_come_while_the_socket_is_open_however_the_reads_fall() {
    for (seed, parallelism) in [(1, "1"), (2, "2"), (3, "7")] {
        for count in [WINDOWED, r#"reduce = "sum", window = { tumbling = "50ms" }"#] {
            let (_scratch, mut job, mut socket) = start("", count, parallelism);
            let (text, mut rng) = (random_text(seed, 4000), fastrand::Rng::with_seed(seed));
            let mut rest = text.as_bytes();
            while !rest.is_empty() {
                let most = [3, 40, 3000][rng.usize(0..3)];
                socket
                    .write_all(rest.split_off(..rng.usize(1..=most).min(rest.len())).unwrap())
                    .unwrap();
                std::thread::sleep(std::time::Duration::from_micros(50));
            }
            job.wait_for(|output| sum_counts(output) == count_words(&text));
            drop(socket);
            assert_eq!(sum_counts(&job.finish().ok().stdout), count_words(&text));
        }
    }
}

#[test]
fn records_from_empty_to_max_record_are_counted() {
    const MAX: usize = 16 << 20;
    for parallelism in ["1", "2", "7"] {
        let (_scratch, job, mut socket) = start("", WINDOWED, parallelism);
        let mut text = String::new();
        // Around the size of a buffer, and of a read. A word's record also holds its count.
        for len in (32_700..32_780).chain([0, 1, 65_535, 65_536, 65_537, 1 << 20, MAX - 8]) {
            text += &format!("{}\nsmall\n", "x".repeat(len));
        }
        text += &format!("{}{}\nlast", "y".repeat(MAX / 2), " z".repeat(4));
        text += &format!("\n{} {}", "p".repeat(MAX / 2), "q".repeat(MAX / 2 - 1));
        socket.write_all(text.as_bytes()).unwrap();
        drop(socket);
        assert!(sum_counts(&job.finish().ok().stdout) == count_words(&text));
    }
}

#[test]
fn a_line_past_max_record_is_refused_before_it_ends() {
    let (_scratch, job, mut socket) = start(r#"max_record = "1KiB""#, WINDOWED, "2");
    socket.write_all(format!("fine\n{}", "x".repeat(2000)).as_bytes()).unwrap();
    job.finish().fails(1, &["`max_record` limit of 1KiB", ":2\n"]);
}

#[test]
fn a_rolling_reduce_gives_every_running_count_in_order() {
    let (_scratch, job, mut socket) = start("", r#"reduce = "wordcount.add""#, "1");
    socket.write_all(b"to be or not to be\nto").unwrap();
    drop(socket);
    assert_eq!(
        job.finish().ok().lines(),
        ["to\t1", "be\t1", "or\t1", "not\t1", "to\t2", "be\t2", "to\t3"]
    );
}

#[test]
fn ctrl_c_fires_the_open_windows() {
    let toml = r#"step = [
        { source = "stdin" },
        { id = "split", flat_map = "wordcount.split" },
        { id = "count", reduce = "count", window = { tumbling = "1000d" } },
        { sink = "file", path = "counts.txt" },
        { input = "split", sink = "stdout" },
    ]"#;
    let scratch = Scratch::with_job(&["wordcount"], toml);
    let mut job = scratch.spawn(&["run", "job.toml"]);
    job.send("a b a\n");
    job.wait_for(|output| output.lines().count() == 3);
    job.signal(Signal::INT);
    job.wait().ok();
    assert_eq!(scratch.read("counts.txt"), "a\t2\nb\t1\n");
}

#[test]
fn the_demo_prints_its_counts() {
    let scratch = Scratch::default();
    let mut demo = Command::new(repo("target/release/examples/demo"));
    demo.args([repo("target/release/wasmill"), repo("examples-wasm/wordcount/demo.toml")]);
    demo.env("WASMILL_HOME", scratch.path("home"));
    let demo = Running::spawn(demo).finish().ok();
    let typed: Vec<_> =
        demo.stderr.lines().filter_map(|line| line.strip_prefix("socket> ")).collect();
    assert_eq!(typed.len(), 4);
    assert_eq!(sum_counts(&demo.stdout), count_words(&typed.join("\n")));
}
