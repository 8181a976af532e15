//! The output of one segment.

use wasmill_abi::Frames;
use wasmill_sandbox::Fault;

use super::folder::Folded;
use super::{Aside, Cells, Context, Plan, Runs};
use crate::Result;

/// A folded segment that has something to emit.
pub(super) struct Segment<'a> {
    pub frames: &'a [u8],
    pub plan: &'a Plan,
    pub asides: &'a [(usize, Aside)],
    pub folded: &'a Folded<'a>,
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
            if !frame.is_record() {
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
                (Some(error), _) => cx.fail(frame.into(), error.fault.clone())?,
                (_, Some((_, Aside::Faulty(why)))) => cx.fail(frame.into(), Fault::new(*why))?,
                (_, Some((_, Aside::Late))) => cx.late(frame),
                (None, None) => {}
            }
        }
        Ok(())
    }
}
