//! SIGKILL of a worker, and of the parent.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process, test_kill_process};
use wasmill_tests::{Running, wait_until};

use super::{TWO, kill_worker, workers};
use crate::control::rig::*;

pub const WRITE: &str = "{ id = 'out', sink = 'file', path = 'out.txt' }";

/// Whether Linux shows the process with this letter. `None` elsewhere, or if there is no such one.
fn is_in_state(pid: Pid, letter: char) -> Option<bool> {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    Some(stat.contains(&format!(") {letter} ")))
}

/// A process that nobody has waited for yet counts as gone.
pub fn is_gone(pid: Pid) -> bool {
    is_in_state(pid, 'Z').unwrap_or_else(|| test_kill_process(pid).is_err())
}

/// On Linux its other threads run on until one has taken the signal.
pub fn freeze(pid: Pid) {
    kill_process(pid, Signal::STOP).unwrap();
    wait_until("the worker is stopped", || is_in_state(pid, 'T').unwrap_or(true));
}

#[test]
fn killed_workers_lose_and_repeat_nothing_from_file_to_file() {
    const KILLS: usize = 6;
    // It is followed, so that the job lasts as long as the test needs it.
    let source = "{ id = 'in', source = 'file', path = 'in.txt', follow = true, rate = 20000 }";
    let dir = folder(OFTEN, &[source, SPLIT, COUNT, WRITE]);
    dir.write("in.txt", "");
    let (mut job, mut written) = (dir.spawn(TWO), String::new());
    for kill in 0..KILLS {
        workers(&dir, kill);
        let input = std::fs::File::options().append(true).open(dir.path("in.txt"));
        input.unwrap().write_all(keys(5000).as_bytes()).unwrap();
        wait_until("there is more output", || dir.read("out.txt").len() > written.len());
        let before = std::mem::replace(&mut written, dir.read("out.txt"));
        assert!(written.starts_with(&before), "output was taken back");
        kill_worker(&dir, kill);
    }
    wait_until("all is written", || dir.read("out.txt").lines().count() >= 5000 * KILLS);
    workers(&dir, KILLS);
    job.signal(Signal::TERM);
    job.wait().ok().says(&["died with signal: 9", "restarts from its last checkpoint"]);
    assert_exact(&dir.read("out.txt"), 5000 * KILLS);
}

#[test]
fn a_socket_stays_connected_and_what_it_read_since_the_checkpoint_is_not_lost() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = server.local_addr().unwrap();
    let source = format!("{{ id = 'in', source = 'socket', address = '{address}' }}");
    let dir = folder(ON, &[&source, SPLIT, COUNT, WRITE]);
    let (job, mut peer) = (dir.spawn(TWO), server.accept().unwrap().0);
    peer.write_all(keys(100).as_bytes()).unwrap();
    await_step(&dir, "out", |out| out["records"] == 100);
    dir.wasmill(&["savepoint", "job", "saved"]).ok();
    peer.write_all((keys(200) + "half").as_bytes()).unwrap();
    await_step(&dir, "out", |out| out["records"] == 300);
    kill_worker(&dir, 0);
    kill_worker(&dir, 1);
    peer.write_all(b"way\n").unwrap();
    drop(peer);
    job.wait().ok();
    assert!(assert_exact(&dir.read("out.txt"), 301).contains_key("halfway"));
}

#[test]
fn a_slow_reader_of_a_pipe_gets_one_stream_with_its_repeats_in_order() {
    // More output than a pipe holds, so that some still waits when the worker dies.
    const LINES: usize = 20_000;
    let count = "{ id = 'n', key_by = { constant = 'k' }, reduce = 'count' }";
    for sink in ["'stdout'", "'file', path = 'pipe', bom = false"] {
        let write = format!("{{ id = 'out', format = 'csv', sink = {sink} }}");
        let dir = folder(ON, &[IN, count, &write]);
        let (mut job, mut reader): (_, Box<dyn Read>) = if sink == "'stdout'" {
            let (reader, writer) = std::io::pipe().unwrap();
            (Running::spawn_into(dir.command(TWO), writer), Box::new(reader))
        } else {
            assert!(Command::new("mkfifo").arg(dir.path("pipe")).status().unwrap().success());
            (dir.spawn(TWO), Box::new(std::fs::File::open(dir.path("pipe")).unwrap()))
        };
        job.send(keys(LINES));
        await_step(&dir, "out", |out| out["records"] == LINES);
        kill_worker(&dir, 0);
        workers(&dir, 1);
        let job = std::thread::spawn(|| job.finish());
        let mut output = String::new();
        reader.read_to_string(&mut output).unwrap();
        job.join().unwrap().ok();
        let rows: String = (1..=LINES).map(|n| format!("k,{n}\n")).collect();
        let expected = format!("key,value\n{rows}{rows}");
        assert!(output.replace('\r', "") == expected, "{} lines", output.lines().count());
    }
}

#[test]
fn a_job_that_is_stopping_restarts_and_then_stops() {
    let mut job = Live::start(folder(ON, &[IN, SPLIT, COUNT, WRITE]), TWO);
    job.run.send(keys(100));
    await_step(&job.dir, "out", |out| out["records"] == 100);
    let stuck = workers(&job.dir, 0)[0];
    freeze(stuck);
    job.run.signal(Signal::TERM);
    wait_until("the job is stopping", || job.run.stderr().contains("stopping"));
    kill_process(stuck, Signal::KILL).unwrap();
    job.run.wait().ok().says(&["restarts"]);
    assert_exact(&job.dir.read("out.txt"), 100);
    // It was a stop, and not the end of the input.
    job.dir.wasmill(TWO).ok().says(&["resuming"]);
}

#[test]
fn without_checkpoints_a_dead_worker_fails_the_job() {
    let job = Live::start(folder(OFF, COUNTING), TWO);
    let all = workers(&job.dir, 0);
    let died = format!("worker 1 (pid {}) died", kill_worker(&job.dir, 0));
    job.run.wait().fails(1, &[&died, "no checkpoint", "[checkpoint]"]);
    assert!(all.into_iter().all(is_gone));
}

#[test]
fn restarts_that_get_no_further_are_bounded() {
    let job = Live::start(
        folder(ON, &[IN, "{ id = 'n', key_by = { constant = 'k' }, reduce = 'count' }", PRINT]),
        TWO,
    );
    kill_worker(&job.dir, 0);
    workers(&job.dir, 1);
    // A further checkpoint starts the count anew.
    job.dir.wasmill(&["savepoint", "job", "saved"]).ok();
    (1..=11).for_each(|restarts| _ = kill_worker(&job.dir, restarts));
    job.run.wait().fails(1, &["restarted 10 times without getting to a further checkpoint"]);
}

#[test]
fn no_worker_outlives_a_parent_that_is_killed() {
    let mut job = Live::start(folder(OFF, &[IN, "{ flat_map = 'faulty.misbehave' }", PRINT]), TWO);
    job.answers("one\ntwo", &["one", "two"]);
    let all = workers(&job.dir, 0);
    if cfg!(target_os = "linux") {
        freeze(all[0]);
    }
    job.run.send("loop\nloop\n");
    job.run.signal(Signal::KILL);
    wait_until("the workers are gone", || all.iter().copied().all(is_gone));
}
