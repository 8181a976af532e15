//! Confluent's framing: a zero, a schema's id in four bytes, and for Protobuf which of the schema's
//! messages follows.

use super::MAX_DEPTH;
use super::misfit::{Fit, Misfit};
use super::wire::{Cursor, write_zigzag};

/// What to say of a framed value that is read as something else.
pub const FRAMED: &str = "the value begins with a schema registry's id";

/// A value's schema id, and the rest of it.
#[inline]
pub fn split(value: &[u8]) -> Option<(u32, &[u8])> {
    let ([0, id @ ..], rest) = value.split_first_chunk::<5>()? else { return None };
    Some((u32::from_be_bytes(*id), rest))
}

/// Whether `value` begins with an id that a registry is likely to give. They count from 1, or in
/// Confluent's cloud from 100,001.
#[inline]
pub fn is_framed(value: &[u8]) -> bool {
    split(value).is_some_and(|(id, _)| (1..1 << 20).contains(&id))
}

pub fn header(id: u32) -> Vec<u8> {
    [&[0], &id.to_be_bytes()[..]].concat()
}

/// Reads a message's index in its file, and then in each message around it, and gives them to `each`.
#[inline]
pub fn read_indexes(input: &mut Cursor<'_>, mut each: impl FnMut(i64) -> Fit) -> Fit {
    match usize::try_from(input.zigzag()?) {
        Ok(0) => each(0),
        Ok(count @ ..=MAX_DEPTH) => (0..count).try_for_each(|_| each(input.zigzag()?)),
        _ => Err(Misfit::new("its message indexes are malformed")),
    }
}

pub fn write_indexes(indexes: &[i32], out: &mut Vec<u8>) {
    // The first message of a file has a short form.
    let indexes = if indexes == [0] { &[] } else { indexes };
    write_zigzag(indexes.len() as i64, out);
    for index in indexes {
        write_zigzag((*index).into(), out);
    }
}
