//! How many records wait ahead of a barrier, behind a slow function.

use std::io::Write;
use std::net::{TcpListener, TcpStream};

use rustix::process::Signal;
use wasmill_tests::{Running, Scratch, wait_until};

use super::rig::{PRINT, RUN, step, try_status};
use crate::workers::TWO;

/// A second of work for two subtasks that take 5 ms a record. A slower machine has fewer in flight.
const MAX_IN_FLIGHT: u64 = 400;

const FILE: &str = "{ id = 'in', source = 'file', path = 'in.txt', parallelism = 1 }";
const SHUFFLE: &str = "{ flat_map = 'shapes.trim', partition = 'rebalance' }";
/// It takes 5 ms for the line `slow`.
pub const SLOW: &str = "{ flat_map = 'faulty.misbehave', partition = 'rebalance' }";
/// These take at least as long for any record.
const STALL: &str = "{ select = '20000000 AS spin' }, { flat_map = 'timed.stall' }";

fn folder(steps: &[&str], input: &str) -> Scratch {
    let steps = steps.join(",\n");
    let mut modules = vec!["faulty", "shapes", "timed", "wordcount"];
    modules.retain(|name| steps.contains(&format!("'{name}.")));
    let dir = Scratch::with_job(&modules, &format!("parallelism = 2\nstep = [{steps}, {PRINT}]"));
    dir.write("in.txt", input);
    dir
}

/// Watches a job from its start until the step `out` has had 300 records. Each record of the step
/// `in` comes to `factor` of those.
#[track_caller]
pub fn assert_few_in_flight(dir: &Scratch, args: &[&str], factor: u64) {
    let mut job = dir.spawn(args);
    wait_until("enough has been written", || {
        assert!(!job.has_ended(), "{}", job.stderr());
        let Some(status) = try_status(dir) else { return false };
        let [read, written] =
            ["in", "out"].map(|id| step(&status, id)["records"].as_u64().unwrap());
        assert!(read * factor <= written + MAX_IN_FLIGHT, "{read} read, and {written} written");
        written >= 300
    });
}

fn slow_lines() -> String {
    "slow\n".repeat(50_000)
}

#[test]
fn few_wait_for_a_function_that_is_chained_to_the_source() {
    let chained = "{ flat_map = 'faulty.misbehave', parallelism = 1 }";
    assert_few_in_flight(&folder(&[FILE, chained], &slow_lines()), RUN, 1);
}

#[test]
fn few_wait_behind_several_shuffles_with_or_without_workers() {
    let dir = folder(&[FILE, SHUFFLE, SHUFFLE, SHUFFLE, SLOW], &slow_lines());
    assert_few_in_flight(&dir, RUN, 1);
    assert_few_in_flight(&dir, TWO, 1);
}

#[test]
fn few_wait_behind_a_step_that_multiplies_records_and_a_hash() {
    let (split, count) =
        ("{ flat_map = 'wordcount.split' }", "{ id = 'n', reduce = 'wordcount.add' }");
    let dir = folder(&[FILE, split, count, STALL], &"a b c d e f g h i j\n".repeat(20_000));
    assert_few_in_flight(&dir, RUN, 10);
}

/// Floods a job, stops it, and counts what it writes after that.
#[track_caller]
fn assert_stops_soon(mut job: Running, mut input: impl Write + Send + 'static) {
    // The write ends when the job stops.
    std::thread::spawn(move || input.write_all(slow_lines().as_bytes()));
    job.wait_for(|output| output.lines().count() >= 300);
    job.signal(Signal::TERM);
    wait_until("the job is stopping", || job.stderr().contains("stopping"));
    let before = job.stdout().lines().count();
    let after = job.wait().ok().lines().len() - before;
    assert!(after as u64 <= MAX_IN_FLIGHT, "{after} records came after the stop");
}

#[test]
fn a_stop_has_little_of_standard_input_left_to_emit() {
    let dir = folder(&["{ source = 'stdin' }", SLOW], "");
    let (stdin, input) = std::io::pipe().unwrap();
    assert_stops_soon(Running::spawn_from(dir.command(RUN), stdin), input);
}

#[test]
fn a_stop_has_little_of_a_socket_left_to_emit() {
    for reconnect in [false, true] {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = server.local_addr().unwrap();
        let source =
            format!("{{ source = 'socket', address = '{address}', reconnect = {reconnect} }}");
        let dir = folder(&[&source, SLOW], "");
        assert_stops_soon(dir.spawn(RUN), server.accept().unwrap().0);
    }
}

#[test]
fn a_stop_has_little_of_a_client_left_to_emit() {
    let dir = folder(&["{ source = 'socket', listen = '127.0.0.1:0' }", SLOW], "");
    let (job, mut address) = (dir.spawn(RUN), None);
    wait_until("the job listens", || {
        let log = job.stderr();
        let rest = log.split_once("listening on ").and_then(|(_, rest)| rest.split_once('\n'));
        address = rest.map(|(address, _)| address.to_owned());
        address.is_some()
    });
    assert_stops_soon(job, TcpStream::connect(address.unwrap()).unwrap());
}

/// The first reads are a few bytes each, and only the last row shows that a column is text.
#[test]
fn short_reads_do_not_cut_the_sample_that_a_csv_layout_is_found_from() {
    let dir = folder(&["{ source = 'stdin', format = 'csv' }"], "");
    let (stdin, mut input) = std::io::pipe().unwrap();
    let text = format!("code;n\n{}007;2\n", "7;1\n".repeat(100));
    input.write_all(text.as_bytes()).unwrap();
    drop(input);
    let piped = Running::spawn_from(dir.command(RUN), stdin).wait().ok().stdout;
    let whole =
        folder(&["{ source = 'file', path = 'in.txt', format = 'csv', parallelism = 1 }"], &text);
    assert_eq!(crate::checkpoints::rig::sorted(&piped), whole.wasmill(RUN).ok().sorted());
}
