//! Which tumbling or sliding windows a time falls into.

use std::ops::Range;

use jiff::Timestamp;
use jiff::tz::TimeZone;

/// Windows of `size` that start every `slide`, in milliseconds. With a zone they are laid out on
/// its wall clock, so a day may have 23 or 25 hours.
#[derive(Clone, Debug)]
pub struct Assigner {
    pub size: i64,
    pub slide: i64,
    pub offset: i64,
    pub zone: Option<TimeZone>,
}

impl Assigner {
    /// Gives each window of `time` to `each`, earliest first. Returns the times that have exactly
    /// these windows, so that a caller can skip the work for the records that follow.
    pub fn assign(&self, time: i64, mut each: impl FnMut(Range<i64>)) -> Range<i64> {
        let Assigner { size, slide, .. } = *self;
        let mut last = time - (time - self.offset).rem_euclid(slide);
        while self.instant(last) > time {
            last -= slide;
        }
        while self.instant(last + slide) <= time {
            last += slide;
        }
        let mut first = last + slide;
        while self.instant(first - slide + size) > time {
            first -= slide;
        }
        for start in (first..=last).step_by(slide as usize) {
            each(self.instant(start)..self.instant(start + size));
        }
        let from = self.instant(last).max(self.instant(first - slide + size));
        from..self.instant(last + slide).min(self.instant(first + size))
    }

    /// When the zone's clock shows `wall`.
    fn instant(&self, wall: i64) -> i64 {
        let in_zone = |zone: &TimeZone| {
            let local = TimeZone::UTC.to_datetime(Timestamp::from_millisecond(wall).ok()?);
            Some(zone.to_timestamp(local).ok()?.as_millisecond())
        };
        self.zone.as_ref().and_then(in_zone).unwrap_or(wall)
    }
}
