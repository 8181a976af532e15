//! Parquet files, which DuckDB and pyarrow write for Wasmill and read from it.

mod columns;
mod damage;
mod folders;
mod reading;
mod resume;

use std::process::Command;

use wasmill_tests::{Finished, Running, Scratch, repo, skip};

use crate::sql::duckdb::WITH_PYARROW;

const PRINT: &str = "{ id = 'out', sink = 'stdout', envelope = false }";
const PRELUDE: &str = "import duckdb, pyarrow as pa, pyarrow.parquet as pq
from decimal import Decimal
sql = duckdb.connect(config={'threads': 1}).sql
";

/// Runs `code` among the files of `scratch`, and gives what it prints. It may be indented as a whole.
pub fn python(scratch: &Scratch, code: &str) -> String {
    let mut python = Command::new(repo(".tools/duckdb/bin/python"));
    python.args(["-c", &format!("{PRELUDE}if True:{code}")]).current_dir(scratch.path(""));
    Running::spawn(python).finish().ok().stdout
}

/// A folder in which `code` has run, unless the test is skipped.
pub fn made_by(code: &str) -> Option<Scratch> {
    WITH_PYARROW.as_ref().map_err(skip).ok()?;
    let scratch = Scratch::default();
    if !code.is_empty() {
        python(&scratch, code);
    }
    Some(scratch)
}

/// Runs a job of a file source with the keys `source`, and then `steps`.
fn run(scratch: &Scratch, source: &str, steps: &[&str]) -> Finished {
    let steps = steps.join(", ");
    scratch.job(&[], &format!("step = [{{ id = 'in', source = 'file', {source} }}, {steps}]"));
    scratch.run("")
}

/// Runs a job that prints the rows at `path`.
fn read(scratch: &Scratch, path: &str) -> Finished {
    run(scratch, &format!("path = '{path}'"), &[PRINT])
}
