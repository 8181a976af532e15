//! Parquet files as JSON records, in both directions. `docs/reference/parquet.md` has the rules.

mod read;
mod spelling;
mod types;

pub use read::{Constant, ParquetFile, RangeRead, Rows};
