//! A grouped sum over a Parquet file, beside DuckDB on one thread.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::rig::{Rig, Runs, Target, compare, skip};

const ROWS: usize = 20_000_000;

/// What is measured, a condition on the rows, and the target. One on the summed column keeps the
/// source from adding rows up, so that each is a record.
const CASES: [(&str, &str, Target); 2] = [
    ("a grouped sum over Parquet", "true", Target::AtMost(3.0)),
    ("the same with a filter on the amount", "amount > 1", Target::None),
];

pub fn rows(rig: &Rig) -> Result<()> {
    let repo = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    if !Command::new(repo.join("scripts/fetch-duckdb")).status()?.success() {
        return skip("the rows of Parquet", "DuckDB cannot be installed");
    }
    let duckdb = |sql: &str| {
        let code = "import duckdb, sys\n\
            for row in duckdb.connect(config={'threads': 1}).execute(sys.argv[1]).fetchall():\n \
            print(*row, sep='\\t')";
        let mut python = Command::new(repo.join(".tools/duckdb/bin/python"));
        python.args(["-c", code, sql]).current_dir(rig.path(""));
        python
    };
    let rows = rig.shrunk(ROWS);
    let sales = format!(
        "COPY (SELECT range AS id, TIMESTAMP '2026-03-01' + to_seconds(range // 10) AS time,
            'shop-' || hash(range) % 1000 AS shop, 'article ' || hash(range, 1) % 50000 AS article,
            (1 + hash(range, 2) % 19)::INTEGER AS quantity,
            (hash(range, 3) % 50000 * 0.01)::DECIMAL(18, 2) AS amount
        FROM range({rows})) TO 'sales.parquet'"
    );
    rig.run(&mut duckdb(&sales), "made")?;
    let sorted = |out: &str| -> Result<Vec<String>> {
        let mut lines: Vec<_> = rig.read(out)?.lines().map(String::from).collect();
        lines.sort();
        Ok(lines)
    };
    for (what, filter, target) in CASES {
        let toml = format!(
            r#"step = [
                {{ source = "file", path = "sales.parquet" }},
                {{ filter = "{filter}" }},
                {{ id = "sum", key_by = {{ field = "shop" }}, reduce = "sum", field = "amount", window = {{ tumbling = "10000d" }} }},
                {{ sink = "stdout" }},
            ]"#
        );
        let query =
            format!("SELECT shop, sum(amount) FROM 'sales.parquet' WHERE {filter} GROUP BY shop");
        let [job, peer, start] =
            rig.race([rig.job("sums", &toml)?, duckdb(&query), duckdb("SELECT 1")])?;
        ensure!(sorted("out0")? == sorted("out1")?, "the sums differ from DuckDB's");
        let cost = |runs: &Runs, less: f64| runs.of(|usage| (usage.cpu - less) * 1e9 / rows as f64);
        let (job, peer) = (cost(&job, 0.0), cost(&peer, start.of(|usage| usage.cpu).median));
        compare(&format!("{what}: CPU a row"), job, "DuckDB, less its start", peer, "ns", target);
    }
    Ok(())
}
