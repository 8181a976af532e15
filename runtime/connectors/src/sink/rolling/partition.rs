//! Fills in a path's patterns for one record. `{n}` is left for when the file is complete.

use std::fmt::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use wasmill_abi::{Frame, Frames, ValueType};
use wasmill_engine::value::{Field, unquote};
use xxhash_rust::xxh3::xxh3_64;

use super::template::{Template, Token};

/// Stands for `{n}` in a partition's name.
const NUMBER: char = '\0';
/// A longer value is cut, and ends in its hash.
const MAX_VALUE: usize = 100;
/// File systems take 255 bytes for a name and S3 1,024 for a key, which leaves room for `{n}`.
const MAX_NAME: usize = 225;
const MAX_PATH: usize = 700;
/// What readers of `name=value` folders take for null.
const HIVE_NULL: &str = "__HIVE_DEFAULT_PARTITION__";

/// The name of a `partition`'s file, below the path's root.
pub fn file_name(partition: &str, number: u64) -> String {
    partition.replace(NUMBER, &format!("{number:08}"))
}

#[derive(Clone)]
pub struct Partitioner {
    /// Each with its text at `second`, if it is a time.
    tokens: Vec<(Token, String)>,
    /// For each, whether a record of any subtask has had that field. Until then it may be misspelt.
    is_found: Arc<[AtomicBool]>,
    zone: TimeZone,
    second: Option<i64>,
    name: String,
}

impl Partitioner {
    pub fn new(template: &Template, zone: TimeZone, has_had_rows: bool) -> Self {
        let tokens = template.tokens.iter().map(|token| (token.clone(), String::new())).collect();
        let is_found = template.tokens.iter().map(|_| has_had_rows.into()).collect();
        Partitioner { tokens, is_found, zone, second: None, name: String::new() }
    }

    /// Notes the fields that one of these records has, so that the others may lack them.
    pub fn look_for_fields(&self, frames: &[u8], value_type: ValueType) {
        for ((token, _), is_found) in self.tokens.iter().zip(&*self.is_found) {
            let Token::Field(field) = token else { continue };
            let has = |record: Frame<'_>| {
                field.lookup(json_of(record, value_type)).is_ok_and(|it| it.is_some())
            };
            if !is_found.load(Relaxed) && Frames::new(frames).filter(Frame::is_record).any(has) {
                is_found.store(true, Relaxed);
            }
        }
    }

    /// The record's partition. One that has no time gets `now`. An error is why it has no file.
    pub fn partition(
        &mut self,
        record: Frame<'_>,
        value_type: ValueType,
        now: i64,
    ) -> Result<&str, String> {
        self.set_time(record.time().unwrap_or(now).div_euclid(1000))?;
        let name = &mut self.name;
        name.clear();
        for ((token, time), is_found) in self.tokens.iter().zip(&*self.is_found) {
            match token {
                Token::Text(text) => name.push_str(text),
                Token::Time(_) => name.push_str(time),
                Token::Field(field) => {
                    push_field(field, is_found.load(Relaxed), record, value_type, name)?
                }
                Token::Number => name.push(NUMBER),
            }
        }
        let has_long_name = || name.split('/').any(|name| name.len() > MAX_NAME);
        if name.len() > MAX_NAME && (name.len() > MAX_PATH || has_long_name()) {
            return Err("its fields make the file's path too long".into());
        }
        Ok(name)
    }

    fn set_time(&mut self, second: i64) -> Result<(), String> {
        if self.second.take() != Some(second) {
            for (token, text) in &mut self.tokens {
                let Token::Time(format) = token else { continue };
                let time = Timestamp::from_second(second).map(|it| self.zone.to_datetime(it));
                let Some(time) = time.ok().filter(|time| time.year() > 0) else {
                    return Err("its time is not in the years 1 to 9999, as `path` needs".into());
                };
                text.clear();
                write!(text, "{}", time.strftime(format)).map_err(|error| error.to_string())?;
            }
        }
        self.second = Some(second);
        Ok(())
    }
}

fn json_of(record: Frame<'_>, value_type: ValueType) -> &[u8] {
    record.value().filter(|_| value_type == ValueType::Json).unwrap_or(b"null")
}

