//! `run --until-caught-up` on topics.

use std::time::Duration;

use wasmill_tests::broker::Broker;
use wasmill_tests::{Finished, Running, Scratch, wait_until};

use super::rig::*;
use super::topics::*;
use crate::checkpoints::rig::{newest_id, seed};

const CATCH_UP: &[&str] = &["run", "job.toml", "--until-caught-up"];

fn catch_up(dir: &Scratch, parallelism: usize) -> Finished {
    dir.wasmill(&[CATCH_UP, &["-p", &parallelism.to_string()]].concat())
}

/// Counts the records of every 10 s.
fn counting(broker: &Broker, topic: &str, time: &str) -> Scratch {
    let source = source(broker, topic, &format!("event_time = {{ {time} }}"));
    let count = "{ id = 'n', key_by = { constant = 'k' }, reduce = 'count', window = { tumbling = '10s' } }";
    job(ON, &[&source, count, PRINT])
}

/// Records from (partition, second).
fn events(events: &[(i32, i64)]) -> Vec<Record> {
    let event = |&(partition, second)| Record {
        time: Some(1_000_000_000_000 + 1000 * second),
        ..Record::new(partition, "x")
    };
    events.iter().map(event).collect()
}

#[test]
fn each_run_reads_what_is_new_and_tells_the_group() {
    let broker = or_skip!(shared());
    let from = broker.topic(3);
    let dir = job(ON, &[&source(broker, &from, &format!("group = '{from}'")), PRINT]);
    assert_prints(&catch_up(&dir, 1), []);
    Transaction::open(broker, &from, &numbers(0..10, 2)).commit();
    wait_until("the markers are written", || ends(broker, &from) == [6, 6, 0]);
    assert_prints(&catch_up(&dir, 4), 0..10);
    assert_eq!(committed(broker, &from, &from), [6, 6, 0]);
    assert_prints(&catch_up(&dir, 2), []);
    broker.grow(&from, 4);
    write(broker, &from, &numbers(10..18, 4));
    assert_prints(&catch_up(&dir, 2), 10..18);
}

#[test]
fn what_is_written_after_the_start_waits_for_the_next_run() {
    let broker = or_skip!(shared());
    let from = filled(broker, 2, &numbers(0..100_000, 2));
    write(broker, &from, &numbers(100_000..200_000, 2));
    let dir = job(ON, &[&source(broker, &from, ""), PRINT]);
    // The run cannot get far before its output is read.
    let (output, input) = std::io::pipe().unwrap();
    let running = Running::spawn_into(dir.command(&[CATCH_UP, &["-p", "3"]].concat()), input);
    wait_until("the run has begun", || newest_id(&dir) > 0);
    broker.grow(&from, 3);
    write(broker, &from, &numbers(200_000..200_010, 3));
    let printed = std::io::read_to_string(output).unwrap();
    running.wait().ok();
    assert_numbers(&parse(printed.lines()), 0..200_000);
    assert_prints(&catch_up(&dir, 1), 200_000..200_010);
}

#[test]
fn a_run_ends_at_an_open_transaction() {
    let broker = or_skip!(shared());
    let from = filled(broker, 2, &numbers([0], 1));
    let open = Transaction::open(broker, &from, &numbers([1, 2], 2));
    write(broker, &from, &numbers([3], 1));
    let dir = job(ON, &[&source(broker, &from, ""), PRINT]);
    assert_prints(&catch_up(&dir, 1), [0]);
    assert_prints(&catch_up(&dir, 2), []);
    open.commit();
    wait_until("the transaction has ended", || visible(broker, &from).len() == 4);
    assert_prints(&catch_up(&dir, 1), 1..4);
}

#[test]
fn a_partition_that_has_caught_up_holds_the_watermark() {
    let broker = or_skip!(shared());
    // With `idle`, the third partition is left out, since it has never had a record.
    for (partitions, time, parallelism) in [(2, "", 1), (2, "", 3), (3, "idle = '1h'", 2)] {
        let from =
            filled(broker, partitions, &events(&[(0, 1), (0, 21), (0, 31), (1, 2), (1, 12)]));
        let dir = counting(broker, &from, time);
        assert_eq!(catch_up(&dir, parallelism).ok().lines(), ["k\t2"]);
        write(broker, &from, &events(&[(0, 41)]));
        assert_eq!(catch_up(&dir, parallelism).ok().stdout, "");
        write(broker, &from, &events(&[(0, 42), (1, 13), (1, 14), (1, 45)]));
        assert_eq!(catch_up(&dir, parallelism).ok().lines(), ["k\t3", "k\t1", "k\t1"]);
    }
}

#[test]
fn a_partition_with_nothing_new_since_the_last_run_falls_idle() {
    let broker = or_skip!(shared());
    let from = filled(broker, 2, &events(&[(0, 1), (1, 2)]));
    let dir = counting(broker, &from, "idle = '1ms'");
    assert_eq!(catch_up(&dir, 1).ok().stdout, "");
    write(broker, &from, &events(&[(0, 3), (0, 11)]));
    assert_eq!(catch_up(&dir, 2).ok().lines(), ["k\t3"]);
}

#[test]
fn a_bounded_read_alone_is_refused() {
    let broker = or_skip!(shared());
    let source = source(broker, &broker.topic(1), BOUNDED);
    catch_up(&job(ON, &[&source, PRINT]), 1).fails(2, &["remove `until` from step `in`"]);
}

#[test]
fn runs_that_are_killed_copy_each_record_once() {
    let broker = or_skip!(shared());
    let (from, to, mut random) =
        (broker.topic(3), broker.topic(2), fastrand::Rng::with_seed(seed()));
    let dir = job(OFTEN, &[&source(broker, &from, "rate = 5000"), &sink(broker, &to, "")]);
    for day in 0..3 {
        write(broker, &from, &numbers(day * 2000..(day + 1) * 2000, 3));
        let (parallelism, before) = (random.u8(1..5).to_string(), newest_id(&dir));
        let mut run = dir.spawn(&[CATCH_UP, &["-p", &parallelism, "--workers", "2"]].concat());
        let checkpoints = random.u64(1..4);
        wait_until("it has got on", || newest_id(&dir) >= before + checkpoints || run.has_ended());
        std::thread::sleep(Duration::from_millis(random.u64(..50)));
        let run = if run.has_ended() { run.wait() } else { kill(run) };
        assert!(matches!(run.code, None | Some(0)), "seed {}: {}", seed(), run.stderr);
        catch_up(&dir, random.usize(1..5)).ok();
        assert_numbers(&read_numbers(broker, &to), 0..(day + 1) * 2000);
    }
}
