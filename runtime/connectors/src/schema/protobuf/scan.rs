//! Finds where a message's fields are. They may come in any order, and any number of times.

use std::ops::Range;

use prost::encoding::WireType;

use super::{Count, Message};
use crate::schema::misfit::{Fit, Misfit, deeper};
use crate::schema::wire::Cursor;

/// Where one value of a field, or one packed run of them, is in the input.
#[derive(Clone, Copy)]
pub struct Occurrence {
    /// The field's index in its message.
    field: usize,
    start: usize,
    end: usize,
}

/// Some of a scanner's occurrences, which are adjacent.
pub type Found = Range<usize>;

pub struct Scanner<'a> {
    input: &'a [u8],
    /// Those of each message that is being read, from the outermost in.
    stack: &'a mut Vec<Occurrence>,
}

impl<'a> Scanner<'a> {
    /// Also returns the occurrence that is the whole input.
    pub fn new(input: &'a [u8], stack: &'a mut Vec<Occurrence>) -> (Self, Found) {
        stack.clear();
        stack.push(Occurrence { field: 0, start: 0, end: input.len() });
        (Scanner { input, stack }, 0..1)
    }

    #[inline]
    pub fn bytes(&self, occurrence: usize) -> &'a [u8] {
        let Occurrence { start, end, .. } = self.stack[occurrence];
        &self.input[start..end]
    }

    /// Finds the fields of a message that is merged from `parts`, and skips those that it lacks.
    pub fn push(&mut self, message: &Message, parts: Found, depth: usize) -> Fit<Found> {
        let first = self.stack.len();
        for part in parts {
            let mut input = Cursor(self.bytes(part));
            while !input.0.is_empty() {
                let (number, wire_type) = key(&mut input)?;
                let bytes = value(&mut input, number, wire_type, depth)?;
                let Ok(index) = message.fields.binary_search_by_key(&number, |it| it.number) else {
                    continue;
                };
                let field = &message.fields[index];
                let may_be_packed = matches!(field.count, Count::Repeated | Count::Packed)
                    && field.kind.is_packable();
                if wire_type != field.kind.wire_type()
                    && !(may_be_packed && wire_type == WireType::LengthDelimited)
                {
                    return Err(Misfit::new("it was written as another type").within(&field.name));
                }
                let start = bytes.as_ptr().addr() - self.input.as_ptr().addr();
                self.stack.push(Occurrence { field: index, start, end: start + bytes.len() });
            }
        }
        self.stack[first..].sort_unstable_by_key(|it| (it.field, it.start));
        Ok(first..self.stack.len())
    }

    #[inline]
    pub fn pop(&mut self, found: Found) {
        self.stack.truncate(found.start);
    }

    /// Those of `found` that count for the field at `index`. In a oneof, a field clears the others.
    #[inline]
    pub fn field(&self, message: &Message, found: &Found, index: usize) -> Found {
        let all = &self.stack[found.clone()];
        let mut start = all.partition_point(|it| it.field < index);
        let end = all.partition_point(|it| it.field <= index);
        let oneof = message.fields[index].oneof;
        if oneof.is_some() && start < end {
            let is_rival =
                |it: &&Occurrence| it.field != index && message.fields[it.field].oneof == oneof;
            let cleared_at = all.iter().filter(is_rival).map(|it| it.start).max();
            start += all[start..end].partition_point(|it| Some(it.start) < cleared_at);
        }
        found.start + start..found.start + end
    }
}

#[inline]
fn key(input: &mut Cursor<'_>) -> Fit<(u32, WireType)> {
    prost::encoding::decode_key(&mut input.0).map_err(|_| Misfit::new("a field's tag is malformed"))
}

/// The bytes of a field, without its length or the end of its group.
#[inline]
fn value<'a>(input: &mut Cursor<'a>, number: u32, of: WireType, depth: usize) -> Fit<&'a [u8]> {
    let all = input.0;
    let passed = |input: &Cursor<'_>| &all[..all.len() - input.0.len()];
    match of {
        WireType::Varint => input.varint().map(|_| passed(input)),
        WireType::ThirtyTwoBit => input.take(4),
        WireType::SixtyFourBit => input.take(8),
        WireType::LengthDelimited => input.varint().and_then(|len| input.take(len)),
        WireType::StartGroup => loop {
            let group = passed(input);
            match key(input)? {
                (own, WireType::EndGroup) if own == number => return Ok(group),
                (inner, wire_type) => value(input, inner, wire_type, deeper(depth)?)?,
            };
        },
        WireType::EndGroup => Err(Misfit::new("a group ends that has not begun")),
    }
}
