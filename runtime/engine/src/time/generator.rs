//! How far time has come in one stream or partition.
//!
//! That is its largest timestamp, except that one record cannot move it far: a wrong date would
//! close every window and make all other records late. Such a leap counts once the records after
//! it bear it out.

use super::Time;

/// How many records in a row take a stream from the past to ahead of the machine's clock. A
/// sender whose clock is wrong may well get a few in a row.
const FUTURE_RUN: u32 = 16;

/// Which timestamps are leaps. All are in milliseconds.
#[derive(Clone, Copy)]
pub struct LeapLimits {
    /// A timestamp this far beyond the largest is one.
    pub step: i64,
    /// So is one this far beyond both the largest and the machine's clock.
    pub ahead: i64,
    /// A leap that is not ahead of the clock also counts once the task has waited this long for input.
    pub quiet: i64,
}

struct Leap {
    time: i64,
    /// A record before this time shows the leap to be a stray one.
    floor: i64,
    /// How many more records must bear it out.
    needs: u32,
    /// The [`Time::starved`] at which it counts without them, unless it is ahead of the clock.
    stands_at: Option<i64>,
}

pub struct WatermarkGenerator {
    /// The largest timestamp that counts. It is the least `i64` until there is one.
    largest: i64,
    leap: Option<Leap>,
}

impl Default for WatermarkGenerator {
    fn default() -> Self {
        WatermarkGenerator { largest: i64::MIN, leap: None }
    }
}

impl WatermarkGenerator {
    /// The largest timestamp that counts, or the least `i64`.
    #[inline]
    pub fn largest(&self) -> i64 {
        self.largest
    }

    /// The same, or the leap if there is one.
    #[inline]
    pub fn latest(&self) -> Option<i64> {
        let counted = (self.largest > i64::MIN).then_some(self.largest);
        self.leap.as_ref().map(|leap| leap.time).or(counted)
    }

    #[inline]
    pub fn has_leap(&self) -> bool {
        self.leap.is_some()
    }

    /// Lets the next record's `time` bear the leap out, or refute it.
    pub fn test_leap(&mut self, time: i64) {
        let Some(mut leap) = self.leap.take().filter(|leap| time >= leap.floor) else { return };
        // A function may make many records of one that is dated ahead of the clock.
        let is_copy = time == leap.time && leap.stands_at.is_none();
        leap.needs -= u32::from(!is_copy);
        if leap.needs == 0 {
            self.largest = leap.time;
        } else {
            self.leap = Some(Leap { time: leap.time.min(time), ..leap });
        }
    }

    /// Takes a record's `time`, after [`Self::test_leap`] has.
    #[inline]
    pub fn observe(&mut self, time: i64, clock: Time, limits: &LeapLimits) {
        if time.saturating_sub(self.largest) <= limits.step.min(limits.ahead) {
            self.largest = self.largest.max(time);
        } else if self.leap.is_none() {
            self.observe_far(time, clock, limits);
        }
    }

    fn observe_far(&mut self, time: i64, clock: Time, limits: &LeapLimits) {
        let future = clock.now.saturating_add(limits.ahead);
        let (floor, needs) = match self.largest {
            i64::MIN if time > future => (future.max(time - limits.step), 1),
            i64::MIN => (time - limits.step, 1),
            largest if largest <= future && time > future => {
                (future.max(largest.midpoint(time)), FUTURE_RUN)
            }
            largest if time - largest > limits.step => {
                (largest.midpoint(time).max(time - limits.step), 1)
            }
            _ => {
                self.largest = time;
                return;
            }
        };
        let stands_at = (time <= future).then_some(clock.starved + limits.quiet);
        self.leap = Some(Leap { time, floor, needs, stands_at });
    }

    /// Lets the leap count if it has stood until the time `starved`. Returns whether it may yet.
    pub fn wait_out_leap(&mut self, starved: i64) -> bool {
        let Some(Leap { time, stands_at: Some(stands_at), .. }) = self.leap else { return false };
        if starved >= stands_at {
            self.largest = time;
            self.leap = None;
        }
        self.leap.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMITS: LeapLimits = LeapLimits { step: 1000, ahead: 100, quiet: 5 };
    const CLOCK: Time = Time { now: 1_000_000, starved: 0 };

    /// How far time had come just before each record.
    fn before_each(times: &[i64]) -> Vec<i64> {
        let mut generator = WatermarkGenerator::default();
        let step = |time: &i64| {
            generator.test_leap(*time);
            let before = generator.largest();
            generator.observe(*time, CLOCK, &LIMITS);
            before
        };
        times.iter().map(step).collect()
    }

    #[test]
    fn a_sorted_stream_is_followed_exactly_however_it_leaps() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let mut times: Vec<_> = (0..rng.usize(2..300)).map(|_| rng.i64(0..CLOCK.now)).collect();
            times.sort_unstable();
            assert_eq!(before_each(&times)[1..], times[..times.len() - 1]);
        }
    }

    #[test]
    fn a_stray_record_after_a_gap_makes_no_other_late() {
        assert_eq!(before_each(&[0, 1, 9000, 6000, 6001, 6002])[3..], [1, 6000, 6001]);
    }

    #[test]
    fn a_stray_record_anywhere_makes_no_other_late() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..500 {
            let start = [0, CLOCK.now - 50][rng.usize(0..2)];
            let mut times: Vec<_> = (start..start + 50).collect();
            let stray = start + 50 + [2000, 500_000, 1 << 40][rng.usize(0..3)];
            times.insert(rng.usize(0..50), stray);
            let before = before_each(&times);
            assert!(times.iter().zip(before).all(|(time, before)| before <= *time), "{times:?}");
        }
    }
}
