//! From JSON to Protobuf.

use prost::encoding::{WireType, encode_key};
use wasmill_engine::value::{elements, members};

use super::{Count, Enum, Field, Id, Kind, Message, Schema, Shape, well_known};
use crate::schema::json::{self, EMPTY_CELL, Members, expect_opening, float, integer};
use crate::schema::misfit::{Fit, Misfit, deeper};
use crate::schema::wire::{insert_varint, write_varint, write_zigzag};

/// Appends the message that `json`, which must be valid, stands for.
pub fn encode(
    schema: &Schema,
    message: Id,
    json: &[u8],
    members: &mut Members,
    out: &mut Vec<u8>,
) -> Fit {
    Encoder { schema, members, out }.message(message, json, 0)
}

struct Encoder<'a> {
    schema: &'a Schema,
    members: &'a mut Members,
    out: &'a mut Vec<u8>,
}

impl Encoder<'_> {
    fn message(&mut self, id: Id, json: &[u8], depth: usize) -> Fit {
        let (message, depth) = (&self.schema.messages[id], deeper(depth)?);
        match message.shape {
            Shape::Object | Shape::MapEntry => self.object(message, json, depth),
            Shape::Wrapper => self.field(&message.fields[0], json, depth),
            Shape::Value => {
                let (index, json) = well_known::value_field(json);
                self.field(&message.fields[index], json, depth)
            }
            Shape::Timestamp => well_known::encode_timestamp(json, self.out),
            Shape::Duration => well_known::encode_duration(json, self.out),
            Shape::Decimal => well_known::encode_decimal(json, self.out),
        }
    }

    fn object(&mut self, message: &Message, json: &[u8], depth: usize) -> Fit {
        let has_name = |field: &Field, name: &[u8]| {
            let is_own = |field: &Field| field.name.as_bytes() == name;
            is_own(field)
                || field.json_name.as_bytes() == name && !message.fields.iter().any(is_own)
        };
        let first = self.members.push(json, &message.name, &message.fields, has_name)?;
        let schema = self.schema;
        let given = |members: &Members, index: usize| {
            let is_missing = |member: &[u8]| {
                member == b"null"
                    || member == EMPTY_CELL && !takes_text(schema, &message.fields[index])
            };
            members.get(first + index, json).filter(|member| !is_missing(member))
        };
        for (index, field) in message.fields.iter().enumerate() {
            let is_rival = |other: &usize| {
                message.fields[*other].oneof == field.oneof && given(self.members, *other).is_some()
            };
            let written = match given(self.members, index) {
                None if matches!(field.count, Count::Required) => {
                    Err(Misfit::new("the field is required"))
                }
                None => Ok(()),
                Some(member) => match field.oneof.and_then(|_| (0..index).find(is_rival)) {
                    Some(rival) => Err(Misfit::new(format_args!(
                        "`{}` is set too, and both are in one `oneof`",
                        message.fields[rival].name
                    ))),
                    None => self.field(field, member, depth),
                },
            };
            written.map_err(|misfit| misfit.within(&field.name))?;
        }
        self.members.pop(first);
        Ok(())
    }

    fn field(&mut self, field: &Field, json: &[u8], depth: usize) -> Fit {
        let start = self.out.len();
        match field.count {
            Count::Optional(_) | Count::Required => self.tagged(field, json, depth)?,
            Count::Implicit => {
                self.tagged(field, json, depth)?;
                let value = start + prost::encoding::key_len(field.number);
                if self.out[value..].iter().all(|byte| *byte == 0) {
                    self.out.truncate(start);
                }
            }
            Count::Repeated => each_element(json, |item| self.tagged(field, item, depth))?,
            Count::Packed => {
                self.delimited(field.number, |this| {
                    each_element(json, |item| this.scalar(field.kind, item))
                })?;
                if elements(json).next().is_none() {
                    self.out.truncate(start);
                }
            }
            Count::Map(entry) => {
                expect_opening(b'{', json)?;
                let fields = &self.schema.messages[entry].fields;
                for (key, value) in members(json) {
                    let entry = |this: &mut Self| {
                        this.tagged(&fields[0], key, depth)?;
                        this.tagged(&fields[1], value, depth)
                    };
                    self.delimited(field.number, entry).map_err(|it| it.within(json::name(key)))?;
                }
            }
        }
        Ok(())
    }

    /// One value of a field, after its tag.
    fn tagged(&mut self, field: &Field, json: &[u8], depth: usize) -> Fit {
        if let Kind::Message(id) = field.kind {
            return self.delimited(field.number, |this| this.message(id, json, depth));
        }
        encode_key(field.number, field.kind.wire_type(), self.out);
        let Kind::Group(id) = field.kind else { return self.scalar(field.kind, json) };
        self.message(id, json, depth)?;
        encode_key(field.number, WireType::EndGroup, self.out);
        Ok(())
    }

    fn delimited(&mut self, number: u32, write: impl FnOnce(&mut Self) -> Fit) -> Fit {
        encode_key(number, WireType::LengthDelimited, self.out);
        let start = self.out.len();
        write(self)?;
        insert_varint((self.out.len() - start) as u64, start, self.out);
        Ok(())
    }

    fn scalar(&mut self, kind: Kind, json: &[u8]) -> Fit {
        let out = &mut *self.out;
        let mut sized = |bytes: &[u8]| {
            write_varint(bytes.len() as u64, out);
            out.extend_from_slice(bytes);
        };
        match kind {
            Kind::String => sized(&json::text(json)?),
            Kind::Bytes => sized(&json::base64(json)?),
            Kind::Double => out.extend(float::<f64>(json, "double")?.to_le_bytes()),
            Kind::Float => out.extend(float::<f32>(json, "float")?.to_le_bytes()),
            Kind::Int32 => write_varint(integer::<i32>(json, "int32")? as u64, out),
            Kind::Int64 => write_varint(integer::<i64>(json, "int64")? as u64, out),
            Kind::Uint32 => write_varint(integer::<u32>(json, "uint32")?.into(), out),
            Kind::Uint64 => write_varint(integer(json, "uint64")?, out),
            Kind::Sint32 => write_zigzag(integer::<i32>(json, "sint32")?.into(), out),
            Kind::Sint64 => write_zigzag(integer(json, "sint64")?, out),
            Kind::Fixed32 => out.extend(integer::<u32>(json, "fixed32")?.to_le_bytes()),
            Kind::Fixed64 => out.extend(integer::<u64>(json, "fixed64")?.to_le_bytes()),
            Kind::Sfixed32 => out.extend(integer::<i32>(json, "sfixed32")?.to_le_bytes()),
            Kind::Sfixed64 => out.extend(integer::<i64>(json, "sfixed64")?.to_le_bytes()),
            Kind::Bool => out.push(json::boolean(json)?.into()),
            Kind::Enum(id) => write_varint(enum_number(&self.schema.enums[id], json)? as u64, out),
            Kind::Message(_) | Kind::Group(_) => unreachable!("a message is no scalar"),
        }
        Ok(())
    }
}

