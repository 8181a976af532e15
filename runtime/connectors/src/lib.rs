//! Wasmill's sources, sinks and formats.
//!
//! This crate is internal to Wasmill: its interface may change in any release.

pub mod foreign;
mod format;
pub mod kafka;
pub mod lookup;
pub mod postgres;
mod runtime;
pub mod s3;
pub mod schema;
mod secret;
mod sink;
mod source;
mod unwind;

pub use format::{Encoding, Format, Reading, Writing, text_of};
pub use secret::Secret;
pub use sink::{FileMode, FileSink, Roll, StdoutSink};
pub use source::{FileSource, FollowSource, Http, HttpSource, SocketSource, StreamSource};
