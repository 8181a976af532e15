//! How a guest reaches its named states, which the caller of a function owns.

use std::ptr::NonNull;

/// Answers the requests of one call.
pub trait NamedStates {
    /// Carries out `request` and appends its answer. An error traps the guest, for that reason.
    fn answer(&mut self, request: &[u8], answer: &mut Vec<u8>) -> Result<(), String>;
}

/// For a call that has none.
pub struct NoStates;

impl NamedStates for NoStates {
    fn answer(&mut self, _: &[u8], _: &mut Vec<u8>) -> Result<(), String> {
        Err("it used a named state where there is none".into())
    }
}

/// The caller's states, for as long as a call lasts. Wasmtime's store cannot hold a borrow.
#[derive(Default)]
pub(crate) struct LentStates {
    states: Option<NonNull<dyn NamedStates>>,
    /// The last answer, which a guest may come back for with a larger buffer.
    pub answer: Vec<u8>,
}

// SAFETY: `states` is set only during a call, which stays on one thread.
unsafe impl Send for LentStates {}

impl LentStates {
    /// # Safety
    ///
    /// `states` must outlive the loan and be left alone during it. The loan lasts until
    /// [`Self::take_back`], or until no guest can run again.
    pub unsafe fn lend(&mut self, states: &mut dyn NamedStates) {
        // SAFETY: only the lifetime changes, which the caller answers for.
        self.states = Some(unsafe {
            std::mem::transmute::<NonNull<dyn NamedStates + '_>, NonNull<dyn NamedStates>>(
                states.into(),
            )
        });
    }

    pub fn take_back(&mut self) {
        self.states = None;
    }

    pub fn ask(&mut self, request: &[u8]) -> Result<(), String> {
        self.answer.clear();
        match self.states {
            // SAFETY: the loan has not ended, so this is the only reference.
            Some(mut states) => unsafe { states.as_mut() }.answer(request, &mut self.answer),
            None => NoStates.answer(request, &mut self.answer),
        }
    }
}
