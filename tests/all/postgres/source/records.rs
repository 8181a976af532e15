//! What rows and changes look like.

use serde_json::Value;

use super::rig::*;

#[test]
fn rows_come_first_and_then_each_kind_of_change() {
    let Some(db) = database(TABLE) else { return };
    fill(&db, 1, 1);
    let dir = printing(&db);
    let first = dir.wasmill(CATCH_UP).ok().says(&["pg_drop_replication_slot('wasmill_in_"]);
    assert_eq!(first.stdout, "{\"op\":\"insert\",\"before\":null,\"after\":{\"id\":1,\"n\":1}}\n");

    db.execute("BEGIN; INSERT INTO t VALUES (9, 9); ROLLBACK");
    let changes = "INSERT INTO t VALUES (2, NULL); UPDATE t SET n = 5 WHERE id = 2;
        UPDATE t SET id = 3 WHERE id = 2; DELETE FROM t WHERE id = 3; TRUNCATE t";
    let row = |id, n: Option<i32>| json!({ "id": id, "n": n });
    let expected = |[a, b, c]: [Value; 3]| {
        [
            insert(row(2, None)),
            change("update", a, row(2, Some(5))),
            change("update", b, row(3, Some(5))),
            change("delete", c, Value::Null),
            change("truncate", Value::Null, Value::Null),
        ]
    };
    db.execute(changes);
    assert_eq!(catch_up(&dir), expected([2, 2, 3].map(|id| json!({ "id": id }))));
    db.execute(&format!("ALTER TABLE t REPLICA IDENTITY FULL; {changes}"));
    assert_eq!(catch_up(&dir), expected([row(2, None), row(2, Some(5)), row(3, Some(5))]));
    assert!(catch_up(&dir).is_empty());
}

