//! The reading of some of a file's columns.

use std::io;
use std::ops::{ControlFlow, Range};

use wasmill_engine::value::is_same_name;

use super::group::RowGroup;
use super::json::{Leaf, Object, Rows};
use super::layout::Layout;
use super::totals::Totals;
use super::{ParquetFile, damaged, guarded};

/// Rows are handed on in pieces of about so many bytes.
const PIECE: usize = 256 << 10;

pub struct Scan<'a> {
    pub(super) file: &'a ParquetFile,
    pub(super) layout: Layout,
    /// As members, each with a comma before it.
    pub(super) constants: Vec<u8>,
    pub(super) max_record: usize,
    /// For each column whether it is summed, while adding rows up is allowed, possible and pays.
    pub(super) is_summed: Option<Vec<bool>>,
}

impl Scan<'_> {
    /// Lets it give totals in place of rows, with the sums of the columns with these names.
    pub(super) fn add_up(&mut self, addends: &[String]) {
        let names = || self.layout.fields.iter().map(|field| field.name().as_bytes());
        let is_same = |addend: &String, name| is_same_name(addend.as_bytes(), name);
        let is_column = |addend| names().filter(|name| is_same(addend, name)).count() == 1;
        let is_summed = names().map(|name| addends.iter().any(|addend| is_same(addend, name)));
        self.is_summed = addends.iter().all(is_column).then(|| is_summed.collect());
    }

    /// Gives `each` the rows of a row group but for the first `skipped`, until it breaks. A row
    /// that is longer than `max_record` may be cut off.
    pub fn read(
        &mut self,
        group: usize,
        skipped: u64,
        mut each: impl FnMut(Rows) -> ControlFlow<()>,
    ) -> io::Result<ControlFlow<()>> {
        let metadata = self.file.metadata.row_group(group);
        let (expected, mut decoded) = (metadata.num_rows().unsigned_abs(), 0);
        let mut leaves: Vec<_> = self.layout.leaves.iter().map(|leaf| Leaf::new(leaf.1)).collect();
        let mut totals = None;
        guarded(|| {
            for batch in (RowGroup { file: self.file, layout: &self.layout, metadata }).batches()? {
                let batch = batch.map_err(from_batch)?;
                let rows = skipped.saturating_sub(decoded) as usize..batch.num_rows();
                decoded += batch.num_rows() as u64;
                if decoded > expected {
                    break;
                } else if !rows.is_empty() {
                    let (arrays, leaves) = (batch.columns(), &mut leaves.iter_mut());
                    let object = Object::new(&self.layout.fields, arrays, &self.constants, leaves);
                    if self.take(&object, rows, &mut totals, &mut each).is_break() {
                        return Ok(ControlFlow::Break(()));
                    }
                }
            }
            match decoded == expected {
                true => Ok(self.finish(totals, &mut each)),
                false => Err(damaged("a row group has not as many rows as its footer says")),
            }
        })
    }

    /// Adds `rows` to the `totals`, or else hands those on and then the rows.
    fn take(
        &mut self,
        object: &Object<'_>,
        mut rows: Range<usize>,
        totals: &mut Option<Totals>,
        each: &mut impl FnMut(Rows) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        self.finish(totals.take_if(|totals| totals.is_full(object)), each)?;
        if let Some(is_summed) = &self.is_summed {
            if totals
                .get_or_insert_with(|| Totals::new(is_summed))
                .add(object, rows.clone())
                .is_some()
            {
                return ControlFlow::Continue(());
            }
            self.is_summed = None;
            self.finish(totals.take(), each)?;
        }
        while !rows.is_empty() {
            let piece = self.write(object, rows.clone());
            rows.start += piece.count();
            each(piece)?;
        }
        ControlFlow::Continue(())
    }

    fn finish(
        &mut self,
        totals: Option<Totals>,
        each: &mut impl FnMut(Rows) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        self.is_summed.take_if(|_| totals.as_ref().is_some_and(|totals| !totals.pays()));
        totals
            .map(Totals::finish)
            .filter(|it| it.count() > 0)
            .map_or(ControlFlow::Continue(()), each)
    }

    /// As many of these `rows` as make a piece.
    fn write(&self, object: &Object<'_>, rows: Range<usize>) -> Rows {
        let mut piece = Rows::with_capacity(PIECE + PIECE / 8, rows.len());
        for row in rows {
            piece.push(|out| object.write(row, out.len().saturating_add(self.max_record), out));
            if piece.text.len() >= PIECE {
                break;
            }
        }
        piece
    }
}

/// On its way through Arrow, an error has become text.
fn from_batch(error: arrow_schema::ArrowError) -> io::Error {
    let text = error.to_string();
    match text.rsplit_once("External: ") {
        Some((_, cause)) if cause.starts_with("it ") => io::Error::other(cause.to_owned()),
        Some((_, cause)) => io::Error::other(format!("a page cannot be read: {cause}")),
        None => damaged(text.rsplit("error: ").next().unwrap_or_default()),
    }
}
