//! Upserts, deletes and mirrors.

use std::collections::BTreeMap;

use serde_json::json;

use super::rig::*;

#[test]
fn the_last_record_of_a_key_wins_at_any_parallelism() {
    let Some(db) = database() else { return };
    db.execute("CREATE TABLE t (k int PRIMARY KEY, n int, pad text)");
    let dir = job(&format!("parallelism = 4\n{ON}"), &[FILE, &sink(&db.url, ", upsert = ['k']")]);
    // The first batch has only new keys, and the others meet them.
    let line = |n| format!("{{\"k\":{},\"n\":{n},\"pad\":\"{}\"}}\n", n % 5000, "x".repeat(900));
    append(&dir, &(0..15_000).map(line).collect::<String>());
    dir.wasmill(RUN).ok();
    assert_eq!(db.query("SELECT count(*) FROM t WHERE n = k + 10000"), ["5000"]);
}

#[test]
fn an_update_sets_only_the_members_that_it_has() {
    let Some(db) = database() else { return };
    db.execute("CREATE TABLE t (k int PRIMARY KEY, a int NOT NULL CHECK (a > 0), b int DEFAULT 9)");
    let first = r#"{"k": 1, "a": 1}
        {"k": "01", "a": 2, "b": 2}
        {"k": 2, "a": 1}
        {"k": 2, "a": -1}
        {"k": null, "a": 1}"#;
    assert_causes(&load(&db, ", upsert = 'k'", first), &["t_a_check", "no value for \"k\""]);
    let second = "{\"k\": 2, \"b\": null}\n{\"k\": 3, \"b\": 3}\n";
    assert_causes(&load(&db, ", upsert = 'k'", second), &["not-null"]);
    assert_eq!(db.query("SELECT * FROM t ORDER BY k"), ["1|2|2", "2|1|NULL"]);
}

#[test]
fn a_member_can_delete_the_row() {
    let Some(db) = database() else { return };
    let lines = r#"{"k": 1, "a": 1, "gone": false}
        {"k": 2, "a": 2}
        {"k": 1, "gone": true}
        {"k": 2, "gone": "yes"}"#;
    let errors = load(&db, ", upsert = 'k', delete = 'gone'", lines);
    assert_causes(&errors, &["neither true nor false"]);
    assert_eq!(db.query("SELECT * FROM t"), ["2|2"]);
}

#[test]
fn random_changes_leave_a_mirror_of_their_table() {
    let Some(db) = database() else { return };
    db.execute("CREATE TABLE t (k int PRIMARY KEY, n int, large text NOT NULL)");
    let (mut random, mut model) = (fastrand::Rng::with_seed(3), BTreeMap::new());
    for round in 0..3 {
        let mut lines = String::new();
        for n in round * 300..(round + 1) * 300 {
            let (k, other) = (random.u8(..30), random.u8(..30));
            let change = match (model.remove(&k), random.u8(..100)) {
                (_, 0) => {
                    model.clear();
                    json!({ "op": "truncate", "before": null, "after": null })
                }
                (None, _) => {
                    model.insert(k, (n, n));
                    json!({ "op": "insert", "before": null, "after": { "k": k, "n": n, "large": n } })
                }
                (Some(_), ..30) => json!({ "op": "delete", "before": { "k": k }, "after": null }),
                // An update leaves out a large value that it has not changed.
                (Some((_, large)), choice) => {
                    let new = if choice < 50 && !model.contains_key(&other) { other } else { k };
                    model.insert(new, (n, large));
                    json!({ "op": "update", "before": { "k": k }, "after": { "k": new, "n": n } })
                }
            };
            lines += &format!("{change}\n");
        }
        let errors = load(&db, ", upsert = 'k', changes = true", &(lines + "{\"k\": 1}\n"));
        assert_causes(&errors, &["it is no change"]);
        let rows: Vec<_> = model.iter().map(|(k, (n, large))| format!("{k}|{n}|{large}")).collect();
        assert_eq!(db.query("SELECT * FROM t ORDER BY k"), rows);
    }
}

#[test]
fn the_last_record_of_a_key_wins_however_the_key_is_spelled() {
    let uuid = "AAAAAAAA-AAAA-AAAA-AAAA-AAAAAAAAAAAA";
    for (of, one, other) in
        [("numeric", "1.0", "1"), ("int", "01", "1"), ("uuid", uuid, &uuid.to_lowercase())]
    {
        let Some(db) = database() else { return };
        db.execute(&format!("CREATE TABLE t (k {of} PRIMARY KEY, v int, w int NOT NULL)"));
        for (first, second, rows) in [
            (r#""v":1,"w":1"#, r#""v":2"#, &["2|1"][..]),
            (r#""v":3"#, r#""v":4"#, &["4|1"]),
            (r#""v":5,"w":5"#, r#""v":6,"w":6"#, &["6|6"]),
            (r#""v":7,"w":7"#, r#""gone":true"#, &[]),
        ] {
            let lines = format!("{{\"k\":\"{one}\",{first}}}\n{{\"k\":\"{other}\",{second}}}\n");
            assert_causes(&load(&db, ", upsert = 'k', delete = 'gone'", &lines), &[]);
            assert_eq!(db.query("SELECT v, w FROM t"), rows, "{of}: {lines}");
        }
    }
}
