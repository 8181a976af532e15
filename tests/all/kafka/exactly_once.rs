//! The sink's transactions, across crashes, restores and rivals.

use std::fs;

use wasmill_tests::broker::Broker;
use wasmill_tests::{Running, Scratch, wait_until};

use super::rig::*;
use super::topics::*;
use crate::checkpoints::rig::{checkpoints, copy_folder, newest, open};
use crate::control::rig::started;

/// Of 1000 records for one partition, 900 go out at once and the rest wait for `millis`.
pub fn lingering(millis: u32, more: &str) -> String {
    format!("properties = {{ 'batch.num.messages' = 300, 'linger.ms' = {millis}{more} }}")
}

/// A job that copies 1 to 1000 between two new topics.
struct Copy {
    broker: &'static Broker,
    dir: Scratch,
    from: String,
    to: String,
}

impl Copy {
    fn new() -> Option<Self> {
        let broker = shared()?;
        let from = filled(broker, 3, &numbers(1..=1000, 3));
        Some(Copy { broker, dir: Scratch::default(), from, to: broker.topic(1) })
    }

    fn write(&self, top: &str, source_keys: &str, sink_keys: &str) -> &Scratch {
        let source = source(self.broker, &self.from, source_keys);
        write_job(&self.dir, top, &[&source, &sink(self.broker, &self.to, sink_keys)]);
        &self.dir
    }

    /// Leaves all records staged in a checkpoint, and most of them in an open transaction.
    fn crash_in_transaction(&self, properties: &str) {
        let running = run_at(self.write(ON, BOUNDED, &lingering(50_000, properties)), 3);
        wait_until("a transaction is open", || ends(self.broker, &self.to) == [900]);
        kill(running);
        assert_eq!(visible(self.broker, &self.to), []);
    }

    /// Runs an unbounded job until the output has `count` records.
    fn run_until(&self, args: &[&str], count: usize) -> Running {
        let running = started(&self.dir, self.dir.spawn(args));
        wait_until("the records are committed", || visible(self.broker, &self.to).len() >= count);
        running
    }

    fn add(&self, more: std::ops::RangeInclusive<i32>) {
        write(self.broker, &self.from, &numbers(more, 3));
    }

    #[track_caller]
    fn assert_output(&self, expected: impl IntoIterator<Item = i32>) {
        assert_numbers(&read_numbers(self.broker, &self.to), expected);
    }
}

fn twice() -> impl Iterator<Item = i32> {
    (1..=1000).flat_map(|n| [n, n])
}

#[test]
fn a_kill_between_a_checkpoint_and_its_commit_loses_and_repeats_nothing() {
    let copy = or_skip!(Copy::new());
    copy.crash_in_transaction("");
    let (dir, before) = (copy.write(ON, BOUNDED, ""), Scratch::default());
    copy_folder(&dir.path("state"), &before.path("state"));
    run_at(dir, 2).finish().ok();
    copy.assert_output(1..=1000);

    // As after a kill between the commit and the next checkpoint.
    fs::remove_dir_all(dir.path("state")).unwrap();
    copy_folder(&before.path("state"), &dir.path("state"));
    run_at(dir, 1).finish().ok();
    copy.assert_output(1..=1000);
}

#[test]
fn a_fresh_start_writes_everything_again_and_nothing_of_the_crashed_run() {
    let copy = or_skip!(Copy::new());
    // With an id of the user's, the new run ends the open transaction and need not outwait it.
    let id = format!("'transactional.id' = '{}'", copy.to);
    copy.crash_in_transaction(&format!(", {id}, 'transaction.timeout.ms' = 600000"));
    copy.write(ON, BOUNDED, &format!("properties = {{ {id} }}")).wasmill(FRESH).ok();
    copy.assert_output(1..=1000);
    copy.dir.wasmill(FRESH).ok();
    copy.assert_output(twice());
}

#[test]
fn two_jobs_and_two_sinks_share_a_topic() {
    let copy = or_skip!(Copy::new());
    let (broker, slow) = (copy.broker, "until = 'latest', rate = 1000");
    let first = copy.write(OFTEN, slow, "").spawn(RUN);
    let sink = sink(broker, &copy.to, "");
    let other = sink.replace("'out'", "'other'");
    let dir = job(OFTEN, &[&source(broker, &copy.from, slow), &sink, &other]);
    dir.wasmill(RUN).ok();
    first.finish().ok();
    copy.assert_output((1..=1000).flat_map(|n| [n; 3]));
}

