//! Remembers the sessions that have just fired, to tell a record that belonged to one.

use std::collections::VecDeque;

use crate::state::HashedKey;

pub struct FiredSessions {
    gap: i64,
    /// Each one's end and the hash of its key, in the order that they fired.
    recent: VecDeque<(i64, u32)>,
    /// Of the sessions that fired up to this watermark, nothing is known.
    forgotten: i64,
}

impl FiredSessions {
    pub fn new(gap: i64) -> Self {
        FiredSessions { gap, recent: VecDeque::new(), forgotten: i64::MIN }
    }

    pub fn add(&mut self, key: &[u8], end: i64) {
        // A record that is a whole gap behind is late in any case.
        while let Some((oldest, _)) = self.recent.pop_front_if(|(other, _)| *other < end - self.gap)
        {
            self.forget_until(oldest - 1);
        }
        self.recent.push_back((end, HashedKey::from(key).digest.hash));
    }

    pub fn forget_until(&mut self, watermark: i64) {
        self.forgotten = self.forgotten.max(watermark);
    }

    /// Whether a session of `key` may have fired that ended after `time`.
    #[inline]
    pub fn may_have_missed(&self, key: HashedKey<'_>, time: i64) -> bool {
        let mut later = self.recent.iter().rev().take_while(|(end, _)| time < *end);
        time <= self.forgotten || later.any(|(_, hash)| *hash == key.digest.hash)
    }
}
