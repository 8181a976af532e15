//! From Avro to JSON.

use std::borrow::Cow;
use std::io::Write;

use super::{DURATION, Id, Meaning, Node, Record, Schema};
use crate::schema::decimal;
use crate::schema::json::{
    close, write_base64, write_boolean, write_float, write_integer, write_text,
};
use crate::schema::misfit::{Fit, Misfit, deeper};
use crate::schema::wire::{Cursor, insert_varint, narrow};

/// Appends the JSON of `value`, unless `out` would grow past `limit`.
pub fn decode(schema: &Schema, value: &[u8], limit: usize, out: &mut Vec<u8>) -> Fit {
    let mut value = Cow::from(value);
    if schema.is_raw {
        insert_varint(2 * value.len() as u64, 0, value.to_mut());
    }
    decode_as(&schema.nodes, schema.root, &value, limit, out)
}

pub fn decode_as(nodes: &[Node], id: Id, value: &[u8], limit: usize, out: &mut Vec<u8>) -> Fit {
    let mut decoder = Decoder { nodes, input: Cursor(value), out, limit, dropped: 0 };
    decoder.value(id, 0)?;
    match decoder.input.0.len() {
        0 => Ok(()),
        left => Err(Misfit::new(format_args!("{left} bytes are left over"))),
    }
}

struct Decoder<'a> {
    nodes: &'a [Node],
    input: Cursor<'a>,
    out: &'a mut Vec<u8>,
    limit: usize,
    /// How much JSON it has made of fields that the reader lacks. That counts against the limit,
    /// since values may take no bytes, and so nothing else bounds the work.
    dropped: usize,
}

impl Decoder<'_> {
    fn value(&mut self, id: Id, depth: usize) -> Fit {
        let nodes = self.nodes;
        match &nodes[id] {
            Node::Null => self.out.extend_from_slice(b"null"),
            Node::Boolean => match self.input.array()? {
                [byte @ (0 | 1)] => write_boolean(byte == 1, self.out),
                _ => return Err(Misfit::new("a boolean is neither 0 nor 1")),
            },
            Node::Int => write_integer(narrow::<i32>(self.input.zigzag()?)?, self.out),
            Node::Long => write_integer(self.input.zigzag()?, self.out),
            Node::Float => write_float(f32::from_le_bytes(self.input.array()?), self.out),
            Node::Double => write_float(f64::from_le_bytes(self.input.array()?), self.out),
            Node::String => write_text(sized(&mut self.input)?, self.out)?,
            Node::Temporal(temporal) => temporal.write(self.input.zigzag()?, self.out),
            Node::Bytes(meaning) => write_bytes(sized(&mut self.input)?, *meaning, self.out)?,
            Node::Fixed(_, size, meaning) => {
                write_bytes(self.input.take(*size)?, *meaning, self.out)?
            }
            Node::Enum(own) => {
                let index = self.index(own.symbols.len(), "an enum")?;
                if own.unreadable.contains(&index) {
                    let why = format_args!("the `schema` has no symbol `{}`", own.symbols[index]);
                    return Err(Misfit::new(why));
                }
                write_text(own.symbols[index].as_bytes(), self.out)?;
            }
            Node::Array(items) => self.blocks(*b"[]", *items, deeper(depth)?)?,
            Node::Map(values) => self.blocks(*b"{}", *values, deeper(depth)?)?,
            Node::Union(branches) => {
                let index = self.index(branches.len(), "a union")?;
                return self.value(branches[index], depth);
            }
            Node::Record(record) => self.record(record, deeper(depth)?)?,
            Node::Unreadable(why) => return Err(Misfit::new(why)),
        }
        self.check_room(0)
    }

    #[inline]
    fn check_room(&self, more: u64) -> Fit {
        match self.limit.checked_sub(self.out.len() + self.dropped) {
            Some(room) if room as u64 >= more => Ok(()),
            _ => Err(Misfit::too_long(self.limit)),
        }
    }

    #[inline]
    fn index(&mut self, count: usize, of: &str) -> Fit<usize> {
        let index = usize::try_from(self.input.zigzag()?).ok().filter(|index| *index < count);
        index.ok_or_else(|| Misfit::new(format_args!("the index of {of} is out of range")))
    }

    fn record(&mut self, record: &Record, depth: usize) -> Fit {
        self.out.push(b'{');
        for field in &record.fields {
            let start = self.out.len();
            self.out.extend_from_slice(field.label.as_deref().unwrap_or_default());
            self.value(field.node, depth).map_err(|misfit| misfit.within(&field.name))?;
            self.out.push(b',');
            if field.label.is_none() {
                self.dropped += self.out.len() - start;
                self.out.truncate(start);
            }
        }
        self.out.extend_from_slice(&record.added);
        close(b'}', self.out);
        Ok(())
    }

    /// An array or a map.
    fn blocks(&mut self, [opening, closing]: [u8; 2], items: Id, depth: usize) -> Fit {
        self.out.push(opening);
        let mut index = 0_usize;
        while let count @ (..=-1 | 1..) = self.input.zigzag()? {
            if count < 0 {
                // The block's size in bytes follows, for readers that skip it.
                self.input.zigzag()?;
            }
            self.check_room(count.unsigned_abs())?;
            for _ in 0..count.unsigned_abs() {
                if opening == b'{' {
                    write_text(sized(&mut self.input)?, self.out)?;
                    self.out.push(b':');
                }
                self.value(items, depth).map_err(|misfit| misfit.within(index))?;
                self.out.push(b',');
                index += 1;
            }
        }
        close(closing, self.out);
        Ok(())
    }
}

/// Bytes that follow their length.
#[inline]
fn sized<'a>(input: &mut Cursor<'a>) -> Fit<&'a [u8]> {
    let len = input.zigzag()?;
    input.take(len)
}

fn write_bytes(bytes: &[u8], meaning: Meaning, out: &mut Vec<u8>) -> Fit {
    let mut input = Cursor(bytes);
    match meaning {
        Meaning::Plain => write_base64(bytes, out),
        Meaning::Decimal { scale, .. } => decimal::write(bytes, scale, out)?,
        Meaning::BigDecimal => decimal::write(sized(&mut input)?, input.zigzag()?, out)?,
        Meaning::Uuid => {
            let hex = format!("{:032x}", u128::from_be_bytes(input.array()?));
            let groups = [0..8, 8..12, 12..16, 16..20, 20..32].map(|group| &hex[group]);
            write_text(groups.join("-").as_bytes(), out)?;
        }
        Meaning::Duration => {
            out.push(b'{');
            for name in DURATION {
                let count = u32::from_le_bytes(input.array()?);
                write!(out, "\"{name}\":{count},").expect("a vector takes all bytes");
            }
            close(b'}', out);
        }
    }
    Ok(())
}
