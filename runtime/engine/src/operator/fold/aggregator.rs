//! Carries out a plan, in a guest or with a built-in function.

use std::ops::Range;

use wasmill_abi::{Frames, Op, Parts, Tag};
use wasmill_sandbox::{Fault, Function, Opened, Reply};

use super::builtin::result_of;
use super::pieces::fold_in_pieces;
use super::{BatchPlan, BuiltinFold, Context};
use crate::Result;
use crate::operator::guest::{Called, call};
use crate::operator::runs::{Item, Layout};

const BUILTIN_BUDGET: usize = 4096;
/// Keeps offsets in a call within 32 bits.
const MAX_CALL: usize = 3 << 30;

enum Arithmetic {
    Builtin(BuiltinFold),
    Guest(Box<Function>, Layout),
}

pub struct Aggregator {
    arithmetic: Arithmetic,
    results: Results,
    errors: Vec<RecordError>,
    /// How many of the coming records are folded one at a time.
    singly: usize,
    /// The input with the plan's extra frames behind it.
    joined: Vec<u8>,
    /// The accumulators of a plan that is folded in pieces.
    gathered: Vec<u8>,
}

/// Turns an accumulator into the result that it stands for.
#[derive(Clone, Copy)]
pub enum Finisher {
    Identity,
    Builtin,
}

impl Finisher {
    /// Emits a record whose value is an accumulator.
    #[inline(always)]
    pub fn emit(self, mut record: Parts<'_>, cx: &mut Context) {
        if let Finisher::Builtin = self {
            record.value = record.value.and_then(result_of);
        }
        record.write(cx.main());
    }
}

/// Where a value is among the bytes of a result. No value starts at 0.
pub type Span = (u32, u32);

/// What a fold found, by position.
#[derive(Default)]
pub struct Results {
    /// The last accumulator of each run.
    pub last: Vec<Span>,
    /// In a scan, the accumulator after each item.
    pub each: Vec<Span>,
    pub failed: Vec<(usize, Fault)>,
    /// In a plan that is folded in pieces, the call that failed.
    pub failed_piece: Vec<u8>,
}

pub struct RecordError {
    /// Where the record is in the input.
    pub start: usize,
    pub fault: Fault,
    /// Its items, one or more for each window.
    pub items: Range<usize>,
}

pub struct Folded<'a> {
    bytes: &'a [u8],
    pub results: &'a Results,
    /// One for each record that failed, in input order.
    pub errors: &'a [RecordError],
}

impl<'a> Folded<'a> {
    #[inline(always)]
    fn value(&self, (start, end): Span) -> Option<&'a [u8]> {
        self.bytes.get(start as usize..end as usize).filter(|_| start > 0)
    }

    #[inline(always)]
    pub fn last(&self, run: usize) -> Option<&'a [u8]> {
        self.value(self.results.last[run])
    }

    /// The accumulator after `item`, which outside a scan must be the last of its run.
    #[inline(always)]
    pub fn after(&self, item: usize, run: usize) -> Option<&'a [u8]> {
        self.value(*self.results.each.get(item).unwrap_or(&self.results.last[run]))
    }
}

impl Aggregator {
    pub fn builtin(builtin: BuiltinFold) -> Self {
        Self::new(Arithmetic::Builtin(builtin))
    }

    pub fn guest(function: Function) -> Self {
        Self::new(Arithmetic::Guest(Box::new(function), Layout::default()))
    }

    fn new(arithmetic: Arithmetic) -> Self {
        Aggregator {
            arithmetic,
            results: Results::default(),
            errors: Vec::new(),
            singly: 0,
            joined: Vec::new(),
            gathered: Vec::new(),
        }
    }

    pub fn function(&mut self) -> Option<&mut Function> {
        match &mut self.arithmetic {
            Arithmetic::Guest(function, _) => Some(function),
            Arithmetic::Builtin(_) => None,
        }
    }

    pub fn finisher(&self) -> Finisher {
        match self.arithmetic {
            Arithmetic::Builtin(_) => Finisher::Builtin,
            Arithmetic::Guest(..) => Finisher::Identity,
        }
    }

    pub fn budget(&self) -> usize {
        match &self.arithmetic {
            _ if self.singly > 0 => 1,
            Arithmetic::Builtin(_) => BUILTIN_BUDGET,
            Arithmetic::Guest(function, _) => function.budget(),
        }
    }

