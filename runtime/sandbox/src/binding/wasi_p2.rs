//! WASI 0.2, with the calls that could block or print replaced.

use std::time::Duration;

use wasmtime::component::{HasSelf, Linker, Resource};
use wasmtime::{Result, format_err};
use wasmtime_wasi::clocks::WasiClocksView;
use wasmtime_wasi::p2::DynPollable;
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock;
use wasmtime_wasi::p2::bindings::sync::io::poll;
use wasmtime_wasi::{WasiCtxView, WasiView};

use crate::host::Host;

pub(crate) fn link(linker: &mut Linker<Host>) -> Result<()> {
    wasmtime_wasi::p2::add_to_linker_sync(linker)?;
    linker.allow_shadowing(true);
    monotonic_clock::add_to_linker::<_, HasSelf<Host>>(linker, |host| host)?;
    poll::add_to_linker::<_, HasSelf<Host>>(linker, |host| host)
}

impl WasiView for Host {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        self.wasi.ctx()
    }
}

impl monotonic_clock::Host for Host {
    fn now(&mut self) -> Result<u64> {
        monotonic_clock::Host::now(&mut self.clocks())
    }

    fn resolution(&mut self) -> Result<u64> {
        monotonic_clock::Host::resolution(&mut self.clocks())
    }

    fn subscribe_instant(&mut self, when: u64) -> Result<Resource<DynPollable>> {
        let alarm = self.clocks().subscribe_duration(0)?;
        self.alarms.insert(alarm.rep(), Duration::from_nanos(when));
        Ok(alarm)
    }

    fn subscribe_duration(&mut self, nanos: u64) -> Result<Resource<DynPollable>> {
        let when = self.now()?.saturating_add(nanos);
        self.subscribe_instant(when)
    }
}

impl Host {
    /// How long until `pollable` is ready. With no files or sockets, all but an alarm always are.
    fn wait(&self, pollable: &Resource<DynPollable>, now: Duration) -> Duration {
        self.alarms.get(&pollable.rep()).map_or(Duration::ZERO, |due| due.saturating_sub(now))
    }
}

impl poll::Host for Host {
    fn poll(&mut self, pollables: Vec<Resource<DynPollable>>) -> Result<Vec<u32>> {
        let now = self.clock.monotonic();
        let waits: Vec<_> = pollables.iter().map(|pollable| self.wait(pollable, now)).collect();
        let shortest = *waits.iter().min().ok_or_else(|| format_err!("it polled an empty list"))?;
        self.clock.sleep(shortest, &mut self.deadline)?;
        Ok((0..).zip(waits).filter(|(_, wait)| *wait == shortest).map(|(n, _)| n).collect())
    }
}

impl poll::HostPollable for Host {
    fn ready(&mut self, pollable: Resource<DynPollable>) -> Result<bool> {
        Ok(self.wait(&pollable, self.clock.monotonic()).is_zero())
    }

    fn block(&mut self, pollable: Resource<DynPollable>) -> Result<()> {
        poll::Host::poll(self, vec![pollable]).map(drop)
    }

    fn drop(&mut self, pollable: Resource<DynPollable>) -> Result<()> {
        self.alarms.remove(&pollable.rep());
        poll::HostPollable::drop(self.ctx().table, pollable)
    }
}
