//! A table as the second input of an as-of join.

use serde_json::Value;

use super::rig::*;
use crate::control::rig::{await_step, started};

const STDIN: &str = "{ id = 'asked', source = 'stdin', format = 'jsonl' }";

fn join(table: &str, key: &str) -> String {
    format!(
        "{{ id = 'j', join = 'left', input = ['asked', '{table}'], as_of = true, parallelism = 3, \
         key_by = [{{ field = 'k' }}, {key}] }}"
    )
}

/// Asks for the keys from 1 on, until they match the values of `n` that are `expected`.
#[track_caller]
fn await_matches(running: &mut Running, expected: &[Option<i64>]) {
    wait_until(&format!("the keys match {expected:?}"), || {
        let before = running.stdout().lines().count();
        running.send(String::from_iter((1..=expected.len()).map(|k| format!("{{\"k\":{k}}}\n"))));
        let output = await_lines(running, before + expected.len());
        let answer = |line| serde_json::from_str::<Value>(line).unwrap();
        let mut answers = output.lines().skip(before).map(answer);
        answers.all(|it| it["n"].as_i64() == expected[it["k"].as_u64().unwrap() as usize - 1])
    });
}

#[test]
fn a_delete_a_changed_key_and_a_truncation_remove_the_match() {
    let through_steps = [
        "{ id = 'some', input = 'in', filter = 'after.n > 0' }",
        "{ id = 'rows', select = 'after.*' }",
        &join("rows", "{ field = 'id' }"),
        "{ select = 'asked.k, \"rows\".n' }",
    ];
    let direct = [&join("in", "{ field = '/after/id' }"), "{ select = 'asked.k, \"in\".after.n' }"];
    for (steps, negative) in [(&direct[..], Some(-1)), (&through_steps, None)] {
        let Some(db) = database(TABLE) else { return };
        fill(&db, 1, 4);
        let dir = job(OFTEN, &[&[STDIN, &source(&db.url, "")], steps, &[PRINT]].concat());
        let mut running = dir.spawn(RUN);
        await_matches(&mut running, &[Some(1), Some(2), Some(3), Some(4), None]);
        db.execute(
            "UPDATE t SET n = 10 WHERE id = 1; DELETE FROM t WHERE id = 2;
             UPDATE t SET id = 5 WHERE id = 3; UPDATE t SET n = -1 WHERE id = 4",
        );
        let changed = [Some(10), None, None, negative, Some(3)];
        await_matches(&mut running, &changed);
        await_checkpoints(&dir, 2);
        kill(running);

        let mut running = dir.spawn(RUN);
        await_matches(&mut running, &changed);
        fill(&db, 6, 30);
        db.execute("TRUNCATE t; INSERT INTO t VALUES (2, 20)");
        await_matches(&mut running, &Vec::from_iter((1..=30).map(|k| (k == 2).then_some(20))));
    }
}

#[test]
fn the_join_waits_for_rows_that_are_slow_to_come() {
    let Some(server) = server("") else { return };
    let db = server.database();
    db.execute(&format!("{TABLE}; INSERT INTO t VALUES (1, 7)"));
    // No slot can be made while this is open.
    let blocker = db.clone();
    blocker.execute("BEGIN; SELECT txid_current()");
    let jobs = [
        ("", ""),
        (", event_time = { field = 'at' }", ", event_time = { field = '/after/n', unit = 'ms' }"),
    ];
    let jobs = jobs.map(|(asked, table)| {
        let (asked, join) =
            (STDIN.replace(" }", &format!("{asked} }}")), join("in", "{ expr = 'after.id' }"));
        let dir = job(
            OFTEN,
            &[&asked, &source(&db.url, table), &join, "{ select = '\"in\".after.n' }", PRINT],
        );
        let mut running = dir.spawn(RUN);
        running.send("{\"k\":1,\"at\":\"2026-03-04T10:00:00Z\"}\n");
        (running, dir)
    });
    for (running, dir) in &jobs {
        // That comes later than a join takes a table for quiet.
        wait_until("it warns", || running.stderr().contains("open transactions"));
        await_checkpoints(dir, 2);
    }
    blocker.execute("COMMIT");
    for (mut running, _dir) in jobs {
        assert_eq!(await_lines(&mut running, 1), "{\"n\":7}\n");
    }
}

#[test]
fn in_event_time_a_record_from_before_a_delete_still_matches() {
    let Some(db) = database(&format!("{TABLE}; ALTER TABLE t REPLICA IDENTITY FULL")) else {
        return;
    };
    fill(&db, 1, 2);
    // A row is dated by its `n`, in days, and its delete ten days later.
    let time = "expr = 'coalesce(after.n, before.n + 10) * 86400000 + 1700000000000'";
    let table = source(&db.url, &format!(", event_time = {{ {time} }}"));
    let asked = STDIN.replace(" }", ", event_time = { expr = 'day * 86400000 + 1700000000000' } }");
    let (join, select) = (join("in", "{ expr = 'after.id' }"), "{ select = '\"in\".after.n' }");
    let dir = job(OFTEN, &[&asked, &table, &join, select, PRINT]);
    let mut running = started(&dir, dir.spawn(RUN));
    await_step(&dir, "in", |step| step["records"] == 2);
    db.execute("DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (3, 20), (4, 20)");
    await_step(&dir, "in", |step| step["records"] == 5);
    running.send("{\"k\":1,\"day\":5}\n{\"k\":1,\"day\":15}\n");
    assert_eq!(await_lines(&mut running, 2), "{\"n\":1}\n{\"n\":null}\n");
}

#[test]
fn a_delete_that_lacks_the_joins_key_fails() {
    let Some(db) = database(TABLE) else { return };
    fill(&db, 1, 1);
    let steps = [
        STDIN,
        &source(&db.url, ""),
        &join("in", "{ expr = 'after.n' }"),
        "{ select = 'asked.k, \"in\".after.n' }",
        PRINT,
    ];
    let dir = job(OFF, &steps);
    let mut running = dir.spawn(RUN);
    await_matches(&mut running, &[Some(1)]);
    db.execute("DELETE FROM t");
    running.wait().fails(1, &["REPLICA IDENTITY FULL"]);
}
