//! Records of each type, with the corners that an SDK's codec may miss.

use wasmill_abi::attr::{Header, Window};
use wasmill_abi::{Parts, ValueType};

pub const KEY: &[u8] = "clé".as_bytes();

pub fn frame(parts: Parts<'_>) -> Vec<u8> {
    let mut frame = Vec::new();
    parts.write(&mut frame);
    frame
}

pub fn values(value_type: ValueType) -> Vec<Vec<u8>> {
    let texts = |texts: &[&str]| texts.iter().map(|text| text.as_bytes().to_vec()).collect();
    let long = "word ".repeat(60);
    match value_type {
        ValueType::I64 => [1, 2, -3, 0, 1 << 40].map(|n: i64| n.to_le_bytes().into()).into(),
        ValueType::F64 => [1.0, 2.5, -3.0, 0.0, 1e100].map(|n: f64| n.to_le_bytes().into()).into(),
        ValueType::Text => texts(&["to be or not", "", "12", "0", "naïve 東京 🦀", "{}", &long]),
        ValueType::Bytes => {
            [texts(&["to be", "", "12", &long]), vec![vec![0xFF, 0, 0x80]]].concat()
        }
        // Text can be read as JSON, and need not be any.
        ValueType::Json => texts(&[
            "{}",
            r#"{"user":"é","amount":1,"ts":1000,"text":"to be"}"#,
            "{",
            "[1, 2]",
            "12",
            "\"text\"",
        ]),
    }
}

/// One record of each value and a null one, with and without a timestamp and attributes.
pub fn records(value_type: ValueType) -> Vec<Vec<u8>> {
    let mut attrs = Vec::new();
    Window { start: 0, end: 1000, firing: 0 }.write(&mut attrs);
    Header { name: b"name", value: Some(b"value") }.write(&mut attrs);
    Header { name: b"none", value: None }.write(&mut attrs);
    let mut values: Vec<_> = values(value_type).into_iter().map(Some).collect();
    values.insert(2, None);
    let record = |(n, value): (usize, &Option<Vec<u8>>)| {
        let (time, attrs) =
            ((n % 3 != 2).then_some(999), if n % 2 == 1 { &attrs[..] } else { &[] });
        frame(Parts { value: value.as_deref(), time, attrs, ..Parts::record(&[]).with_key(KEY) })
    };
    values.iter().enumerate().map(record).collect()
}
