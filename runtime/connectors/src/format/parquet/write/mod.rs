//! Parquet for the sink of whole files.
//!
//! Records are staged as JSON, while a schema widens to hold them. One that it cannot hold is
//! rejected at once. A file gets its types when it is written, and so from all of its rows.

mod cast;
mod column;
mod encoder;
mod file;
mod misfit;
mod numeral;
mod seen;
mod shape;
mod unseen;

use std::io::{self, Write};
use std::sync::Arc;

use encoder::{Encoder, Schema, staged_rows};
use file::FileWriter;
use parking_lot::Mutex;
use parquet::errors::ParquetError;
use shape::{MAX_LEAVES, Struct, find};
use unseen::UnseenNames;
use wasmill_engine::Result;
use wasmill_engine::connector::OpenContext;

use super::types::{Scalar, Type};
use crate::Writing;
use crate::sink::rolling::{FileFormat, RowEncoder, Rows};

type Columns = Vec<(String, Type)>;

pub struct ParquetFormat {
    path: String,
    declared: Columns,
    /// Whether those are all columns.
    is_closed: bool,
    envelope: bool,
    has_many_files: bool,
    /// The newest revision of the schema that a file has had, and its columns.
    written: Mutex<(u64, Columns)>,
}

impl ParquetFormat {
    /// An error is a job file's key and what is wrong with it.
    pub fn new(
        path: &str,
        settings: &Writing,
        envelope: bool,
        has_many_files: bool,
    ) -> Result<Self, (&'static str, String)> {
        let (key, texts) = match (&settings.schema, &settings.types) {
            (Some(_), Some(_)) => return Err(("types", "`schema` has all types already".into())),
            (Some(all), _) if all.is_empty() => return Err(("schema", "`schema` is empty".into())),
            (Some(all), _) => ("schema", &all[..]),
            (_, some) => ("types", some.as_deref().unwrap_or_default()),
        };
        let mut declared = Columns::new();
        for (name, text) in texts {
            let refuse = |why| (key, format!("the column `{}`: {why}", name.escape_debug()));
            if find(&declared, name.as_bytes(), 0).is_some() {
                return Err(refuse("it is given twice".into()));
            }
            declared.push((name.clone(), text.parse().map_err(refuse)?));
        }
        if Struct::declared(&declared, true).leaves() > MAX_LEAVES {
            return Err((key, format!("`{key}` has more than {MAX_LEAVES} columns")));
        }
        let (path, is_closed, written) = (path.into(), key == "schema", Mutex::default());
        Ok(ParquetFormat { path, declared, is_closed, envelope, has_many_files, written })
    }

    fn first_schema(&self, cx: &OpenContext<'_>) -> Schema {
        let mut columns = Struct::declared(&self.declared, self.is_closed);
        if !self.is_closed {
            let known = cx.sources.iter().flat_map(|source| source.column_types());
            columns.hints = known.filter_map(|(name, of)| Some((name, of.parse().ok()?))).collect();
        }
        Schema { revision: 0, declared: self.declared.clone(), columns }
    }

    /// A reader of several files may take the first one's types for all, and round to fit those.
    fn warn_of_changes(&self, revision: u64, columns: &Columns) {
        let mut written = self.written.lock();
        for (name, then) in &written.1 {
            let now = find(columns, name.as_bytes(), 0).map(|at| &columns[at].1);
            if let Some(now) = now.filter(|now| *now != then && revision > written.0) {
                tracing::warn!(
                    "{}: the column `{}` is now {now}, and {then} in earlier files; \
                     read them with `union_by_name`, or give it one type in `types`",
                    self.path,
                    name.escape_debug()
                );
            }
        }
        if revision >= written.0 {
            *written = (revision, columns.clone());
        }
    }
}

impl FileFormat for ParquetFormat {
    fn name(&self) -> &'static str {
        "parquet"
    }

    fn encoders(&self, cx: &OpenContext<'_>, saved: &[&[u8]]) -> Result<Vec<Box<dyn RowEncoder>>> {
        let saved = saved.iter().map(|state| Schema::load(state)).collect::<Result<Vec<_>, _>>();
        let saved = saved.map_err(|why| cx.cannot_resume(why, None))?;
        let schema = match saved.into_iter().max_by_key(|schema| schema.revision) {
            Some(it) if it.declared == self.declared && it.columns.is_closed == self.is_closed => {
                it
            }
            Some(_) if !self.has_many_files => {
                let why = "its file was begun with another `schema` or other `types`";
                return Err(cx.cannot_resume(why, Some("change that back")));
            }
            _ => self.first_schema(cx),
        };
        let (own, shared) = (schema.columns.clone(), Arc::new(Mutex::new(schema)));
        let encoder = |subtask| -> Box<dyn RowEncoder> {
            let names = self.declared.iter().filter(|_| subtask == 0 && !self.is_closed);
            let names = names.map(|(name, _)| name.clone()).collect();
            let unseen = UnseenNames { path: self.path.clone(), names, records: 0 };
            Box::new(Encoder {
                shared: shared.clone(),
                own: own.clone(),
                envelope: self.envelope,
                unseen,
            })
        };
        Ok((0..cx.parallelism).map(encoder).collect())
    }

    fn write_file(
        &self,
        state: &[u8],
        rows: &Rows,
        out: &mut (dyn Write + Send),
    ) -> io::Result<()> {
        let schema = Schema::load(state).map_err(io::Error::other)?;
        let mut columns = schema.columns.settle(self.has_many_files);
        if self.has_many_files {
            self.warn_of_changes(schema.revision, &columns);
        }
        if columns.is_empty() {
            // Readers refuse a file with no columns.
            columns.push(("value".into(), Type::Scalar(Scalar::Null)));
        }
        let mut file = FileWriter::new(&columns, out).map_err(from_library)?;
        for chunk in rows.chunks() {
            staged_rows(&chunk?).try_for_each(|row| file.write(row)).map_err(from_library)?;
        }
        file.finish().map_err(from_library)
    }
}

fn from_library(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |own| *own),
        other => io::Error::other(other),
    }
}
