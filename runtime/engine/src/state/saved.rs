//! A keyed subtask's state in a checkpoint.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::batch::Change;
use super::changelog::merge;
use super::{Chunk, KEYED_PART, StateError, entry};
use crate::storage::{Handle, Storage};

/// Entries are handed on once they have this many bytes.
const PAGE: usize = 64 << 10;

/// How far a keyed subtask has come in time.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Progress {
    /// Nothing is due up to here.
    pub watermark: i64,
    /// For count windows and as-of joins, the latest timestamp so far.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub latest: Option<i64>,
    /// For a join, which inputs have ended for good.
    #[serde(default, skip_serializing_if = "is_open")]
    pub closed: [bool; 2],
}

fn is_open(closed: &[bool; 2]) -> bool {
    *closed == [false; 2]
}

impl Progress {
    pub fn at(watermark: i64) -> Self {
        Progress { watermark, latest: None, closed: [false; 2] }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KeyedState {
    /// The key groups that the subtask had.
    pub groups: Range<usize>,
    #[serde(flatten)]
    pub progress: Progress,
    /// Oldest first.
    #[serde(skip)]
    pub segments: Vec<Handle>,
}

impl KeyedState {
    pub fn into_chunk(self) -> Chunk {
        let bytes = serde_json::to_vec(&self).expect("numbers are JSON");
        Chunk { handles: self.segments, ..Chunk::new(KEYED_PART, bytes) }
    }

    /// That in a chunk of the [`KEYED_PART`].
    pub fn from_chunk(chunk: &Chunk) -> super::Result<Self> {
        let state: Self =
            serde_json::from_slice(&chunk.bytes).map_err(|_| StateError::damaged())?;
        Ok(KeyedState { segments: chunk.handles.clone(), ..state })
    }

    /// Gives `each` all of its [entries](entry), a few at a time.
    pub fn read<E: From<Box<StateError>>>(
        &self,
        storage: &Arc<dyn Storage>,
        mut each: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        enum Failure<E> {
            Reading(Box<StateError>),
            Caller(E),
        }
        impl<E> From<io::Error> for Failure<E> {
            fn from(cause: io::Error) -> Self {
                Failure::Reading(StateError::new("cannot read the state", cause))
            }
        }
        let (mut frames, mut attrs) = (Vec::new(), Vec::new());
        let segments = self.segments.iter().map(|segment| segment.reader(storage));
        let merged = merge(segments, |Change { key, value, tail }| {
            let joined = value.zip(tail).map(|(value, tail)| [value, tail].concat());
            if let Some(value) = joined.as_deref().or(value) {
                entry::from_row(key, value, &mut attrs, &mut frames).map_err(Failure::Reading)?;
            }
            if frames.len() >= PAGE {
                each(&frames).map_err(Failure::Caller)?;
                frames.clear();
            }
            Ok(())
        });
        match merged {
            Ok(()) => each(&frames),
            Err(Failure::Reading(error)) => Err(error.into()),
            Err(Failure::Caller(error)) => Err(error),
        }
    }
}
