//! A key's timer, as an item of a [`Queue`].

use wasmill_abi::{Clock, Frame, Tag, Timer};

use super::row::{MAX_SUFFIX, RowKey, table};
use super::{Blob, Queue, Queued, Result, entry};

/// Its order is the order of firing, which so depends on nothing but the timers themselves.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct KeyTimer {
    pub time: i64,
    pub key: Blob,
    pub tag: Blob,
    pub clock: Clock,
}

impl KeyTimer {
    /// An empty queue for the timers of one clock.
    pub fn queue(clock: Clock) -> Queue<Self> {
        Queue::new(prefix(clock))
    }

    pub fn parse(key: &[u8], frame: Frame<'_>) -> Option<Self> {
        let Timer { clock, time, tag } =
            Timer::parse(frame).filter(|it| it.tag.len() <= MAX_SUFFIX)?;
        Some(KeyTimer { time, key: Blob::new(key), tag: Blob::new(tag), clock })
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        Timer { clock: self.clock, time: self.time, tag: &self.tag }.write(Tag::TIMER, 0, out);
    }
}

fn prefix(clock: Clock) -> RowKey {
    RowKey::of(table::TIMERS).bytes(&[clock as u8])
}

impl Queued for KeyTimer {
    fn row_key(&self) -> RowKey {
        prefix(self.clock).time(self.time).key(&self.key).bytes(&self.tag)
    }

    fn key(&self) -> &Blob {
        &self.key
    }

    fn from_row(key: &[u8], value: &[u8]) -> Result<Self> {
        let (clock, time, key, tag) = entry::timer_fields(key, value)?;
        Ok(KeyTimer { time, key, tag: Blob::new(tag), clock })
    }
}
