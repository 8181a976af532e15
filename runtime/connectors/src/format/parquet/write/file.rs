//! Takes JSON objects apart into columns, by the rules of the Dremel paper, and writes those.

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use parquet::basic::FieldRepetitionType::{OPTIONAL, REPEATED, REQUIRED};
use parquet::basic::{Compression, LogicalType, Repetition, ZstdLevel};
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{Type as SchemaNode, TypePtr};
use wasmill_engine::value::{elements, members, unquote};

use super::cast::{Stored, cast};
use super::column::{Column, Levels};
use super::shape::find;
use crate::format::parquet::types::{Scalar, Type};

/// A row group ends when it takes this much memory.
const GROUP_SIZE: usize = 64 << 20;
/// The most that one row may add to that. It takes a long list of objects that lack most members.
const MAX_GROUP_SIZE: usize = 1 << 30;

/// A type, with the indexes of its leaf columns. Any value may be null, but for a map's key.
struct Node {
    kind: Kind,
    leaves: Range<usize>,
}

enum Kind {
    Leaf(Scalar),
    /// Each with its own level of repetition.
    List(i16, Box<Node>),
    Map(i16, Box<[Node; 2]>),
    Struct(Vec<(String, Node)>),
}

#[derive(Default)]
struct RowGroup {
    columns: Vec<Column>,
    size: usize,
}

pub struct FileWriter<W: Write + Send> {
    out: SerializedFileWriter<W>,
    root: Vec<(String, Node)>,
    group: RowGroup,
}

impl<W: Write + Send> FileWriter<W> {
    pub fn new(columns: &[(String, Type)], out: W) -> Result<Self> {
        let mut group = RowGroup::default();
        let (root, fields) = group.add_members(columns, 0)?;
        let schema = SchemaNode::group_type_builder("schema").with_fields(fields).build()?;
        let properties =
            WriterProperties::builder().set_compression(Compression::ZSTD(ZstdLevel::default()));
        let out = SerializedFileWriter::new(out, Arc::new(schema), Arc::new(properties.build()))?;
        Ok(FileWriter { out, root, group })
    }

    /// Adds an object that the schema has admitted.
    pub fn write(&mut self, row: &[u8]) -> Result<()> {
        self.group.push_members(&self.root, row, Levels::default())?;
        if self.group.size >= GROUP_SIZE { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        if std::mem::take(&mut self.group.size) > 0 {
            let (mut group, mut columns) =
                (self.out.next_row_group()?, self.group.columns.iter_mut());
            while let (Some(mut writer), Some(column)) = (group.next_column()?, columns.next()) {
                column.drain(writer.untyped())?;
                writer.close()?;
            }
            group.close()?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        self.flush()?;
        self.out.close().map(drop)
    }
}

fn group(
    name: &str,
    how: Repetition,
    of: Option<LogicalType>,
    fields: Vec<TypePtr>,
) -> Result<TypePtr> {
    let group = SchemaNode::group_type_builder(name).with_repetition(how).with_logical_type(of);
    group.with_fields(fields).build().map(Arc::new)
}

type Members = Vec<(String, Node)>;

impl RowGroup {
    fn add_members(
        &mut self,
        of: &[(String, Type)],
        lists: i16,
    ) -> Result<(Members, Vec<TypePtr>)> {
        let add = |(name, of): &(String, Type)| {
            let (node, field) = self.add(name, of, OPTIONAL, lists)?;
            Ok(((name.clone(), node), field))
        };
        of.iter().map(add).collect()
    }

    /// Adds the columns of a type that is inside so many `lists` and maps.
    fn add(
        &mut self,
        name: &str,
        of: &Type,
        how: Repetition,
        lists: i16,
    ) -> Result<(Node, TypePtr)> {
        let (first, level) = (self.columns.len(), lists + 1);
        let (kind, field) = match of {
            Type::Scalar(scalar) => {
                self.columns.push(Column::new(*scalar));
                (Kind::Leaf(*scalar), scalar.node(name, how)?)
            }
            Type::List(element) => {
                let (node, field) = self.add("element", element, OPTIONAL, level)?;
                let list = group("list", REPEATED, None, vec![field])?;
                (
                    Kind::List(level, node.into()),
                    group(name, how, Some(LogicalType::List), vec![list])?,
                )
            }
            Type::Map(key, value) => {
                let key = self.add("key", &Type::Scalar(*key), REQUIRED, level)?;
                let value = self.add("value", value, OPTIONAL, level)?;
                let entry = group("key_value", REPEATED, None, vec![key.1, value.1])?;
                let kind = Kind::Map(level, Box::new([key.0, value.0]));
                (kind, group(name, how, Some(LogicalType::Map), vec![entry])?)
            }
            Type::Struct(members) => {
                let (members, fields) = self.add_members(members, lists)?;
                (Kind::Struct(members), group(name, how, None, fields)?)
            }
        };
        Ok((Node { kind, leaves: first..self.columns.len() }, field))
    }

    fn push_members(&mut self, nodes: &[(String, Node)], object: &[u8], at: Levels) -> Result<()> {
        // Of two members with one name the last counts, so none is written before all are found.
        let (mut few, mut many) = ([&b"null"[..]; 32], Vec::new());
        let values = few.get_mut(..nodes.len()).unwrap_or_else(|| {
            many.resize(nodes.len(), &b"null"[..]);
            &mut many
        });
        let mut next = 0;
        for (name, value) in members(object) {
            let index = unquote(name).ok().and_then(|name| find(nodes, &name, next));
            next = index.ok_or_else(not_admitted)? + 1;
            values[next - 1] = value;
        }
        nodes.iter().zip(values).try_for_each(|((_, node), value)| self.push(node, value, at))
    }

    /// `at` has the levels of the group around the value.
    fn push(&mut self, node: &Node, json: &[u8], at: Levels) -> Result<()> {
        let deeper = |levels| Levels { definition: at.definition + levels, ..at };
        let item = |index, level| Levels {
            repetition: if index == 0 { at.repetition } else { level },
            ..deeper(2)
        };
        let mut count = 0;
        match &node.kind {
            _ if json == b"null" => return self.push_nulls(node, at),
            Kind::Leaf(scalar) => {
                let value = cast(*scalar, json).ok_or_else(not_admitted)?;
                let levels = deeper((!matches!(value, Stored::Null)).into());
                self.size += self.columns[node.leaves.start].push(value, levels);
                return Ok(());
            }
            Kind::Struct(nodes) => return self.push_members(nodes, json, deeper(1)),
            Kind::List(level, element) => {
                for value in elements(json) {
                    self.push(element, value, item(count, *level))?;
                    count += 1;
                }
            }
            Kind::Map(level, entry) => {
                for (key, value) in members(json) {
                    let at = item(count, *level);
                    // A key is required, and so adds no level.
                    self.push(&entry[0], key, Levels { definition: at.definition - 1, ..at })?;
                    self.push(&entry[1], value, at)?;
                    count += 1;
                }
            }
        }
        if count == 0 { self.push_nulls(node, deeper(1)) } else { Ok(()) }
    }

    fn push_nulls(&mut self, node: &Node, at: Levels) -> Result<()> {
        for column in &mut self.columns[node.leaves.clone()] {
            self.size += column.push(Stored::Null, at);
        }
        match self.size > MAX_GROUP_SIZE {
            true => Err(ParquetError::General("a row has too many nulls in its lists".into())),
            false => Ok(()),
        }
    }
}

#[cold]
fn not_admitted() -> ParquetError {
    ParquetError::General("a staged row does not fit its schema".into())
}
