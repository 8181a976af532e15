//! A task: one thread that runs one chain, and takes everything else as mail.

mod chain;
mod handover;
mod input;
mod lookups;
mod mailbox;
mod messages;
mod runner;
mod sink;
mod source;
mod stream_task;
mod swap;
mod tap;
mod two_inputs;

pub use chain::{Body, Link, OperatorChain};
pub use handover::Handover;
pub use input::{NetworkInput, StreamTaskInput, merge_channel};
pub use lookups::LookupPolicy;
pub use mailbox::TaskMailbox;
pub use messages::{Mail, NodeOutputs, Report, RequestId, TaskCommand, TaskState, Verdict};
pub use runner::Task;
pub use sink::SinkLink;
pub use source::{CatchingUp, RateLimit, SourceInput};
pub use stream_task::StreamTask;
pub use swap::PendingOperator;
pub use tap::{Tap, TapSender};
pub use two_inputs::InputTracker;
