//! The keys and values of a store's rows. `docs/internals/formats.md` has the layout.

use std::borrow::Borrow;
use std::ops::{Deref, Range};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_128;

use super::{Blob, Result, StateError};

/// A row's key has this much of a longer key, and a hash. Its value ends with the whole key.
pub const LONG_KEY: usize = 256;

/// The most that a subkey or a timer's tag may add to a row's key, which must stay under 64 KiB. A
/// guest cannot pass it, but a file can.
pub const MAX_SUFFIX: usize = wasmill_abi::state::MAX_MAP_KEY;

/// The first byte of a row's key. Checkpoints have the tables with a capital letter. The others are
/// made again from those.
pub mod table {
    /// Items and entries of named states: key, scope, name, subkey.
    pub const ITEMS: u8 = b'I';
    /// The records of a join: key, input, time, serial.
    pub const RECORDS: u8 = b'R';
    /// Sessions: key, origin.
    pub const SESSIONS: u8 = b'S';
    /// Timers: clock, time, key, tag.
    pub const TIMERS: u8 = b'T';
    /// A key's one value or accumulator: key.
    pub const VALUES: u8 = b'V';
    /// Accumulators of tumbling and sliding windows: end, start, key.
    pub const WINDOWS: u8 = b'W';
    /// When sessions are due: time, serial, key, origin.
    pub const DUE_SESSIONS: u8 = b'd';
    /// When keys may expire: time, key.
    pub const EXPIRING_KEYS: u8 = b'e';
    /// The sizes of named states: key, scope, name.
    pub const HEADERS: u8 = b'h';
    /// The items of a named state by their last write: key, scope, name, time, subkey.
    pub const ITEMS_BY_TIME: u8 = b'x';

    pub const SAVED: [u8; 6] = [ITEMS, RECORDS, SESSIONS, TIMERS, VALUES, WINDOWS];
}

/// Whether checkpoints have the row with this key.
#[inline]
pub fn is_saved(key: &[u8]) -> bool {
    key.first().is_some_and(|first| table::SAVED.contains(first))
}

/// A row, as a scan gives it.
pub type Row = (RowKey, Blob);

/// A row's key, made of fields whose bytes sort as the fields do.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct RowKey(SmallVec<[u8; 40]>);

impl RowKey {
    /// The key with these bytes.
    #[inline]
    pub fn new(bytes: &[u8]) -> Self {
        RowKey(SmallVec::from_slice(bytes))
    }

    /// The first key of a table.
    #[inline]
    pub fn of(table: u8) -> Self {
        RowKey::new(&[table])
    }

    /// Adds bytes as they are.
    #[inline]
    pub fn bytes(mut self, bytes: &[u8]) -> Self {
        self.0.extend_from_slice(bytes);
        self
    }

    /// Adds a signed number.
    #[inline]
    pub fn time(self, time: i64) -> Self {
        self.bytes(&(time ^ i64::MIN).to_be_bytes())
    }

    /// Adds a record's key. It ends with a 0, so a 0 or a 1 in it is escaped with a 1.
    #[inline]
    pub fn key(mut self, key: &[u8]) -> Self {
        let head = &key[..key.len().min(LONG_KEY)];
        if head.iter().all(|byte| *byte > 1) {
            self.0.extend_from_slice(head);
        } else {
            for &byte in head {
                match byte {
                    0 | 1 => self.0.extend([1, byte + 1]),
                    _ => self.0.push(byte),
                }
            }
        }
        if key.len() > LONG_KEY {
            return self.bytes(&[1, 0]).bytes(&xxh3_128(key).to_be_bytes());
        }
        self.0.push(0);
        self
    }

    /// The same fields in another table.
    #[inline]
    pub fn in_table(&self, table: u8) -> Self {
        let mut key = self.clone();
        key.0[0] = table;
        key
    }

    /// The least key after this one.
    pub fn next(&self) -> Self {
        self.clone().bytes(&[0])
    }

    /// All keys that begin with this one.
    pub fn subtree(&self) -> Range<RowKey> {
        let last = self.iter().rposition(|byte| *byte < u8::MAX).expect("a key has a table");
        self.clone()..RowKey::new(&self[..last]).bytes(&[self[last] + 1])
    }

    /// The memory that it takes beside its own size.
    #[inline]
    pub fn heap(&self) -> usize {
        if self.0.spilled() {
            self.0.len().next_power_of_two() + super::blob::ALLOCATION
        } else {
            0
        }
    }
}

/// SmallVec's own copies byte by byte.
impl Clone for RowKey {
    #[inline]
    fn clone(&self) -> Self {
        RowKey::new(self)
    }
}

