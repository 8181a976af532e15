//! Moves buffers of frames from task to task.
//!
//! A producer's [`RecordWriter`] fills memory segments from its pool and queues them in the
//! subpartitions of its [`ResultPartition`]. A consumer's gate reads each subpartition through a
//! channel. A buffer returns to its pool when the consumer drops it, and an empty pool is the
//! backpressure. A slow consumer holds its producers back sooner, through the windows that its
//! [`Debloater`] gives them. Between processes, a [`Link`] joins the two ends of a channel.

mod budget;
mod channel;
mod debloat;
mod gate;
mod overhead;
mod pool;
mod remote;
mod throughput;
mod writer;

pub use budget::{BufferBudget, Charge};
pub use channel::{Barrier, BufferOrEvent, ResultPartition, ResultSubpartition};
pub use debloat::Debloater;
pub use gate::{Arrival, InputGate, UnionInputGate};
pub use remote::{Link, Mesh, Network, Secret};
pub use throughput::Throughput;
pub use writer::RecordWriter;
