//! `strptime` patterns, as Python reads them.
//!
//! jiff reads the fields. It takes fewer spellings of a zone than Python does and wants a whole
//! date, so zones are cut out of the text first, and what the text leaves out is filled in after.

use std::borrow::Cow;

use jiff::civil::{Date, DateTime, ISOWeekDate, Time, Weekday};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::{Offset, TimeZone};
use jiff::{Timestamp, ToSpan};

use super::Instants;

const DAY: i64 = 86_400_000;
/// Stands for a zone, in the pattern and in the text that jiff gets.
const ZONE_MARK: u8 = b'|';
const UTC_NAMES: [&str; 3] = ["UTC", "GMT", "Z"];

pub struct Pattern {
    written: String,
    /// In jiff's terms.
    fields: String,
    /// Where `fields` has a [`ZONE_MARK`].
    zone_marks: Vec<usize>,
    /// The zone that it spells out, as in `%TZ` or `%T+01:00`.
    offset: Option<Offset>,
    /// Whether it has letters of its own, which match in either case.
    has_letters: bool,
}

/// A time as its text gives it.
pub struct Fields {
    parsed: BrokenDownTime,
    /// A zone's name or abbreviation, other than UTC's.
    zone_name: Option<String>,
}

impl Pattern {
    pub fn new(written: &str) -> Self {
        let (mut fields, mut zone_marks) = (String::new(), Vec::new());
        let (mut offset, mut has_letters, mut has_time) = (None, false, false);
        let spaced = written.replace(char::is_whitespace, " ");
        let mut rest = &*spaced;
        loop {
            let literal;
            (literal, rest) = rest.split_at(rest.find('%').unwrap_or(rest.len()));
            let literal = literal.to_ascii_uppercase();
            offset = offset.or(literal_offset(&literal, has_time));
            has_letters |= literal.contains(|c: char| c.is_ascii_alphabetic());
            fields.push_str(&literal);
            if rest.is_empty() {
                break;
            }
            let letter = rest[1..].find(|c: char| c.is_ascii_alphabetic() || c == '%');
            let (directive, after) = rest.split_at(letter.map_or(rest.len(), |at| at + 2));
            has_time |= directive.ends_with(['H', 'I', 'M', 'R', 'T', 'X', 'c', 'r']);
            match directive {
                "%c" => fields.push_str("%a %b %d %H:%M:%S %Y"),
                "%x" => fields.push_str("%m/%d/%y"),
                "%X" => fields.push_str("%H:%M:%S"),
                "%r" => fields.push_str("%I:%M:%S %p"),
                _ if directive.ends_with(['z', 'Z']) => {
                    zone_marks.push(fields.len());
                    fields.push(ZONE_MARK.into());
                }
                _ => fields.push_str(directive),
            }
            rest = after;
        }
        Pattern { written: written.to_owned(), fields, zone_marks, offset, has_letters }
    }

