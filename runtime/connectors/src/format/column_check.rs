//! Makes sure that a misspelt name in a CSV sink's `columns` does not pass for an empty column.

use wasmill_engine::value::is_same_name;

use super::Writing;

/// Each of `columns` must be in one of this many first records.
const CHECKED_RECORDS: usize = 1000;
/// How many of the records' fields an error lists.
const LISTED_FIELDS: usize = 12;

#[derive(Default)]
pub struct ColumnCheck {
    /// The columns that no record has had yet.
    unmatched: Vec<String>,
    /// Whether one column that matches is enough, since an earlier run may have seen the others.
    is_resumed: bool,
    /// The first of the fields that the records have had.
    fields: Vec<String>,
    records: usize,
}

impl ColumnCheck {
    pub fn new(settings: &Writing, is_resumed: bool) -> Self {
        let is_required =
            |name: &&String| !settings.optional.iter().flatten().any(|it| it == *name);
        let unmatched: Vec<_> =
            settings.columns.iter().flatten().filter(is_required).cloned().collect();
        ColumnCheck { unmatched, is_resumed, ..ColumnCheck::default() }
    }

    /// Takes the names of a record's fields.
    pub fn record<'a>(&mut self, names: impl Iterator<Item = &'a [u8]>) -> Result<(), String> {
        if self.unmatched.is_empty() {
            return Ok(());
        }
        for name in names {
            let before = self.unmatched.len();
            self.unmatched.retain(|column| !is_same_name(column.as_bytes(), name));
            if self.is_resumed && self.unmatched.len() < before {
                self.unmatched.clear();
            }
            let name =
                format!("`{:.60}`", String::from_utf8_lossy(name).escape_debug().to_string());
            if self.fields.len() < LISTED_FIELDS && !self.fields.contains(&name) {
                self.fields.push(name);
            }
        }
        self.records += 1;
        if self.records < CHECKED_RECORDS { Ok(()) } else { self.finish() }
    }

    /// Fails if there have been records, and none had one of the columns.
    pub fn finish(&self) -> Result<(), String> {
        if self.records == 0 || self.unmatched.is_empty() {
            return Ok(());
        }
        Err(format!(
            "no record so far has `{}` of `columns`; the records have {}\n\
             help: correct the name, or list it in `optional` if its column may stay empty",
            self.unmatched.join("` or `"),
            self.fields.join(", ")
        ))
    }
}
