//! Runs SQL in DuckDB, through `bridge.py`.

use std::process::Command;
use std::sync::LazyLock;

use wasmill_tests::broker::jvm::provide;
use wasmill_tests::{Running, Scratch, repo, skip};

use super::cell::Cell;

static INSTALLED: LazyLock<Result<(), String>> = LazyLock::new(|| provide("scripts/fetch-duckdb"));
/// After DuckDB, since both go into one environment.
pub static WITH_PYARROW: LazyLock<Result<(), String>> =
    LazyLock::new(|| INSTALLED.clone().and_then(|()| provide("scripts/fetch-pyarrow")));

/// The result of a query.
pub struct Table {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Cell>>,
}

/// Whether the test can go on. If not, it has been reported as skipped.
pub fn is_installed() -> bool {
    INSTALLED.as_ref().map_err(skip).is_ok()
}

/// Runs `sql` among the files of `scratch`, and gives a table for each query.
pub fn query(scratch: &Scratch, sql: &str) -> Vec<Table> {
    let mut python = Command::new(repo(".tools/duckdb/bin/python"));
    python.arg(repo("tests/all/sql/bridge.py")).current_dir(scratch.path(""));
    let mut bridge = Running::spawn(python);
    bridge.send(sql);
    bridge.finish().ok().stdout.lines().map(table).collect()
}

fn table(line: &str) -> Table {
    let elements = |cell| if let Cell::Array(items) = cell { items } else { panic!("{line}") };
    let name = |cell| if let Cell::Text(name) = cell { name } else { panic!("{line}") };
    let mut rows = elements(Cell::parse(line)).into_iter().map(elements);
    Table { columns: rows.next().unwrap().into_iter().map(name).collect(), rows: rows.collect() }
}
