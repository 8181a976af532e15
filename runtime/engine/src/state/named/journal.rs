//! The writes of one call, which are kept aside until their events take effect.

use std::collections::BTreeMap;
use std::ops::Range;

use super::collection::{Rows, Write};
use crate::state::gaps::Gaps;
use crate::state::memtable::Memtable;
use crate::state::row::{Row, RowKey, table};
use crate::state::store::overlay;
use crate::state::{Blob, Result, Store};

/// What a write takes of a journal and of a view, beside its key and its value.
const WRITE_MEMORY: usize = 200;

/// The writes of a call, which take effect one event at a time.
#[derive(Default)]
pub struct Journal {
    /// Each with its event. The earliest is last.
    writes: Vec<(u32, Write)>,
    /// The names of the states that they are to.
    names: Vec<String>,
    bytes: usize,
}

impl Journal {
    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn has_writes(&self, event: u32) -> bool {
        self.writes.binary_search_by(|(other, _)| event.cmp(other)).is_ok()
    }

    fn push(&mut self, event: u32, write: Write, bytes: usize) {
        // Each new item is followed by its header, of which only the last counts.
        if let (Write::Update(key, value, _), [.., (own, earlier), (_, item)]) =
            (&write, &mut self.writes[..])
            && let Write::Insert(same, old) | Write::Update(same, old, _) = earlier
            && (*own, key[0], &*same) == (event, table::HEADERS, key)
        {
            *old = value.clone();
            return std::mem::swap(earlier, item);
        }
        self.bytes += bytes;
        self.writes.push((event, write));
    }

    /// Adds the writes of a call with later events.
    pub fn extend(&mut self, mut later: Journal) {
        later.writes.append(&mut self.writes);
        self.names.append(&mut later.names);
        (self.writes, self.bytes) = (later.writes, self.bytes + later.bytes);
    }

    /// Forgets the writes of the events before `event`.
    pub fn skip_to(&mut self, event: u32) {
        while self.writes.pop_if(|(other, _)| *other < event).is_some() {}
    }

    /// Carries out the writes of the events up to `event`. Returns whether there were any.
    #[inline]
    pub fn apply(&mut self, event: u32, store: &mut Store) -> Result<bool> {
        let before = self.writes.len();
        while let Some((_, write)) = self.writes.pop_if(|(other, _)| *other <= event) {
            self.names.drain(..).for_each(|name| store.named.note(&name));
            store.write(write)?;
        }
        Ok(self.writes.len() < before)
    }
}

/// The store as the call has left it so far.
pub struct View<'a> {
    store: &'a Store,
    changed: Memtable<Option<Blob>>,
    /// The ranges in which the store's rows are gone: disjoint, and each end by its start.
    removed: BTreeMap<RowKey, RowKey>,
    gaps: Gaps,
    journal: Journal,
    event: u32,
}

impl<'a> View<'a> {
    pub fn new(store: &'a Store) -> Self {
        let (changed, removed) = (Memtable::default(), BTreeMap::new());
        View {
            store,
            changed,
            removed,
            gaps: Gaps::default(),
            journal: Journal::default(),
            event: 0,
        }
    }

    /// The coming writes are those of `event`, to the state `name`.
    pub fn begin_writing(&mut self, event: u32, name: &str) {
        self.event = event;
        if !self.journal.names.iter().any(|known| known == name) {
            self.journal.names.push(name.to_owned());
        }
    }

    /// About how many bytes have been written.
    pub fn written(&self) -> usize {
        self.journal.bytes
    }

    pub fn into_journal(mut self) -> Journal {
        self.journal.writes.reverse();
        self.journal.writes.sort_by_key(|(event, _)| std::cmp::Reverse(*event));
        self.journal
    }

    /// The removed range that has `key`, or that ends at it.
    fn removed_at(&self, key: &[u8]) -> Option<(&RowKey, &RowKey)> {
        use std::ops::Bound::{Included, Unbounded};
        let last = self.removed.range::<[u8], _>((Unbounded, Included(key))).next_back();
        last.filter(|(_, end)| key <= &end[..])
    }

    fn overlay(&self, range: &Range<RowKey>) -> impl Iterator<Item = Result<Row>> + use<'_, 'a> {
        let end = (&range.end).max(&range.start);
        let mut start = self.removed_at(&range.start).map_or(&range.start, |(_, end)| end);
        let mut kept = Vec::new();
        for (gone, until) in self.removed.range::<RowKey, _>(start.min(end)..end) {
            kept.push(start.clone()..gone.clone());
            start = until;
        }
        kept.push(start.clone()..end.clone());
        let newer = self.changed.scan(range).map(|(key, value)| (key, value.as_ref()));
        overlay(newer, kept.into_iter().flat_map(|range| self.store.scan(&range)), false)
    }

    fn remove_range(&mut self, Range { mut start, mut end }: Range<RowKey>) {
        let written = self.changed.scan(&(start.clone()..end.clone())).map(|(key, _)| key.clone());
        Vec::from_iter(written).into_iter().for_each(|key| self.changed.update(key, |_| None));
        if let Some((earlier, _)) = self.removed_at(&start) {
            start = earlier.clone();
        }
        let touched = self.removed.extract_if(&start..=&end, |_, _| true).last();
        end = touched.map_or(end.clone(), |(_, later)| later.max(end));
        self.removed.insert(start, end);
    }
}

impl<'a> Rows for View<'a> {
    fn get(&self, key: &[u8]) -> Result<Option<Blob>> {
        match self.changed.get(key) {
            Some(value) => Ok(value.clone()),
            None if self.removed_at(key).is_some_and(|(_, end)| key < &end[..]) => Ok(None),
            None => self.store.get(key),
        }
    }

    fn scan(&self, range: &Range<RowKey>) -> impl Iterator<Item = Result<Row>> + use<'_, 'a> {
        self.gaps.scan(range, false, |range| self.overlay(range))
    }

    fn write(&mut self, write: Write) -> Result {
        let (key, value) = match &write {
            Write::Insert(key, value) | Write::Update(key, value, _) => (key, Some(value)),
            Write::Remove(key, _) => (key, None),
            Write::RemoveItems(range) => (&range.start, None),
        };
        let bytes = WRITE_MEMORY + key.len() + value.map_or(0, |value| value.len());
        match &write {
            Write::RemoveItems(range) => self.remove_range(range.clone()),
            _ => {
                if value.is_some() {
                    self.gaps.note_row(key)
                } else {
                    self.gaps.note_removal(key)
                }
                self.changed.update(key.clone(), |_| Some(value.cloned()));
            }
        }
        self.journal.push(self.event, write, bytes);
        Ok(())
    }
}
