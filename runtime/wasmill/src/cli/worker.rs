//! Both sides of the command that starts a worker of `run --workers`.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use jiff::SignedDuration;
use wasmill_engine::job::{Workers, serve_worker};

const TIMEOUT_VARIABLE: &str = "WASMILL_WORKER_TIMEOUT";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
/// Below this, the ordinary delays of a thread would count as silence.
const MIN_TIMEOUT: Duration = Duration::from_secs(1);

pub fn workers(count: u16) -> anyhow::Result<Workers> {
    let program = super::this_program().context("cannot find this program, to start workers")?;
    let command = move || {
        let mut command = Command::new(&program);
        command.arg0("wasmill").arg("worker");
        command
    };
    Ok(Workers { count: count.into(), timeout: timeout()?, command: Arc::new(command) })
}

fn timeout() -> anyhow::Result<Duration> {
    let Some(text) = std::env::var_os(TIMEOUT_VARIABLE).filter(|text| !text.is_empty()) else {
        return Ok(DEFAULT_TIMEOUT);
    };
    let text = text.to_string_lossy();
    let timeout = text.parse::<SignedDuration>().ok().and_then(|it| it.try_into().ok());
    timeout.filter(|timeout| *timeout >= MIN_TIMEOUT).with_context(|| {
        format!("{TIMEOUT_VARIABLE} is `{text}`, and must be 1s or more, such as `30s` or `5m`")
    })
}

pub fn serve() -> anyhow::Result<()> {
    // Where this works, `top` would otherwise call the process `exe`.
    let _ = std::fs::write("/proc/self/comm", "wasmill");
    serve_worker(super::loader(false)).context("the worker cannot run")
}
