//! Runs a recorded call again.

use std::sync::Arc;

use wasmill_abi::{Frame, Frames, FunctionInfo, Kind, Op, Parts, Tag};
use wasmill_sandbox::{
    Conditions, Fault, Function, Loader, Module, Secrets, Setup, Simulation, Variables, check_value,
};

use crate::operator::{call_on, logger, migrate};
use crate::replay::Replay;
use crate::state::entry::{SCOPE_ATTR, number};
use crate::state::named::{self, NamedEntry};
use crate::state::{Backend, Store};

/// How a replay went.
pub struct ReplayOutcome {
    /// The function as it ran.
    pub function: FunctionInfo,
    /// The operation.
    pub op: Op,
    /// The call, cut down to the one record or timer, and the state that it met.
    pub frames: Vec<u8>,
    /// The [entries](NamedEntry) of the named states that it met.
    pub states: Vec<u8>,
    /// Those that it left.
    pub states_after: Vec<u8>,
    /// The reply, or why there was none.
    pub reply: Result<Vec<u8>, Fault>,
    /// What the config has read from this process's environment.
    pub variables: Variables,
}

impl Replay {
    /// Loads the module in the file.
    pub fn load(&self, loader: &Loader) -> Result<Module, String> {
        let recorded = &self.module;
        let module = loader.load(recorded.wasm.0.clone(), recorded.limits.clone());
        let module = module.map_err(|error| format!("has a module that {error}"))?;
        if module.hash() != recorded.sha256 {
            return Err("is damaged: its module does not have the recorded hash".into());
        }
        let files = recorded.files.iter();
        Ok(files.fold(module, |module, (name, file)| module.with_file(name, &*file.0)))
    }

    /// Runs the call on `recorded`, which [`Self::load`] gave, or on `fixed` in its place.
    pub fn run(&self, recorded: &Module, fixed: Option<&Module>) -> Result<ReplayOutcome, String> {
        let mut function = self.open(recorded)?;
        let mut recorded_frames = Frames::new(&self.frames.0);
        let (mut states, mut frames, mut count) = (Vec::new(), Vec::new(), 0);
        for frame in &mut recorded_frames {
            let is_named = NamedEntry::parse(frame).is_some();
            if is_named { &mut states } else { &mut frames }.extend_from_slice(frame.bytes());
            count += usize::from(!is_named);
        }
        let whole =
            (1..=wasmill_abi::MAX_FRAMES).contains(&count) && recorded_frames.rest().is_empty();
        let op = Op::from_code(self.op).filter(|_| whole);
        let op = op.ok_or("the file is damaged: its call cannot be read")?;
        if let (Kind::Reduce | Kind::Aggregate, Op::Apply) = (function.info().kind, op) {
            let mut store = store_of(&states, &function)?;
            frames = narrow(&mut store, &mut function, &frames);
            states = states_of(&store, &frames)?;
        }
        if let Some(fixed) = fixed {
            let was = function.info().clone();
            function = self.open(&recorded.with_code_of(fixed))?;
            let conceal =
                |function: &Function, why: String| function.opened().variables.conceal(&why);
            frames = hand_over(&was, &mut function, op, &frames)
                .map_err(|why| conceal(&function, why))?;
            states = hand_over(&was, &mut function, Op::Apply, &states)
                .map_err(|why| conceal(&function, why))?;
        }
        let (variables, mut store) =
            (function.opened().variables.clone(), store_of(&states, &function)?);
        let states = states_of(&store, &frames)?;
        let reply = call_on(&mut store, &mut function, op, &frames)
            .map_err(|fault| variables.conceal_fault(fault));
        let (function, states_after) = (function.info().clone(), states_of(&store, &frames)?);
        Ok(ReplayOutcome { function, op, frames, states, states_after, reply, variables })
    }

    fn open(&self, module: &Module) -> Result<Function, String> {
        let clock = Arc::new(Simulation::default());
        clock.set(self.time);
        let module = module.under(Conditions { simulation: Some(clock), ..Conditions::default() });
        let mut config = self.config.clone();
        let variables = Variables::expand_config(&mut config).map_err(|error| {
            format!(
                "the step's config cannot be filled in: {error}\n\
                 help: a replay file has no variable's value; set it as the job had it"
            )
        })?;
        let setup = Setup {
            function: self.function.clone(),
            config: serde_json::Value::from(config).to_string(),
            max_record: self.max_record,
            logger: logger(wasmill_sandbox::escape_controls(&self.step).into()),
            secrets: Secrets { variables, records: false },
        };
        Function::open(&module, setup)
            .map_err(|fault| format!("the function did not open: {fault}"))
    }
}

