//! The state and timers of a `process` step.

use std::collections::{BTreeMap, BTreeSet};

use wasmill_abi::{Clock, Frame, Frames, Parts, Tag, Timer};

use crate::state::{Blob, KeyTable, KeyedSnapshot};

/// Its order is the order of firing, which so depends on nothing but the timers themselves.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct KeyTimer {
    pub time: i64,
    pub key: Blob,
    tag: Blob,
    pub clock: Clock,
}

impl KeyTimer {
    pub fn parse(key: &[u8], frame: Frame<'_>) -> Option<Self> {
        let Timer { clock, time, tag } = Timer::parse(frame)?;
        Some(KeyTimer { time, key: Blob::new(key), tag: Blob::new(tag), clock })
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        Timer { clock: self.clock, time: self.time, tag: &self.tag }.write(Tag::TIMER, 0, out);
    }
}

#[derive(Default)]
struct Entry {
    state: Option<Blob>,
    timers: usize,
}

/// A key is in here while it has a state or a timer.
#[derive(Default)]
pub struct KeyedStore {
    entries: KeyTable<Entry>,
    states: usize,
    timers: [BTreeSet<KeyTimer>; 2],
}

impl KeyedStore {
    pub fn state(&self, key: &[u8]) -> Option<&[u8]> {
        self.entries[self.entries.find(key)?].state.as_deref()
    }

    pub fn timers_of(&self, key: &[u8]) -> usize {
        self.entries.find(key).map_or(0, |id| self.entries[id].timers)
    }

    /// How many timers `key` would be left with by the frames of `answer`.
    pub fn timers_after(&self, key: &[u8], answer: &[u8]) -> usize {
        let ends_up_set: BTreeMap<_, _> = Frames::new(answer)
            .filter(|frame| matches!(frame.tag(), Tag::TIMER | Tag::CANCEL))
            .filter_map(|frame| Some((KeyTimer::parse(key, frame)?, frame.tag() == Tag::TIMER)))
            .collect();
        ends_up_set.iter().fold(self.timers_of(key), |count, (timer, set)| {
            count + usize::from(*set) - usize::from(self.timers(timer.clock).contains(timer))
        })
    }

    pub fn timers(&self, clock: Clock) -> &BTreeSet<KeyTimer> {
        &self.timers[clock as usize]
    }

    fn change(&mut self, key: &[u8], change: impl FnOnce(&mut Entry)) {
        let id = self.entries.intern(key);
        let entry = &mut self.entries[id];
        self.states -= usize::from(entry.state.is_some());
        change(entry);
        self.states += usize::from(entry.state.is_some());
        if entry.state.is_none() && entry.timers == 0 {
            self.entries.remove(id);
        }
    }

    pub fn set_state(&mut self, key: &[u8], state: Option<&[u8]>) {
        self.change(key, |entry| entry.state = state.map(Blob::new));
    }

    pub fn set_timer(&mut self, timer: KeyTimer) {
        let key = timer.key.clone();
        if self.timers[timer.clock as usize].insert(timer) {
            self.change(&key, |entry| entry.timers += 1);
        }
    }

    pub fn remove_timer(&mut self, timer: &KeyTimer) {
        if self.timers[timer.clock as usize].remove(timer) {
            self.change(&timer.key, |entry| entry.timers -= 1);
        }
    }

    pub fn len(&self) -> usize {
        self.states + self.timers.iter().map(BTreeSet::len).sum::<usize>()
    }

    pub fn save(&self, snapshot: &mut KeyedSnapshot) {
        for (key, entry) in self.entries.slots() {
            if let Some(state) = &entry.state {
                snapshot.add(Parts::new(Tag::STATE, state).with_key(key));
            }
        }
        let mut frame = Vec::new();
        for timer in self.timers.iter().flatten() {
            frame.clear();
            timer.write(&mut frame);
            if let Some(frame) = Frame::parse(&frame) {
                snapshot.add(Parts::from(frame).with_key(&timer.key));
            }
        }
    }
}
