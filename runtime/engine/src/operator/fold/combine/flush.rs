//! Turns a slice's cells into partial results, a block at a time.
//!
//! A value that came `n` times is folded by doubling, in about `log n` calls of the function: for
//! each binary digit of `n` the result so far is folded into itself, and for a 1 the value once more.

use wasmill_abi::Tag;

use super::{Backlog, Partial, Slice, partial};
use crate::operator::{Context, Flow};
use crate::state::Blob;
use crate::time::MAX_TIME;

const BLOCK: u32 = 1024;

struct Doubling {
    cell: u32,
    /// How many of the digits of its `repeats` are still to come.
    digits: u32,
    /// What its other values came to, which goes in last.
    others: Option<Blob>,
}

pub struct Flush {
    pub slice: usize,
    sent: u32,
    /// The end of the block in hand.
    prepared: u32,
    doublings: Vec<Doubling>,
}

impl Flush {
    pub fn new(slice: usize) -> Self {
        Flush { slice, sent: 0, prepared: 0, doublings: Vec::new() }
    }

    /// Emits some results, or adds to `backlog`, which must be folded before the next call.
    pub(super) fn advance(
        &mut self,
        slice: &mut Slice,
        kind: Partial,
        timed: bool,
        backlog: &mut Backlog,
        cx: &mut Context,
    ) -> Flow {
        let Slice { cells, accs, times, .. } = slice;
        // The first slice of all may start before any time that a record can have.
        let time = timed.then_some(times.start.max(-MAX_TIME));
        if self.sent == self.prepared {
            self.prepared = (self.sent + BLOCK).min(cells.len() as u32);
            for id in self.sent..self.prepared {
                let acc = &mut accs[id as usize];
                match (cells[id].repeats, kind) {
                    (0, _) => {}
                    (repeats, Partial::Count) => {
                        let earlier = acc.as_deref().map_or([0; 8], crate::value::eight_bytes);
                        let count = i64::from_le_bytes(earlier) + i64::from(repeats);
                        *acc = Some(Blob::new(&count.to_le_bytes()));
                    }
                    (repeats, _) => {
                        // No accumulator at first, so that the function sees every value.
                        let (digits, others) = (repeats.ilog2() + 1, acc.take());
                        self.doublings.push(Doubling { cell: id, digits, others });
                    }
                }
            }
        }
        if !self.doublings.is_empty() {
            self.doublings.retain_mut(|Doubling { cell: id, digits, others }| {
                let (key, cell) = (cells.key(*id), &cells[*id]);
                *digits -= 1;
                let unit = (cell.repeats >> *digits & 1 == 1).then_some(&cell.unit[..]);
                let others = others.as_deref().filter(|_| *digits == 0);
                for value in [accs[*id as usize].as_deref(), unit, others].into_iter().flatten() {
                    backlog.push(self.slice, *id, partial(Tag::RECORD, key, value, time));
                }
                *digits > 0
            });
            return Flow::Paused;
        }
        let tag = if kind == Partial::Value { Tag::RECORD } else { Tag::MERGE };
        while self.sent < self.prepared && !cx.is_full() {
            if let Some(acc) = &accs[self.sent as usize] {
                partial(tag, cells.key(self.sent), acc, time).write(cx.main());
            }
            self.sent += 1;
        }
        if self.sent as usize == cells.len() { Flow::Done } else { Flow::Paused }
    }
}
