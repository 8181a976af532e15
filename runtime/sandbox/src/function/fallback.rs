//! A function that a swap has put in can give way to the one that it replaced. The caller sees a
//! [`Failure::Retry`], and so offers the record at fault to that one.

use wasmill_abi::{Frames, Tag};

use super::Function;
use crate::{Failure, Fault, Reply};

pub(super) struct Fallback {
    /// The caller's number for the swap.
    swap: u32,
    function: Function,
    /// Whether a fault brings it back. Afterwards it still comes back when it is told to.
    is_armed: bool,
    /// Whether a record that fails would fail the job.
    errors_are_fatal: bool,
}

impl Function {
    /// Takes what `old` was, which is left with nothing of use.
    pub fn begin_probation(&mut self, swap: u32, old: &mut Function, errors_are_fatal: bool) {
        let function = std::mem::replace(
            old,
            Function::unopened(old.opened.clone(), old.index, old.log.clone()),
        );
        let function = Function { fallback: None, ..function };
        self.fallback =
            Some(Box::new(Fallback { swap, function, is_armed: true, errors_are_fatal }));
    }

    /// From now on its faults are its own.
    pub fn end_probation(&mut self, swap: u32) {
        if let Some(fallback) = self.fallback.as_mut().filter(|it| it.swap == swap) {
            (fallback.is_armed, fallback.function.instance) = (false, None);
        }
    }

    /// Becomes the function from before `swap`, unless it is that already.
    pub fn fall_back(&mut self, swap: u32) {
        if let Some(fallback) = self.fallback.take_if(|it| it.swap == swap) {
            *self = Function { time_in_guest: self.time_in_guest, ..fallback.function };
        }
    }

    /// The swap that a fault has made it go back on since this was last asked, and that fault.
    pub fn take_fallback(&mut self) -> Option<(u32, Fault)> {
        self.fell_back.take()
    }

    /// For calls that are no part of the stream.
    pub fn without_fallback<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let fallback = self.fallback.take();
        let result = work(self);
        self.fallback = fallback;
        result
    }

    /// What the caller is told of `failure`.
    pub(super) fn excuse(&mut self, failure: Failure) -> Failure {
        let Some(fallback) = self.fallback.as_ref().filter(|it| it.is_armed) else {
            return failure;
        };
        let fault = match failure {
            Failure::Blamed(fault) if fallback.errors_are_fatal => fault,
            Failure::Broken(fault) => fault,
            failure => return failure,
        };
        let swap = fallback.swap;
        self.fall_back(swap);
        self.fell_back = Some((swap, fault));
        Failure::Retry
    }

    /// The first `ERROR` of a reply, if that would make it fall back.
    #[inline]
    pub(super) fn fatal_error(&self, reply: Reply<'_>) -> Option<Fault> {
        let is_fatal = self.fallback.as_ref().is_some_and(|it| it.is_armed && it.errors_are_fatal);
        if !is_fatal || reply.plain.is_some() || reply.bare_numbers {
            return None;
        }
        Frames::new(reply.frames).find(|frame| frame.tag() == Tag::ERROR).map(Fault::from_guest)
    }
}
