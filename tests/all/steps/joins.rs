//! Joins on live inputs: when results come, what is late, and how much is kept.

use super::*;
use crate::control::rig::await_step;

fn live(top: &str, event_time: &str, join: &str, more: &[&str]) -> Scratch {
    let join = format!("{{ id = 'j', input = ['a', 'b'], key_by = {{ field = 'k' }}, {join} }}");
    let [a, b] = ["a", "b"].map(|id| followed(id, event_time));
    let dir =
        job(top, &[&[&*a, &b, &join, "{ select = 'a.ts AS a, b.ts AS b' }", PRINT], more].concat());
    ["a.jsonl", "b.jsonl"].iter().for_each(|file| dir.write(file, ""));
    dir
}

/// Moves both watermarks to just before `time`, with records that match nothing.
fn pass(dir: &Scratch, time: i64) {
    for id in ["a", "b"] {
        let record = format!("{{'k':null,'ts':{time}}}");
        add(dir, id, &[&record, &record]);
    }
    await_step(dir, "j", |step| step["watermark"].as_i64().is_some_and(|it| it >= time - 20_000));
}

#[test]
fn a_match_comes_at_once_and_no_match_once_time_has_passed() {
    let dir = live("", "", "join = 'right', between = ['-10s', '0s']", &[]);
    add(&dir, "b", &["{'k':1,'ts':1000}", "{'k':2,'ts':2000}"]);
    add(&dir, "a", &["{'k':1,'ts':11000}"]);
    let mut running = dir.spawn(RUN);
    await_lines(&mut running, &["{'a':11000,'b':1000}"]);
    await_step(&dir, "j", |step| step["state_entries"] == 3);

    add(&dir, "a", &["{'k':2,'ts':12001}", "{'k':9,'ts':12002}"]);
    add(&dir, "b", &["{'k':8,'ts':12500}", "{'k':8,'ts':12501}"]);
    await_lines(&mut running, &["{'a':11000,'b':1000}", "{'a':null,'b':2000}"]);
    stop(running);
}

#[test]
fn a_late_record_follows_the_windows_rule() {
    for rule in
        ["between = ['0s', '1s']", "window = { tumbling = '1s' }", "window = { session = '1s' }"]
    {
        let join = format!("join = 'inner', {rule}");
        let dir = live("", "", &join, &[]);
        let running = dir.spawn(RUN);
        pass(&dir, 60_000);
        add(&dir, "b", &["{'k':1,'ts':50000}"]);
        running.wait().fails(1, &["step `j`", "it is 10s late", "out_of_order", "j.late"]);

        let dir = live("", "", &join, &["{ input = 'j.late', sink = 'stdout', envelope = false }"]);
        let mut running = dir.spawn(RUN);
        pass(&dir, 60_000);
        add(&dir, "b", &["{'k':1,'ts':50000}"]);
        await_lines(&mut running, &["{'k':1,'ts':50000}"]);
        stop(running);
    }
}

#[test]
fn a_record_within_the_lateness_gives_its_new_matches() {
    let dir = live("", "", "join = 'inner', window = { tumbling = '1s', lateness = '1m' }", &[]);
    add(&dir, "a", &["{'k':1,'ts':1}"]);
    add(&dir, "b", &["{'k':1,'ts':2}"]);
    let mut running = dir.spawn(RUN);
    pass(&dir, 30_000);
    add(&dir, "b", &["{'k':1,'ts':3}"]);
    await_lines(&mut running, &["{'a':1,'b':2}", "{'a':1,'b':3}"]);
    pass(&dir, 90_000);
    await_step(&dir, "j", |step| step["state_entries"] == 0);
    stop(running);
}

#[test]
fn no_match_is_a_result_only_once_the_lateness_is_over() {
    let dir = live("", "", "join = 'left', window = { tumbling = '1s', lateness = '1m' }", &[]);
    let pass = |time: i64| {
        for (id, at) in [("a", time), ("b", time), ("a", time + 1), ("b", time + 1)] {
            add(&dir, id, &[&format!("{{'k':'{id}','ts':{at}}}")]);
        }
        await_step(&dir, "j", |step| step["watermark"].as_i64() >= Some(time - 60_000));
    };
    add(&dir, "a", &["{'k':1,'ts':1}", "{'k':2,'ts':2}"]);
    let mut running = dir.spawn(RUN);
    pass(40_000);
    add(&dir, "b", &["{'k':1,'ts':3}"]);
    await_lines(&mut running, &["{'a':1,'b':3}"]);
    add(&dir, "a", &["{'k':3,'ts':1004}"]);
    pass(90_000);
    await_lines(&mut running, &["{'a':1,'b':3}", "{'a':2,'b':null}", "{'a':1004,'b':null}"]);
    stop(running);
}

#[test]
fn a_record_inside_an_open_session_is_not_late() {
    let dir = live("", "", "join = 'inner', window = { session = '30s' }", &[]);
    add(&dir, "a", &["{'k':1,'ts':0}", "{'k':1,'ts':20000}"]);
    let mut running = dir.spawn(RUN);
    pass(&dir, 45_000);
    add(&dir, "b", &["{'k':1,'ts':1500}"]);
    await_step(&dir, "j", |step| step["state_entries"] == 3);
    pass(&dir, 70_000);
    await_lines(&mut running, &["{'a':0,'b':1500}", "{'a':20000,'b':1500}"]);
    add(&dir, "b", &["{'k':1,'ts':45000}"]);
    running.wait().fails(1, &["has given its results without it"]);
}

