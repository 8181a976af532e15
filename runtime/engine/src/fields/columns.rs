//! Checks that a CSV file has the columns that later steps read, and that `decimal` changes no key.

use std::sync::Arc;

use parking_lot::Mutex;
use wasmill_abi::Parts;
use wasmill_abi::attr::{Attrs, Position};

use super::{read_by, suggest};
use crate::graph::{Calculation, Graphs, NodeKind, Output};
use crate::value::{DECIMAL_MARKS, Field, UNGROUPED};

/// A recent row of a CSV source, by which an apply can tell what columns it has.
pub type RecentRow = Mutex<Vec<u8>>;

pub struct ColumnCheck {
    recent: Arc<RecentRow>,
    /// Each field that is read from the rows as they are, and the step that reads it.
    fields: Vec<(Field, String)>,
    /// Those of them that make a key.
    keys: Vec<Field>,
    /// The input whose row was checked last.
    checked: Option<(u32, u64)>,
    /// Where a row lacked a column, and what to say of it.
    failure: Option<(Position, String)>,
}

/// Each field that is read from the values of the node `source` as they are, with the step that reads
/// it, and then those of them that make a key.
pub fn fields_read_from(graphs: &Graphs, source: usize) -> (Vec<(Field, String)>, Vec<Field>) {
    let Graphs { plan, stream: graph, .. } = graphs;
    let (mut fields, mut passing_rows) = (Vec::new(), vec![source]);
    let mut keys = Vec::new();
    while let Some(from) = passing_rows.pop() {
        for (_, edge) in graph.outputs(from).filter(|(_, edge)| edge.output == Output::Main) {
            let node = &graph.nodes[edge.to];
            let named = node.names.iter().flat_map(|(_, fields)| fields.clone());
            for field in read_by(&node.kind).into_iter().chain(named) {
                fields.push((field, plan.steps[node.step].id.clone()));
            }
            match &node.kind {
                NodeKind::KeySelector(_) => keys.extend(read_by(&node.kind)),
                NodeKind::Calculate(it) if matches!(it.code, Calculation::Key { .. }) => {
                    keys.extend(it.reader.fields().cloned())
                }
                _ => {}
            }
            if node.kind.keeps_values() {
                passing_rows.push(edge.to);
            }
        }
    }
    (fields, keys)
}

impl ColumnCheck {
    /// For the node `source`, if it reads CSV.
    pub fn new(graphs: &Graphs, source: usize, recent: Arc<RecentRow>) -> Option<Self> {
        if !matches!(&graphs.stream.nodes[source].kind, NodeKind::Source(source) if source.csv) {
            return None;
        }
        let (fields, keys) = fields_read_from(graphs, source);
        Some(ColumnCheck { recent, fields, keys, checked: None, failure: None })
    }

    /// Checks the row that earlier tasks have left, if any.
    pub fn check_recent(&self) -> Result<(), String> {
        let row = self.recent.lock();
        if row.is_empty() { Ok(()) } else { self.check(&row) }
    }

    /// Whether `row` may go on. Of the rows that come together from one input, it checks the first.
    #[inline]
    pub fn admits(&mut self, row: &Parts<'_>) -> bool {
        let Some(position) = Attrs::new(row.attrs).position() else { return true };
        let input = (position.origin, position.offset >> 32);
        if self.failure.is_none() && self.checked != Some(input) {
            self.checked = Some(input);
            let row = row.value.unwrap_or_default();
            row.clone_into(&mut self.recent.lock());
            self.failure = self.check(row).err().map(|why| (position, why));
        }
        if let (Some(marks), None) = (Attrs::new(row.attrs).get(DECIMAL_MARKS), &self.failure) {
            let row = row.value.unwrap_or_default();
            self.failure = self.check_keys(row, marks).err().map(|why| (position, why));
        }
        self.failure.is_none()
    }

    /// Checks a row before its source has accepted it. `marks` may be empty.
    pub fn check_row(&self, row: &[u8], marks: &[u8]) -> Result<(), String> {
        self.check(row)?;
        if marks.is_empty() { Ok(()) } else { self.check_keys(row, marks) }
    }

    /// The ids `1.100` and `1100` must not become one key.
    fn check_keys(&self, row: &[u8], marks: &[u8]) -> Result<(), String> {
        for key in &self.keys {
            let mark = if key.find(row).is_some() { key.find(marks) } else { key.lookup(marks)? };
            if mark == Some(&[b'"', UNGROUPED, b'"']) {
                return Err(format!(
                    "`decimal` takes the thousands marks out of the field {key}, which is a key; \
                     list the columns that hold numbers in `numbers`"
                ));
            }
        }
        Ok(())
    }

    /// Ends a batch. Returns where a row was not admitted, and why.
    pub fn take_failure(&mut self) -> Option<(Position, String)> {
        // A followed file may have another header next time.
        self.checked = None;
        self.failure.take()
    }

    fn check(&self, row: &[u8]) -> Result<(), String> {
        for (field, step) in &self.fields {
            if field.lookup(row).map_err(|why| format!("in step `{step}`, {why}"))?.is_none() {
                let why = format!(
                    "the field {field} is missing from its header, and step `{step}` reads it"
                );
                let why = suggest(why, field, field.alternatives(row).iter());
                return Err(why + "\nhelp: if the header is further down, set `header` to its line");
            }
        }
        Ok(())
    }
}