#[test]
fn a_savepoint_is_restored_only_while_the_topic_is_not_ahead_of_it() {
    let copy = or_skip!(Copy::new());
    let (dir, restore) =
        (copy.write(OFTEN, "", ""), ["run", "job.toml", "--restore", "saved", "-p", "2"]);
    let running = copy.run_until(RUN, 1000);
    dir.wasmill(&["savepoint", "job", "saved"]).ok();
    kill(running);
    copy.add(1001..=1100);
    let running = copy.run_until(&restore, 1100);

    // The refusal must leave the running job alone.
    let rival = Scratch::default();
    rival.write("job.toml", dir.read("job.toml"));
    copy_folder(&dir.path("saved"), &rival.path("saved"));
    rival.wasmill(&restore).fails(1, &["has output from after this checkpoint", "another `topic`"]);
    copy.add(1101..=1200);
    wait_until("the job goes on", || visible(copy.broker, &copy.to).len() >= 1200);
    assert!(!stop(running).stderr.contains("transaction failed"));
    copy.assert_output(1..=1200);

    let copy = Copy { to: copy.broker.topic(1), ..copy };
    copy.write(OFTEN, "", "");
    stop(copy.run_until(&restore, 200));
    copy.assert_output(1001..=1200);
}

#[test]
fn of_two_copies_of_one_job_only_one_goes_on() {
    let copy = or_skip!(Copy::new());
    let (dir, twin) = (copy.write(OFTEN, "", ""), Scratch::default());
    let first = copy.run_until(RUN, 1000);
    twin.write("job.toml", dir.read("job.toml"));
    dir.wasmill(&["savepoint", "job", twin.path("saved").to_str().unwrap()]).ok();
    let second = started(&twin, twin.spawn(&["run", "job.toml", "--restore", "saved"]));
    wait_until("the twin has a checkpoint", || !checkpoints(&twin).is_empty());
    copy.add(1001..=1100);
    let mut both = vec![first, second];
    wait_until("one gives up", || both.iter_mut().any(Running::has_ended));
    let ended = both.iter_mut().position(Running::has_ended).unwrap();
    both.remove(ended).finish().fails(1, &["another job has taken over the transactional id"]);
    wait_until("the other goes on", || visible(copy.broker, &copy.to).len() >= 1100);
    stop(both.remove(0));
    copy.assert_output(1..=1100);
}

#[test]
fn a_fall_back_to_an_older_checkpoint_is_taken_only_if_it_repeats_nothing() {
    let copy = or_skip!(Copy::new());
    copy.crash_in_transaction("");
    let dir = copy.write(ON, BOUNDED, "");
    fs::write(newest(dir), "damaged").unwrap();
    dir.wasmill(RUN).ok().says(&["cannot use"]);
    copy.assert_output(1..=1000);

    fs::write(newest(dir), "damaged").unwrap();
    dir.wasmill(RUN).fails(1, &["has output from after this checkpoint"]);
    copy.assert_output(1..=1000);
    copy.write(ON, BOUNDED, "delivery = 'at_least_once'").wasmill(RUN).ok().says(&["repeats"]);
    copy.assert_output(twice());
}

#[test]
fn staged_records_follow_the_sink_to_another_topic() {
    let copy = or_skip!(Copy::new());
    copy.crash_in_transaction("");
    let copy = Copy { to: copy.broker.topic(1), ..copy };
    copy.write(ON, BOUNDED, "").wasmill(RUN).ok().says(&["may lack"]);
    copy.assert_output(1..=1000);
}

#[test]
fn a_resume_is_refused_if_the_brokers_cannot_tell_what_was_committed() {
    let copy = or_skip!(Copy::new());
    let dir = copy.write(ON, "", "");
    for count in [1000, 1100] {
        let running = dir.spawn(RUN);
        let new = if count == 1000 { 1000 } else { 100 };
        crate::control::rig::await_step(dir, "out", |out| out["records"] == new);
        stop(running);
        copy.add(count + 1..=count + 100);
    }
    let state = open(&newest(dir)).steps.into_iter().find(|step| step.id == "out").unwrap();
    let head = state.chunks[0].bytes.split(|byte| *byte == b'\n').next().unwrap();
    let head: serde_json::Value = serde_json::from_slice(head).unwrap();
    copy.assert_output(1..=1100);
    copy.broker.forget(head["transactional_id"].as_str().unwrap());
    dir.wasmill(RUN).fails(1, &["may or may not have this checkpoint's output"]);
}
