//! One subtask's files that are not published yet. None of them holds a file open.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::rows::{Rows, Spool};

/// With more than this in their buffers, all parts are spilled.
const MAX_BUFFERED: usize = 8 << 20;
/// With more partitions than this, the oldest part is closed early.
const MAX_OPEN: usize = 50_000;
/// With more extents than this, all parts are closed early. Each checkpoint lists them.
const MAX_EXTENTS: usize = 250_000;

/// A file to be.
#[derive(Clone, Default)]
pub struct Part {
    /// What the journal knows it by.
    pub id: u64,
    /// Its name, but for `{n}`.
    pub partition: String,
    pub rows: Rows,
    /// How many bytes of its buffer the journal has.
    pub journaled: usize,
    pub seal: Option<Seal>,
}

/// What a closed part needs to become a file.
#[derive(Clone)]
pub struct Seal {
    pub number: u64,
    pub format_state: Arc<[u8]>,
}

struct OpenPart {
    part: Part,
    len: u64,
    due: Instant,
}

pub struct Parts {
    /// By id, which is by age.
    open: BTreeMap<u64, OpenPart>,
    ids: HashMap<String, u64>,
    /// In the order of their closing.
    pub closed: Vec<Part>,
    next_id: u64,
    /// When a part is closed.
    max_age: Duration,
    max_len: u64,
    spool: Spool,
    /// No less than the bytes in all buffers.
    buffered: usize,
}

impl Parts {
    pub fn new(spool: Spool, max_age: Duration, max_len: u64) -> Self {
        let (open, ids, closed) = Default::default();
        Parts { open, ids, closed, next_id: 0, max_age, max_len, spool, buffered: 0 }
    }

    /// Adds whole rows to a partition's open part.
    pub fn append(&mut self, partition: &str, rows: &[u8], now: Instant) -> io::Result<()> {
        let len = rows.len() as u64;
        let id = match self.ids.get(partition) {
            Some(id) if self.open[id].len + len <= self.max_len => *id,
            _ => self.begin(partition, now),
        };
        let open = self.open.get_mut(&id).expect("its id is listed");
        open.part.rows.buffer.extend_from_slice(rows);
        open.len += len;
        self.buffered += rows.len();
        if open.len >= self.max_len {
            self.close(id);
        }
        if self.buffered > MAX_BUFFERED { self.spill() } else { Ok(()) }
    }

    /// Opens a part, in place of any that the partition has.
    fn begin(&mut self, partition: &str, now: Instant) -> u64 {
        let oldest = self.open.keys().next().filter(|_| self.open.len() >= MAX_OPEN);
        if let Some(id) = self.ids.get(partition).or(oldest) {
            self.close(*id);
        }
        let part = Part { id: self.new_id(), partition: partition.to_owned(), ..Part::default() };
        let id = part.id;
        self.ids.insert(partition.to_owned(), id);
        self.open.insert(id, OpenPart { part, len: 0, due: now + self.max_age });
        id
    }

    fn new_id(&mut self) -> u64 {
        self.next_id += 1;
        self.next_id
    }

    fn close(&mut self, id: u64) {
        if let Some(OpenPart { part, .. }) = self.open.remove(&id) {
            self.ids.remove(&part.partition);
            self.closed.push(part);
        }
    }

    /// When the oldest part is to be closed.
    pub fn due(&self) -> Option<Instant> {
        self.open.values().next().map(|oldest| oldest.due)
    }

    pub fn close_due(&mut self, now: Instant) {
        while let Some((id, _)) = self.open.first_key_value().filter(|(_, it)| it.due <= now) {
            self.close(*id);
        }
    }

    pub fn close_all(&mut self) {
        self.ids.clear();
        self.closed.extend(std::mem::take(&mut self.open).into_values().map(|open| open.part));
    }

    /// Closes a copy of each open part, which itself goes on.
    pub fn close_copies(&mut self) {
        let copies: Vec<_> = self.open.values().map(|open| open.part.clone()).collect();
        copies.into_iter().for_each(|part| self.add_closed(part));
    }

    pub fn add_closed(&mut self, part: Part) {
        self.buffered += part.rows.buffer.len();
        let id = self.new_id();
        self.closed.push(Part { id, journaled: 0, ..part });
    }

    /// The closed parts, and then the open ones.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Part> {
        self.closed.iter_mut().chain(self.open.values_mut().map(|open| &mut open.part))
    }

    fn spill(&mut self) -> io::Result<()> {
        let open = self.open.values_mut().map(|open| &mut open.part);
        let mut parts: Vec<_> = self.closed.iter_mut().chain(open).collect();
        // Those that have been published since took their buffers with them.
        self.buffered = parts.iter().map(|part| part.rows.buffer.len()).sum();
        if self.buffered < MAX_BUFFERED / 2 {
            return Ok(());
        }
        self.spool.spill(parts.iter_mut().map(|part| &mut part.rows).collect())?;
        self.buffered = 0;
        // The journal's entries say where they belong, so its old ones are told from the new.
        parts.iter_mut().for_each(|part| part.journaled = 0);
        if parts.iter().map(|part| part.rows.extents.len()).sum::<usize>() > MAX_EXTENTS {
            self.close_all();
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_is_bounded_and_no_row_is_lost() {
        let spool = Spool::Temporary(std::env::temp_dir(), Default::default());
        let mut parts = Parts::new(spool, Duration::from_secs(60), u64::MAX);
        let (row, count) = ([b'x'; 200], MAX_OPEN + 1000);
        for n in 0..count {
            parts.append(&n.to_string(), &row, Instant::now()).unwrap();
        }
        assert_eq!((parts.open.len(), parts.ids.len()), (MAX_OPEN, MAX_OPEN));
        assert!(parts.iter_mut().map(|it| it.rows.buffer.len()).sum::<usize>() <= MAX_BUFFERED);
        let is_whole = |part: &&mut Part| part.rows.chunks().map(Result::unwrap).eq([&row[..]]);
        assert_eq!(parts.iter_mut().filter(is_whole).count(), count);
    }
}
