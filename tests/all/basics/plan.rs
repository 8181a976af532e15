//! `plan` and `inspect`.

use serde_json::{Value, json};
use wasmill_tests::{Scratch, wasm};

const JOB: &str = r#"parallelism = 2
step = [
    { id = "lines", source = "stdin" },
    { id = "upper", flat_map = "shapes.upper" },
    { id = "split", flat_map = "wordcount.split" },
    { id = "count", reduce = "wordcount.add", parallelism = 3 },
    { id = "drop", sink = "discard", parallelism = 3 },
    { id = "apart", input = "upper", flat_map = "shapes.trim", chain = false },
    { id = "branch", input = "upper", sink = "discard" },
    { id = "union", input = ["apart", "upper"], sink = "discard" },
]"#;

fn plan(args: &[&str]) -> String {
    Scratch::with_job(&["wordcount", "shapes"], JOB)
        .wasmill(&[&["plan", "job.toml"], args].concat())
        .ok()
        .stdout
}

fn column(rows: &Value, name: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[name].clone()).collect()
}

#[test]
fn operators_chain_by_flinks_rules() {
    let job = &serde_json::from_str::<Value>(&plan(&["--layer", "job", "--format", "json"]))
        .unwrap()["job"];
    let chains =
        json!([["lines"], ["upper", "split", "branch"], ["count", "drop"], ["apart"], ["union"]]);
    assert_eq!(column(&job["nodes"], "chain"), chains);
    assert_eq!(
        column(&job["edges"], "partitioner"),
        json!(["rebalance", "hash", "forward", "forward", "forward"])
    );
    assert_eq!(column(&job["edges"], "partitions"), json!([1, 2, 2, 2, 2]));
    assert_eq!(column(&job["edges"], "gates"), json!([2, 3, 2, 2, 2]));
    assert_eq!(column(&job["edges"], "channels"), json!([2, 6, 2, 2, 2]));
}

#[test]
fn the_execution_graph_names_each_channel_and_subpartition() {
    let text = plan(&[]);
    let titles: Vec<_> =
        text.lines().filter(|line| line.starts_with(char::is_alphabetic)).collect();
    assert_eq!(titles, ["Transformations", "StreamGraph", "JobGraph", "ExecutionGraph"]);
    let upper = "  upper#1
      runs [upper -> split -> branch]
      gate (rebalance), channels 1: lines#0
      partition (hash), subpartitions 3: count#0 count#1 count#2
      partition (forward), subpartitions 1: apart#1
      partition (forward), subpartitions 1: union#1
";
    assert!(text.contains(upper), "{text}");
}

#[test]
fn dot_has_an_arrow_for_each_channel() {
    let dot = plan(&["--layer", "execution", "--format", "dot", "-p", "1"]);
    assert!(dot.starts_with("digraph \"job\" {") && dot.ends_with("}\n"));
    assert_eq!(dot.matches(" -> execution").count(), 3 + 3);
}

#[test]
fn inspect_shows_functions_types_imports_and_hash() {
    let shown =
        Scratch::default().wasmill(&["inspect", wasm("wordcount").to_str().unwrap()]).ok().stdout;
    let rows = [
        "  add    reduce     i64 -> i64; state i64, version 1; associative\n",
        "  split  flat_map   text -> i64\n",
        "  wasmill.fail\n",
    ];
    assert!(rows.iter().all(|row| shown.contains(row)), "{shown}");
    assert_eq!(
        shown.lines().find_map(|line| line.strip_prefix("sha256")).unwrap().trim().len(),
        64
    );
}
