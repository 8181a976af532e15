//! As-of joins with a table that seldom changes.

use super::*;

fn enriching(table: &str, more: &[&str]) -> Scratch {
    let join =
        "{ id = 'j', join = 'left', input = ['a', 'b'], key_by = { field = 'k' }, as_of = true }";
    let steps = [&*followed("a", ""), table, join, "{ select = 'a.ts, b.v' }", PRINT];
    let dir = job("", &[&steps, more].concat());
    dir.write("a.jsonl", lines(&["{'k':1,'ts':5000}"]));
    dir.write("b.jsonl", lines(&["{'k':1,'ts':1000,'v':'old'}"]));
    dir
}

#[test]
fn a_quiet_table_stalls_nothing_and_its_changes_count() {
    let untimed = "{ id = 'b', source = 'file', path = 'b.jsonl', follow = true }";
    for table in [&*followed("b", ""), untimed] {
        let dir = enriching(table, &[]);
        let mut running = dir.spawn(RUN);
        await_lines(&mut running, &["{'ts':5000,'v':'old'}"]);
        add(&dir, "b", &["{'k':1,'ts':6000,'v':'new'}"]);
        crate::control::rig::await_step(&dir, "b", |step| step["records"] == 2);
        add(&dir, "a", &["{'k':1,'ts':7000}", "{'k':2,'ts':8000}"]);
        await_lines(
            &mut running,
            &["{'ts':5000,'v':'old'}", "{'ts':7000,'v':'new'}", "{'ts':8000,'v':null}"],
        );
        // With times, each of the two keys has a mark too.
        let entries = if table == untimed { 1 } else { 3 };
        crate::control::rig::await_step(&dir, "j", |step| step["state_entries"] == entries);
        stop(running);
    }
}

#[test]
fn a_version_is_late_only_for_a_key_that_has_been_joined_without_it() {
    let late = "{ input = 'j.late', sink = 'file', path = 'late.jsonl', envelope = false }";
    for more in [&[][..], &[late]] {
        let dir = enriching(&followed("b", ""), more);
        let mut running = dir.spawn(RUN);
        await_lines(&mut running, &["{'ts':5000,'v':'old'}"]);
        add(&dir, "b", &["{'k':2,'ts':2000,'v':'other'}", "{'k':1,'ts':3000,'v':'missed'}"]);
        if more.is_empty() {
            running.wait().fails(1, &["missed", "has been joined without it"]);
            continue;
        }
        wasmill_tests::wait_until("it is set aside", || !dir.read("late.jsonl").is_empty());
        add(&dir, "a", &["{'k':1,'ts':9000}"]);
        await_lines(&mut running, &["{'ts':5000,'v':'old'}", "{'ts':9000,'v':'missed'}"]);
        stop(running);
        assert_eq!(dir.read("late.jsonl"), lines(&["{'k':1,'ts':3000,'v':'missed'}"]));
    }
}

#[test]
fn a_file_is_read_whole_however_slowly() {
    let dir = enriching("{ id = 'b', source = 'file', path = 'b.jsonl', rate = 0.7 }", &[]);
    dir.write("b.jsonl", lines(&["{'k':1,'v':'a'}", "{'k':1,'v':'b'}", "{'k':1,'v':'c'}"]));
    let mut running = dir.spawn(RUN);
    await_lines(&mut running, &["{'ts':5000,'v':'c'}"]);
    stop(running);
}

#[test]
fn a_followed_table_is_read_until_it_has_caught_up() {
    let dir =
        enriching("{ id = 'b', source = 'file', path = 'b.jsonl', follow = true, rate = 10 }", &[]);
    dir.write("b.jsonl", (0..25).map(|v| format!("{{\"k\":1,\"v\":{v}}}\n")).collect::<String>());
    let mut running = dir.spawn(RUN);
    await_lines(&mut running, &["{'ts':5000,'v':24}"]);
    stop(running);
}

