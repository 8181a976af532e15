//! Makes sure that a misspelt name in `types` does not pass for an empty column.

use serde::{Deserialize, Serialize};
use wasmill_engine::value::{members, unquote};

/// Each name must be in one of so many first records, of all subtasks together.
const CHECKED_RECORDS: u32 = 1000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct UnseenNames {
    pub names: Vec<String>,
    pub records: u32,
}

impl UnseenNames {
    pub fn record(&mut self, row: &[u8]) {
        for name in members(row).filter_map(|(name, _)| unquote(name).ok()) {
            self.names.retain(|unseen| *unseen.as_bytes() != *name);
        }
        self.records = self.records.saturating_add(1);
    }

    /// Fails if it has had enough records, or `all` there are. `columns` are the names so far.
    pub fn check<'a>(
        &self,
        all: bool,
        columns: impl Iterator<Item = &'a str>,
    ) -> Result<(), String> {
        let is_due = self.records >= if all { 1 } else { CHECKED_RECORDS };
        let Some(name) = self.names.first().filter(|_| is_due) else { return Ok(()) };
        let nearest = wasmill_engine::nearest(name, columns.filter(|it| it != name));
        let hint = nearest.map(|it| format!("; did you mean `{}`?", it.escape_debug()));
        Err(format!(
            "no record so far has `{name}` of `types`{}\n\
             help: correct the name, or list it in `optional` if its column may stay empty",
            hint.unwrap_or_default()
        ))
    }
}
