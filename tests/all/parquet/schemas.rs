//! Types that the job file gives.

use super::*;

#[test]
fn a_schema_converts_what_it_can_exactly_and_rejects_the_rest() {
    let Some(scratch) = made_by("") else { return };
    let schema = "schema = { id = 'utinyint', amount = 'DECIMAL(9, 2)', at = 'TIMESTAMPTZ_MS', \
        day = 'DATE', any = 'TEXT', tags = 'MAP(INT, STRUCT(ok BOOL)[])' }";
    let lines = [
        r#"{"id":"7","amount":"1.500","at":"2026-03-04 11:00:00+01","day":"2026-03-04","any":[1]}"#,
        r#"{"id":"","amount":1e2,"at":1772618400250,"any":"","tags":{"1":[{"ok":"true"}]}}"#,
        r#"{"id":256}"#,
        r#"{"amount":0.005}"#,
        r#"{"amount":10000000}"#,
        r#"{"at":"2026-03-04T10:00:00.0001Z"}"#,
        r#"{"at":1772618400}"#,
        r#"{"day":"2026-03-04T10:00:00"}"#,
        r#"{"amont":1}"#,
        r#"{"tags":{"1":[],"01":[]}}"#,
        r#"{"tags":{"":[]}}"#,
    ];
    let errors = [
        "`id` has 256, which is no UTINYINT",
        "no DECIMAL(9, 2)",
        "no DECIMAL(9, 2)",
        "no TIMESTAMPTZ_MS",
        "no TIMESTAMPTZ_MS",
        "no DATE",
        "`amont` is not in the sink's schema, which has `amount`",
        "one key twice",
        "a key that is no INTEGER",
    ];
    assert_errors(&write(&scratch, &lines, schema), &errors);
    assert_eq!(
        columns_of(&scratch, "o.parquet"),
        [
            "id | UTINYINT | 7 | None",
            "amount | DECIMAL(9,2) | 1.50 | 100.00",
            "at | TIMESTAMP WITH TIME ZONE | 2026-03-04 10:00:00+00 | 2026-03-04 10:00:00.25+00",
            "day | DATE | 2026-03-04 | None",
            "any | VARCHAR | [1] | ",
            "tags | MAP(INTEGER, STRUCT(ok BOOLEAN)[]) | None | {1=[{'ok': true}]}",
        ]
    );
}

#[test]
fn types_sets_some_columns_and_a_misspelt_one_fails_the_job() {
    let Some(scratch) = made_by("") else { return };
    scratch.write("in.csv", "shop,amount,day\na,1.5,2026-03-04\n");
    let sink = "sink = 'file', path = 'o.parquet', types = { day = 'DATE', amont = 'DOUBLE' }";
    run(&scratch, "path = 'in.csv'", &[&format!("{{ {sink} }}")])
        .fails(1, &["`amont` of `types`", "did you mean `amount`"]);
    run(
        &scratch,
        "path = 'in.csv'",
        &[&format!("{{ {sink}, optional = ['amont'], mode = 'overwrite' }}")],
    )
    .ok();
    assert_eq!(
        columns_of(&scratch, "o.parquet"),
        [
            "day | DATE | 2026-03-04",
            "amont | DOUBLE | None",
            "shop | VARCHAR | a",
            "amount | VARCHAR | 1.5"
        ]
    );
}

#[test]
fn a_misspelt_name_in_types_fails_a_stream_at_any_parallelism() {
    let steps = "{ source = 'stdin', format = 'jsonl' },
        { id = 'o', sink = 'file', path = 'out/{n}.parquet', types = { amont = 'INT' } },
        { input = 'o.errors', sink = 'stdout' }";
    let scratch = Scratch::with_job(&[], &format!("step = [{steps}]"));
    let mut job = scratch.spawn(&["run", "job.toml", "-p", "3"]);
    job.send("{\"amount\":1}\n".repeat(1000));
    wasmill_tests::wait_until("it fails", || job.has_ended());
    job.finish().fails(1, &["`amont` of `types`"]);
}

#[test]
fn mistakes_in_a_sink_are_refused() {
    let scratch = Scratch::default();
    scratch.write("in.jsonl", "{}");
    let file = |keys: &str| format!("sink = 'file', path = 'o.parquet', {keys}");
    for (sink, why) in [
        (file("types = { a = 'BIGNT' }"), "did you mean `BIGINT`?"),
        (file("schema = { a = 'DECIMAL' }"), "write `DECIMAL(18, 2)`"),
        (file("schema = { a = 'STRUCT(b INT' }"), "a `)` is missing"),
        (file("schema = {}"), "`schema` is empty"),
        (file("schema = { a = 'INT' }, types = { a = 'INT' }"), "has all types already"),
        (file("types = { a = 'INT' }, optional = ['b']"), "is not in `types`"),
        (file("mode = 'append'"), "cannot be added to"),
        (file("delimiter = ';'"), "is for CSV"),
        ("sink = 'file', path = 'o.csv', types = { a = 'INT' }".into(), "is for Parquet"),
        ("sink = 'file', path = 'o.parquet.gz'".into(), "compressed inside"),
        ("sink = 'stdout', format = 'parquet'".into(), "needs `sink = \"file\"`"),
    ] {
        run(&scratch, "path = 'in.jsonl'", &[&format!("{{ {sink} }}")]).fails(2, &[why]);
    }
}