#[test]
fn values_are_those_of_to_json_whatever_the_servers_style() {
    let schema = r#"
        CREATE TYPE mood AS ENUM ('ok', 'a,b'); CREATE DOMAIN price AS numeric; CREATE DOMAIN ids AS int[];
        CREATE TABLE t AS SELECT 1 AS id, true AS "a ""b", 9223372036854775807 AS big,
            12345678901234567890.1234567890::price AS exact, 'NaN'::numeric AS nan, 0.1::float8 + 0.2 AS f,
            '-Infinity'::float4 AS inf, E'a\n"\\é\t' AS text, E'{"a":\n[1, "\\n"]}'::json AS j,
            '{"b": 1.50}'::jsonb AS jb, '2026-03-04 10:00:00.123456+02'::timestamptz AS tz,
            '2026-03-04 10:00:00'::timestamp AS ts, '0044-03-15 12:00:00+00 BC'::timestamptz AS bc,
            'infinity'::timestamptz AS never, '2026-03-04'::date AS day, '1 day 02:00'::interval AS span,
            '\x00ff'::bytea AS bytes, '{{1,NULL},{3,4}}'::ids AS grid, '[0:1]={t,f}'::bool[] AS flags,
            ARRAY['', 'NULL', 'a "b" \', NULL] AS words, '{ok,"a,b"}'::mood[] AS moods, '{}'::text[] AS none,
            ARRAY['{"a":1}'::jsonb] AS docs, ARRAY['2026-03-04 10:00Z'::timestamptz] AS times,
            '{(1,1),(0,0);(2,2),(1,1)}'::box[] AS boxes, NULL::int AS nothing;
        ALTER TABLE t ADD PRIMARY KEY (id)"#;
    let Some(db) = database(schema) else { return };
    let expected: Value = serde_json::from_str(&db.query("SELECT to_json(t) FROM t")[0]).unwrap();
    for setting in [
        "DateStyle = 'German'",
        "TimeZone = 'Asia/Kolkata'",
        "IntervalStyle = 'sql_standard'",
        "extra_float_digits = -5",
        "bytea_output = 'escape'",
    ] {
        db.execute(&format!("ALTER DATABASE {} SET {setting}", db.name));
    }
    let dir = printing(&db);
    let copied = dir.wasmill(CATCH_UP).ok();
    assert_eq!(copied.json(), [insert(expected)]);
    assert!(copied.stdout.contains(r#""exact":12345678901234567890.1234567890,"#));
    db.execute("CREATE TABLE copy AS TABLE t; DELETE FROM t; INSERT INTO t TABLE copy");
    assert_eq!(dir.wasmill(CATCH_UP).ok().lines()[1..], copied.lines());
}

#[test]
fn an_unchanged_large_value_is_never_null() {
    let schema = "CREATE TABLE t (id text PRIMARY KEY, n int, body text);
        ALTER TABLE t ALTER body SET STORAGE EXTERNAL";
    let Some(db) = database(schema) else { return };
    db.execute(r"INSERT INTO t VALUES ('a''\', 0, repeat('x', 9000)), ('b', 0, repeat('y', 9000))");
    let dir = printing(&db);
    assert_eq!(catch_up(&dir).len(), 2);
    let bodies = |sql: &[&str]| {
        sql.iter().for_each(|sql| db.execute(sql));
        let updates = catch_up(&dir).into_iter().filter(|it| it["op"] == "update");
        let body = |it: &Value| it["after"].get("body").map(|body| body.as_str().unwrap().len());
        Vec::from_iter(updates.map(|it| (body(&it), it["reread"] == json!(["body"]))))
    };
    let touch = "UPDATE t SET n = n + 1 WHERE id <> 'b'";
    assert_eq!(bodies(&[touch]), [(Some(9000), false)]);
    assert_eq!(bodies(&[touch, touch]), [(Some(9000), true), (Some(9000), false)]);
    assert_eq!(bodies(&[touch, "DELETE FROM t WHERE id <> 'b'"]), [(None, true)]);
    let full = ["ALTER TABLE t REPLICA IDENTITY FULL", "UPDATE t SET n = 1", "DELETE FROM t"];
    assert_eq!(bodies(&full), [(Some(9000), false)]);
}

#[test]
fn each_change_has_the_columns_of_its_moment() {
    let schema =
        "CREATE TABLE t (id int PRIMARY KEY, n int, old int); INSERT INTO t VALUES (1, 1, 1);
        ALTER TABLE t DROP old";
    let Some(db) = database(schema) else { return };
    let dir = printing(&db);
    assert_eq!(catch_up(&dir), [insert(json!({ "id": 1, "n": 1 }))]);
    db.execute(
        "ALTER TABLE t ADD ok bool DEFAULT true; INSERT INTO t VALUES (2, 2);
         ALTER TABLE t ALTER n TYPE text; INSERT INTO t VALUES (3, '3');
         ALTER TABLE t DROP n; INSERT INTO t VALUES (4)",
    );
    let rows = [
        json!({ "id": 2, "n": 2, "ok": true }),
        json!({ "id": 3, "n": "3", "ok": true }),
        json!({ "id": 4, "ok": true }),
    ];
    assert_eq!(catch_up(&dir), rows.map(insert));
}

#[test]
fn a_generated_column_is_in_both_rows_and_changes_or_in_neither() {
    let schema =
        "CREATE TABLE t (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (2 * id) STORED);
        INSERT INTO t VALUES (1)";
    let Some(db) = database(schema) else { return };
    let dir = printing(&db);
    let copied = catch_up(&dir);
    db.execute("DELETE FROM t; INSERT INTO t VALUES (1)");
    assert_eq!(catch_up(&dir)[1..], copied);
}

#[test]
fn partitions_are_read_as_one_table() {
    let schema = "CREATE TABLE t (id int PRIMARY KEY, n int) PARTITION BY RANGE (id);
        CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10); INSERT INTO t VALUES (1, 1)";
    let Some(db) = database(schema) else { return };
    let dir = printing(&db);
    assert_eq!(catch_up(&dir), [insert(json!({ "id": 1, "n": 1 }))]);
    db.execute(
        "CREATE TABLE high (n int, id int NOT NULL);
         ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (10) TO (20)",
    );
    db.execute("UPDATE t SET id = 11; TRUNCATE t");
    db.execute("CREATE TABLE later PARTITION OF t FOR VALUES FROM (20) TO (30)");
    let moved = [
        change("delete", json!({ "id": 1 }), Value::Null),
        insert(json!({ "id": 11, "n": 1 })),
        change("truncate", Value::Null, Value::Null),
    ];
    assert_eq!(catch_up(&dir), moved);
    db.execute("INSERT INTO t VALUES (1, 1), (11, 1); TRUNCATE low");
    dir.wasmill(CATCH_UP).fails(1, &["truncated, but not high", "--fresh"]);
}

#[test]
fn a_row_past_max_record_fails_alone() {
    let Some(db) = database("CREATE TABLE t (id text PRIMARY KEY)") else { return };
    let errors = "{ id = 'bad', input = 'in.errors', sink = 'file', path = 'bad.jsonl' }";
    let dir = job(&format!("{ON}\nmax_record = 1000"), &[&source(&db.url, ""), PRINT, errors]);
    for (round, id) in ["a", "b"].into_iter().enumerate() {
        db.execute(&format!("INSERT INTO t VALUES (repeat('{id}', 1500)), ('{id}')"));
        assert_eq!(catch_up(&dir), [insert(json!({ "id": id }))]);
        assert_eq!(dir.read("bad.jsonl").matches("`max_record`").count(), round + 1);
    }
}

#[test]
fn rows_in_no_order_of_time_are_not_late() {
    let schema = "CREATE TABLE t (id int PRIMARY KEY, at timestamptz);
        INSERT INTO t SELECT i, '2026-03-04Z'::timestamptz + i * 7 % 180 * interval '1s'
        FROM generate_series(1, 180) i";
    let Some(db) = database(schema) else { return };
    let count = "{ id = 'n', key_by = { constant = 'all' }, window = { tumbling = '1m' }, aggregate = { n = 'count(*)' } }";
    let dir = job(ON, &[&source(&db.url, ", event_time = { field = '/after/at' }"), count, PRINT]);
    assert_eq!(catch_up(&dir), [json!({ "n": 60 }), json!({ "n": 60 })]);
}