/// Whether the empty string is one of the field's values.
fn takes_text(schema: &Schema, field: &Field) -> bool {
    match (&field.count, field.kind) {
        (Count::Repeated | Count::Packed | Count::Map(_), _) => false,
        (_, Kind::Message(id)) => match schema.messages[id].shape {
            Shape::Wrapper => takes_text(schema, &schema.messages[id].fields[0]),
            shape => shape == Shape::Value,
        },
        (_, kind) => matches!(kind, Kind::String | Kind::Bytes),
    }
}

fn each_element(json: &[u8], mut write: impl FnMut(&[u8]) -> Fit) -> Fit {
    expect_opening(b'[', json)?;
    for (index, item) in elements(json).enumerate() {
        write(item).map_err(|misfit| misfit.within(index))?;
    }
    Ok(())
}

fn enum_number(of: &Enum, json: &[u8]) -> Fit<i32> {
    let number = if json::numeral(json).is_some() {
        let is_known = |number: &i32| of.values.iter().any(|(_, own)| own == number);
        Some(integer(json, "enum")?).filter(|number| of.is_open || is_known(number))
    } else {
        let name = json::text(json)?;
        of.values.iter().find(|(own, _)| *own.as_bytes() == *name).map(|(_, number)| *number)
    };
    number.ok_or_else(|| Misfit::new(format_args!("`{}` has no such value", of.name)))
}
