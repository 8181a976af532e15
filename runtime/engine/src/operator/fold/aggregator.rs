//! Carries out a plan, in a guest or with a built-in function.

use std::ops::Range;

use wasmill_abi::{Frame, Frames, Kind, Op, Tag};
use wasmill_sandbox::{Fault, Function, Opened, Reply};

use super::native::{Accumulate, Native, NativeFold};
use super::pieces::fold_in_pieces;
use super::{BatchPlan, BuiltinFold, Finisher};
use crate::Result;
use crate::operator::Context;
use crate::operator::guest::{Called, Inheritance, call, call_with};
use crate::operator::runs::{Item, Layout};
use crate::state::Store;
use crate::state::entry::{SCOPE_ATTR, number};
use crate::state::named::{Journal, Subject, Transaction};

const BUILTIN_BUDGET: usize = 4096;
/// Keeps offsets in a call within 32 bits.
const MAX_CALL: usize = 3 << 30;

enum Arithmetic {
    Builtin(BuiltinFold),
    Native(Box<dyn NativeFold>),
    Guest(Box<Function>, Layout, Inheritance),
}

pub struct Aggregator {
    arithmetic: Arithmetic,
    results: Results,
    errors: Vec<RecordError>,
    /// How many of the coming records are folded one at a time.
    singly: usize,
    /// The input with the plan's extra frames behind it.
    joined: Vec<u8>,
    /// The accumulators, where they cannot stay in the guest's reply.
    gathered: Vec<u8>,
}

/// Where the runs of a plan have their named states.
pub struct Backing<'a> {
    pub store: &'a mut Store,
    /// The scope of the run with this owner.
    pub scope: &'a dyn Fn(u64) -> Option<i64>,
}

/// The same for a guest, whose writes wait in a journal.
#[derive(Clone, Copy)]
pub struct States<'a> {
    pub store: &'a Store,
    pub scope: &'a dyn Fn(u64) -> Option<i64>,
}

