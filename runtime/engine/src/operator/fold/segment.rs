//! The output of one segment.

use std::ops::Range;
use std::sync::Arc;

use wasmill_abi::{Frame, Frames, Op, Tag, flag};
use wasmill_sandbox::{Fault, Opened};

use super::aggregator::{Folded, RecordError, max_call};
use super::{Aside, BatchPlan, Context, Emitter, Finisher, Runs, WindowState};
use crate::Result;
use crate::element::is_data;
use crate::graph::Output;
use crate::operator::guest::with_scope;
use crate::state::entry::{SCOPE_ATTR, number};
use crate::state::named::{self, Journal};

/// A folded segment that has something to emit.
pub(super) struct Segment<'a> {
    pub frames: &'a [u8],
    pub plan: &'a BatchPlan,
    pub asides: &'a [(usize, Aside)],
    pub folded: &'a Folded<'a>,
    /// `None` for a built-in fold.
    pub function: Option<Arc<Opened>>,
}

impl Segment<'_> {
    /// Emits results, faults and late records in the order of the input.
    pub fn emit<C: WindowState>(
        &self,
        cells: &mut C,
        journal: &mut Journal,
        pass_watermarks: bool,
        out: &mut Emitter<'_>,
    ) -> Result {
        let is_own_result = matches!(out.finisher, Finisher::Identity | Finisher::Builtin);
        if C::REPLACES_VALUES && is_own_result && self.emit_numbers(out.cx) {
            return Ok(());
        }
        let Runs { runs, items, .. } = &self.plan.runs;
        let mut emits = self.plan.emits.iter().map(|item| *item as usize).peekable();
        let mut errors = self.folded.errors.iter().peekable();
        let mut asides = self.asides.iter().peekable();
        let (mut at, mut watermark) = (0, i64::MIN);
        for frame in Frames::new(self.frames) {
            let start = at;
            at += frame.bytes().len();
            if !is_data(&frame) {
                watermark = frame.time().filter(|_| pass_watermarks).unwrap_or(watermark);
                continue;
            }
            // Only now, because the segment's last watermark may have windows to fire first.
            out.cx.watermark(watermark);
            let error = errors.next_if(|error| error.start == start);
            while let Some(item) = emits.next_if(|item| items[*item].start as usize == start) {
                let run = items[item].run as usize;
                if let (None, Some(acc)) = (error, self.folded.after(item, run)) {
                    journal.apply(item as u32, out.store)?;
                    cells.emit(runs[run].owner, frame, acc, out)?;
                }
            }
            match (error, asides.next_if(|aside| aside.0 == start)) {
                (Some(error), _) => self.fail(frame, error, cells, out)?,
                (_, Some((_, Aside::Faulty(why)))) => {
                    out.cx.fail(frame.into(), Fault::new(*why))?
                }
                (_, Some((_, Aside::Late))) => out.cx.late(frame),
                (_, Some((_, Aside::FatallyLate(by)))) => {
                    return Err(out.cx.fatally_late(
                        frame,
                        *by,
                        "its window has given its result without it",
                    ));
                }
                (None, None) => {}
            }
        }
        Ok(())
    }

    /// Where the segment is nothing but numbers that each give a number, the output is the input
    /// with other values: one copy, and a store for each. Returns whether that was so.
    fn emit_numbers(&self, cx: &mut Context) -> bool {
        let BatchPlan { runs, emits, .. } = self.plan;
        if emits.len() != runs.items.len() || !self.folded.errors.is_empty() {
            return false;
        }
        let out = cx.records(Output::Main, 0);
        let (base, mut end) = (out.len(), 0);
        out.extend_from_slice(self.frames);
        let copy = &mut out[base..];
        let replaced = runs.items.iter().enumerate().try_for_each(|(index, item)| {
            let record = Frame::parse(self.frames.get(item.start as usize..)?)?;
            let acc: [u8; 8] = self.folded.after(index, item.run as usize)?.try_into().ok()?;
            let is_plain = record.is_record() && record.flags() & flag::ATTRS == 0;
            (is_plain && item.start as usize == end && record.value()?.len() == 8).then_some(())?;
            end += record.bytes().len();
            copy.get_mut(end - 8..end).map(|value| value.copy_from_slice(&acc))
        });
        if replaced.is_none() || end != self.frames.len() {
            out.truncate(base);
            return false;
        }
        cx.records(Output::Main, emits.len());
        true
    }

    #[cold]
    fn fail(
        &self,
        record: Frame<'_>,
        error: &RecordError,
        cells: &impl WindowState,
        out: &mut Emitter<'_>,
    ) -> Result {
        let Emitter { store, cx, .. } = out;
        let (BatchPlan { runs, extra, input_len, omits_keys, .. }, piece) =
            (self.plan, &self.folded.results.failed_piece);
        // A call that was too large to make is too large for a replay file.
        let was_called = |function: &&Arc<Opened>| match omits_keys {
            true => !piece.is_empty(),
            false => runs.size() <= max_call(function),
        };
        let Some(function) = self.function.as_ref().filter(was_called) else {
            return cx.fail(record.into(), error.fault.clone());
        };
        let is_its_run = |run| runs.items[error.items.clone()].iter().any(|item| item.run == run);
        let frame = |at: Range<usize>| match at.start.checked_sub(*input_len) {
            Some(start) => extra[start..][..at.len()].to_vec(),
            None => self.frames[at].to_vec(),
        };
        let call = |most| {
            let (call, first_run) = match omits_keys {
                true => (piece.clone(), self.folded.results.failed_run),
                false => (runs.excerpt(error.items.end - 1, is_its_run, frame), 0),
            };
            if function.info().states.is_empty() {
                return Ok(Some(call));
            }
            // Each run's state says which of the named states are its own.
            let own_runs = (first_run as u32..)
                .zip(&runs.runs[first_run..])
                .filter(|(run, _)| is_its_run(*run));
            let (mut owners, mut scopes, mut scoped) =
                (own_runs.map(|(_, run)| run.owner), Vec::new(), Vec::new());
            for frame in Frames::new(&call) {
                let owner = if frame.tag() == Tag::STATE { owners.next() } else { None };
                let scope = owner.map(|owner| cells.scope(owner));
                scoped.extend(with_scope(frame.into(), scope.flatten()));
                scopes.extend(scope.or(number(frame, SCOPE_ATTR).map(Some)));
            }
            let states = named::export(store, record.key().unwrap_or_default(), scopes, most)?;
            Ok(states.map(|states| [states, scoped].concat()))
        };
        cx.fail_with_states(function, Op::Apply, call, record.into(), error.fault.clone())
    }
}
