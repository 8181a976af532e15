//! One function of one step, behind as many instances as its faults use up.

mod fallback;

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fallback::Fallback;
use wasmill_abi::{Frames, FunctionInfo, Op, Parts, Tag};

use crate::batch_sizer::{BatchSizer, time_for};
use crate::growth::LARGE_CALL;
use crate::instance::Instance;
use crate::log::SharedLog;
use crate::recent::Recent;
use crate::{
    CommandConfig, Contract, Failure, Fault, Logger, Module, NamedStates, NoStates, Reply, Request,
    Sample, Secrets, Variables,
};

/// The time that a call of several records gets. Passing it blames nobody.
const BATCH_DEADLINE: Duration = Duration::from_millis(250);

/// What a function is opened with.
#[derive(Clone)]
pub struct Setup {
    /// The function's name in the manifest.
    pub function: String,
    /// The step's config, as JSON.
    pub config: String,
    /// The largest record that it may emit.
    pub max_record: usize,
    /// Where its log goes.
    pub logger: Logger,
    /// What its log and its faults must not show.
    pub secrets: Secrets,
}

/// What a function runs with: all that it takes to open it again.
pub struct Opened {
    /// Its module.
    pub module: Module,
    /// Its name in the manifest.
    pub name: String,
    /// The step's config, as JSON.
    pub config: String,
    /// The variables that the config has read.
    pub variables: Variables,
    /// The largest record that it may emit.
    pub max_record: usize,
}

impl Opened {
    /// The function's entry in the manifest.
    pub fn info(&self) -> &FunctionInfo {
        self.module.function(&self.name).expect("a function is opened from its module")
    }
}

/// An opened function. It must be used on a thread with [`crate::Limits::THREAD_STACK`] of stack.
///
/// A call is a transaction: the caller changes nothing until it has a [`Reply`]. After
/// [`Failure::Retry`] the caller offers the same records again, and the budget leads it through
/// them until the one at fault is alone.
pub struct Function {
    opened: Arc<Opened>,
    index: usize,
    contract: Contract,
    open_frames: Vec<u8>,
    log: SharedLog,
    instance: Option<Instance>,
    /// Whether `instance` has seen no record.
    fresh: bool,
    calls: usize,
    /// Whether a call since the last trim had a large record.
    had_large_call: bool,
    /// Whether a fold has deferred the last call, and wants the next as a `SCAN`.
    wants_scan: bool,
    mixes_records: bool,
    sizer: BatchSizer,
    recent: Recent,
    time_in_guest: Duration,
    fallback: Option<Box<Fallback>>,
    fell_back: Option<(u32, Fault)>,
}

impl Function {
    /// Starts an instance and runs the function's `open` hook.
    pub fn open(module: &Module, setup: Setup) -> Result<Self, Fault> {
        let functions = &module.manifest().functions;
        let Some(index) = functions.iter().position(|info| info.name == setup.function) else {
            return Err(Fault::new(format!("the module has no function `{}`", setup.function)));
        };
        // A test sees all of the log, however fast it runs.
        let log = match module.conditions.logger.clone() {
            Some(logger) if module.limits.log_rate > 0 => {
                SharedLog::new(logger, u32::MAX, Secrets::default())
            }
            _ => SharedLog::new(setup.logger, module.limits.log_rate, setup.secrets.clone()),
        };
        let opened = Opened {
            module: module.clone(),
            name: setup.function,
            config: setup.config,
            variables: setup.secrets.variables,
            max_record: setup.max_record,
        };
        let mut function = Function::unopened(Arc::new(opened), index, log);
        if module.is_command() {
            function.try_command()?;
        } else {
            function.instance = Some(function.start()?);
        }
        Ok(function)
    }

    fn unopened(opened: Arc<Opened>, index: usize, log: SharedLog) -> Self {
        let (module, mut open_frames) = (&opened.module, Vec::new());
        Parts::new(Tag::CONFIG, opened.config.as_bytes()).write(&mut open_frames);
        let limit = i64::try_from(module.limits.max_output).unwrap_or(i64::MAX).to_le_bytes();
        Parts::new(Tag::REPLY_LIMIT, &limit).write(&mut open_frames);
        for (name, bytes) in &module.files {
            Parts::new(Tag::FILE, bytes).with_key(name.as_bytes()).write(&mut open_frames);
        }
        Function {
            index,
            contract: Contract::new(opened.info(), &module.limits, opened.max_record),
            open_frames,
            log,
            instance: None,
            fresh: true,
            calls: 0,
            had_large_call: false,
            wants_scan: false,
            mixes_records: false,
            sizer: BatchSizer::new(module.conditions.batch),
            recent: Recent::default(),
            time_in_guest: Duration::ZERO,
            fallback: None,
            fell_back: None,
            opened,
        }
    }

    /// Runs a command with no input, which shows whether it can run at all and what a start costs.
    fn try_command(&mut self) -> Result<(), Fault> {
        let Opened { module, config, variables, .. } = &*self.opened;
        let (mut instance, began) = (self.start()?, Instant::now());
        self.log.lock().set_opening(true);
        let ran = instance.call(0, Op::Apply, &[], &mut NoStates).map(drop);
        self.log.lock().set_opening(false);
        ran.map_err(|trap| variables.conceal_fault(trap.at_start(&module.limits)))?;
        let per_record = CommandConfig::parse(config.as_bytes()).map_err(Fault::new)?.per_record;
        let batch = if per_record { Some(NonZeroUsize::MIN) } else { module.conditions.batch };
        self.sizer = BatchSizer::new(batch).for_command(began.elapsed());
        self.mixes_records = !per_record;
        Ok(())
    }

