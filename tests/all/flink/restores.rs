//! What a restore goes on with, and what it refuses.

use rdkafka::producer::{BaseProducer, Producer};
use wasmill_tests::broker::{Broker, PATIENCE};
use wasmill_tests::flink::Cluster;
use wasmill_tests::{Finished, Scratch, wait_until};

use super::rig::*;
use crate::kafka::rig as kafka;
use crate::kafka::topics::{
    Record, Transaction, committed, ends, filled, numbers, read_numbers, visible, write,
};

/// No checkpoint commits anything while a test runs.
const SELDOM: &str = "checkpoint = { dir = 'state', every = '13m' }";

/// Writes a job that copies one topic to another, with `more` keys for its source.
fn write_copy(dir: &Scratch, broker: &Broker, (from, to): (&str, &str), more: &str) {
    write_job(
        dir,
        CHECKPOINTS,
        &[&kafka::source(broker, from, more), &kafka::sink(broker, to, "")],
    );
}

#[track_caller]
fn restore(cluster: &Cluster, dir: &Scratch, savepoint: &str) -> Finished {
    submit(dir, &cluster.address, &["--restore", savepoint]).finish()
}

#[test]
fn a_bound_is_kept_and_reached() {
    let (Some(broker), Some(cluster)) = (kafka::shared(), shared()) else { return };
    // The third partition is empty.
    let (from, to) = (filled(broker, 3, &numbers(0..4, 2)), broker.topic(1));
    // The job waits for it, short of its bound.
    let open = Transaction::open(broker, &from, &[Record::new(0, 4)]);
    let dir = Scratch::default();
    write_copy(&dir, broker, (&from, &to), kafka::BOUNDED);
    let id = detach(&cluster, &dir);
    wait_until("the rest is copied", || visible(broker, &to).len() == 4);
    let savepoint = stop_with_savepoint(&cluster, &dir, &id);
    open.commit();
    broker.grow(&from, 4);
    write(broker, &from, &numbers(5..9, 4));

    restore(&cluster, &dir, &savepoint).ok();
    assert_eq!(read_numbers(broker, &to), [0, 1, 2, 3, 4]);

    for (until, now) in [("", "none"), ("until = 1700000000000", "1700000000000")] {
        write_copy(&dir, broker, (&from, &to), until);
        let said = format!("step `in` has another until: it was `latest` and is now `{now}`");
        restore(&cluster, &dir, &savepoint).fails(1, &[&said]);
    }
}

#[test]
fn records_that_retention_took_fail_the_job_and_a_marker_does_not() {
    let (Some(broker), Some(cluster)) = (kafka::shared(), shared()) else { return };
    let (from, to) = (broker.topic(2), broker.topic(1));
    Transaction::open(broker, &from, &[Record::new(0, 0)]).commit();
    let dir = Scratch::default();
    let start = format!("group = '{from}', start = '2020-01-01'");
    write_copy(&dir, broker, (&from, &to), &start);
    let id = detach(&cluster, &dir);
    wait_until("the marker is passed", || committed(broker, &from, &from) == [2, 0]);
    let savepoint = stop_with_savepoint(&cluster, &dir, &id);

    write(broker, &from, &numbers(1..5, 2));
    broker.trim(&from, 0, 2);
    write_copy(&dir, broker, (&from, &to), &format!("{start}, {}", kafka::BOUNDED));
    restore(&cluster, &dir, &savepoint).ok();
    assert_eq!(read_numbers(broker, &to), [0, 1, 2, 3, 4]);

    broker.trim(&from, 1, 1);
    let said = format!("step `in`: topic {from}, partition 1 has lost offset 0");
    restore(&cluster, &dir, &savepoint).fails(1, &[&said, "retention"]);

    let other = broker.topic(2);
    write_copy(&dir, broker, (&other, &to), "");
    let said = format!("step `in` has another topic: it was `{from}` and is now `{other}`");
    restore(&cluster, &dir, &savepoint).fails(1, &[&said]);
}

#[test]
fn records_that_retention_took_from_a_new_partition_fail_the_job() {
    let (Some(broker), Some(cluster)) = (kafka::shared(), shared()) else { return };
    let (from, to, dir) = (broker.topic(1), broker.topic(1), Scratch::default());
    write(broker, &from, &[Record::new(0, 0)]);
    let start = format!("group = '{from}', start = '2020-01-01'");
    write_copy(&dir, broker, (&from, &to), &start);
    let id = detach(&cluster, &dir);
    wait_until("the record is read", || committed(broker, &from, &from) == [1]);
    let savepoint = stop_with_savepoint(&cluster, &dir, &id);

    broker.grow(&from, 2);
    write(broker, &from, &[Record::new(1, 1)]);
    broker.trim(&from, 1, 1);
    write_copy(&dir, broker, (&from, &to), &format!("{start}, {}", kafka::BOUNDED));
    restore(&cluster, &dir, &savepoint).fails(1, &["partition 1 has lost offset 0"]);
}

#[test]
fn a_topic_that_was_made_anew_fails_the_job_and_its_restore() {
    let (Some(broker), Some(cluster)) = (kafka::shared(), shared()) else { return };
    // At offset 0, no fetch from the new topic is out of range.
    let (from, to) = (broker.topic(1), broker.topic(1));
    let dir = Scratch::default();
    write_copy(&dir, broker, (&from, &to), "");
    let await_checkpoint = |id: &str| {
        let path = format!("/jobs/{id}/checkpoints");
        wait_until("it runs", || cluster.get(&path)["counts"]["completed"].as_u64() > Some(0));
    };
    let id = detach(&cluster, &dir);
    await_checkpoint(&id);
    let savepoint = stop_with_savepoint(&cluster, &dir, &id);
    let mut submitted = submit(&dir, &cluster.address, &["--restore", &savepoint]);
    await_checkpoint(&job_id(&mut submitted));

    broker.delete(&from);
    broker.named_topic(&from, 1, &[]);
    submitted.finish().fails(1, &[&format!("topic {from} has been deleted and made anew")]);
    restore(&cluster, &dir, &savepoint).fails(1, &["step `in` has another topic id"]);
}

