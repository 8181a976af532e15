//! What each of Protobuf's types takes and gives.

use wasmill::Format;

use super::Codec;

const IMPORTS: &str = "import 'google/protobuf/timestamp.proto';
    import 'google/protobuf/duration.proto'; import 'google/protobuf/struct.proto';
    import 'google/protobuf/wrappers.proto'; import 'confluent/type/decimal.proto';";

fn codec(syntax: u8, fields: &str) -> Codec {
    let text = format!("syntax = 'proto{syntax}'; {IMPORTS} message M {{ {fields} }}");
    Codec::new(Format::Protobuf, &text, false)
}

/// Each case is the JSON of a field of this type, and after ` => ` what it becomes if it changes.
#[track_caller]
fn check(declared: &str, cases: &[&str]) {
    let mut codec = codec(3, &format!("enum E {{ ZERO = 0; ONE = 1; }} {declared} v = 1;"));
    let wrap =
        |json: &str| if json.starts_with('!') { json.into() } else { format!("{{\"v\":{json}}}") };
    for case in cases {
        let case = case.replace('\'', "\"");
        let (json, expected) = case.split_once(" => ").unwrap_or((&case, &case));
        codec.assert_copies(&wrap(json), &wrap(expected));
    }
}

#[test]
fn scalars_are_exact_and_defaults_are_present() {
    check("uint64", &["18446744073709551615", "-1 => !range", "'7' => 7", "null => 0"]);
    check("int32", &["-1", "2147483648 => !range", "0.5 => !fraction"]);
    check("optional int32", &["0", "null"]);
    check("string", &["''", "'\\u0000'", "1 => !expected a string"]);
    check("double", &["-0.0", "'NaN'"]);
    check(
        "E",
        &["'ONE'", "null => 'ZERO'", "1 => 'ONE'", "7", "'TWO' => !`M.E` has no such value"],
    );
    check("repeated sint32", &["[]", "[0,-1]", "[1,null] => !at /v/1, expected a whole number"]);
    check("map<bool, bytes>", &["{'false':'','true':'AP8='}", "{'no':''} => !at /v/no"]);
    check("map<int64, M>", &["{'-5':{'v':{}}}"]);
}

#[test]
fn an_empty_cell_sets_only_a_field_that_takes_text() {
    for no_text in
        ["optional int64", "optional E", "google.protobuf.Timestamp", "google.protobuf.BoolValue"]
    {
        check(no_text, &["'' => null"]);
    }
    for text in ["optional string", "google.protobuf.StringValue", "google.protobuf.Value"] {
        check(text, &["''"]);
    }
}

