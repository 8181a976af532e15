//! Each key's first records in some order.

use std::ops::Range;

use memchr::memmem::Finder;
use smallvec::SmallVec;
use wasmill_abi::{Frame, Frames, Parts, append, attr};

use super::{Accumulate, Failure, Members};
use crate::Result;
use crate::expr;
use crate::graph::{Program, Top};
use crate::operator::Context;
use crate::state::{self, StateError};
use crate::value::{DECIMAL_MARKS, as_json, members};

/// An entry is a frame whose key sorts as the record does, and whose value is the record's. An
/// accumulator is its entries, in order.
pub struct TopFold {
    program: Program<Top>,
    /// Whether each record gives the ranks that it changes, and not each window all of them.
    is_running: bool,
    /// That of the record that was read last.
    entry: Vec<u8>,
    /// How many entries that left in their places.
    unchanged: usize,
    /// Finds a record's own `rank`.
    own_rank: Finder<'static>,
    scratch: Vec<u8>,
    attrs: Vec<u8>,
}

#[derive(Default)]
pub struct Ranking {
    /// It lasts for one batch, so an entry that drops out is left here.
    bytes: Vec<u8>,
    entries: SmallVec<[Range<usize>; 2]>,
}

impl Ranking {
    fn store(&mut self, entry: &[u8]) -> Range<usize> {
        self.bytes.extend_from_slice(entry);
        self.bytes.len() - entry.len()..self.bytes.len()
    }

    fn write(&self, skipped: usize, out: &mut Vec<u8>) {
        self.entries.iter().skip(skipped).for_each(|at| append(out, &self.bytes[at.clone()]));
    }
}

/// What an entry is sorted by.
#[inline]
fn order(entry: &[u8]) -> Option<(&[u8], Option<i64>, &[u8])> {
    Frame::parse(entry).and_then(|entry| Some((entry.key()?, entry.time(), entry.value()?)))
}

impl TopFold {
    pub fn new(program: Program<Top>, is_running: bool) -> Self {
        let (entry, scratch, attrs) = Default::default();
        TopFold {
            program,
            is_running,
            entry,
            unchanged: 0,
            own_rank: Finder::new(b"\"rank\""),
            scratch,
            attrs,
        }
    }

    /// Returns how many entries stay in their places.
    #[inline]
    fn insert(&self, ranking: &mut Ranking, entry: &[u8]) -> usize {
        let (own, most) = (order(entry), self.program.code.count);
        let is_before = |other: &Range<usize>| order(&ranking.bytes[other.clone()]) <= own;
        if ranking.entries.get(most - 1).is_some_and(is_before) {
            return most;
        }
        let (at, stored) = (ranking.entries.partition_point(is_before), ranking.store(entry));
        ranking.entries.truncate(most - 1);
        ranking.entries.insert(at, stored);
        at
    }

    /// Writes `object` with its rank into `scratch`.
    fn rank(&mut self, object: &[u8], rank: usize) {
        let json = &mut self.scratch;
        json.clear();
        json.push(b'{');
        let inner = object[1..object.len() - 1].trim_ascii();
        if self.own_rank.find(inner).is_some() {
            for (name, value) in members(object).filter(|(name, _)| *name != b"\"rank\"") {
                [name, b":", value, b","].iter().for_each(|part| append(json, part));
            }
        } else if !inner.is_empty() {
            append(json, inner);
            json.push(b',');
        }
        append(json, b"\"rank\":");
        append(json, itoa::Buffer::new().format(rank).as_bytes());
        json.push(b'}');
    }
}

impl Accumulate for TopFold {
    type Acc = Ranking;

    #[inline]
    fn read(&mut self, record: Frame<'_>, now: i64) -> expr::Result<()> {
        let TopFold { program: Program { reader, code }, entry, scratch, attrs, .. } = self;
        let object = as_json(reader.scope.input, record.value())?.trim_ascii();
        if !object.starts_with(b"{") {
            return Err("`top` needs a JSON object, to give it a `rank`".into());
        }
        let time = record.time().filter(|_| reader.scope.has_event_time);
        let row = reader.read(record.into(), now)?;
        scratch.clear();
        code.order.iter().try_for_each(|key| key.write(&row, scratch))?;
        attrs.clear();
        if let Some(marks) = record.attrs().get(DECIMAL_MARKS) {
            attr::write(attrs, DECIMAL_MARKS, marks);
        }
        entry.clear();
        Parts { time, attrs, ..Parts::record(object).with_key(scratch) }.write(entry);
        Ok(())
    }

    #[inline]
    fn add(&mut self, acc: &mut Option<Ranking>, _: &mut Members<'_>) -> Result<(), Failure> {
        self.unchanged = self.insert(acc.get_or_insert_default(), &self.entry);
        Ok(())
    }

    fn merge(&self, acc: &mut Ranking, other: Ranking, _: &mut Members<'_>) -> Result<(), Failure> {
        for at in other.entries {
            let stored = acc.store(&other.bytes[at]);
            acc.entries.push(stored);
        }
        // It finds the two runs that are in order, and merges them.
        acc.entries.sort_by_key(|at| order(&acc.bytes[at.clone()]));
        acc.entries.truncate(self.program.code.count);
        Ok(())
    }

    fn decode(&self, bytes: &[u8]) -> state::Result<Ranking> {
        // With room for the entry that is likely to come.
        let mut ranking = Ranking::default();
        ranking.bytes.reserve(bytes.len() + 2 * self.entry.len());
        for frame in Frames::new(bytes) {
            let Some([b'{', .., b'}']) = frame.value() else { return Err(StateError::damaged()) };
            let stored = ranking.store(frame.bytes());
            ranking.entries.push(stored);
        }
        Ok(ranking)
    }

    fn encode(&self, acc: &Ranking, out: &mut Vec<u8>) {
        acc.write(0, out);
    }

    fn summarize(&self, acc: &mut Ranking, _: &Members<'_>, out: &mut Vec<u8>) -> state::Result {
        let skipped = if self.is_running { self.unchanged } else { 0 };
        out.extend((skipped as u32).to_le_bytes());
        acc.write(skipped, out);
        Ok(())
    }

    fn emit(&mut self, summary: Parts<'_>, cx: &mut Context) -> Result {
        let (skipped, entries) =
            summary.value.and_then(<[u8]>::split_first_chunk).ok_or_else(StateError::damaged)?;
        for (rank, entry) in (u32::from_le_bytes(*skipped) as usize + 1..).zip(Frames::new(entries))
        {
            self.rank(entry.value().unwrap_or(b"{}"), rank);
            summary.attrs.clone_into(&mut self.attrs);
            self.attrs.extend_from_slice(entry.attrs().rest());
            Parts { value: Some(&self.scratch), attrs: &self.attrs, ..summary }.write(cx.main());
        }
        Ok(())
    }
}
