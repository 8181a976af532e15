//! The records that each key has had, which are the inputs of its window's result.

use std::collections::HashMap;

use super::{Event, Moment};

/// A key with more has its first ones kept, and no test case.
const MAX_EVENTS: usize = 2000;
const MAX_BYTES: usize = 64 << 20;
/// What an event takes beside its record.
const OVERHEAD: usize = 128;

#[derive(Default)]
struct KeyHistory {
    events: Vec<Event>,
    moment: Option<Moment>,
    is_cut: bool,
}

#[derive(Default)]
pub struct History {
    keys: HashMap<Vec<u8>, KeyHistory>,
    bytes: usize,
}

impl History {
    pub fn add(&mut self, key: &[u8], moment: Moment, input: usize, frame: &[u8]) {
        if self.bytes > MAX_BYTES {
            return self.keys.get_mut(key).into_iter().for_each(|history| history.is_cut = true);
        }
        let history = self.keys.entry(key.to_vec()).or_default();
        history.is_cut |= history.events.len() >= MAX_EVENTS;
        if history.is_cut {
            return;
        } else if history.moment.replace(moment) != Some(moment) {
            history.events.push(Event::Time(moment));
        }
        history.events.push(Event::Record(input, frame.to_vec()));
        self.bytes += OVERHEAD + key.len() + frame.len();
    }

    /// The key's events, and whether those are all that it has had.
    pub fn of(&self, key: &[u8]) -> (&[Event], bool) {
        self.keys.get(key).map_or((&[], self.bytes <= MAX_BYTES), |it| (&it.events, !it.is_cut))
    }
}
