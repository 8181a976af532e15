//! JSON values as keys. Two spellings of one value must give one key, and two values never.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::field::{elements, members, string_len};

/// How deeply a key may be nested.
const MAX_DEPTH: usize = 128;
/// A number that needs more zeros than this beside its digits is written with an exponent.
const MAX_ZEROS: usize = 40;

/// A way to append a JSON value to a key.
pub type Spelling = fn(&[u8], &mut Vec<u8>) -> Result<(), String>;

/// Appends `json` with no spaces, the fewest escapes, sorted members and exact, shortest numbers.
#[inline]
pub fn write_canonical(json: &[u8], key: &mut Vec<u8>) -> Result<(), String> {
    write_value(json, 0, key)
}

fn write_value(json: &[u8], depth: usize, key: &mut Vec<u8>) -> Result<(), String> {
    match json.first() {
        Some(b'-' | b'0'..=b'9') => write_number(json, key),
        Some(b'[' | b'{') if depth == MAX_DEPTH => {
            return Err(format!("the key is nested more than {MAX_DEPTH} deep"));
        }
        Some(b'[') => {
            key.push(b'[');
            for (index, element) in elements(json).enumerate() {
                key.extend((index > 0).then_some(b','));
                write_value(element, depth + 1, key)?;
            }
            key.push(b']');
        }
        Some(b'{') => {
            let mut sorted = BTreeMap::new();
            for (name, value) in members(json) {
                sorted.insert(serde_json::from_slice::<String>(name).map_err(unreadable)?, value);
            }
            key.push(b'{');
            for (index, (name, value)) in sorted.iter().enumerate() {
                key.extend((index > 0).then_some(b','));
                serde_json::to_writer(&mut *key, name).map_err(unreadable)?;
                key.push(b':');
                write_value(value, depth + 1, key)?;
            }
            key.push(b'}');
        }
        _ => write_v1(json, key)?,
    }
    Ok(())
}

/// Appends `json` as a checkpoint of version 1 has it: a number alone as it was written, and one in
/// an array or an object as a float would be.
pub fn write_v1(json: &[u8], key: &mut Vec<u8>) -> Result<(), String> {
    if !matches!(json.first(), Some(b'{' | b'[')) && !json.contains(&b'\\') {
        key.extend_from_slice(json);
        return Ok(());
    }
    let mut rounded = Vec::with_capacity(json.len());
    for (token, is_number) in tokens(json) {
        match str::from_utf8(token).ok().filter(|_| is_number).and_then(float_of_v1) {
            Some(float) => rounded.extend(format!("{float:e}").bytes()),
            None => rounded.extend_from_slice(token),
        }
    }
    let value: serde_json::Value = serde_json::from_slice(&rounded).map_err(unreadable)?;
    serde_json::to_writer(key, &value).map_err(unreadable)
}

/// The float that version 1 read a number as, unless it kept it whole. It used serde_json without
/// `float_roundtrip`, which may miss the nearest float.
fn float_of_v1(text: &str) -> Option<f64> {
    if text.parse::<i64>().is_ok() || text.parse::<u64>().is_ok() {
        return None;
    }
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let unsigned = mantissa.trim_start_matches('-');
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let mut digits = 0_u64;
    let mut take = |part: &str| {
        let fits = |digit: &u8| {
            let more = digits.checked_mul(10).and_then(|it| it.checked_add((digit & 15).into()));
            more.map(|more| digits = more).is_some()
        };
        part.bytes().take_while(fits).count() as i64
    };
    let shift = whole.len() as i64 - take(whole) - take(fraction);
    let mut exponent = (i64::from(exponent.parse::<i32>().ok()?) + shift).max(-1000);
    let mut float = digits as f64;
    while exponent < -308 {
        float /= 1e308;
        exponent += 308;
    }
    let power: f64 = format!("1e{}", exponent.abs()).parse().ok()?;
    let float = if exponent < 0 { float / power } else { float * power };
    Some(if text.starts_with('-') { -float } else { float }).filter(|float| float.is_finite())
}

fn unreadable(error: serde_json::Error) -> String {
    format!("the key cannot be read: {error}")
}

/// Appends a JSON number, so that `7`, `7.0` and `70e-1` come out the same.
#[inline]
fn write_number(text: &[u8], key: &mut Vec<u8>) {
    if text.len() <= MAX_ZEROS && text.iter().all(u8::is_ascii_digit) {
        wasmill_abi::append(key, text);
    } else if write_shortest(text, key).is_none() {
        key.extend_from_slice(text);
    }
}

