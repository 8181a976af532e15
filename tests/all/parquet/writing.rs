//! Schemas that come from the records, or from the files that those were read from.

use serde_json::{Map, Value, json};

use super::*;

#[test]
fn types_come_from_all_records_and_lose_nothing() {
    let Some(scratch) = made_by("") else { return };
    let lines = [
        r#"{"late":null,"half":1,"money":19.90,"big":1,"huge":1,"real":1,"never":null,"o":{}}"#,
        r#"{"late":"x","half":1.5,"money":-1234567890123456.01,"big":18446744073709551615,"real":1e-7}"#,
        r#"{"huge":-99999999999999999999,"real":0.30000000000000004,"new":[{"a":true},null,{"b":[]}]}"#,
    ];
    assert_errors(&write(&scratch, &lines, ""), &[]);
    assert_eq!(
        columns_of(&scratch, "o.parquet"),
        [
            "late | VARCHAR | None | x | None",
            "half | DECIMAL(18,1) | 1.0 | 1.5 | None",
            "money | DECIMAL(18,2) | 19.90 | -1234567890123456.01 | None",
            "big | UBIGINT | 1 | 18446744073709551615 | None",
            "huge | DECIMAL(38,0) | 1 | None | -99999999999999999999",
            "real | DOUBLE | 1.0 | 1e-07 | 0.30000000000000004",
            "never | \"NULL\" | None | None | None",
            "o | JSON | {} | None | None",
            "new | STRUCT(a BOOLEAN, b \"NULL\"[])[] | None | None | [{'a': true, 'b': NULL}, NULL, {'a': NULL, 'b': []}]",
        ]
    );
}

