//! What each of Avro's types takes and gives.

use wasmill::{Format, ValueType};

use super::Codec;

fn codec(schema: &str) -> Codec {
    Codec::new(Format::Avro, &schema.replace('\'', "\""), false)
}

fn logical(base: &str, name: &str) -> String {
    format!("{{'type': '{base}', 'logicalType': '{name}'}}")
}

fn record(name: &str, fields: &[(&str, &str)]) -> String {
    let fields = fields.iter().map(|(name, rest)| format!("{{'name': '{name}', 'type': {rest}}}"));
    let fields = fields.collect::<Vec<_>>().join(", ");
    format!("{{'type': 'record', 'name': '{name}', 'fields': [{fields}]}}")
}

/// Each case is JSON, and after ` => ` what it becomes if it changes.
#[track_caller]
fn check(schema: &str, cases: &[&str]) {
    let mut codec = codec(schema);
    for case in cases {
        let case = case.replace('\'', "\"");
        let (json, expected) = case.split_once(" => ").unwrap_or((&case, &case));
        codec.assert_copies(json, expected);
    }
}

#[test]
fn a_number_is_never_rounded_or_cut() {
    check("'int'", &["-2147483648", "2147483648 => !out of range", "1.5 => !no fraction"]);
    check("'int'", &["5.00 => 5", "1e3 => 1000", "'12' => 12", "'012' => !found a string"]);
    check("'long'", &["9223372036854775807", "9223372036854775808 => !range", "1e99 => !range"]);
    check("'long'", &["9007199254740993.0 => 9007199254740993", "null => !found null"]);
    check("'float'", &["0.1", "16777216 => 16777216.0", "16777217 => !exactly", "1e39 => !range"]);
    check("'double'", &["9007199254740993 => !exactly", "1e-999 => !range", "-0.0", "0e9 => 0.0"]);
    check("'double'", &["'NaN'", "'Infinity'", "'-Infinity'", "'inf' => !found a string"]);
}

#[test]
fn decimals_are_exact() {
    let decimal = |base: &str, precision: u32| {
        format!("{{{base}, 'logicalType': 'decimal', 'precision': {precision}, 'scale': 2}}")
    };
    for base in ["'type': 'bytes'", "'type': 'fixed', 'name': 'F', 'size': 3"] {
        let schema = decimal(base, 5);
        check(&schema, &["0.00", "-0.01", "1.28", "-1.28", "-1.29", "-999.99", "-0 => 0.00"]);
        check(&schema, &["7 => 7.00", "1.500 => 1.50", "15e-1 => 1.50", "'1.5' => 1.50"]);
        check(&schema, &["1.005 => !2 places", "0.0001 => !2 places", "1000 => !decimal(5, 2)"]);
        check(&schema, &["1e999999999 => !digits", "1e-999999999 => !places"]);
    }
    check(&decimal("'type': 'bytes'", 300), &[&format!("-{}.99", "9".repeat(298))]);
    check(&logical("bytes", "big-decimal"), &["-12.3400", "1e2 => 100"]);
}

#[test]
fn times_are_rfc_3339() {
    let millis = logical("long", "timestamp-millis");
    check(&millis, &["'1969-12-31T23:59:59.999Z'", "'9999-12-31T23:59:59.999Z'"]);
    check(&millis, &["1772618400000 => '2026-03-04T10:00:00.000Z'", "9223372036854775807"]);
    check(&millis, &["'2026-03-04 11:00:00+01:00' => '2026-03-04T10:00:00.000Z'"]);
    check(&millis, &["'2026-03-04T10:00:00.0001Z' => !3 places", "'soon' => !a time such as"]);
    let micros = logical("long", "timestamp-micros");
    check(&micros, &["1772618400000001 => '2026-03-04T10:00:00.000001Z'"]);
    check(&micros, &["1772618400000 => !looks like milliseconds"]);
    check(&logical("long", "timestamp-nanos"), &["'2300-01-01T00:00:00Z' => !out of range"]);
    let local = logical("long", "local-timestamp-millis");
    check(&local, &["'2026-03-04T10:00:00.250'", "'2026-03-04T10:00:00Z' => !no offset"]);
    check(&logical("int", "date"), &["'0001-01-01'", "'2026-03-04T10:00' => !no time of day"]);
    check(&logical("int", "time-millis"), &["'23:59:59.999'", "'10:00+01' => !a time such as"]);
    let fixed = |size, name| {
        format!("{{'type': 'fixed', 'name': 'F', 'size': {size}, 'logicalType': '{name}'}}")
    };
    check(&fixed(12, "duration"), &["{'months':1,'days':2,'milliseconds':4294967295}"]);
    check(&fixed(16, "uuid"), &["'00e84000-e29b-41d4-a716-446655440000'", "'00e8' => !UUID"]);
    check(&fixed(2, "unheard-of"), &["'AP8='", "'AA==' => !2 bytes", "'?' => !base64"]);
}

#[test]
fn a_record_takes_defaults_and_drops_nothing() {
    let inner = record("Inner", &[("n", "'int', 'default': 7")]);
    let price = "{'type': 'bytes', 'logicalType': 'decimal', 'precision': 4, 'scale': 2}";
    let fields = [
        ("id", "'long'"),
        ("note", "['string', 'null']"),
        ("inner", &format!("{{'type': 'array', 'items': {inner}}}, 'default': [{{}}]")),
        ("price", &format!("{price}, 'default': '\\u00ff'")),
        ("odd", "'string', 'default': null"),
    ];
    let cases = [
        "{ 'odd' : '\\u00e9\\n' , 'i\\u0064' : 1 } => {'id':1,'note':null,'inner':[{'n':7}],'price':-0.01,'odd':'é\\n'}",
        "{'id':1} => !at /odd, the field is missing",
        "{'id':1,'odd':'','inner':[{},{'m':1}]} => !at /inner/1/m, `Inner` has no such field",
        "{'id':1,'odd':'','id':2} => !twice",
        "{'id':1,'odd':5} => !at /odd, expected a string",
        "[] => !expected an object",
        "{ => !not JSON",
    ];
    check(&record("Outer", &fields), &cases);
}