#[test]
fn a_new_key_is_not_late_for_the_other_keys_even_after_a_resume() {
    let join =
        "{ id = 'j', join = 'inner', input = ['a', 'b'], key_by = { field = 'k' }, as_of = true }";
    let steps = [&*followed("a", ""), &followed("b", ""), join, "{ select = 'b.v' }", PRINT];
    let dir = job(CHECKPOINT, &steps);
    let many = (0..30_000).rev().map(|k| format!("{{\"k\":{k},\"ts\":5000}}\n"));
    dir.write("a.jsonl", many.collect::<String>());
    dir.write("b.jsonl", lines(&["{'k':0,'ts':1000,'v':'first'}"]));
    let mut running = dir.spawn(RUN);
    await_lines(&mut running, &["{'v':'first'}"]);
    stop(running);

    add(&dir, "b", &["{'k':'new','ts':2000,'v':'new'}"]);
    add(&dir, "a", &["{'k':'new','ts':6000}"]);
    let mut running = dir.spawn(RUN);
    await_lines(&mut running, &["{'v':'new'}"]);
    add(&dir, "b", &["{'k':7,'ts':3000,'v':'missed'}"]);
    running.wait().fails(1, &["missed", "has been joined without it"]);
}

#[test]
fn a_record_dated_far_ahead_makes_no_version_late() {
    let dir = enriching(&followed("b", ""), &[]);
    add(&dir, "a", &["{'k':1,'ts':5001}", "{'k':1,'ts':4102444800000}", "{'k':1,'ts':5002}"]);
    let mut running = dir.spawn(RUN);
    let old = ["{'ts':5000,'v':'old'}", "{'ts':5001,'v':'old'}", "{'ts':5002,'v':'old'}"];
    await_lines(&mut running, &old);
    add(&dir, "b", &["{'k':1,'ts':6000,'v':'new'}"]);
    crate::control::rig::await_step(&dir, "b", |step| step["records"] == 2);
    add(&dir, "a", &["{'k':1,'ts':7000}"]);
    await_lines(&mut running, &[&old[..], &["{'ts':7000,'v':'new'}"]].concat());
    stop(running);
}

#[test]
fn versions_are_dropped_while_the_stream_is_idle() {
    let join =
        "{ id = 'j', join = 'left', input = ['a', 'b'], key_by = { field = 'k' }, as_of = true }";
    let dir = job("", &[&followed("a", ", idle = '50ms'"), &followed("b", ""), join, PRINT]);
    dir.write("a.jsonl", "");
    dir.write(
        "b.jsonl",
        (0..500).map(|ts| format!("{{\"k\":1,\"ts\":{ts}}}\n")).collect::<String>(),
    );
    let running = dir.spawn(RUN);
    crate::control::rig::await_step(&dir, "b", |step| step["records"] == 500);
    crate::control::rig::await_step(&dir, "j", |step| step["state_entries"] == 2);
    stop(running);
}

#[test]
fn two_joins_that_each_read_the_others_stream_as_a_table_end() {
    let join = |a, b| {
        format!(
            "{{ id = '{a}{b}', join = 'inner', input = ['{a}', '{b}'], key_by = {{ field = 'k' }}, as_of = true }}"
        )
    };
    let source = |id| format!("{{ id = '{id}', source = 'file', path = 'in.jsonl' }}");
    let count = "{ id = 'n', input = ['ab', 'ba'], aggregate = { n = 'count(*)' }, key_by = { expr = '1 AS k' }, window = { count = 100000 } }";
    let dir =
        job("", &[&source("a"), &source("b"), &join("a", "b"), &join("b", "a"), count, PRINT]);
    let record = |k| format!("{{\"k\":{k},\"pad\":\"{:100}\"}}\n", "");
    dir.write("in.jsonl", (0..50_000).map(record).collect::<String>());
    assert_printed(dir.wasmill(RUN), &["{'k':1,'n':100000}"]);
}
