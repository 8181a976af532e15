//! Reading keyed records a block at a time.
//!
//! One long loop for each record leaves the processor waiting on one record's cache misses. Short
//! loops over a block, one to hash the keys, one to find them and one to use them, overlap many.

use std::hint::cold_path;
use std::ops::Range;

use wasmill_abi::{Frame, Tag, flag};

use crate::element::is_data;
use crate::state::{Buckets, Digest, HashedKey, Seeds};
use crate::time::MAX_TIME;

const MAX_RECORDS: usize = 128;

/// A record of a block.
#[derive(Clone, Copy, Default)]
pub struct Entry {
    pub digest: Digest,
    start: u32,
    end: u32,
    key_len: u32,
    key_offset: u8,
    /// Whether it ends with a value of eight bytes.
    is_number: bool,
}

impl Entry {
    /// Where its frame is in the input.
    #[inline(always)]
    pub fn at(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    #[inline(always)]
    pub fn key<'a>(&self, input: &'a [u8]) -> HashedKey<'a> {
        let start = self.start as usize + usize::from(self.key_offset);
        HashedKey { bytes: &input[start..start + self.key_len as usize], digest: self.digest }
    }

    /// Its value, if that has eight bytes and it has no attributes.
    #[inline(always)]
    pub fn number(&self, input: &[u8]) -> Option<[u8; 8]> {
        input.get(..self.end as usize).filter(|_| self.is_number)?.last_chunk().copied()
    }
}

/// Which records may share a block.
pub struct Bounds {
    /// Those with a key and, unless this is `None`, a timestamp in this range,
    pub times: Option<Range<i64>>,
    /// up to a watermark that reaches this.
    pub until: i64,
}

/// What a frame is to a block.
enum Pick {
    Take,
    Skip,
    /// The block ends before it.
    Stop,
}

pub struct Block {
    entries: Box<[Entry; MAX_RECORDS]>,
    len: usize,
}

impl Default for Block {
    fn default() -> Self {
        Block { entries: Box::new([Entry::default(); MAX_RECORDS]), len: 0 }
    }
}

impl Block {
    /// Reads up to `most` records of `input` from the offset `at`, for as long as they are within
    /// `bounds`. Returns where it stopped, and the last watermark that it passed.
    #[inline(never)]
    pub fn read(
        &mut self,
        input: &[u8],
        at: usize,
        most: usize,
        bounds: &Bounds,
        buckets: Buckets<'_>,
    ) -> (usize, i64) {
        let mut watermark = i64::MIN;
        let mut pick = |frame: Frame<'_>, fits: bool| {
            if is_data(&frame) && frame.flags() & flag::KEY != 0 && fits {
                return Pick::Take;
            }
            cold_path();
            match frame.time().filter(|time| frame.tag() == Tag::WATERMARK && *time < bounds.until)
            {
                Some(time) => watermark = watermark.max(time),
                None => return Pick::Stop,
            }
            Pick::Skip
        };
        let end = match bounds.times.clone() {
            None => self.fill(input, at, most, buckets, |frame| pick(frame, true)),
            Some(Range { start, end }) => {
                let times = start.max(-MAX_TIME)..end.min(MAX_TIME + 1);
                let fits =
                    |frame: Frame<'_>| frame.time().is_some_and(|time| times.contains(&time));
                self.fill(input, at, most, buckets, |frame| pick(frame, fits(frame)))
            }
        };
        (end, watermark)
    }

    #[inline(always)]
    fn fill(
        &mut self,
        input: &[u8],
        at: usize,
        most: usize,
        buckets: Buckets<'_>,
        mut pick: impl FnMut(Frame<'_>) -> Pick,
    ) -> usize {
        let (seeds, most) = (Seeds::get(), most.min(MAX_RECORDS));
        let (mut rest, mut len) = (&input[at..], 0);
        while len < most
            && let Some(frame) = Frame::parse(rest)
        {
            match pick(frame) {
                Pick::Stop => break,
                Pick::Skip => {}
                Pick::Take => {
                    let key = frame.key().unwrap_or(&rest[..0]);
                    let (start, offset) =
                        (input.len() - rest.len(), key.as_ptr().addr() - rest.as_ptr().addr());
                    let digest = seeds.digest(&rest[offset..], key.len());
                    buckets.warm(digest.hash);
                    self.entries[len] = Entry {
                        digest,
                        start: start as u32,
                        end: (start + frame.bytes().len()) as u32,
                        key_len: key.len() as u32,
                        key_offset: offset as u8,
                        is_number: frame.flags() & flag::ATTRS == 0
                            && frame.payload_len() - key.len() == 8,
                    };
                    len += 1;
                }
            }
            rest = &rest[frame.bytes().len()..];
        }
        self.len = len;
        input.len() - rest.len()
    }

    /// Gives each key the id that `guess` finds for its hash.
    #[inline(always)]
    pub fn guess(&mut self, guess: impl Fn(u32) -> u32) -> &[Entry] {
        let entries = &mut self.entries[..self.len];
        entries.iter_mut().for_each(|entry| entry.digest.guess = guess(entry.digest.hash));
        entries
    }
}

/// Digests for an operator that takes its records one by one.
#[derive(Default)]
pub struct Lookahead {
    block: Block,
    taken: usize,
}

impl Lookahead {
    /// Forgets what it has read. It must be told of a new input, and of records taken without it.
    pub fn reset(&mut self) {
        (self.block.len, self.taken) = (0, 0);
    }

    /// The digest of the record at `at`, which is the one after the last.
    #[inline(always)]
    pub fn next(&mut self, input: &[u8], at: usize, guess: impl Fn(u32) -> u32) -> Digest {
        if self.taken == self.block.len {
            self.refill(input, at, guess);
        }
        self.taken += 1;
        self.block.entries[self.taken - 1].digest
    }

    /// It looks further each time, since a segment may end after a record or two.
    #[inline(never)]
    fn refill(&mut self, input: &[u8], at: usize, guess: impl Fn(u32) -> u32) {
        let pick = |frame: Frame<'_>| if is_data(&frame) { Pick::Take } else { Pick::Skip };
        self.block.fill(input, at, (self.taken * 2).clamp(1, 32), Buckets::default(), pick);
        self.block.guess(guess);
        self.taken = 0;
    }
}
