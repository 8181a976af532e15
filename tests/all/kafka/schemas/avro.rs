//! Avro in both directions.

use wasmill_tests::Scratch;

use super::confluent::{Registry, Schema, binary, broker};
use super::*;
use crate::kafka::topics::*;

const ORDER: Schema<'_> = Schema {
    files: &[(
        "order.avsc",
        r#"{"type": "record", "name": "Order", "namespace": "shop", "fields": [
            {"name": "id", "type": "long"},
            {"name": "note", "type": ["null", "string"], "default": null},
            {"name": "price", "type": {"type": "bytes", "logicalType": "decimal", "precision": 22, "scale": 2}},
            {"name": "at", "type": {"type": "long", "logicalType": "timestamp-micros"}},
            {"name": "day", "type": {"type": "int", "logicalType": "date"}},
            {"name": "state", "type": {"type": "enum", "name": "State", "symbols": ["NEW", "PAID"]}},
            {"name": "raw", "type": "bytes"},
            {"name": "parts", "type": {"type": "map", "values": {"type": "array", "items": "Order"}}}]}"#,
    )],
    message: "",
};
const PYTHON: &str = "{'id': 2**63 - 1, 'note': 'é', 'price': Decimal('-12345678901234567890.10'), \
    'at': datetime(2026, 3, 4, 10, 0, 59, 999999, UTC), 'day': date(1969, 12, 31), 'state': 'PAID', \
    'raw': b'\\0\\xff', 'parts': {'none': []}}";
const JSON: &str = r#"{"id":9223372036854775807,"note":"é","price":-12345678901234567890.10,"at":"2026-03-04T10:00:59.999999Z","day":"1969-12-31","state":"PAID","raw":"AP8=","parts":{"none":[]}}"#;

pub const COUNT: Schema<'_> = Schema {
    files: &[(
        "count.avsc",
        r#"{"type": "record", "name": "Count", "fields": [{"name": "n", "type": "int"}]}"#,
    )],
    message: "",
};

#[test]
fn framed_and_bare_values_go_both_ways() {
    let (broker, registry, dir) = (or_skip!(broker()), Registry::start(), Scratch::default());
    ORDER.save(&dir);
    let file = "schema = 'order.avsc'";
    for (registry, keys) in
        [(Some(&registry), registry.keys("avro")), (None, format!("format = 'avro', {file}"))]
    {
        let (from, to) = (broker.topic(1), broker.topic(1));
        let mut records = ORDER.serialize(registry, &from, &[PYTHON]);
        records.push(Record::default().key("gone"));
        write(broker, &from, &records);
        assert_eq!(
            read_json(&dir, broker, &from, &keys),
            (vec![JSON.into(), "null".into()], vec![])
        );

        let sink_keys = if registry.is_some() { format!("{keys}, {file}") } else { keys.clone() };
        let source = source(broker, &from, &format!("{BOUNDED}, {keys}"));
        write_job(&dir, OFF, &[&source, &sink(broker, &to, &sink_keys)]);
        dir.wasmill(RUN).ok();
        ORDER.expect(broker, registry, &to, &[PYTHON]);
        let last = read(broker, &to).remove(1);
        assert_eq!((last.key, last.value), (Some(b"gone".into()), None));
    }
}

