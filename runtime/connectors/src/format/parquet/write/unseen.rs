//! Notices a name in `types` that no record has. Its column stays empty, and the member that was
//! meant gets one of its own.

use wasmill_engine::value::{members, unquote};

/// So many first records are looked at.
const RECORDS: usize = 1000;

pub struct UnseenNames {
    pub path: String,
    pub names: Vec<String>,
    pub records: usize,
}

impl UnseenNames {
    /// `columns` are the names of all columns so far.
    #[inline]
    pub fn record<'a>(&mut self, row: &[u8], columns: impl Iterator<Item = &'a str> + Clone) {
        if self.names.is_empty() {
            return;
        }
        for name in members(row).filter_map(|(name, _)| unquote(name).ok()) {
            self.names.retain(|unseen| *unseen.as_bytes() != *name);
        }
        self.records += 1;
        if self.records == RECORDS {
            self.finish(columns);
        }
    }

    pub fn finish<'a>(&mut self, columns: impl Iterator<Item = &'a str> + Clone) {
        for name in std::mem::take(&mut self.names).iter().filter(|_| self.records > 0) {
            let nearest = wasmill_engine::nearest(name, columns.clone().filter(|it| it != name));
            let hint = nearest.map(|it| format!("; did you mean `{}`?", it.escape_debug()));
            let (path, hint) = (&self.path, hint.unwrap_or_default());
            tracing::warn!("{path}: no record so far has `{name}` of `types`{hint}");
        }
    }
}
