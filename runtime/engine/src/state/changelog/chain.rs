//! The segments that together are a subtask's state. Only the changelog's executor touches them.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::segment::{SegmentWriter, merge};
use crate::state::batch::Batch;
use crate::state::{Backend, Folder, Result, StateError};
use crate::storage::{Handle, HandleWriter, SharedFiles};

/// Each takes a buffer in a restore, and a line in every checkpoint.
const MAX_SEGMENTS: usize = 64;
/// A job without checkpoints keeps a savepoint's state in memory up to this size.
const MAX_IN_MEMORY: u64 = 4 << 20;

pub struct Chain {
    backend: Backend,
    /// Oldest first.
    segments: Vec<Handle>,
    /// Why a batch is missing from them.
    failure: Option<Box<StateError>>,
    /// In a job without checkpoints, where the segments are.
    scratch: Option<(Folder, SharedFiles)>,
    /// Whether the store has gone, so that a compaction has no use.
    is_closed: Arc<AtomicBool>,
}

impl Chain {
    pub fn new(backend: Backend, is_closed: Arc<AtomicBool>) -> Self {
        Chain { backend, segments: Vec::new(), failure: None, scratch: None, is_closed }
    }

    pub fn reset(&mut self, segments: Vec<Handle>) {
        (self.segments, self.failure, self.scratch) = (segments, None, None);
    }

    pub fn segments(&mut self) -> Result<Vec<Handle>> {
        self.failure.take().map_or_else(|| Ok(self.segments.clone()), Err)
    }

    /// Returns whether the chain is still whole.
    pub fn append(&mut self, batch: &Batch) -> bool {
        if self.failure.is_none()
            && let Err(cause) = self.write(batch)
        {
            let doing = match self.files() {
                Some(files) => format!("cannot write to {}", files.dir().display()),
                None => "cannot write the state".to_owned(),
            };
            self.failure = Some(StateError::new(doing, cause));
        }
        self.failure.is_none()
    }

    fn files(&self) -> Option<&SharedFiles> {
        self.backend.files().or(self.scratch.as_ref().map(|(_, files)| files))
    }

    fn writer(&self) -> SegmentWriter<HandleWriter> {
        let writer = |files: &SharedFiles| files.writer(self.backend.max_inline());
        SegmentWriter::new(self.files().map(writer).unwrap_or_default())
    }

    fn write(&mut self, batch: &Batch) -> io::Result<()> {
        let size = self.segments.iter().map(Handle::len).sum::<u64>() + batch.memory() as u64;
        if self.files().is_none() && size > MAX_IN_MEMORY.min(self.backend.limit() as u64) {
            self.scratch = self.backend.scratch_files()?;
        }
        let (mut writer, is_first) = (self.writer(), self.segments.is_empty());
        let mut changes = batch.sorted().filter(|change| change.value.is_some() || !is_first);
        changes.try_for_each(|change| writer.write(change))?;
        self.push(writer)?;
        // Every checkpoint has a copy of what is inline, so that must stay small.
        if let [.., Handle::Inline(_), _] = self.segments[..]
            && self.backend.files().is_some()
        {
            self.merge_from(self.segments.len() - 2)?;
        }
        Ok(())
    }

    fn push(&mut self, writer: SegmentWriter<HandleWriter>) -> io::Result<()> {
        let segment = writer.into_inner().finish()?;
        self.segments.extend(Some(segment).filter(|segment| !segment.is_empty()));
        Ok(())
    }

    /// Merges segments if they have too much that is outdated, or are too many. Each byte that is
    /// logged is so written again two or three times on average, whatever the size of the state.
    pub fn compact(&mut self) {
        let sizes: Vec<_> = self.segments.iter().map(Handle::len).collect();
        let Some(first) = first_to_merge(&sizes).filter(|_| self.backend.files().is_some()) else {
            return;
        };
        // The segments are as good as before, and the next checkpoint tries again.
        if let Err(error) = self.merge_from(first) {
            tracing::debug!("cannot merge {} segments of state: {error}", sizes.len() - first);
        }
    }

    fn merge_from(&mut self, first: usize) -> io::Result<()> {
        let (mut writer, storage) = (self.writer(), self.backend.storage());
        let is_large = self.segments.len() - first > 2;
        merge(self.segments[first..].iter().map(|it| it.reader(storage)), |change| {
            if is_large && self.is_closed.load(Relaxed) {
                return Err(io::Error::other("the job is ending"));
            }
            // A removal is kept while an older segment may have the row.
            if change.value.is_some() || first > 0 { writer.write(change) } else { Ok(()) }
        })?;
        let merged = first..self.segments.len();
        self.push(writer)?;
        self.segments.drain(merged);
        Ok(())
    }
}

/// The first of the segments to merge, given their sizes. All later ones go with it.
fn first_to_merge(sizes: &[u64]) -> Option<usize> {
    let (base, changes) = sizes.split_first()?;
    if changes.iter().sum::<u64>() > *base {
        return Some(0);
    } else if sizes.len() <= MAX_SEGMENTS {
        return None;
    }
    // The newest few, and then older ones for as long as those are not much the larger part.
    let mut first = sizes.len() - MAX_SEGMENTS / 4;
    while first > 1 && sizes[first - 1] * 4 <= sizes[first..].iter().sum() {
        first -= 1;
    }
    Some(first)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_changes_to_a_large_state_are_written_a_few_times_at_most() {
        for (change, most_times) in [(10_000, 3.0), (100, 4.0)] {
            let (mut sizes, mut written) = (vec![1_000_000], 0);
            for _ in 0..20_000 {
                sizes.push(change);
                written += change;
                if let Some(first) = first_to_merge(&sizes) {
                    let merged = sizes.drain(first..).sum::<u64>().min(1_000_000);
                    sizes.push(merged);
                    written += merged;
                }
                assert!(sizes.len() <= MAX_SEGMENTS);
            }
            assert!(written as f64 <= most_times * (20_000 * change) as f64, "{written}");
        }
    }
}
