//! The output of one segment.

use std::ops::Range;
use std::sync::Arc;

use wasmill_abi::{Frame, Frames, Op};
use wasmill_sandbox::{Fault, Opened};

use super::folder::{Folded, RecordError};
use super::{Aside, Cells, Context, Plan, Runs};
use crate::Result;
use crate::element::is_data;

/// A folded segment that has something to emit.
pub(super) struct Segment<'a> {
    pub frames: &'a [u8],
    pub plan: &'a Plan,
    pub asides: &'a [(usize, Aside)],
    pub folded: &'a Folded<'a>,
    /// `None` for a built-in fold.
    pub function: Option<Arc<Opened>>,
}

impl Segment<'_> {
    /// Emits results, faults and late records in the order of the input.
    pub fn emit(&self, cells: &mut impl Cells, pass_watermarks: bool, cx: &mut Context) -> Result {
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
                    cells.emit(runs[run].owner, frame, acc, cx);
                }
            }
            match (error, asides.next_if(|aside| aside.0 == start)) {
                (Some(error), _) => self.fail(frame, error, cx)?,
                (_, Some((_, Aside::Faulty(why)))) => cx.fail(frame.into(), Fault::new(*why))?,
                (_, Some((_, Aside::Late))) => cx.late(frame),
                (None, None) => {}
            }
        }
        Ok(())
    }

    #[cold]
    fn fail(&self, record: Frame<'_>, error: &RecordError, cx: &mut Context) -> Result {
        let Some(function) = &self.function else {
            return cx.fail(record.into(), error.fault.clone());
        };
        let Plan { runs, extra, input_len, .. } = self.plan;
        let is_its_run = |run| runs.items[error.items.clone()].iter().any(|item| item.run == run);
        let frame = |at: Range<usize>| match at.start.checked_sub(*input_len) {
            Some(start) => extra[start..][..at.len()].to_vec(),
            None => self.frames[at].to_vec(),
        };
        let call = || runs.excerpt(error.items.end - 1, is_its_run, frame);
        cx.fail_in(function, Op::Apply, call, record.into(), error.fault.clone())
    }
}
