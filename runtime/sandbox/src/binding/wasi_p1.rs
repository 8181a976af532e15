//! WASI preview 1, with the calls that could block, print or exit replaced.

use std::time::Duration;

use wasmtime::{Caller, Linker, Result};

use crate::host::{Host, memory, range};
use crate::stdio::MAX_TRANSFER;
use crate::stop::Stop;
use crate::wasi::Clock;

const MODULE: &str = "wasi_snapshot_preview1";
const BAD_FD: u32 = 8;
const INVALID: u32 = 28;

const MAX_LIST: u32 = 1024;

pub(crate) fn link(linker: &mut Linker<Host>) -> Result<()> {
    wasmtime_wasi::p1::add_to_linker_sync(linker, |host| &mut host.wasi)?;
    linker.allow_shadowing(true);
    linker.func_wrap(MODULE, "fd_write", fd_write)?;
    linker.func_wrap(MODULE, "fd_read", fd_read)?;
    linker.func_wrap(MODULE, "poll_oneoff", poll_oneoff)?;
    linker.func_wrap(MODULE, "proc_exit", |code: i32| -> Result<()> {
        Err(Stop::Exit(code).into())
    })?;
    Ok(())
}

fn field<const N: usize>(record: &[u8], at: usize) -> [u8; N] {
    std::array::from_fn(|i| record[at + i])
}

fn fd_write(
    mut caller: Caller<'_, Host>,
    fd: u32,
    iovs: u32,
    count: u32,
    done: u32,
) -> Result<u32> {
    if fd != 1 && fd != 2 {
        return Ok(BAD_FD);
    }
    let (memory, host) = memory(&mut caller)?;
    let mut written = 0;
    for iov in range(memory, iovs, count.min(MAX_LIST) * 8)?.to_vec().chunks_exact(8) {
        let len = u32::from_le_bytes(field(iov, 4)).min(MAX_TRANSFER - written);
        let bytes = range(memory, u32::from_le_bytes(field(iov, 0)), len)?;
        match &host.stdio {
            Some(stdio) if fd == 1 => stdio.lock().write(bytes)?,
            _ => host.log.lock().stream(fd == 2, bytes),
        }
        written += len;
    }
    range(memory, done, 4)?.copy_from_slice(&written.to_le_bytes());
    Ok(0)
}

/// Standard input is empty, except a command's.
fn fd_read(mut caller: Caller<'_, Host>, fd: u32, iovs: u32, count: u32, done: u32) -> Result<u32> {
    let (memory, host) = memory(&mut caller)?;
    let mut read = 0;
    if let Some(mut pipes) = host.stdio.as_ref().filter(|_| fd == 0).map(|stdio| stdio.lock()) {
        pipes.saw_end |= pipes.input.is_empty();
        for iov in range(memory, iovs, count.min(MAX_LIST) * 8)?.to_vec().chunks_exact(8) {
            let len = u32::from_le_bytes(field(iov, 4)).min(MAX_TRANSFER - read);
            read += pipes.read(range(memory, u32::from_le_bytes(field(iov, 0)), len)?) as u32;
        }
    }
    range(memory, done, 4)?.copy_from_slice(&read.to_le_bytes());
    Ok(if fd == 0 { 0 } else { BAD_FD })
}

/// Reports the first subscription that is ready, sleeping for it if the deadline allows.
fn poll_oneoff(
    mut caller: Caller<'_, Host>,
    subs: u32,
    events: u32,
    count: u32,
    done: u32,
) -> Result<u32> {
    let (memory, host) = memory(&mut caller)?;
    let subscriptions = range(memory, subs, count.min(MAX_LIST) * 48)?.chunks_exact(48);
    let first = subscriptions.map(|sub| (wait(&host.clock, sub), field::<9>(sub, 0))).min();
    let Some((wait, [user_data @ .., kind])) = first else { return Ok(INVALID) };
    host.clock.sleep(wait, &mut host.deadline)?;
    let event = range(memory, events, 32)?;
    event.fill(0);
    event[..8].copy_from_slice(&user_data);
    event[10] = kind;
    range(memory, done, 4)?.copy_from_slice(&1_u32.to_le_bytes());
    Ok(0)
}

/// How long until a subscription is ready. The standard streams always are.
fn wait(clock: &Clock, subscription: &[u8]) -> Duration {
    let time = Duration::from_nanos(u64::from_le_bytes(field(subscription, 24)));
    let (is_clock, is_absolute) = (subscription[8] == 0, subscription[40] & 1 != 0);
    match (is_clock, is_absolute, subscription[16]) {
        (false, ..) => Duration::ZERO,
        (true, false, _) => time,
        (true, true, 0) => time.saturating_sub(clock.wall()),
        (true, true, _) => time.saturating_sub(clock.monotonic()),
    }
}
