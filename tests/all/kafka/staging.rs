//! Output that is too large for a checkpoint's own file, or for one transaction.

use wasmill_tests::broker::Broker;
use wasmill_tests::{Scratch, wait_until};

use super::rig::*;
use super::topics::*;

const FILE: &str = "{ id = 'in', source = 'file', path = 'in', parallelism = 3 }";
const COUNT: i32 = 3000;
/// At most 100 records go out in 0.4 seconds, so no transaction has time for all of them.
const SLOW: &str = "properties = { 'transaction.timeout.ms' = 6000, 'linger.ms' = 400, \
                    'queue.buffering.max.messages' = 100 }";

/// Whether a line is too long for a topic with `max.message.bytes` of 2000.
fn is_long(n: i32) -> bool {
    n % 7 == 0
}

/// A job that was killed when `to` had a part of its one checkpoint's output, and that part.
fn killed_between_transactions(broker: &Broker, to: &str) -> (Scratch, Vec<i32>) {
    let dir = job(ON, &[FILE, &sink(broker, to, SLOW)]);
    let line = |n| format!("{n:0width$}\n", width = if is_long(n) { 3000 } else { 200 });
    dir.write("in", (0..COUNT).map(line).collect::<String>());
    let running = run_at(&dir, 3);
    wait_until("a transaction is committed", || !visible(broker, to).is_empty());
    kill(running);
    let sent = read_numbers(broker, to);
    assert!(sent.len() < COUNT as usize);
    (dir, sent)
}

#[test]
fn output_that_outlasts_a_transaction_takes_several_and_a_resume_sends_the_rest() {
    let broker = or_skip!(shared());
    let to = broker.topic(1);
    let (dir, _) = killed_between_transactions(broker, &to);
    run_at(&dir, 2).finish().ok();
    assert_numbers(&read_numbers(broker, &to), 0..COUNT);
}

#[test]
fn only_the_rest_follows_the_sink_to_another_topic() {
    let broker = or_skip!(shared());
    for delivery in ["delivery = 'exactly_once'", "delivery = 'at_least_once'"] {
        let (old, new) = (broker.topic(1), broker.topic(1));
        let (dir, sent) = killed_between_transactions(broker, &old);
        let keys = format!("{delivery}, properties = {{ 'queue.buffering.max.messages' = 100 }}");
        write_job(&dir, ON, &[FILE, &sink(broker, &new, &keys)]);
        dir.wasmill(RUN).ok().says(&["may lack"]);
        assert_numbers(&read_numbers(broker, &new), (0..COUNT).filter(|n| !sent.contains(n)));
    }
}

#[test]
fn only_records_of_the_rest_are_set_aside_and_each_of_them_once() {
    let broker = or_skip!(shared());
    let to = broker.topic(1);
    let (dir, sent) = killed_between_transactions(broker, &to);
    broker.configure(&to, &[("max.message.bytes", "2000")]);
    // Batches of this size fill at once, so it takes a smaller queue to keep the sink slow.
    let slow = SLOW.replace("= 100", "= 5");
    write_job(&dir, ON, &[FILE, &sink(broker, &to, &format!("set_aside = 'aside', {slow}"))]);
    let running = dir.spawn(RUN);
    wait_until("more is committed", || visible(broker, &to).len() > sent.len());
    kill(running);

    write_job(&dir, ON, &[FILE, &sink(broker, &to, "set_aside = 'aside'")]);
    dir.wasmill(RUN).ok().says(&["aside"]);
    let is_refused = |n: &i32| is_long(*n) && !sent.contains(n);
    assert_numbers(&read_numbers(broker, &to), (0..COUNT).filter(|n| !is_refused(n)));
    let aside = dir.read("aside");
    let aside: Vec<serde_json::Value> =
        aside.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let values = aside.iter().map(|record| record["value"].as_str().unwrap());
    assert_numbers(&parse(values), (0..COUNT).filter(is_refused));
}

#[test]
#[cfg(target_os = "linux")]
fn much_output_takes_little_memory() {
    use crate::basics::backpressure::peak_kib;
    use crate::control::rig::await_step;

    let broker = or_skip!(shared());
    let (to, count) = (broker.topic(1), 15_000);
    let small_queue = "properties = { 'queue.buffering.max.kbytes' = 4096 }";
    let dir = job(ON, &["{ id = 'in', source = 'stdin' }", &sink(broker, &to, small_queue)]);
    let mut running = dir.spawn(RUN);
    (0..count).for_each(|n| running.send(format!("{n:010000}\n")));
    await_step(&dir, "out", |out| out["records"] == count);
    assert_eq!(ends(broker, &to), [0], "the output has brought a checkpoint forward");
    dir.wasmill(&["savepoint", "job", "saved"]).ok();
    wait_until("it is committed", || ends(broker, &to)[0] > count.into());
    assert!(peak_kib(&running) < 80 << 10, "it uses {} KiB", peak_kib(&running));
    stop(running);
    assert_numbers(&read_numbers(broker, &to), 0..count);
}