    /// `text` with plain spaces, and in the case that `fields` has its letters in.
    fn normalize<'a>(&self, text: &'a [u8]) -> Option<Cow<'a, [u8]>> {
        let mut text = Cow::Borrowed(text);
        // Browsers and Java put a narrow space before `PM`.
        if !text.is_ascii() {
            text =
                str::from_utf8(&text).ok()?.replace(char::is_whitespace, " ").into_bytes().into();
        }
        if self.has_letters && text.iter().any(u8::is_ascii_lowercase) {
            text.to_mut().make_ascii_uppercase();
        }
        Some(text)
    }

    /// `None` if `text` does not have this form.
    pub fn fields(&self, text: &[u8]) -> Option<Fields> {
        let mut text = self.normalize(text)?;
        let (mut offset, mut zone_name) = (None, None);
        for &mark in &self.zone_marks {
            let (_, start) = BrokenDownTime::parse_prefix(&self.fields[..mark], &*text).ok()?;
            let len = if let Some((found, len)) = offset_prefix(&text[start..]) {
                offset = Some(found);
                len
            } else {
                let name = name_prefix(&text[start..])?;
                zone_name = Some(name.to_owned());
                name.len()
            };
            text.to_mut().splice(start..start + len, [ZONE_MARK]);
        }
        let mut parsed = BrokenDownTime::parse(&self.fields, &*text).ok()?;
        let is_utc = |name: &mut String| UTC_NAMES.iter().any(|utc| utc.eq_ignore_ascii_case(name));
        let named = zone_name.take_if(is_utc).map(|_| Offset::UTC);
        zone_name = zone_name.or(parsed.iana_time_zone().map(str::to_owned));
        let spelled_out = self.offset.filter(|_| zone_name.is_none());
        parsed.set_offset(offset.or(parsed.offset()).or(named).or(spelled_out));
        Some(Fields { parsed, zone_name })
    }

    /// As [`super::TimeParser::parse`]. `zone` is for a time that names none.
    pub fn parse(
        &self,
        text: &[u8],
        zone: &TimeZone,
        now: i64,
        previous: Option<i64>,
    ) -> Result<Instants, String> {
        let mismatch = || format!("does not match the `format` {}", self.written);
        let fields = self.fields(text).ok_or_else(mismatch)?;
        if let Some(time) = fields.parsed.timestamp() {
            return Ok(Instants::exactly(time.as_millisecond()));
        }
        let local = fields.local(now, previous).ok_or_else(mismatch)?;
        // jiff's `%Y` takes the `26` of `04/03/26` for the year 26, and a dash for a minus.
        let is_padded = |year| text.windows(4).any(|four| four == format!("{year:04}").as_bytes());
        if local.year() < 1000 && (local.year() < 0 || !is_padded(local.year())) {
            return Err(
                "has no year of four digits; in `format`, a year of two digits is %y".into()
            );
        }
        match (fields.parsed.offset(), &fields.zone_name) {
            (Some(offset), _) => Instants::at_offset(local, offset),
            (None, Some(name)) => in_named_zone(local, name, zone),
            (None, None) => Instants::in_zone(local, zone),
        }
    }
}

impl Fields {
    /// The date and time, with the first month, day or hour for one that is left out.
    fn local(&self, now: i64, previous: Option<i64>) -> Option<DateTime> {
        let parsed = &self.parsed;
        let [hour, minute, second] =
            [parsed.hour(), parsed.minute(), parsed.second()].map(Option::unwrap_or_default);
        let time = Time::new(hour, minute, second, parsed.subsec_nanosecond().unwrap_or(0)).ok()?;
        let in_year = |year| Some(self.date_in(year)?.to_datetime(time));
        let week = parsed.sunday_based_week().or(parsed.monday_based_week()).or(parsed.iso_week());
        let has_date =
            parsed.month().or(parsed.day()).or(week).is_some() || parsed.day_of_year().is_some();
        match parsed.year().or(parsed.iso_week_year()) {
            Some(year) => in_year(year),
            None if has_date => likeliest_year(now, previous, in_year),
            None => in_year(1900),
        }
    }

    fn date_in(&self, year: i16) -> Option<Date> {
        let (parsed, new_year) = (&self.parsed, Date::new(year, 1, 1).ok()?);
        let counted = (parsed.sunday_based_week().map(|week| (week, Weekday::Sunday)))
            .or(parsed.monday_based_week().map(|week| (week, Weekday::Monday)));
        if let Some(day) = parsed.day_of_year() {
            new_year.with().day_of_year(day).build().ok()
        } else if let (Some(month), Some(day)) = (parsed.month(), parsed.day()) {
            Date::new(year, month, day).ok()
        } else if let Some((week, first_day)) = counted {
            // Week 0 has the days before the year's first whole week, and begins in the year before.
            let into_week = i64::from(new_year.weekday().since(first_day));
            let weeks = (i64::from(week) - i64::from(into_week == 0)).max(0);
            let day = i64::from(parsed.weekday().unwrap_or(first_day).since(first_day));
            new_year.checked_add((7 * weeks + day - into_week).days()).ok()
        } else if let Some(week) = parsed.iso_week() {
            let day = parsed.weekday().unwrap_or(Weekday::Monday);
            Some(ISOWeekDate::new(parsed.iso_week_year().unwrap_or(year), week, day).ok()?.date())
        } else {
            Date::new(year, parsed.month().unwrap_or(1), parsed.day().unwrap_or(1)).ok()
        }
    }
}

