//! A core module: frames are copied into its memory, and its reply is read where it lies.

use std::ops::Range;

use wasmill_abi::Op;
use wasmtime::{Caller, InstancePre, Linker, Memory, Module, Result, Store, TypedFunc, format_err};

use crate::host::{Host, memory, range};
use crate::reply::BREACH;
use crate::stop::Stop;
use crate::{LoadError, escape_controls};

const REQUIRED: [&str; 4] = ["wasmill_manifest", "wasmill_buffer", "wasmill_call", "memory"];
const SMALLEST_BUFFER: usize = 1 << 12;

pub(super) fn link(module: &Module) -> Result<InstancePre<Host>, LoadError> {
    let missing = REQUIRED.iter().find(|name| module.get_export(name).is_none());
    if let Some(missing) = missing.filter(|_| !super::command::is_core_command(module)) {
        return Err(LoadError::Abi(format!(
            "is Wasm that does not export `{missing}`; build it with a Wasmill SDK (`wasmill new` \
             writes such a project), or as a WASI command"
        )));
    }
    let mut linker = Linker::new(module.engine());
    super::wasi_p1::link(&mut linker)
        .and_then(|()| link_host(&mut linker))
        .map_err(LoadError::invalid)?;
    linker.instantiate_pre(module).map_err(|error| {
        let error = escape_controls(&format!("{error:#}")).into_owned();
        LoadError::Abi(format!("needs more than WASI preview 1 and `wasmill`: {error}"))
    })
}

fn link_host(linker: &mut Linker<Host>) -> Result<()> {
    linker.func_wrap("wasmill", "log", |mut caller: Caller<'_, Host>, level: u32, ptr, len| {
        let (memory, host) = memory(&mut caller)?;
        host.log_line(level, range(memory, ptr, len)?);
        Ok(())
    })?;
    let state = |mut caller: Caller<'_, Host>, ptr, len, out, room: u32| {
        let (memory, host) = memory(&mut caller)?;
        if len > 0 {
            host.ask_state(range(memory, ptr, len)?)?;
        }
        let answer = &host.states.answer;
        if let Some(out) = range(memory, out, room)?.get_mut(..answer.len()) {
            out.copy_from_slice(answer);
        }
        Ok(answer.len() as u32)
    };
    linker.func_wrap("wasmill", "state", state)?;
    let fail = |mut caller: Caller<'_, Host>, ptr, len| -> Result<()> {
        Err(Stop::failed(range(memory(&mut caller)?.0, ptr, len)?).into())
    };
    linker.func_wrap("wasmill", "fail", fail).map(drop)
}

pub(crate) struct Exports {
    memory: Memory,
    manifest: TypedFunc<(), u64>,
    buffer: TypedFunc<u32, u32>,
    call: TypedFunc<(u32, u32, u32), u64>,
    cursor: Option<u32>,
    input: Range<usize>,
    reply: Range<usize>,
}

impl Exports {
    pub fn new(pre: &InstancePre<Host>, store: &mut Store<Host>) -> Result<Self> {
        let instance = pre.instantiate(&mut *store)?;
        macro_rules! export {
            ($name:literal) => {{
                let wrong = |_| format_err!("its export `{}` has the wrong type", $name);
                instance.get_typed_func(&mut *store, $name).map_err(wrong)?
            }};
        }
        if instance.get_export(&mut *store, "_initialize").is_some() {
            let initialize: TypedFunc<(), ()> = export!("_initialize");
            initialize.call(&mut *store, ())?;
        }
        let mut cursor = None;
        if instance.get_export(&mut *store, "wasmill_cursor").is_some() {
            let address: TypedFunc<(), u32> = export!("wasmill_cursor");
            cursor = Some(address.call(&mut *store, ())?);
        }
        let memory = instance.get_memory(&mut *store, "memory");
        Ok(Exports {
            memory: memory.ok_or_else(|| format_err!("its export `memory` is not a memory"))?,
            manifest: export!("wasmill_manifest"),
            buffer: export!("wasmill_buffer"),
            call: export!("wasmill_call"),
            cursor,
            input: 0..0,
            reply: 0..0,
        })
    }

    pub fn manifest(&mut self, store: &mut Store<Host>) -> Result<()> {
        let span = self.manifest.call(&mut *store, ())?;
        self.reply = self.locate(store, span)?;
        Ok(())
    }

    /// One copy in and one call.
    pub fn call(
        &mut self,
        store: &mut Store<Host>,
        function: u32,
        op: Op,
        input: &[u8],
    ) -> Result<()> {
        if input.len() > self.input.len() {
            let len = u32::try_from(SMALLEST_BUFFER.max(input.len() + input.len() / 4))
                .map_err(|_| Stop::Memory(store.data().memory_limit))?;
            let ptr = self.buffer.call(&mut *store, len)?;
            self.input = self.locate(store, u64::from(ptr) << 32 | u64::from(len))?;
        }
        // Memory never shrinks, so a buffer that was inside it still is.
        self.memory.data_mut(&mut *store)[self.input.start..][..input.len()].copy_from_slice(input);
        let span = self.call.call(&mut *store, (function, op as u32, input.len() as u32))?;
        self.reply = self.locate(store, span)?;
        Ok(())
    }

    pub fn reply<'a>(&self, store: &'a Store<Host>) -> &'a [u8] {
        &self.memory.data(store)[self.reply.clone()]
    }

    pub fn cursor(&self, store: &Store<Host>) -> Option<usize> {
        let bytes = self.memory.data(store).get(self.cursor? as usize..)?;
        Some(u32::from_le_bytes(*bytes.first_chunk()?) as usize)
    }

    /// The bytes that a guest names by pointer (high half) and length (low half).
    fn locate(&self, store: &mut Store<Host>, span: u64) -> Result<Range<usize>> {
        let (ptr, len) = ((span >> 32) as u32, span as u32);
        range(self.memory.data_mut(store), ptr, len)
            .map_err(|why| format_err!("{BREACH}: {why}"))?;
        Ok(ptr as usize..ptr as usize + len as usize)
    }
}
