//! Checkpoints go on, whatever one of the inputs or records is like.

use std::net::TcpListener;

use wasmill_tests::wait_until;

use super::rig::*;

const LONG: &str = r#"{ id = "long", source = "file", path = "long.txt", rate = 50 }"#;
const BOTH: &str = r#"{ id = "out", input = ["long", "other"], sink = "file", path = "out.txt" }"#;

/// Stops a job that reads `other` beside a long file, once that has been committed for a while,
/// and resumes it at full speed. `other` gives `lines`.
fn runs_beside_a_long_file(other: &str, lines: &str, between: impl FnOnce()) {
    let dir = job(OFTEN, &[LONG, other, BOTH]);
    dir.write("long.txt", numbers(10_000));
    dir.write("short.txt", lines);
    let running = dir.spawn(&["run", "job.toml", "-p", "2"]);
    wait_until("ten lines are committed", || dir.read("out.txt").lines().count() >= 10);
    stop(running);
    between();
    write_job(&dir, OFTEN, &[&LONG.replace("50", "1e9"), other, BOTH]);
    dir.wasmill(RUN).ok().says(&["resuming"]);
    assert_eq!(sorted(&dir.read("out.txt")), sorted(&(numbers(10_000) + lines)));
}

#[test]
fn a_file_that_has_ended_holds_no_checkpoint_up_and_is_not_read_again() {
    let short = r#"{ id = "other", source = "file", path = "short.txt" }"#;
    runs_beside_a_long_file(short, "short\n", || ());
}

#[test]
fn a_quiet_socket_holds_no_checkpoint_up() {
    let peer = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = peer.local_addr().unwrap();
    let socket = format!(r#"{{ id = "other", source = "socket", address = "{address}" }}"#);
    // The first run's connection waits in the backlog. The second is closed, so that it ends.
    runs_beside_a_long_file(&socket, "", || {
        std::thread::spawn(move || peer.incoming().take(2).for_each(drop));
    });
}

#[test]
fn barriers_pass_among_records_that_are_larger_than_a_buffer_pool() {
    let source = r#"{ source = "file", path = "in.txt", rate = 200 }"#;
    let spread = r#"{ flat_map = "faulty.misbehave", partition = "rebalance", parallelism = 3 }"#;
    let dir = job("1ms", &[source, spread, OUT]);
    let input: String = (0..12).map(|n| format!("{n}{}\n{n}\n", "x".repeat(1 << 20))).collect();
    dir.write("in.txt", &input);
    dir.wasmill(RUN).ok();
    assert!(sorted(&dir.read("out.txt")) == sorted(&input));
}
