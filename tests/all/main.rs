//! End-to-end tests, one file a topic.

mod basics;
mod checkpoints;
mod control;
mod flink;
mod formats;
mod http;
mod kafka;
mod languages;
mod live;
mod lookup;
mod manual;
mod nexmark;
mod page;
mod parquet;
mod postgres;
mod project;
mod rolling;
mod s3;
mod sandbox;
mod schemas;
mod sql;
mod state;
mod steps;
mod testing;
mod time;
mod workers;

/// The engine's mailbox and exchange are compiled into `basics::races` against these.
mod sync {
    pub use shuttle::sync::atomic::AtomicBool;
    pub use shuttle::sync::{Condvar, Mutex, MutexGuard};
}