#[test]
fn a_record_that_does_not_fit_fails_alone_and_leaves_no_trace() {
    let Some(scratch) = made_by("") else { return };
    let deep = format!(r#"{{"deep":{}{}}}"#, "[".repeat(40), "]".repeat(40));
    let wide = Value::from_iter((0..5000).map(|n| (format!("c{n}"), n))).to_string();
    let lines = [
        r#"{"n":9007199254740993,"o":{"a":[1]}}"#,
        r#"{"new":0.5,"n":"two"}"#,
        r#"{"o":{"a":[1.5,{}]}}"#,
        r#"{"n":1e300}"#,
        r#"{"s":"\ud800"}"#,
        &deep,
        &wide,
        r#"{"n":0,"n":3}"#,
    ];
    let errors = [
        "the member `n` has \"two\", and its column has numbers",
        "the member `o.a` has {}, and its column has numbers",
        "no type holds that",
        "the member `s`",
        "32 levels deep",
        "more than 4096 columns",
    ];
    assert_errors(&write(&scratch, &lines, ""), &errors);
    assert_eq!(
        columns_of(&scratch, "o.parquet"),
        ["n | BIGINT | 9007199254740993 | 3", "o | STRUCT(a BIGINT[]) | {'a': [1]} | None"]
    );
    let unread = "{ sink = 'file', path = 'p.parquet' }";
    run(&scratch, "path = 'in.jsonl'", &[unread]).fails(1, &["in.jsonl:2", "the member `n`"]);
}

#[test]
fn parquet_to_parquet_keeps_every_type() {
    let Some(scratch) = reading::with_every_type() else { return };
    run(&scratch, "path = 'in.parquet'", &["{ sink = 'file', path = 'o.parquet' }"]).ok();
    assert_eq!(columns_of(&scratch, "o.parquet"), columns_of(&scratch, "in.parquet"));
    let code = "
        ours, theirs = pq.read_table('o.parquet'), pq.read_table('in.parquet')
        assert str(ours.schema.types) == str(theirs.schema.types), ours.schema
        assert [str(it) for it in ours.columns] == [str(it) for it in theirs.columns]";
    python(&scratch, code);

    // A column that has outgrown its type, or become something else, gets another.
    let select = "{ select = \"c1 * 1000 AS c1, c10, 'soon' AS c22, c24\" }";
    let sink = "{ sink = 'file', path = 'p.parquet' }";
    run(&scratch, "path = 'in.parquet'", &["{ filter = 'c0' }", select, sink]).ok();
    assert_eq!(
        columns_of(&scratch, "p.parquet"),
        [
            "c1 | BIGINT | -128000",
            "c10 | DECIMAL(18,2) | 19.90",
            "c22 | VARCHAR | soon",
            "c24 | TIMESTAMP WITH TIME ZONE | 2026-03-04 10:00:00+00",
        ]
    );
}

#[test]
fn keys_windows_and_plain_values_are_columns() {
    let Some(scratch) = made_by("") else { return };
    scratch.write("in.jsonl", r#"{"key":"a","at":"2026-03-04T10:20:00Z"}"#);
    let source = "path = 'in.jsonl', event_time = { field = 'at' }";
    let keyed = "id = 'n', key_by = { field = 'key' }, window = { tumbling = '1h' }";
    let steps = [
        &format!("{{ {keyed}, aggregate = {{ n = 'count(*)' }} }}"),
        "{ id = 'a', sink = 'file', path = 'a.parquet' }",
        "{ id = 'b', input = 'n', sink = 'file', path = 'b.parquet', envelope = false }",
    ];
    run(&scratch, source, &steps).ok();
    assert_eq!(
        columns_of(&scratch, "a.parquet"),
        [
            "key | VARCHAR | a",
            "window_start | TIMESTAMP WITH TIME ZONE | 2026-03-04 10:00:00+00",
            "window_end | TIMESTAMP WITH TIME ZONE | 2026-03-04 11:00:00+00",
            "value.key | VARCHAR | a",
            "n | BIGINT | 1",
        ]
    );
    assert_eq!(read(&scratch, "b.parquet").ok().lines(), [r#"{"key":"a","n":1}"#]);
    for (name, text, column) in
        [("c", " x\n", "value | VARCHAR |  x"), ("d", "", "value | \"NULL\"")]
    {
        scratch.write("in.txt", text);
        let sink = format!("{{ sink = 'file', path = '{name}.parquet' }}");
        run(&scratch, "path = 'in.txt'", &[&sink]).ok();
        assert_eq!(columns_of(&scratch, &format!("{name}.parquet")), [column]);
    }
}

/// A value of the type that the `seed` stands for. Its members are all there, though they may be null.
fn random_value(seed: u64, depth: u32, random: &mut fastrand::Rng) -> Value {
    let mut shape = fastrand::Rng::with_seed(seed);
    match shape.u32(if depth == 0 { 0..4 } else { 0..9 }) {
        _ if random.u8(..6) == 0 => Value::Null,
        0 => random.bool().into(),
        1 => random.i64(..).into(),
        2 => (random.f64() * 1e-8).into(),
        3 => (0..random.usize(..4)).map(|_| random.char(..'\u{400}')).collect::<String>().into(),
        4..7 => {
            let seed = shape.u64(..);
            (0..random.usize(..3)).map(|_| random_value(seed, depth - 1, random)).collect()
        }
        _ => {
            let member =
                |name: &str| (name.to_owned(), random_value(shape.u64(..), depth - 1, random));
            Map::from_iter(["a", "b \"é"].map(member)).into()
        }
    }
}

#[test]
fn random_nested_records_are_read_back_by_all_three() {
    let Some(scratch) = made_by("") else { return };
    let seed = std::env::var("WASMILL_SEED").map_or(1, |it| it.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(seed);
    let shapes: Vec<_> = (0..40).map(|_| random.u64(..)).collect();
    let mut record = |_| {
        let member = |shape: &u64| (format!("c{shape}"), random_value(*shape, 4, &mut random));
        json!(Map::from_iter(shapes.iter().map(member)))
    };
    let records: Vec<_> = (0..300).map(&mut record).collect();
    let lines: Vec<_> = records.iter().map(Value::to_string).collect();
    assert_errors(&write(&scratch, &lines.iter().map(|it| &**it).collect::<Vec<_>>(), ""), &[]);
    assert!(read(&scratch, "o.parquet").ok().json() == records);
    let code = r#"
        import json
        rows = [json.loads(line) for line in open('in.jsonl', encoding='utf-8', newline='\n')]
        assert pq.read_table('o.parquet').to_pylist() == rows
        assert sql("FROM 'o.parquet'").fetchall() == [tuple(row.values()) for row in rows]"#;
    python(&scratch, code);
}

#[test]
fn the_example_gives_duckdbs_totals() {
    let Some(scratch) = made_by("") else { return };
    let mut example = Command::new(repo("examples/parquet/run"));
    let path = format!("{}:{}", repo("target/release").display(), std::env::var("PATH").unwrap());
    example.env("WASMILL_HOME", scratch.path("home")).env("PATH", path);
    let code = format!(
        r#"
        for row in sql("""SELECT "at"::DATE, shop, count(*), sum(amount::DECIMAL(9, 2))
            FROM read_json('{}') GROUP BY ALL ORDER BY ALL""").fetchall():
            print('{{"day":"%s","shop":"%s","orders":%d,"sales":%s}}' % row)"#,
        repo("examples/parquet/orders.jsonl").display()
    );
    let expected = python(&scratch, &code);
    assert_eq!(
        Running::spawn(example).finish().ok().sorted(),
        expected.lines().collect::<Vec<_>>()
    );
}