#[test]
fn a_window_that_would_wait_for_an_input_with_no_time_is_refused() {
    let table = "{ id = 'b', source = 'file', path = 'job.toml', follow = true }";
    let count = "{ id = 'n', reduce = 'count', window = { tumbling = '1s' } }";
    let check = |rule: &str| {
        let join = format!(
            "{{ id = 'j', join = 'inner', input = ['in', 'b'], key_by = {{ field = 'k' }}{rule} }}"
        );
        job("", &[TIMED, table, &join, count, PRINT]).wasmill(&["check", "job.toml"])
    };
    check("").fails(2, &["would never fire", "as_of"]);
    check(", ttl = '1h'").fails(2, &["would never fire"]);
    check(", as_of = true").ok();
}

#[test]
fn a_fast_input_waits_for_a_slow_one() {
    let source = |id, rate| {
        format!(
            "{{ id = '{id}', source = 'file', path = '{id}.jsonl', {rate} event_time = {{ field = 'ts', unit = 'ms', out_of_order = '0s' }} }}"
        )
    };
    let join = "{ id = 'j', join = 'inner', input = ['a', 'b'], key_by = { field = 'k' }, between = ['0s', '1s'] }";
    let dir =
        job("", &[&source("a", ""), &source("b", "rate = 200,"), join, "{ sink = 'discard' }"]);
    let records =
        |step| (0..400_000).step_by(step).map(|n| format!("{{\"k\":{n},\"ts\":{}}}\n", n * 10));
    dir.write("a.jsonl", records(1).collect::<String>());
    dir.write("b.jsonl", records(10).collect::<String>());
    let running = dir.spawn(RUN);
    let join = await_step(&dir, "j", |step| step["records"].as_u64() > Some(400));
    assert!(join["state_entries"].as_u64() < Some(40_000), "{join}");
    stop(running);
}

#[test]
fn the_larger_of_two_files_is_not_kept() {
    let source = |id| format!("{{ id = '{id}', source = 'file', path = '{id}.jsonl' }}");
    let records = |count| (0..count).map(|k| format!("{{\"k\":{k}}}\n")).collect::<String>();
    for inputs in ["'large', 'small'", "'small', 'large'"] {
        let join = format!(
            "{{ id = 'j', join = 'inner', input = [{inputs}], key_by = {{ field = 'k' }} }}"
        );
        // Nothing reads the output, so the job stops with the first matches.
        let dir = job("", &[&source("large"), &source("small"), &join, PRINT]);
        dir.write("large.jsonl", records(600_000));
        dir.write("small.jsonl", records(200_000));
        let (_unread, stdout) = std::io::pipe().unwrap();
        let running = Running::spawn_into(dir.command(RUN), stdout);
        let join = await_step(&dir, "j", |step| step["state_entries"].as_u64() >= Some(200_000));
        assert_eq!(join["state_entries"], 200_000, "{inputs}");
        crate::checkpoints::rig::kill(running);
    }
}

#[test]
fn a_stream_is_not_kept_once_the_file_that_it_joins_has_ended() {
    let join = "{ id = 'j', join = 'left', input = ['in', 'shops'], key_by = [{ fields = ['shop', 'land'] }, { fields = ['id', 'land'] }] }";
    let shops = "{ id = 'shops', source = 'file', path = 'shops.csv' }";
    let dir = job("", &[STDIN, shops, join, "{ select = '\"in\".shop, shops.name' }", PRINT]);
    dir.write("shops.csv", "id,land,name\n7,de,Mitte\n8,de,\n");
    let mut running = dir.spawn(RUN);
    running.send(lines(&["{'shop':7,'land':'de'}"]));
    await_lines(&mut running, &["{'shop':7,'name':'Mitte'}"]);
    running.send(lines(&["{'shop':9,'land':'de'}"]));
    await_lines(&mut running, &["{'shop':7,'name':'Mitte'}", "{'shop':9,'name':null}"]);
    await_step(&dir, "j", |step| step["state_entries"] == 2);
    assert_eq!(running.finish().ok().lines().len(), 2);
}

#[test]
fn one_key_with_many_partners_gives_them_all() {
    let file = |id| {
        format!(
            "{{ id = '{id}', source = 'file', path = 'in.jsonl', event_time = {{ field = 'ts', unit = 'ms' }} }}"
        )
    };
    for rule in ["", ", between = ['-1h', '1h']", ", window = { tumbling = '1h' }"] {
        let join = format!(
            "{{ id = 'j', join = 'full', input = ['a', 'b'], key_by = {{ field = 'k' }}{rule} }}"
        );
        let count = "{ id = 'n', window = { count = 1000000 }, aggregate = { pairs = 'count(DISTINCT a.ts * 1000 + b.ts)', all = 'count(*)' } }";
        let dir = job("", &[&file("a"), &file("b"), &join, count, PRINT]);
        let record = |n| format!("{{\"k\":1,\"ts\":{n},\"note\":\"{:200}\"}}\n", "");
        dir.write("in.jsonl", (0..300).map(record).collect::<String>());
        assert_printed(dir.wasmill(RUN), &["{'pairs':90000,'all':90000}"]);
    }
}
