//! From a Parquet file to a JSON object for each row. It blocks, and is for a reading thread.

mod chunk;
mod footer;
mod group;
mod json;
mod layout;
mod scan;
mod slots;
mod sums;
mod thrift;
mod totals;

use std::fmt::Display;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
pub use json::Rows;
use layout::Layout;
use parquet::errors::ParquetError;
use parquet::file::metadata::ParquetMetaData;
use scan::Scan;
use wasmill_engine::connector::NeededMembers;
use wasmill_engine::value::{is_same_name, write_json_string};

use crate::unwind;

/// Bytes that can be read at any offset.
pub trait RangeRead: Send + Sync {
    /// All bytes of `range`, which is within the file. It fails if the file has changed.
    fn read_range(&self, range: Range<u64>) -> io::Result<Bytes>;
}

/// A member that all rows of a file have, unless it has a column of that name.
pub struct Constant {
    pub name: String,
    pub json: Vec<u8>,
}

pub struct ParquetFile {
    bytes: Arc<dyn RangeRead>,
    size: u64,
    metadata: ParquetMetaData,
}

fn damaged(why: impl Display) -> io::Error {
    let why = wasmill_sandbox::escape_controls(&why.to_string()).to_string();
    io::Error::other(format!("it is damaged: {why:.300}"))
}

fn from_library(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(damaged, |own| *own),
        ParquetError::NYI(what) => io::Error::other(format!("it is not supported: {what}")),
        ParquetError::General(why) | ParquetError::EOF(why) => damaged(why),
        other => damaged(other),
    }
}

/// The library panics on some kinds of damage.
fn guarded<T>(read: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    unwind::catch(read).map_err(damaged)?
}

impl ParquetFile {
    /// Reads the footer of a file of `size` bytes.
    pub fn open(bytes: Arc<dyn RangeRead>, size: u64) -> io::Result<Self> {
        let metadata = guarded(|| footer::read(&*bytes, size))?;
        let mut groups = metadata.row_groups().iter();
        let rows = groups.try_fold(0_i64, |sum, it| sum.checked_add_unsigned(it.num_rows() as u64));
        if rows != Some(metadata.file_metadata().num_rows()) {
            return Err(damaged("its row groups do not add up to its number of rows"));
        }
        Ok(ParquetFile { bytes, size, metadata })
    }

    /// How many rows each row group has.
    pub fn row_groups(&self) -> impl ExactSizeIterator<Item = u64> {
        self.metadata.row_groups().iter().map(|group| group.num_rows().unsigned_abs())
    }

    /// The name of each column and its type in SQL, if all can be read.
    pub fn column_types(&self) -> Vec<(String, String)> {
        let schema = self.metadata.file_metadata().schema_descr();
        let types = guarded(|| Ok(Layout::new(schema, |_| true)?.types())).unwrap_or_default();
        types.into_iter().map(|(name, of)| (name, of.to_string())).collect()
    }

    /// Reads the columns that are `needed`, or all. If a name is not the file's it reads all too,
    /// so that the step which misses it can suggest the nearest.
    pub fn scan(
        &self,
        needed: Option<&NeededMembers>,
        constants: &[Constant],
        max_record: usize,
    ) -> io::Result<Scan<'_>> {
        let schema = self.metadata.file_metadata().schema_descr();
        let columns = || schema.root_schema().get_fields().iter().map(|column| column.name());
        let same = |a: &str, b: &str| is_same_name(a.as_bytes(), b.as_bytes());
        let is_known = |name: &String| {
            columns().chain(constants.iter().map(|it| &*it.name)).any(|it| same(it, name))
        };
        let names =
            needed.and_then(NeededMembers::names).filter(|names| names.iter().all(is_known));
        let wanted = |column: &str| names.is_none_or(|it| it.iter().any(|it| same(it, column)));
        let mut members = Vec::new();
        for Constant { name, json } in constants {
            if wanted(name) && !columns().any(|column| same(column, name)) {
                members.push(b',');
                write_json_string(name.as_bytes(), &mut members);
                members.push(b':');
                members.extend(json);
            }
        }
        let layout = guarded(|| Layout::new(schema, wanted))?;
        let mut scan = Scan { file: self, layout, constants: members, max_record, is_summed: None };
        if let Some(addends) = names.and(needed).and_then(NeededMembers::addends) {
            scan.add_up(addends);
        }
        Ok(scan)
    }
}
