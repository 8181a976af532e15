//! A task: one thread that runs one chain, and takes everything else as mail.

mod chain;
mod input;
mod mailbox;
mod messages;
mod source;
mod stream_task;
mod swap;
mod tap;

pub use chain::{Body, Link, OperatorChain};
pub use input::{NetworkInput, StreamTaskInput, merge_channel};
pub use mailbox::TaskMailbox;
pub use messages::{Mail, Report};
pub use source::{RateLimit, SourceInput};
pub use stream_task::{StreamTask, Task};
pub use swap::Successor;
pub use tap::{Tap, TapSender};
