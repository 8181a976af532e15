//! One named state of one key, as rows: its items, a header, and with a `ttl` its items by time.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use wasmill_abi::StateKind;

use super::{NamedEntry, parse_path, scope_prefix};
use crate::state::row::{Fields, Row, RowKey, Value, long_key, table};
use crate::state::{Blob, Result, StateError, Store};

/// A change to the rows of named states.
pub enum Write {
    /// Sets an item or a header that did not exist.
    Insert(RowKey, Blob),
    /// Sets one that did. An item had been written at this time.
    Update(RowKey, Blob, Option<i64>),
    /// Likewise removes one.
    Remove(RowKey, Option<i64>),
    RemoveItems(Range<RowKey>),
}

/// A store, or a transaction on one.
pub trait Rows {
    fn get(&self, key: &[u8]) -> Result<Option<Blob>>;

    fn scan(&self, range: &Range<RowKey>) -> impl Iterator<Item = Result<Row>> + use<'_, Self>;

    fn write(&mut self, write: Write) -> Result;
}

/// Only this keeps the rows by time, which no guest reads.
impl Rows for Store {
    fn get(&self, key: &[u8]) -> Result<Option<Blob>> {
        Store::get(self, key)
    }

    fn scan(&self, range: &Range<RowKey>) -> impl Iterator<Item = Result<Row>> + use<'_> {
        Store::scan(self, range)
    }

    fn write(&mut self, write: Write) -> Result {
        let is_item = |key: &RowKey| key[0] == table::ITEMS;
        let written = |key: &RowKey, value: &Blob| match is_item(key) {
            true => Item::parse(value).map(|item| item.meta),
            false => Ok(None),
        };
        match write {
            Write::Insert(key, value) => {
                self.named.items += usize::from(is_item(&key));
                reindex(self, &key, None, written(&key, &value)?)?;
                self.insert(key, value)
            }
            Write::Update(key, value, before) => {
                reindex(self, &key, before, written(&key, &value)?)?;
                self.put(key, value)
            }
            Write::Remove(key, before) => {
                self.named.items -= usize::from(is_item(&key));
                reindex(self, &key, before, None)?;
                self.remove(key)
            }
            Write::RemoveItems(mut range) => {
                while let rows @ [.., (last, _)] = &self.page(&range)?[..] {
                    for (key, value) in rows {
                        self.write(Write::Remove(key.clone(), written(key, value)?))?;
                    }
                    range.start = last.next();
                }
                Ok(())
            }
        }
    }
}

/// Moves an item's row by time from `before` to `after`.
fn reindex(store: &mut Store, item: &RowKey, before: Option<i64>, after: Option<i64>) -> Result {
    if before == after {
        return Ok(());
    }
    let mut fields = Fields::of(item);
    fields.key(&[])?;
    let (_, _, subkey) = parse_path(fields)?;
    let path = RowKey::new(&item[..item.len() - subkey.len()]).in_table(table::ITEMS_BY_TIME);
    let by_time = |time| path.clone().time(time).bytes(subkey);
    before.map_or(Ok(()), |time| store.remove(by_time(time)))?;
    after.map_or(Ok(()), |time| store.insert(by_time(time), Blob::new(&[])))
}

/// The value of an item's row, with the time of its last write.
type Item<'a> = Value<'a, Option<i64>>;

/// It exists while the state has an item.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Header {
    count: u64,
    /// No item was written before this.
    earliest: Option<i64>,
    /// A list's items have numbers from `first` up to `next`. Items can expire out of order, and
    /// leave gaps. There is none from `dense` on.
    first: u64,
    dense: u64,
    next: u64,
}

pub struct Collection<'a> {
    /// How the keys of its items begin.
    path: RowKey,
    long_key: &'a [u8],
}

impl<'a> Collection<'a> {
    pub fn new(key: &'a [u8], scope: Option<i64>, name: &str) -> Self {
        let path = scope_prefix(key, scope).bytes(name.as_bytes()).bytes(&[0]);
        Collection { path, long_key: long_key(key) }
    }

    fn item_key(&self, subkey: &[u8]) -> RowKey {
        self.path.clone().bytes(subkey)
    }

