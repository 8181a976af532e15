//! A call's frames, its reply as text, and a state that counts its encodings.

use std::cell::Cell;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use wasmill_abi::{Frames, Parts, Tag};
use wasmill_udf::rt::Reply;

thread_local! {
    /// How often this test has decoded and encoded a [`Log`].
    pub static CODINGS: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

/// The values of the records so far, after any padding.
#[derive(Default)]
pub struct Log(pub String);

impl<'de> Deserialize<'de> for Log {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (decoded, encoded) = CODINGS.get();
        CODINGS.set((decoded + 1, encoded));
        String::deserialize(deserializer).map(Log)
    }
}

impl Serialize for Log {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (decoded, encoded) = CODINGS.get();
        CODINGS.set((decoded, encoded + 1));
        self.0.serialize(serializer)
    }
}

pub fn frame(tag: Tag, value: &[u8], time: Option<i64>) -> Vec<u8> {
    let mut bytes = Vec::new();
    Parts { time, ..Parts::new(tag, value) }.write(&mut bytes);
    bytes
}

/// A run whose state is an empty [`Log`] of `len` bytes, with a record for each letter.
pub fn run(len: usize, letters: &str) -> Vec<u8> {
    let state = format!("\"{}\"", " ".repeat(len - 2));
    [frame(Tag::STATE, state.as_bytes(), None), records(letters)].concat()
}

pub fn records(letters: &str) -> Vec<u8> {
    letters.bytes().flat_map(|letter| frame(Tag::RECORD, &[letter], None)).collect()
}

/// Each answer as its input's index, and the [`Log`] or the name of its tag.
pub fn answers(reply: &Reply) -> Vec<String> {
    let mut answers = Vec::new();
    for frame in Frames::new(reply.frames()) {
        let text = match frame.tag() {
            Tag::STATE => str::from_utf8(frame.value().unwrap()).unwrap().trim_matches(['"', ' ']),
            Tag::UNSAVED => "UNSAVED",
            Tag::ERROR => "ERROR",
            Tag::DEFER => "DEFER",
            Tag::TIMER => "TIMER",
            tag => panic!("unexpected {tag:?}"),
        };
        answers.push(format!("{} {text}", frame.input()));
    }
    answers
}
