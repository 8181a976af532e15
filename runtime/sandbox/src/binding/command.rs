//! A WASI command, which knows nothing of the ABI. An instance serves one call: it gets the records
//! as its whole standard input, and what it has printed when it exits is the reply. So no output is
//! left in a buffer of its own, and a start that fails has no effect.

use wasmill_abi::{Frames, Level, Op, Tag};
use wasmtime::component::{self, Component};
use wasmtime::{InstancePre, Module, Result, Store, TypedFunc, format_err};
use wasmtime_wasi::I32Exit;

use crate::host::Host;
use crate::lines::Lines;
use crate::stdio::Stdio;
use crate::stop::Stop;
use crate::{CommandConfig, Limits, wasi};

const MANIFEST: &str =
    r#"{"abi":1,"functions":[{"name":"main","kind":"flat_map","input":"text","output":"text"}]}"#;
const RUN_INTERFACE: &str = "wasi:cli/run@0.2.0";

pub(super) fn is_core_command(module: &Module) -> bool {
    module.get_export("_start").is_some() && module.get_export("wasmill_manifest").is_none()
}

pub(super) fn is_component_command(component: &Component) -> bool {
    let exports = |name| component.get_export_index(None, name).is_some();
    exports(RUN_INTERFACE) && !exports("manifest")
}

enum Main {
    Core(TypedFunc<(), ()>),
    Component(component::TypedFunc<(), (Result<(), ()>,)>),
}

pub(crate) struct Exports {
    main: Main,
    config: CommandConfig,
    stdio: Stdio,
    pub reply: Vec<u8>,
}

impl Exports {
    pub fn core(pre: &InstancePre<Host>, store: &mut Store<Host>, limits: &Limits) -> Result<Self> {
        let main = pre.instantiate(&mut *store)?.get_typed_func(store, "_start");
        let main = main.map_err(|_| format_err!("its export `_start` has the wrong type"))?;
        Ok(Exports::new(Main::Core(main), limits))
    }

    pub fn component(
        pre: &component::InstancePre<Host>,
        store: &mut Store<Host>,
        limits: &Limits,
    ) -> Result<Self> {
        let instance = pre.instantiate(&mut *store)?;
        let interface = instance.get_export_index(&mut *store, None, RUN_INTERFACE);
        let run = instance.get_export_index(&mut *store, interface.as_ref(), "run");
        let main = run.and_then(|run| instance.get_typed_func(store, run).ok());
        let main = main.ok_or_else(|| format_err!("its `wasi:cli/run` has the wrong type"))?;
        Ok(Exports::new(Main::Component(main), limits))
    }

    fn new(main: Main, limits: &Limits) -> Self {
        let (stdio, config) = (Stdio::new(limits.max_output), CommandConfig::default());
        Exports { main, config, stdio, reply: Vec::new() }
    }

    pub fn manifest(&mut self) {
        self.reply = MANIFEST.into();
    }

    /// An `APPLY` with no frames is a trial, which fails only if no input could fare better.
    pub fn call(&mut self, store: &mut Store<Host>, op: Op, frames: &[u8]) -> Result<()> {
        match op {
            Op::Open => self.open(store.data_mut(), frames),
            _ if frames.is_empty() => self.try_out(store),
            _ => self.apply(store, frames),
        }
    }

    fn open(&mut self, host: &mut Host, frames: &[u8]) -> Result<()> {
        for frame in Frames::new(frames) {
            match (frame.tag(), frame.value()) {
                (Tag::CONFIG, Some(json)) => {
                    self.config = CommandConfig::parse(json).map_err(Stop::Failed)?;
                }
                (Tag::FILE, _) => return Err(format_err!("a WASI command takes no `files`")),
                _ => {}
            }
        }
        host.wasi = wasi::command_context(&host.clock, &host.log, &self.config, &self.stdio);
        host.stdio = Some(self.stdio.clone());
        Ok(())
    }

    fn apply(&mut self, store: &mut Store<Host>, frames: &[u8]) -> Result<()> {
        let mut lines = Lines::new(frames);
        let given = lines.text.len();
        self.stdio.lock().feed(std::mem::take(&mut lines.text));
        let status = if lines.count > 0 { self.run(store)? } else { 0 };
        let pipes = self.stdio.lock();
        // Or the records that it never came to would vanish. One that has a start to itself may be
        // read as a single line, or with `per_record` be ignored.
        let unread = pipes.input.len();
        let is_ignored = self.config.per_record && unread == given && status == 0;
        if !pipes.saw_end && (lines.count > 1 || unread > 0 && !is_ignored) {
            return Err(format_err!("it ended before it had read all of its input"));
        }
        // "No match" is silent. Anything else may have given up at one record, with more read ahead.
        let is_silent = pipes.output.is_empty() && store.data().log.lock().last_words.is_empty();
        if status != 0 && lines.count > 1 && !is_silent {
            return Err(Stop::Exit(status).into());
        }
        self.reply = lines.reply(&pipes.output, pipes.max_output)?;
        Ok(())
    }

    fn try_out(&mut self, store: &mut Store<Host>) -> Result<()> {
        let outcome = self.run(store);
        let (pipes, mut log) = (self.stdio.lock(), store.data().log.lock());
        let Err(error) = outcome else {
            if !pipes.saw_end && !self.config.per_record {
                return Err(format_err!("it ends without reading its input"));
            } else if !pipes.output.is_empty() && !self.config.per_record {
                let warning = "it prints even with no input, and will do so for each batch";
                log.line(Level::Warn, warning.as_bytes());
            }
            return Ok(());
        };
        match error.downcast_ref() {
            _ if !pipes.saw_end => Err(error),
            Some(Stop::Deadline) => Err(error),
            // As grep does. Whether a record failed would depend on the others in its batch.
            Some(Stop::Exit(status)) if log.last_words.is_empty() => Err(format_err!(
                "it exits with status {status} when it has no input; if that means \"no match\", \
                 set `allow_exit = [{status}]`"
            )),
            _ => Ok(()),
        }
    }

    /// Returns its exit status, if that is allowed.
    fn run(&self, store: &mut Store<Host>) -> Result<i32> {
        let returned = match &self.main {
            Main::Core(main) => main.call(store, ()).map(|()| 0),
            Main::Component(main) => main.call(store, ()).map(|(it,)| i32::from(it.is_err())),
        };
        let (status, error) = match returned {
            Ok(status) => (status, Stop::Exit(status).into()),
            Err(error) => match (error.downcast_ref(), error.downcast_ref()) {
                (Some(&Stop::Exit(status)), _) => (status, error),
                (_, Some(&I32Exit(status))) => (status, Stop::Exit(status).into()),
                _ => return Err(error),
            },
        };
        if self.config.allows(status) { Ok(status) } else { Err(error) }
    }
}
