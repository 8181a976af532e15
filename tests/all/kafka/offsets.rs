//! Where a source starts, ends and resumes.

use rustix::process::Signal;
use wasmill_tests::wait_until;

use super::rig::*;
use super::topics::*;
use crate::control::rig::{await_step, started};

pub const EAGER: &str =
    "properties = { 'topic.metadata.refresh.interval.ms' = 200, 'auto.commit.interval.ms' = 100 }";

#[test]
fn a_bounded_read_gives_what_was_committed_and_ends_behind_any_marker() {
    let broker = or_skip!(shared());
    // The partitions end in a commit's marker, in an aborted record, with only that, and empty.
    let from = broker.topic(4);
    Transaction::open(broker, &from, &[Record::new(0, -1)]).abort();
    Transaction::open(broker, &from, &numbers(0..10, 2)).commit();
    Transaction::open(broker, &from, &[Record::new(1, -2), Record::new(2, -3)]).abort();
    let dir = job(OFF, &[&source(broker, &from, BOUNDED), PRINT]);
    for parallelism in [1, 5] {
        assert_prints(&run_at(&dir, parallelism).finish(), 0..10);
    }
}

#[test]
fn a_bounded_read_waits_for_what_lies_behind_an_open_transaction() {
    let broker = or_skip!(shared());
    let from = filled(broker, 1, &numbers([0], 1));
    let open = Transaction::open(broker, &from, &numbers([-1], 1));
    write(broker, &from, &numbers([1], 1));
    let (_dir, mut running) = job_running(&source(broker, &from, BOUNDED));
    running.wait_for(|output| output == "0\n");
    write(broker, &from, &numbers([2], 1));
    open.abort();
    assert_prints(&running.finish(), 0..2);
}

pub fn job_running(source: &str) -> (wasmill_tests::Scratch, wasmill_tests::Running) {
    let dir = job(OFF, &[source, PRINT]);
    let running = started(&dir, dir.spawn(RUN));
    (dir, running)
}

#[test]
fn the_bound_is_kept_across_a_resume() {
    let broker = or_skip!(shared());
    let from = filled(broker, 2, &numbers(0..2000, 2));
    let dir = job(ON, &[&source(broker, &from, "until = 'latest', rate = 10"), PRINT]);
    let first = stop_after(dir.spawn(RUN), 1);
    broker.grow(&from, 3);
    write(broker, &from, &numbers(2000..2010, 3));
    write_job(&dir, ON, &[&source(broker, &from, BOUNDED), PRINT]);
    let second = run_at(&dir, 3).finish().ok();
    assert_numbers(&parse([first.lines(), second.lines()].concat()), 0..2000);
    dir.wasmill(RUN).fails(1, &["already finished"]);
}

#[test]
fn start_and_until_take_times() {
    let broker = or_skip!(shared());
    let timed = |n| Record { time: Some(i64::from(n) * 1000), ..Record::new(n / 8, n) };
    let from = filled(broker, 3, &(1..20).map(timed).collect::<Vec<_>>());
    let span = "start = '1970-01-01T00:00:05Z', until = 1970-01-01T00:00:12Z";
    assert_prints(&job(OFF, &[&source(broker, &from, span), PRINT]).wasmill(RUN), 5..12);
    let ahead = source(broker, &from, "until = '2999-01-01'");
    job(OFF, &[&ahead, PRINT]).wasmill(RUN).fails(1, &["`until` is in the future"]);
}

#[test]
fn a_start_at_the_latest_offsets_is_made_only_once() {
    let broker = or_skip!(shared());
    let from = filled(broker, 2, &numbers(0..10, 2));
    let dir = job(ON, &[&source(broker, &from, "start = 'latest'"), PRINT]);
    assert_prints(&stop(started(&dir, dir.spawn(RUN))), []);
    broker.grow(&from, 3);
    write(broker, &from, &numbers(10..20, 3));
    assert_prints(&stop_after(run_at(&dir, 2), 10), 10..20);
}

#[test]
fn partitions_are_found_as_they_are_added() {
    let broker = or_skip!(shared());
    let from = filled(broker, 1, &numbers(0..10, 1));
    let dir = job(ON, &[&source(broker, &from, EAGER), PRINT]);
    let mut running = run_at(&dir, 3);
    running.wait_for(|output| output.lines().count() == 10);
    broker.grow(&from, 5);
    write(broker, &from, &numbers(10..30, 5));
    assert_prints(&stop_after(running, 30).says(&["found partition 4"]), 0..30);
    write(broker, &from, &numbers(30..40, 5));
    assert_prints(&stop_after(run_at(&dir, 2), 10), 30..40);
}

