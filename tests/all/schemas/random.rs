//! Random values against the libraries' own codecs, and random damage to them.

use apache_avro::Schema;
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value as Avro;
use apache_avro::writer::datum::GenericDatumWriter;
use fastrand::Rng;
use prost_reflect::prost::Message as _;
use prost_reflect::{DynamicMessage, Kind, MessageDescriptor, Value as Proto};
use wasmill::Format;
use wasmill_tests::Scratch;

use super::Codec;
use crate::checkpoints::rig::seed;

const AVRO: &str = r#"{"type": "record", "name": "Tree", "fields": [
    {"name": "scalar", "type": ["null", "boolean", "long", "double", "string"]},
    {"name": "int", "type": "int"}, {"name": "float", "type": "float"}, {"name": "bytes", "type": "bytes"},
    {"name": "at", "type": {"type": "long", "logicalType": "timestamp-nanos"}},
    {"name": "day", "type": {"type": "int", "logicalType": "date"}},
    {"name": "sum", "type": {"type": "bytes", "logicalType": "decimal", "precision": 40, "scale": 3}},
    {"name": "kind", "type": {"type": "enum", "name": "Kind", "symbols": ["A", "B"]}},
    {"name": "named", "type": {"type": "map", "values": "long"}},
    {"name": "children", "type": {"type": "array", "items": "Tree"}}]}"#;

const PROTO: &str = "syntax = 'proto3'; enum E { A = 0; B = -1; }
    message Tree {
        double a = 1; float b = 2; int32 c = 3; int64 d = 4; uint32 e = 5; uint64 f = 6; sint32 g = 7;
        sint64 h = 8; fixed32 i = 9; fixed64 j = 10; sfixed32 k = 11; sfixed64 l = 12; bool m = 13;
        string n = 14; bytes o = 15; E p = 16; optional int32 q = 17; repeated sint64 r = 18;
        repeated float s = 19 [packed = false]; repeated string t = 20; map<int32, string> u = 21;
        Tree left = 22; repeated Tree children = 23; oneof one { Tree v = 24; int32 w = 25; }
    }";

fn number(rng: &mut Rng) -> i64 {
    rng.i64(..) >> rng.u32(..64)
}

fn float(rng: &mut Rng) -> f64 {
    number(rng) as f64 / 10_f64.powi(rng.i32(-9..30))
}

fn text(rng: &mut Rng) -> String {
    let len = [3, 200][usize::from(rng.u8(..9) == 0)];
    (0..rng.usize(..len))
        .map(|_| rng.choice(['a', '"', '\\', '\n', 'é', '🦀', '}']).unwrap())
        .collect()
}

/// A value, and the text of its decimal.
fn avro_tree(rng: &mut Rng, depth: usize) -> (Avro, String) {
    let scalars = [
        Avro::Null,
        Avro::Boolean(rng.bool()),
        Avro::Long(number(rng)),
        Avro::Double(float(rng)),
        Avro::String(text(rng)),
    ];
    let (branch, kind, sum) = (rng.usize(..5), rng.usize(..2), rng.i128(..) >> rng.u32(..128));
    let children = (0..rng.usize(..=depth)).map(|_| avro_tree(rng, depth - 1).0).collect();
    let fields = [
        ("scalar", Avro::Union(branch as u32, Box::new(scalars[branch].clone()))),
        ("int", Avro::Int(number(rng) as i32)),
        ("float", Avro::Float(float(rng) as f32)),
        ("bytes", Avro::Bytes(text(rng).into())),
        ("at", Avro::TimestampNanos(number(rng))),
        ("day", Avro::Date(number(rng) as i32)),
        ("sum", Avro::Decimal(apache_avro::Decimal::new(sum.to_be_bytes()).unwrap())),
        ("kind", Avro::Enum(kind as u32, ["A", "B"][kind].into())),
        ("named", Avro::Map((0..rng.u8(..3)).map(|_| (text(rng), number(rng).into())).collect())),
        ("children", Avro::Array(children)),
    ];
    let (sign, size) = (if sum < 0 { "-" } else { "" }, sum.unsigned_abs());
    let record = Avro::Record(fields.map(|(name, value)| (name.to_owned(), value)).into());
    (record, format!("\"sum\":{sign}{}.{:03},", size / 1000, size % 1000))
}

fn proto_value(rng: &mut Rng, kind: &Kind, depth: usize) -> Proto {
    match kind {
        Kind::Double => Proto::F64(float(rng)),
        Kind::Float => Proto::F32(float(rng) as f32),
        Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => Proto::I32(number(rng) as i32),
        Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 => Proto::I64(number(rng)),
        Kind::Uint32 | Kind::Fixed32 => Proto::U32(number(rng) as u32),
        Kind::Uint64 | Kind::Fixed64 => Proto::U64(number(rng) as u64),
        Kind::Bool => Proto::Bool(rng.bool()),
        Kind::String => Proto::String(text(rng)),
        Kind::Bytes => Proto::Bytes(text(rng).into()),
        Kind::Enum(_) => Proto::EnumNumber(rng.i32(-1..2)),
        Kind::Message(of) => Proto::Message(proto_tree(rng, of, depth - 1)),
    }
}

