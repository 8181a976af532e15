//! A call's reply, and the calls that take one input at a time.

use wasmill_abi::{Frame, Frames, Parts, Tag};

use crate::collector::Port;
use crate::host::CURSOR;
use crate::{Context, Error, Output, Result};

/// The reply in the making. Named outputs join the main one's frames when their input succeeds.
pub struct Reply {
    /// The main output.
    pub main: Port,
    /// The named outputs.
    pub named: Vec<Port>,
}

impl Reply {
    /// A reply for a function with this many named outputs.
    pub fn new(named: usize) -> Self {
        let named = (1..=named).map(|tag| Port::new(Tag(tag as u8))).collect();
        Reply { main: Port::new(Tag::RECORD), named }
    }

    /// The frames so far.
    pub fn frames(&self) -> &[u8] {
        &self.main.frames
    }

    /// Turns to input frame `index`.
    #[inline(always)]
    pub(super) fn begin(&mut self, index: usize) {
        // SAFETY: the pointer is to a static, and a guest has one thread. The write is volatile
        // because only the host reads it.
        unsafe { CURSOR.as_ptr().write_volatile(index as u32) };
        self.main.input = index as u16;
    }

    /// Runs `body` for input frame `index`, and keeps what it emitted only if it succeeds.
    #[inline(always)]
    pub(super) fn attempt(&mut self, index: usize, body: impl FnOnce(&mut Self) -> Result) -> bool {
        self.begin(index);
        self.named.iter_mut().for_each(|port| port.input = index as u16);
        let start = self.main.frames.len();
        let result = body(self);
        for port in self.named.iter_mut().filter(|port| !port.frames.is_empty()) {
            self.main.frames.append(&mut port.frames);
        }
        let Err(error) = result else { return true };
        self.main.frames.truncate(start);
        self.error(&error);
        false
    }

    /// Fails the input in hand.
    #[cold]
    pub(super) fn error(&mut self, error: &Error) {
        let mut text = error.to_string();
        for cause in std::iter::successors(error.source(), |cause| cause.source()) {
            text = format!("{text}: {cause}");
        }
        let frame = Parts::new(Tag::ERROR, text.as_bytes());
        frame.answering(self.main.input).write(&mut self.main.frames);
    }

    /// Answers the input in hand with a frame that has only a tag.
    pub(super) fn mark(&mut self, tag: Tag) {
        Parts::new(tag, &[]).answering(self.main.input).write(&mut self.main.frames);
    }

    /// Gives `value` as the state after the input in hand. Returns where its frame starts.
    #[inline(always)]
    pub(super) fn state<T: Output>(&mut self, value: Option<&T>) -> usize {
        self.state_after(self.main.input.into(), value)
    }

    /// The same after input frame `index`.
    #[inline(always)]
    pub(super) fn state_after<T: Output>(&mut self, index: usize, value: Option<&T>) -> usize {
        let start = self.main.frames.len();
        let parts = Parts::new(Tag::STATE, &[]).answering(index as u16);
        match value {
            Some(value) => self.main.write::<T>(parts, 0, value),
            None => self.main.write::<Option<T>>(parts, 0, &None::<T>),
        }
        start
    }
}

/// Runs `body` on every record of `input`.
#[inline(always)]
pub fn each_record<'a>(
    input: &'a [u8],
    reply: &mut Reply,
    mut body: impl FnMut(Frame<'a>, &Context<'a>, &mut Reply) -> Result,
) {
    for (index, frame) in Frames::new(input).enumerate() {
        if frame.is_record() {
            reply.attempt(index, |reply| body(frame, &Context::of(frame), reply));
        }
    }
}
