//! Text, JSON lines and CSV in a rolling sink. A row is staged as it will be written.

use std::io::{self, Write};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use wasmill_abi::{Frame, ValueType};
use wasmill_engine::Result;
use wasmill_engine::connector::OpenContext;

use super::Rows;
use super::format::{FileFormat, RowEncoder};
use crate::format::{Encoder, Table};
use crate::{Encoding, Format, Writing};

pub struct Lines {
    pub encoding: Encoding,
    pub settings: Writing,
    /// Whether a resume adds rows to the file that the earlier run began.
    pub continues_file: bool,
}

/// The state of a CSV encoder that has a header.
#[derive(Serialize, Deserialize)]
struct Header {
    names: Vec<Vec<u8>>,
    /// What a file begins with.
    line: Vec<u8>,
}

impl FileFormat for Lines {
    fn name(&self) -> &'static str {
        match self.encoding.format {
            Format::Csv => "csv",
            Format::Jsonl => "jsonl",
            _ => "text",
        }
    }

    fn encoders(&self, cx: &OpenContext<'_>, saved: &[&[u8]]) -> Result<Vec<Box<dyn RowEncoder>>> {
        let saved = saved.iter().find_map(|state| postcard::from_bytes::<Header>(state).ok());
        let names = saved.as_ref().filter(|_| self.settings.columns.is_none());
        let names = Arc::new(Mutex::new(names.map(|header| header.names.clone())));
        let encoder = |_| -> Result<Box<dyn RowEncoder>> {
            let mut table = match Encoder::new(self.encoding, &self.settings, cx.zone, cx.resumed) {
                Encoder::Table(table) => table,
                Encoder::Lines(encoding) => return Ok(Box::new(encoding)),
            };
            table.header.clone_from(&names.lock());
            table.begin(&mut Vec::new());
            if self.continues_file && saved.as_ref().is_some_and(|it| it.line != table.head()) {
                let remedy = "change its settings back, write to another `path`";
                return Err(cx.cannot_resume("its file began with another header", Some(remedy)));
            }
            Ok(Box::new(CsvEncoder { table, names: names.clone() }))
        };
        (0..cx.parallelism).map(encoder).collect()
    }

    fn write_file(
        &self,
        state: &[u8],
        rows: &Rows,
        out: &mut (dyn Write + Send),
    ) -> io::Result<()> {
        if !state.is_empty() {
            let header: Header = postcard::from_bytes(state).map_err(io::Error::other)?;
            out.write_all(&header.line)?;
        }
        rows.chunks().try_for_each(|chunk| out.write_all(&chunk?))
    }
}

impl RowEncoder for Encoding {
    fn encode(
        &mut self,
        record: Frame<'_>,
        value_type: ValueType,
        out: &mut Vec<u8>,
    ) -> Result<(), String> {
        Encoding::encode(*self, record.bytes(), value_type, out);
        Ok(())
    }
}

struct CsvEncoder {
    table: Box<Table>,
    /// The columns of the first record that any subtask has had, so that all files have the same.
    names: Arc<Mutex<Option<Vec<Vec<u8>>>>>,
}

impl RowEncoder for CsvEncoder {
    fn encode(
        &mut self,
        record: Frame<'_>,
        value_type: ValueType,
        out: &mut Vec<u8>,
    ) -> Result<(), String> {
        if self.table.header.is_none() {
            let mut names = self.names.lock();
            if names.is_none() {
                self.table.write(record, value_type, &mut Vec::new())?;
                names.clone_from(&self.table.header);
            }
            self.table.header.clone_from(&names);
        }
        self.table.write(record, value_type, out)
    }

    fn state(&mut self) -> Vec<u8> {
        let Some(names) = self.table.header.clone() else { return Vec::new() };
        let header = Header { names, line: self.table.head() };
        postcard::to_stdvec(&header).expect("bytes can be encoded")
    }

    fn finish(&mut self) -> Result<(), String> {
        self.table.check.finish()
    }
}
