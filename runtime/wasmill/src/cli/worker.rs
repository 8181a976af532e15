//! Both sides of the command that starts a worker of `run --workers`.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;

use anyhow::Context;
use wasmill_engine::job::{Workers, serve_worker};

pub fn workers(count: u16) -> anyhow::Result<Workers> {
    let program = super::this_program().context("cannot find this program, to start workers")?;
    let command = move || {
        let mut command = Command::new(&program);
        command.arg0("wasmill").arg("worker");
        command
    };
    Ok(Workers { count: count.into(), command: Arc::new(command) })
}

pub fn serve() -> anyhow::Result<()> {
    // Where this works, `top` would otherwise call the process `exe`.
    let _ = std::fs::write("/proc/self/comm", "wasmill");
    serve_worker(super::loader(false)).context("the worker cannot run")
}
