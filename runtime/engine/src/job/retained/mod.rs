//! What the tasks of one attempt leave to those of the next: open connectors, and keyed operators.

mod journal;
mod sinks;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Weak};

use journal::Journal;
use parking_lot::Mutex;
use sinks::RetainedSink;

use crate::Result;
use crate::connector::{SinkWriter, SourceReader};
use crate::fields::RecentRow;
use crate::task::Handover;

/// One for each subtask, by the id of their operator.
struct ByOperator<T>(BTreeMap<String, Vec<Weak<T>>>);

/// Tasks own these things. So each lasts while the tasks of some attempt do, or if it is pinned.
#[derive(Clone, Default)]
pub struct Retained {
    /// Whether the job outlasts its workers, and so needs what cannot be opened again to outlast
    /// all of its tasks.
    pins: bool,
    pinned: BTreeMap<String, Vec<Arc<dyn Send + Sync>>>,
    sources: ByOperator<Mutex<Journal>>,
    sinks: ByOperator<Mutex<RetainedSink>>,
    operators: ByOperator<Handover>,
    /// By the settings of their source, which is opened anew and so in no subset.
    rows: ByOperator<RecentRow>,
}

impl<T> Default for ByOperator<T> {
    fn default() -> Self {
        ByOperator(BTreeMap::new())
    }
}

impl<T> Clone for ByOperator<T> {
    fn clone(&self) -> Self {
        ByOperator(self.0.clone())
    }
}

impl<T> ByOperator<T> {
    fn get(&self, id: &str) -> Option<Vec<Arc<T>>> {
        self.0.get(id)?.iter().map(Weak::upgrade).collect()
    }

    fn get_or_open(
        &mut self,
        id: &str,
        open: impl FnOnce() -> Result<Vec<T>>,
    ) -> Result<Vec<Arc<T>>> {
        let all = match self.get(id) {
            Some(all) => all,
            None => open()?.into_iter().map(Arc::new).collect(),
        };
        self.0.insert(id.to_owned(), all.iter().map(Arc::downgrade).collect());
        Ok(all)
    }
}

impl Retained {
    pub fn new(outlasts_workers: bool) -> Self {
        Retained { pins: outlasts_workers, ..Retained::default() }
    }

    /// Those of the operators with these ids.
    pub fn subset(&self, ids: &BTreeSet<String>) -> Self {
        let mut subset = self.clone();
        subset.pinned.retain(|id, _| ids.contains(id));
        subset.sources.0.retain(|id, _| ids.contains(id));
        subset.sinks.0.retain(|id, _| ids.contains(id));
        subset.operators.0.retain(|id, _| ids.contains(id));
        subset
    }

    fn pin<T: Send + Sync + 'static>(&mut self, id: &str, all: &[Arc<T>]) {
        if self.pins {
            self.pinned.insert(id.to_owned(), all.iter().map(|it| it.clone() as _).collect());
        }
    }

    /// The readers of a source that cannot replay, from its last checkpoint on.
    pub fn readers(
        &mut self,
        id: &str,
        open: impl FnOnce() -> Result<Vec<Box<dyn SourceReader>>>,
    ) -> Result<Vec<Box<dyn SourceReader>>> {
        let wrap = |reader| Journal::new(reader, self.pins);
        let journals =
            self.sources.get_or_open(id, || Ok(open()?.into_iter().map(wrap).collect()))?;
        self.pin(id, &journals);
        Ok(journals.into_iter().map(journal::reader).collect())
    }

    /// The writers of a sink. One that `is_stream` cannot be opened a second time: that would
    /// overtake the first one's backlog, repeat its header, or find the reader gone.
    pub fn writers(
        &mut self,
        id: &str,
        is_stream: bool,
        open: impl FnOnce() -> Result<Vec<Box<dyn SinkWriter>>>,
    ) -> Result<Vec<Box<dyn SinkWriter>>> {
        let open = || Ok(open()?.into_iter().map(RetainedSink::new).collect());
        let sinks = self.sinks.get_or_open(id, open)?;
        if is_stream {
            self.pin(id, &sinks);
        }
        Ok(sinks.into_iter().map(sinks::writer).collect())
    }

    /// Where the subtasks of the source with these settings leave a row.
    pub fn recent_row(&mut self, settings: &str) -> Result<Arc<RecentRow>> {
        Ok(self.rows.get_or_open(settings, || Ok(vec![RecentRow::default()]))?.remove(0))
    }

    /// Where the subtasks of a keyed operator hand it over.
    pub fn handovers(&mut self, id: &str, parallelism: usize) -> Result<Vec<Arc<Handover>>> {
        self.operators
            .get_or_open(id, || Ok((0..parallelism).map(|_| Handover::default()).collect()))
    }

    /// Asks the running tasks for the operators with these ids, and for no others.
    pub fn want_operators(&self, ids: &BTreeSet<String>) {
        for id in self.operators.0.keys() {
            let handovers = self.operators.get(id).unwrap_or_default();
            handovers.iter().for_each(|handover| handover.set_wanted(ids.contains(id)));
        }
    }
}