/// A time with no year, as syslog writes it, is in the year that puts it within a month of the
/// `previous` one. Otherwise it is in the last twelve months, with a day to spare for zones.
fn likeliest_year(
    now: i64,
    previous: Option<i64>,
    in_year: impl Fn(i16) -> Option<DateTime>,
) -> Option<DateTime> {
    let utc = |millis| Some(Offset::UTC.to_datetime(Timestamp::from_millisecond(millis).ok()?));
    if let Some(previous) = previous.and_then(utc) {
        let years = [0, 1, -1].map(|ahead| previous.year() + ahead);
        let is_near = |local: &DateTime| local.duration_since(previous).abs().as_hours() < 31 * 24;
        if let Some(local) = years.into_iter().filter_map(&in_year).find(is_near) {
            return Some(local);
        }
    }
    let latest = utc(now + DAY)?;
    // A stream that begins on 29 February is of the last leap year.
    let years_back = if previous.is_some() { 1 } else { 8 };
    let years = (latest.year() - years_back..=latest.year()).rev();
    years.filter_map(in_year).find(|local| *local <= latest)
}

/// An abbreviation means different things around the world, so it must be one of `zone`'s own.
fn in_named_zone(local: DateTime, name: &str, zone: &TimeZone) -> Result<Instants, String> {
    if name.contains('/') {
        let named =
            TimeZone::get(name).map_err(|_| format!("names an unknown zone, {name:.60}"))?;
        return Instants::in_zone(local, &named);
    }
    let Instants { earlier, later } = Instants::in_zone(local, zone)?;
    // Some programs write the winter's name all year, and mean its offset.
    for time in [earlier, later, earlier - 182 * DAY, later + 182 * DAY] {
        let Ok(time) = Timestamp::from_millisecond(time) else { continue };
        let info = zone.to_offset_info(time);
        if info.abbreviation().eq_ignore_ascii_case(name) {
            return Instants::at_offset(local, info.offset());
        }
    }
    Err(format!(
        "names the zone {name:.60}, which may be one of several; set `zone` to the IANA name of \
         one that is called so, such as \"America/Chicago\" for CST"
    ))
}

/// The zone in a pattern's own text between two directives.
fn literal_offset(literal: &str, after_time: bool) -> Option<Offset> {
    let signed = literal.rfind(['+', '-']).map(|at| &literal.as_bytes()[at..]);
    // In a date, or before just two digits, a dash is no sign.
    let may_be_minus = after_time || literal.contains(':');
    let is_offset = |(_, len): &(Offset, usize)| literal.contains('+') || may_be_minus && *len > 3;
    let mut words = literal.split(|c: char| !c.is_ascii_alphabetic());
    let names_utc = words.any(|word| UTC_NAMES.contains(&word));
    let offset = signed.and_then(offset_prefix).filter(is_offset).map(|(offset, _)| offset);
    offset.or(names_utc.then_some(Offset::UTC))
}

/// Reads `+01`, `+0100`, `+01:00` or `+01:00:00` at the start of `text`, and gives its length.
fn offset_prefix(text: &[u8]) -> Option<(Offset, usize)> {
    let (sign, mut rest) = match text {
        [b'+', rest @ ..] => (1, rest),
        [b'-', rest @ ..] => (-1, rest),
        _ => return None,
    };
    let mut seconds = None;
    for unit in [3600, 60, 1] {
        let digits = rest.strip_prefix(b":").filter(|_| seconds.is_some()).unwrap_or(rest);
        let [tens @ b'0'..=b'5', ones @ b'0'..=b'9', after @ ..] = digits else { break };
        *seconds.get_or_insert(0) += unit * i32::from((tens - b'0') * 10 + (ones - b'0'));
        rest = after;
    }
    Some((Offset::from_seconds(sign * seconds?).ok()?, text.len() - rest.len()))
}

/// Reads `CEST` or `Europe/Paris` at the start of `text`.
fn name_prefix(text: &[u8]) -> Option<&str> {
    let mut len = text.iter().take_while(|byte| byte.is_ascii_alphabetic()).count();
    if text.get(len) == Some(&b'/') {
        let is_of_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"/_+-".contains(byte);
        len = text.iter().take_while(is_of_name).count();
    }
    str::from_utf8(&text[..len]).ok().filter(|name| !name.is_empty())
}
