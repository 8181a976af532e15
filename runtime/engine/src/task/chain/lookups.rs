//! The part of a chain that serves its lookups.

use std::task::Waker;

use super::{Body, OperatorChain, StepOutcome};
use crate::operator::{AsyncWait, Signal};
use crate::time::Time;

impl OperatorChain {
    fn lookup(&self, index: usize) -> Option<&AsyncWait> {
        let Body::Operator(driver) = &self.links[index].body else { return None };
        driver.operator.lookup()
    }

    fn lookups(&self) -> impl Iterator<Item = &AsyncWait> {
        self.lookup_links.iter().filter_map(|index| self.lookup(*index))
    }

    pub fn has_lookups(&self) -> bool {
        !self.lookup_links.is_empty()
    }

    pub fn has_full_lookup(&self) -> bool {
        self.lookups().any(AsyncWait::is_full)
    }

    pub fn awaits_answers(&self) -> bool {
        self.lookups().any(|lookup| !lookup.is_empty())
    }

    /// Whether a flush goes past a lookup only once that is empty.
    pub fn set_drains_lookups(&mut self, drains: bool) {
        self.drains_lookups = drains;
    }

    /// Lets one lookup go on, if any can. If none can, `waker` is woken when that changes.
    pub fn serve_lookups(&mut self, time: Time, waker: &Waker) -> Option<StepOutcome> {
        let is_ready = |index: &usize| self.lookup(*index).is_some_and(|it| it.poll(waker));
        let index = self.lookup_links.iter().copied().rfind(is_ready)?;
        Some(self.serve(index, time))
    }

    fn serve(&mut self, index: usize, time: Time) -> StepOutcome {
        let Body::Operator(driver) = &mut self.links[index].body else { return StepOutcome::Made };
        let result = driver.signal(Signal::Clock, time).map(drop);
        self.finish_step(index, result)
    }

    /// If the link at `index` is a lookup that can take no more input, works on what it has.
    pub(super) fn make_room(
        &mut self,
        index: usize,
        time: Time,
        waker: &Waker,
    ) -> Option<StepOutcome> {
        let is_ready = self.lookup(index).filter(|it| it.is_overflowing())?.poll(waker);
        Some(if is_ready { self.serve(index, time) } else { StepOutcome::Blocked })
    }

    /// The lookup at `index`, if `signal` is a flush that has to wait for its answers.
    pub(super) fn holds_flush(&self, index: usize, signal: Signal) -> Option<&AsyncWait> {
        let lookup = self.lookup(index).filter(|it| signal == Signal::Flush && !it.is_empty())?;
        (!self.skips_operators && (self.drains_lookups || lookup.holds_barrier())).then_some(lookup)
    }

    /// The operator at `index` has dealt with `signal`, which goes on unless a lookup holds it. The
    /// end of input is set aside meanwhile, so that barriers are still served.
    pub(super) fn pass_signal(&mut self, index: usize, signal: Signal) {
        if signal == Signal::End && self.lookup(index).is_some_and(|it| !it.is_empty()) {
            (self.sweep, self.ends_at) = (None, Some(index));
        } else if self.holds_flush(index, signal).is_none() {
            self.sweep = self.after(index, signal);
        }
    }

    /// Whether the end of input waits at a lookup.
    pub fn is_ending(&self) -> bool {
        self.ends_at.is_some()
    }

    /// Sends the end of input on, if it has waited and need not any more.
    pub fn resume_end(&mut self) -> bool {
        let is_empty = |index: &usize| self.lookup(*index).is_none_or(AsyncWait::is_empty);
        let Some(index) = self.ends_at.filter(is_empty) else { return false };
        // A snapshot from before this must be reported before the task finishes, or the
        // checkpoint would count as terminal while it lacks the last output.
        if let Some(keyed) = self.keyed() {
            keyed.store().wait();
        }
        self.signal(Signal::End);
        (self.sweep, self.ends_at) = (self.after(index, Signal::End), None);
        true
    }
}
