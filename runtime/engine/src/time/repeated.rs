//! Which of its two instants a local time means, in the hour that the clocks show twice.
//!
//! The text cannot say, but the order of the records can: after 02:50, a 02:00 is of the second
//! pass.

use super::parse::Instants;

const MINUTE: i64 = 60_000;
/// A step back of this much is taken for disorder, whatever the job allows.
const MIN_DISORDER: i64 = MINUTE;
/// A longer step may be to the start of another series.
const MAX_JITTER: i64 = 30 * MINUTE;
/// A stream is steady once it has gone `STEADY_TIME` with no gap over `LONGEST_GAP`.
const STEADY_TIME: i64 = 10 * MINUTE;
const LONGEST_GAP: i64 = 5 * MINUTE;

/// How the times of a stream have followed each other.
#[derive(Default)]
pub struct RecordOrder {
    /// The last change of time, which is negative if the newest record comes first.
    step: i64,
    /// How many records in a row have had the present time, and how many had the one before.
    run: u64,
    previous_run: u64,
    /// The largest step that has been undone by one the other way.
    jitter: i64,
    /// The time of the record after the last long gap.
    steady_since: Option<i64>,
}

impl RecordOrder {
    /// The stream has moved from `previous` to `time`.
    #[inline]
    pub fn observe(&mut self, previous: Option<i64>, time: i64) {
        let step = time - previous.unwrap_or(time);
        if step != 0 {
            let [short, long] = [i64::min, i64::max].map(|pick| pick(step.abs(), self.step.abs()));
            if (step < 0) != (self.step < 0) && long < MAX_JITTER {
                self.jitter = self.jitter.max(short);
            }
            self.step = step;
            self.previous_run = std::mem::take(&mut self.run);
        }
        self.run += 1;
        if step.abs() > LONGEST_GAP || self.steady_since.is_none() {
            self.steady_since = Some(time);
        }
    }

    /// The instant that follows best on the time `previous`, in a stream that may step back by
    /// `disorder`. With nothing near to go by, it is the earlier.
    #[cold]
    pub fn choose(&self, instants: Instants, previous: Option<i64>, disorder: i64) -> i64 {
        let Instants { earlier, later } = instants;
        let shift = later - earlier;
        let Some(previous) = previous.filter(|previous| *previous <= later + shift) else {
            return earlier;
        };
        // A series keeps its beat. An hourly one shows no step back to go by.
        let next = previous + self.step;
        if self.run >= self.previous_run && [earlier, later].contains(&next) {
            return next;
        }
        // From half the shift on, the other instant is the nearer one.
        let most = shift / 2 - 1;
        // In a steady stream, one slow record is likelier than half an hour with none. To take it
        // for the second pass would put all that follow there, and make the real ones late.
        let is_steady =
            self.steady_since.is_some_and(|since| (previous - since).abs() >= STEADY_TIME);
        let disorder = disorder.max(MIN_DISORDER).max(2 * self.jitter);
        let disorder = if is_steady { most } else { disorder.min(most) };
        let is_later = match self.step < 0 {
            true => later <= previous + disorder,
            false => earlier < previous - disorder,
        };
        if is_later { later } else { earlier }
    }
}
