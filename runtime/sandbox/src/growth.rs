//! Bounds the memory that instances keep after large records, since linear memory never shrinks.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A call with this much input makes an instance grow by several times as much.
pub(crate) const LARGE_CALL: usize = 512 << 10;
/// How much such growth the instances of a process may keep between them.
const MAX_KEPT: usize = 128 << 20;

static KEPT: AtomicUsize = AtomicUsize::new(0);

/// One instance's part of [`MAX_KEPT`].
#[derive(Default)]
pub(crate) struct Growth {
    kept: usize,
}

impl Growth {
    /// Whether an instance that began with `initial` bytes may go on with `now`.
    pub fn may_keep(&mut self, initial: usize, now: usize) -> bool {
        // One that was large from the start is costly to start again, and would give little back.
        let more = now.saturating_sub(2 * initial).saturating_sub(self.kept);
        let add = |kept: usize| Some(kept + more).filter(|sum| *sum <= MAX_KEPT);
        let fits = KEPT.fetch_update(Relaxed, Relaxed, add).is_ok();
        if fits {
            self.kept += more;
        }
        fits
    }
}

impl Drop for Growth {
    fn drop(&mut self) {
        KEPT.fetch_sub(self.kept, Relaxed);
    }
}
