//! What rotation does to names: `app.log` becomes `app.log.1`, `app-20260304.log` or `app.log.2.gz`.

use std::ops::Range;

use crate::Format;
use crate::format::Compression;

/// What programs put after the name of a file until they have written all of it.
const TEMPORARY: [&str; 10] = [
    ".part",
    ".partial",
    ".filepart",
    ".crdownload",
    ".download",
    ".inprogress",
    ".uploading",
    "._copying_",
    ".tmp",
    ".temp",
];

/// The endings of archives that no source reads.
const UNREADABLE: [&str; 8] = [".zip", ".7z", ".lz4", ".lz", ".lzma", ".lzo", ".br", ".z"];

/// `name` less one of `endings`, whatever its case.
fn strip<'a>(name: &'a str, endings: &[&str]) -> Option<&'a str> {
    endings.iter().find_map(|ending| {
        let (rest, end) = name.split_at_checked(name.len().checked_sub(ending.len())?)?;
        end.eq_ignore_ascii_case(ending).then_some(rest)
    })
}

/// Whether `name` is that of a file on its way to another name, which `pattern` does not ask for.
pub fn is_temporary(name: &str, pattern: &str) -> bool {
    strip(name, &TEMPORARY).is_some() && strip(pattern, &TEMPORARY).is_none()
}

pub fn is_unreadable(name: &str) -> bool {
    strip(name, &UNREADABLE).is_some()
}

/// The name less an ending like `.gz`.
pub fn unpacked(name: &str) -> &str {
    strip(name, &Compression::ENDINGS).unwrap_or(name)
}

/// The last part of a path.
pub fn file_name(name: &str) -> &str {
    name.rsplit_once('/').map_or(name, |(_, file)| file)
}

/// The name without its last ending.
pub fn stem(name: &str) -> &str {
    let start = name.len() - file_name(name).len();
    name.rfind('.').filter(|dot| *dot > start).map_or(name, |dot| &name[..dot])
}

/// The stems of the names that `name` may have been made from.
pub fn stems(name: &str) -> impl Iterator<Item = &str> {
    let start = name.len() - file_name(name).len();
    let is_gap = move |&(at, c): &(usize, char)| {
        let begins_number = c.is_ascii_digit() && name[..at].ends_with(char::is_alphabetic);
        at > start && (!c.is_alphanumeric() || begins_number)
    };
    let gaps = name.char_indices().filter(is_gap);
    gaps.map(move |(at, _)| &name[..at])
}

/// Whether a rotation could give the name `new` to a file called `old`, or to its copy.
pub fn is_rotation(new: &str, old: &str) -> bool {
    new.len() > old.len() && stems(new).any(|start| start == stem(old))
}

/// Whether one name is the other, compressed in some way or unpacked.
pub fn is_repacked(new: &str, old: &str) -> bool {
    new != old && unpacked(new) == unpacked(old)
}

/// The format that a name or a glob suggests, less a number or a date at its end.
pub fn format_of(name: &str) -> Format {
    Format::of_path(without_suffix(unpacked(name)).trim_end_matches(|c: char| !c.is_alphabetic()))
}

/// Whether `c` may be part of a counter, a date or a time.
fn is_numeric(c: char) -> bool {
    c.is_ascii_digit() || "-_.:TZ".contains(c)
}

/// `app.log` for `app.log.1` and `app.log-20260304`, but `web-1` for `web-1`.
fn without_suffix(name: &str) -> &str {
    let start = name.trim_end_matches(is_numeric).len();
    match name[start..].find(['.', '-', '_']).map(|gap| name.split_at(start + gap)) {
        Some((rest, suffix)) if suffix.starts_with('.') || file_name(rest).contains('.') => {
            if suffix[1..].starts_with(|c: char| c.is_ascii_digit()) {
                rest
            } else {
                name
            }
        }
        _ => name,
    }
}

/// Where a name has a date, with the time or the counter that follows it.
fn find_date(name: &str) -> Option<Range<usize>> {
    let bytes = name.as_bytes();
    let date_end = |start: usize| {
        let mut at = start;
        for width in [4, 2, 2] {
            at += usize::from(at > start && b"-_./".contains(bytes.get(at)?));
            bytes.get(at..at + width)?.iter().all(u8::is_ascii_digit).then_some(())?;
            at += width;
        }
        Some(at)
    };
    let is_first_digit = |at: &usize| !bytes[..*at].last().is_some_and(u8::is_ascii_digit);
    let mut starts = name.match_indices("20").map(|(at, _)| at).filter(is_first_digit);
    let (start, end) = starts.find_map(|start| Some((start, date_end(start)?)))?;
    let numeric = name[end..].find(|c| !is_numeric(c)).map_or(name, |len| &name[..end + len]);
    Some(start..numeric.trim_end_matches(|c: char| !c.is_ascii_digit()).len())
}

/// A file's place among the generations of one log.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Generation {
    /// The name that they all have, less their counters and dates.
    pub series: String,
    /// The digits of its date and time, if it has them.
    pub date: Option<String>,
    /// Whether a counter, a date or an ending like `.gz` follows the log's own name.
    pub is_suffixed: bool,
}

impl Generation {
    pub fn of(name: &str) -> Self {
        let plain = unpacked(strip(name, &TEMPORARY).unwrap_or(name));
        let date =
            find_date(plain).map(|date| plain[date].replace(|c: char| !c.is_ascii_digit(), ""));
        let log = without_suffix(plain);
        let series = match find_date(log) {
            Some(date) => [log[..date.start].trim_end_matches(['.', '-', '_']), &log[date.end..]],
            None => [log, ""],
        };
        Generation { series: series.concat(), date, is_suffixed: log != name }
    }

    /// Its day, as a number like 20260304.
    pub fn day(&self) -> Option<u32> {
        self.date.as_ref()?.get(..8)?.parse().ok()
    }
}

/// Whether two names differ in their numbers alone, as `app.1.log` and `app.2.log.gz` do.
pub fn is_alike(one: &str, other: &str) -> bool {
    let letters = |name| unpacked(name).chars().filter(|c| !c.is_ascii_digit());
    letters(one).eq(letters(other))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn generations_of_a_log_have_its_name() {
        let names = [
            ("app.log", "app.log", None, false),
            ("app.log.12.gz", "app.log", None, true),
            ("app.log-20260304", "app.log", Some("20260304"), true),
            ("app-2026-03-04T10-00-00.000.log", "app.log", Some("20260304100000000"), false),
            ("app.2026-03-04.1.log.zst", "app.log", Some("202603041"), true),
            ("0.log.20260304-101112.tmp", "0.log", Some("20260304101112"), true),
            ("syslog.1", "syslog", None, true),
            ("messages-20260304", "messages", Some("20260304"), false),
            ("in/2026/03/04/a.csv", "in//a.csv", Some("20260304"), false),
            ("web-1", "web-1", None, false),
            ("web-1.TXT", "web-1.TXT", None, false),
        ];
        for (name, series, date, is_suffixed) in names {
            let (series, date) = (series.to_owned(), date.map(str::to_owned));
            assert_eq!(Generation::of(name), Generation { series, date, is_suffixed }, "{name}");
        }
    }
}
