//! Jobs that write the table `t`.

use std::ops::Range;

use wasmill_tests::postgres::Database;
pub use wasmill_tests::postgres::{database, server};
use wasmill_tests::{Finished, Scratch};

pub use crate::checkpoints::rig::{FRESH, RUN, await_checkpoints, kill, stop};
pub use crate::kafka::rig::{OFF, OFTEN, ON, job, write_job};

pub const STDIN: &str = "{ id = 'in', source = 'stdin', format = 'jsonl' }";
pub const FILE: &str = "{ id = 'in', source = 'file', path = 'in.jsonl' }";
pub const FOLLOW: &str = "{ id = 'in', source = 'file', path = 'in.jsonl', follow = true }";
pub const ERRORS: &str =
    "{ id = 'bad', input = 'out.errors', sink = 'file', path = 'bad.jsonl', envelope = false }";

/// `more` are further keys, each after a comma.
pub fn sink(url: &str, more: &str) -> String {
    format!("{{ id = 'out', sink = 'postgres', url = {url:?}, table = 't'{more} }}")
}

/// Runs a job without checkpoints on lines of JSON. Returns the errors of those that fail.
pub fn load(db: &Database, more: &str, lines: &str) -> Vec<String> {
    let dir = job(OFF, &[FILE, &sink(&db.url, more), ERRORS]);
    dir.write("in.jsonl", lines);
    dir.wasmill(RUN).ok();
    failed(&dir, "error")
}

/// One member of each record in the file of [`ERRORS`].
pub fn failed(dir: &Scratch, member: &str) -> Vec<String> {
    let text = |line| {
        let error: serde_json::Value = serde_json::from_str(line).unwrap();
        error[member].as_str().unwrap().to_owned()
    };
    dir.read("bad.jsonl").lines().map(text).collect()
}

/// Asserts that there is one error for each of `causes`, in order.
#[track_caller]
pub fn assert_causes(errors: &[String], causes: &[&str]) {
    let each_fits = errors.iter().zip(causes).all(|(error, cause)| error.contains(cause));
    assert!(each_fits && errors.len() == causes.len(), "{errors:#?}");
}

pub fn numbers(range: Range<usize>) -> String {
    range.map(|n| format!("{{\"n\":{n}}}\n")).collect()
}

pub fn append(dir: &Scratch, lines: &str) {
    let file = std::fs::File::options().create(true).append(true).open(dir.path("in.jsonl"));
    std::io::Write::write_all(&mut file.unwrap(), lines.as_bytes()).unwrap();
}

/// Waits until the table has `count` rows, each with another number.
#[track_caller]
pub fn await_rows(db: &Database, count: usize) {
    db.wait_for("SELECT count(*), count(DISTINCT n) FROM t", &[&format!("{count}|{count}")]);
}

/// Writes one record to `url`, with these environment variables and an empty home folder.
pub fn connect(dir: &Scratch, url: &str, variables: &[(&str, &str)]) -> Finished {
    write_job(dir, OFF, &[FILE, &sink(url, "")]);
    dir.write("in.jsonl", numbers(0..1));
    let mut command = dir.command(RUN);
    command.env("HOME", dir.path("")).envs(variables.iter().copied());
    wasmill_tests::Running::spawn(command).finish()
}

pub fn write_private(dir: &Scratch, name: &str, bytes: impl AsRef<[u8]>) {
    use std::os::unix::fs::PermissionsExt;
    dir.write(name, bytes);
    std::fs::set_permissions(dir.path(name), PermissionsExt::from_mode(0o600)).unwrap();
}
