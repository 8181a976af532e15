//! The records and the timers that a join keeps.

use std::ops::{Range, RangeInclusive};

use wasmill_abi::{Clock, Frame, Parts, Tag};

use crate::state::entry::JOIN_ATTR;
use crate::state::row::{Fields, Row, RowKey, Value, long_key, table};
use crate::state::{Blob, KeyTimer, Queue, Result, StateError, Store};
use crate::storage::Handle;

/// The first queue has the timers of records, and the second those of an as-of join's versions and marks.
const QUEUES: [Clock; 2] = [Clock::Event, Clock::Processing];

pub struct Rows {
    pub store: Store,
    timers: [Queue<KeyTimer>; 2],
    /// The latest time that the first queue has had.
    pub latest_timer: i64,
    /// Tells the rows of one time apart, in the order that they came.
    serial: u64,
    len: usize,
    scratch: Vec<u8>,
}

/// A kept record.
pub struct Kept<'a> {
    pub has_matched: bool,
    /// A frame with its value as JSON, its own timestamp and its decimal marks.
    pub record: Frame<'a>,
    pub long_key: &'a [u8],
}

impl<'a> Kept<'a> {
    #[inline]
    pub fn parse(value: &'a [u8]) -> Result<Self> {
        let Value { meta: has_matched, state, long_key } = Value::parse(value)?;
        let record = state.and_then(Frame::parse).ok_or_else(StateError::damaged)?;
        Ok(Kept { has_matched, record, long_key })
    }
}

/// The rows that one input has for a key at these times.
#[inline]
pub fn range(key: &[u8], side: usize, times: RangeInclusive<i64>) -> Range<RowKey> {
    let bound = |time: i64| {
        // A serial number begins with less than 255.
        let mut bytes = [side as u8, 0, 0, 0, 0, 0, 0, 0, 0, u8::MAX];
        bytes[1..9].copy_from_slice(&(time ^ i64::MIN).to_be_bytes());
        bytes
    };
    let own = RowKey::of(table::RECORDS).key(key);
    own.clone().bytes(&bound(*times.start())[..9])..own.bytes(&bound(*times.end()))
}

/// The input and the time of a row, which its key has before the serial number.
#[inline]
pub fn place(row: &[u8]) -> Result<(usize, i64)> {
    let mut fields = Fields(row.last_chunk::<17>().ok_or_else(StateError::damaged)?);
    Ok((usize::from(fields.take()? != [0]), fields.time()?))
}

impl Rows {
    pub fn new(store: Store) -> Self {
        let timers = QUEUES.map(KeyTimer::queue);
        Rows { store, timers, latest_timer: i64::MIN, serial: 0, len: 0, scratch: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// `record` is as in [`Kept`].
    pub fn insert(
        &mut self,
        key: &[u8],
        side: usize,
        time: i64,
        has_matched: bool,
        record: &[u8],
    ) -> Result {
        let row = range(key, side, time..=time).start.bytes(&self.serial.to_be_bytes());
        self.serial += 1;
        self.len += 1;
        let value = self.encode(has_matched, record, long_key(key));
        self.store.insert(row, value)
    }

    fn encode(&mut self, has_matched: bool, record: &[u8], long_key: &[u8]) -> Blob {
        self.scratch.clear();
        Value { meta: has_matched, state: Some(record), long_key }.write(&mut self.scratch);
        Blob::new(&self.scratch)
    }

    pub fn mark_matched(&mut self, (row, value): Row) -> Result {
        let Kept { record, long_key, .. } = Kept::parse(&value)?;
        let value = self.encode(true, record.bytes(), long_key);
        self.store.put(row, value)
    }

    pub fn remove(&mut self, row: RowKey) -> Result {
        self.len -= 1;
        self.store.remove(row)
    }

    pub fn first(&self, range: &Range<RowKey>) -> Result<Option<Row>> {
        self.store.scan(range).next().transpose()
    }

    pub fn last(&self, range: &Range<RowKey>) -> Result<Option<Row>> {
        self.store.scan_back(range).next().transpose()
    }

    /// The earliest time among `times` at which either input has a row for `key`.
    pub fn first_time(&self, key: &[u8], times: RangeInclusive<i64>) -> Result<Option<i64>> {
        let of = |side| {
            let row = self.first(&range(key, side, times.clone()))?;
            row.map(|(row, _)| place(&row).map(|(_, time)| time)).transpose()
        };
        Ok(of(0)?.into_iter().chain(of(1)?).min())
    }

    pub fn set_timer(&mut self, queue: usize, time: i64, key: &[u8], tag: &[u8]) -> Result {
        self.add_timer(KeyTimer {
            time,
            key: Blob::new(key),
            tag: Blob::new(tag),
            clock: QUEUES[queue],
        })
    }

    pub fn add_timer(&mut self, timer: KeyTimer) -> Result {
        if timer.clock == QUEUES[0] {
            self.latest_timer = self.latest_timer.max(timer.time);
        }
        self.timers[timer.clock as usize].insert(timer, &mut self.store).map(drop)
    }

    pub fn remove_timer(&mut self, timer: &KeyTimer) -> Result {
        self.timers[timer.clock as usize].remove(timer, &mut self.store).map(drop)
    }

    pub fn first_timer(&self, queue: usize) -> Option<&KeyTimer> {
        self.timers[queue].first()
    }

    /// A timer that is due, if those of each queue are so up to `due`.
    #[inline]
    pub fn first_due(&self, due: [i64; 2]) -> Option<&KeyTimer> {
        let of = |queue: usize| self.first_timer(queue).filter(|timer| timer.time <= due[queue]);
        of(0).or_else(|| of(1))
    }

    #[inline]
    pub fn keep_to_budget(&mut self) -> Result {
        let Rows { store, timers, .. } = self;
        if store.must_evict(timers.iter().map(Queue::memory).sum()) {
            store.spill(|store| timers.iter_mut().try_for_each(|queue| queue.evict(store)))?;
            timers.iter_mut().try_for_each(|queue| queue.refill(store))?;
        }
        Ok(())
    }

    pub fn snapshot(&mut self, done: impl FnOnce(Result<Vec<Handle>>) + Send + 'static) -> Result {
        self.store
            .snapshot(|store| self.timers.iter().try_for_each(|queue| queue.save(store)), done)
    }

    /// Takes back the entry of a row. Returns whether it is one.
    pub fn restore(&mut self, entry: Frame<'_>) -> Result<bool> {
        let mut attrs = entry.attrs();
        let (Tag::STATE, Some(key), Some((JOIN_ATTR, [has_matched, suffix @ ..]))) =
            (entry.tag(), entry.key(), attrs.next())
        else {
            return Ok(false);
        };
        let Ok([0 | 1, _, _, _, _, _, _, _, _, serial @ ..]) = <[u8; 17]>::try_from(suffix) else {
            return Ok(false);
        };
        let mut record = Vec::new();
        Parts {
            time: entry.time(),
            attrs: attrs.rest(),
            ..Parts::record(entry.value().unwrap_or(b"null"))
        }
        .write(&mut record);
        self.serial =
            self.serial.max(u64::from_be_bytes(serial).saturating_add(1).min(u64::MAX >> 8));
        self.len += 1;
        let value = self.encode(*has_matched != 0, &record, long_key(key));
        self.store.insert(RowKey::of(table::RECORDS).key(key).bytes(suffix), value).map(|()| true)
    }
}