    fn header(&self, rows: &impl Rows) -> Result<Header> {
        let Some(row) = rows.get(&self.path.in_table(table::HEADERS))? else {
            return Ok(Header::default());
        };
        postcard::from_bytes(&row).map_err(|_| StateError::damaged())
    }

    fn set_header(&self, rows: &mut impl Rows, old: Header, new: Header) -> Result {
        let (key, mut buffer) = (self.path.in_table(table::HEADERS), [0; 64]);
        let value = Blob::new(postcard::to_slice(&new, &mut buffer).expect("five numbers fit"));
        match (old.count, new.count) {
            _ if old == new => Ok(()),
            (_, 0) => rows.write(Write::Remove(key, None)),
            (0, _) => rows.write(Write::Insert(key, value)),
            _ => rows.write(Write::Update(key, value, None)),
        }
    }

    pub fn count(&self, rows: &impl Rows) -> Result<u64> {
        self.header(rows).map(|header| header.count)
    }

    /// Gives `read` the value under `subkey`, if there is one.
    pub fn get(&self, rows: &impl Rows, subkey: &[u8], read: impl FnOnce(&[u8])) -> Result {
        if let Some(row) = rows.get(&self.item_key(subkey))? {
            read(Item::parse(&row)?.state.unwrap_or_default());
        }
        Ok(())
    }

    fn row(&self, value: &[u8], written: Option<i64>) -> Blob {
        Item { meta: written, state: Some(value), long_key: self.long_key }.to_blob()
    }

    /// `now` is the time of the write, if there is a `ttl`.
    pub fn put(
        &self,
        rows: &mut impl Rows,
        subkey: &[u8],
        value: &[u8],
        now: Option<i64>,
    ) -> Result {
        let key = self.item_key(subkey);
        if let Some(old) = rows.get(&key)? {
            let before = Item::parse(&old)?.meta;
            let new = self.row(value, before.max(now));
            return if new == old { Ok(()) } else { rows.write(Write::Update(key, new, before)) };
        }
        rows.write(Write::Insert(key, self.row(value, now)))?;
        let header = self.header(rows)?;
        self.set_header(rows, header, header.with_item(now))
    }

    /// Returns whether there was such an entry.
    pub fn remove(&self, rows: &mut impl Rows, subkey: &[u8]) -> Result<bool> {
        let key = self.item_key(subkey);
        let Some(old) = rows.get(&key)? else { return Ok(false) };
        rows.write(Write::Remove(key, Item::parse(&old)?.meta))?;
        let header = self.header(rows)?;
        self.set_header(rows, header, Header { count: header.count - 1, ..header }).map(|()| true)
    }

    pub fn clear(&self, rows: &mut impl Rows) -> Result {
        let header = self.header(rows)?;
        if header.count == 0 {
            return Ok(());
        }
        rows.write(Write::RemoveItems(self.items(&header)))?;
        self.set_header(rows, header, Header::default())
    }

    /// A list's items begin at its first, so that no scan passes over those that were trimmed.
    fn items(&self, header: &Header) -> Range<RowKey> {
        match header.next {
            0 => self.path.subtree(),
            next => self.numbered(header.first..next),
        }
    }

    fn numbered(&self, numbers: Range<u64>) -> Range<RowKey> {
        self.item_key(&numbers.start.to_be_bytes())..self.item_key(&numbers.end.to_be_bytes())
    }

    fn number_of(&self, item: &[u8]) -> Result<u64> {
        Fields(&item[self.path.len()..]).take().map(u64::from_be_bytes)
    }

    /// The number of the item at `position`, or of the next to be appended.
    fn number_at(&self, rows: &impl Rows, header: &Header, position: u64) -> Result<u64> {
        let from_end = header.count.saturating_sub(position);
        if from_end <= header.next - header.dense {
            return Ok(header.next - from_end);
        }
        let mut items = rows.scan(&self.items(header));
        items.by_ref().take(position as usize).try_for_each(|row| row.map(drop))?;
        self.number_of(&items.next().ok_or_else(StateError::damaged)??.0)
    }

    pub fn append(&self, rows: &mut impl Rows, item: &[u8], now: Option<i64>) -> Result {
        let header = self.header(rows)?;
        rows.write(Write::Insert(self.item_key(&header.next.to_be_bytes()), self.row(item, now)))?;
        self.set_header(rows, header, Header { next: header.next + 1, ..header.with_item(now) })
    }

