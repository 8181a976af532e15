//! Tells a batch's fixed cost from that of its records.

use std::time::Duration;

/// Estimates the time that a batch takes however small it is, from batches of different sizes.
///
/// A keyed step may decode a large state, or fire a round of timers, once for each batch. Smaller
/// batches would bring no barrier through sooner, and would starve its input.
#[derive(Default)]
pub struct Overhead {
    estimate: Duration,
    /// The bytes and the time of the batch that later ones are compared with.
    reference: Option<(usize, Duration)>,
}

impl Overhead {
    /// The estimate falls by no more than this with each batch, since times are noisy and one that
    /// is too low collapses the batches. As it fades they shrink, which gives a new one.
    const FADE: f64 = 0.8;

    /// Takes note of a batch, and returns how much of its time was overhead.
    pub fn record(&mut self, bytes: usize, is_all_overhead: bool, took: Duration) -> Duration {
        let batch = (bytes, took);
        let reference = *self.reference.get_or_insert(batch);
        let (small, large) = (reference.min(batch), reference.max(batch));
        self.estimate = self.estimate.mul_f64(Self::FADE).min(took);
        if is_all_overhead {
            self.estimate = took;
            self.reference = Some(batch);
        } else if large.0 > small.0 + small.0 / 2 {
            let (more_time, more_bytes) = (large.1.saturating_sub(small.1), large.0 - small.0);
            let for_records = more_time.mul_f64(small.0 as f64 / more_bytes as f64);
            self.estimate = self.estimate.max(small.1.min(large.1).saturating_sub(for_records));
            self.reference = Some(batch);
        }
        self.estimate
    }
}
