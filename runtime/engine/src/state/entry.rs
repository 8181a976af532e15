//! State as frames, which is how operators restore it, functions migrate it, and tests see it.
//! `docs/internals/formats.md` lists them.

use wasmill_abi::attr::{self, Window};
use wasmill_abi::{Clock, Frame, Parts, Tag};

use super::named::{self, NamedEntry};
use super::row::{Fields, Meta, SessionMeta, Value, table};
use super::{Result, StateError};

/// How many records a count window has, as a u32.
pub const COUNT_ATTR: u8 = 128;
/// When the state was last written, as an i64.
pub const WRITTEN_ATTR: u8 = 129;
/// Which of its key's windows an item belongs to, or which one a session is, as an i64.
pub const SCOPE_ATTR: u8 = 130;
/// Which item of a named state it is.
pub const SUBKEY_ATTR: u8 = 131;
/// Whether a join's record has matched, as a byte, and then its row's key from its input on.
pub const JOIN_ATTR: u8 = 134;

/// The attribute `tag` of `entry`, if that is a number.
pub fn number(entry: Frame<'_>, tag: u8) -> Option<i64> {
    entry.attrs().get(tag)?.first_chunk().copied().map(i64::from_le_bytes)
}

/// Appends such an attribute, if there is a number.
pub fn write_number(attrs: &mut Vec<u8>, tag: u8, number: Option<i64>) {
    if let Some(number) = number {
        attr::write(attrs, tag, &number.to_le_bytes());
    }
}

pub fn written(entry: Frame<'_>) -> Option<i64> {
    number(entry, WRITTEN_ATTR)
}

pub fn count(entry: Frame<'_>) -> Option<u32> {
    entry.attrs().get(COUNT_ATTR)?.first_chunk().copied().map(u32::from_le_bytes)
}

/// Appends the frame of a row that checkpoints have, unless the row has no state. `attrs` is scratch
/// space.
pub fn from_row(row: &[u8], value: &[u8], attrs: &mut Vec<u8>, out: &mut Vec<u8>) -> Result {
    let mut fields = Fields::of(row);
    attrs.clear();
    let (key, state, time) = match row.first().copied().unwrap_or_default() {
        table::VALUES => {
            let Value::<Meta> { meta, state, long_key } = Value::parse(value)?;
            attr::write(attrs, COUNT_ATTR, &meta.count.to_le_bytes());
            write_number(attrs, WRITTEN_ATTR, meta.written);
            (fields.key(long_key)?, state, None)
        }
        table::WINDOWS => {
            let Value::<Meta> { meta, state, long_key } = Value::parse(value)?;
            Window { end: fields.time()?, start: fields.time()?, firing: meta.count }.write(attrs);
            (fields.key(long_key)?, state, None)
        }
        table::SESSIONS => {
            let Value::<SessionMeta> { meta, state, long_key } = Value::parse(value)?;
            let key = fields.key(long_key)?;
            Window { start: meta.start, end: meta.end, firing: meta.firings }.write(attrs);
            write_number(attrs, SCOPE_ATTR, Some(fields.time()?));
            (key, state, Some(meta.due))
        }
        table::RECORDS => {
            let Value::<bool> { meta: has_matched, state, long_key } = Value::parse(value)?;
            let record = state.and_then(Frame::parse).ok_or_else(StateError::damaged)?;
            let key = fields.key(long_key)?;
            attr::write(attrs, JOIN_ATTR, &[&[has_matched.into()], fields.0].concat());
            attrs.extend_from_slice(record.attrs().rest());
            (key, record.value(), record.time())
        }
        table::TIMERS => {
            let (clock, time, key, tag) = timer_fields(row, value)?;
            let body = [&[clock as u8], tag].concat();
            Parts::new(Tag::TIMER, &body).with_key(&key).with_time(time).write(out);
            return Ok(());
        }
        table::ITEMS => {
            let Value::<Option<i64>> { meta: written, state, long_key } = Value::parse(value)?;
            let key = &fields.key(long_key)?;
            let (scope, state_name, subkey) = named::parse_path(fields)?;
            let value = state.unwrap_or_default();
            NamedEntry { key, scope, state: state_name, subkey, value, written }.write(out);
            return Ok(());
        }
        _ => return Err(StateError::damaged()),
    };
    if let Some(state) = state {
        Parts { time, attrs, ..Parts::new(Tag::STATE, state).with_key(&key) }.write(out);
    }
    Ok(())
}

/// The clock, the time, the key and the tag of a timer's row.
pub fn timer_fields<'a>(
    row: &'a [u8],
    value: &[u8],
) -> Result<(Clock, i64, super::Blob, &'a [u8])> {
    let mut fields = Fields::of(row);
    let clock = if fields.take()? == [0] { Clock::Event } else { Clock::Processing };
    Ok((clock, fields.time()?, fields.key(value)?, fields.0))
}
