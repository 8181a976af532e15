//! An approximate count of different hashes. It keeps them all while they are few, and then only a
//! HyperLogLog's registers, which it reads with the estimator of Ertl, "New cardinality estimation
//! algorithms for HyperLogLog sketches" (2017).

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::storage::raw_bytes;

/// How many bits of a hash choose its register.
const INDEX_BITS: u32 = 14;
const REGISTERS: usize = 1 << INDEX_BITS;
/// A register holds the place of the first 1 in the other bits.
const MAX_RANK: usize = 64 - INDEX_BITS as usize + 1;
const MAX_EXACT: usize = 1024;

#[derive(Clone, Serialize, Deserialize)]
#[serde(into = "Stored", try_from = "Stored")]
pub enum HyperLogLog {
    /// In order.
    Exact(Vec<u64>),
    /// The registers, and how many of them have each rank.
    Dense(Vec<u8>, Vec<u32>),
}

/// Bytes are copied at once, where numbers would be encoded one by one.
#[derive(Serialize, Deserialize)]
struct Stored(#[serde(with = "raw_bytes")] Bytes, Vec<u32>);

impl From<HyperLogLog> for Stored {
    fn from(sketch: HyperLogLog) -> Self {
        match sketch {
            HyperLogLog::Exact(hashes) => {
                let bytes: Vec<_> = hashes.into_iter().map(u64::to_le_bytes).collect();
                Stored(bytes.into_flattened().into(), Vec::new())
            }
            HyperLogLog::Dense(registers, ranks) => Stored(registers.into(), ranks),
        }
    }
}

impl TryFrom<Stored> for HyperLogLog {
    type Error = &'static str;

    fn try_from(Stored(bytes, ranks): Stored) -> Result<Self, Self::Error> {
        if ranks.is_empty() {
            let hashes = bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes);
            return Ok(HyperLogLog::Exact(hashes.collect()));
        }
        let highest = usize::from(bytes.iter().copied().fold(0, u8::max));
        let fits = (bytes.len(), ranks.len()) == (REGISTERS, MAX_RANK + 1) && highest <= MAX_RANK;
        fits.then(|| HyperLogLog::Dense(bytes.into(), ranks)).ok_or("a sketch is damaged")
    }
}

impl Default for HyperLogLog {
    fn default() -> Self {
        HyperLogLog::Exact(Vec::new())
    }
}

impl HyperLogLog {
    #[inline]
    pub fn add(&mut self, hash: u64) {
        match self {
            HyperLogLog::Exact(hashes) => match hashes.binary_search(&hash) {
                Ok(_) => {}
                Err(at) if hashes.len() < MAX_EXACT => hashes.insert(at, hash),
                Err(_) => {
                    let hashes = std::mem::take(hashes);
                    let mut ranks = vec![0; MAX_RANK + 1];
                    ranks[0] = REGISTERS as u32;
                    *self = HyperLogLog::Dense(vec![0; REGISTERS], ranks);
                    hashes.into_iter().chain([hash]).for_each(|hash| self.add(hash));
                }
            },
            HyperLogLog::Dense(registers, ranks) => {
                let rank = ((hash << INDEX_BITS).leading_zeros() as u8 + 1).min(MAX_RANK as u8);
                raise(&mut registers[(hash >> (64 - INDEX_BITS)) as usize], rank, ranks);
            }
        }
    }

    pub fn merge(&mut self, other: HyperLogLog) {
        match (&mut *self, other) {
            (_, HyperLogLog::Exact(hashes)) => hashes.into_iter().for_each(|hash| self.add(hash)),
            (HyperLogLog::Dense(registers, ranks), HyperLogLog::Dense(others, _)) => {
                registers.iter_mut().zip(others).for_each(|(own, other)| raise(own, other, ranks))
            }
            (HyperLogLog::Exact(_), dense) => {
                let exact = std::mem::replace(self, dense);
                self.merge(exact);
            }
        }
    }

    pub fn estimate(&self) -> i64 {
        let ranks = match self {
            HyperLogLog::Exact(hashes) => return hashes.len() as i64,
            HyperLogLog::Dense(_, ranks) => ranks,
        };
        // The correction for full registers is left out, since it matters only near 2^64 values.
        let registers = REGISTERS as f64;
        let weighed =
            ranks[1..].iter().rev().fold(0.0, |sum, count| (sum + f64::from(*count)) / 2.0);
        let sum = weighed + registers * sigma(f64::from(ranks[0]) / registers);
        (registers * registers / (2.0 * std::f64::consts::LN_2 * sum)).round() as i64
    }
}

#[inline]
fn raise(register: &mut u8, rank: u8, ranks: &mut [u32]) {
    if rank > *register {
        let old = &mut ranks[usize::from(std::mem::replace(register, rank))];
        *old = old.saturating_sub(1);
        ranks[usize::from(rank)] = ranks[usize::from(rank)].saturating_add(1);
    }
}

/// What the registers that are still empty weigh, given their `share`.
fn sigma(share: f64) -> f64 {
    let powers = std::iter::successors(Some((share * share, 1.0)), |(power, weight)| {
        Some((power * power, weight * 2.0))
    });
    share + powers.take(24).map(|(power, weight)| power * weight).sum::<f64>()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn is_close_at_every_size_and_the_same_in_any_grouping() {
        let mut rng = fastrand::Rng::with_seed(8);
        for count in [0, 1, 1024, 1025, 3000, 20_000, 50_000, 400_000] {
            let (mut whole, mut parts) = (HyperLogLog::default(), vec![HyperLogLog::default(); 3]);
            for _ in 0..count {
                let hash = rng.u64(..);
                whole.add(hash);
                parts[rng.usize(..100).saturating_sub(97)].add(hash);
                parts[0].add(hash);
            }
            let mut merged = parts.pop().unwrap();
            parts.into_iter().for_each(|part| merged.merge(part));
            assert_eq!(merged.estimate(), whole.estimate());
            let allowed = if count <= 1024 { 0 } else { count / 40 };
            assert!(
                (whole.estimate() - count).abs() <= allowed,
                "{} for {count}",
                whole.estimate()
            );
        }
    }
}
