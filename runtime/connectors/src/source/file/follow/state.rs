//! What a checkpoint holds. `docs/reference/checkpoints.md` describes it.

use serde::{Deserialize, Serialize};

use super::super::listing::Identity;
use super::fingerprint::Fingerprint;
use crate::format::Bookmark;

/// Seconds and nanoseconds since the epoch.
pub type Timestamp = (i64, i64);

#[derive(Default, Serialize, Deserialize)]
pub struct Saved {
    pub followed: Vec<Position>,
}

impl Saved {
    /// What the source's one subtask has saved, if anything.
    pub fn parse(subtasks: &[&[u8]]) -> serde_json::Result<Option<Self>> {
        subtasks.first().map(|bytes| serde_json::from_slice(bytes)).transpose()
    }
}

/// What the watcher knows of a file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileState {
    pub name: String,
    /// The name that it was first seen under, with links resolved. Its rotations are named after that.
    #[serde(default)]
    pub log: String,
    pub identity: Identity,
    /// When the inode was made, in epoch nanoseconds, where the file system tells.
    pub born: Option<u64>,
    pub size: u64,
    pub modified: Timestamp,
    /// Of the content that has been read, or at least of its head. Empty until it is known to be no copy.
    #[serde(rename = "print")]
    pub fingerprint: Fingerprint,
    /// Whether it is a copy of another file, and so is not read. Its bytes then count as they are.
    #[serde(rename = "archive")]
    pub is_duplicate: bool,
    /// How much content it is known to have, if that is not its `size`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub length: Option<u64>,
    /// How many zeros come before the content.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lead: u64,
    /// If it is compressed, the fingerprint of its bytes as they are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub packed: Option<Fingerprint>,
    /// Whether it is compressed, and may have more than `length`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_more: bool,
    /// Whether a run that catches up has found a new file and nothing new in this one, which has
    /// not grown since.
    #[serde(default, rename = "replaced", skip_serializing_if = "is_default")]
    pub is_replaced: bool,
}

impl FileState {
    pub fn len(&self) -> u64 {
        self.length.unwrap_or(self.size)
    }

    pub fn set_len(&mut self, len: u64) {
        self.length = (len != self.size).then_some(len);
    }
}

/// How far the task has come in a file. Offsets count its content.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Position {
    pub file: FileState,
    pub start: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub done: Option<(u64, u64)>,
    /// How many lines end before the byte that reading goes on with.
    pub lines: u64,
    /// An offset before which every row has been given. `start` cannot say so in every format.
    #[serde(default)]
    pub given: Option<u64>,
    /// The offset and the number of a line that was given though it had no line end there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unended: Option<(u64, u64)>,
    /// Whether the file has ended, and is only remembered in case its content turns up again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ended: bool,
}

impl Position {
    pub fn bookmark(&self) -> Bookmark {
        Bookmark { start: self.start, done: self.done }
    }

    /// The offset of the first byte that a new decoder needs.
    pub fn resume_at(&self) -> u64 {
        self.start.saturating_sub(1)
    }

    pub fn given(&self) -> u64 {
        self.given.unwrap_or(0).max(self.start)
    }

    /// An offset after which no row has been given. Version 1 tells only how far it had read.
    pub fn given_at_most(&self) -> u64 {
        let is_vague = self.given.is_none() && self.done.is_some();
        if is_vague { self.file.fingerprint.len } else { self.given() }
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
