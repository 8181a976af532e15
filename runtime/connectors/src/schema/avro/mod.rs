//! Avro's binary encoding.

mod decode;
mod defaults;
mod encode;
mod names;
mod parse;
mod resolve;
mod unions;

pub use decode::decode;
pub use encode::encode;
pub use parse::parse;
pub use resolve::resolve;

use super::temporal::Temporal;

/// A type's place in [`Schema::nodes`].
type Id = usize;

/// The members of a `duration` as JSON, in the order of its bytes.
const DURATION: [&str; 3] = ["months", "days", "milliseconds"];

/// All types of a schema.
#[derive(Clone)]
pub struct Schema {
    nodes: Vec<Node>,
    root: Id,
    /// Whether a value is bytes with no length before them.
    is_raw: bool,
}

impl Schema {
    /// For values in Confluent's framing, where the schema `"bytes"` stands for the bytes as they are.
    pub fn framed(self) -> Self {
        Schema { is_raw: matches!(self.nodes[self.root], Node::Bytes(Meaning::Plain)), ..self }
    }

    /// Whether each value is one string.
    pub fn is_text(&self) -> bool {
        matches!(self.nodes[self.root], Node::String)
    }
}

#[derive(Clone)]
enum Node {
    Null,
    Boolean,
    Int,
    Long,
    Float,
    Double,
    String,
    Temporal(Temporal),
    Bytes(Meaning),
    Fixed(Name, usize, Meaning),
    Enum(Enum),
    Array(Id),
    Map(Id),
    Union(Vec<Id>),
    Record(Record),
    /// A writer's type that the reader's schema has no place for, and why.
    Unreadable(String),
}

/// The logical type of bytes.
#[derive(Clone, Copy, PartialEq)]
enum Meaning {
    Plain,
    Decimal { precision: usize, scale: i64 },
    BigDecimal,
    Uuid,
    Duration,
}

#[derive(Clone)]
struct Name {
    full: String,
    /// Without namespaces, as is `short`.
    aliases: Vec<String>,
    short: String,
}

#[derive(Clone)]
struct Enum {
    name: Name,
    symbols: Vec<String>,
    default: Option<String>,
    /// The indexes of the writer's symbols that the reader lacks.
    unreadable: Vec<usize>,
}

#[derive(Clone)]
struct Record {
    name: Name,
    fields: Vec<Field>,
    /// The members that only the reader has, as JSON, each with a comma.
    added: Vec<u8>,
}

#[derive(Clone)]
struct Field {
    name: String,
    aliases: Vec<String>,
    /// `"name":`, or `None` if the reader lacks the field.
    label: Option<Vec<u8>>,
    node: Id,
    /// Encoded.
    default: Option<Vec<u8>>,
}

impl Node {
    fn name(&self) -> Option<&Name> {
        match self {
            Node::Fixed(name, ..)
            | Node::Enum(Enum { name, .. })
            | Node::Record(Record { name, .. }) => Some(name),
            _ => None,
        }
    }

    /// What a schema calls it, less any logical type.
    fn kind(&self) -> &'static str {
        match self {
            Node::Null | Node::Unreadable(_) => "null",
            Node::Boolean => "boolean",
            Node::Int => "int",
            Node::Temporal(temporal) if temporal.is_narrow() => "int",
            Node::Long | Node::Temporal(_) => "long",
            Node::Float => "float",
            Node::Double => "double",
            Node::String => "string",
            Node::Bytes(_) => "bytes",
            Node::Fixed(..) => "fixed",
            Node::Enum(_) => "enum",
            Node::Array(_) => "array",
            Node::Map(_) => "map",
            Node::Union(_) => "union",
            Node::Record(_) => "record",
        }
    }

    fn describe(&self) -> &str {
        self.name().map_or(self.kind(), |name| &name.full)
    }
}
