//! Adds up the rows that differ only in members which the job sums, so that one record stands for many.

use std::ops::Range;

use wasmill_abi::append;

use super::json::{Column, Object, Rows};
use super::slots::Splitter;
use super::sums::Sums;

/// Totals are handed on once there are so many, or they have so many rows or bytes.
const MAX_GROUPS: usize = 32 << 10;
const MAX_ROWS: u64 = 1 << 22;
const MAX_SIZE: usize = 2 << 20;
/// It takes so many rows to judge whether adding up pays.
const SAMPLE: u64 = 4096;

/// The rows that one record stands for.
#[derive(Clone, Copy)]
pub struct Weight {
    /// How many rows of its piece come before the first of them.
    pub first: u64,
    pub rows: u32,
}

#[derive(Default)]
pub struct Totals {
    /// Each with the index of its member.
    splitters: Vec<(usize, Splitter)>,
    sums: Vec<(usize, Sums)>,
    /// For each group, its members that are not summed, each with a comma before it.
    heads: Rows,
    weights: Vec<Weight>,
    /// The text before each summed member's value, and after all members.
    prefixes: Vec<Vec<u8>>,
    end: Vec<u8>,
    rows: u64,
    /// The group of each row of the batch at hand.
    slots: Vec<u32>,
}

impl Totals {
    /// For objects whose members are summed, or not.
    pub fn new(is_summed: &[bool]) -> Self {
        let those = |wanted| (0..is_summed.len()).filter(move |at| is_summed[*at] == wanted);
        Totals {
            splitters: those(false).map(|at| (at, Splitter::default())).collect(),
            sums: those(true).map(|at| (at, Sums::default())).collect(),
            ..Totals::default()
        }
    }

    /// Whether it must be finished before it takes a batch of `object`.
    pub fn is_full(&self, object: &Object<'_>) -> bool {
        let size = self.heads.text.len() + self.splitters.iter().map(|it| it.1.size).sum::<usize>();
        self.weights.len() >= MAX_GROUPS
            || self.rows >= MAX_ROWS
            || size >= MAX_SIZE
            || !self.splitters.iter().all(|(at, splitter)| splitter.takes(&object.members[*at].1))
    }

    /// Whether it has at least halved the records, as far as can be told.
    pub fn pays(&self) -> bool {
        self.rows < SAMPLE || 2 * self.weights.len() as u64 <= self.rows
    }

    /// Takes all these `rows`. Or it gives `None`, takes none, and can only be finished.
    pub fn add(&mut self, object: &Object<'_>, rows: Range<usize>) -> Option<()> {
        let column = |at: &usize| -> &Column<'_> { &object.members[*at].1 };
        self.slots.clear();
        self.slots.resize(rows.len(), 0);
        for (at, splitter) in &mut self.splitters {
            splitter.by_value(column(at), rows.clone(), &mut self.slots)?;
        }
        for (at, sums) in &mut self.sums {
            sums.prepare(column(at), rows.clone())?;
        }
        self.add_heads(object, rows.start)?;
        for (index, slot) in (self.rows..).zip(&self.slots) {
            match self.weights.get_mut(*slot as usize) {
                Some(weight) => weight.rows += 1,
                None => self.weights.push(Weight { first: index, rows: 1 }),
            }
        }
        for (at, sums) in &mut self.sums {
            sums.add(column(at), rows.start, &self.slots, self.weights.len());
        }
        if self.rows == 0 {
            self.prefixes =
                self.sums.iter().map(|(at, _)| object.members[*at].0[1..].to_vec()).collect();
            self.end = object.end_after_members();
        }
        self.rows += rows.len() as u64;
        Some(())
    }

    /// Writes those of the groups that are new, unless they are very large.
    fn add_heads(&mut self, object: &Object<'_>, first_row: usize) -> Option<()> {
        for (row, slot) in (first_row..).zip(&self.slots) {
            if *slot as usize == self.heads.count() {
                self.heads.push(|out| {
                    for (prefix, column) in self.splitters.iter().map(|it| &object.members[it.0]) {
                        out.push(b',');
                        append(out, &prefix[1..]);
                        column.write(row, usize::MAX, out);
                    }
                });
                (self.heads.text.len() < 4 * MAX_SIZE).then_some(())?;
            }
        }
        Some(())
    }

    /// A record for each group. Counts and means need the rows that have a value apart from those
    /// that have none, so a group whose rows differ in that gets several.
    pub fn finish(self) -> Rows {
        let mut records = Rows::default();
        for (slot, weight) in self.weights.iter().enumerate() {
            // Each record has the members that have values left, and the first has their sums.
            let mut done = 0;
            while done < weight.rows {
                let counts = self.sums.iter().map(|(_, sums)| sums.count(slot));
                let until = counts.filter(|count| *count > done).min().unwrap_or(weight.rows);
                records.push(|out| self.write(slot, done, out));
                records.weights.push(Weight { rows: until - done, ..*weight });
                done = until;
            }
        }
        records
    }

    fn write(&self, slot: usize, done: u32, out: &mut Vec<u8>) {
        let start = out.len();
        append(out, self.heads.get(slot).unwrap_or_default());
        for ((_, sums), prefix) in self.sums.iter().zip(&self.prefixes) {
            out.push(b',');
            append(out, prefix);
            match done {
                _ if sums.count(slot) <= done => append(out, b"null"),
                0 => sums.write(slot, out),
                _ => out.push(b'0'),
            }
        }
        append(out, &self.end);
        match out[start] {
            b',' => out[start] = b'{',
            _ => out.insert(start, b'{'),
        }
    }
}
