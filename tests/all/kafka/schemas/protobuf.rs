//! Protobuf in both directions.

use wasmill_tests::Scratch;

use super::confluent::{Registry, Schema, binary, broker};
use super::*;
use crate::kafka::topics::*;

const FILES: &[(&str, &str)] = &[
    ("shop/unit.proto", "syntax = 'proto3'; package shop; enum Unit { PIECE = 0; KG = 1; }"),
    (
        "shop/item.proto",
        "syntax = 'proto3'; package shop; import 'shop/unit.proto';
        message Item { string name = 1; Unit unit = 2; }",
    ),
    (
        "shop/order.proto",
        "syntax = 'proto3'; package shop; import 'shop/item.proto';
        import 'google/protobuf/timestamp.proto'; import 'google/type/money.proto';
        message Order {
            uint64 order_id = 1; repeated Item items = 2; map<string, sint32> counts = 3;
            google.protobuf.Timestamp at = 4; google.type.Money price = 5; bytes raw = 6;
            oneof paid_by { string card = 7; bool cash = 8; }
            message Note { string text = 1; }
        }
        message Refund { int32 amount = 1; }",
    ),
];
const ORDER: Schema<'_> = Schema { files: FILES, message: "shop.Order" };
const TEXT: [&str; 2] = [
    "order_id: 18446744073709551615 items { name: 'é' unit: KG } items {} counts { key: 'a' value: -1 } \
     at { seconds: 1772618400 nanos: 250000000 } price { units: 5 } raw: '\\000\\377' cash: false",
    "",
];
const JSON: [&str; 2] = [
    r#"{"order_id":18446744073709551615,"items":[{"name":"é","unit":"KG"},{"name":"","unit":"PIECE"}],"counts":{"a":-1},"at":"2026-03-04T10:00:00.250Z","price":{"currency_code":"","units":5,"nanos":0},"raw":"AP8=","card":null,"cash":false}"#,
    r#"{"order_id":0,"items":[],"counts":{},"at":null,"price":null,"raw":"","card":null,"cash":null}"#,
];

#[test]
fn framed_and_bare_values_are_read() {
    let (broker, dir) = (or_skip!(broker()), Scratch::default());
    let [as_text, compiled] = [(); 2].map(|()| Registry::start());
    compiled.set("verbatim", true);
    ORDER.save(&dir);
    let bare = "format = 'protobuf', schema = 'shop/order.proto', message = 'Order'";
    for registry in [Some(&as_text), Some(&compiled), None] {
        let from = filled(broker, 1, &ORDER.serialize(registry, "any", &TEXT));
        let keys = registry.map_or(bare.into(), |registry| registry.keys("protobuf"));
        assert_eq!(read_json(&dir, broker, &from, &keys), (JSON.map(String::from).into(), vec![]));
    }
}

#[test]
fn a_sink_registers_its_file_with_the_imports_or_takes_the_latest() {
    let (broker, registry, dir) = (or_skip!(broker()), Registry::start(), Scratch::default());
    ORDER.save(&dir);
    let (to, keys, file) =
        (broker.topic(1), registry.keys("protobuf"), "schema = 'shop/order.proto'");
    let run =
        write_json(&dir, broker, &to, &format!("{keys}, {file}"), &[JSON[0], r#"{"amount":1}"#]);
    assert_causes(&causes(&run.ok()), &["at /amount, `shop.Order` has no such field"]);
    write_json(&dir, broker, &to, &keys, &["{}"]).ok();
    ORDER.expect(broker, Some(&registry), &to, &TEXT);

    let to = broker.topic(1);
    write_json(&dir, broker, &to, &format!("format = 'protobuf', {file}"), &JSON).ok();
    ORDER.expect(broker, None, &to, &TEXT);
}

#[test]
fn message_indexes_are_those_of_confluent() {
    let (broker, registry, dir) = (or_skip!(broker()), Registry::start(), Scratch::default());
    let (topic, keys) = (broker.topic(1), registry.keys("protobuf"));
    let cases = [
        ("shop.Refund", "amount: 3", r#"{"amount":3}"#),
        ("shop.Order.Note", "text: 'x'", r#"{"text":"x"}"#),
    ];
    for (message, text, json) in cases {
        let theirs = Schema { message, ..ORDER }.serialize(Some(&registry), &topic, &[text]);
        write_json(&dir, broker, &topic, &format!("{keys}, message = '{message}'"), &[json]).ok();
        assert_eq!(read(broker, &topic).pop().unwrap().value, theirs[0].value);
    }
    let header = read(broker, &topic).remove(0).value.unwrap()[..5].to_vec();
    let bad: [&[u8]; 2] = [&[2, 18], &[0xfe, 0xff, 0xff, 0x7f]];
    write(broker, &topic, &bad.map(|indexes| binary([&header, indexes].concat())));

    let (values, causes) = read_json(&dir, broker, &topic, &keys);
    assert_eq!(values, cases.map(|case| case.2));
    assert_causes(&causes, &["no message at its indexes", "malformed"]);
    let (values, causes) = read_json(&dir, broker, &topic, &(keys + ", message = 'Note'"));
    assert_eq!(values, [cases[1].2]);
    assert_causes(&causes[..1], &["it is a `shop.Refund`"]);
}

#[test]
fn a_schema_may_change_in_mid_topic_and_a_reader_schema_hides_that() {
    let (broker, registry, dir) = (or_skip!(broker()), Registry::start(), Scratch::default());
    let (from, keys) = (broker.topic(1), registry.keys("protobuf"));
    let file = |message, fields| format!("syntax = 'proto3'; message {message} {{ {fields} }}");
    for (message, fields, value) in [
        ("User", "int32 n = 1; string fax = 2;", "n: 1 fax: 'f'"),
        ("User", "int64 id = 1; bool vip = 3;", "id: 2 vip: true"),
        ("Shop", "int64 id = 1;", "id: 3"),
        ("User", "sint64 id = 1;", "id: 4"),
    ] {
        let schema = Schema { files: &[("m.proto", &file(message, fields))], message };
        write(broker, &from, &schema.serialize(Some(&registry), &from, &[value]));
    }
    let as_written =
        [r#"{"n":1,"fax":"f"}"#, r#"{"id":2,"vip":true}"#, r#"{"id":3}"#, r#"{"id":4}"#];
    assert_eq!(read_json(&dir, broker, &from, &keys).0, as_written);
    dir.write("user.proto", file("User", "int64 id = 1; bool vip = 3;"));
    let (values, causes) = read_json(&dir, broker, &from, &(keys + ", schema = 'user.proto'"));
    assert_eq!(values, [r#"{"id":1,"vip":false}"#, as_written[1]]);
    assert_causes(
        &causes,
        &["it is a `Shop`, which the `schema` lacks", "`id` of `User` was written as another type"],
    );
}
