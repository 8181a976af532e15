//! Swaps and rollbacks that succeed.

use wasmill_abi::Tag;

use super::rig::*;
use crate::checkpoints::rig::events;
use crate::sandbox::guest::{Guest, frame, guest};

#[test]
fn the_record_after_a_swap_meets_the_new_module_and_the_migrated_state() {
    for checkpoints in [OFF, ON] {
        let dir = folder(checkpoints, COUNTING);
        rebuild(&dir, "counter-v1");
        let mut job = Live::start(dir, RUN);
        job.answers("x y x", &["x\tv1:1", "x\tv1:2", "y\tv1:1"]);
        let said = job.swap("counter-v2").ok().stdout;
        assert_eq!(said, format!("module `m` is now {:.12}\n", hash("counter-v2")));
        job.answers("x y z", &["x\tv2:3", "y\tv2:2", "z\tv2:1"]);
    }
}

#[test]
fn a_job_that_has_read_nothing_is_swapped() {
    for checkpoints in [OFF, ON] {
        let mut job = Live::new(checkpoints, COUNTING);
        job.swap("tally-b").ok();
        job.answers("x", &["x\tb:1"]);
    }
}

#[test]
fn open_windows_survive() {
    let windows = ["tumbling = '10s'", "sliding = '10s', every = '10s'", "session = '5s'"];
    for (window, module, total) in windows
        .into_iter()
        .flat_map(|window| [(window, "tally-a", "x\t7"), (window, "tally-b", "x\t700")])
    {
        let step = WINDOW.replace("tumbling = '10s'", window);
        let mut job = Live::new(OFF, &[IN, PARSE, &step, PRINT]);
        job.run.send(events(&[("x", 1, 1000), ("x", 2, 2000)]));
        await_step(&job.dir, "parse", |parse| parse["records"] == 2);
        job.swap(module).ok();
        job.answers(&events(&[("x", 4, 3000), ("y", 1, 20_000)]), &[total]);
    }
}

/// An aggregate's `result` runs apart from its `add`, and must get accumulators of its own version.
#[test]
fn both_halves_of_an_aggregate_change_together() {
    let sum = WINDOW.replace("reduce = 'm.add'", "aggregate = 'm.sum'");
    let mut job = Live::new(ON, &[IN, PARSE, &sum, PRINT]);
    job.answers(&events(&[("x", 1, 1000), ("x", 2, 11_000)]), &["x\ta:1"]);
    job.swap("tally-b").ok();
    job.answers(&events(&[("x", 4, 12_000), ("y", 1, 20_000)]), &["x\tb:[2, 4]"]);
}

#[test]
fn the_watermark_survives_a_migration() {
    let mut job = Live::new(OFF, &[IN, PARSE, WINDOW, PRINT]);
    job.answers(&events(&[("x", 1, 1000), ("y", 1, 20_000)]), &["x\t1"]);
    job.swap("tally-b").ok();
    job.run.send(events(&[("x", 5, 2000)]));
    let done = job.run.finish().ok().says(&["dropped 1 late record"]);
    assert_eq!(done.lines(), ["x\t1", "y\t100"]);
}

#[test]
fn timers_survive_and_fire_in_the_new_module() {
    for (module, version) in [("tally-a", "a"), ("tally-b", "b")] {
        let mut job = Live::new(ON, &[IN, PARSE, COUNT, PRINT]);
        job.answers(&events(&[("x", 0, 1000), ("x", 0, 2000)]), &["x\ta:1", "x\ta:2"]);
        job.swap(module).ok();
        let expected = [format!("x\t{version}:due:2"), format!("y\t{version}:1")];
        job.answers(&events(&[("y", 0, 12_000)]), &[&expected[0], &expected[1]]);
    }
}

#[test]
fn config_and_files_are_replaced_kept_and_rolled_back() {
    let mut job = Live::new(OFF, STAMPING);
    job.dir.write("note.txt", "+file");
    swap(&job.dir, "tally-a", &["--config", "stamp.note=+one", "--file", "note=note.txt"]).ok();
    job.answers("x", &["x/a+one+file"]);
    job.dir.write("note.txt", "+edited");
    swap(&job.dir, "tally-b", &["--config", "stamp.note=+two"]).ok();
    job.answers("x", &["x/b+two+file"]);
    job.rollback().ok();
    job.answers("x", &["x/a+one+file"]);
    job.rollback().ok();
    job.answers("x", &["x/a"]);
    job.rollback().fails(1, &["no earlier version"]);
}

#[test]
fn a_rollback_migrates_the_state_back() {
    let mut job = Live::new(ON, COUNTING);
    job.swap("tally-b").ok();
    job.answers("x x", &["x\tb:1", "x\tb:2"]);
    job.rollback().ok();
    job.answers("x", &["x\ta:3"]);
}

#[test]
fn the_last_eight_swaps_can_be_rolled_back() {
    let mut job = Live::new(OFF, STAMPING);
    for n in 1..=10 {
        swap(&job.dir, "tally-a", &["--config", &format!("stamp.note=+{n}")]).ok();
    }
    (0..8).for_each(|_| drop(job.rollback().ok()));
    job.rollback().fails(1, &["no earlier version"]);
    job.answers("x", &["x/a+2"]);
}

#[test]
fn the_first_call_after_a_swap_sees_what_initialize_set() {
    let mut job = Live::new(OFF, &[IN, "{ flat_map = 'm.stamp' }", PRINT]);
    let manifest = r#"{"abi":1,"functions":[{"name":"stamp","kind":"flat_map","input":"text","output":"text"}]}"#;
    let items = r#"(func (export "_initialize") (i32.store8 (i32.const 1024) (i32.const 55)))"#;
    let answer = frame(Tag::RECORD, 0, 1);
    let new = Guest { manifest: Some(manifest), items, text: b"0", ..guest(&answer) };
    job.dir.write("new.wasm", new.wasm());
    job.dir.wasmill(&["swap", "job", "m", "new.wasm"]).ok();
    job.answers("!", &["7"]);
}

#[test]
fn swaps_at_once_are_put_in_order() {
    let mut job = Live::new(ON, COUNTING);
    job.answers("x", &["x\ta:1"]);
    let modules = ["tally-b", "tally-a"].repeat(3);
    let spawn = |module: &&str| job.dir.spawn(&["swap", "job", "m", &path(module)]);
    let swaps: Vec<_> = modules.iter().map(spawn).collect();
    swaps.into_iter().for_each(|swap| drop(swap.finish().ok()));

    let status = job.status();
    let swaps = status["swaps"].as_array().unwrap();
    assert_eq!(swaps.len(), modules.len());
    assert!(swaps.windows(2).all(|pair| pair[0]["from"] == pair[1]["to"]), "{swaps:#?}");
    assert_eq!(step(&status, "count")["module_hash"], swaps[0]["to"]);
    job.answers("x", &[if swaps[0]["to"] == hash("tally-a") { "x\ta:2" } else { "x\tb:2" }]);
}

#[test]
fn watch_swaps_a_rebuilt_file_and_outlasts_a_broken_one() {
    let mut job = Live::start(folder(ON, COUNTING), &["run", "job.toml", "--watch"]);
    job.answers("x", &["x\ta:1"]);
    job.dir.write("m.wasm", "not a module");
    wasmill_tests::wait_until("it warns", || job.run.stderr().contains("m.wasm has changed, but"));
    job.answers("x", &["x\ta:2"]);
    rebuild(&job.dir, "tally-b");
    await_step(&job.dir, "count", |count| count["module_hash"] == hash("tally-b"));
    job.answers("x", &["x\tb:3"]);
}
