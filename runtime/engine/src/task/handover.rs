//! Passes a keyed operator to the task that succeeds its own, so that its state need not be restored.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use parking_lot::Mutex;

use crate::operator::Operator;

/// A place that both tasks hold.
#[derive(Default)]
pub struct Handover {
    is_wanted: AtomicBool,
    operator: Mutex<Option<Box<dyn Operator>>>,
}

impl Handover {
    pub fn set_wanted(&self, is_wanted: bool) {
        self.is_wanted.store(is_wanted, SeqCst);
    }

    /// Whether the next task counts on the operator.
    pub fn is_wanted(&self) -> bool {
        self.is_wanted.load(SeqCst)
    }

    pub(super) fn put(&self, operator: Box<dyn Operator>) {
        *self.operator.lock() = Some(operator);
    }

    /// Puts the earlier task's operator in the place of `fresh`, whose function and share of memory
    /// it takes on.
    pub(super) fn take_over(&self, fresh: &mut Box<dyn Operator>) {
        let mut earlier = self.operator.lock().take().expect("the earlier task has retired");
        if let Some((old, new)) = earlier.function().zip(fresh.function()) {
            std::mem::swap(old, new);
        }
        if let Some((old, new)) = earlier.keyed().zip(fresh.keyed()) {
            old.store().set_backend(new.store().backend().clone());
        }
        *fresh = earlier;
    }
}