impl Deref for RowKey {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl Borrow<[u8]> for RowKey {
    #[inline]
    fn borrow(&self) -> &[u8] {
        self
    }
}

impl PartialOrd for RowKey {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

/// SmallVec's own order compares byte by byte.
impl Ord for RowKey {
    #[inline]
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        (**self).cmp(other)
    }
}

/// Reads the fields of a row's key, in order.
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    /// Those after its table.
    pub fn of(key: &'a [u8]) -> Self {
        Fields(key.get(1..).unwrap_or_default())
    }

    pub fn take<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (field, rest) = self.0.split_first_chunk().ok_or_else(StateError::damaged)?;
        self.0 = rest;
        Ok(*field)
    }

    pub fn time(&mut self) -> Result<i64> {
        self.take().map(|bytes| i64::from_be_bytes(bytes) ^ i64::MIN)
    }

    /// A record's key. `long_key` is what the row's value ends with.
    pub fn key(&mut self, long_key: &[u8]) -> Result<Blob> {
        let mut key = SmallVec::<[u8; 64]>::new();
        loop {
            match self.take()? {
                [0] => return Ok(Blob::new(&key)),
                [1] => match self.take()? {
                    [0] => return self.take::<16>().map(|_| Blob::new(long_key)),
                    [escaped] => key.push(escaped - 1),
                },
                [byte] => key.push(byte),
            }
        }
    }
}

/// What a row's value must end with: the record's key, if the row's key has only part of it.
#[inline]
pub fn long_key(key: &[u8]) -> &[u8] {
    if key.len() > LONG_KEY { key } else { &[] }
}

/// What most rows keep beside their state.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Meta {
    /// A count window's records, another window's firings, or a key's timers.
    pub count: u32,
    /// With a `ttl`, when the state was last written.
    pub written: Option<i64>,
    /// With a `ttl`, when any of the key's states was.
    pub touched: Option<i64>,
}

/// What the row of a session keeps beside its accumulator.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct SessionMeta {
    pub start: i64,
    pub end: i64,
    /// When it fires, or if it has, when it expires.
    pub due: i64,
    pub firings: u32,
    /// Orders the sessions that are due together, by which began first.
    pub serial: u64,
    /// When it is next looked at, which is no later than it is due.
    pub queued: i64,
}

/// A row's value.
pub struct Value<'a, M> {
    pub meta: M,
    pub state: Option<&'a [u8]>,
    /// What [`long_key`] gives.
    pub long_key: &'a [u8],
}

impl<M: Serialize> Value<'_, M> {
    #[inline]
    pub fn write(&self, out: &mut Vec<u8>) {
        let head = (&self.meta, self.state.map(<[u8]>::len));
        out.extend_from_slice(postcard::to_slice(&head, &mut [0; 80]).expect("a few numbers fit"));
        out.extend_from_slice(self.state.unwrap_or_default());
        out.extend_from_slice(self.long_key);
    }

    pub fn to_blob(&self) -> Blob {
        let (state, mut bytes) = (self.state.unwrap_or_default(), [0; 128]);
        let head = postcard::to_slice(&(&self.meta, self.state.map(<[u8]>::len)), &mut bytes);
        let head = head.expect("a few numbers fit").len();
        match bytes.get_mut(head..head + state.len()).filter(|_| self.long_key.is_empty()) {
            Some(room) => {
                room.copy_from_slice(state);
                Blob::new(&bytes[..head + state.len()])
            }
            None => Blob::new(&[&bytes[..head], state, self.long_key].concat()),
        }
    }
}

impl<'a, M: DeserializeOwned> Value<'a, M> {
    #[inline]
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let ((meta, len), rest): ((M, Option<usize>), _) =
            postcard::take_from_bytes(bytes).map_err(|_| StateError::damaged())?;
        let (state, long_key) =
            rest.split_at_checked(len.unwrap_or(0)).ok_or_else(StateError::damaged)?;
        Ok(Value { meta, state: len.map(|_| state), long_key })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_read_back_and_sort_as_their_fields_do() {
        let mut rng = fastrand::Rng::with_seed(5);
        let mut fields = || {
            let len = if rng.u8(..8) == 0 { rng.usize(254..259) } else { rng.usize(..4) };
            let key: Vec<_> = (0..len).map(|_| [0, 1, 2, 255][rng.usize(..4)]).collect();
            (key, [i64::MIN, -1, 0, 1, i64::MAX][rng.usize(..5)])
        };
        let row = |(key, time): &(Vec<u8>, i64)| RowKey::of(table::SESSIONS).key(key).time(*time);
        for _ in 0..20_000 {
            let (a, b) = (fields(), fields());
            assert_eq!(row(&a).cmp(&row(&b)), a.cmp(&b));
            let own = RowKey::of(table::SESSIONS).key(&a.0).subtree();
            assert_eq!(own.contains(&row(&b)), a.0 == b.0);

            let key = row(&a);
            let mut read = Fields::of(&key);
            assert_eq!((read.key(long_key(&a.0)).unwrap().to_vec(), read.time().unwrap()), a);
        }
    }
}
