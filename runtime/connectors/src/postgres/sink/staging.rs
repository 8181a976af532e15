//! The records that the table has not committed, and what a checkpoint holds of them.

use std::io::{self, Write};
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use wasmill_engine::Result;
use wasmill_engine::connector::{OpenContext, SinkSnapshot};
use wasmill_engine::storage::{Handle, SharedFiles, Storage};

use super::record;
use crate::postgres::PgError;

const VERSION: u32 = 1;
/// Up to this much is copied into a checkpoint, which saves a file and its sync.
const MAX_INLINE: u64 = 64 << 10;

/// A sink's part of a checkpoint, beside a handle for each batch.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct State {
    version: u32,
    /// The schema of the commit log, and the sink's row in it.
    pub schema: String,
    pub sink: String,
    /// The mark there while the batches are not committed, and once they are.
    pub before: String,
    pub after: String,
    /// For each batch, the positions of the records that have been reported as failed.
    refused: Vec<Vec<usize>>,
}

pub struct Restored {
    pub state: State,
    batches: Vec<Handle>,
}

impl Restored {
    pub fn read(cx: &OpenContext<'_>) -> Result<Option<Self>> {
        let Some((state, batches)) = cx.restored.first().zip(cx.restored_output.first()) else {
            return Ok(None);
        };
        let state = serde_json::from_slice::<State>(state).ok();
        match state.filter(|it| it.version == VERSION && it.refused.len() == batches.len()) {
            Some(state) => Ok(Some(Restored { state, batches: batches.to_vec() })),
            None => Err(cx.cannot_resume("this release cannot read its state", None)),
        }
    }

    /// Whether its batches are still to be committed, going by the database's `mark`.
    pub fn is_due(&self, mark: Option<&str>) -> Result<bool, &'static str> {
        match mark {
            Some(mark) if mark == self.state.after => Ok(false),
            Some(mark) if mark == self.state.before => Ok(true),
            Some(_) => Err("its last commit is not this checkpoint's, so rows would repeat or be \
                            missing: the checkpoint is an older one, or the database is"),
            None => Err("`wasmill_commits` has no row for it, so its last commit is unknown: the \
                         row was deleted, or this is another database"),
        }
    }
}

pub struct Batch {
    records: Handle,
    /// The positions of the records that have been reported as failed, in order.
    pub refused: Vec<usize>,
}

pub struct Staging {
    storage: Arc<dyn Storage>,
    /// Without checkpoints there are none, and the one batch is in memory.
    files: Option<SharedFiles>,
    pub batches: Vec<Batch>,
}

impl Staging {
    pub fn new(cx: &OpenContext<'_>) -> Self {
        Staging { storage: cx.storage.clone(), files: cx.files.cloned(), batches: Vec::new() }
    }

    pub fn has_checkpoints(&self) -> bool {
        self.files.is_some()
    }

    pub fn push(&mut self, records: Vec<u8>, refused: Vec<usize>) -> Result<(), PgError> {
        let records = match &self.files {
            None => Handle::Inline(records.into()),
            Some(files) => self.store(files, &records).map_err(|cause| {
                let dir = files.dir().display();
                PgError::permanent(format!(
                    "cannot stage output in the checkpoint folder {dir}: {cause}"
                ))
            })?,
        };
        self.batches.push(Batch { records, refused });
        Ok(())
    }

    fn store(&self, files: &SharedFiles, records: &[u8]) -> io::Result<Handle> {
        let handles = self.batches.iter().map(|batch| &batch.records);
        let inline = handles.filter(|it| matches!(it, Handle::Inline(_))).map(Handle::len).sum();
        let mut writer = files.writer(MAX_INLINE.saturating_sub(inline) as usize);
        writer.write_all(records)?;
        writer.finish()
    }

    /// Copies a checkpoint's batches, since that may be removed before they are committed.
    pub fn restore(&mut self, restored: Restored) -> Result<(), PgError> {
        for (batch, refused) in restored.batches.iter().zip(restored.state.refused) {
            let records = record::without_positions(&self.read(batch)?);
            self.push(records.ok_or_else(|| unreadable("it is damaged"))?, refused)?;
        }
        Ok(())
    }

    pub fn load(&self, batch: usize) -> Result<Bytes, PgError> {
        self.read(&self.batches[batch].records)
    }

    fn read(&self, handle: &Handle) -> Result<Bytes, PgError> {
        handle.load(&self.storage).map_err(unreadable)
    }

    pub fn snapshot(&self, schema: &str, sink: &str, before: &str, after: &str) -> SinkSnapshot {
        let [schema, sink, before, after] = [schema, sink, before, after].map(str::to_owned);
        let refused = self.batches.iter().map(|batch| batch.refused.clone()).collect();
        let state = State { version: VERSION, schema, sink, before, after, refused };
        SinkSnapshot {
            state: serde_json::to_vec(&state).expect("it has only text and numbers"),
            output: self.batches.iter().map(|batch| batch.records.clone()).collect(),
        }
    }
}

fn unreadable(cause: impl std::fmt::Display) -> PgError {
    PgError::permanent(format!("the checkpoint's staged output is unreadable: {cause}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_is_read() {
        let json = r#"{"version":1,"schema":"public","sink":"s","before":"r-1","after":"r-2","refused":[[3],[]]}"#;
        let restored = Restored { state: serde_json::from_str(json).unwrap(), batches: Vec::new() };
        assert_eq!(restored.state.refused, [vec![3], vec![]]);
        let due = [Some("r-1"), Some("r-2"), Some("r-3"), None].map(|it| restored.is_due(it).ok());
        assert_eq!(due, [Some(true), Some(false), None, None]);
    }
}