    fn start(&self) -> Result<Instance, Fault> {
        self.log.lock().set_opening(true);
        let started = self.start_instance();
        self.log.lock().set_opening(false);
        started.map_err(|fault| self.opened.variables.conceal_fault(fault))
    }

    fn start_instance(&self) -> Result<Instance, Fault> {
        let Module { code, limits, conditions, .. } = &self.opened.module;
        let mut instance = Instance::start(&code.linked, limits, conditions, self.log.clone())?;
        let reply = instance.call(self.index as u32, Op::Open, &self.open_frames, &mut NoStates);
        let reply = reply.map_err(|trap| trap.at_start(limits))?;
        if let Some(error) = Frames::new(reply).find(|frame| frame.tag() == Tag::ERROR) {
            return Err(Fault::from_guest(error));
        }
        instance.note_opened();
        Ok(instance)
    }

    /// The function's entry in the manifest.
    pub fn info(&self) -> &FunctionInfo {
        &self.opened.module.manifest().functions[self.index]
    }

    /// The module that it belongs to.
    pub fn module(&self) -> &Module {
        &self.opened.module
    }

    /// What it runs with.
    pub fn opened(&self) -> &Arc<Opened> {
        &self.opened
    }

    /// The most records that the next call may have.
    pub fn budget(&self) -> usize {
        self.sizer.budget()
    }

    /// Whether it is a command that gets many records to a start. Which of them an output comes
    /// from is then unknown, and the one that it answers means nothing.
    pub fn mixes_records(&self) -> bool {
        self.mixes_records
    }

    /// Whether the last call was a fold's, and was deferred.
    pub(crate) fn wants_scan(&self) -> bool {
        self.wants_scan
    }

    /// A few of the records that it handled last.
    pub fn recent(&self) -> impl Iterator<Item = &Sample> {
        self.recent.0.iter()
    }

    /// The time spent in calls since this was last asked.
    pub fn take_time_in_guest(&mut self) -> Duration {
        std::mem::take(&mut self.time_in_guest)
    }

    /// Drops an instance that large records have made grow, if too many others have grown too.
    pub fn trim(&mut self) {
        if std::mem::take(&mut self.had_large_call) {
            self.instance.take_if(|instance| !instance.may_keep_memory());
        }
    }

    /// Calls the function and checks its reply.
    pub fn call(&mut self, request: Request<'_>) -> Result<Reply<'_>, Failure> {
        self.call_with(request, &mut NoStates)
    }

    /// The same for a function that has named states.
    pub fn call_with(
        &mut self,
        request: Request<'_>,
        states: &mut dyn NamedStates,
    ) -> Result<Reply<'_>, Failure> {
        let Request { op, frames, slots, records, longest_key, large_states } = request;
        let scans = std::mem::take(&mut self.wants_scan) && op == Op::Apply;
        let op = if scans { Op::Scan } else { op };
        self.calls += 1;
        self.had_large_call |= frames.len() >= LARGE_CALL;
        let module = &self.opened.module;
        let wants_fresh = module.is_command() || self.calls <= module.conditions.fresh_instances;
        self.instance.take_if(|_| wants_fresh && !self.fresh);
        // A used instance steps aside for a trial, and saves starting another after it.
        let on_trial = records == 1 && self.sizer.on_trial();
        let bystander = self.instance.take_if(|_| on_trial && !self.fresh);
        let (mut instance, fresh) = match self.instance.take() {
            Some(instance) => (instance, self.fresh),
            None => (self.start().map_err(|fault| self.excuse(Failure::Broken(fault)))?, true),
        };
        self.fresh = false;

        let limits = &self.opened.module.limits;
        let batch_deadline = BATCH_DEADLINE + 4 * time_for(large_states);
        let timeout =
            if records == 1 { limits.timeout } else { limits.timeout.min(batch_deadline) };
        let start = Instant::now();
        instance.allow(start, timeout + self.sizer.allowance());
        let returned = instance.call(self.index as u32, op, frames, states);
        let took = start.elapsed();
        self.time_in_guest += took;

        let guilty = records == 1 && fresh;
        let (fault, at, out_of_time) = match returned {
            Ok(frames) if self.contract.is_deferred_fold(op, frames) => {
                (self.instance, self.wants_scan) = (Some(instance), true);
                return Err(Failure::Retry);
            }
            Ok(frames) => match self
                .contract
                .check(op, slots, frames)
                .and_then(|reply| self.contract.check_growth(reply, longest_key))
            {
                Ok(reply @ Reply { count, plain, bare_numbers, .. }) => {
                    if let Some(fault) = self.fatal_error(reply) {
                        return Err(self.excuse(Failure::Blamed(fault)));
                    }
                    self.sizer.succeeded(records, took, frames.len(), large_states);
                    let frames = self.instance.insert(instance).reply();
                    let reply = Reply { frames, count, plain, bare_numbers };
                    self.recent.note(&request, reply);
                    return Ok(reply);
                }
                Err(violation) => (Some(Fault::new(violation.message)), violation.input, false),
            },
            Err(trap) => {
                (guilty.then(|| trap.on_record(limits)), instance.cursor(), trap.is_deadline())
            }
        };
        self.instance = bystander;
        if let Some(fault) = fault.filter(|_| guilty) {
            self.sizer.passed(1);
            return Err(self.excuse(Failure::Blamed(fault)));
        }
        let at = at.filter(|_| !self.mixes_records);
        self.sizer.failed(records, at.and_then(|at| slots.get(at)?.ordinal()), out_of_time);
        Err(Failure::Retry)
    }
}
