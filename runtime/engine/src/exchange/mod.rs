//! Moves buffers of frames from task to task.
//!
//! A producer's [`RecordWriter`] fills memory segments from its pool and queues them in the
//! subpartitions of its [`ResultPartition`]. A consumer's gate reads each subpartition through a
//! channel. A buffer returns to its pool when the consumer drops it, and an empty pool is the
//! backpressure. Between processes, a [`Link`] joins the two ends of a channel.

mod budget;
mod channel;
mod gate;
mod pool;
mod remote;
mod writer;

pub use budget::{BufferBudget, Charge};
pub use channel::{Barrier, BufferOrEvent, ResultPartition, ResultSubpartition};
pub use gate::{Arrival, InputGate, UnionInputGate};
pub use remote::{Link, Mesh, Network, Secret};
pub use writer::RecordWriter;
