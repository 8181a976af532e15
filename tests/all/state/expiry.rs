//! `ttl`.

use std::collections::BTreeMap;

use fastrand::Rng;
use wasmill_tests::wait_until;

use super::*;
use crate::control::rig::try_status;

const TIMED: &str = "{ source = 'stdin', format = 'jsonl', event_time = { field = 'ts', unit = 'ms', out_of_order = '50ms' } }";

fn step(function: &str, ttl: &str) -> String {
    format!("{{ id = 'kept', key_by = {{ field = 'user' }}, {function}, ttl = '{ttl}' }}")
}

#[test]
fn it_agrees_with_a_model_on_records_that_are_out_of_order() {
    let mut rng = Rng::with_seed(seed());
    let input: Vec<_> = (0..5000)
        .map(|n| (["a", "b", "c"][rng.usize(..3)], 1, 100 + n * 9 - rng.i64(0..50)))
        .collect();
    let (mut lists, mut counts) =
        (BTreeMap::<_, Vec<i64>>::new(), BTreeMap::<_, (u32, i64)>::new());
    let (mut appended, mut counted) = (String::new(), String::new());
    for (user, _, time) in &input {
        let list = lists.entry(user).or_default();
        list.retain(|written| written + 60 > *time);
        list.push(*time);
        appended += &format!("{user}\t{}\n", list.len());

        let (count, written) =
            counts.get(user).copied().filter(|(_, written)| written + 60 > *time).unwrap_or((0, 0));
        counts.insert(user, (count + 1, written.max(*time)));
        counted += &format!("{user}\t{}\n", count + 1);
    }
    for (function, expected) in
        [("process = 'history.append'", appended), ("reduce = 'count'", counted)]
    {
        let dir = folder("", &[TIMED, &step(function, "60ms"), PRINT]);
        assert!(dir.run(events(&input)).ok().stdout == expected, "{function}");
    }
}

#[test]
fn the_state_of_a_key_that_falls_quiet_is_freed() {
    for function in ["process = 'history.distinct'", "reduce = 'count'"] {
        let dir = folder("", &[FOLLOW, &step(function, "50ms"), PRINT]);
        let mut running = dir.spawn(RUN);
        process(&dir, &mut running, &visits(0..20_000));
        await_control(&dir);
        wait_until("nothing is kept", || {
            try_status(&dir).unwrap()["steps"][1]["state_entries"] == 0
        });
        assert_eq!(process(&dir, &mut running, &visits([1])), "user-1\t1\n");
    }
}

#[test]
fn what_a_count_window_has_left_expires_alike_at_any_parallelism() {
    let dir = folder("", &[TIMED, &step("reduce = 'count', window = { count = 10 }", "1s"), PRINT]);
    let mut input: Vec<_> = ["a", "b", "c", "d", "e", "f"].map(|user| (user, 1, 0)).into();
    input.extend([("y", 1, 600), ("z", 1, 1200), ("z", 1, 1201)]);
    for parallelism in ["1", "2", "4"] {
        let mut running = dir.spawn(&[RUN, &["-p", parallelism]].concat());
        running.send(events(&input));
        assert_eq!(sorted(&running.finish().ok().stdout), ["y\t1", "z\t2"], "at -p {parallelism}");
    }
}

fn followed_in_event_time() -> String {
    FOLLOW.replace(
        "follow",
        "event_time = { field = 'ts', unit = 'ms', out_of_order = '0s' }, follow",
    )
}

#[test]
fn a_resume_on_another_clock_is_refused() {
    let kept = step("process = 'history.append'", "10s");
    let dir = folder(&every(NEVER), &[&followed_in_event_time(), &kept, PRINT]);
    run_on(&dir, &[], &events(&[("a", 1, 0)]));
    write(&dir, &every(NEVER), &[FOLLOW, &kept, PRINT]);
    dir.wasmill(RUN).fails(1, &["another clock for `ttl`", "event time", "processing time"]);
}

#[test]
fn state_from_before_it_was_set_lasts_that_long_from_the_resume() {
    let (source, with) = (followed_in_event_time(), step("process = 'history.append'", "10s"));
    // The times of these writes are forgotten in the run without it.
    let dir = folder(&every(NEVER), &[&source, &with, PRINT]);
    run_on(&dir, &[], &events(&[("a", 1, 0), ("b", 1, 1)]));
    write(&dir, &every(NEVER), &[&source, &with.replace(", ttl = '10s'", ""), PRINT]);
    run_on(&dir, &[], &events(&[("c", 1, 50_000), ("c", 1, 50_001)]));
    write(&dir, &every(NEVER), &[&source, &with, PRINT]);
    assert_eq!(run_on(&dir, &[], &events(&[("a", 1, 59_000)])), "a\t2\n");
    assert_eq!(run_on(&dir, &[], &events(&[("b", 1, 61_000), ("a", 1, 61_000)])), "b\t1\na\t2\n");
}

#[test]
fn it_is_refused_where_it_has_no_meaning() {
    let windowed = step("reduce = 'count', window = { tumbling = '1m' }", "1h");
    folder("", &[TIMED, &windowed, PRINT]).run("").fails(2, &["takes no `ttl`"]);
    folder("", &[TIMED, &step("reduce = 'count'", "0s"), PRINT]).run("").fails(2, &["ttl"]);
    folder("", &[TIMED, "{ sink = 'stdout', ttl = '1h' }"]).run("").fails(2, &["ttl"]);
}
