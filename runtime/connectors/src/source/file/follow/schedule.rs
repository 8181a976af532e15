//! The order in which files are read: the logs take turns, and each one's generations keep theirs.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use super::tailed::TailedFile;

/// How many chunks of a log are read before the next has its turn.
const CHUNKS_PER_TURN: usize = 16;
/// How many archives are read by turns. Each needs memory of its own while it is unpacked.
const MAX_ARCHIVES: usize = 8;

/// The unread files of one log, and how far to read each. What they gain waits for the next pass.
struct Backlog {
    series: String,
    files: VecDeque<(u64, u64)>,
}

#[derive(Default)]
pub struct Schedule {
    backlogs: VecDeque<Backlog>,
    planned: HashSet<String>,
    /// How many chunks the first backlog has had in this turn.
    chunks: usize,
}

impl Schedule {
    /// Adds a pass over each log that has unread files, and no pass yet.
    pub fn plan(&mut self, files: &BTreeMap<u64, TailedFile>) {
        let (mut logs, mut order) = (HashMap::<_, Vec<_>>::new(), Vec::new());
        for (id, file) in files.iter().filter(|(_, file)| file.is_due()) {
            let series = &file.generation.series;
            if !self.planned.contains(series) {
                let log = logs.entry(series).or_default();
                order.extend(log.is_empty().then_some(series));
                log.push((*id, file));
            }
        }
        for series in order {
            let mut log = logs.remove(series).unwrap_or_default();
            log.sort_by_key(|(_, file)| file.rank());
            let files = log.iter().map(|(id, file)| (*id, file.goal())).collect();
            self.planned.insert(series.clone());
            self.backlogs.push_back(Backlog { series: series.clone(), files });
        }
    }

    /// The file to read a chunk of, and how far its pass goes.
    pub fn current(&self) -> Option<(u64, u64)> {
        self.backlogs.front()?.files.front().copied()
    }

    /// The current file has more after the chunk that was read.
    pub fn go_on(&mut self, is_archive: bool) {
        self.chunks += 1;
        if self.chunks >= CHUNKS_PER_TURN
            && let Some(backlog) = self.backlogs.pop_front()
        {
            let waiting = self.backlogs.len();
            let place = if is_archive { waiting.min(MAX_ARCHIVES - 1) } else { waiting };
            self.backlogs.insert(place, backlog);
            self.chunks = 0;
        }
    }

    /// The current file has no more for this pass.
    pub fn finish_file(&mut self) {
        let Some(backlog) = self.backlogs.front_mut() else { return };
        backlog.files.pop_front();
        if backlog.files.is_empty() {
            self.planned.remove(&backlog.series);
            self.backlogs.pop_front();
            self.chunks = 0;
        } else {
            self.go_on(false);
        }
    }
}
