//! Parquet files, which DuckDB and pyarrow write for Wasmill and read from it.

mod columns;
mod damage;
mod folders;
mod reading;
mod resume;
mod rolling;
mod schemas;
mod totals;
mod writing;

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

/// Runs a job from the file `in.jsonl`, which gets `lines`, to `o.parquet`, whose sink has further
/// `keys`. Gives the errors of the records that it rejects.
fn write(scratch: &Scratch, lines: &[&str], keys: &str) -> Vec<String> {
    scratch.write("in.jsonl", lines.join("\n"));
    let sink =
        format!("{{ id = 'o', sink = 'file', path = 'o.parquet', mode = 'overwrite', {keys} }}");
    let errors = "{ input = 'o.errors', sink = 'stdout', envelope = false }";
    let errors = run(scratch, "path = 'in.jsonl'", &[&sink, errors]).ok().json();
    errors.iter().map(|error| error["error"].as_str().unwrap().to_owned()).collect()
}

/// Each column of the files at `path` as DuckDB reads it: its name, its type, and its values.
fn columns_of(scratch: &Scratch, path: &str) -> Vec<String> {
    let code = format!(
        r#"
        sql("SET TimeZone = 'UTC'")
        table = sql("FROM '{path}'")
        texts = sql("SELECT COLUMNS(*)::VARCHAR FROM '{path}'").fetchall()
        for at, (name, kind) in enumerate(zip(table.columns, table.types)):
            print(name, kind, *(row[at] for row in texts), sep=' | ')"#
    );
    python(scratch, &code).lines().map(String::from).collect()
}

#[track_caller]
fn assert_errors(found: &[String], expected: &[&str]) {
    let agree = found.iter().zip(expected).all(|(found, expected)| found.contains(expected));
    assert!(agree && found.len() == expected.len(), "{found:#?}");
}

/// Runs a job that prints the rows at `path`.
fn read(scratch: &Scratch, path: &str) -> Finished {
    run(scratch, &format!("path = '{path}'"), &[PRINT])
}
