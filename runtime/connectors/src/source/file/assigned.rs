//! The splits that one subtask has yet to read, whatever their format.

use std::collections::VecDeque;
use std::sync::Arc;

use wasmill_engine::connector::{OpenContext, SourceOutput};
use wasmill_engine::element::{PartitionId, PartitionStatus, StreamStatus};
use wasmill_engine::fault::Origin;

use super::listing::InputFile;
use super::splits::{Saved, Split};

pub struct Assigned {
    pub files: Arc<[InputFile]>,
    lists_files: bool,
    /// Each with its origin.
    pub splits: VecDeque<(Split, u32)>,
    /// If each split has its own watermark, how many of them have been announced.
    announced: Option<usize>,
}

impl Assigned {
    pub fn new<O: Origin + 'static>(
        files: &Arc<[InputFile]>,
        splits: Vec<Split>,
        subtask: usize,
        origin: impl Fn(Split) -> O,
        cx: &OpenContext<'_>,
    ) -> Self {
        let with_origin = |split| (split, cx.origins.register(Arc::new(origin(split))));
        Assigned {
            files: files.clone(),
            lists_files: subtask == 0,
            splits: splits.into_iter().map(with_origin).collect(),
            announced: cx.by_partition.then_some(0),
        }
    }

    pub fn unread(&self) -> impl Iterator<Item = Split> {
        self.splits.iter().map(|(split, _)| *split)
    }

    pub fn unread_bytes(&self) -> u64 {
        let sized = self.unread().filter(|split| self.files[split.file].size.is_some());
        sized.map(|split| split.end.saturating_sub(split.start)).sum()
    }

    /// Tells of one more split before any is read, so that those which wait for their turn hold
    /// the watermark too. Returns whether there was one.
    pub fn announce(&mut self, out: &mut SourceOutput<'_>) -> bool {
        let Some(announced) = &mut self.announced else { return false };
        let Some(&(_, origin)) = self.splits.get(*announced) else { return false };
        *announced += 1;
        out.status(StreamStatus::Partition(PartitionId::whole(origin), PartitionStatus::Opened));
        true
    }

    /// The first split has been read.
    pub fn finish_split(&mut self, out: &mut SourceOutput<'_>) {
        if let (Some((_, origin)), Some(_)) = (self.splits.pop_front(), self.announced) {
            out.status(StreamStatus::Partition(PartitionId::whole(origin), PartitionStatus::Ended));
        }
    }

    pub fn snapshot(&self) -> Option<Vec<u8>> {
        let files = self.files.iter().filter(|_| self.lists_files).cloned().collect();
        let splits = self.unread().filter(|split| split.start < split.end).collect();
        serde_json::to_vec(&Saved { files, splits }).ok()
    }
}
