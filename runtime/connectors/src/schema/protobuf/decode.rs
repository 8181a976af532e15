//! From Protobuf to JSON.

use super::scan::{Found, Occurrence, Scanner};
use super::{Count, Field, Id, Kind, Message, Schema, Shape, well_known};
use crate::schema::decimal;
use crate::schema::json::{
    close, write_base64, write_boolean, write_float, write_integer, write_text,
};
use crate::schema::misfit::{Fit, Misfit, deeper};
use crate::schema::wire::{Cursor, narrow};

/// Appends the JSON of `value`, unless `out` would grow past `limit`. `scratch` saves allocations.
pub fn decode(
    schema: &Schema,
    message: Id,
    value: &[u8],
    limit: usize,
    scratch: &mut Vec<Occurrence>,
    out: &mut Vec<u8>,
) -> Fit {
    let (scanner, whole) = Scanner::new(value, scratch);
    Decoder { schema, scanner, out, limit }.message(message, whole, 0)
}

struct Decoder<'a> {
    schema: &'a Schema,
    scanner: Scanner<'a>,
    out: &'a mut Vec<u8>,
    limit: usize,
}

impl<'a> Decoder<'a> {
    fn message(&mut self, id: Id, parts: Found, depth: usize) -> Fit {
        let (message, depth) = (&self.schema.messages[id], deeper(depth)?);
        let found = self.scanner.push(message, parts, depth)?;
        let own = |index| self.scanner.field(message, &found, index);
        let last = |index: usize| self.last(message.fields[index].kind, own(index));
        match message.shape {
            Shape::Object | Shape::MapEntry => self.object(message, &found, depth)?,
            Shape::Wrapper => self.field(&message.fields[0], own(0), depth)?,
            // Its first field stands for null.
            Shape::Value => match (1..message.fields.len()).find(|it| !own(*it).is_empty()) {
                Some(index) => self.field(&message.fields[index], own(index), depth)?,
                None => self.out.extend_from_slice(b"null"),
            },
            shape @ (Shape::Timestamp | Shape::Duration) => {
                let (seconds, nanos) = (last(0).varint()? as i64, int32(&mut last(1))?);
                well_known::write_time(shape, seconds, nanos, self.out)?;
            }
            Shape::Decimal => decimal::write(last(0).0, int32(&mut last(2))?.into(), self.out)?,
        }
        self.scanner.pop(found);
        self.check_room()
    }

    #[inline]
    fn check_room(&self) -> Fit {
        if self.out.len() > self.limit { Err(Misfit::too_long(self.limit)) } else { Ok(()) }
    }

    fn object(&mut self, message: &Message, found: &Found, depth: usize) -> Fit {
        self.out.push(b'{');
        for (index, field) in message.fields.iter().enumerate() {
            self.out.extend_from_slice(&field.label);
            let own = self.scanner.field(message, found, index);
            self.field(field, own, depth).map_err(|misfit| misfit.within(&field.name))?;
            self.out.push(b',');
        }
        close(b'}', self.out);
        Ok(())
    }

    fn field(&mut self, field: &Field, own: Found, depth: usize) -> Fit {
        match &field.count {
            Count::Optional(unset) if own.is_empty() => self.out.extend_from_slice(unset),
            Count::Required if own.is_empty() => return Err(Misfit::new("the field is missing")),
            Count::Implicit | Count::Optional(_) | Count::Required => {
                self.single(field.kind, own, depth)?
            }
            Count::Repeated | Count::Packed => self.list(field.kind, own, depth)?,
            Count::Map(entry) => self.map(&self.schema.messages[*entry], own, depth)?,
        }
        Ok(())
    }

    fn list(&mut self, kind: Kind, own: Found, depth: usize) -> Fit {
        self.out.push(b'[');
        for (index, at) in own.enumerate() {
            if kind.is_packable() {
                let mut run = Cursor(self.scanner.bytes(at));
                while !run.0.is_empty() {
                    self.scalar(kind, &mut run)?;
                    self.out.push(b',');
                }
            } else {
                self.single(kind, at..at + 1, depth).map_err(|misfit| misfit.within(index))?;
                self.out.push(b',');
            }
        }
        close(b']', self.out);
        Ok(())
    }

    fn map(&mut self, entry: &Message, own: Found, depth: usize) -> Fit {
        self.out.push(b'{');
        for at in own {
            let found = self.scanner.push(entry, at..at + 1, depth)?;
            let [key, value] = [0, 1].map(|index| self.scanner.field(entry, &found, index));
            let start = self.out.len();
            self.single(entry.fields[0].kind, key, depth)?;
            if self.out[start] != b'"' {
                self.out.insert(start, b'"');
                self.out.push(b'"');
            }
            self.out.push(b':');
            self.single(entry.fields[1].kind, value, depth)?;
            self.out.push(b',');
            self.scanner.pop(found);
        }
        close(b'}', self.out);
        Ok(())
    }

    /// The one value that all of `own` come to, which is the type's zero if there is none.
    #[inline]
    fn single(&mut self, kind: Kind, own: Found, depth: usize) -> Fit {
        match kind {
            Kind::Message(id) | Kind::Group(id) => self.message(id, own, depth),
            _ => self.scalar(kind, &mut self.last(kind, own)),
        }
    }

    #[inline]
    fn last(&self, kind: Kind, mut own: Found) -> Cursor<'a> {
        let zero: &[u8] = if kind.is_packable() { &[0; 8] } else { &[] };
        Cursor(own.next_back().map_or(zero, |at| self.scanner.bytes(at)))
    }

    fn scalar(&mut self, kind: Kind, input: &mut Cursor<'_>) -> Fit {
        let out = &mut *self.out;
        match kind {
            Kind::Double => write_float(f64::from_le_bytes(input.array()?), out),
            Kind::Float => write_float(f32::from_le_bytes(input.array()?), out),
            Kind::Int32 => write_integer(int32(input)?, out),
            Kind::Int64 => write_integer(input.varint()? as i64, out),
            Kind::Uint32 => write_integer(narrow::<u32>(input.varint()?)?, out),
            Kind::Uint64 => write_integer(input.varint()?, out),
            Kind::Sint32 => write_integer(narrow::<i32>(input.zigzag()?)?, out),
            Kind::Sint64 => write_integer(input.zigzag()?, out),
            Kind::Fixed32 => write_integer(u32::from_le_bytes(input.array()?), out),
            Kind::Fixed64 => write_integer(u64::from_le_bytes(input.array()?), out),
            Kind::Sfixed32 => write_integer(i32::from_le_bytes(input.array()?), out),
            Kind::Sfixed64 => write_integer(i64::from_le_bytes(input.array()?), out),
            Kind::Bool => write_boolean(input.varint()? != 0, out),
            Kind::String => write_text(input.0, out)?,
            Kind::Bytes => write_base64(input.0, out),
            Kind::Enum(id) => {
                let number = int32(input)?;
                match self.schema.enums[id].values.iter().find(|(_, own)| *own == number) {
                    Some((name, _)) => write_text(name.as_bytes(), out)?,
                    None => write_integer(number, out),
                }
            }
            Kind::Message(_) | Kind::Group(_) => unreachable!("a message is no scalar"),
        }
        self.check_room()
    }
}

/// Other readers cut off a wider number, which a newer schema may have written.
#[inline]
fn int32(input: &mut Cursor<'_>) -> Fit<i32> {
    narrow(input.varint()? as i64)
}
