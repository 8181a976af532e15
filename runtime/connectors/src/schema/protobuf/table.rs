//! From a compiled file to its table of types.

use std::collections::HashMap;

use prost_reflect::{
    EnumDescriptor, FieldDescriptor, FileDescriptor, Kind as Declared, MessageDescriptor, Syntax,
    Value,
};

use super::{Count, Enum, Field, Id, Kind, Message, Schema, Shape, well_known};
use crate::schema::json;

pub fn lay_out(file: &FileDescriptor) -> Result<Schema, String> {
    let pool = file.parent_pool();
    let messages = pool.all_messages().map(|it| it.full_name().to_owned()).zip(0..);
    let enums = pool.all_enums().map(|it| it.full_name().to_owned()).zip(0..);
    let ids = Ids(messages.chain(enums).collect());
    Ok(Schema {
        messages: pool.all_messages().map(|it| ids.message(&it, file)).collect::<Result<_, _>>()?,
        enums: pool.all_enums().map(|it| enumeration(&it)).collect(),
        outermost: file.messages().map(|it| ids.of(&it)).collect(),
    })
}

/// The place of each message among the messages, and of each enum among the enums.
struct Ids(HashMap<String, usize>);

impl Ids {
    fn of(&self, message: &MessageDescriptor) -> Id {
        self.0[message.full_name()]
    }

    fn message(&self, own: &MessageDescriptor, file: &FileDescriptor) -> Result<Message, String> {
        let name = own.full_name().to_owned();
        let mut fields: Vec<_> = own.fields().map(|field| self.field(&field)).collect();
        fields.sort_by_key(|field| field.number);
        let shape = match &fields[..] {
            _ if !own.is_map_entry() => well_known::shape(&name, &fields),
            [key, _] if key.kind.is_packable() || key.kind == Kind::String => Shape::MapEntry,
            _ => return Err(format!("`{name}` is no entry of a map")),
        };
        Ok(Message {
            name,
            fields,
            nested: own.child_messages().map(|child| self.of(&child)).collect(),
            // The path has the number of a descriptor's field before each index.
            indexes: own.path().iter().skip(1).step_by(2).copied().collect(),
            is_imported: own.parent_file().name() != file.name(),
            shape,
        })
    }

    fn field(&self, field: &FieldDescriptor) -> Field {
        let (kind, declared) = (self.kind(field), field.field_descriptor_proto());
        let count = match kind {
            Kind::Message(entry) if field.is_map() => Count::Map(entry),
            _ if field.is_list() && field.is_packed() && kind.is_packable() => Count::Packed,
            _ if field.is_list() => Count::Repeated,
            _ if field.is_required() => Count::Required,
            _ if field.supports_presence() => Count::Optional(unset(field)),
            _ => Count::Implicit,
        };
        Field {
            name: field.name().to_owned(),
            json_name: field.json_name().to_owned(),
            label: json::label(field.name()),
            number: field.number(),
            kind,
            count,
            // Proto3 makes up a oneof for each optional field.
            oneof: declared.oneof_index.filter(|_| !declared.proto3_optional()),
        }
    }

    fn kind(&self, field: &FieldDescriptor) -> Kind {
        match field.kind() {
            Declared::Double => Kind::Double,
            Declared::Float => Kind::Float,
            Declared::Int32 => Kind::Int32,
            Declared::Int64 => Kind::Int64,
            Declared::Uint32 => Kind::Uint32,
            Declared::Uint64 => Kind::Uint64,
            Declared::Sint32 => Kind::Sint32,
            Declared::Sint64 => Kind::Sint64,
            Declared::Fixed32 => Kind::Fixed32,
            Declared::Fixed64 => Kind::Fixed64,
            Declared::Sfixed32 => Kind::Sfixed32,
            Declared::Sfixed64 => Kind::Sfixed64,
            Declared::Bool => Kind::Bool,
            Declared::String => Kind::String,
            Declared::Bytes => Kind::Bytes,
            Declared::Enum(own) => Kind::Enum(self.0[own.full_name()]),
            Declared::Message(own) if field.is_group() => Kind::Group(self.of(&own)),
            Declared::Message(own) => Kind::Message(self.of(&own)),
        }
    }
}

fn enumeration(own: &EnumDescriptor) -> Enum {
    let values = own.enum_descriptor_proto().value.iter();
    Enum {
        name: own.full_name().to_owned(),
        values: values.map(|value| (value.name().to_owned(), value.number())).collect(),
        is_open: own.parent_file().syntax() == Syntax::Proto3,
    }
}

/// The JSON of a field that is not set: the default that proto2 declares for it, or else null.
fn unset(field: &FieldDescriptor) -> Vec<u8> {
    let declared = field.field_descriptor_proto().default_value.as_ref();
    let (Some(declared), None) = (declared, field.containing_oneof()) else {
        return b"null".into();
    };
    let mut out = Vec::new();
    match field.default_value() {
        Value::Bool(it) => json::write_boolean(it, &mut out),
        Value::I32(it) => json::write_integer(it, &mut out),
        Value::I64(it) => json::write_integer(it, &mut out),
        Value::U32(it) => json::write_integer(it, &mut out),
        Value::U64(it) => json::write_integer(it, &mut out),
        Value::F32(it) => json::write_float(it, &mut out),
        Value::F64(it) => json::write_float(it, &mut out),
        Value::Bytes(it) => json::write_base64(&it, &mut out),
        // A string, or the name of an enum's value.
        _ => wasmill_engine::value::write_json_string(declared.as_bytes(), &mut out),
    }
    out
}
