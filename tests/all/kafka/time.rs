//! A watermark for each partition.

use wasmill_abi::Frames;
use wasmill_engine::element::{PartitionId, PartitionStatus, StreamElement, StreamStatus};
use wasmill_tests::Scratch;

use super::rig::*;
use super::topics::*;
use crate::control::rig::await_step;

const COUNT: &str = "{ id = 'total', key_by = { constant = 'all' }, reduce = 'count', window = { tumbling = '10s' } }";
const BY_FIELD: &str = "format = 'jsonl', event_time = { field = 'ts', unit = 'ms' }";

/// An event with its time both in the value and in Kafka's timestamp.
fn event(partition: i32, time: i64) -> Record {
    let value = format!(r#"{{"user":"u","amount":1,"ts":{time}}}"#);
    Record { time: Some(time), ..Record::new(partition, value) }
}

#[track_caller]
fn await_holder(dir: &Scratch, holder: String) {
    await_step(dir, "total", |total| total["watermark_held_by"] == holder);
}

#[test]
fn a_status_comes_back_from_its_frame() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..1000 {
        let (origin, time) = (random.u32(..) >> random.u32(..32), random.i64(..));
        let all =
            [PartitionStatus::Opened, PartitionStatus::CaughtUp(time), PartitionStatus::Ended];
        let id = PartitionId { origin, base: random.u64(..) };
        let all = all.map(|status| StreamStatus::Partition(id, status));
        for status in all.into_iter().chain([StreamStatus::Idle, StreamStatus::Active]) {
            let mut bytes = Vec::new();
            StreamElement::Status(status).encode(&mut bytes);
            let decoded: Vec<_> = Frames::new(&bytes).map(StreamElement::decode).collect();
            assert!(matches!(decoded[..], [StreamElement::Status(back)] if back == status));
        }
    }
}

#[test]
fn a_subtask_with_no_partition_holds_nothing_back() {
    let broker = or_skip!(shared());
    let from = filled(broker, 1, &[event(0, 1000), event(0, 11_000)]);
    let (timed, plain) =
        (source(broker, &from, BY_FIELD), source(broker, &from, "format = 'jsonl'"));
    let later = "{ flat_map = 'events.parse', event_time = {} }";
    for steps in [&[&*timed, COUNT, PRINT][..], &[&plain, later, COUNT, PRINT]] {
        run_at(&job(OFF, steps), 4).wait_for(|output| output == "all\t1\n");
    }
}

#[test]
fn a_partition_that_is_read_later_is_not_late() {
    let broker = or_skip!(shared());
    let events: Vec<_> = (0..6000).map(|n| event(n % 3, i64::from(n) * 10 + 1)).collect();
    let from = filled(broker, 3, &events);
    let source = |more| source(broker, &from, &format!("{BOUNDED}, format = 'jsonl'{more}"));
    let parse = |more| format!("{{ flat_map = 'events.parse', event_time = {{}}{more} }}");
    let heads = [
        vec![source(", event_time = { field = 'ts' }")],
        vec![source(", event_time = {}")],
        vec![source(""), "{ flat_map = 'timed.stall' }".into(), parse(", chain = false")],
        vec![source(", parallelism = 1"), parse("")],
    ];
    for head in heads {
        let steps: Vec<_> = head.iter().map(String::as_str).chain([COUNT, PRINT]).collect();
        let run = run_at(&job(OFF, &steps), 2).finish().ok();
        assert_eq!(run.stdout, "all\t1000\n".repeat(6), "{head:?}\n{}", run.stderr);
    }
}

#[test]
fn check_warns_of_event_time_behind_a_shuffle() {
    let source = "{ source = 'kafka', brokers = 'b', topic = 't', format = 'jsonl' }";
    let parse = |more| format!("{{ flat_map = 'events.parse', event_time = {{}}{more} }}");
    let check =
        |more| job(OFF, &[source, &parse(more), PRINT]).wasmill(&["check", "job.toml"]).ok();
    check(", parallelism = 3").says(&["mixed partitions", "set `event_time` on the source"]);
    assert_eq!(check("").stderr, "");
}

