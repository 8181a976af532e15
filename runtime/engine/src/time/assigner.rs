//! Which tumbling or sliding windows a time falls into.

use std::ops::Range;

use jiff::Timestamp;
use jiff::tz::TimeZone;

const HOUR: i64 = 3_600_000;

/// Windows of `size` that start every `slide`, in milliseconds.
///
/// With a zone they are laid out on its wall clock, so a day may have 23 or 25 hours. Windows that
/// start at least once an hour keep their length instead: the repeated hour has its own.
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
        match (&self.zone, Timestamp::from_millisecond(time)) {
            (Some(zone), Ok(_)) if self.slide > HOUR => {
                self.lay_out(time, |wall| instant(zone, wall), each)
            }
            (Some(zone), Ok(at)) => {
                let (ahead, span) = self.steady_span(zone, at);
                let clip = |range: Range<i64>| range.start.max(span.start)..range.end.min(span.end);
                let mut last = None;
                let each = |window| {
                    let window = clip(window);
                    if last.replace(window.clone()).as_ref() != Some(&window) {
                        each(window);
                    }
                };
                clip(self.lay_out(time, |wall| wall - ahead, each))
            }
            _ => self.lay_out(time, |wall| wall, each),
        }
    }

    /// `instant` says when the windows' clock shows a time.
    #[inline]
    fn lay_out(
        &self,
        time: i64,
        instant: impl Fn(i64) -> i64,
        mut each: impl FnMut(Range<i64>),
    ) -> Range<i64> {
        let Assigner { size, slide, .. } = *self;
        let wall = time + (time - instant(time));
        let mut last = wall - (wall - self.offset).rem_euclid(slide);
        while instant(last) > time {
            last -= slide;
        }
        while instant(last + slide) <= time {
            last += slide;
        }
        let mut first = last + slide;
        while instant(first - slide + size) > time {
            first -= slide;
        }
        for start in (first..=last).step_by(slide as usize) {
            each(instant(start)..instant(start + size));
        }
        let from = instant(last).max(instant(first - slide + size));
        from..instant(last + slide).min(instant(first + size))
    }

    /// How far the zone's clock is ahead of UTC at `at`, and the times around it in which windows
    /// start in step with that. A change of the clocks that is no multiple of `slide` ends them,
    /// and so cuts the windows there short.
    fn steady_span(&self, zone: &TimeZone, at: Timestamp) -> (i64, Range<i64>) {
        let ahead_at = |at| i64::from(zone.to_offset(at).seconds()) * 1000;
        let just_before = |at: Timestamp| Timestamp::from_second(at.as_second() - 1).unwrap_or(at);
        let breaks_step = |change: &Timestamp| {
            (ahead_at(*change) - ahead_at(just_before(*change))) % self.slide != 0
        };
        let next_millisecond = Timestamp::from_millisecond(at.as_millisecond() + 1).unwrap_or(at);
        let last = zone.preceding(next_millisecond).next().map(|change| change.timestamp());
        let next = zone.following(at).next().map(|change| change.timestamp());
        let start = last.filter(breaks_step).map_or(i64::MIN, Timestamp::as_millisecond);
        let end = next.filter(breaks_step).map_or(i64::MAX, Timestamp::as_millisecond);
        (ahead_at(at), start..end)
    }
}

/// When the zone's clock first shows `wall`. A time that it skips moves forward by the gap.
fn instant(zone: &TimeZone, wall: i64) -> i64 {
    let local = Timestamp::from_millisecond(wall).map(|wall| TimeZone::UTC.to_datetime(wall));
    local.and_then(|local| zone.to_timestamp(local)).map_or(wall, Timestamp::as_millisecond)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tumbling_windows_tile_time_across_every_change_of_the_clocks() {
        let mut rng = fastrand::Rng::with_seed(4);
        for name in ["Europe/Berlin", "Australia/Lord_Howe", "America/Havana", "Asia/Kathmandu"] {
            let zone = TimeZone::get(name).unwrap();
            let changes = zone.following(Timestamp::from_second(500_000_000).unwrap()).take(40);
            for change in changes.map(|change| change.timestamp().as_millisecond()) {
                let size = [1, 10, 45, 60, 90, 120, 480, 1440][rng.usize(0..8)] * 60_000;
                let offset = rng.i64(0..4) * HOUR / 2;
                let assigner = Assigner { size, slide: size, offset, zone: Some(zone.clone()) };
                let window = |time| {
                    let mut windows = Vec::new();
                    let times = assigner.assign(time, |window| windows.push(window));
                    assert!(
                        times.contains(&time) && windows == [times.clone()],
                        "{assigner:?} at {time}"
                    );
                    times
                };
                let mut at = window(change - 3 * size).start;
                while at < change + 3 * size {
                    let found = window(at);
                    assert_eq!((found.start, &found), (at, &window(found.end - 1)), "{assigner:?}");
                    at = found.end;
                }
            }
        }
    }
}
