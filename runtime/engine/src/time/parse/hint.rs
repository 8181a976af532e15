//! Suggests a `format` for a time that cannot be read without one.

use super::pattern::Pattern;

/// No time is spelled with more bytes than this.
const MAX_LEN: usize = 80;
const ORDERS: [[&str; 3]; 3] = [["%d", "%m", "%Y"], ["%m", "%d", "%Y"], ["%Y", "%m", "%d"]];
const WEEKDAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

/// Advice with each pattern that fits `text`. A pattern reads every word and number of the text, so
/// that it cannot drop a zone.
pub fn format_hint(text: &[u8]) -> String {
    let text = String::from_utf8_lossy(text).replace(char::is_whitespace, " ").into_bytes();
    let guesses = ORDERS.into_iter().filter_map(|order| guess(&text, order));
    let mut patterns: Vec<_> =
        guesses.filter(|pattern| Pattern::new(pattern).fields(&text).is_some()).collect();
    patterns.dedup();
    if patterns.is_empty() {
        return "set `format` to its strptime pattern".to_owned();
    }
    format!("set `format`, as in format = \"{}\"", patterns.join("\" or \""))
}

/// `text` cut into runs of digits, runs of letters, and single other bytes.
pub fn pieces(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.chunk_by(|a, b| {
        a.is_ascii_digit() && b.is_ascii_digit()
            || a.is_ascii_alphabetic() && b.is_ascii_alphabetic()
    })
}

fn is_number(piece: &str) -> bool {
    piece.starts_with(|c: char| c.is_ascii_digit())
}

/// `order` is that of the date, where the text does not show it.
fn guess(text: &[u8], order: [&'static str; 3]) -> Option<String> {
    if text.len() > MAX_LEN {
        return None;
    }
    let mut pieces: Vec<_> = pieces(text).map(str::from_utf8).collect::<Result<_, _>>().ok()?;
    for piece in pieces.iter_mut().filter(|piece| piece.starts_with(char::is_alphabetic)) {
        *piece = word(piece)?;
    }
    if let Some(end) = mark_time(&mut pieces) {
        mark_offset(&mut pieces, end);
    }
    // A sign that is left is a zone's, which would be dropped. A zone comes after a time, so the
    // capital in `2026-Q1` is none.
    let zone = pieces.iter().position(|piece| *piece == "%Z");
    if pieces.contains(&"+") || zone.is_some_and(|at| !pieces[..at].contains(&"%M")) {
        return None;
    }

    let numbers: Vec<_> =
        pieces.iter().filter(|piece| is_number(piece)).map(|it| it.len()).collect();
    let has_month = pieces.iter().any(|piece| ["%b", "%B"].contains(piece));
    let date = match numbers[..] {
        [4, ..] => vec!["%Y", "%m", "%d"],
        [_, 4] if !has_month => vec!["%m", "%Y"],
        [2, 2, 2] if !has_month => order.to_vec(),
        _ if order[0] == "%Y" => return None,
        _ => order.to_vec(),
    };
    let mut fields =
        date.into_iter().filter(|field| !(has_month && *field == "%m")).chain(["%H", "%M", "%S"]);
    for piece in pieces.iter_mut().filter(|piece| is_number(piece)) {
        *piece = match fields.next()? {
            "%Y" if piece.len() == 2 => "%y",
            field => field,
        };
    }
    // A minus may be a zone's too, as in `10 -05` or XML's `2026-03-04-05:00`.
    Some(pieces.concat()).filter(|guess| !guess.contains(" -%") && !guess.ends_with("-%H:%M"))
}

fn word(word: &str) -> Option<&'static str> {
    let lower = word.to_ascii_lowercase();
    let begins = |names: &[&str]| names.iter().any(|name| lower.starts_with(name));
    Some(match lower.as_str() {
        "t" => "T",
        "z" => "%z",
        "at" => "at",
        "am" | "pm" => "%p",
        _ if begins(&WEEKDAYS) => {
            if word.len() == 3 {
                "%a"
            } else {
                "%A"
            }
        }
        _ if begins(&MONTHS) => {
            if word.len() == 3 {
                "%b"
            } else {
                "%B"
            }
        }
        _ if word.bytes().all(|byte| byte.is_ascii_uppercase()) => "%Z",
        _ => return None,
    })
}

/// Replaces the first `10:00` or `10:00:00.250`. Returns where that ends.
fn mark_time(pieces: &mut [&str]) -> Option<usize> {
    let is_clock = |at: &usize| {
        // In `04/Mar/2026:10:00:00` a colon follows the year too.
        matches!(pieces[*at..], [hour, ":", minute, ..]
            if is_number(hour) && hour.len() <= 2 && is_number(minute))
    };
    let mut at = (0..pieces.len()).find(is_clock)?;
    pieces[at] = if pieces.contains(&"%p") { "%I" } else { "%H" };
    for (marks, field) in [(":", "%M"), (":", "%S"), (".,", "%f")] {
        match pieces[at + 1..] {
            [mark, number, ..] if marks.contains(mark) && is_number(number) => at += 2,
            _ => break,
        }
        pieces[at] = field;
    }
    Some(at + 1)
}

/// Replaces a `+0100` or `-05:00` that follows the time.
fn mark_offset(pieces: &mut Vec<&str>, end_of_time: usize) {
    for at in end_of_time..pieces.len() {
        let len = match pieces[at..] {
            ["+" | "-", hours, ":", minutes, ..] if is_number(hours) && is_number(minutes) => 4,
            ["+" | "-", digits, ..] if is_number(digits) => 2,
            [piece, ..] if is_number(piece) => return,
            _ => continue,
        };
        pieces.splice(at..at + len, ["%z"]);
        return;
    }
}
