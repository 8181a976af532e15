//! Compiling where the host can give up.

use std::io::{self, Read, Write};
use std::num::NonZeroUsize;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, setrlimit};
use wasmtime::Engine;

use crate::binding::precompile;
use crate::runtime::engine;
use crate::{Limits, LoadError};

const COMPILER_MEMORY: u64 = 4 << 30;

/// Compiles on a thread, which runs on unobserved if it passes `timeout`.
pub(crate) fn on_thread(
    engine: &Engine,
    wasm: &[u8],
    timeout: Duration,
) -> Result<Vec<u8>, LoadError> {
    let (engine, wasm) = (engine.clone(), wasm.to_vec());
    within(timeout, move || precompile(&engine, &wasm).map_err(LoadError::invalid))
}

/// Compiles in a child process that runs [`serve_compile`], and kills it if it passes `timeout`.
pub(crate) fn in_child(
    mut command: Command,
    wasm: &[u8],
    timeout: Duration,
) -> Result<Vec<u8>, LoadError> {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let pipes = child.stdin.take().zip(child.stdout.take());
    let request = [&timeout.as_secs().to_le_bytes(), wasm].concat();
    let result = within(timeout, move || {
        let (mut stdin, mut stdout) = pipes.ok_or_else(|| io::Error::other("no pipe"))?;
        let sent = stdin.write_all(&request);
        drop(stdin);
        let mut answer = Vec::new();
        sent.and_then(|()| stdout.read_to_end(&mut answer)).map_err(LoadError::invalid)?;
        Ok(answer)
    });
    if result.is_err() {
        // It may have ended by itself, which is as good.
        let _ = child.kill();
    }
    let status = child.wait()?;
    match (result?, status.code()) {
        (code, Some(0)) => Ok(code),
        (reason, Some(1)) => Err(LoadError::invalid(String::from_utf8_lossy(&reason))),
        _ => Err(LoadError::invalid(format!(
            "the compiler ran out of memory or was killed ({status})"
        ))),
    }
}

fn within(
    timeout: Duration,
    work: impl FnOnce() -> Result<Vec<u8>, LoadError> + Send + 'static,
) -> Result<Vec<u8>, LoadError> {
    let (done, result) = mpsc::channel();
    thread::Builder::new().name("compile".into()).spawn(move || done.send(work()))?;
    match result.recv_timeout(timeout) {
        Ok(result) => result,
        Err(mpsc::RecvTimeoutError::Timeout) => Err(LoadError::CompileTimeout(timeout)),
        Err(mpsc::RecvTimeoutError::Disconnected) => {
            Err(LoadError::invalid("the compiler crashed"))
        }
    }
}

/// The whole of a compiling child process: a module comes on standard input, and its machine code
/// or the reason for refusing it goes to standard output. Returns whether it compiled.
pub fn serve_compile() -> io::Result<bool> {
    let mut request = Vec::new();
    io::stdin().read_to_end(&mut request)?;
    let (seconds, wasm) = request.split_first_chunk().ok_or(io::ErrorKind::UnexpectedEof)?;
    let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get) as u64;
    // The CPU limit ends a child whose parent was killed. Where a system refuses a limit, the
    // parent's timeout still holds.
    let cpu = u64::from_le_bytes(*seconds).saturating_add(2).saturating_mul(cores);
    for (resource, limit) in [(Resource::Cpu, cpu), (Resource::Data, COMPILER_MEMORY)] {
        let _ = setrlimit(resource, Rlimit { current: Some(limit), maximum: Some(limit) });
    }
    let result = engine(Limits::default().stack).and_then(|engine| precompile(&engine, wasm));
    let mut stdout = io::stdout().lock();
    match &result {
        Ok(code) => stdout.write_all(code)?,
        Err(error) => write!(stdout, "{error:#}")?,
    }
    stdout.flush().map(|()| result.is_ok())
}
