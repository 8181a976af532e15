//! Parquet for the sink of whole files.
//!
//! Records are staged as JSON, while a schema widens to hold them. One that it cannot hold is
//! rejected at once. A file gets its types when it is written, and so from all of its rows.
//! Later files keep those.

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
    /// Those of `types` that may be in no record.
    optional: Vec<String>,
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
        let (path, is_closed, optional) =
            (path.into(), key == "schema", settings.optional.clone().unwrap_or_default());
        Ok(ParquetFormat { path, declared, is_closed, envelope, has_many_files, optional })
    }

    fn first_schema(&self, cx: &OpenContext<'_>) -> Schema {
        let mut columns = Struct::declared(&self.declared, self.is_closed);
        let mut unseen = UnseenNames::default();
        if !self.is_closed {
            unseen.names = columns.names().map(String::from).collect();
            let known = cx.sources.iter().flat_map(|source| source.column_types());
            let known = known.filter_map(|(name, of)| Some((name, of.parse().ok()?)));
            // A first file of whole means must not make theirs a column of integers.
            let quotients = cx.quotients.iter().filter(|_| self.has_many_files);
            let quotients = quotients.map(|name| (name.clone(), Type::Scalar(Scalar::Double)));
            columns.hints = quotients.chain(known).collect();
        }
        Schema { revision: 0, declared: self.declared.clone(), columns, unseen }
    }

    /// The schema to go on with after `saved`.
    fn resumed(&self, mut saved: Schema, cx: &OpenContext<'_>) -> Result<Schema> {
        if self.has_many_files {
            // A resume completes every file.
            saved.freeze();
        }
        if saved.declared == self.declared && saved.columns.is_closed == self.is_closed {
            return Ok(saved);
        } else if !self.has_many_files {
            let why = "its file was begun with another `schema` or other `types`";
            return Err(cx.cannot_resume(why, Some("change that back")));
        }
        let mut schema = self.first_schema(cx);
        let declared = schema.columns.settle(true);
        for (name, shape) in saved.columns.members {
            let (then, at) = (shape.settle(true), find(&declared, name.as_bytes(), 0));
            if let Some((_, now)) = at.map(|at| &declared[at]).filter(|it| it.1 != then) {
                tracing::warn!(
                    "{}: the column `{}` is now {now}, and {then} in earlier files; \
                     read them with `union_by_name`",
                    self.path,
                    name.escape_debug()
                );
            }
            if !saved.unseen.names.contains(&name) {
                schema.unseen.names.retain(|unseen| *unseen != name);
                schema
                    .columns
                    .members
                    .extend((at.is_none() && !self.is_closed).then_some((name, shape)));
            }
        }
        Ok(schema)
    }
}

impl FileFormat for ParquetFormat {
    fn name(&self) -> &'static str {
        "parquet"
    }

    fn common_state<'a>(&self, saved: &[&'a [u8]]) -> Option<&'a [u8]> {
        // One that cannot be read wins, and so is reported.
        let revision = |state: &&[u8]| Schema::load(state).map_or(u64::MAX, |it| it.revision);
        saved.iter().copied().max_by_key(revision)
    }

    fn encoders(&self, cx: &OpenContext<'_>, saved: &[&[u8]]) -> Result<Vec<Box<dyn RowEncoder>>> {
        let mut schema = match self.common_state(saved).map(Schema::load) {
            Some(saved) => self.resumed(saved.map_err(|why| cx.cannot_resume(why, None))?, cx)?,
            None => self.first_schema(cx),
        };
        schema.unseen.names.retain(|name| !self.optional.contains(name));
        let (own, is_looking) = (schema.columns.clone(), !schema.unseen.names.is_empty());
        let (shared, running) = (Arc::new(Mutex::new(schema)), Arc::new(cx.parallelism.into()));
        let encoder = |_| -> Box<dyn RowEncoder> {
            Box::new(Encoder {
                shared: shared.clone(),
                own: own.clone(),
                envelope: self.envelope,
                has_many_files: self.has_many_files,
                is_looking,
                running: Arc::clone(&running),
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
