//! The decoder of text, JSON and CSV: it never panics, and neither chunks nor a resume change its
//! rows. The input is five bytes of settings, and a file.

#![no_main]
#![allow(
    dead_code,
    unused_imports,
    reason = "the target uses only the reading half of these files"
)]

// This crate stands in for the two that the decoder draws on, which would build wasmtime.
extern crate self as wasmill_engine;
extern crate self as wasmill_sandbox;

#[path = "../../runtime/connectors/src/format"]
mod format {
    pub mod decode;
    pub mod settings;
    pub mod properties {
        pub mod harness;
    }
}

use format::properties::harness::Case;
use format::settings::{Format, Reading};
use wasmill_fuzz::{Size, as_utf8};

mod value {
    pub use wasmill_fuzz::field::*;
    pub use wasmill_fuzz::spelling::*;
    pub use wasmill_fuzz::{walk, words};

    pub const UNGROUPED: u8 = b'#';
}

mod connector {
    pub type Check = Result<(), (&'static str, String)>;
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("{0}")]
    Refused(String),
}

type Result<T = (), E = Error> = std::result::Result<T, E>;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&[kind, keys, dialect, pause, chunks], bytes)) = input.split_first_chunk() else {
        return;
    };
    let [kind, keys, dialect, pause, chunks] =
        [kind, keys, dialect, pause, chunks].map(usize::from);
    let header = [None, None, Some(0), Some(2)][keys % 4];
    let settings = Reading {
        header,
        columns: (header == Some(0) || keys & 4 != 0).then(|| vec!["a".into(), "b".into()]),
        decimal: [None, None, Some('.'), Some(',')][keys / 8 % 4],
        delimiter: [None, None, Some(' '), Some(';')][keys / 32 % 4],
        encoding: [None, None, Some("utf-16le"), Some("shift_jis")][kind / 4 % 4].map(String::from),
        numbers: None,
        quote: [None, None, Some(None), Some(Some('\''))][dialect % 4],
        escape: (dialect & 4 != 0).then_some('\\'),
        skip_totals: [None, None, Some(false), Some(true)][dialect / 8 % 4],
        skip_notes: [None, None, Some(false), Some(true)][dialect / 32 % 4],
        records: (dialect & 128 != 0 && kind % 4 == 1).then(|| "/a".into()),
    };
    let format = [Format::Text, Format::Jsonl, Format::Csv, Format::Csv][kind % 4];
    let max_record = [1, 12, 40, 999][kind / 16 % 4];
    let mut lengths = [1, 1 + chunks % 16].into_iter().cycle();
    Case { format, settings, max_record, bytes: bytes.to_vec(), pause }
        .check(chunks / 16, || lengths.next().unwrap_or(1));
});
