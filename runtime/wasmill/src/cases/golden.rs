//! A case's input and expected output in files of their own.

use std::path::Path;

use wasmill_abi::{Frame, Frames, ValueType};
use wasmill_connectors::Encoding;
use wasmill_engine::fault::Origins;
use wasmill_engine::harness::read_source;
use wasmill_sandbox::escape_controls;

use super::compare;
use crate::harness::parse_json;
use crate::{Format, Source};

const MARK: &[u8] = "\u{feff}".as_bytes();

/// The frames of a file's records, as a job's `file` source reads them, and their type.
pub fn read(
    path: &Path,
    format: Option<Format>,
    max_record: usize,
    origins: &Origins,
) -> Result<(Vec<u8>, ValueType), String> {
    let (dir, name) =
        (path.parent().unwrap_or(Path::new("")), path.file_name().unwrap_or_default());
    let source = Source::file(&name.to_string_lossy()).relative_to(dir);
    let (source, mut frames) =
        (format.into_iter().fold(source, Source::format).connector(), Vec::new());
    let read = read_source(&*source, max_record, origins, |batch| {
        frames.extend_from_slice(batch);
        Ok(())
    });
    read.map(|()| (frames, source.spec().value_type)).map_err(|error| match error {
        wasmill_engine::Error::Record(fault) => format!("{fault:#}"),
        error => error.to_string(),
    })
}

/// Output as a sink writes it: JSON Lines if the file's ending says so, and else text.
pub struct Golden {
    text: Vec<u8>,
    format: Format,
}

impl Golden {
    pub fn new(path: &Path, frames: &[u8], value_type: ValueType) -> Self {
        let ending = path.extension().map(|ending| ending.to_string_lossy().to_lowercase());
        let is_json = matches!(ending.as_deref(), Some("jsonl" | "ndjson" | "json"));
        let (format, mut text) = (if is_json { Format::Jsonl } else { Format::Text }, Vec::new());
        Encoding { format, envelope: true }.encode(frames, value_type, &mut text);
        Golden { text, format }
    }

    pub fn write(&self, path: &Path) -> Result<(), String> {
        let dir = path.parent().map_or(Ok(()), std::fs::create_dir_all);
        // A reader drops one byte order mark, which must not be the output's own.
        let mark = if self.text.starts_with(MARK) { MARK } else { &[] };
        let written = dir.and_then(|()| std::fs::write(path, [mark, &self.text].concat()));
        written.map_err(|error| format!("cannot write {}: {error}", path.display()))
    }

    /// How it differs from the file, if it does.
    pub fn diff(&self, path: &Path, any_order: bool) -> Result<Option<String>, String> {
        let (frames, _) = read(path, Some(Format::Text), 1 << 30, &Origins::default())?;
        let expected =
            Frames::new(&frames).filter(Frame::is_record).filter_map(|line| line.value());
        let mut expected = self.lines(expected);
        let mut actual = self.lines(
            self.text.split_inclusive(|byte| *byte == b'\n').map(|line| &line[..line.len() - 1]),
        );
        if any_order {
            expected.sort();
            actual.sort();
        }
        for (expected, actual) in expected.iter_mut().zip(&actual) {
            if self.is_same(expected, actual) {
                expected.clone_from(actual);
            }
        }
        Ok((expected != actual).then(|| {
            let show = |lines: Vec<String>| -> Vec<_> {
                let show = |line: &String| {
                    line.split('\t').map(escape_controls).collect::<Vec<_>>().join("\t")
                };
                lines.iter().map(show).collect()
            };
            compare::lines(&show(expected), &show(actual))
        }))
    }

    /// Languages space and order JSON differently, so each line of it is written anew.
    fn lines<'a>(&self, lines: impl Iterator<Item = &'a [u8]>) -> Vec<String> {
        let is_json = self.format == Format::Jsonl;
        let line = |line: &[u8]| match serde_json::from_slice::<serde_json::Value>(line) {
            Ok(json) if is_json && keeps_digits(line) => json.to_string(),
            _ => String::from_utf8_lossy(line).into(),
        };
        lines.filter(|line| !(is_json && line.trim_ascii().is_empty())).map(line).collect()
    }

    fn is_same(&self, a: &str, b: &str) -> bool {
        let parse = |line: &str| {
            serde_json::from_str(line)
                .ok()
                .filter(|_| self.format == Format::Jsonl && keeps_digits(line.as_bytes()))
        };
        a != b && parse(a).zip(parse(b)).is_some_and(|(a, b)| compare::is_same(&a, &b))
    }
}

/// Whether parsing loses none, as it would of an exact sum with more digits than a float has.
fn keeps_digits(json: &[u8]) -> bool {
    let numbers = json.split(|byte| !byte.is_ascii_digit() && *byte != b'.');
    numbers.filter(|number| number.len() > 18).all(|number| parse_json(number).is_some())
}