impl States<'_> {
    /// Whose states the item with this index reaches. Its frame is in `source`.
    pub fn subject<'s>(
        &self,
        plan: &BatchPlan,
        index: usize,
        source: &'s [u8],
    ) -> Option<Subject<'s>> {
        let item = plan.runs.items.get(index)?;
        let frame = Frame::parse(&source[item.at()])?;
        Some(Subject {
            key: frame.key()?,
            scope: (self.scope)(plan.runs.runs[item.run as usize].owner),
            merged: number(frame, SCOPE_ATTR).filter(|_| frame.tag() == Tag::MERGE),
            now: plan.times.get(index).copied(),
            event: Some(index as u32),
        })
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
    /// The first run of that call.
    pub failed_run: usize,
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

    pub fn native(accumulate: impl Accumulate + 'static) -> Self {
        Self::new(Arithmetic::Native(Box::new(Native::new(accumulate))))
    }

    /// `inheritance` is for the results of an aggregate with named states.
    pub fn guest(function: Function, inheritance: Inheritance) -> Self {
        Self::new(Arithmetic::Guest(Box::new(function), Layout::default(), inheritance))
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
            Arithmetic::Guest(function, ..) => Some(function),
            Arithmetic::Builtin(_) | Arithmetic::Native(_) => None,
        }
    }

    pub fn is_native(&self) -> bool {
        matches!(self.arithmetic, Arithmetic::Native(_))
    }

    /// Whether it can fold one accumulator into another.
    pub fn can_merge(&mut self) -> bool {
        self.function().is_none_or(|it| it.info().merge || it.info().kind == Kind::Reduce)
    }

    /// Whether it may fold records in parts. A swap may have brought a function that makes no such
    /// claim.
    pub fn is_associative(&mut self) -> bool {
        self.can_merge() && self.function().is_none_or(|function| function.info().associative)
    }

    pub fn finisher(&mut self) -> Finisher<'_> {
        match &mut self.arithmetic {
            Arithmetic::Builtin(_) => Finisher::Builtin,
            Arithmetic::Native(native) => Finisher::Native(&mut **native),
            Arithmetic::Guest(function, _, inheritance) if !function.info().states.is_empty() => {
                Finisher::Guest(function, inheritance)
            }
            Arithmetic::Guest(..) => Finisher::Identity,
        }
    }

    pub fn budget(&self) -> usize {
        match &self.arithmetic {
            _ if self.singly > 0 => 1,
            Arithmetic::Builtin(_) | Arithmetic::Native(_) => BUILTIN_BUDGET,
            Arithmetic::Guest(function, ..) => function.budget(),
        }
    }

    /// `None` asks for the same records again, in a plan within the new budget. The journal's
    /// events are the plan's items.
    pub(super) fn fold(
        &mut self,
        plan: &BatchPlan,
        input: &[u8],
        mut outlasts_faults: bool,
        mut backing: Option<Backing<'_>>,
        cx: &Context,
    ) -> Result<Option<(Folded<'_>, Finisher<'_>, Journal)>> {
        let Aggregator { arithmetic, results, errors, singly, joined, gathered } = self;
        let (items, records) = (&plan.runs.items, plan.runs.records);
        let step = cx.step();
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

        let mut journal = Journal::default();
        let (bytes, finisher) = match arithmetic {
            _ if records == 0 => (&[][..], Finisher::Identity),
            Arithmetic::Builtin(builtin) => {
                (builtin.fold(&plan.runs, source, results), Finisher::Builtin)
            }
            Arithmetic::Native(native) => {
                outlasts_faults &=
                    !native.fold(plan, source, cx.time.now, backing.as_mut(), results, gathered)?;
                let is_void = !results.failed.is_empty() && (records == 1 || !outlasts_faults);
                if let Some(backing) = backing.filter(|_| is_void) {
                    native.roll_back(backing.store)?;
                }
                (&gathered[..], Finisher::Native(&mut **native))
            }
            Arithmetic::Guest(function, layout, inheritance) => {
                let states = backing.map(|Backing { store, scope }| States { store, scope });
                let states = states.filter(|_| !function.info().states.is_empty());
                let (most, op) =
                    (max_call(function.opened()), if plan.scan { Op::Scan } else { Op::Apply });
                // Later records have seen what a failed one wrote.
                outlasts_faults &= states.is_none();
                if plan.omits_keys && plan.runs.state_bytes() <= most {
                    journal =
                        fold_in_pieces(function, plan, source, states, results, gathered, step)?;
                } else if plan.runs.size() > most {
                    let runs = plan.runs.runs.len();
                    let why =
                        format!("its states in {runs} windows or keys pass the `memory` limit");
                    results.failed.push((0, Fault::new(why)));
                    outlasts_faults = false;
                } else {
                    layout.fill(&plan.runs, source, &[]);
                    let (request, opened) =
                        (layout.request(op, &plan.runs), function.opened().clone());
                    let Some(states) = states else {
                        let called = call(function, request, step)?;
                        layout.trim();
                        let Some(bytes) = results.read(called, &layout.items, items) else {
                            return Ok(None);
                        };
                        let folded =
                            results.settle(bytes, errors, items, records, outlasts_faults, singly);
                        return Ok(folded.map(|folded| (folded, Finisher::Identity, journal)));
                    };
                    let subject = |input: usize| {
                        request.slots.get(input)?.ordinal()?;
                        states.subject(plan, layout.items[input] as usize, source)
                    };
                    let called;
                    (called, journal) = call_with(
                        function,
                        request,
                        Transaction::new(states.store, &opened, subject),
                        step,
                    )?;
                    layout.trim();
                    let Some(bytes) = results.read(called, &layout.items, items) else {
                        return Ok(None);
                    };
                    bytes.clone_into(gathered);
                }
                let finisher =
                    states.map_or(Finisher::Identity, |_| Finisher::Guest(function, inheritance));
                (&gathered[..], finisher)
            }
        };
        if !results.failed.is_empty() {
            journal = Journal::default();
        }
        let folded = results.settle(bytes, errors, items, records, outlasts_faults, singly);
        Ok(folded.map(|folded| (folded, finisher, journal)))
    }
}

/// The most bytes that a call to `function` may have.
pub fn max_call(function: &Opened) -> usize {
    function.module.limits().memory.min(MAX_CALL)
}

impl Results {
    /// Returns the bytes that they point into, unless the call has to be made again.
    fn read<'a>(
        &mut self,
        called: Called<'a>,
        item_of_frame: &[u32],
        items: &[Item],
    ) -> Option<&'a [u8]> {
        match called {
            Called::Retry => None,
            Called::Blamed(fault) => {
                self.failed.push((0, fault));
                Some(&[])
            }
            Called::Replied(reply) => {
                self.read_reply(reply, item_of_frame, items);
                Some(reply.frames)
            }
        }
    }

    /// Deals with the failures. Returns nothing if the `records` have to be folded `singly`.
    fn settle<'a>(
        &'a mut self,
        bytes: &'a [u8],
        errors: &'a mut Vec<RecordError>,
        items: &[Item],
        records: usize,
        outlasts_faults: bool,
        singly: &mut usize,
    ) -> Option<Folded<'a>> {
        if !self.failed.is_empty() {
            let whole = self.take_errors(items, errors);
            if records == 1 {
                self.last.fill((0, 0));
            } else if !(whole && outlasts_faults) {
                *singly = records;
                return None;
            }
        }
        *singly = singly.saturating_sub(records);
        Some(Folded { bytes, results: self, errors })
    }

    fn read_reply(&mut self, reply: Reply<'_>, item_of_frame: &[u32], items: &[Item]) {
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
