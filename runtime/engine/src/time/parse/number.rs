//! Numbers that are most likely not the epoch milliseconds that they would be read as.

use std::ops::Range;

use jiff::civil::Date;

/// The years 1977 to 2286, where no other spelling of a time falls.
pub const PLAINLY_MILLIS: Range<i64> = 220_000_000_000..10_000_000_000_000;
/// As seconds these are the years 1985 to 2286. As milliseconds they are early 1970.
pub const SECONDS: Range<i64> = 500_000_000..10_000_000_000;
/// As seconds these are 1973 to 1985. As milliseconds they are days that test data may begin with.
const OLD_SECONDS: Range<i64> = 100_000_000..SECONDS.start;
/// As seconds these are the years 2008 to 2039.
const RECENT_SECONDS: Range<i64> = 1_200_000_000..2_200_000_000;
/// A spreadsheet counts days from 1900. These are the years 1990 to 2050.
const SPREADSHEET_DAYS: Range<i64> = 32_874..55_154;
/// Series of yearly figures go back to the 18th century.
const YEARS: Range<i64> = 1700..2101;

/// Another spelling of a time.
pub enum Lookalike {
    /// With its pattern.
    Date(&'static str),
    Seconds,
    SpreadsheetDay,
}

impl Lookalike {
    /// In a stream that has had a `small` number of milliseconds a 2024 is no year, and only a jump
    /// to recent seconds stands out.
    pub fn of(number: i64, small: Option<i64>) -> Option<Self> {
        let stands_out = |small: i64| RECENT_SECONDS.contains(&number) && small < number / 2;
        if number < SECONDS.end && small.is_some_and(|small| !stands_out(small)) {
            None
        } else if let Some(pattern) = compact_pattern(number) {
            Some(Lookalike::Date(pattern))
        } else if SECONDS.contains(&number) || OLD_SECONDS.contains(&number) && number % 1000 != 0 {
            Some(Lookalike::Seconds)
        } else {
            SPREADSHEET_DAYS.contains(&number).then_some(Lookalike::SpreadsheetDay)
        }
    }
}

/// Refuses a [`Lookalike`], with advice for an `event_time`.
pub fn check_millis(number: i64, small: Option<i64>) -> Result<(), String> {
    let advice = match Lookalike::of(number, small) {
        None => return Ok(()),
        Some(Lookalike::Date(pattern)) => {
            &format!("looks like a date; set `format`, as in format = \"{pattern}\"")
        }
        Some(Lookalike::Seconds) => "looks like epoch seconds; set `unit`, as in unit = \"s\"",
        Some(Lookalike::SpreadsheetDay) => {
            "looks like a spreadsheet's day number; export the column as dates"
        }
    };
    Err(format!("{advice}. If it counts milliseconds, set `unit` to \"ms\""))
}

/// The pattern of a number like 2026, 202603, 20260304 or 20260304100000.
fn compact_pattern(number: i64) -> Option<&'static str> {
    const PATTERN: &str = "%Y%m%d%H%M%S";
    let digits = number.checked_ilog10()? + 1;
    if !digits.is_multiple_of(2) || !(4..=14).contains(&digits) {
        return None;
    }
    // The pair of digits that ends at this place, if the number goes on that far.
    let pair = |end: u32| digits.checked_sub(end).map(|rest| number / 10_i64.pow(rest) % 100);
    let year = number / 10_i64.pow(digits - 4);
    let [month, day] = [6, 8].map(|end| pair(end).unwrap_or(1) as i8);
    // 1701011210 is more likely seconds than an hour in 1701.
    let is_year = YEARS.contains(&year) && (digits <= 8 || year >= 1900);
    let is_date = is_year && Date::new(year as i16, month, day).is_ok();
    let is_time = pair(10) < Some(24) && pair(12) < Some(60) && pair(14) < Some(60);
    (is_date && is_time).then(|| &PATTERN[..digits as usize - 2])
}
