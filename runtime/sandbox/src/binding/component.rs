//! A component of the world `wasmill:udf/functions`: frames go in and out as one `list<u8>`.

use wasmill_abi::Op;
use wasmtime::component::{Component, Func, InstancePre, Linker, TypedFunc};
use wasmtime::{Module, Result, Store, StoreContextMut, format_err};

use crate::host::Host;
use crate::libraries::import_name;
use crate::stop::Stop;
use crate::{Limits, LoadError, escape_controls};

/// A reply a little over `max_output` is still copied, and then refused like a core module's.
const COPY_SLACK: usize = 1 << 20;

type Call<'a> = TypedFunc<(u32, u32, &'a [u8]), (Vec<u8>,)>;

pub(super) fn link(
    component: &Component,
    libraries: &[Module],
) -> Result<InstancePre<Host>, LoadError> {
    let lacks = |name: &&str| component.get_export_index(None, *name).is_none();
    let missing = ["manifest", "call"].into_iter().find(lacks);
    if let Some(missing) = missing.filter(|_| !super::command::is_component_command(component)) {
        return Err(LoadError::Abi(format!(
            "is a component that does not export `{missing}`; build it for the world \
             `wasmill:udf/functions`, with a Wasmill SDK (`wasmill new` writes such a project)"
        )));
    }
    link_with_wasi(component, libraries, super::wasi_p2::link)
}

pub(crate) fn link_with_wasi(
    component: &Component,
    libraries: &[Module],
    link_wasi: fn(&mut Linker<Host>) -> Result<()>,
) -> Result<InstancePre<Host>, LoadError> {
    let mut linker = Linker::new(component.engine());
    link_wasi(&mut linker).and_then(|()| link_host(&mut linker)).map_err(LoadError::invalid)?;
    for (index, library) in libraries.iter().enumerate() {
        linker.root().module(&import_name(index), library).map_err(LoadError::invalid)?;
    }
    linker.instantiate_pre(component).map_err(|error| {
        let error = escape_controls(&format!("{error:#}")).into_owned();
        LoadError::Abi(format!("needs more than WASI 0.2 and `wasmill:udf/host@1`: {error}"))
    })
}

fn link_host(linker: &mut Linker<Host>) -> Result<()> {
    let mut host = linker.instance("wasmill:udf/host@1.1.0")?;
    host.func_wrap("log", |store: StoreContextMut<'_, Host>, (level, text): (u32, String)| {
        store.data().log_line(level, text.as_bytes());
        Ok(())
    })?;
    host.func_wrap("state", |mut store: StoreContextMut<'_, Host>, (request,): (Vec<u8>,)| {
        store.data_mut().ask_state(&request)?;
        Ok((std::mem::take(&mut store.data_mut().states.answer),))
    })?;
    host.func_wrap("fail", |_, (reason,): (String,)| -> Result<()> {
        Err(Stop::failed(reason.as_bytes()).into())
    })
}

pub(crate) struct Exports {
    manifest: TypedFunc<(), (String,)>,
    /// Untyped, since its type has the lifetime of one call's input.
    call: Func,
    /// A copy: the guest frees its own as the call returns.
    pub reply: Vec<u8>,
}

impl Exports {
    pub fn new(pre: &InstancePre<Host>, store: &mut Store<Host>, limits: &Limits) -> Result<Self> {
        store.set_hostcall_fuel(limits.max_output.saturating_add(COPY_SLACK));
        let instance = pre.instantiate(&mut *store)?;
        let wrong = |name| format_err!("its export `{name}` has the wrong type");
        let manifest = instance.get_typed_func(&mut *store, "manifest");
        let call: Result<Call<'_>> = instance.get_typed_func(&mut *store, "call");
        Ok(Exports {
            manifest: manifest.map_err(|_| wrong("manifest"))?,
            call: *call.map_err(|_| wrong("call"))?.func(),
            reply: Vec::new(),
        })
    }

    pub fn manifest(&mut self, store: &mut Store<Host>) -> Result<()> {
        self.reply = self.manifest.call(store, ())?.0.into_bytes();
        Ok(())
    }

    pub fn call(
        &mut self,
        store: &mut Store<Host>,
        function: u32,
        op: Op,
        input: &[u8],
    ) -> Result<()> {
        let call: Call<'_> = self.call.typed(&*store)?;
        (self.reply,) = call.call(store, (function, op as u32, input))?;
        Ok(())
    }
}
