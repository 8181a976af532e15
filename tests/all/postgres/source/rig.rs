//! Jobs that read the table `t`.

use std::sync::OnceLock;

use serde_json::Value;
pub use serde_json::json;
pub use wasmill_tests::postgres::{Database, Server, server};
pub use wasmill_tests::{Running, Scratch, wait_until};

pub use crate::checkpoints::rig::{RUN, await_checkpoints, kill, stop};
pub use crate::kafka::rig::{OFF, OFTEN, ON, job, write_job};

pub const CATCH_UP: &[&str] = &["run", "job.toml", "--until-caught-up"];
pub const PRINT: &str = "{ id = 'out', sink = 'stdout', format = 'jsonl', envelope = false }";
pub const WRITE: &str = "{ id = 'out', sink = 'file', path = 'out.jsonl', envelope = false }";
pub const TABLE: &str = "CREATE TABLE t (id int PRIMARY KEY, n int)";
pub const SLOTS: &str = "FROM pg_replication_slots WHERE database = current_database()";

/// A new database with `schema`. Its server is not that of the sink's tests, whose open transactions
/// each new slot would wait for.
#[track_caller]
pub fn database(schema: &str) -> Option<Database> {
    static SHARED: OnceLock<Result<Server, String>> = OnceLock::new();
    let server = SHARED.get_or_init(|| Server::start("")).as_ref();
    let db = server.map_err(wasmill_tests::skip).ok()?.database();
    db.execute(schema);
    Some(db)
}

/// `more` are further keys, each after a comma.
pub fn source(url: &str, more: &str) -> String {
    format!("{{ id = 'in', source = 'postgres', url = {url:?}, table = 't'{more} }}")
}

/// A job with checkpoints that prints the records.
pub fn printing(db: &Database) -> Scratch {
    job(ON, &[&source(&db.url, ""), PRINT])
}

/// The records since its last run.
#[track_caller]
pub fn catch_up(dir: &Scratch) -> Vec<Value> {
    dir.wasmill(CATCH_UP).ok().json()
}

pub fn change(op: &str, before: Value, after: Value) -> Value {
    json!({ "op": op, "before": before, "after": after })
}

pub fn insert(after: Value) -> Value {
    change("insert", Value::Null, after)
}

/// Inserts the rows `first` to `last` in one transaction.
#[track_caller]
pub fn fill(db: &Database, first: u64, last: u64) {
    db.execute(&format!("INSERT INTO t SELECT i, i FROM generate_series({first}, {last}) i"));
}

/// Asserts that `lines` are the inserts of [`fill`] from 1 on, each once and in order.
#[track_caller]
pub fn assert_filled(lines: &str, last: u64) {
    let id = |line| serde_json::from_str::<Value>(line).unwrap()["after"]["id"].as_u64().unwrap();
    let wrong = lines.lines().map(id).zip(1..).find(|(id, expected)| id != expected);
    assert_eq!((wrong, lines.lines().count() as u64), (None, last));
}

#[track_caller]
pub fn await_lines(running: &mut Running, count: usize) -> String {
    running.wait_for(|output| output.matches('\n').count() >= count)
}

#[track_caller]
pub fn await_slots(db: &Database, count: usize) {
    db.wait_for(&format!("SELECT count(*) {SLOTS}"), &[&count.to_string()]);
}

#[track_caller]
pub fn await_release(db: &Database) {
    db.wait_for(&format!("SELECT count(*) {SLOTS} AND active"), &["0"]);
}
