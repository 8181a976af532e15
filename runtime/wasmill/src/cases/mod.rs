//! `*.test.toml` files. `docs/reference/testing.md` describes them.

mod answer;
mod compare;
mod expect;
mod export;
mod file;
mod from_shadow;
mod golden;
mod named;
mod play;
mod row;
mod script;
mod subject;
mod trial;

pub use export::to_test;
pub use file::{Options, Verdict, run_file};
pub use from_shadow::{file_for_job, of_difference};
pub use named::to_row as named_row;
