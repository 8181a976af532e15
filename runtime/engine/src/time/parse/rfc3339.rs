//! Times with the year first, which need no pattern: RFC 3339, and what databases make of it.

use std::borrow::Cow;

use jiff::civil::Time;
use jiff::fmt::temporal::Pieces;
use jiff::tz::TimeZone;

use super::Instants;
use super::hint::pieces;

/// `zone` is for a time that names none.
pub fn parse(text: &[u8], zone: &TimeZone) -> Option<Instants> {
    parse_padded(text, zone).or_else(|| parse_padded(&padded(text), zone))
}

fn parse_padded(text: &[u8], zone: &TimeZone) -> Option<Instants> {
    let mut text = with_zone_joined(text);
    // With the year first, as in `2026/03/04`, the month always comes next.
    if let [_, _, _, _, b'/', _, _, b'/', ..] = *text {
        text.to_mut()[4] = b'-';
        text.to_mut()[7] = b'-';
    }
    let pieces = Pieces::parse(&*text).ok()?;
    let local = pieces.date().to_datetime(pieces.time().unwrap_or(Time::midnight()));
    match (pieces.to_numeric_offset(), pieces.to_time_zone().ok()?) {
        (Some(offset), _) => Instants::at_offset(local, offset).ok(),
        (None, named) => Instants::in_zone(local, named.as_ref().unwrap_or(zone)).ok(),
    }
}

/// Makes `2026-3-4 9:05` into `2026-03-04 09:05`.
fn padded(text: &[u8]) -> Vec<u8> {
    let mut padded = Vec::new();
    for (at, piece) in pieces(text).enumerate() {
        // The month, the day and the hour.
        if matches!((at, piece), (2 | 4 | 6, [b'0'..=b'9'])) {
            padded.push(b'0');
        }
        padded.extend_from_slice(piece);
    }
    padded
}

/// Databases put a space before the zone, as in `10:00:00 UTC` or `10:00:00 +0100`.
fn with_zone_joined(text: &[u8]) -> Cow<'_, [u8]> {
    let Some(space) = text.iter().rposition(|byte| *byte == b' ') else { return text.into() };
    match &text[space + 1..] {
        b"UTC" | b"GMT" | b"Z" => [&text[..space], b"Z"].concat().into(),
        offset @ [b'+' | b'-', ..] if text[..space].contains(&b':') => {
            [&text[..space], offset].concat().into()
        }
        _ => text.into(),
    }
}
