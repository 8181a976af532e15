//! Operators: what a chain runs. One thread owns each, so none holds a lock.

mod alone;
mod build;
mod calculate;
mod call;
mod changes;
mod checked;
mod context;
mod dedupe;
mod driver;
mod event_time;
mod flat_map;
mod fold;
mod gather;
mod guest;
mod join;
mod key_by;
mod key_sample;
mod lookup;
mod migration;
mod partitions;
mod process;
mod runs;
mod tap_transform;

pub use alone::{call_alone, call_on, empty_states, try_on};
pub use build::{BuildContext, build, build_key, logger};
pub use checked::Checked;
pub use context::Context;
pub use driver::Driver;
pub use event_time::TimestampsAndWatermarks;
pub use fold::{OperandReader, is_slice, result_of, show_accumulator, windows_in_slice};
pub use key_by::Selection;
pub use lookup::{Answer, AsyncWait, LookupClient, LookupError, Request, Requests, drop_if_empty};
pub use migration::migrate;
pub use tap_transform::TapTransform;
use wasmill_abi::Frame;
use wasmill_sandbox::Function;

use crate::Result;
use crate::state::{self, KeyedState, Progress, Store};
use crate::storage::Handle;

/// Something to act on that is not in the stream. It comes only when no input is pending.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// The time that [`Operator::wakeup`] asked for has come.
    Clock,
    /// A barrier is about to pass: emit what is due.
    Flush,
    /// The input has ended: emit everything.
    End,
}

/// Whether an operator has dealt with a signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Done,
    /// Its output is full. It gets the signal again once that has drained.
    Paused,
}

/// Each method does a bounded amount of work, so that buffers stay small and mail is served. Only a
/// [`Driver`] calls `process` and `signal`. `key_by.rs` has the smallest example.
pub trait Operator: Send {
    /// Takes frames from the start of `input`, and returns how many bytes. That may be none, if it
    /// made progress of another kind. It is given the rest next, before any other input.
    fn process(&mut self, input: &[u8], cx: &mut Context) -> Result<usize>;

    fn signal(&mut self, _signal: Signal, _cx: &mut Context) -> Result<Flow> {
        Ok(Flow::Done)
    }

    /// The processing time at which it wants [`Signal::Clock`].
    fn wakeup(&self) -> Option<i64> {
        None
    }

    fn keyed(&mut self) -> Option<&mut dyn Keyed> {
        None
    }

    fn function(&mut self) -> Option<&mut Function> {
        None
    }

    fn lookup(&self) -> Option<&AsyncWait> {
        None
    }

    /// After a restore: the keyed step that it feeds has this watermark already.
    fn assume_watermark(&mut self, _watermark: i64) {}
}

/// Takes the segments of a snapshot, on another thread.
pub type OnSnapshot = Box<dyn FnOnce(state::Result<Vec<Handle>>) + Send>;

/// The state of a keyed operator.
pub trait Keyed {
    fn store(&mut self) -> &mut Store;

    /// Begins a snapshot, which is written in the background.
    fn snapshot(&mut self, done: OnSnapshot) -> Result;

    fn progress(&self) -> Progress;

    /// Is told how far a subtask had come whose entries it is about to get.
    fn resume(&mut self, progress: Progress);

    /// Takes back one [entry](state::entry). Returns whether it is one that this operator has.
    fn restore(&mut self, entry: Frame<'_>) -> Result<bool>;

    /// How many values, items, accumulators and timers it holds.
    fn entries(&self) -> usize;
}

impl dyn Keyed + '_ {
    /// Takes a snapshot and waits for it.
    pub fn snapshot_now(&mut self) -> Result<KeyedState> {
        let (send, receive) = std::sync::mpsc::channel();
        self.snapshot(Box::new(move |segments| drop(send.send(segments))))?;
        self.store().wait();
        let segments = receive.try_recv().expect("the snapshot has been waited for")?;
        Ok(KeyedState { groups: 0..state::KEY_GROUPS, progress: self.progress(), segments })
    }
}

const NO_KEY: &str = "the record has no key; give the step a `key_by`, or emit keyed records";
const NO_TIME: &str = "the record has no timestamp, or one out of range";
