//! The last few records that a function handled, kept for trying its successor on.

use std::collections::VecDeque;

use wasmill_abi::{Frames, Op, Tag};

use crate::{Reply, Request, Slot};

const CALLS: usize = 4;
const FRAMES_A_CALL: usize = 8;
const BYTES_A_CALL: usize = 256 << 10;

/// The start of a call in which no record failed. A keyed one has its keys' state in it.
#[derive(Clone, Debug)]
pub struct Sample {
    /// What was asked.
    pub op: Op,
    /// The frames.
    pub frames: Vec<u8>,
    /// What each frame is.
    pub slots: Vec<Slot>,
}

#[derive(Default)]
pub(crate) struct Recent(pub VecDeque<Sample>);

impl Recent {
    pub fn note(&mut self, request: &Request<'_>, reply: Reply<'_>) {
        let answers = Frames::new(reply.frames).take_while(|frame| frame.input() < FRAMES_A_CALL);
        let failed = answers.take(64).find(|frame| matches!(frame.tag(), Tag::ERROR | Tag::DEFER));
        let frames =
            Frames::new(request.frames).take(failed.map_or(FRAMES_A_CALL, |frame| frame.input()));
        let (mut len, mut kept) = (0, (0, 0));
        for (index, frame) in frames.enumerate() {
            len += frame.bytes().len();
            if len <= BYTES_A_CALL && request.slots[index].ordinal().is_some() {
                kept = (len, index + 1);
            }
        }
        if kept.0 == 0 || request.op == Op::Migrate {
            return;
        }
        let oldest = if self.0.len() == CALLS { self.0.pop_front() } else { None };
        let (mut frames, mut slots) =
            oldest.map(|sample| (sample.frames, sample.slots)).unwrap_or_default();
        request.frames[..kept.0].clone_into(&mut frames);
        request.slots[..kept.1].clone_into(&mut slots);
        self.0.push_back(Sample { op: request.op, frames, slots });
    }
}