#[test]
fn a_file_may_have_a_byte_order_mark() {
    let text = "\u{feff}syntax = 'proto3'; message M { int32 v = 1; }";
    Codec::new(Format::Protobuf, text, false).assert_copies("{}", r#"{"v":0}"#);
}

#[test]
fn well_known_types_have_their_own_json() {
    let times = ["'0001-01-01T00:00:00Z'", "'1969-12-31T23:59:59.000000001Z'", "null"];
    check("google.protobuf.Timestamp", &times);
    check("google.protobuf.Timestamp", &["1772618400250 => '2026-03-04T10:00:00.250Z'"]);
    check("google.protobuf.Timestamp", &["1772618400000000 => !out of range"]);
    check(
        "google.protobuf.Duration",
        &["'0s'", "'-0.500s'", "'1.5s' => '1.500s'", "1 => !such as"],
    );
    check("google.protobuf.Duration", &["'-1.000000001s'", "'0.0000000001s' => !9 places"]);
    check("google.protobuf.Int64Value", &["0", "null", "-9223372036854775808"]);
    check("google.protobuf.Struct", &["{}", "{'a':[null,1.5,'',false,{'b':[]}]}"]);
    check(
        "confluent.type.Decimal",
        &["-12.50", "0", "123456789012345678901234567890.123456789012"],
    );
}

#[test]
fn the_imports_that_confluent_leaves_out_are_built_in() {
    let google = "calendar_period color date datetime dayofweek decimal expr fraction interval latlng \
                  localized_text money month phone_number postal_address quaternion timeofday";
    let google = google.split(' ').map(|stem| format!("google/type/{stem}"));
    let confluent = ["meta", "type/variant", "types/decimal"].map(|it| format!("confluent/{it}"));
    let imports: String =
        google.chain(confluent).map(|it| format!("import '{it}.proto';")).collect();
    // As Confluent's registry prints a map and Kafka Connect's options.
    let text = format!(
        "syntax = 'proto3'; {imports}
        message M {{
            google.type.Date day = 1 [(confluent.field_meta) = {{ params: [{{ key: 'a', value: 'b' }}] }}];
            repeated TagsEntry tags = 2;
            message TagsEntry {{ option map_entry = true; string key = 1; int32 value = 2; }}
        }}"
    );
    let json = r#"{"day":{"year":2026,"month":3,"day":4},"tags":{"a":1}}"#;
    Codec::new(Format::Protobuf, &text, false).assert_copies(json, json);
}

#[test]
fn a_message_drops_no_member() {
    let mut codec = codec(3, "int32 user_id = 1; oneof by { string card = 2; bool cash = 3; }");
    codec
        .assert_copies(r#"{"userId":1,"cash":false}"#, r#"{"user_id":1,"card":null,"cash":false}"#);
    codec.assert_copies(r#"{"userId":1,"user_id":2}"#, "!twice");
    codec.assert_copies(r#"{"card":"","cash":true}"#, "!`oneof`");
    codec.assert_copies(r#"{"user":1}"#, "!at /user, `M` has no such field");
    assert_eq!(codec.encode(r#"{"user_id":0,"card":null}"#), Ok(Vec::new()));
}

#[test]
fn proto2_has_required_fields_declared_defaults_and_groups() {
    let mut codec = codec(
        2,
        "enum E { A = 1; B = 2; } required int32 id = 1; optional E e = 2 [default = B];
         optional sint64 n = 3 [default = -3]; optional group G = 4 { repeated int32 x = 5; }",
    );
    codec
        .assert_copies(r#"{"id":0,"g":{"x":[1,2]}}"#, r#"{"id":0,"e":"B","n":-3,"g":{"x":[1,2]}}"#);
    codec.assert_copies("{}", "!at /id, the field is required");
    codec.assert_copies(r#"{"id":0,"e":3}"#, "!no such value");
    codec.assert_unreadable(&[], "at /id, the field is missing");
}

#[test]
fn hostile_and_foreign_values_are_refused() {
    let mut codec = codec(3, "M next = 1; int32 n = 2; string s = 3;");
    codec.assert_unreadable(
        &[0x0a, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f],
        "too soon",
    );
    codec.assert_unreadable(&[0x7b; 100_000], "100 deep");
    codec.assert_unreadable(&[0x10, 0x80, 0x80, 0x80, 0x80, 0x08], "32 bits");
    codec.assert_unreadable(&[0x12, 0], "at /n, it was written as another type");
    codec.assert_unreadable(&[0x1a, 1, 0xff], "UTF-8");
    codec.assert_unreadable(br#"{"n": 1}"#, "not Protobuf");
    codec.assert_unreadable(&[0, 0, 0, 0, 1, 0, 0x10, 1], "set `registry`");
    let deep = (0..5000).fold(Vec::new(), |inner, _| {
        [&[0x0a, inner.len() as u8 | 0x80, (inner.len() >> 7) as u8], &inner[..]].concat()
    });
    codec.assert_unreadable(&deep, "100 deep");
    codec.assert_copies(
        &format!("{}null{}", "{\"next\":".repeat(200), "}".repeat(200)),
        "!100 deep",
    );
    let mut wide = self::codec(3, "repeated M a_list_of_more_messages = 1;");
    wide.assert_unreadable(&[0x0a, 0].repeat(100_000), "max_record");
}
