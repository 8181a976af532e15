//! Write Wasmill functions in Rust. Build the crate as a `cdylib` for `wasm32-wasip1`.
//!
//! ```
//! use wasmill_udf::{Collector, flat_map, reduce};
//!
//! #[flat_map]
//! fn split(line: &str, out: &mut Collector<i64>) {
//!     for word in line.split_ascii_whitespace() {
//!         out.emit_keyed(word, 1);
//!     }
//! }
//!
//! #[reduce(associative)]
//! fn add(total: i64, next: i64) -> i64 {
//!     total + next
//! }
//!
//! // They stay plain functions, so a unit test needs no Wasm.
//! let mut out = Collector::new();
//! split("to be", &mut out);
//! assert_eq!(out.keyed(), [("to".to_owned(), 1), ("be".to_owned(), 1)]);
//! ```
//!
//! A function's first parameter is the record's value. The rest are told apart by their types, and
//! may come in any order:
//!
//! | parameter | gives |
//! | --- | --- |
//! | `&mut Collector<T>` | the main output; each further one is an output named as the parameter is |
//! | `&Context` | the key, timestamp, window, headers and watermark |
//! | `&mut State<T>`, `&mut Timers` | the key's state and timers, in a `process` function |
//! | `&mut ValueState<T>`, `&mut ListState<T>`, `&mut MapState<K, V>` | a state named as the parameter is, in a `process` function or an aggregate |
//! | any other `&T` | the step's `config` through serde, or what the `open` function returned |
//!
//! Any function may return a `Result`. An error fails that record and undoes what it did.

mod collector;
mod context;
mod either;
mod error;
mod host;
mod keyed;
mod named;
mod setup;
mod value;

#[doc(hidden)]
pub mod rt;

pub use collector::{Collector, Record};
pub use context::Context;
pub use either::Either;
pub use error::{Error, Result};
pub use keyed::{State, Timers};
pub use named::{Entries, Items, ListState, MapKey, MapState, StateValue, ValueState};
pub use setup::{Files, OldState};
pub use value::{Emit, Input, Json, Output};
pub use wasmill_abi::attr::{Header, Window};
pub use wasmill_abi::{Clock, Timer};
pub use wasmill_udf_macros::{aggregate, filter, flat_map, key, map, process, reduce};

/// Writes to the job's log when it runs with `WASMILL_LOG=debug`. Formats like `println!`.
#[macro_export]
macro_rules! debug {
    ($($arg:tt)+) => { $crate::rt::log($crate::rt::Level::Debug, format_args!($($arg)+)) };
}

/// Writes to the job's log. Formats like `println!`.
#[macro_export]
macro_rules! info {
    ($($arg:tt)+) => { $crate::rt::log($crate::rt::Level::Info, format_args!($($arg)+)) };
}

/// Writes a warning to the job's log. Formats like `println!`.
#[macro_export]
macro_rules! warn {
    ($($arg:tt)+) => { $crate::rt::log($crate::rt::Level::Warn, format_args!($($arg)+)) };
}

/// Writes an error to the job's log, without failing the record. Formats like `println!`.
#[macro_export]
macro_rules! error {
    ($($arg:tt)+) => { $crate::rt::log($crate::rt::Level::Error, format_args!($($arg)+)) };
}

/// Makes the guide's code run as tests.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/reference/sdk/rust.md")]
struct Guide;
