//! Runs a recorded call again.

use std::sync::Arc;

use wasmill_abi::{Frame, Frames, FunctionInfo, Kind, Op, Parts, Tag};
use wasmill_sandbox::{
    Conditions, Fault, Function, Loader, Module, Secrets, Setup, Simulation, Variables, check_value,
};

use crate::operator::{call_alone, logger, migrate};
use crate::replay::Replay;

/// How a replay went.
pub struct ReplayOutcome {
    /// The function as it ran.
    pub function: FunctionInfo,
    /// The operation.
    pub op: Op,
    /// The call, cut down to the one record or timer, and the state that it met.
    pub frames: Vec<u8>,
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
        let mut frames = Frames::new(&self.frames.0);
        let whole = frames.by_ref().take(wasmill_abi::MAX_FRAMES).count() > 0;
        let op = Op::from_code(self.op).filter(|_| whole && frames.rest().is_empty());
        let op = op.ok_or("the file is damaged: its call cannot be read")?;
        let mut frames = match (function.info().kind, op) {
            (Kind::Reduce | Kind::Aggregate, Op::Apply) => narrow(&mut function, &self.frames.0),
            _ => self.frames.0.clone(),
        };
        if let Some(fixed) = fixed {
            let was = function.info().clone();
            function = self.open(&recorded.with_code_of(fixed))?;
            frames = hand_over(&was, &mut function, op, &frames)
                .map_err(|why| function.opened().variables.conceal(&why))?;
        }
        let variables = function.opened().variables.clone();
        let reply =
            call_alone(&mut function, op, &frames).map_err(|fault| variables.conceal_fault(fault));
        Ok(ReplayOutcome { function: function.info().clone(), op, frames, reply, variables })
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

/// A fold's call has the runs that led up to the failure. This finds the state just before it.
fn narrow(function: &mut Function, frames: &[u8]) -> Vec<u8> {
    let record = Frames::new(frames).last().map(|frame| frame.bytes());
    let is_last_of_run = |next: Option<&Frame<'_>>| next.is_none_or(|n| n.tag() == Tag::STATE);
    let (mut key, mut state, mut call) = (None, None, Vec::new());
    let mut frames = Frames::new(frames).peekable();
    while let Some(frame) = frames.next() {
        if frame.tag() == Tag::STATE {
            (key, state) = (frame.key(), frame.value().map(Vec::from));
            continue;
        }
        call.clear();
        Parts { key, value: state.as_deref(), ..Parts::new(Tag::STATE, &[]) }.write(&mut call);
        call.extend_from_slice(frame.bytes());
        let is_suspect = Some(frame.bytes()) == record && is_last_of_run(frames.peek());
        match call_alone(function, Op::Apply, &call) {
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