fn push_field(
    field: &Field,
    may_be_absent: bool,
    record: Frame<'_>,
    value_type: ValueType,
    name: &mut String,
) -> Result<(), String> {
    let json = json_of(record, value_type);
    let (follows_name, pattern) = (name.ends_with('='), field.as_str());
    let key = record.key().filter(|_| pattern == "key");
    let null = (may_be_absent && key.is_none()).then_some(&b"null"[..]);
    let value = match (field.lookup(json)?.or(null), key) {
        (Some(b"null"), _) if follows_name => {
            name.push_str(HIVE_NULL);
            return Ok(());
        }
        (Some([b'{' | b'[', ..]), _) => {
            return Err(format!(
                "`{{{pattern}}}` in `path` is an object or an array in this record"
            ));
        }
        (Some(value), _) => unquote(value)?,
        (None, Some(key)) => key.into(),
        (None, None) => return Err(no_such_field(field, json)),
    };
    push_value(if value.is_empty() && !follows_name { b"null" } else { &value }, name);
    Ok(())
}

fn no_such_field(field: &Field, json: &[u8]) -> String {
    let show = |name: &String| format!("`{:.60}`", name.escape_debug().to_string());
    let others: Vec<_> = field.alternatives(json).iter().take(12).map(show).collect();
    let has = if others.is_empty() { "no fields".to_owned() } else { others.join(", ") };
    format!(
        "`{{{}}}` in `path` is neither a known pattern nor a field of the record, which has {has}",
        field.as_str()
    )
}

/// Percent-encodes what Hive does, and whatever would hide a file or lead out of its folder.
fn push_value(value: &[u8], name: &mut String) {
    let (start, begins_name) = (name.len(), name.is_empty() || name.ends_with('/'));
    let encode = |bytes: &[u8], name: &mut String| {
        bytes.iter().for_each(|byte| _ = write!(name, "%{byte:02X}"))
    };
    for chunk in value[..value.len().min(MAX_VALUE + 4)].utf8_chunks() {
        for c in chunk.valid().chars() {
            let is_cut = name.len() - start >= MAX_VALUE;
            let hides = name.len() == start && (c == '.' || c == '_' && begins_name);
            if is_cut {
                break;
            } else if hides || c.is_control() || "\"#%'*/:<=>?[\\]^{|}~".contains(c) {
                encode(c.encode_utf8(&mut [0; 4]).as_bytes(), name);
            } else {
                name.push(c);
            }
        }
        if name.len() - start < MAX_VALUE {
            encode(chunk.invalid(), name);
        }
    }
    if name.len() - start >= MAX_VALUE {
        _ = write!(name, "~{:016x}", xxh3_64(value));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_value_makes_one_visible_name_that_gives_its_number_back() {
        let template = Template::parse("out/{a}/{a}-{n}.txt").unwrap();
        let mut rng = fastrand::Rng::with_seed(1);
        for number in 0..5000 {
            let byte = |_| rng.choice(*b"./_%-1a\0\n\\\xc3\xa9\xff").unwrap();
            let value: Vec<_> = (0..=number % 300).map(byte).collect();
            let mut name = String::new();
            push_value(&value, &mut name);
            assert!(!name.starts_with(['.', '_']) && !name.contains(['/', '\\', '\0']), "{name}");
            assert!(name.len() < MAX_VALUE + 30, "{name}");
            if !name.contains('~') {
                assert_eq!(percent_encoding::percent_decode_str(&name).collect::<Vec<_>>(), value);
            }
            let file = file_name(&format!("{name}/{name}-{NUMBER}.txt"), number);
            assert_eq!(template.number_of(&file), Some(number), "{file}");
        }
    }

    #[test]
    fn any_text_is_a_template_or_is_refused() {
        let mut rng = fastrand::Rng::with_seed(2);
        let pieces = ["{", "}", "{n}", "%", "Y", "é", "/", ".", "-", "a", "{%d}", "("];
        let parses = |_: &usize| {
            let path: String = (0..rng.usize(..7)).map(|_| rng.choice(pieces).unwrap()).collect();
            let Ok(template) = Template::parse(&path) else { return false };
            let moved = template.below("/{x}".as_ref());
            assert_eq!(Template::parse(moved.to_str().unwrap()).unwrap().tokens, template.tokens);
            true
        };
        assert!((0..3000).filter(parses).count() > 100);
    }
}
