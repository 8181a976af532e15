//! Reduces a sequence of changes to a few steps, each of which is one statement.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use super::rows::{Action, Cell, Change, Row, Rows};

pub type Cells<'a> = Cow<'a, [Cell]>;

pub enum Step<'a> {
    /// Writes these columns of the rows. No two have the same key.
    Write(Vec<usize>, Vec<Cells<'a>>),
    Delete(Vec<Cells<'a>>),
    /// Gives the first row the key of the second.
    Move([Cells<'a>; 2]),
    Truncate,
}

/// Steps that together have the effect of `changes`.
pub fn plan<'a>(rows: &'a Rows<'_>, changes: &[Change]) -> Vec<Step<'a>> {
    let (mut steps, mut effect) = (Vec::new(), Effect::default());
    for change in changes {
        match change.action {
            Action::Write(row) => effect.write(rows, row),
            Action::Delete(row) => effect.delete(rows, row),
            Action::Move(old, new) => {
                std::mem::take(&mut effect).into_steps(rows, &mut steps);
                steps.push(Step::Move([old, new].map(|row| rows.cells(row).into())));
                effect.write(rows, new);
            }
            Action::Truncate => {
                std::mem::take(&mut effect).into_steps(rows, &mut steps);
                steps.push(Step::Truncate);
            }
        }
    }
    effect.into_steps(rows, &mut steps);
    steps
}

/// What some changes come to: rows to delete, and then rows to write.
#[derive(Default)]
struct Effect<'a> {
    deleted: Vec<Cells<'a>>,
    /// A row that has been deleted since is `None`.
    written: Vec<Option<Cells<'a>>>,
    /// Where each key is in that.
    positions: HashMap<&'a str, usize>,
}

impl<'a> Effect<'a> {
    fn write(&mut self, rows: &'a Rows<'_>, row: Row) {
        let (mut cells, next) = (Cells::from(rows.cells(row)), self.written.len());
        let is_upsert = !rows.table.key.is_empty();
        let at = if is_upsert {
            *self.positions.entry(rows.text(row.key)).or_insert(next)
        } else {
            next
        };
        let Some(slot) = self.written.get_mut(at) else { return self.written.push(Some(cells)) };
        // A column that this record does not mention keeps the earlier one's value.
        for (at, earlier) in slot.iter().flat_map(|earlier| earlier.iter().enumerate()) {
            if matches!(cells[at], Cell::Absent) && !matches!(earlier, Cell::Absent) {
                cells.to_mut()[at] = *earlier;
            }
        }
        *slot = Some(cells);
    }

    fn delete(&mut self, rows: &'a Rows<'_>, row: Row) {
        if let Some(at) = self.positions.remove(rows.text(row.key)) {
            self.written[at] = None;
        }
        self.deleted.push(rows.cells(row).into());
    }

    fn into_steps(self, rows: &Rows<'_>, steps: &mut Vec<Step<'a>>) {
        if !self.deleted.is_empty() {
            steps.push(Step::Delete(self.deleted));
        }
        // Where null means the same as no value, rows with and without one can share a statement.
        let columns = rows.table.columns.iter().zip(&rows.is_used);
        let takes_null: Vec<_> = columns
            .map(|(column, is_used)| rows.table.key.is_empty() && *is_used && !column.has_default)
            .collect();
        let mut groups = BTreeMap::<Vec<usize>, Vec<Cells<'a>>>::new();
        let mut columns = Vec::new();
        for cells in self.written.into_iter().flatten() {
            let is_written = |at: &usize| takes_null[*at] || !matches!(cells[*at], Cell::Absent);
            columns.clear();
            columns.extend((0..cells.len()).filter(is_written));
            match groups.get_mut(&columns) {
                Some(group) => group.push(cells),
                None => drop(groups.insert(columns.clone(), vec![cells])),
            }
        }
        steps.extend(groups.into_iter().map(|(columns, group)| Step::Write(columns, group)));
    }
}
