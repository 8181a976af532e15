//! The last stage of a Python build: runs a base component's `initialize`, and makes a module that
//! starts with the memory which that leaves.
//!
//! The base's libraries are compiled once, for this stage and for every job. This is the only place
//! where a guest has files, and no job comes here. `docs/internals/abi.md` has the contract.

mod rewrite;

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use wasmtime::component::InstancePre;
use wasmtime::error::Context;
use wasmtime::{Result, Store, bail, format_err};
use wasmtime_wasi::{FsPerms, WasiCtxBuilder};

use crate::binding::{Compiled, link_with_wasi};
use crate::compiler::Compiler;
use crate::host::Host;
use crate::log::SharedLog;
use crate::progress::Progress;
use crate::runtime::Runtime;
use crate::symbols::Symbols;
use crate::trap::Trapped;
use crate::{Limits, Secrets, escape_controls};

/// The code is the user's own, so a slow machine may take its time. `initialize` has no limit.
const COMPILE_TIMEOUT: Duration = Duration::from_secs(3600);
/// The most that `max_size` can be.
const MEMORY: usize = 1 << 30;

/// What an SDK's build script asks for.
#[derive(Deserialize)]
struct Plan {
    base: PathBuf,
    /// What the log calls the base, and the work of its `initialize`.
    base_name: String,
    activity: String,
    folders: Vec<Folder>,
    cache: Option<PathBuf>,
    output: PathBuf,
}

#[derive(Deserialize)]
struct Folder {
    host: PathBuf,
    guest: String,
    writable: bool,
}

/// Carries out the plan, in JSON, that an SDK's build script wrote.
pub fn take_snapshot(plan: &[u8]) -> Result<()> {
    let plan: &Plan = &serde_json::from_slice(plan)?;
    let cannot_read = || format!("cannot read {}", plan.base.display());
    let base = fs::read(&plan.base).with_context(cannot_read)?;
    let limits = Limits { memory: MEMORY, ..Limits::default() };
    let pre = link(plan, &base, &limits)
        .with_context(|| format!("cannot use {}, which may be deleted", plan.base.display()))?;
    let memory = Limits::with_thread_stack(|| initialize(plan, &pre, &base, &limits))??;
    let module = rewrite::with_memory(&base, &memory)?;
    fs::write(&plan.output, module)
        .with_context(|| format!("cannot write {}", plan.output.display()))
}

fn link(plan: &Plan, base: &[u8], limits: &Limits) -> Result<InstancePre<Host>> {
    let wasm = rewrite::with_dump_export(base)?;
    let runtime = Runtime::with_stack(limits.stack)?;
    let cache = plan.cache.as_deref();
    let compiler = Compiler::new(&runtime.engine, cache, None, &plan.base_name, COMPILE_TIMEOUT);
    let (Compiled::Component(component), libraries) = compiler.compile(&wasm)? else {
        bail!("it is not a component");
    };
    // A job's WASI never waits for a stream, so it could not read a file.
    Ok(link_with_wasi(&component, &libraries, wasmtime_wasi::p2::add_to_linker_sync)?)
}

/// Returns all of the instance's memory.
fn initialize(
    plan: &Plan,
    pre: &InstancePre<Host>,
    base: &[u8],
    limits: &Limits,
) -> Result<Vec<u8>> {
    let mut store = Store::new(pre.engine(), host(&plan.folders, limits)?);
    store.limiter(|host| host);
    store.set_epoch_deadline(u32::MAX.into());
    store.set_hostcall_fuel(usize::MAX);

    let _progress = Progress::start(plan.activity.clone(), "");
    let instance = pre.instantiate(&mut store)?;
    let initialize =
        instance.get_typed_func::<(), (Result<(), String>,)>(&mut store, "initialize")?;
    let dump = instance.get_typed_func::<(), (Vec<u8>,)>(&mut store, rewrite::DUMP)?;
    match initialize.call(&mut store, ()) {
        Ok((Ok(()),)) => Ok(dump.call(&mut store, ())?.0),
        Ok((Err(report),)) => {
            bail!("{}", Vec::from_iter(report.lines().map(escape_controls)).join("\n"))
        }
        Err(error) => {
            let trapped = Trapped::new(error, store.data(), &Symbols::new(base.into()));
            Err(format_err!("while {}: {}", plan.activity, trapped.at_start(limits)))
        }
    }
}

fn host(folders: &[Folder], limits: &Limits) -> Result<Host> {
    let mut wasi = WasiCtxBuilder::new();
    wasi.stdout(std::io::stderr()).inherit_stderr().allow_tcp(false).allow_udp(false);
    wasi.allow_blocking_current_thread(true);
    for Folder { host, guest, writable } in folders {
        let permissions = if *writable { FsPerms::ReadWrite } else { FsPerms::ReadOnly };
        wasi.preopened_dir(host, guest, permissions)
            .with_context(|| format!("cannot open {}", host.display()))?;
    }
    let silent = SharedLog::new(std::sync::Arc::new(|_, _| ()), 0, Secrets::default());
    let mut host = Host::new(limits.memory, silent, None);
    host.wasi = wasi.build_p1();
    Ok(host)
}
