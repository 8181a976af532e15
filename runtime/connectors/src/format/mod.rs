//! Records as lines of bytes, in both directions.

mod encode;
mod lines;

use std::path::Path;

pub use encode::Encoding;
pub(crate) use lines::LineDecoder;
use wasmill_abi::ValueType;

/// How records are written in a file or a stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// A line of UTF-8 text for each record.
    #[default]
    Text,
    /// A line of JSON for each record.
    Jsonl,
}

impl Format {
    /// The format that a file's ending suggests.
    pub(crate) fn of_path(path: &Path) -> Format {
        let ending = path.extension().map(|ending| ending.to_string_lossy().to_lowercase());
        match ending.as_deref() {
            Some("jsonl" | "ndjson" | "json") => Format::Jsonl,
            _ => Format::Text,
        }
    }

    pub(crate) fn value_type(self) -> ValueType {
        match self {
            Format::Text => ValueType::Text,
            Format::Jsonl => ValueType::Json,
        }
    }
}
