//! Recent answers, bounded in age and in bytes. The oldest goes first, as it is the next to expire.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use super::request::Slot;

/// About what an entry takes beside its arguments and its answer.
const OVERHEAD: usize = 256;

#[derive(Clone)]
struct Entry {
    args: Arc<[u8]>,
    slot: Arc<Slot>,
    asked_at: i64,
}

impl Entry {
    fn size(&self) -> usize {
        OVERHEAD + self.args.len() + self.slot.size()
    }
}

pub struct Cache {
    /// In milliseconds.
    ttl: i64,
    capacity: usize,
    newest: HashMap<Arc<[u8]>, Entry>,
    /// Oldest first, with those that a newer answer has replaced.
    entries: VecDeque<Entry>,
    bytes: usize,
}

impl Cache {
    pub fn new(ttl: i64, capacity: usize) -> Self {
        Cache { ttl, capacity, newest: HashMap::new(), entries: VecDeque::new(), bytes: 0 }
    }

    pub fn get(&self, args: &[u8], now: i64) -> Option<&Arc<Slot>> {
        // The clock may have been set back, and another subtask may have read it later.
        let is_fresh = |entry: &&Entry| (now - entry.asked_at).abs() < self.ttl;
        self.newest.get(args).filter(is_fresh).map(|entry| &entry.slot)
    }

    pub fn insert(&mut self, args: &Arc<[u8]>, slot: &Arc<Slot>, asked_at: i64) {
        let entry = Entry { args: args.clone(), slot: slot.clone(), asked_at };
        if entry.size() > self.capacity {
            return;
        }
        self.bytes += entry.size();
        self.newest.insert(args.clone(), entry.clone());
        self.entries.push_back(entry);
        while let Some(oldest) = self
            .entries
            .pop_front_if(|it| self.bytes > self.capacity || asked_at - it.asked_at >= self.ttl)
        {
            self.bytes -= oldest.size();
            if self.newest.get(&oldest.args).is_some_and(|it| Arc::ptr_eq(&it.slot, &oldest.slot)) {
                self.newest.remove(&oldest.args);
            }
        }
    }
}
