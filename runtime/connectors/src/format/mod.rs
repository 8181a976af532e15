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
    /// The format that a file's ending suggests, or why reading or writing lines would be wrong.
    pub(crate) fn of_path(path: &str) -> Result<Format, String> {
        let ending =
            Path::new(path).extension().map(|ending| ending.to_string_lossy().to_lowercase());
        match ending.as_deref() {
            Some("jsonl" | "ndjson" | "json") => Ok(Format::Jsonl),
            Some("csv") => Err(format!(
                "{path} is CSV, which is not supported; `format = \"text\"` takes it as plain lines"
            )),
            Some("gz") => Err(format!(
                "{path} is compressed, which is not supported; use gzip on standard input or output"
            )),
            _ => Ok(Format::Text),
        }
    }

    pub(crate) fn value_type(self) -> ValueType {
        match self {
            Format::Text => ValueType::Text,
            Format::Jsonl => ValueType::Json,
        }
    }
}
