//! Approximate percentiles, after Masson, Rim and Lee, "DDSketch" (2019). Numbers are counted in
//! buckets that grow by a fixed factor, so a merge loses nothing and order does not matter.

use serde::{Deserialize, Serialize};

use super::percentile::interpolate;
use crate::expr::Number;
use crate::state::{Result, StateError};

/// The logarithm of that factor. A bucket's middle is within half a percent of all its numbers.
const STEP: f64 = 0.01;
/// Makes the bucket of the least positive float positive.
const BIAS: i32 = 100_000;

/// The buckets that have numbers, in order, with their counts.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct DdSketch(Vec<(i32, u64)>);

impl DdSketch {
    /// Buckets sort as their numbers do, and zero has the bucket 0.
    pub fn bucket(number: f64) -> i32 {
        if number == 0.0 {
            return 0;
        }
        ((number.abs().ln() / STEP).round() as i32 + BIAS) * number.signum() as i32
    }

    fn middle(bucket: i32) -> f64 {
        let magnitude = (f64::from(bucket.saturating_abs() - BIAS) * STEP).exp().min(1.797e308);
        magnitude * f64::from(bucket.signum())
    }

    pub fn add(&mut self, bucket: i32, times: u64) {
        match self.0.binary_search_by_key(&bucket, |(bucket, _)| *bucket) {
            Ok(at) => self.0[at].1 += times,
            Err(at) => self.0.insert(at, (bucket, times)),
        }
    }

    pub fn merge(&mut self, other: DdSketch) {
        other.0.into_iter().for_each(|(bucket, times)| self.add(bucket, times));
    }

    /// How many numbers it has had.
    pub fn len(&self) -> u64 {
        self.0.iter().fold(0, |total, (_, count)| total.saturating_add(*count))
    }

    pub fn result(&self, fraction: Number) -> Result<Option<Number>> {
        let estimate = interpolate(fraction, self.len(), |mut rank| {
            let mut has_rank = |count| rank.checked_sub(count).map(|rest| rank = rest).is_none();
            let (bucket, _) =
                self.0.iter().find(|it| has_rank(it.1)).ok_or_else(StateError::damaged)?;
            Ok(Number::Float(DdSketch::middle(*bucket)))
        })?;
        // More digits would claim more than it knows.
        Ok(estimate.and_then(|it| Number::parse(format!("{:.3e}", it.to_f64()).as_bytes())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn is_within_one_percent_at_any_size_of_number() {
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..200 {
            let (sign, spread) = ([1.0, -1.0][rng.usize(..2)], rng.f64() * 600.0);
            let mut numbers: Vec<_> =
                (0..101).map(|_| sign * ((rng.f64() - 0.5) * spread).exp()).collect();
            let mut halves = [DdSketch::default(), DdSketch::default()];
            numbers.iter().for_each(|it| halves[rng.usize(..2)].add(DdSketch::bucket(*it), 1));
            let [mut sketch, other] = halves;
            sketch.merge(other);
            numbers.sort_by(f64::total_cmp);
            let rank = rng.usize(..=100);
            let estimate = sketch.result(Number::Float(rank as f64 / 100.0)).unwrap().unwrap();
            assert!((estimate.to_f64() / numbers[rank] - 1.0).abs() < 0.01);
        }
    }
}
