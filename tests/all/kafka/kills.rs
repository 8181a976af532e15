//! From topic to topic through a function with state, while the job or the broker is killed.

use std::collections::BTreeMap;
use std::time::Duration;

use wasmill_tests::broker::Broker;
use wasmill_tests::wait_until;

use super::exactly_once::lingering;
use super::rig::*;
use super::topics::*;
use crate::checkpoints::rig::{assert_recovered, await_checkpoints, seed};

const COUNT: &str = "{ id = 'count', process = 'counter-v1.count' }";
const KEYS: i32 = 50;

fn keyed(count: i32) -> Vec<Record> {
    (0..count).map(|n| Record::new(n % 4, n).key(n % KEYS)).collect()
}

/// Asserts that each key counts up from 1 in order, with no gap and no repeat.
#[track_caller]
fn assert_exact(output: &[Record], count: i32) {
    let mut counts = BTreeMap::<_, i32>::new();
    for record in output {
        let seen = counts.entry(&record.key).or_default();
        *seen += 1;
        assert_eq!(record.text(), format!("v1:{seen}"), "seed {}", seed());
    }
    assert_eq!(counts.into_values().collect::<Vec<_>>(), [count / KEYS; KEYS as usize]);
}

#[test]
fn sigkill_at_random_moments_leaves_the_output_exact() {
    let broker = or_skip!(shared());
    let kills = std::env::var("WASMILL_KILLS").map_or(6, |kills| kills.parse().unwrap());
    let (count, mut random) = (kills * 1500, fastrand::Rng::with_seed(seed()));
    let (from, to) = (broker.topic(4), broker.topic(3));
    keyed(count).chunks(50_000).for_each(|records| write(broker, &from, records));
    let (sink, top) = (sink(broker, &to, ""), "checkpoint = { dir = 'state', every = '10ms' }");
    let dir = job(top, &[&source(broker, &from, "until = 'latest', rate = 2000"), COUNT, &sink]);
    for _ in 0..kills {
        let running = run_at(&dir, random.usize(1..=4));
        // Most kills come once records flow, and the rest in the start or in the recovery.
        if random.u8(..4) > 0 && !dir.path("state/finished").exists() {
            await_checkpoints(&dir, 1);
        }
        std::thread::sleep(Duration::from_millis(random.u64(..500)));
        let killed = kill(running);
        if killed.code.is_some() {
            assert_recovered(&killed, "a run between kills");
        }
    }
    let (before, markers) = (visible(broker, &to).len(), ends(broker, &to).iter().sum::<i64>());
    println!(
        "{before} of {count} records were committed, in {markers} offsets, before the last run"
    );
    write_job(&dir, top, &[&source(broker, &from, BOUNDED), COUNT, &sink]);
    assert_recovered(&dir.wasmill(RUN), "the last run");
    assert_exact(&read(broker, &to), count);
}

#[test]
fn at_least_once_loses_nothing_in_a_kill() {
    let broker = or_skip!(shared());
    let (from, to) = (filled(broker, 2, &numbers(0..5000, 2)), broker.topic(2));
    // Records linger in the client, so a checkpoint that did not wait for them would lose some.
    let sink = sink(broker, &to, "delivery = 'at_least_once', properties.linger.ms = 300");
    let dir = job(OFTEN, &[&source(broker, &from, "rate = 500"), &sink]);
    let running = dir.spawn(RUN);
    wait_until("there is output", || ends(broker, &to) != [0, 0]);
    await_checkpoints(&dir, 2);
    kill(running);
    write_job(&dir, OFTEN, &[&source(broker, &from, BOUNDED), &sink]);
    run_at(&dir, 2).finish().ok();
    let mut output = read_numbers(broker, &to);
    output.dedup();
    assert_numbers(&output, 0..5000);
}

#[test]
fn jobs_outlast_a_broker_that_is_killed_in_mid_transaction() {
    let mut broker = or_skip!(available(Broker::start(false, "broker.session.timeout.ms=6000")));
    let (from, records) = (broker.topic(4), keyed(2000));
    write(&broker, &from, &records[..1000]);
    let [paused, expired, flowing, direct] =
        [1, 1, 3, 3].map(|partitions| broker.topic(partitions));
    let jobs = [
        (ON, BOUNDED, &paused, lingering(8000, "")),
        // The broker aborts this transaction when it is back, since it has timed out by then.
        (ON, BOUNDED, &expired, lingering(4000, ", 'transaction.timeout.ms' = 8000")),
        (OFTEN, "rate = 200, group = 'flowing'", &flowing, String::new()),
        (OFF, "rate = 200", &direct, String::new()),
    ];
    let dirs = jobs.map(|(top, reading, to, writing)| {
        job(top, &[&source(&broker, &from, reading), COUNT, &sink(&broker, to, &writing)])
    });
    let has_output = |broker: &Broker, topic| ends(broker, topic).iter().any(|end| *end > 0);
    let endless = [&dirs[2], &dirs[3]].map(|dir| run_at(dir, 2));
    wait_until("records flow", || has_output(&broker, &flowing) && has_output(&broker, &direct));
    let bounded = [&dirs[0], &dirs[1]].map(|dir| dir.spawn(RUN));
    wait_until("transactions are open", || {
        has_output(&broker, &paused) && has_output(&broker, &expired)
    });
    broker.crash_and_restart();

    for (running, topic) in bounded.into_iter().zip([&paused, &expired]) {
        running.finish().ok();
        assert_exact(&read(&broker, topic), 1000);
    }
    write(&broker, &from, &records[1000..]);
    for (mut running, topic) in endless.into_iter().zip([&flowing, &direct]) {
        // A job that has failed says why in `stop`.
        wait_until(&format!("all records are in {topic}"), || {
            running.has_ended() || visible(&broker, topic).len() >= 2000
        });
        stop(running);
        assert_exact(&read(&broker, topic), 2000);
    }
    assert_eq!(committed(&broker, "flowing", &from), [500; 4]);
}