    /// Keeps the items of a list at these positions.
    pub fn trim(&self, rows: &mut impl Rows, keep: Range<u64>) -> Result {
        let header = self.header(rows)?;
        let keep = keep.start..keep.end.min(header.count);
        if keep.is_empty() {
            return self.clear(rows);
        }
        let first = self.number_at(rows, &header, keep.start)?;
        let next = self.number_at(rows, &header, keep.end)?;
        for gone in [header.first..first, next..header.next].into_iter().filter(|it| !it.is_empty())
        {
            rows.write(Write::RemoveItems(self.numbered(gone)))?;
        }
        let (count, dense) = (keep.end - keep.start, header.dense.clamp(first, next));
        self.set_header(rows, header, Header { count, first, dense, next, ..header })
    }

    /// The keys of a list's items from `position` on.
    pub fn items_from(&self, rows: &impl Rows, position: u64) -> Result<Range<RowKey>> {
        let header = self.header(rows)?;
        Ok(self.numbered(self.number_at(rows, &header, position)?..header.next))
    }

    /// The keys of a map's entries from `subkey` on.
    pub fn entries_from(&self, subkey: &[u8]) -> Range<RowKey> {
        self.item_key(subkey)..self.path.subtree().end
    }

    /// Gives `each` the subkeys and values in `range`, for as long as it asks for more.
    pub fn read(
        &self,
        rows: &impl Rows,
        range: &Range<RowKey>,
        mut each: impl FnMut(&[u8], &[u8]) -> bool,
    ) -> Result {
        for row in rows.scan(range) {
            let (key, value) = row?;
            if !each(&key[self.path.len()..], Item::parse(&value)?.state.unwrap_or_default()) {
                break;
            }
        }
        Ok(())
    }

    pub fn restore(&self, store: &mut Store, entry: NamedEntry<'_>, kind: StateKind) -> Result {
        self.put(store, entry.subkey, entry.value, entry.written)?;
        if kind != StateKind::List {
            return Ok(());
        }
        let old = self.header(store)?;
        let number =
            u64::from_be_bytes(entry.subkey.try_into().map_err(|_| StateError::damaged())?);
        if number < old.next {
            return Ok(());
        }
        let first = if old.count == 1 { number } else { old.first };
        let dense = if number == old.next { old.dense } else { number };
        let next = number.checked_add(1).ok_or_else(StateError::damaged)?;
        self.set_header(store, old, Header { first, dense, next, ..old })
    }

    /// Removes the items whose last write `is_expired`. None of the others was before what it returns.
    pub fn expire(
        &self,
        store: &mut Store,
        is_expired: impl Fn(i64) -> bool,
    ) -> Result<Option<i64>> {
        let old = self.header(store)?;
        let Some(earliest) = old.earliest.filter(|time| is_expired(*time)) else {
            return Ok(old.earliest);
        };
        let (mut header, by_time) = (old, self.path.in_table(table::ITEMS_BY_TIME));
        let mut rest = by_time.clone().time(earliest)..by_time.subtree().end;
        header.earliest = loop {
            // Mostly one item expires at a time, so this reads no further than it must.
            let mut expired = Vec::new();
            let mut next = None;
            for row in Store::scan(store, &rest).take(1024) {
                let (key, _) = row?;
                let time = Fields(&key[by_time.len()..]).time()?;
                if !is_expired(time) {
                    next = Some(time);
                    break;
                }
                expired.push((self.item_key(&key[by_time.len() + 8..]), time));
                rest.start = key.next();
            }
            let is_done = next.is_some() || expired.is_empty();
            for (key, time) in expired {
                header.count -= 1;
                if header.next > 0 {
                    header.dense = header.dense.max(self.number_of(&key)? + 1);
                }
                store.write(Write::Remove(key, Some(time)))?;
            }
            if is_done {
                break next;
            }
        };
        if header.next > 0 && header.count > 0 {
            header.first = self.number_at(store, &header, 0)?;
        }
        self.set_header(store, old, header).map(|()| header.earliest)
    }
}

impl Header {
    fn with_item(self, written: Option<i64>) -> Header {
        let earliest = self.earliest.into_iter().chain(written).min();
        Header { count: self.count + 1, earliest, ..self }
    }
}
