//! Folders as Spark and DuckDB write them, and input that cannot be read as Parquet.

use super::*;

#[test]
fn folders_give_columns_and_a_writers_own_files_are_skipped() {
    let code = r#"
        sql("""COPY (FROM (VALUES (2026, 'a/b c', 1), (2026, NULL, 2), (2025, '7', 3)) t(year, shop, n))
            TO 'sales' (FORMAT parquet, PARTITION_BY (year, shop))""")"#;
    let Some(scratch) = made_by(code) else { return };
    for name in ["_SUCCESS", ".part.crc", "_temporary/0/part.parquet", "year=2026/_metadata"] {
        scratch.write(&format!("sales/{name}"), "no Parquet");
    }
    let rows = [
        r#"{"n":1,"year":2026,"shop":"a/b c"}"#,
        r#"{"n":2,"year":2026,"shop":null}"#,
        r#"{"n":3,"year":2025,"shop":"7"}"#,
    ];
    for path in ["sales", "sales/**/*.parquet", "sales/*"] {
        assert_eq!(read(&scratch, path).ok().sorted(), rows, "{path}");
    }
    let years = run(&scratch, "path = 'sales'", &["{ select = 'year' }", PRINT]).ok();
    assert_eq!(years.sorted(), [r#"{"year":2025}"#, r#"{"year":2026}"#, r#"{"year":2026}"#]);
    read(&scratch, "sales/_temporary").fails(1, &["part.parquet", "not a Parquet file"]);
}

#[test]
fn parquet_where_it_cannot_be_read_is_named() {
    let code = "
        pq.write_table(pa.table({'a': [1]}), 'in.dat')";
    let Some(scratch) = made_by(code) else { return };
    let bytes = std::fs::read(scratch.path("in.dat")).unwrap();
    read(&scratch, "in.dat").fails(1, &["in.dat", "it is Parquet", "format = \"parquet\""]);
    let named = "path = 'in.dat', format = 'parquet'";
    assert_eq!(run(&scratch, named, &[PRINT]).ok().lines(), [r#"{"a":1}"#]);
    for (key, why) in [
        ("follow = true", "`follow` cannot read Parquet"),
        ("delimiter = ';'", "is for CSV"),
        ("encoding = 'gbk'", "`encoding` is for text"),
    ] {
        run(&scratch, &format!("{named}, {key}"), &[PRINT]).fails(2, &[why]);
    }
    scratch.job(&[], &format!("step = [{{ source = 'stdin' }}, {PRINT}]"));
    scratch.run(&bytes).fails(1, &["it is Parquet"]);
    assert_eq!(scratch.run("PAR1,Paris").ok().lines(), ["PAR1,Paris"]);
    scratch.job(&[], &format!("step = [{{ source = 'stdin', format = 'parquet' }}, {PRINT}]"));
    scratch.run("").fails(2, &["needs `source = \"file\"`"]);
}