fn proto_tree(rng: &mut Rng, of: &MessageDescriptor, depth: usize) -> DynamicMessage {
    let mut message = DynamicMessage::new(of.clone());
    for field in of.fields() {
        let (kind, count) = (field.kind(), rng.usize(..3));
        let value = if rng.bool() || depth == 0 && kind.as_message().is_some() {
            continue;
        } else if field.is_map() {
            let entry = |_| (prost_reflect::MapKey::I32(rng.i32(-1..2)), Proto::String(text(rng)));
            Proto::Map((0..count).map(entry).collect())
        } else if field.is_list() {
            Proto::List((0..count).map(|_| proto_value(rng, &kind, depth)).collect())
        } else {
            proto_value(rng, &kind, depth)
        };
        message.set_field(&field, value);
    }
    message
}

/// Whatever is made of a damaged value must be JSON, and damaged JSON must not panic.
fn damage(rng: &mut Rng, codec: &mut Codec, value: &[u8], json: &str) {
    for _ in 0..5 {
        let [mut value, mut json] = [value.to_vec(), json.into()];
        for bytes in [&mut value, &mut json].into_iter().filter(|bytes| !bytes.is_empty()) {
            let at = rng.usize(..bytes.len());
            match rng.u8(..4) {
                0 => bytes.truncate(at),
                1 => bytes.insert(at, rng.choice(*b"-.e09 \"").unwrap()),
                2 => rng.fill(&mut bytes[at..]),
                _ => bytes[at] = rng.u8(..),
            }
        }
        if let Ok(made) = codec.decode(&value) {
            assert!(serde_json::from_str::<serde::de::IgnoredAny>(&made).is_ok(), "{made}");
        }
        if let Ok(made) = codec.encode(&String::from_utf8_lossy(&json)) {
            codec.decode(&made).unwrap();
        }
    }
}

#[test]
fn avro_survives_a_trip_through_json() {
    let (schema, mut rng) = (Schema::parse_str(AVRO).unwrap(), Rng::with_seed(seed()));
    let writer = GenericDatumWriter::builder(&schema).build().unwrap();
    let reader = GenericDatumReader::builder(&schema).build().unwrap();
    let mut codec = Codec::new(Format::Avro, AVRO, true);
    for _ in 0..500 {
        let (tree, sum) = avro_tree(&mut rng, 2);
        let value = writer.write_value_to_vec(tree.clone()).unwrap();
        let json = codec.decode(&value).unwrap();
        assert!(json.contains(&sum), "{json} lacks {sum}");
        match codec.encode(&json) {
            Ok(copy) => assert_eq!(reader.read_value(&mut &copy[..]).unwrap(), tree, "{json}"),
            Err(why) => panic!("{json}: {why}"),
        }
        damage(&mut rng, &mut codec, &value, &json);
    }
}

#[test]
fn protobuf_survives_a_trip_through_json_and_merges_as_others_do() {
    let (dir, mut rng) = (Scratch::default(), Rng::with_seed(seed()));
    dir.write("tree.proto", PROTO);
    let mut compiler = protox::Compiler::new([dir.path("")]).unwrap();
    let pool = compiler.open_file("tree.proto").unwrap().descriptor_pool();
    let of = pool.get_message_by_name("Tree").unwrap();
    let mut codec = Codec::new(Format::Protobuf, PROTO, false);
    for _ in 0..300 {
        // Messages that follow one another are merged into one.
        let parts = (0..rng.u8(1..4)).flat_map(|_| proto_tree(&mut rng, &of, 2).encode_to_vec());
        let value: Vec<_> = parts.collect();
        let json = codec.decode(&value).unwrap();
        let tree = DynamicMessage::decode(of.clone(), &value[..]).unwrap();
        let copy = DynamicMessage::decode(of.clone(), &codec.encode(&json).unwrap()[..]).unwrap();
        let as_json = |message| serde_json::to_value(message).unwrap();
        assert_eq!(as_json(&copy), as_json(&tree), "{json}");
        let from_json = DynamicMessage::deserialize(
            of.clone(),
            serde_json::from_str::<serde_json::Value>(&json).unwrap(),
        );
        assert_eq!(as_json(&from_json.unwrap()), as_json(&tree), "{json}");
        damage(&mut rng, &mut codec, &value, &json);
    }
}