fn store_of(entries: &[u8], function: &Function) -> Result<Store, String> {
    let mut store = Store::new(Backend::default());
    for entry in Frames::new(entries) {
        named::restore(&mut store, entry, &function.info().states, None)
            .map_err(|error| format!("the file is damaged: {error}"))?;
    }
    Ok(store)
}

/// The entries that the one run in `call` can reach.
fn states_of(store: &Store, call: &[u8]) -> Result<Vec<u8>, String> {
    let Some(first) = Frames::new(call).find(|frame| frame.key().is_some()) else {
        return Ok(Vec::new());
    };
    let merges = Frames::new(call).filter(|frame| frame.tag() == Tag::MERGE);
    let scopes = [first].into_iter().chain(merges).map(|frame| number(frame, SCOPE_ATTR));
    let exported = named::export(store, first.key().unwrap_or_default(), scopes, usize::MAX);
    exported.map(Option::unwrap_or_default).map_err(|error| error.to_string())
}

/// A fold's call has the runs that led up to the failure. This finds the state just before it.
fn narrow(store: &mut Store, function: &mut Function, frames: &[u8]) -> Vec<u8> {
    let record = Frames::new(frames).last().map(|frame| frame.bytes());
    let is_last_of_run = |next: Option<&Frame<'_>>| next.is_none_or(|n| n.tag() == Tag::STATE);
    let (mut head, mut state, mut call) = (Parts::new(Tag::STATE, &[]), None, Vec::new());
    let mut frames = Frames::new(frames).peekable();
    while let Some(frame) = frames.next() {
        if frame.tag() == Tag::STATE {
            (head, state) = (frame.into(), frame.value().map(Vec::from));
            continue;
        }
        call.clear();
        Parts { value: state.as_deref(), ..head }.write(&mut call);
        call.extend_from_slice(frame.bytes());
        let is_suspect = Some(frame.bytes()) == record && is_last_of_run(frames.peek());
        match call_on(store, function, Op::Apply, &call) {
            Ok(reply) => state = Frame::parse(&reply).and_then(|new| new.value().map(Vec::from)),
            Err(_) if is_suspect || frame.tag() == Tag::MERGE => break,
            Err(_) => {}
        }
    }
    call
}

/// The call as the fixed function takes it, with its state migrated as a swap would.
fn hand_over(
    was: &FunctionInfo,
    function: &mut Function,
    op: Op,
    frames: &[u8],
) -> Result<Vec<u8>, String> {
    let is = function.info().clone();
    let (name, from, to) = (&is.name, was.state_version, is.state_version);
    let fits = |frame: Frame<'_>| frame.value().is_none_or(|value| check_value(is.input, value));
    if is.kind != was.kind {
        return Err(format!("`{name}` was a {} function, and is now a {}", was.kind, is.kind));
    } else if op != Op::Result
        && !was.input.readable_as(is.input)
        && !Frames::new(frames).filter(Frame::is_record).all(fits)
    {
        return Err(format!("`{name}` read {}, and now reads {}", was.input, is.input));
    } else if from == to || was.state_type().is_none() {
        return Ok(frames.to_vec());
    } else if !is.migrates_from.contains(&from) {
        return Err(format!("`{name}` has state version {to}, with no migration from {from}"));
    }
    let mut migrated = Vec::new();
    for frame in Frames::new(frames) {
        let is_state = op == Op::Result || matches!(frame.tag(), Tag::STATE | Tag::MERGE);
        let mut one = Vec::new();
        Parts { tag: if is_state { Tag::STATE } else { frame.tag() }, ..frame.into() }
            .write(&mut one);
        let failed = |fault| format!("migrating from state version {from} to {to} failed: {fault}");
        let one = migrate(function, from, &one).map_err(failed)?;
        Frames::new(&one)
            .for_each(|new| Parts { tag: frame.tag(), ..new.into() }.write(&mut migrated));
    }
    Ok(migrated)
}