#[test]
fn framed_bytes_have_no_length() {
    let (broker, registry, dir) = (or_skip!(broker()), Registry::start(), Scratch::default());
    let (topic, keys) = (broker.topic(1), registry.keys("avro"));
    let (bytes, value) =
        (Schema { files: &[("", r#"{"type": "bytes"}"#)], message: "" }, "b'\\0\\xff'");
    write(broker, &topic, &bytes.serialize(Some(&registry), &topic, &[value]));
    write_json(&dir, broker, &topic, &keys, &["\"AP8=\""]).ok();
    bytes.expect(broker, Some(&registry), &topic, &[value; 2]);
    assert_eq!(read_json(&dir, broker, &topic, &keys).0, ["\"AP8=\""; 2]);
}

#[test]
fn steps_read_times_and_decimals_with_no_setting() {
    let (broker, registry) = (or_skip!(broker()), Registry::start());
    let from = filled(broker, 1, &ORDER.serialize(Some(&registry), "any", &[PYTHON, PYTHON]));
    let keys = format!("{BOUNDED}, {}, event_time = {{ field = 'at' }}", registry.keys("avro"));
    let sum = "{ id = 'sum', key_by = { field = 'state' }, window = { tumbling = '1m' }, reduce = 'sum', field = 'price' }";
    let dir =
        job(OFF, &[&source(broker, &from, &keys), sum, "{ sink = 'stdout', format = 'jsonl' }"]);
    let output = dir.wasmill(&["run", "job.toml", "-p", "2", "--workers", "2"]).ok().stdout;
    assert!(output.contains(r#""value":-24691357802469135780.20,"#), "{output}");
    assert!(output.contains(r#""window_start":1772618400000,"#), "{output}");
}

#[test]
fn a_schema_may_change_in_mid_topic_and_a_reader_schema_hides_that() {
    let (broker, registry, dir) = (or_skip!(broker()), Registry::start(), Scratch::default());
    let version = |name: &str, fields: &str| {
        format!("{{'type': 'record', 'name': '{name}', 'fields': [{fields}]}}").replace('\'', "\"")
    };
    let kind =
        |symbols| format!("{{'name': 'kind', 'type': {{'type': 'enum', 'name': 'K', {symbols}}}}}");
    let (ab, a) = (kind("'symbols': ['A', 'B']"), kind("'symbols': ['Z', 'A'], 'default': 'Z'"));
    let old = version(
        "User",
        &format!("{{'name': 'n', 'type': 'int'}}, {{'name': 'fax', 'type': 'string'}}, {ab}"),
    );
    let new = version(
        "User",
        &format!(
            "{ab}, {{'name': 'id', 'type': ['null', 'long']}}, {{'name': 'tag', 'type': 'string'}}"
        ),
    );
    let reader = version(
        "User",
        &format!(
            "{{'name': 'id', 'aliases': ['n'], 'type': 'long'}}, {a}, {{'name': 'tag', 'type': ['string', 'null'], 'default': '-'}}"
        ),
    );
    let from = broker.topic(1);
    for (schema, value) in [
        (&old, "{'n': 1, 'fax': 'f', 'kind': 'B'}"),
        (&new, "{'id': 2, 'tag': 't', 'kind': 'A'}"),
        (&old, "{'n': 3, 'fax': '', 'kind': 'A'}"),
        (&new, "{'id': None, 'tag': 't', 'kind': 'A'}"),
        (&version("User", "{'name': 'id', 'type': 'long'}"), "{'id': 5}"),
        (&version("Shop", &ab), "{'kind': 'A'}"),
    ] {
        let schema = Schema { files: &[("", schema)], message: "" };
        write(broker, &from, &schema.serialize(Some(&registry), &from, &[value]));
    }
    let (values, causes) = read_json(&dir, broker, &from, &registry.keys("avro"));
    assert_eq!(
        values[..2],
        [r#"{"n":1,"fax":"f","kind":"B"}"#, r#"{"kind":"A","id":2,"tag":"t"}"#]
    );
    assert_eq!((values.len(), causes.len()), (6, 0));

    dir.write("user.avsc", reader);
    let (values, causes) =
        read_json(&dir, broker, &from, &(registry.keys("avro") + ", schema = 'user.avsc'"));
    let expected = [
        r#"{"id":1,"kind":"Z","tag":"-"}"#,
        r#"{"kind":"A","id":2,"tag":"t"}"#,
        r#"{"id":3,"kind":"A","tag":"-"}"#,
    ];
    assert_eq!(values, expected);
    assert_causes(&causes, &["at /id, it was written as null", "no `kind`", "written as Shop"]);
}

#[test]
fn references_are_followed_and_a_sink_takes_the_latest_version() {
    let (broker, registry, dir) = (or_skip!(broker()), Registry::start(), Scratch::default());
    let files = [
        ("a.Unit", r#"{"type": "enum", "name": "a.Unit", "symbols": ["KG"]}"#),
        (
            "b.Weight",
            r#"{"type": "record", "name": "b.Weight", "fields": [{"name": "unit", "type": "a.Unit"}]}"#,
        ),
        (
            "",
            r#"{"type": "record", "name": "Parcel", "fields": [{"name": "weight", "type": ["null", "b.Weight"]}]}"#,
        ),
    ];
    let (parcel, json) = (Schema { files: &files, message: "" }, r#"{"weight":{"unit":"KG"}}"#);
    let (topic, keys) = (broker.topic(1), registry.keys("avro"));
    let advice = [&*format!("no schema under subject `{topic}-value`"), "add `schema = \"FILE\"`"];
    write_json(&dir, broker, &topic, &keys, &[]).fails(1, &advice);

    COUNT.serialize(Some(&registry), &topic, &["{'n': 1}"]);
    write(broker, &topic, &parcel.serialize(Some(&registry), &topic, &[json]));
    assert_causes(
        &causes(&write_json(&dir, broker, &topic, &keys, &[r#"{"n":1}"#, json]).ok()),
        &["/n"],
    );
    parcel.expect(broker, Some(&registry), &topic, &[json, json]);
    assert_eq!(read_json(&dir, broker, &topic, &keys).0, [json, json]);
}

#[test]
fn a_value_that_cannot_be_read_fails_alone() {
    let (broker, registry, dir) = (or_skip!(broker()), Registry::start(), Scratch::default());
    let good = COUNT.serialize(Some(&registry), "any", &["{'n': 1}"]).remove(0);
    let other = Schema { files: &[("m.proto", "syntax = 'proto3'; message M {}")], message: "M" };
    let other = other.serialize(Some(&registry), "other", &[""]).remove(0);
    let bad: [&[u8]; 6] = [
        b"",
        br#"{"n":1}"#,
        &[0, 0, 0, 0, 1],
        &[0, 0, 0, 0, 1, 2, 2],
        &[0, 0, 0, 0, 9, 2],
        &[0, 255, 0, 0, 0],
    ];
    let from = filled(broker, 1, &[&bad.map(binary)[..], &[other, good.clone()]].concat());
    let (values, causes) = read_json(&dir, broker, &from, &registry.keys("avro"));
    assert_eq!(values, [r#"{"n":1}"#]);
    let [unframed, unknown] = ["does not begin with", "has no schema"];
    assert_causes(
        &causes,
        &[unframed, unframed, "too soon", "left over", unknown, unknown, "it is PROTOBUF"],
    );

    COUNT.save(&dir);
    let from = filled(broker, 1, &[good]);
    for keys in ["format = 'text'", "format = 'jsonl'", "format = 'avro', schema = 'count.avsc'"] {
        assert_causes(
            &read_json(&dir, broker, &from, keys).1,
            &["begins with a schema registry's id"],
        );
    }
}

#[test]
fn a_record_that_does_not_fit_fails_alone_or_fails_the_job() {
    let (broker, registry) = (or_skip!(broker()), Registry::start());
    let lines = [r#"{"n":1}"#, r#"{"n":2,"m":0}"#, r#"{"n":3000000000}"#, r#"{"n":4}"#];
    let keys = registry.keys("avro") + ", schema = 'count.avsc'";
    for top in [OFF, ON] {
        let to = broker.topic(1);
        let steps = [
            "{ id = 'in', source = 'file', path = 'in.jsonl' }",
            &sink(broker, &to, &keys),
            SINK_ERRORS,
        ];
        let dir = job(top, &steps[..2]);
        COUNT.save(&dir);
        dir.write("in.jsonl", lines.join("\n"));
        if top == ON {
            dir.wasmill(RUN).fails(1, &["at /m, `Count` has no such field", "in.jsonl:2"]);
        }
        write_job(&dir, top, &steps);
        assert_causes(&causes(&dir.wasmill(RUN).ok()), &["at /m", "out of range"]);
        COUNT.expect(broker, Some(&registry), &to, &[lines[0], lines[3]]);
    }
}
