//! Wasmill is a stream runtime that runs every user function as sandboxed WebAssembly. This crate
//! is the `wasmill` binary, and the way to run the same engine inside a Rust program.
//!
//! ```no_run
//! use std::time::Duration;
//! use wasmill::{Environment, KeyBy, Module, Window};
//!
//! # fn main() -> Result<(), wasmill::Error> {
//! let env = Environment::new("wordcount");
//! env.set_parallelism(2);
//! env.add_module("words", Module::load("wordcount.wasm")?);
//! env.socket_text_stream("127.0.0.1:5555")
//!     .flat_map("words.split")
//!     .key_by(KeyBy::Key)
//!     .window(Window::tumbling(Duration::from_secs(5)))
//!     .sum()
//!     .print();
//! env.execute()
//! # }
//! ```
//!
//! [`Job::from_file`] reads a job file instead. The job's log, with its guests' lines, goes to
//! [`tracing`](https://docs.rs/tracing). [`Harness`] runs steps under test, with no job.
//!
//! What these pages show keeps working in later releases. Hidden items, and the crates that this one
//! is built from, may change in any.

mod apply;
mod builder;
mod cases;
mod catch_up;
mod error;
mod harness;
mod job;
mod jobfile;
mod module;

// Public only for `main`.
#[doc(hidden)]
pub mod cli;

pub use apply::PlannedApply;
pub use builder::{DataStream, Environment, KeyedStream, Lookup, Sink, Source};
pub use error::{Error, ErrorKind};
pub use harness::{Contents, Harness, NamedState, Record, Snapshot, Timer, Value};
pub use job::{Job, JobControl, JobHandle, Swap};
pub use module::Module;
pub use wasmill_abi::ValueType;
pub use wasmill_connectors::kafka::{Delivery, Kafka, KafkaOffset};
pub use wasmill_connectors::postgres::{PostgresSink, PostgresSource};
pub use wasmill_connectors::{FileMode, Format, Http};
pub use wasmill_engine::job::Start;
pub use wasmill_engine::plan::{Builtin, EventTime, Join, KeyBy, Partitioner, Window};
pub use wasmill_engine::status;
pub use wasmill_engine::time::TimeUnit;
pub use wasmill_sandbox::Limits;

/// Makes the guide's code compile as a test.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/reference/embedding.md")]
struct Guide;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/reference/testing.md")]
struct TestingGuide;
