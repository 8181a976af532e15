//! Compares outputs in any order without holding them, since a child's peak memory starts from its
//! parent's.

use std::fs::File;
use std::hash::BuildHasher;
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use foldhash::quality::FixedState;

/// How many things an output has, and the sum of their hashes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Digest {
    pub count: u64,
    sum: u64,
}

impl Digest {
    pub fn with(self, thing: &str, times: u64) -> Self {
        let hashes = FixedState::default().hash_one(thing).wrapping_mul(times);
        Digest { count: self.count + times, sum: self.sum.wrapping_add(hashes) }
    }

    /// Of a file's lines.
    pub fn lines(file: &Path) -> Result<Self> {
        Self::read(file, |line| Some((line, 1)))
    }

    /// Of each word's count over all windows, wherever the clock cut them.
    pub fn totals(file: &Path) -> Result<Self> {
        Self::read(file, |line| {
            let (word, count) = line.split_once('\t')?;
            Some((word, count.parse().ok()?))
        })
    }

    fn read(file: &Path, thing: fn(&str) -> Option<(&str, u64)>) -> Result<Self> {
        let mut digest = Digest::default();
        for line in BufReader::new(File::open(file)?).lines() {
            let line = line?;
            let (thing, times) = thing(&line).with_context(|| format!("no count in `{line}`"))?;
            digest = digest.with(thing, times);
        }
        ensure!(digest.count > 0, "a job printed nothing");
        Ok(digest)
    }
}
