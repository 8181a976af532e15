//! One instance of a module, in a store of its own. Drop it after any trap.

use std::sync::Arc;
use std::time::{Duration, Instant};

use wasmill_abi::Op;
use wasmtime::{Store, UpdateDeadline};

use crate::binding::{Binding, Linked};
use crate::growth::Growth;
use crate::host::Host;
use crate::log::SharedLog;
use crate::runtime::Runtime;
use crate::stop::Stop;
use crate::symbols::Symbols;
use crate::trap::Trapped;
use crate::{Conditions, Fault, Limits, NamedStates};

pub(crate) struct Instance {
    store: Store<Host>,
    runtime: Arc<Runtime>,
    symbols: Arc<Symbols>,
    binding: Binding,
    /// The size of its memory once it was open.
    initial_memory: usize,
    growth: Growth,
}

impl Instance {
    /// Instantiates and initializes. The start-up deadline holds until [`Self::allow`] sets another.
    pub fn start(
        linked: &Linked,
        limits: &Limits,
        conditions: &Conditions,
        log: SharedLog,
    ) -> Result<Self, Fault> {
        let (runtime, symbols) = (linked.runtime.clone(), linked.symbols.clone());
        let host = Host::new(limits.memory, log, conditions.simulation.clone());
        let mut store = Store::new(&runtime.engine, host);
        store.limiter(|host| host);
        let profile = conditions.profile.clone();
        store.epoch_deadline_callback(move |store| {
            profile.iter().for_each(|profile| profile.sample(&store));
            match Instant::now() < store.data().deadline {
                true => Ok(UpdateDeadline::Continue(1)),
                false => Err(Stop::Deadline.into()),
            }
        });
        allow(&mut store, Instant::now(), limits.open_timeout);
        let _ticking = linked.runtime.ticker.enter();
        match linked.enter(&mut store, limits) {
            Ok(binding) => {
                let growth = Growth::default();
                Ok(Instance { store, runtime, symbols, binding, initial_memory: 0, growth })
            }
            Err(error) => Err(Trapped::new(error, store.data(), &symbols).at_start(limits)),
        }
    }

    /// Gives the next call until `timeout` after `now`.
    pub fn allow(&mut self, now: Instant, timeout: Duration) {
        allow(&mut self.store, now, timeout);
    }

    pub fn manifest(&mut self) -> Result<&[u8], Trapped> {
        self.run(Binding::manifest)
    }

    /// Returns the reply.
    pub fn call(
        &mut self,
        function: u32,
        op: Op,
        input: &[u8],
        states: &mut dyn NamedStates,
    ) -> Result<&[u8], Trapped> {
        self.run(|binding, store| {
            // SAFETY: the loan ends below. After a panic, the caller drops this instance.
            unsafe { store.data_mut().states.lend(states) };
            let called = binding.call(store, function, op, input);
            store.data_mut().states.take_back();
            called
        })
    }

    fn run(
        &mut self,
        call: impl FnOnce(&mut Binding, &mut Store<Host>) -> wasmtime::Result<()>,
    ) -> Result<&[u8], Trapped> {
        let _ticking = self.runtime.ticker.enter();
        match call(&mut self.binding, &mut self.store) {
            Ok(()) => Ok(self.reply()),
            Err(error) => Err(Trapped::new(error, self.store.data(), &self.symbols)),
        }
    }

    /// Takes its present memory for what it needs, whatever its input.
    pub fn note_opened(&mut self) {
        self.initial_memory = self.store.data().memory;
    }

    /// Whether it may keep the memory that it has gained since.
    pub fn may_keep_memory(&mut self) -> bool {
        self.growth.may_keep(self.initial_memory, self.store.data().memory)
    }

    /// What the last call returned.
    pub fn reply(&self) -> &[u8] {
        self.binding.reply(&self.store)
    }

    /// The input frame that the guest says it was at.
    pub fn cursor(&self) -> Option<usize> {
        self.binding.cursor(&self.store)
    }
}

fn allow(store: &mut Store<Host>, now: Instant, timeout: Duration) {
    const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
    let host = store.data_mut();
    host.deadline = now + timeout.min(YEAR);
    host.log.lock().last_words.clear();
    host.clock.0.iter().for_each(|simulation| simulation.begin_call());
    store.set_epoch_deadline(1);
}
