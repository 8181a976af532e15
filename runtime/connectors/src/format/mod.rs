//! Records as bytes, in both directions. `docs/reference/formats.md` has the rules.

mod column_check;
mod decode;
mod encode;
pub(crate) mod parquet;
#[cfg(test)]
mod properties;
mod settings;
mod table;

use std::path::Path;

pub use decode::text_of;
pub(crate) use decode::{
    Bookmark, Compression, DecodeStatus, Decoder, Decompressor, Input, Output, SAMPLE, Signature,
};
pub(crate) use encode::Encoder;
pub use encode::Encoding;
pub use settings::{Format, Reading, Writing};
pub(crate) use table::{Table, zone};

/// A file's ending in small letters, and whether one like `.gz` follows it.
pub(crate) fn ending(path: &str) -> (String, bool) {
    let path = path.to_lowercase();
    let inner = Compression::ENDINGS.iter().find_map(|ending| path.strip_suffix(ending));
    let ending = Path::new(inner.unwrap_or(&path)).extension().unwrap_or_default();
    (ending.to_string_lossy().into_owned(), inner.is_some())
}

impl Format {
    /// The format that a file's ending suggests.
    pub(crate) fn of_path(path: &str) -> Format {
        match &*ending(path).0 {
            "jsonl" | "ndjson" | "json" => Format::Jsonl,
            "csv" | "tsv" => Format::Csv,
            "parquet" | "parq" | "pq" => Format::Parquet,
            _ => Format::Text,
        }
    }

    pub(crate) fn value_type(self) -> wasmill_abi::ValueType {
        match self {
            Format::Text => wasmill_abi::ValueType::Text,
            Format::Jsonl | Format::Csv | Format::Parquet => wasmill_abi::ValueType::Json,
            Format::Avro | Format::Protobuf => wasmill_abi::ValueType::Json,
            Format::Bytes => wasmill_abi::ValueType::Bytes,
        }
    }
}
