//! Copies of a running operator's output, for someone to watch.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use wasmill_abi::{Frame, Frames, ValueType};

/// With this much unread, a tap drops what comes.
const BACKLOG: usize = 1 << 20;

#[derive(Default)]
struct Counts {
    unread: AtomicUsize,
    dropped: AtomicU64,
    closed: AtomicBool,
}

/// The tasks' end of a tap. It never waits.
#[derive(Clone)]
pub struct TapSender {
    batches: Sender<Vec<u8>>,
    counts: Arc<Counts>,
}

impl TapSender {
    /// Returns whether anyone is still watching.
    pub fn offer(&self, frames: &[u8]) -> bool {
        if self.counts.closed.load(Relaxed) {
            return false;
        } else if self.counts.unread.load(Relaxed) > BACKLOG {
            self.count_dropped(Frames::new(frames).filter(Frame::is_record).count() as u64);
            return true;
        }
        self.counts.unread.fetch_add(frames.len(), Relaxed);
        frames.is_empty() || self.batches.send(frames.to_vec()).is_ok()
    }

    pub(crate) fn count_dropped(&self, records: u64) {
        self.counts.dropped.fetch_add(records, Relaxed);
    }
}

/// A step's live output. Dropping it ends the copying.
pub struct Tap {
    /// The type of the values.
    pub value_type: ValueType,
    batches: Receiver<Vec<u8>>,
    counts: Arc<Counts>,
}

impl Tap {
    pub(crate) fn new(value_type: ValueType) -> (TapSender, Tap) {
        let ((sender, batches), counts) = (mpsc::channel(), Arc::<Counts>::default());
        (TapSender { batches: sender, counts: counts.clone() }, Tap { value_type, batches, counts })
    }

    /// The next batch of frames, which is empty if none comes in time. `None` once the job has ended.
    pub fn next(&self, timeout: Duration) -> Option<Vec<u8>> {
        match self.batches.recv_timeout(timeout) {
            Ok(frames) => {
                self.counts.unread.fetch_sub(frames.len(), Relaxed);
                Some(frames)
            }
            Err(RecvTimeoutError::Timeout) => Some(Vec::new()),
            Err(RecvTimeoutError::Disconnected) => None,
        }
    }

    /// How many records it has dropped because they were not read in time.
    pub fn dropped(&self) -> u64 {
        self.counts.dropped.load(Relaxed)
    }
}

/// A quiet output or a full tap sends nothing, so the channel alone would never tell the tasks.
impl Drop for Tap {
    fn drop(&mut self) {
        self.counts.closed.store(true, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quiet_output_learns_that_its_tap_has_gone() {
        let (sender, tap) = Tap::new(ValueType::Text);
        assert!(sender.offer(&[]));
        drop(tap);
        assert!(!sender.offer(&[]));
    }
}