#[test]
fn a_resume_is_refused_if_retention_took_unread_records_or_the_topic_is_another() {
    let broker = or_skip!(shared());
    let from = filled(broker, 1, &numbers(0..5, 1));
    let dir = job(ON, &[&source(broker, &from, ""), PRINT]);
    stop_after(dir.spawn(RUN), 5);
    write(broker, &from, &numbers(5..10, 1));
    broker.trim(&from, 0, 8);
    dir.wasmill(RUN).fails(1, &["partition 0 has lost offsets 5 to 7", "--fresh"]);
    write_job(&dir, ON, &[&source(broker, &broker.topic(1), ""), PRINT]);
    dir.wasmill(RUN).fails(1, &[&format!("has offsets of topic {from}")]);
    write_job(&dir, ON, &[&source(broker, &from, BOUNDED), PRINT]);
    assert_prints(&dir.wasmill(FRESH), 8..10);
}

#[test]
fn retention_that_overtakes_a_running_job_fails_it() {
    let broker = or_skip!(shared());
    let from = filled(broker, 1, &numbers([0], 1));
    // The job cannot read past this, so the records behind it are sure to be unread.
    let open = Transaction::open(broker, &from, &numbers([1], 1));
    write(broker, &from, &numbers(2..10, 1));
    let (_dir, mut running) = job_running(&source(broker, &from, ""));
    running.wait_for(|output| output == "0\n");
    broker.trim(&from, 0, 8);
    let failed = running.finish().fails(1, &["partition 0 no longer has offset 1"]);
    assert_eq!(failed.stdout, "0\n");
    open.abort();
}

#[test]
fn a_topic_that_is_missing_or_deleted_fails_the_job() {
    let broker = or_skip!(shared());
    let reading = job(OFF, &[&source(broker, "nowhere", ""), PRINT]);
    let writing = job(OFF, &["{ source = 'stdin' }", &sink(broker, "nowhere", "")]);
    let missing = [reading.spawn(RUN), writing.spawn(RUN)];
    let from = filled(broker, 1, &numbers([0], 1));
    let (dir, running) =
        job_running(&source(broker, &from, "properties.topic.metadata.propagation.max.ms = 100"));
    await_step(&dir, "in", |step| step["records"] == 1);
    broker.delete(&from);
    running.finish().fails(1, &[&format!("topic {from}"), "deleted"]);
    for running in missing {
        running.finish().fails(1, &["topic nowhere", "there is no such topic"]);
    }
}

#[test]
fn a_resume_is_refused_if_retention_took_records_of_a_new_partition() {
    let broker = or_skip!(shared());
    let from = filled(broker, 1, &numbers([0], 1));
    let dir = job(ON, &[&source(broker, &from, ""), PRINT]);
    stop_after(dir.spawn(RUN), 1);
    broker.grow(&from, 2);
    write(broker, &from, &numbers([1, 3, 5], 2));
    broker.trim(&from, 1, 2);
    write_job(&dir, ON, &[&source(broker, &from, BOUNDED), PRINT]);
    dir.wasmill(RUN).fails(1, &["partition 1 has lost offsets 0 to 1"]);
}

#[test]
fn a_topic_that_was_made_anew_fails_the_job_and_its_resume() {
    let broker = or_skip!(shared());
    let from = filled(broker, 1, &numbers(0..5, 1));
    let keys = format!("group = '{from}', properties.auto.commit.interval.ms = 50");
    let dir = job(OFTEN, &[&source(broker, &from, &keys), PRINT]);
    let mut running = dir.spawn(RUN);
    wait_until("the group has no lag", || committed(broker, &from, &from) == [5]);
    // By the time that the job looks again, its offset is a good one in the new topic.
    running.signal(Signal::STOP);
    broker.delete(&from);
    broker.named_topic(&from, 1, &[]);
    write(broker, &from, &numbers(100..110, 1));
    running.signal(Signal::CONT);
    wait_until("the job ends", || {
        assert_eq!(running.stdout().lines().count(), 5, "it read the new topic");
        running.has_ended()
    });
    let failed = running.finish().fails(1, &["deleted and made anew"]);
    assert_numbers(&parse(failed.lines()), 0..5);
    write_job(&dir, ON, &[&source(broker, &from, BOUNDED), PRINT]);
    dir.wasmill(RUN).fails(1, &["deleted and made anew", "--fresh"]);
}
