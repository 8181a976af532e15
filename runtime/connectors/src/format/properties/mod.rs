//! Seeded properties of the decoder and the CSV writer.

mod harness;

use std::io::Write;

use harness::Case;
use serde_json::{Map, Value};
use wasmill_abi::{Parts, ValueType};

use super::{Encoder, Encoding, Format, Reading, Writing};

struct Rng(u64);

impl Rng {
    fn below(&mut self, bound: usize) -> usize {
        self.0 += 1;
        xxhash_rust::xxh3::xxh3_64(&self.0.to_le_bytes()) as usize % bound
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    fn text(&mut self, pieces: &[&str], most: usize) -> String {
        (0..self.below(most + 1)).map(|_| self.pick(pieces)).collect()
    }
}

const CELL: &[&str] = &["a", "07", "é", "😀", " ", ",", ";", "\t", "\"", "\n", "\r\n", "\\", "\0"];
const NAMES: [&str; 4] = ["shop", "Größe", "a \"b\"", "x;y"];

fn objects(rng: &mut Rng, count: usize) -> Vec<Value> {
    let names = &NAMES[..1 + rng.below(NAMES.len())];
    // A row of empty cells is a blank row, so the first cell has a letter.
    let mut cell = |(at, name): (usize, &&str)| {
        (name.to_string(), ("k".repeat(usize::from(at == 0)) + &rng.text(CELL, 4)).into())
    };
    (0..count)
        .map(|_| names.iter().enumerate().map(&mut cell).collect::<Map<_, _>>().into())
        .collect()
}

fn written(format: Format, settings: &Writing, values: &[Value]) -> String {
    let (mut frames, mut out) = (Vec::new(), Vec::new());
    values.iter().for_each(|value| Parts::record(value.to_string().as_bytes()).write(&mut frames));
    Encoder::new(Encoding { format, envelope: false }, settings, None, false)
        .encode(&frames, ValueType::Json, &mut out)
        .unwrap();
    String::from_utf8(out).unwrap()
}

/// `text` in one of the encodings that need no setting, and perhaps in several gzip members.
fn saved(rng: &mut Rng, text: &str) -> Vec<u8> {
    let marked = format!("\u{feff}{text}");
    let bytes = match rng.below(5) {
        0 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        1 => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        2 => marked.into_bytes(),
        _ => text.as_bytes().to_vec(),
    };
    let member = |bytes: &[u8]| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    };
    let (first, second) = bytes.split_at(rng.below(bytes.len() + 1));
    if rng.below(4) == 0 { [member(first), member(second)].concat() } else { bytes }
}

#[test]
fn what_is_written_is_read_back_in_any_chunks_and_across_a_resume() {
    let rng = &mut Rng(1 << 32);
    for _ in 0..600 {
        let count = 1 + rng.below(8);
        let values = objects(rng, count);
        let delimiter = Some(rng.pick(&[',', ';', '\t', '|']));
        let (format, text) = match rng.below(5) {
            0 => (Format::Jsonl, written(Format::Jsonl, &Writing::default(), &values)),
            1 => (Format::Jsonl, serde_json::to_string_pretty(&values).unwrap()),
            2 => (Format::Jsonl, serde_json::to_string(&values).unwrap()),
            _ => (
                Format::Csv,
                written(Format::Csv, &Writing { delimiter, ..Writing::default() }, &values),
            ),
        };
        let case = Case {
            format,
            settings: Reading {
                quote: (format == Format::Csv).then_some(Some('"')),
                ..Reading::default()
            },
            max_record: 1 << 20,
            bytes: saved(rng, &text),
            pause: 0,
        };
        let outcome = case.check(rng.below(count + 1), || 1 + rng.below(9));
        let parse =
            |(_, row): &harness::Row| serde_json::from_str(row.as_ref().expect(&text)).unwrap();
        let found: Vec<Value> = outcome.rows.iter().map(parse).collect();
        assert_eq!((found, outcome.refusal), (values, None), "{text:?}");
    }
}

#[test]
fn another_csv_reader_finds_the_same_cells() {
    let rng = &mut Rng(2 << 32);
    for _ in 0..200 {
        let values = objects(rng, 4);
        let text = written(Format::Csv, &Writing::default(), &values);
        let (mut reader, mut rest, mut cells) =
            (csv_core::Reader::new(), text.as_bytes(), Vec::new());
        let mut cell = [0; 64];
        while let (csv_core::ReadFieldResult::Field { .. }, read, len) =
            reader.read_field(rest, &mut cell)
        {
            cells.push(Value::from(str::from_utf8(&cell[..len]).unwrap()));
            rest = &rest[read..];
        }
        let expected: Vec<_> =
            values.iter().flat_map(|value| value.as_object().unwrap().values().cloned()).collect();
        assert_eq!(cells[expected.len() / 4..], expected, "{text:?}");
    }
}

#[test]
fn broken_input_gives_the_same_rows_in_any_chunks_and_across_a_resume() {
    let rng = &mut Rng(3 << 32);
    let pieces = [
        CELL,
        &[
            "\n",
            "\r",
            "\u{feff}",
            "x,y\n",
            "{",
            "}",
            "[",
            "]",
            "{\"a\":1}",
            ":",
            "'",
            "# ",
            "\nTotal,1",
        ],
    ]
    .concat();
    let (mut records, mut failures) = (0, 0);
    for _ in 0..6000 {
        let starts = [
            (Format::Text, "a\n"),
            (Format::Jsonl, "1\n"),
            (Format::Jsonl, "[\n1,"),
            (Format::Jsonl, "{\"a\":[1,"),
            (Format::Csv, "x,y\n1,2\n"),
            (Format::Csv, "# a\n\n# b\r\nx,y\n1,2\n"),
            (Format::Csv, "x\ty\n1\t2\n"),
        ];
        let (format, start) = rng.pick(&starts);
        let text = [rng.pick(&[start, start, ""]), &rng.text(&pieces, 60)].concat();
        let mut bytes = saved(rng, &text);
        bytes.truncate(bytes.len().saturating_sub(rng.below(2)));
        let (max_record, pause) = (rng.pick(&[20, 40, 999]), rng.below(30));
        let settings = Reading {
            quote: rng.pick(&[None, None, Some(None), Some(Some('\''))]),
            escape: rng.pick(&[None, Some('\\')]),
            records: (format == Format::Jsonl && start.starts_with('{')).then(|| "a".into()),
            ..Reading::default()
        };
        let case = Case { format, settings, max_record, bytes, pause };
        let rows = case.check(rng.below(9), || 1 + rng.below(5)).rows;
        records += rows.iter().filter(|(_, row)| row.is_ok()).count();
        failures += rows.iter().filter(|(_, row)| row.is_err()).count();
    }
    assert!(records > 1000 && failures > 1000, "{records} records and {failures} failures");
}
