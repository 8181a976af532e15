//! Columns, their types, and tables that the sink creates.

use serde_json::json;

use super::rig::*;

const COLUMNS: &str = "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
                       WHERE attrelid = 't'::regclass AND attnum > 0 ORDER BY attnum";

#[test]
fn values_take_the_types_of_their_columns() {
    let cases = [
        ("numeric", "12345678901234567890.123456789", "12345678901234567890.123456789"),
        ("bigint", "9007199254740993", "9007199254740993"),
        ("int", "3.0", "3"),
        ("int", r#""""#, "NULL"),
        ("float8", "1e-7", "1e-07"),
        ("boolean", "true", "t"),
        ("text", r#""""#, ""),
        ("text", r#"{"a": [1]}"#, r#"{"a": [1]}"#),
        ("char(3)", r#""abc""#, "abc"),
        ("timestamptz", "1772618400123", "2026-03-04 10:00:00.123+00"),
        ("timestamptz", r#""2026-03-04T12:00:00+02:00""#, "2026-03-04 10:00:00+00"),
        ("timestamp", r#""1772618400000""#, "2026-03-04 10:00:00"),
        ("date", "1772618400000", "2026-03-04"),
        ("date", "20260304", "2026-03-04"),
        ("jsonb", r#"{"a":"\"\\\n"}"#, r#"{"a": "\"\\\n"}"#),
        ("json", r#""text""#, r#""text""#),
        ("jsonb", "null", "NULL"),
        ("int[]", "[[1, null], [3, 4]]", "{{1,NULL},{3,4}}"),
        ("text[]", r#"["a,b", "\"\\", "NULL", ""]"#, r#"{"a,b","\"\\","NULL",""}"#),
        ("text[]", "[]", "{}"),
        ("jsonb[]", r#"[[1], "a"]"#, r#"{[1],"\"a\""}"#),
        ("bytea", r#""\\x00ff""#, r"\x00ff"),
        ("bytea", r#""a\\b""#, r"\x615c62"),
        ("mood", r#""glad""#, "glad"),
        ("moment", "0", "1970-01-01 00:00:00+00"),
    ];
    for more in ["", ", upsert = 'n'"] {
        let Some(db) = database() else { return };
        let [mut columns, mut members] = [String::new(), String::new()];
        for (index, (of, json, _)) in cases.iter().enumerate() {
            columns += &format!(", c{index} {of}");
            members += &format!(", \"c{index}\": {json}");
        }
        db.execute(&format!(
            "CREATE TYPE mood AS ENUM ('glad'); CREATE DOMAIN moment AS timestamptz;
             CREATE TABLE t (n int PRIMARY KEY{columns})"
        ));
        assert_causes(&load(&db, more, &format!("{{\"n\": 1{members}}}")), &[]);
        let expected = cases.map(|(.., shown)| shown).join("|");
        assert_eq!(db.query("SELECT * FROM t"), [format!("1|{expected}")]);
    }
}

#[test]
fn random_text_arrives_as_it_is() {
    let mut random = fastrand::Rng::with_seed(7);
    let pieces = [
        "\\", "\\N", "\\.", "\t", "\n", "\r", "\"", "'", ",", "{", "}", " ", "NULL", "é", "\u{1}",
        "$1",
    ];
    let mut text =
        || (0..random.usize(..5)).flat_map(|_| random.choice(pieces)).collect::<String>();
    let rows: Vec<_> =
        (0..500).map(|n| json!({ "n": n, "s": text(), "a": [text(), text()] })).collect();
    let lines: String = rows.iter().map(|row| format!("{row}\n")).collect();
    for more in ["", ", upsert = 'n'"] {
        let Some(db) = database() else { return };
        db.execute("CREATE TABLE t (n int PRIMARY KEY, s text, a text[])");
        assert_causes(&load(&db, more, &lines), &[]);
        let found = db.query("SELECT json_agg(t ORDER BY n) FROM t");
        assert_eq!(serde_json::from_str::<serde_json::Value>(&found[0]).unwrap(), json!(rows));
    }
}

#[test]
fn an_absent_member_leaves_its_column_to_the_table() {
    let Some(db) = database() else { return };
    db.execute(
        "CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY, unit_price int DEFAULT 7, note text,
                         twice int GENERATED ALWAYS AS (2 * unit_price) STORED)",
    );
    let lines = r#"{}
        {"Unit Price": null, "note": "a"}
        {"id": 50, "unit_price": 1, "twice": 0}"#;
    assert_causes(&load(&db, "", lines), &[]);
    let rows = db.query("SELECT id = 50, unit_price, note, twice FROM t ORDER BY unit_price");
    assert_eq!(rows, ["t|1|NULL|2", "f|7|NULL|14", "f|NULL|a|NULL"]);
    db.execute("DROP TABLE t; CREATE TABLE t (id serial)");
    assert_causes(&load(&db, "", "{}\n{}\n"), &[]);
    assert_eq!(db.query("SELECT id FROM t"), ["1", "2"]);
}

#[test]
fn a_created_table_takes_later_records_too() {
    let Some(db) = database() else { return };
    let first = r#"{"id": 1, "price": 1, "note": null, "tags": ["a"], "mixed": 1}
        {"id": 2, "ok": true, "mixed": "one"}"#;
    assert_causes(&load(&db, ", upsert = 'id'", first), &[]);
    let columns =
        ["id|numeric", "price|numeric", "note|text", "tags|jsonb", "mixed|text", "ok|boolean"];
    assert_eq!(db.query(COLUMNS), columns);
    assert_causes(&load(&db, ", upsert = 'id'", r#"{"id": 1, "price": 1.5, "note": 7}"#), &[]);
    assert_eq!(db.query("SELECT id, price, note FROM t ORDER BY id"), ["1|1.5|7", "2|NULL|NULL"]);

    assert_causes(&load(&db, ", upsert = 'id'", r#"{"id": 2, "new": 0.1, "OK": false}"#), &[]);
    assert_eq!(db.query("SELECT new, ok FROM t WHERE id = 2"), ["0.1|f"]);
    let many: String = (10..6000).map(|id| format!("{{\"id\":{id}}}\n")).collect();
    assert_causes(&load(&db, "", &(many + r#"{"id": 3, "late": true}"#)), &[]);
    assert_eq!(db.query("SELECT count(*), count(late) FROM t"), ["5993|1"]);
    db.execute("COMMENT ON TABLE t IS NULL");
    assert_causes(&load(&db, "", r#"{"id": 4, "newer": 1}"#), &["no column"]);
}

#[test]
fn a_key_a_window_and_a_value_that_is_no_object_have_columns() {
    let Some(db) = database() else { return };
    let source = "{ source = 'stdin', format = 'jsonl', event_time = { field = 'at' } }";
    let count = "{ id = 'count', key_by = { field = 'word' }, reduce = 'count', window = { tumbling = '1s' } }";
    let dir = job(OFF, &[source, count, &sink(&db.url, ", upsert = ['key', 'window_start']")]);
    let lines = "{\"word\":\"a\",\"at\":1772618400000}\n{\"word\":\"a\",\"at\":1772618400001}\n";
    dir.run(lines).ok();
    assert_eq!(db.query("SELECT * FROM t"), ["a|2026-03-04 10:00:00+00|2026-03-04 10:00:01+00|2"]);
    db.execute("DROP TABLE t; CREATE TABLE t (value int, window_end bigint)");
    write_job(&dir, OFF, &[source, count, &sink(&db.url, "")]);
    dir.run(lines).ok();
    assert_eq!(db.query("SELECT * FROM t"), ["2|1772618401000"]);
}

#[test]
fn text_is_a_value_or_json_as_the_table_needs() {
    let Some(db) = database() else { return };
    let dir = job(OFF, &["{ source = 'stdin' }", &sink(&db.url, "")]);
    dir.run(numbers(0..1)).ok();
    assert_eq!(db.query("SELECT value FROM t"), [r#"{"n":0}"#]);
    db.execute("DROP TABLE t; CREATE TABLE t (n int)");
    dir.run(numbers(0..1)).ok();
    assert_eq!(db.query("SELECT n FROM t"), ["0"]);
}

#[test]
fn numbers_of_a_spreadsheet_keep_their_meaning() {
    let Some(db) = database() else { return };
    db.execute("CREATE TABLE t (item text, price numeric)");
    let dir =
        job(OFF, &["{ source = 'file', path = 'in.csv', decimal = ',' }", &sink(&db.url, "")]);
    dir.write("in.csv", "Item;Price\na;1.234\nb;2,50\nc;\n");
    dir.wasmill(RUN).ok();
    assert_eq!(db.query("SELECT price FROM t ORDER BY item"), ["1234", "2.50", "NULL"]);
}

#[test]
fn names_are_never_read_as_sql() {
    let Some(db) = database() else { return };
    db.execute(r#"CREATE SCHEMA "My.Shop""#);
    let name = r#"a"; select 'b"#;
    let step = format!(
        "{{ id = 'out', sink = 'postgres', url = '{}', table = {:?}, upsert = {name:?} }}",
        db.url, r#""My.Shop"."Order's; ""x""""#
    );
    let dir = job(OFF, &[STDIN, &step, ERRORS]);
    let long = "n".repeat(64);
    dir.run(format!("{}\n{}\n", json!({ name: 1, "select": 2 }), json!({ name: 2, &long: 3 })))
        .ok();
    assert_causes(&failed(&dir, "error"), &["no column"]);
    let rows = db.query(r#"SELECT "a""; select 'b", "select" FROM "My.Shop"."Order's; ""x""""#);
    assert_eq!(rows, ["1|2"]);
}
