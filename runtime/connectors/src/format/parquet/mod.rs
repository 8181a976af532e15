//! Parquet files as JSON records, in both directions. `docs/reference/parquet.md` has the rules.

mod read;
mod spelling;
mod sql;
mod types;
mod write;

pub use read::{Constant, ParquetFile, RangeRead, Rows};
pub use write::ParquetFormat;
