//! Protobuf's binary encoding.

mod built_in;
mod compare;
mod decode;
mod encode;
mod files;
mod scan;
mod table;
mod well_known;

pub use compare::check_readable;
pub use decode::decode;
pub use encode::encode;
pub use files::{compile, read_with_imports};
pub use scan::Occurrence;

use prost::encoding::WireType;

use super::framing;
use super::misfit::{Fit, Misfit};
use super::wire::Cursor;

/// A message's place in [`Schema::messages`].
pub type Id = usize;

/// All types of a file and its imports.
pub struct Schema {
    messages: Vec<Message>,
    enums: Vec<Enum>,
    /// The file's own outermost messages, in order.
    outermost: Vec<Id>,
}

struct Message {
    name: String,
    /// By number.
    fields: Vec<Field>,
    nested: Vec<Id>,
    /// Its index in its file, and then in each message around it.
    indexes: Vec<i32>,
    is_imported: bool,
    shape: Shape,
}

/// How a message looks as JSON.
#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Object,
    MapEntry,
    /// As its only field.
    Wrapper,
    /// As whichever field is set.
    Value,
    Timestamp,
    Duration,
    Decimal,
}

struct Field {
    name: String,
    json_name: String,
    /// `"name":`
    label: Vec<u8>,
    number: u32,
    kind: Kind,
    count: Count,
    /// Which of its message's oneofs it is in.
    oneof: Option<i32>,
}

enum Count {
    /// Left out when it is zero.
    Implicit,
    /// With the JSON that stands for it when it is not set.
    Optional(Vec<u8>),
    Required,
    Repeated,
    Packed,
    Map(Id),
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Double,
    Float,
    Int32,
    Int64,
    Uint32,
    Uint64,
    Sint32,
    Sint64,
    Fixed32,
    Fixed64,
    Sfixed32,
    Sfixed64,
    Bool,
    String,
    Bytes,
    Enum(usize),
    Message(Id),
    Group(Id),
}

struct Enum {
    name: String,
    values: Vec<(String, i32)>,
    /// Whether it takes numbers that it has no name for, as in proto3.
    is_open: bool,
}

impl Kind {
    #[inline]
    fn wire_type(self) -> WireType {
        match self {
            Kind::Double | Kind::Fixed64 | Kind::Sfixed64 => WireType::SixtyFourBit,
            Kind::Float | Kind::Fixed32 | Kind::Sfixed32 => WireType::ThirtyTwoBit,
            Kind::String | Kind::Bytes | Kind::Message(_) => WireType::LengthDelimited,
            Kind::Group(_) => WireType::StartGroup,
            _ => WireType::Varint,
        }
    }

    /// Whether several can follow one length.
    #[inline]
    fn is_packable(self) -> bool {
        !matches!(self.wire_type(), WireType::LengthDelimited | WireType::StartGroup)
    }
}

impl Schema {
    pub fn name(&self, message: Id) -> &str {
        &self.messages[message].name
    }

    pub fn indexes(&self, message: Id) -> &[i32] {
        &self.messages[message].indexes
    }

    /// The message whose indexes come next.
    #[inline]
    pub fn read_indexes(&self, input: &mut Cursor<'_>) -> Fit<Id> {
        let (mut among, mut found) = (&self.outermost, 0);
        framing::read_indexes(input, |index| {
            let index = usize::try_from(index).unwrap_or(usize::MAX);
            let is_declared = |id: &&Id| self.messages[**id].shape != Shape::MapEntry;
            // Not every writer counts the types that a compiler makes up for maps.
            let id = among.get(index).filter(is_declared);
            let id = id.or_else(|| among.iter().filter(is_declared).nth(index));
            found = *id.ok_or_else(|| Misfit::new("the schema has no message at its indexes"))?;
            among = &self.messages[found].nested;
            Ok(())
        })?;
        Ok(found)
    }

    /// The file's message of this full name, or else the only one whose name ends so.
    pub fn find(&self, name: &str) -> Result<Id, String> {
        let own = || (0..self.messages.len()).filter(|id| !self.messages[*id].is_imported);
        let ending = format!(".{name}");
        let ending: Vec<_> = own().filter(|id| self.name(*id).ends_with(&ending)).collect();
        match (own().find(|id| self.name(*id) == name), &ending[..]) {
            (Some(id), _) | (None, &[id]) => Ok(id),
            (None, []) => {
                Err(format!("it has no message `{name}`, only {}", self.list(&self.outermost)))
            }
            (None, _) => Err(format!("`{name}` may be any of {}", self.list(&ending))),
        }
    }

    /// The file's outermost messages that no other one uses, or all of them if there is no such.
    pub fn roots(&self) -> Vec<Id> {
        let is_used = |id: &Id| {
            let is_outside = |other: &&Message| !other.indexes.starts_with(self.indexes(*id));
            let others = self.messages.iter().filter(is_outside);
            others.flat_map(|other| &other.fields).any(|field| field.kind == Kind::Message(*id))
        };
        let roots: Vec<_> = self.outermost.iter().copied().filter(|id| !is_used(id)).collect();
        if roots.is_empty() { self.outermost.clone() } else { roots }
    }

    pub fn list(&self, messages: &[Id]) -> String {
        messages.iter().map(|id| format!("`{}`", self.name(*id))).collect::<Vec<_>>().join(", ")
    }
}