#[test]
fn a_test_case_moves_the_watermark_of_a_job_that_reads_kafka() {
    let source = "{ source = 'kafka', brokers = 'b', topic = 't', event_time = {} }";
    let dir = job(OFF, &[source, COUNT, PRINT]);
    let script = "{ send = [{ value = 'a', time = 1000 }, { value = 'b', time = 11000 }] }, \
                  { expect = [{ key = 'all', value = 1 }] }";
    dir.write(
        "a.test.toml",
        format!("job = 'job.toml'\n[[case]]\nname = 'a'\nscript = [{script}]"),
    );
    dir.wasmill(&["test", "a.test.toml"]).ok();
}

#[test]
fn status_names_the_partition_that_holds_the_watermark() {
    let broker = or_skip!(shared());
    let from = filled(broker, 2, &[event(0, 1000), event(0, 11_000)]);
    let dir = job(OFF, &[&source(broker, &from, BY_FIELD), COUNT, PRINT]);
    let mut running = dir.spawn(RUN);
    await_step(&dir, "in", |source| source["records"] == 2);
    await_holder(&dir, format!("in#0 (topic {from}, partition 1)"));
    assert!(dir.wasmill(&["status", "job"]).stdout.contains("partition 1"));
    assert_eq!(running.stdout(), "");
    write(broker, &from, &[event(1, 2000), event(1, 30_000)]);
    running.wait_for(|output| output == "all\t2\n");
    await_holder(&dir, format!("in#0 (topic {from}, partition 0)"));
}

#[test]
fn a_partition_that_never_has_data_falls_idle_and_may_wake() {
    let broker = or_skip!(shared());
    for parallelism in [1, 2] {
        let from = filled(broker, 2, &[event(0, 1000), event(0, 11_000)]);
        let source = source(broker, &from, "event_time = { idle = '300ms' }");
        let dir = job(OFF, &[&source, COUNT, PRINT]);
        let mut running = run_at(&dir, parallelism);
        running.wait_for(|output| output == "all\t1\n");
        write(broker, &from, &[event(1, 12_000), event(1, 21_000)]);
        running.wait_for(|output| output == "all\t1\nall\t2\n");
    }
}

#[test]
fn a_partition_with_a_backlog_is_never_idle() {
    let broker = or_skip!(shared());
    let events: Vec<_> = (0..600).map(|n| event(n % 2, i64::from(n) * 100 + 1)).collect();
    // At this rate one partition waits many times `idle` for the other's batch to go by.
    let keys = "until = 'latest', rate = 300, event_time = { idle = '50ms' }";
    let dir = job(OFF, &[&source(broker, &filled(broker, 2, &events), keys), COUNT, PRINT]);
    assert_eq!(dir.wasmill(RUN).ok().stdout, "all\t100\n".repeat(6));
}

#[test]
fn a_new_partition_gets_its_own_watermark() {
    let broker = or_skip!(shared());
    let from = filled(broker, 1, &[event(0, 1000)]);
    let keys = format!("{BY_FIELD}, properties.topic.metadata.refresh.interval.ms = 200");
    let dir = job(OFF, &[&source(broker, &from, &keys), COUNT, PRINT]);
    let mut running = run_at(&dir, 2);
    await_holder(&dir, format!("in#0 (topic {from}, partition 0)"));
    broker.grow(&from, 2);
    await_holder(&dir, format!("in#1 (topic {from}, partition 1)"));
    write(broker, &from, &[event(1, 2000), event(1, 12_000)]);
    await_step(&dir, "total", |total| total["state_entries"] == 2);
    write(broker, &from, &[event(0, 3000), event(0, 11_000)]);
    running.wait_for(|output| output == "all\t3\n");
}

#[test]
fn the_first_records_of_a_new_partition_are_not_late() {
    let broker = or_skip!(shared());
    // At 2, the partition goes to a subtask that had none.
    for parallelism in [1, 2] {
        let from = filled(broker, 1, &[event(0, 1000), event(0, 11_000)]);
        let dir = job(OFF, &[&source(broker, &from, "event_time = {}"), COUNT, PRINT]);
        let mut running = run_at(&dir, parallelism);
        running.wait_for(|output| output == "all\t1\n");
        broker.grow(&from, 2);
        write(broker, &from, &[event(1, 12_000), event(0, 21_000), event(0, 31_000)]);
        await_step(&dir, "in", |source| source["records"] == 5);
        write(broker, &from, &[event(1, 13_000), event(1, 22_000)]);
        running.wait_for(|output| output.lines().count() > 1);
        assert_eq!(stop(running).stdout, "all\t1\nall\t3\nall\t2\nall\t1\n");
    }
}
