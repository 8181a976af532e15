//! Followed files as partitions.

use super::rig::*;
use crate::control::rig::await_step;

/// Counts the records of every 10 s.
fn counting(time: &str) -> Scratch {
    let source = format!("{}, event_time = {{ field = 't'{time} }}", followed("*.jsonl*"));
    let count =
        "id = 'n', key_by = { constant = 'k' }, reduce = 'count', window = { tumbling = '10s' }";
    let steps = format!("{{ id = 'in', {source} }}, {{ {count} }}, {{ sink = 'stdout' }}");
    Scratch::with_job(&[], &format!("step = [{steps}]"))
}

fn events(seconds: impl IntoIterator<Item = u64>) -> String {
    let event = |second| format!("{{\"t\":{}}}\n", 1_772_618_400_000 + 1000 * second);
    seconds.into_iter().map(event).collect()
}

#[track_caller]
fn await_holder(dir: &Scratch, name: &str) {
    await_step(dir, "n", |step| step["watermark_held_by"] == format!("in#0 ({name})"));
}

#[test]
fn each_file_holds_the_watermark_and_the_status_names_it() {
    let dir = counting("");
    dir.write("web1.jsonl", events([1, 11, 21, 31]));
    dir.write("web2.jsonl", events([2, 12]));
    let mut job = dir.spawn(RUN);
    await_line(&mut job, "k\t2");
    await_holder(&dir, "web2.jsonl");
    append(&dir, "web2.jsonl", events([13, 14, 45]));
    await_line(&mut job, "k\t4");
    await_holder(&dir, "web1.jsonl");
    assert_eq!(stop(job).lines(), ["k\t2", "k\t4", "k\t1", "k\t1", "k\t1"]);
}

#[test]
fn a_quiet_file_is_left_out_when_it_is_idle() {
    let dir = counting(", idle = '100ms'");
    dir.write("web1.jsonl", events([1, 11]));
    dir.write("web2.jsonl", events([2]));
    await_line(&mut dir.spawn(RUN), "k\t2");
}

#[cfg(target_os = "linux")]
#[test]
fn earlier_generations_hold_nothing_back_once_they_are_read() {
    let dir = counting("");
    dir.write("db-2026-03-03.jsonl", events([3]));
    dir.write("db-2026-03-04.jsonl", events([4, 100]));
    dir.write("web.jsonl.1", events([1]));
    dir.write("web.jsonl", events([2, 11]));
    let mut job = dir.spawn(RUN);
    await_line(&mut job, "k\t4");
    rename(&dir, "web.jsonl", "web.jsonl.0");
    dir.write("web.jsonl", events([12, 21]));
    await_line(&mut job, "k\t2");
    await_holder(&dir, "web.jsonl");
}

#[test]
fn logs_take_turns_and_generations_keep_their_order() {
    let dir = following("*.log*");
    let long = |name: &str| format!("{name}{}\n", " ".repeat(1000)).repeat(3000);
    dir.write("a.log.1", long("old"));
    dir.write("a.log", "new\n");
    await_clock_tick(&dir);
    dir.write("b.log", "other\n");
    let mut job = dir.spawn(RUN);
    await_line(&mut job, "new");
    let run = stop(job);
    let mut order = Vec::from_iter(run.lines().into_iter().map(str::trim));
    order.dedup();
    assert_eq!(order, ["old", "other", "old", "new"]);
}
