//! Avro's schema resolution, done once for a pair of schemas and not for each value.

use std::collections::HashMap;
use std::mem::discriminant;

use super::decode::decode_as;
use super::{Enum, Field, Id, Meaning, Node, Record, Schema};

/// How long a default may be as JSON.
const MAX_DEFAULT: usize = 1 << 20;

/// A schema that decodes what `writer` has written to the JSON that `reader` describes. Where the two
/// disagree, only a value that gets there fails.
pub fn resolve(writer: &Schema, reader: &Schema) -> Schema {
    let mut resolver = Resolver {
        writer: &writer.nodes,
        reader: &reader.nodes,
        // The writer's own types read the fields that are dropped.
        nodes: writer.nodes.clone(),
        known: HashMap::new(),
        pending: Vec::new(),
    };
    let root = resolver.pair(writer.root, reader.root);
    while let Some((id, written, read)) = resolver.pending.pop() {
        resolver.nodes[id] = resolver.resolve(written, read).unwrap_or_else(Node::Unreadable);
    }
    Schema { nodes: resolver.nodes, root, is_raw: writer.is_raw }
}

struct Resolver<'a> {
    writer: &'a [Node],
    reader: &'a [Node],
    nodes: Vec<Node>,
    known: HashMap<(Id, Id), Id>,
    /// Places in `nodes` that are still to be filled, each with its pair of types.
    pending: Vec<(Id, Id, Id)>,
}

impl Resolver<'_> {
    fn pair(&mut self, written: Id, read: Id) -> Id {
        *self.known.entry((written, read)).or_insert_with(|| {
            self.pending.push((self.nodes.len(), written, read));
            self.nodes.push(Node::Null);
            self.nodes.len() - 1
        })
    }

    fn resolve(&mut self, written: Id, read: Id) -> Result<Node, String> {
        let Resolver { writer, reader, .. } = *self;
        let written = &writer[written];
        let choices = match (written, &reader[read]) {
            (Node::Union(branches), _) => {
                return Ok(Node::Union(branches.iter().map(|it| self.pair(*it, read)).collect()));
            }
            (_, Node::Union(branches)) => &branches[..],
            _ => &[read],
        };
        let choices = choices.iter().map(|id| &reader[*id]);
        let matches = choices.clone().filter_map(|read| Some((distance(written, read)?, read)));
        let Some((_, read)) = matches.min_by_key(|(distance, _)| *distance) else {
            let wanted = choices.map(Node::describe).collect::<Vec<_>>().join(" or ");
            let found = written.describe();
            return Err(format!("it was written as {found}, and the `schema` has {wanted}"));
        };
        Ok(match (written, read) {
            (Node::Array(written), Node::Array(read)) => Node::Array(self.pair(*written, *read)),
            (Node::Map(written), Node::Map(read)) => Node::Map(self.pair(*written, *read)),
            (Node::Enum(written), Node::Enum(read)) => Node::Enum(symbols(written, read)),
            (Node::Record(written), Node::Record(read)) => {
                Node::Record(self.record(written, read)?)
            }
            _ => scalar(written, read)?.clone(),
        })
    }

    fn record(&mut self, written: &Record, read: &Record) -> Result<Record, String> {
        let dropped = written.fields.iter().map(|field| Field { label: None, ..field.clone() });
        let (mut fields, mut added) = (dropped.collect::<Vec<_>>(), Vec::new());
        for wanted in &read.fields {
            let find = |name: &String| written.fields.iter().position(|it| it.name == *name);
            let is_free = |name: &&String| read.fields.iter().all(|it| it.name != **name);
            let found = find(&wanted.name);
            let found = found.or_else(|| wanted.aliases.iter().filter(is_free).find_map(find));
            if let Some(index) = found {
                let node = self.pair(written.fields[index].node, wanted.node);
                fields[index] = Field { node, ..wanted.clone() };
                continue;
            }
            let lacks =
                || format!("it has no `{}`, for which the `schema` has no default", wanted.name);
            let default = wanted.default.as_ref().ok_or_else(lacks)?;
            added.extend(wanted.label.iter().flatten());
            decode_as(self.reader, wanted.node, default, MAX_DEFAULT, &mut added)
                .map_err(|_| lacks())?;
            added.push(b',');
        }
        Ok(Record { name: read.name.clone(), fields, added })
    }
}

/// Whether `written` can be read as `read`. In a union, the nearest branch is taken.
fn distance(written: &Node, read: &Node) -> Option<u8> {
    if let (Node::Fixed(_, written, _), Node::Fixed(_, read, _)) = (written, read)
        && written != read
    {
        return None;
    }
    match (written.kind(), read.kind()) {
        (one, other) if one == other => match written.name().zip(read.name()) {
            Some((one, other)) if one.full != other.full => {
                (one.short == other.short || other.aliases.contains(&one.short)).then_some(1)
            }
            _ => Some(0),
        },
        ("int", "long") | ("int" | "long" | "float", "double") | ("int" | "long", "float") => {
            Some(2)
        }
        ("string", "bytes") | ("bytes", "string") => Some(2),
        _ => None,
    }
}

/// The one of two matching types that says how to show a value. The writer's unit or scale holds.
fn scalar<'a>(written: &'a Node, read: &'a Node) -> Result<&'a Node, String> {
    use Meaning::Plain;
    let is_same = match (written, read) {
        (_, Node::Float | Node::Double) => true,
        (Node::Temporal(one), Node::Temporal(other)) => discriminant(one) == discriminant(other),
        (Node::Bytes(one), Node::Bytes(other))
        | (Node::Fixed(_, _, one), Node::Fixed(_, _, other))
            if *one != Plain && *other != Plain =>
        {
            discriminant(one) == discriminant(other)
        }
        _ => return Ok(read),
    };
    is_same.then_some(written).ok_or_else(|| "the `schema` has another logical type".into())
}

fn symbols(written: &Enum, read: &Enum) -> Enum {
    let mut resolved = written.clone();
    for (index, symbol) in resolved.symbols.iter_mut().enumerate() {
        match &read.default {
            _ if read.symbols.contains(symbol) => {}
            Some(default) => symbol.clone_from(default),
            None => resolved.unreadable.push(index),
        }
    }
    resolved
}
