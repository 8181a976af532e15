//! Measures how much a consumer gets through.

use std::time::Duration;

/// How many bytes or records a consumer has got through lately, in a given span of its busy time.
///
/// It starts at zero and never grows by more than what was consumed. So a limit that follows it
/// starts small and doubles with each round, as TCP's does, and is safe for a consumer of any speed.
///
/// ```
/// # use std::time::Duration;
/// # use wasmill_engine::connector::Throughput;
/// let (mut records, span) = (Throughput::default(), Duration::from_millis(100));
/// (0..200).for_each(|_| records.record(1, Duration::from_millis(5), span));
/// assert_eq!(records.amount(), 20);
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Throughput(f64);

impl Throughput {
    /// Adds an `amount` that `took` so long. What is older than `span` fades exponentially.
    pub fn record(&mut self, amount: usize, took: Duration, span: Duration) {
        let spans = took.div_duration_f64(span).max(f64::EPSILON);
        let faded = -(-spans).exp_m1();
        self.0 = self.0 * (1.0 - faded) + amount as f64 * faded / spans;
    }

    /// The amount for one span, rounded up.
    pub fn amount(self) -> usize {
        self.0.ceil() as usize
    }
}
