//! Every type, codec and encoding, as JSON.

use super::*;

/// An expression of DuckDB's, and the JSON that its value is read as.
pub const DUCKDB_VALUES: &[(&str, &str)] = &[
    ("true", "true"),
    ("(-128)::TINYINT", "-128"),
    ("4294967295::UINTEGER", "4294967295"),
    ("(-9223372036854775808)::BIGINT", "-9223372036854775808"),
    ("18446744073709551615::UBIGINT", "18446744073709551615"),
    ("0.1::FLOAT", "0.1"),
    ("0.1::DOUBLE + 0.2::DOUBLE", "0.30000000000000004"),
    ("'nan'::DOUBLE", r#""NaN""#),
    ("'-inf'::FLOAT", r#""-Infinity""#),
    ("(-0.05)::DECIMAL(4, 3)", "-0.050"),
    ("19.90::DECIMAL(18, 2)", "19.90"),
    (
        "(-1234567890123456789012345678.0123456789)::DECIMAL(38, 10)",
        "-1234567890123456789012345678.0123456789",
    ),
    (r#"'é "' || chr(10)"#, r#""é \"\n""#),
    ("'b'::ENUM('a', 'b')", r#""b""#),
    (r"'\xFF\x00'::BLOB", r#""/wA=""#),
    ("'f81d4fae-7dec-11d0-a765-00a0c91e6bf6'::UUID", r#""f81d4fae-7dec-11d0-a765-00a0c91e6bf6""#),
    (r#"'{"a": [1]}'::JSON"#, r#"{"a": [1]}"#),
    ("DATE '0001-02-28'", r#""0001-02-28""#),
    ("DATE '2024-02-29'", r#""2024-02-29""#),
    ("DATE 'infinity'", r#""infinity""#),
    ("TIME '23:59:58.5'", r#""23:59:58.500000""#),
    ("TIMESTAMP_MS '1969-12-31 23:59:59.999'", r#""1969-12-31T23:59:59.999""#),
    ("TIMESTAMP '9999-12-31 23:59:59'", r#""9999-12-31T23:59:59.000000""#),
    ("TIMESTAMP_NS '2026-03-04 10:00:00.123456789'", r#""2026-03-04T10:00:00.123456789""#),
    ("TIMESTAMPTZ '2026-03-04 11:00:00+01'", r#""2026-03-04T10:00:00.000000Z""#),
    ("INTERVAL '14 months 2 days 3.5 seconds'", r#""P14M2DT3.500S""#),
    ("[[1, NULL], [], NULL]", "[[1,null],[],null]"),
    (
        "{'a': {'b': 1.5, 'c': NULL::INT}, 'd': [{'e': 'x'}]}",
        r#"{"a":{"b":1.5,"c":null},"d":[{"e":"x"}]}"#,
    ),
    ("MAP {'k': [1], 'l': NULL}", r#"{"k":[1],"l":null}"#),
    ("MAP {1: DATE '2026-03-04'}", r#"{"1":"2026-03-04"}"#),
];

/// A folder whose `in.parquet` has a row of all those values, and then one of nulls.
pub fn with_every_type() -> Option<Scratch> {
    let columns = DUCKDB_VALUES.iter().enumerate().map(|(n, (sql, _))| format!("{sql} AS c{n}"));
    let columns = columns.collect::<Vec<_>>().join(", ");
    made_by(&format!(
        r#"
        sql(r"""CREATE TABLE t AS SELECT {columns}; INSERT INTO t (c0) VALUES (NULL)""")
        sql("COPY t TO 'in.parquet'")"#
    ))
}

#[test]
fn every_type_that_duckdb_writes_is_read_exactly() {
    let Some(scratch) = with_every_type() else { return };
    let row = |is_null: bool| {
        let member = |(n, (_, json)): (usize, &(&str, &str))| {
            format!("\"c{n}\":{}", if is_null { "null" } else { json })
        };
        format!(
            "{{{}}}",
            DUCKDB_VALUES.iter().enumerate().map(member).collect::<Vec<_>>().join(",")
        )
    };
    assert_eq!(read(&scratch, "in.parquet").ok().lines(), [row(false), row(true)]);
}

#[test]
fn the_types_that_only_pyarrow_writes_are_read_exactly() {
    let code = "
        import struct
        half = pa.Array.from_buffers(pa.float16(), 1, [None, pa.py_buffer(struct.pack('e', 1.5))])
        pq.write_table(pa.table({
            'wide': pa.array([Decimal('-' + '9' * 50 + '.25')], pa.decimal256(52, 2)),
            'half': half,
            'none': pa.array([None]),
            'fixed': pa.array([b'ab'], pa.binary(2)),
            'coded': pa.array(['x']).dictionary_encode(),
            'large': pa.array([['y']], pa.large_list(pa.large_string())),
            'time': pa.array([1500], pa.time32('ms')),
            'zoned': pa.array([1], pa.timestamp('ms', 'Asia/Tokyo')),
        }), 'in.parquet')
        pq.write_table(pa.table({
            'far': pa.array([253402300799000000], pa.timestamp('us')),
            'fine': pa.array([1772618400123456789], pa.timestamp('ns')),
        }), 'int96.parquet', use_deprecated_int96_timestamps=True)
        pq.write_table(pa.table({'a': pa.array([], pa.int8())}), 'none.parquet')";
    let Some(scratch) = made_by(code) else { return };
    let expected = format!(
        r#"{{"wide":-{}.25,"half":1.5,"none":null,"fixed":"YWI=","coded":"x","large":["y"],"time":"00:00:01.500","zoned":"1970-01-01T00:00:00.001Z"}}"#,
        "9".repeat(50)
    );
    assert_eq!(read(&scratch, "in.parquet").ok().lines(), [expected]);
    assert_eq!(
        read(&scratch, "int96.parquet").ok().lines(),
        [r#"{"far":"9999-12-31T23:59:59.000000000Z","fine":"2026-03-04T10:00:00.123456789Z"}"#]
    );
    assert_eq!(read(&scratch, "none.parquet").ok().stdout, "");
}

#[test]
fn every_codec_and_encoding_gives_the_same_rows() {
    let code = r#"
        import json, random
        random.seed(1)
        maybe = lambda value: value if random.random() < 0.9 else None
        rows = [{
            'n': maybe(random.randrange(-2**63, 2**63)),
            'few': maybe(random.choice(['a', 'b"', ''])),
            'many': maybe(f'text {n}'),
            'list': maybe([maybe({'x': random.choice('pq')}) for _ in range(random.randrange(3))]),
        } for n in range(9000)]
        open('rows.jsonl', 'w').writelines(json.dumps(row, separators=(',', ':')) + '\n' for row in rows)
        table = pa.Table.from_pylist(rows)
        for codec in ['none', 'snappy', 'gzip', 'brotli', 'lz4', 'zstd']:
            pq.write_table(table, f'{codec}.parquet', compression=codec, data_page_size=2000)
        pq.write_table(table, 'v2.parquet', data_page_version='2.0', row_group_size=700,
            write_page_checksum=True, write_page_index=True, dictionary_pagesize_limit=2000, write_batch_size=50)
        pq.write_table(table, 'delta.parquet', use_dictionary=False, column_encoding={
            'n': 'DELTA_BINARY_PACKED', 'few': 'DELTA_LENGTH_BYTE_ARRAY', 'many': 'DELTA_BYTE_ARRAY'})
        sql("COPY (FROM 'none.parquet') TO 'duck1.parquet' (COMPRESSION lz4)")
        sql("COPY (FROM 'none.parquet') TO 'duck2.parquet' (PARQUET_VERSION v2)")"#;
    let Some(scratch) = made_by(code) else { return };
    for name in "none snappy gzip brotli lz4 zstd v2 delta duck1 duck2".split(' ') {
        let rows = read(&scratch, &format!("{name}.parquet")).ok().stdout;
        assert!(rows == scratch.read("rows.jsonl"), "{name}");
    }
}

#[test]
fn dates_and_timestamps_agree_with_duckdb_and_need_no_setting() {
    let code = r#"
        sql("""CREATE TABLE t AS SELECT ms, epoch_ms(ms)::DATE AS d, epoch_ms(ms) AS us,
            epoch_ms(ms)::TIMESTAMP_MS AS milli, epoch_ms(ms)::TIMESTAMP_NS AS nano,
            epoch_ms(ms) AT TIME ZONE 'UTC' AS utc
            FROM (SELECT (hash(range) % 9000000000000)::BIGINT - 8000000000000 AS ms FROM range(2000))""")
        sql("COPY t TO 'in.parquet'")"#;
    let Some(scratch) = made_by(code) else { return };
    let agree = "{ filter = \"epoch_ms(record_time()) = ms AND epoch_ms(us) = ms \
        AND epoch_ms(milli) = ms AND epoch_ms(utc) = ms AND epoch_ms(d) = epoch_ms(date_trunc('day', us))\" }";
    let source = "path = 'in.parquet', event_time = { field = 'nano' }";
    assert_eq!(run(&scratch, source, &[agree, PRINT]).ok().lines().len(), 2000);
}

#[test]
fn a_grouped_sum_is_duckdbs_in_any_number_of_processes() {
    let code = r#"
        sql("""COPY (SELECT 'shop ' || range % 7 AS shop, (range * 0.01)::DECIMAL(12, 2) AS amount,
            md5(range::TEXT) AS other FROM range(20000)) TO 'in.parquet' (ROW_GROUP_SIZE 2048)""")
        sums = sql("SELECT shop, sum(amount) FROM 'in.parquet' GROUP BY 1 ORDER BY 1").fetchall()
        open('sums', 'w').writelines(f'{shop}\t{total}\n' for shop, total in sums)"#;
    let Some(scratch) = made_by(code) else { return };
    let sum = "{ id = 'sum', key_by = { field = 'shop' }, reduce = 'sum', field = 'amount', \
        window = { tumbling = '10000d' } }";
    let alone = run(&scratch, "path = 'in.parquet'", &[sum, "{ sink = 'stdout' }"]);
    for job in [alone, scratch.wasmill(&["run", "job.toml", "-p", "3", "--workers", "2"])] {
        assert_eq!(job.ok().sorted(), scratch.read("sums").lines().collect::<Vec<_>>());
    }
}

#[test]
fn a_row_that_is_too_long_fails_alone_with_its_number() {
    let code = "
        pq.write_table(pa.table({'a': [['x'], ['y' * 50] * 9, ['z']]}), 'in.parquet', row_group_size=1)";
    let Some(scratch) = made_by(code) else { return };
    let errors = "{ input = 'in.errors', sink = 'file', path = 'errors.jsonl' }";
    let source = "{ id = 'in', source = 'file', path = 'in.parquet' }";
    scratch.job(&[], &format!("max_record = 100\nstep = [{source}, {PRINT}, {errors}]"));
    assert_eq!(scratch.run("").ok().lines(), [r#"{"a":["x"]}"#, r#"{"a":["z"]}"#]);
    let error = scratch.read("errors.jsonl");
    assert!(error.contains(r#""line":2"#) && error.contains("`max_record`"), "{error}");
}
