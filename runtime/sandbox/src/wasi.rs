//! WASI preview 1, with the calls that could block, print or exit replaced.

use std::time::{Duration, Instant, SystemTime};

use wasmtime::{Caller, Linker, Result};

use crate::host::{Host, Stop, memory, range};

const MODULE: &str = "wasi_snapshot_preview1";
const BAD_FD: u32 = 8;
const INVALID: u32 = 28;
const NOT_SUPPORTED: u32 = 58;

/// A write takes no more than this, so that the deadline is checked between writes.
const MAX_WRITE: u32 = 1 << 16;
const MAX_LIST: u32 = 1024;
const STDERR_TAIL: usize = 2048;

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
        let len = u32::from_le_bytes(field(iov, 4)).min(MAX_WRITE - written);
        let bytes = range(memory, u32::from_le_bytes(field(iov, 0)), len)?;
        host.log().stream(fd == 2, bytes);
        if fd == 2 {
            host.stderr.extend_from_slice(bytes);
            host.stderr.drain(..host.stderr.len().saturating_sub(STDERR_TAIL));
        }
        written += len;
    }
    range(memory, done, 4)?.copy_from_slice(&written.to_le_bytes());
    Ok(0)
}

/// Standard input is empty.
fn fd_read(
    mut caller: Caller<'_, Host>,
    fd: u32,
    _iovs: u32,
    _count: u32,
    done: u32,
) -> Result<u32> {
    range(memory(&mut caller)?.0, done, 4)?.fill(0);
    Ok(if fd == 0 { 0 } else { BAD_FD })
}

/// Reports the first subscription that is ready, sleeping for it if the deadline allows. No epoch
/// check can wake a guest that sleeps in the host.
fn poll_oneoff(
    mut caller: Caller<'_, Host>,
    subs: u32,
    events: u32,
    count: u32,
    done: u32,
) -> Result<u32> {
    let (memory, host) = memory(&mut caller)?;
    let subscriptions = range(memory, subs, count.min(MAX_LIST) * 48)?.chunks_exact(48);
    let first = subscriptions.map(|sub| Some((wait(sub)?, field::<9>(sub, 0)))).min();
    let (wait, [user_data @ .., kind]) = match first {
        Some(Some(first)) => first,
        Some(None) => return Ok(NOT_SUPPORTED),
        None => return Ok(INVALID),
    };
    if wait > host.deadline.saturating_duration_since(Instant::now()) {
        return Err(Stop::Deadline.into());
    }
    std::thread::sleep(wait);
    let event = range(memory, events, 32)?;
    event.fill(0);
    event[..8].copy_from_slice(&user_data);
    event[10] = kind;
    range(memory, done, 4)?.copy_from_slice(&1_u32.to_le_bytes());
    Ok(0)
}

/// How long until a subscription is ready. The standard streams always are.
fn wait(subscription: &[u8]) -> Option<Duration> {
    let time = Duration::from_nanos(u64::from_le_bytes(field(subscription, 24)));
    let (is_clock, is_absolute) = (subscription[8] == 0, subscription[40] & 1 != 0);
    match (is_clock, is_absolute, subscription[16]) {
        (false, ..) => Some(Duration::ZERO),
        (true, false, _) => Some(time),
        (true, true, 0) => Some(time.saturating_sub(SystemTime::UNIX_EPOCH.elapsed().ok()?)),
        (true, true, _) => Some(time.saturating_sub(monotonic())),
    }
}

/// The guests' monotonic clock. All instances share it, so that a sleep can be measured by it.
pub(crate) struct Monotonic;

fn monotonic() -> Duration {
    static START: std::sync::LazyLock<Instant> = std::sync::LazyLock::new(Instant::now);
    // Go takes a clock that reads zero for a broken one.
    START.elapsed() + Duration::from_secs(1)
}

impl wasmtime_wasi::HostMonotonicClock for Monotonic {
    fn resolution(&self) -> u64 {
        1
    }

    fn now(&self) -> u64 {
        monotonic().as_nanos() as u64
    }
}
