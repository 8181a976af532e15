//! What the host keeps beside an instance.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use wasmill_abi::Level;
use wasmtime::{Caller, Extern, ResourceLimiter, Result, format_err};
use wasmtime_wasi::p1::WasiP1Ctx;

use crate::log::SharedLog;
use crate::states::LentStates;
use crate::stdio::Stdio;
use crate::stop::{MAX_TABLE_ELEMENTS, Stop};
use crate::wasi::{self, Clock};
use crate::{Simulation, Size};

pub(crate) struct Host {
    pub wasi: WasiP1Ctx,
    pub clock: Clock,
    /// When each of a component's timers is due on the monotonic clock, by its handle.
    pub alarms: HashMap<u32, Duration>,
    pub deadline: Instant,
    pub log: SharedLog,
    /// A WASI command's standard input and output.
    pub stdio: Option<Stdio>,
    pub states: LentStates,
    pub memory_limit: usize,
    /// The size of all its linear memories and its GC heap.
    pub memory: usize,
    table_elements: usize,
}

impl Host {
    pub fn new(memory_limit: usize, log: SharedLog, simulation: Option<Arc<Simulation>>) -> Self {
        let clock = Clock(simulation);
        Host {
            wasi: wasi::context(&clock, &log),
            clock,
            alarms: HashMap::new(),
            deadline: Instant::now(),
            log,
            stdio: None,
            states: LentStates::default(),
            memory_limit,
            memory: 0,
            table_elements: 0,
        }
    }

    /// The guest called `state`.
    pub fn ask_state(&mut self, request: &[u8]) -> Result<()> {
        self.states.ask(request).map_err(|why| Stop::Failed(why).into())
    }

    /// The guest called `log`.
    pub fn log_line(&self, level: u32, text: &[u8]) {
        let level = [Level::Debug, Level::Info, Level::Warn, Level::Error][level.min(3) as usize];
        self.log.lock().line(level, text);
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.log.lock().flush();
    }
}

// A refusal traps. A guest that could turn it into an error would blame whichever record came
// when its leak ran out.
impl ResourceLimiter for Host {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        own: Option<usize>,
    ) -> Result<bool> {
        let total = self.memory.saturating_add(desired.saturating_sub(current));
        let limit = self.memory_limit;
        match own {
            _ if total > limit => Err(Stop::Memory(limit).into()),
            Some(own) if desired > own => {
                Err(Stop::Failed(format!("it outgrew its own memory maximum of {}", Size(own)))
                    .into())
            }
            // Only now, since a GC heap that may not grow is collected and used on.
            _ => {
                self.memory = total;
                Ok(true)
            }
        }
    }

    fn memory_grow_failed(&mut self, error: wasmtime::Error) -> Result<()> {
        Err(error)
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        self.table_elements = self.table_elements.saturating_add(desired.saturating_sub(current));
        if self.table_elements > MAX_TABLE_ELEMENTS { Err(Stop::Table.into()) } else { Ok(true) }
    }

    fn instances(&self) -> usize {
        256
    }

    fn tables(&self) -> usize {
        16
    }

    fn memories(&self) -> usize {
        4
    }
}

/// The calling guest's memory, beside the host's own data.
pub(crate) fn memory<'a>(caller: &'a mut Caller<'_, Host>) -> Result<(&'a mut [u8], &'a mut Host)> {
    match caller.get_export("memory") {
        Some(Extern::Memory(memory)) => Ok(memory.data_and_store_mut(caller)),
        _ => Err(format_err!("it exports no memory")),
    }
}

/// `len` bytes of a guest's memory from `ptr`.
pub(crate) fn range(memory: &mut [u8], ptr: u32, len: u32) -> Result<&mut [u8]> {
    let bytes = memory.get_mut(ptr as usize..).and_then(|rest| rest.get_mut(..len as usize));
    bytes.ok_or_else(|| format_err!("it pointed outside its memory ({len} bytes at {ptr:#x})"))
}
