//! Numbers as people write them: `12,50`, `1.234,50`, `1,234.50`, `1 234`, `(£5.00)`.

use std::net::Ipv4Addr;

use super::amount::Amount;

const GROUP_MARKS: [char; 8] = ['.', ',', ' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether `text` is digits in groups of three, or in India's groups of two before the last.
fn is_grouped(text: &str, mark: char) -> bool {
    let mut groups = text.split(mark);
    let (Some(first), Some(last)) = (groups.next(), groups.next_back()) else { return false };
    let inner = |len| groups.clone().all(|group| group.len() == len);
    text.split(mark).all(is_digits)
        && !first.starts_with('0')
        && last.len() == 3
        && (first.len() <= 3 && inner(3) || first.len() <= 2 && inner(2))
}

/// The plain spelling, as in `-1234.50`, if `text` is a number with `decimal` as its decimal mark.
/// It has no currency, and brackets have become a minus.
pub fn plain_number(text: &str, decimal: char) -> Option<String> {
    let Amount { is_negative, digits: unsigned, .. } = Amount::split(text)?;
    let (mantissa, exponent) =
        unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
    let (whole, fraction) = match mantissa.split_once(decimal) {
        Some((whole, fraction)) => (whole, Some(fraction)),
        None => (mantissa, None),
    };
    let whole_fits = match whole.chars().find(|c| !c.is_ascii_digit()) {
        Some(mark) => GROUP_MARKS.contains(&mark) && exponent.is_empty() && is_grouped(whole, mark),
        None => !whole.is_empty(),
    };
    let exponent_fits = exponent.is_empty() || exponent[1..].parse::<i16>().is_ok();
    if !(whole_fits && exponent_fits && fraction.is_none_or(is_digits)) {
        return None;
    }
    let mut plain = String::with_capacity(text.len());
    plain.extend(is_negative.then_some('-'));
    plain.extend(whole.chars().filter(char::is_ascii_digit));
    plain.extend(fraction.into_iter().flat_map(|fraction| [".", fraction]));
    Some(plain + exponent)
}

/// Whether `mark` may be either the decimal mark or the thousands mark of `text`, as in `1,234`.
#[inline]
pub fn is_ambiguous(text: &[u8], mark: u8) -> bool {
    let is_group = |four: &[u8]| four[0] == mark && four[1..].iter().all(u8::is_ascii_digit);
    if !text.windows(4).any(is_group) {
        return false;
    }
    let Some(amount) = str::from_utf8(text).ok().and_then(Amount::split) else { return false };
    let Some((whole, group)) = amount.digits.split_once(char::from(mark)) else { return false };
    is_digits(whole)
        && is_digits(group)
        && !whole.starts_with('0')
        && whole.len() <= 3
        && group.len() == 3
}

/// The decimal mark that `text` proves, if it is a number with one mark and none with the other.
pub fn decimal_mark(text: &[u8]) -> Option<u8> {
    // This much rules out words, dates and whole numbers without allocating.
    if !text.windows(2).any(|pair| matches!(pair, [b'0'..=b'9', b'.' | b','])) {
        return None;
    }
    let text = str::from_utf8(text).ok()?;
    let digits = Amount::split(text)?.digits;
    let may_be = |byte| matches!(byte, b'0'..=b'9' | b'.' | b',' | b' ' | b'\'' | 0x80..);
    if !digits.bytes().all(may_be) || digits.parse::<Ipv4Addr>().is_ok() {
        return None;
    }
    match ['.', ','].map(|mark| plain_number(text, mark).is_some()) {
        [true, false] => Some(b'.'),
        [false, true] => Some(b','),
        _ => None,
    }
}