/// A job that was cancelled while its savepoint had the numbers 0 to 2 still to commit.
struct Uncommitted {
    from: String,
    to: String,
    savepoint: String,
    dir: Scratch,
}

impl Uncommitted {
    fn make(broker: &Broker, cluster: &Cluster) -> Self {
        let (from, to) = (filled(broker, 1, &numbers(0..3, 1)), broker.topic(1));
        let dir = job(SELDOM, &[&kafka::source(broker, &from, ""), &kafka::sink(broker, &to, "")]);
        let id = detach(cluster, &dir);
        wait_until("the records are sent", || ends(broker, &to)[0] >= 3);
        let savepoint = cancel_after_savepoint(cluster, &dir, &id);
        // Flink may take a checkpoint as the job starts.
        if !visible(broker, &to).is_empty() {
            return Uncommitted::make(broker, cluster);
        }
        Uncommitted { from, to, savepoint, dir }
    }

    /// Makes it a bounded job that reads `from`, with `more` keys for its sink.
    fn rewrite(&self, broker: &Broker, from: &str, more: &str) {
        let source = kafka::source(broker, from, kafka::BOUNDED);
        write_job(&self.dir, SELDOM, &[&source, &kafka::sink(broker, &self.to, more)]);
    }
}

#[test]
fn a_job_of_the_same_names_leaves_a_saved_transaction_alone() {
    let (Some(broker), Some(cluster)) = (kafka::shared(), shared()) else { return };
    let saved = Uncommitted::make(broker, &cluster);
    saved.rewrite(broker, &filled(broker, 1, &numbers(3..6, 1)), "");
    run_on(&cluster, &saved.dir).ok();
    saved.rewrite(broker, &saved.from, "");
    restore(&cluster, &saved.dir, &saved.savepoint).ok();
    assert_eq!(read_numbers(broker, &saved.to), [0, 1, 2, 3, 4, 5]);
}

#[test]
fn a_saved_transaction_that_was_aborted_fails_the_restore() {
    let (Some(broker), Some(cluster)) = (kafka::shared(), shared()) else { return };
    let saved = Uncommitted::make(broker, &cluster);
    let metadata = format!("{}/_metadata", saved.savepoint.trim_start_matches("file:"));
    let metadata = String::from_utf8_lossy(&std::fs::read(metadata).unwrap()).into_owned();
    let name = format!("wasmill-job-out-{}-", saved.to);
    // The token, the subtask and the checkpoint. The prefix by itself is there too.
    let endings = metadata.split(&name).skip(1);
    let endings = endings.filter_map(|rest| rest.split(|c: char| !c.is_ascii_graphic()).next());
    let id = format!("{name}{}", endings.max_by_key(|ending| ending.len()).unwrap());
    let successor: BaseProducer = broker.client(&[("transactional.id", &id)]).create().unwrap();
    successor.init_transactions(PATIENCE).unwrap();

    saved.rewrite(broker, &saved.from, "");
    let said = format!("step `out`: the transaction {id} cannot be committed");
    restore(&cluster, &saved.dir, &saved.savepoint).fails(1, &[&said, "at_least_once"]);
    saved.rewrite(broker, &saved.from, "delivery = 'at_least_once'");
    restore(&cluster, &saved.dir, &saved.savepoint).ok();
}

#[test]
fn state_is_refused_by_a_step_that_means_something_else() {
    let Some(cluster) = shared() else { return };
    let (gate, address) = listen();
    let socket = format!("{{ id = 'gate', source = 'socket', address = '{address}' }}");
    let steps = [
        "{ id = 'in', source = 'file', path = 'in', format = 'jsonl' }",
        "{ id = 'sum', key_by = { field = 'user' }, reduce = 'sum', field = 'net', \
           window = { tumbling = '1d', offset = '1h' } }",
        &socket,
        "{ input = ['sum', 'gate'], sink = 'discard' }",
    ];
    let dir = job(CHECKPOINTS, &steps);
    let line = "{\"user\":\"a\",\"shop\":\"b\",\"net\":1,\"gross\":2}\n";
    dir.write("in/a", line);
    let id = detach(&cluster, &dir);
    let _peer = accept(&gate);
    let checkpoints = format!("/jobs/{id}/checkpoints");
    wait_until("it runs", || cluster.get(&checkpoints)["counts"]["completed"].as_u64() > Some(2));
    let savepoint = stop_with_savepoint(&cluster, &dir, &id);

    let original = dir.read("job.toml");
    for (was, is, said) in [
        ("'net'", "'gross'", "`sum` has another field: it was `net` and is now `gross`"),
        (
            "'user'",
            "'shop'",
            "`sum` has another key_by: it was `field user` and is now `field shop`",
        ),
        ("'1h'", "'2h'", "`sum` has another window"),
    ] {
        dir.write("job.toml", original.replace(was, is));
        restore(&cluster, &dir, &savepoint).fails(1, &[said, "help: "]);
    }
    dir.write("job.toml", original);
    dir.write("in/b", line);
    restore(&cluster, &dir, &savepoint).fails(1, &["`in` has another number of files"]);
    dir.write("in/a", line.replace('1', "3"));
    restore(&cluster, &dir, &savepoint).fails(1, &["`in` has another file in/a"]);
}
