//! The output of one segment.

use std::ops::Range;
use std::sync::Arc;

use wasmill_abi::{Frame, Frames, Op, flag};
use wasmill_sandbox::{Fault, Opened};

use super::aggregator::{Finisher, Folded, RecordError, max_call};
use super::{Aside, BatchPlan, Context, Runs, WindowState};
use crate::Result;
use crate::element::is_data;
use crate::graph::Output;

/// A folded segment that has something to emit.
pub(super) struct Segment<'a> {
    pub frames: &'a [u8],
    pub plan: &'a BatchPlan,
    pub asides: &'a [(usize, Aside)],
    pub folded: &'a Folded<'a>,
    pub finisher: Finisher,
    /// `None` for a built-in fold.
    pub function: Option<Arc<Opened>>,
}

impl Segment<'_> {
    /// Emits results, faults and late records in the order of the input.
    pub fn emit<C: WindowState>(
        &self,
        cells: &mut C,
        pass_watermarks: bool,
        cx: &mut Context,
    ) -> Result {
        if C::REPLACES_VALUES && self.emit_numbers(cx) {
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
            cx.watermark(watermark);
            let error = errors.next_if(|error| error.start == start);
            while let Some(item) = emits.next_if(|item| items[*item].start as usize == start) {
                let run = items[item].run as usize;
                if let (None, Some(acc)) = (error, self.folded.after(item, run)) {
                    cells.emit(runs[run].owner, frame, acc, self.finisher, cx);
                }
            }
            match (error, asides.next_if(|aside| aside.0 == start)) {
                (Some(error), _) => self.fail(frame, error, cx)?,
                (_, Some((_, Aside::Faulty(why)))) => cx.fail(frame.into(), Fault::new(*why))?,
                (_, Some((_, Aside::Late))) => cx.late(frame),
                (_, Some((_, Aside::FatallyLate(by)))) => return Err(cx.fatally_late(frame, *by)),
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
    fn fail(&self, record: Frame<'_>, error: &RecordError, cx: &mut Context) -> Result {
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
        let call = || match omits_keys {
            true => piece.clone(),
            false => runs.excerpt(error.items.end - 1, is_its_run, frame),
        };
        cx.fail_in(function, Op::Apply, call, record.into(), error.fault.clone())
    }
}
