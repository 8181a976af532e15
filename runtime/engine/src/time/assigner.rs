//! Which tumbling or sliding windows a time falls into.

use std::ops::Range;

use jiff::Timestamp;
use jiff::civil::Date;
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
    /// Whether those two count calendar months instead.
    pub in_months: bool,
    pub offset: i64,
    pub zone: Option<TimeZone>,
}

/// Windows of one length that end at even intervals.
pub struct Series {
    pub first_end: i64,
    pub count: i64,
    /// The times that have exactly these windows.
    pub times: Range<i64>,
}

impl Assigner {
    /// Gives each window of `time` to `each`, earliest first. Returns the times that have exactly
    /// these windows, so that a caller can skip the work for the records that follow.
    pub fn assign(&self, time: i64, mut each: impl FnMut(Range<i64>)) -> Range<i64> {
        match (&self.zone, Timestamp::from_millisecond(time)) {
            _ if self.in_months => self.lay_out_months(time, each),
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

    /// The windows of `time` without going through them, unless a change of the clocks is near.
    pub fn series(&self, time: i64) -> Option<Series> {
        let Assigner { size, slide, .. } = *self;
        let mut ahead = 0;
        if let Some(zone) = &self.zone {
            let from = Timestamp::from_millisecond(time - size - slide).ok()?;
            ahead = i64::from(zone.to_offset(from).seconds()) * 1000;
            let changes = zone.following(from);
            let mut near =
                changes.take_while(|it| it.timestamp().as_millisecond() <= time + size + slide);
            let keeps_step =
                |seconds: i32| slide <= HOUR && (i64::from(seconds) * 1000 - ahead) % slide == 0;
            near.all(|change| keeps_step(change.offset().seconds())).then_some(())?;
        }
        let last_start = time - (time + ahead - self.offset).rem_euclid(slide);
        let count = (last_start + size - time + slide - 1) / slide;
        let first_end = last_start + size - (count - 1) * slide;
        let times = last_start.max(first_end - slide)..first_end.min(last_start + slide);
        Some(Series { first_end, count, times })
    }

    fn lay_out_months(&self, time: i64, mut each: impl FnMut(Range<i64>)) -> Range<i64> {
        let Assigner { size, slide, offset, .. } = *self;
        let start_of = |month: i64| {
            let year = i16::try_from(month.div_euclid(12)).unwrap_or(i16::MAX);
            let first = Date::new(year, month.rem_euclid(12) as i8 + 1, 1);
            let wall = first.and_then(|first| TimeZone::UTC.to_timestamp(first.into()));
            // Beyond the calendar there are no records, so any bounds that keep their order will do.
            let wall = wall.map_or((month - 1970 * 12) * 31 * 24 * HOUR, Timestamp::as_millisecond)
                + offset;
            self.zone.as_ref().map_or(wall, |zone| instant(zone, wall))
        };
        // Months are counted from the year 0, and have this length on average.
        let guess = (time - offset).div_euclid(2_629_746_000) + 1970 * 12;
        let mut last = guess - guess.rem_euclid(slide);
        while start_of(last) > time {
            last -= slide;
        }
        while start_of(last + slide) <= time {
            last += slide;
        }
        let mut first = last + slide;
        while start_of(first - slide + size) > time {
            first -= slide;
        }
        for month in (first..=last).step_by(slide as usize) {
            each(start_of(month)..start_of(month + size));
        }
        let from = start_of(last).max(start_of(first - slide + size));
        from..start_of(last + slide).min(start_of(first + size))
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
    fn a_series_has_the_windows_that_going_through_them_gives() {
        let (mut rng, mut found) = (fastrand::Rng::with_seed(9), 0);
        for _ in 0..20_000 {
            let zone = [None, Some("Europe/Berlin"), Some("Australia/Lord_Howe")][rng.usize(..3)];
            let slide = [1, 7, 20, 45, 60, 180, 1440][rng.usize(..7)] * 60_000;
            let (size, offset) = (slide + rng.i64(1..12 * slide), rng.i64(-3..3) * HOUR / 2);
            let zone = zone.map(|name| TimeZone::get(name).unwrap());
            let assigner = Assigner { size, slide, in_months: false, offset, zone };
            // The clocks of both zones change within these ten days.
            let time = 1_774_600_000_000 + rng.i64(..240 * HOUR).rem_euclid(240 * HOUR);
            let Some(Series { first_end, count, times }) = assigner.series(time) else { continue };
            let mut windows = Vec::new();
            assert_eq!(assigner.assign(time, |window| windows.push(window)), times, "{assigner:?}");
            let ends = (0..count).map(|index| first_end + index * slide);
            assert_eq!(windows, ends.map(|end| end - size..end).collect::<Vec<_>>());
            found += 1;
        }
        assert!(found > 15_000);
    }

    #[test]
    fn tumbling_windows_tile_time_across_every_change_of_the_clocks() {
        let mut rng = fastrand::Rng::with_seed(4);
        for name in ["Europe/Berlin", "Australia/Lord_Howe", "America/Havana", "Asia/Kathmandu"] {
            let zone = TimeZone::get(name).unwrap();
            let changes = zone.following(Timestamp::from_second(500_000_000).unwrap()).take(40);
            for change in changes.map(|change| change.timestamp().as_millisecond()) {
                let size = [1, 10, 45, 60, 90, 120, 480, 1440][rng.usize(0..8)] * 60_000;
                let offset = rng.i64(0..4) * HOUR / 2;
                let assigner = Assigner {
                    size,
                    slide: size,
                    in_months: false,
                    offset,
                    zone: Some(zone.clone()),
                };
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
