//! The columns of a table at some moment, and the records that its rows make.

use tokio_postgres::Client;
use wasmill_abi::append;
use wasmill_engine::value::is_same_name;

use super::catalog;
use super::json::{Type, write_string};
use super::pgoutput::{Cell, ColumnInfo};
use crate::postgres::PgError;

/// How a record begins whose `after` follows.
pub const INSERT: &[u8] = br#"{"op":"insert","before":null,"after":"#;

/// A column that a step reads from `before`.
#[derive(Clone)]
pub struct OldColumn {
    pub name: String,
    pub step: String,
}

pub struct Column {
    pub name: String,
    pub is_identity: bool,
    /// `"name":`
    member: Vec<u8>,
    value_type: Type,
}

pub struct Relation {
    pub columns: Vec<Column>,
    /// Whether an old row has all columns.
    pub is_full: bool,
}

impl Relation {
    pub async fn new(client: &Client, infos: Vec<ColumnInfo>) -> Result<Self, PgError> {
        let mut columns = Vec::new();
        for ColumnInfo { name, type_oid, is_identity } in infos {
            let mut member = Vec::new();
            write_string(name.as_bytes(), &mut member);
            member.push(b':');
            let value_type = catalog::type_of(client, type_oid).await?;
            columns.push(Column { name, is_identity, member, value_type });
        }
        Ok(Relation { is_full: columns.iter().all(|column| column.is_identity), columns })
    }

    /// The first of `wanted` that an old row lacks.
    pub fn lacks<'a>(&self, wanted: &'a [OldColumn]) -> Option<&'a OldColumn> {
        let is_lacking = |wanted: &&OldColumn| {
            let mut absent = self.columns.iter().filter(|column| !column.is_identity);
            absent.any(|column| is_same_name(column.name.as_bytes(), wanted.name.as_bytes()))
        };
        wanted.iter().find(is_lacking)
    }

    /// Appends an object. It has no member for a cell that is [`Cell::Unchanged`].
    #[inline]
    pub fn write_row<'a>(&self, cells: impl Iterator<Item = Cell<'a>>, out: &mut Vec<u8>) {
        let mut mark = b'{';
        for (column, cell) in self.columns.iter().zip(cells).filter(|it| it.1 != Cell::Unchanged) {
            out.push(std::mem::replace(&mut mark, b','));
            append(out, &column.member);
            match cell {
                Cell::Text(text) => column.value_type.write(text, out),
                _ => append(out, b"null"),
            }
        }
        append(out, if mark == b'{' { b"{}" } else { b"}" });
    }

    /// The same with only the columns of the replica identity. The server sends null for the others.
    #[inline]
    pub fn write_old_row<'a>(&self, cells: impl Iterator<Item = Cell<'a>>, out: &mut Vec<u8>) {
        let known = |(column, cell): (&Column, _)| match column.is_identity {
            true => cell,
            false => Cell::Unchanged,
        };
        self.write_row(self.columns.iter().zip(cells).map(known), out);
    }
}

impl OldColumn {
    /// Says that `table`, which may be a partition, does not give this column.
    pub fn missing_from(&self, table: &str) -> String {
        format!(
            "step `{}` reads `before.{}`, but for an update or a delete {table} gives only the old \
             row's key\nhelp: run `ALTER TABLE {table} REPLICA IDENTITY FULL`",
            self.step, self.name
        )
    }
}
