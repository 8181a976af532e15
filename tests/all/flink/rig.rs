//! The cluster that the tests share, and jobs on it.

use std::fs;
use std::net::TcpListener;
use std::sync::{OnceLock, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use serde_json::{Value, json};
use wasmill_tests::flink::Cluster;
use wasmill_tests::{Finished, Running, Scratch, wait_until};

pub use crate::kafka::rig::{available, job, write_job};

pub const CHECKPOINTS: &str = "checkpoint = { dir = 'state', every = '200ms' }";

fn cluster() -> Option<&'static RwLock<Cluster>> {
    static CLUSTER: OnceLock<Result<RwLock<Cluster>, String>> = OnceLock::new();
    available(CLUSTER.get_or_init(|| Cluster::start(2, |_| true).map(RwLock::new)).as_ref())
}

/// On a machine that cannot run a cluster, says that the test is skipped.
pub fn shared() -> Option<RwLockReadGuard<'static, Cluster>> {
    Some(cluster()?.read().unwrap_or_else(PoisonError::into_inner))
}

/// The same cluster, while no other test has a job on it.
pub fn alone() -> Option<RwLockWriteGuard<'static, Cluster>> {
    Some(cluster()?.write().unwrap_or_else(PoisonError::into_inner))
}

/// Starts `wasmill submit` on `job.toml`, with `more` arguments.
pub fn submit(dir: &Scratch, address: &str, more: &[&str]) -> Running {
    dir.spawn(&[&["submit", "job.toml", "--flink", address], more].concat())
}

/// Submits `job.toml`, and waits for the job to end.
#[track_caller]
pub fn run_on(cluster: &Cluster, dir: &Scratch) -> Finished {
    submit(dir, &cluster.address, &[]).finish()
}

/// Submits `job.toml`, and returns its id.
#[track_caller]
pub fn detach(cluster: &Cluster, dir: &Scratch) -> String {
    submit(dir, &cluster.address, &["--detach"]).finish().ok().stdout.trim().to_owned()
}

/// Waits for a submitted job's id.
#[track_caller]
pub fn job_id(submitted: &mut Running) -> String {
    submitted.wait_for(|printed| printed.ends_with('\n')).trim().to_owned()
}

/// Stops a job as `flink stop` does, and returns the savepoint's path.
#[track_caller]
pub fn stop_with_savepoint(cluster: &Cluster, dir: &Scratch, job: &str) -> String {
    let target = json!({ "targetDirectory": format!("file://{}", dir.path("saved").display()) });
    await_savepoint(cluster, job, &cluster.post(&format!("/jobs/{job}/stop"), &target))
}

/// Takes a savepoint, which commits nothing, and cancels the job. Returns the savepoint's path.
#[track_caller]
pub fn cancel_after_savepoint(cluster: &Cluster, dir: &Scratch, job: &str) -> String {
    let target = json!({ "target-directory": format!("file://{}", dir.path("saved").display()) });
    let request = cluster.post(&format!("/jobs/{job}/savepoints"), &target);
    let savepoint = await_savepoint(cluster, job, &request);
    cluster.cancel(job);
    let status = format!("/jobs/{job}/status");
    wait_until("the job is cancelled", || cluster.get(&status)["status"] == "CANCELED");
    savepoint
}

#[track_caller]
fn await_savepoint(cluster: &Cluster, job: &str, request: &Value) -> String {
    let status = format!("/jobs/{job}/savepoints/{}", request["request-id"].as_str().unwrap());
    wait_until("the savepoint is taken", || cluster.get(&status)["status"]["id"] == "COMPLETED");
    let saved = cluster.get(&status)["operation"].take();
    saved["location"].as_str().unwrap_or_else(|| panic!("{saved}")).to_owned()
}

/// The lines of the complete files that a sink has put in `folder`, sorted.
pub fn written(dir: &Scratch, folder: &str) -> Vec<String> {
    let parts = fs::read_dir(dir.path(folder)).into_iter().flatten().map(Result::unwrap);
    let parts = parts.filter(|part| part.file_name().to_string_lossy().starts_with("part-"));
    sorted(&parts.map(|part| fs::read_to_string(part.path()).unwrap()).collect::<String>())
}

pub fn sorted(text: &str) -> Vec<String> {
    let mut lines: Vec<_> = text.lines().map(String::from).collect();
    lines.sort();
    lines
}

/// A listener on a free port, and its address.
pub fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    (listener, address)
}

/// Waits until a job's socket source connects.
#[track_caller]
pub fn accept(listener: &TcpListener) -> std::net::TcpStream {
    listener.set_nonblocking(true).unwrap();
    let mut peer = None;
    wait_until("the job connects", || {
        peer = listener.accept().ok();
        peer.is_some()
    });
    peer.unwrap().0
}
