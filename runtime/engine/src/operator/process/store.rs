//! The state and timers of a `process` step.

use std::collections::BTreeMap;

use wasmill_abi::{Clock, Frames, Tag};

use crate::state::{KeyTimer, Queue, Result, Store, Ttl, Values, named};

/// A key's cell counts its timers.
pub struct KeyedStore {
    pub store: Store,
    pub values: Values,
    timers: [Queue<KeyTimer>; 2],
    timer_count: usize,
}

impl KeyedStore {
    pub fn new(store: Store, ttl: Option<Ttl>) -> Self {
        let timers = [Clock::Event, Clock::Processing].map(KeyTimer::queue);
        KeyedStore { store, values: Values::new(ttl, false), timers, timer_count: 0 }
    }

    /// The id of `key`, until it is [released](Values::release).
    #[inline]
    pub fn load(&mut self, key: &[u8]) -> Result<u32> {
        self.values.cache.load(key.into(), &self.store)
    }

    /// Its timers of one clock, and its values, for a caller that goes through the one and reads
    /// the other.
    pub fn split(&mut self) -> (&[Queue<KeyTimer>; 2], &mut Values, &mut Store) {
        (&self.timers, &mut self.values, &mut self.store)
    }

    pub fn timers(&self, clock: Clock) -> &Queue<KeyTimer> {
        &self.timers[clock as usize]
    }

    pub fn timers_of(&self, id: u32) -> usize {
        self.values.cache.table[id].cell.count as usize
    }

    /// How many timers a key would be left with by the frames of `answer`.
    pub fn timers_after(&self, id: u32, answer: &[u8]) -> Result<usize> {
        let key = self.values.cache.table.key(id);
        let ends_up_set: BTreeMap<_, _> = Frames::new(answer)
            .filter(|frame| matches!(frame.tag(), Tag::TIMER | Tag::CANCEL))
            .filter_map(|frame| Some((KeyTimer::parse(key, frame)?, frame.tag() == Tag::TIMER)))
            .collect();
        ends_up_set.iter().try_fold(self.timers_of(id), |count, (timer, set)| {
            let is_set = self.timers(timer.clock).contains(timer, &self.store)?;
            Ok(count + usize::from(*set) - usize::from(is_set))
        })
    }

    /// `id` is that of the timer's key.
    pub fn set_timer(&mut self, id: u32, timer: KeyTimer) -> Result {
        if self.timers[timer.clock as usize].insert(timer, &mut self.store)? {
            self.values.cell(id).count += 1;
            self.timer_count += 1;
        }
        Ok(())
    }

    pub fn remove_timer(&mut self, id: u32, timer: &KeyTimer) -> Result {
        if self.timers[timer.clock as usize].remove(timer, &mut self.store)? {
            self.values.cell(id).count -= 1;
            self.timer_count -= 1;
        }
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.values.len() + self.timer_count + named::len(&self.store)
    }

    /// Moves what it has in memory to the disk, if that is too much. No id may be in use.
    pub fn keep_to_budget(&mut self) -> Result {
        let KeyedStore { store, values, timers, .. } = self;
        if !store.must_evict(values.memory() + timers.iter().map(Queue::memory).sum::<usize>()) {
            return Ok(());
        }
        store.spill(|store| {
            values.evict(store)?;
            timers.iter_mut().try_for_each(|timers| timers.evict(store))
        })?;
        values.refill(store)?;
        timers.iter_mut().try_for_each(|timers| timers.refill(store))
    }

    pub fn snapshot(&mut self, done: crate::operator::OnSnapshot) -> Result {
        let save = |store: &mut Store| {
            self.timers.iter().try_for_each(|timers| timers.save(store))?;
            self.values.cache.save(store)
        };
        self.store.snapshot(save, done)
    }
}
