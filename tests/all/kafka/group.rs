//! When a source's consumer group gets its offsets.

use rdkafka::consumer::{BaseConsumer, Consumer};
use wasmill_tests::wait_until;

use super::exactly_once::lingering;
use super::offsets::{EAGER, job_running};
use super::rig::*;
use super::topics::*;
use crate::control::rig::await_step;

#[test]
fn the_group_gets_the_offsets_of_checkpoints_and_no_others() {
    let broker = or_skip!(shared());
    let from = broker.topic(2);
    Transaction::open(broker, &from, &numbers(0..10, 2)).commit();
    let source = source(broker, &from, &format!("group = '{from}', {EAGER}"));
    let dir = job(ON, &[&source, PRINT]);
    let mut running = dir.spawn(RUN);
    running.wait_for(|output| output.lines().count() == 10);
    wait_until("the first checkpoint is committed", || committed(broker, &from, &from) == [0, 0]);
    kill(running);
    write_job(&dir, OFTEN, &[&source, PRINT]);
    let running = run_at(&dir, 3);
    // Past the marker, or a lag tool would never show zero.
    wait_until("the group has no lag", || committed(broker, &from, &from) == [6, 6]);
    assert_prints(&stop(running), 0..10);
}

#[test]
fn without_checkpoints_the_group_is_updated_as_the_job_goes_and_at_its_end() {
    let broker = or_skip!(shared());
    let from = filled(broker, 2, &numbers(0..10, 2));
    let group = format!("group = '{from}', start = 'committed'");
    let (_dir, running) = job_running(&source(broker, &from, &format!("{group}, {EAGER}")));
    wait_until("the group has no lag", || committed(broker, &from, &from) == [5, 5]);
    kill(running);
    write(broker, &from, &numbers(10..14, 2));
    let dir = job(OFF, &[&source(broker, &from, &format!("{group}, {BOUNDED}")), PRINT]);
    assert_prints(&dir.wasmill(RUN), 10..14);
    assert_eq!(committed(broker, &from, &from), [7, 7]);
}

/// The keys of a source whose group has the name of its topic.
fn from_committed(topic: &str) -> String {
    format!("group = '{topic}', start = 'committed', {EAGER}")
}

#[test]
fn the_group_gets_no_offset_whose_record_a_sink_has_yet_to_deliver() {
    let broker = or_skip!(shared());
    for (top, bound) in [(OFF, ""), (OFF, ", until = 'latest'"), (ON, ", until = 'latest'")] {
        let (from, to) = (filled(broker, 1, &numbers(0..1000, 1)), broker.topic(1));
        let source = source(broker, &from, &(from_committed(&from) + bound));
        let sink = sink(broker, &to, &format!("chain = false, {}", lingering(50_000, "")));
        let dir = job(top, &[&source, &sink]);
        let running = dir.spawn(RUN);
        wait_until("most is sent", || ends(broker, &to) == [900]);
        // Time for several commits.
        std::thread::sleep(std::time::Duration::from_millis(500));
        kill(running);
        let offsets = committed(broker, &from, &from);
        assert!(offsets[0] <= 0, "{offsets:?} with `{top}` and `{bound}`");
    }
}

#[test]
fn a_resume_that_only_delivers_gives_the_group_its_last_offsets() {
    let broker = or_skip!(shared());
    let (from, to) = (filled(broker, 1, &numbers(0..1000, 1)), broker.topic(1));
    let source = source(broker, &from, &format!("{}, {BOUNDED}", from_committed(&from)));
    let dir = job(ON, &[&source, &sink(broker, &to, &lingering(50_000, ""))]);
    let running = dir.spawn(RUN);
    wait_until("a transaction is open", || ends(broker, &to) == [900]);
    kill(running);
    write_job(&dir, ON, &[&source, &sink(broker, &to, "")]);
    dir.wasmill(RUN).ok();
    assert_eq!(committed(broker, &from, &from), [1000]);
}

#[test]
fn without_checkpoints_a_crash_loses_no_record_of_an_open_window() {
    let broker = or_skip!(shared());
    let from = filled(broker, 1, &numbers(0..10, 1));
    let count = "{ id = 'n', key_by = { constant = 'all' }, reduce = 'count', window.count = 100 }";
    let dir = job(OFF, &[&source(broker, &from, &from_committed(&from)), count, PRINT]);
    let running = crate::control::rig::started(&dir, dir.spawn(RUN));
    await_step(&dir, "in", |source| source["records"] == 10);
    wait_until("the group has offsets", || committed(broker, &from, &from)[0] >= 0);
    // Time for several commits.
    std::thread::sleep(std::time::Duration::from_millis(500));
    kill(running);
    write(broker, &from, &numbers(10..100, 1));
    assert_eq!(committed(broker, &from, &from), [0]);
    assert_eq!(stop_after(dir.spawn(RUN), 1).stdout, "all\t100\n");
    assert_eq!(committed(broker, &from, &from), [100]);
}

#[test]
fn the_offsets_and_the_mark_are_renewed_while_the_topic_is_quiet() {
    let broker = or_skip!(shared());
    let (from, to) = (filled(broker, 1, &numbers(0..10, 1)), broker.topic(1));
    let keys =
        format!("properties = {{ 'transactional.id' = '{to}', 'auto.commit.interval.ms' = 200 }}");
    let dir =
        job(OFTEN, &[&source(broker, &from, &from_committed(&from)), &sink(broker, &to, &keys)]);
    let running = dir.spawn(RUN);
    wait_until("the group has no lag", || committed(broker, &from, &from) == [10]);
    broker.forget(&from);
    broker.forget(&to);
    wait_until("the offsets are back", || committed(broker, &from, &from) == [10]);
    wait_until("the mark is back", || committed(broker, &to, &to) == [0]);
    stop(running);
    assert_numbers(&read_numbers(broker, &to), 0..10);
}

#[test]
fn a_job_that_starts_at_the_committed_offsets_fails_if_it_cannot_commit_its_last() {
    let broker = or_skip!(shared());
    let from = filled(broker, 1, &numbers(0..10, 1));
    // A group with a member takes no offsets from outside.
    let own =
        [("group.id", &*from), ("enable.auto.commit", "false"), ("enable.partition.eof", "true")];
    let member: BaseConsumer = broker.client(&own).create().unwrap();
    member.subscribe(&[&from]).unwrap();
    wait_until("the member has joined", || member.poll(std::time::Duration::ZERO).is_some());
    let keys = format!("{}, {BOUNDED}", from_committed(&from));
    let failed = job(OFF, &[&source(broker, &from, &keys), PRINT]).wasmill(RUN);
    assert_numbers(&parse(failed.fails(1, &["would repeat records"]).lines()), 0..10);
    let keys = format!("group = '{from}', {BOUNDED}");
    assert_prints(&job(OFF, &[&source(broker, &from, &keys), PRINT]).wasmill(RUN), 0..10);
}
