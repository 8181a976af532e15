use wasmill_abi::Frames;

use crate::element::is_data;
use crate::state::HashedKey;

const MOST: usize = 32;

/// Hashes the keys of the next few records together, so that their cache misses can overlap.
#[derive(Default)]
pub struct Lookahead {
    hashes: [u32; MOST],
    len: usize,
    taken: usize,
}

impl Lookahead {
    /// The hash of the record at the start of `input`. It must be asked for each record in turn.
    #[inline(always)]
    pub fn next(&mut self, input: &[u8], warm: impl FnOnce(&[u32])) -> u32 {
        if self.taken == self.len {
            self.refill(input);
            warm(&self.hashes[..self.len]);
        }
        self.taken += 1;
        self.hashes[self.taken - 1]
    }

    /// It looks further each time, since a segment may end after a record or two.
    fn refill(&mut self, input: &[u8]) {
        let reach = (self.len * 2).clamp(1, MOST);
        (self.len, self.taken) = (0, 0);
        for record in Frames::new(input).filter(is_data).take(reach) {
            self.hashes[self.len] = HashedKey::from(record.key().unwrap_or_default()).hash;
            self.len += 1;
        }
    }
}
