//! Fields' defaults, which a schema gives in a JSON of Avro's own: a logical type as the type under
//! it, and bytes as the characters up to U+00FF.

use std::collections::HashMap;

use serde_json::Value;

use super::{Id, Node};
use crate::schema::MAX_DEPTH;
use crate::schema::wire::write_zigzag;

/// By record, and index of the field.
pub type Defaults = HashMap<(Id, usize), Value>;

/// How many values one default may have. A record's default takes in those of its fields.
const MAX_VALUES: usize = 10_000;

/// Gives each field its default, encoded. One that does not fit its type counts as none.
pub fn encode_all(nodes: &mut [Node], defaults: &Defaults) {
    for (&(record, index), value) in defaults {
        let Node::Record(own) = &nodes[record] else { continue };
        let mut encoder = Encoder { nodes, defaults, out: Vec::new(), values: 0 };
        let encoded = encoder.value(own.fields[index].node, value, 0).map(|()| encoder.out);
        if let Node::Record(own) = &mut nodes[record] {
            own.fields[index].default = encoded;
        }
    }
}

struct Encoder<'a> {
    nodes: &'a [Node],
    defaults: &'a Defaults,
    out: Vec<u8>,
    values: usize,
}

impl Encoder<'_> {
    fn value(&mut self, id: Id, value: &Value, depth: usize) -> Option<()> {
        self.values += 1;
        if self.values > MAX_VALUES || depth > MAX_DEPTH {
            return None;
        }
        let Encoder { nodes, defaults, .. } = *self;
        let float = || value.as_f64().or_else(|| value.as_str()?.parse().ok());
        let bytes =
            || value.as_str()?.chars().map(|c| c.try_into().ok()).collect::<Option<Vec<u8>>>();
        match &nodes[id] {
            Node::Null | Node::Unreadable(_) => value.as_null()?,
            Node::Boolean => self.out.push(value.as_bool()?.into()),
            node @ (Node::Int | Node::Long | Node::Temporal(_)) => {
                let fits = |number: &i64| node.kind() == "long" || i32::try_from(*number).is_ok();
                write_zigzag(value.as_i64().filter(fits)?, &mut self.out);
            }
            Node::Float => self.out.extend((float()? as f32).to_le_bytes()),
            Node::Double => self.out.extend(float()?.to_le_bytes()),
            Node::String => self.bytes(value.as_str()?.as_bytes()),
            Node::Bytes(_) => self.bytes(&bytes()?),
            Node::Fixed(_, size, _) => self.out.extend(bytes().filter(|it| it.len() == *size)?),
            Node::Enum(own) => self.count(own.symbols.iter().position(|symbol| value == symbol)?),
            Node::Array(items) => {
                for item in value.as_array()? {
                    self.count(1);
                    self.value(*items, item, depth + 1)?;
                }
                self.count(0);
            }
            Node::Map(values) => {
                for (key, item) in value.as_object()? {
                    self.count(1);
                    self.bytes(key.as_bytes());
                    self.value(*values, item, depth + 1)?;
                }
                self.count(0);
            }
            Node::Union(branches) => {
                let start = self.out.len();
                branches.iter().enumerate().find_map(|(index, branch)| {
                    self.out.truncate(start);
                    self.count(index);
                    self.value(*branch, value, depth + 1)
                })?;
            }
            Node::Record(record) => {
                let object = value.as_object()?;
                for (index, field) in record.fields.iter().enumerate() {
                    let member = object.get(&field.name).or(defaults.get(&(id, index)))?;
                    self.value(field.node, member, depth + 1)?;
                }
            }
        }
        Some(())
    }

    fn count(&mut self, count: usize) {
        write_zigzag(count as i64, &mut self.out);
    }

    fn bytes(&mut self, bytes: &[u8]) {
        self.count(bytes.len());
        self.out.extend_from_slice(bytes);
    }
}