/// `None`, with nothing written, if it is no number or its exponent is beyond all use.
fn write_shortest(text: &[u8], key: &mut Vec<u8>) -> Option<()> {
    let text = str::from_utf8(text).ok()?;
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let unsigned = mantissa.strip_prefix('-').unwrap_or(mantissa);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let all = [whole, fraction].concat();
    if whole.is_empty() || !all.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let from_first = all.trim_start_matches('0');
    let digits = from_first.trim_end_matches('0').as_bytes();
    if digits.is_empty() {
        key.push(b'0');
        return Some(());
    }
    // How many digits are before the point, which is negative if zeros follow it.
    let point = exponent.parse::<i64>().ok()?;
    let point = i128::from(point) + from_first.len() as i128 - fraction.len() as i128;
    let zeros = if point > 0 { point - digits.len() as i128 } else { -point };

    key.extend(mantissa.starts_with('-').then_some(b'-'));
    if zeros > MAX_ZEROS as i128 {
        key.push(digits[0]);
        key.extend((digits.len() > 1).then_some(b'.'));
        key.extend_from_slice(&digits[1..]);
        key.push(b'e');
        key.extend_from_slice(itoa::Buffer::new().format(point - 1).as_bytes());
    } else if point <= 0 {
        key.extend_from_slice(b"0.");
        key.resize(key.len() + zeros as usize, b'0');
        key.extend_from_slice(digits);
    } else if zeros >= 0 {
        key.extend_from_slice(digits);
        key.resize(key.len() + zeros as usize, b'0');
    } else {
        let (whole, fraction) = digits.split_at(point as usize);
        key.extend_from_slice(whole);
        key.push(b'.');
        key.extend_from_slice(fraction);
    }
    Some(())
}

/// Cuts JSON into numbers, strings and single bytes, and says of each whether it is a number.
fn tokens(mut rest: &[u8]) -> impl Iterator<Item = (&[u8], bool)> {
    std::iter::from_fn(move || {
        let in_number = |byte: &&u8| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E');
        let (len, is_number) = match rest.first()? {
            b'"' => (string_len(rest).0.min(rest.len()), false),
            b'-' | b'0'..=b'9' => (rest.iter().take_while(in_number).count(), true),
            _ => (1, false),
        };
        Some((rest.split_off(..len)?, is_number))
    })
}

/// `json` with its numbers as [`write_canonical`] has them, and all else as it is.
pub fn with_canonical_numbers(json: &[u8]) -> Vec<u8> {
    let mut key = Vec::with_capacity(json.len());
    for (token, is_number) in tokens(json) {
        if is_number { write_number(token, &mut key) } else { key.extend_from_slice(token) }
    }
    key
}

/// The keys that a checkpoint of version 1 spelled in another way, and that numbers go on to.
///
/// They cannot be renamed, since the key `7.0` may as well be that of the string `"7.0"`.
#[derive(Default)]
pub struct KeyAliases {
    keys: BTreeSet<Vec<u8>>,
    by_canonical: HashMap<Vec<u8>, Vec<u8>>,
}

impl KeyAliases {
    /// Those of a step's `keys` that [`KeyAliases::new`] needs.
    pub fn select(keys: &[&[u8]]) -> BTreeSet<String> {
        let keys = keys.iter().copied();
        let mut selected: BTreeSet<_> = keys.clone().filter(|key| is_respelled(key)).collect();
        // Where `7` has state of its own, it does not go to `7.0`.
        let canonical: BTreeSet<_> =
            selected.iter().map(|key| with_canonical_numbers(key)).collect();
        if !canonical.is_empty() {
            selected.extend(keys.filter(|key| canonical.contains(*key)));
        }
        selected.into_iter().map(|key| String::from_utf8_lossy(key).into_owned()).collect()
    }

    pub fn new(selected: &BTreeSet<String>) -> Self {
        let keys: BTreeSet<_> = selected.iter().map(|key| key.clone().into_bytes()).collect();
        let mut by_canonical = HashMap::new();
        for key in &keys {
            let canonical = with_canonical_numbers(key);
            if !keys.contains(&canonical) {
                by_canonical.entry(canonical).or_insert_with(|| key.clone());
            }
        }
        KeyAliases { keys, by_canonical }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    /// Replaces a canonical `key`, which version 1 spells `v1`, with the one that has its state.
    pub fn resolve(&self, key: &mut Vec<u8>, v1: &[u8]) {
        if let Some(alias) = self.keys.get(v1).or_else(|| self.by_canonical.get(key)) {
            key.clone_from(alias);
        }
    }
}

/// Whether a value that version 1 gave this key may have another canonical one.
fn is_respelled(key: &[u8]) -> bool {
    let is_nested = matches!(key.first(), Some(b'[' | b'{'));
    let may_be_rounded = |(token, is_number): (&[u8], bool)| {
        is_nested && is_number && token.len() > 15 && token.contains(&b'.')
    };
    (is_nested || matches!(key.first(), Some(b'-' | b'0'..=b'9')))
        && (with_canonical_numbers(key) != key || tokens(key).any(may_be_rounded))
        && serde_json::from_slice::<serde::de::IgnoredAny>(key).is_ok()
}