#[test]
fn a_union_gets_the_branch_that_reads_back_the_same() {
    let symbols = "{'type': 'enum', 'name': 'E', 'symbols': ['A']}";
    let mut scalars =
        codec(&format!("['bytes', 'double', 'string', 'int', 'long', {symbols}, 'null']"));
    let cases =
        [("5.0", 1), ("\"AAAA\"", 2), ("\"5\"", 2), ("5", 3), ("5000000000", 4), ("\"A\"", 5)];
    for (json, branch) in cases {
        assert_eq!(scalars.encode(json).unwrap()[0], 2 * branch, "{json}");
        scalars.assert_copies(json, json);
    }
    scalars.assert_copies("true", "!found a boolean");

    let id = ("id", "'int'");
    let [wide, made, gone] = [
        record("Wide", &[id, ("n", "'int', 'default': 0")]),
        record("Made", &[id]),
        record("Gone", &[id]),
    ];
    check(&format!("[{wide}, {made}]"), &["{'id':1}", "{'id':1,'n':2}", "{'x':1} => !none of"]);
    let mut events = codec(&format!("[{made}, {gone}]"));
    events.assert_copies(r#"{"id":1}"#, "!fits both `Made` and `Gone`");
    assert_eq!(events.encode(r#"{"Gone":{"id":1}}"#), Ok(vec![2, 2]));
}

#[test]
fn an_empty_cell_is_null_where_it_is_no_value() {
    check("['null', 'long']", &["'' => null", "'5' => 5"]);
    check(&format!("[{}, 'null']", logical("int", "date")), &["'' => null"]);
    check("['null', 'long', 'string']", &["''"]);
    check("'long'", &["'' => !found a string"]);
}

#[test]
fn a_schema_may_be_as_loose_as_other_libraries_allow() {
    let kind = "{'type': 'enum', 'name': 'Kind', 'symbols': ['in-store'], 'default': null}";
    let fields = [("größe", "'int', 'doc': null"), ("a-b", kind), ("c", "'db-1.shop.Kind'")];
    let schema = record("Order", &fields).replacen('{', "\u{feff}{'namespace': 'db-1.shop', ", 1);
    check(&schema, &["{'größe':1,'a-b':'in-store','c':'in-store'}"]);
}

#[test]
fn a_value_that_is_no_json_is_a_scalar() {
    let mut value = Vec::new();
    codec("'long'").1.encode(ValueType::I64, &3_i64.to_le_bytes(), &mut value).unwrap();
    assert_eq!(value, [6]);
    assert_eq!(codec("'string'").encode("{a").unwrap(), b"\x04{a");
}

#[test]
fn hostile_values_are_refused() {
    let huge = [0xfe, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x01];
    codec("'string'").assert_unreadable(&huge, "end too soon");
    codec("'bytes'").assert_unreadable(&[1], "negative");
    codec("'int'").assert_unreadable(&huge, "32 bits");
    codec("'long'").assert_unreadable(&[0xff; 11], "64 bits");
    codec("'long'").assert_unreadable(&[2, 2], "left over");
    let mut nulls = codec("{'type': 'array', 'items': 'null'}");
    nulls.assert_unreadable(&huge, "max_record");
    nulls.assert_unreadable(&[0xfe, 0x7f].repeat(1000), "max_record");
    assert_eq!(nulls.decode(&[3, 0, 2, 0]).unwrap(), "[null,null,null]");

    let mut list = codec(&record("List", &[("next", "['null', 'List']")]));
    list.assert_unreadable(&[2; 100_000], "100 deep");
    let nested =
        |depth, inner| format!("{}{inner}{}", "{\"next\":".repeat(depth), "}".repeat(depth));
    list.assert_copies(&nested(100, "null"), &nested(100, "null"));
    list.assert_copies(&nested(101, "null"), "!100 deep");
    codec(&record("Loop", &[("next", "'Loop', 'default': {}")])).assert_unreadable(&[], "100 deep");

    let twin = record("B", &[("next", "['A', 'B']")]);
    let mut twins = codec(&record("A", &[("next", &format!("['A', {twin}]"))]));
    twins.assert_copies(&nested(90, "1"), "!too many branches");
}

#[test]
fn a_framed_value_never_passes_for_a_bare_one() {
    let fields =
        [("a", "'int'"), ("b", "'int'"), ("c", "'int'"), ("d", "'int'"), ("e", "'string'")];
    let schema = record("R", &fields).replace('\'', "\"");
    // With the id 10, the value itself reads as a string of five bytes.
    let either = [0, 0, 0, 0, 10, 2, 4, 6, 8, 0];
    codec(&schema).assert_unreadable(&either, "`bare = true`");
    assert!(Codec::new(Format::Avro, &schema, true).decode(&either).is_ok());
    codec(&schema).assert_unreadable(&[0, 0, 0, 0, 2, 2, 4, 6, 8, 0], "set `registry`");
    assert!(codec(&schema).decode(&[0, 0, 0, 0, 2, b'x']).is_ok());
}
