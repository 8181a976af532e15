//! Lookups, against a web server of the tests' own and against PostgreSQL.

mod http;
mod mistakes;
mod postgres;
mod recovery;
mod requests;
mod testing;

use serde_json::{Value, json};
use wasmill_tests::web::{WebServer, response};
use wasmill_tests::{Finished, Scratch, wait_until};

use crate::checkpoints::rig::RUN;
use crate::steps::{job, write};

const STDIN: &str = "{ id = 'in', source = 'stdin', format = 'jsonl' }";
const PRINT: &str = "{ sink = 'stdout', envelope = false }";
/// Prints the failed records of the step `user` too.
const PRINT_ALL: &str = "{ sink = 'stdout', input = ['user', 'user.errors'], envelope = false }";

/// A server that answers `/ID` with `{"id":"ID"}`.
fn echo() -> WebServer {
    WebServer::start(|target, _| response("200 OK", &json!({ "id": target[1..] }).to_string()))
}

/// The step `user`, which asks `server` for a record's `id`.
fn lookup(server: &WebServer, more: &str) -> String {
    let url = format!("http://{}/{{}}", server.address);
    format!("{{ id = 'user', lookup = 'http', url = '{url}', args = ['id'], as = 'user'{more} }}")
}

/// A line for each id.
fn records<T: Into<Value>>(ids: impl IntoIterator<Item = T>) -> String {
    ids.into_iter().map(|id| format!("{}\n", json!({ "id": id.into() }))).collect()
}

/// The same with the answers of [`echo`].
fn answered(ids: impl IntoIterator<Item = usize>) -> String {
    ids.into_iter().map(|id| format!("{{\"id\":{id},\"user\":{{\"id\":\"{id}\"}}}}\n")).collect()
}

/// The causes of the failed records, in order.
fn errors(run: &Finished) -> Vec<String> {
    run.json().iter().filter_map(|line| Some(line["error"].as_str()?.to_owned())).collect()
}

#[track_caller]
fn assert_errors(run: &Finished, parts: &[&str]) {
    let errors = errors(run);
    let is_alike = errors.iter().zip(parts).all(|(error, part)| error.contains(part));
    assert!(is_alike && errors.len() == parts.len(), "{errors:#?}");
}

fn await_requests(server: &WebServer, count: usize) {
    wait_until("the server has the requests", || server.targets().len() >= count);
}