    /// `None` asks for the same records again, in a plan within the new budget.
    pub(super) fn fold(
        &mut self,
        plan: &BatchPlan,
        input: &[u8],
        mut outlasts_faults: bool,
        step: &str,
    ) -> Result<Option<Folded<'_>>> {
        let Aggregator { arithmetic, results, errors, singly, joined, gathered } = self;
        let (items, records) = (&plan.runs.items, plan.runs.records);
        results.last.clear();
        results.last.resize(plan.runs.runs.len(), (0, 0));
        results.each.clear();
        results.each.resize(if plan.scan { items.len() } else { 0 }, (0, 0));
        results.failed.clear();
        results.failed_piece = Vec::new();
        errors.clear();
        let mut source = input;
        if !plan.extra.is_empty() {
            joined.clear();
            joined.extend_from_slice(input);
            joined.extend_from_slice(&plan.extra);
            source = joined;
        }

        let bytes = match arithmetic {
            _ if records == 0 => &[],
            Arithmetic::Builtin(builtin) => builtin.fold(&plan.runs, source, results),
            Arithmetic::Guest(function, _)
                if plan.omits_keys && plan.runs.state_bytes() <= max_call(function.opened()) =>
            {
                fold_in_pieces(function, &plan.runs, source, results, gathered, step)?;
                gathered
            }
            Arithmetic::Guest(function, _) if plan.runs.size() > max_call(function.opened()) => {
                let runs = plan.runs.runs.len();
                let why = format!("its states in {runs} windows or keys pass the `memory` limit");
                results.failed.push((0, Fault::new(why)));
                outlasts_faults = false;
                &[]
            }
            Arithmetic::Guest(function, layout) => {
                let op = if plan.scan { Op::Scan } else { Op::Apply };
                let called = call(function, layout.request(op, &plan.runs, source, &[]), step)?;
                layout.trim();
                match called {
                    Called::Retry => return Ok(None),
                    Called::Blamed(fault) => {
                        results.failed.push((0, fault));
                        &[]
                    }
                    Called::Replied(reply) => {
                        results.read(reply, &layout.items, items);
                        reply.frames
                    }
                }
            }
        };

        if !results.failed.is_empty() {
            let whole = results.take_errors(items, errors);
            if records == 1 {
                results.last.fill((0, 0));
            } else if !(whole && outlasts_faults) {
                *singly = records;
                return Ok(None);
            }
        }
        *singly = singly.saturating_sub(records);
        Ok(Some(Folded { bytes, results, errors }))
    }
}

/// The most bytes that a call to `function` may have.
pub fn max_call(function: &Opened) -> usize {
    function.module.limits().memory.min(MAX_CALL)
}

impl Results {
    fn read(&mut self, reply: Reply<'_>, item_of_frame: &[u32], items: &[Item]) {
        let Results { last, each, failed, .. } = self;
        let mut note = |frame: usize, span: Span| {
            let item = item_of_frame[frame] as usize;
            last[items[item].run as usize] = span;
            if let Some(each) = each.get_mut(item) {
                *each = span;
            }
        };
        if let Some(numbers) = reply.numbers() {
            return numbers.for_each(|(input, at)| note(input, (at as u32, at as u32 + 8)));
        }
        for frame in Frames::new(reply.frames) {
            match frame.value().filter(|_| frame.tag() == Tag::STATE) {
                Some(value) => {
                    let start = value.as_ptr().addr() - reply.frames.as_ptr().addr();
                    note(frame.input(), (start as u32, (start + value.len()) as u32));
                }
                None => {
                    failed.push((item_of_frame[frame.input()] as usize, Fault::from_guest(frame)))
                }
            }
        }
    }

    /// Turns failed items into failed records. Returns whether each of those failed in all its
    /// windows, and so has left no trace.
    fn take_errors(&mut self, items: &[Item], errors: &mut Vec<RecordError>) -> bool {
        self.failed.sort_by_key(|(item, _)| *item);
        let mut items_of_failed = 0;
        let (failed, mut last) = (self.failed.len(), None);
        for (item, fault) in self.failed.drain(..) {
            let slot = items[item].slot;
            if last.replace(slot) != Some(slot) {
                let same = |other: &&Item| other.slot == slot;
                let before = items[..item].iter().rev().take_while(same).count();
                let from = items[item..].iter().take_while(same).count();
                items_of_failed += before + from;
                // A record's own frame is the last of its items: accumulators to merge come first.
                errors.push(RecordError {
                    start: items[item + from - 1].start as usize,
                    fault,
                    items: item - before..item + from,
                });
            }
        }
        items_of_failed == failed
    }
}
