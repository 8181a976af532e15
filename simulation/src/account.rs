//! What has happened in some runs.

use std::collections::BTreeMap;
use std::fmt;

use xxhash_rust::xxh3::xxh3_64_with_seed;

#[derive(Default)]
pub struct Account {
    counts: BTreeMap<&'static str, u64>,
    /// Of all that happened, and when. Two runs that differ at all have different digests.
    digest: u64,
}

impl Account {
    pub fn count(&mut self, what: &'static str, amount: u64) {
        *self.counts.entry(what).or_default() += amount;
    }

    pub fn record(&mut self, bytes: &[u8]) {
        self.digest = xxh3_64_with_seed(bytes, self.digest);
    }

    /// The order in which runs are merged does not matter.
    pub fn merge(&mut self, other: &Account) {
        for (what, amount) in &other.counts {
            self.count(what, *amount);
        }
        self.digest = self.digest.wrapping_add(other.digest);
    }
}

impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (what, amount) in &self.counts {
            writeln!(f, "{amount:>12} {what}")?;
        }
        write!(f, "digest {:016x}", self.digest)
    }
}
