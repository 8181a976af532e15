//! Plays the user and the machine: starts a job, disturbs it, and starts it again until it has ended.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fastrand::Rng;
use wasmill_engine::clock::Clock;
use wasmill_engine::job::{CheckedJob, Control, Environment, PendingRequest, Start, Supervisor};
use wasmill_engine::{Error, Result};

use crate::account::Account;
use crate::change::{Kind, PendingChange, module_hash};
use crate::cluster::SimulatedCluster;
use crate::disk::SimulatedStorage;
use crate::faults::{Fault, Faults};
use crate::job::{CHECKPOINTS, Job, Outputs};
use crate::resources::SimulatedResources;
use crate::world::World;

const SAVEPOINTS: &str = "savepoints";
/// A job that has not ended by then is stuck. All delays of a run together are shorter.
const MAX_TIME: Duration = Duration::from_secs(1000);
const MAX_STEPS: u64 = 2_000_000;

/// One run of a job, over all its processes.
struct Driver<'a> {
    job: &'a Job,
    world: Arc<World>,
    faults: Faults,
    steps: u64,
    start: Start,
    has_savepoint: bool,
    /// The hashes of the modules that the job may have. It is one, unless a swap has had no answer.
    possible_modules: BTreeSet<String>,
}

/// One start of the job.
struct Process {
    supervisor: Supervisor,
    control: Control,
    cluster: SimulatedCluster,
    change: Option<PendingChange>,
    /// The step at which it is rewound.
    rewind_at: Option<u64>,
    savepoint: Option<PendingRequest>,
    is_stopping: bool,
    /// What follows its death.
    cause_of_death: Fault,
}

/// Runs a job to its end, and returns what a power cut then leaves of its output.
pub fn run(
    job: &Job,
    faults: Faults,
    rng: Rng,
    is_verbose: bool,
) -> Result<(Outputs, Account), String> {
    let world = World::new(rng, is_verbose);
    let mut driver = Driver {
        job,
        world: world.clone(),
        faults,
        steps: 0,
        start: Start::Resume,
        has_savepoint: false,
        possible_modules: BTreeSet::from([job.modules.0[0].hash().to_owned()]),
    };
    loop {
        let has_ended = driver.run_process();
        world.end_process();
        if has_ended? {
            break;
        }
    }
    world.cut_power();
    let outputs = std::mem::take(&mut *world.outputs.lock());
    let outputs: Outputs = outputs.into_iter().map(|(n, output)| (n, output.file.bytes)).collect();
    let mut account = std::mem::take(&mut *world.account.lock());
    account.count("steps", driver.steps);
    for output in outputs.values() {
        account
            .count("lines of output", output.iter().filter(|byte| **byte == b'\n').count() as u64);
        account.record(&output.len().to_le_bytes());
    }
    Ok((outputs, account))
}

impl Driver<'_> {
    /// Returns whether the job has ended for good.
    fn run_process(&mut self) -> Result<bool, String> {
        self.world.disk.lock().has_failed = false;
        let mut process = match self.start_process() {
            Ok(process) => process,
            // A savepoint from the end of input is refused, and the job is resumed instead.
            Err(Error::Finished(_)) => {
                return Ok(matches!(std::mem::take(&mut self.start), Start::Resume));
            }
            // The engine cannot tell those from damaged ones, and asks for a fresh start.
            Err(Error::CannotResume { .. })
                if self.world.disk.lock().has_only_withdrawn(CHECKPOINTS) =>
            {
                self.world.note("fresh starts, as no checkpoint was ever whole");
                self.start = Start::Fresh;
                return Ok(false);
            }
            Err(error) => return self.excuse(error),
        };
        if matches!(self.start, Start::Fresh) {
            self.start = Start::Resume;
        }
        let hash = module_hash(&process.control);
        if self.is_restoring() || !self.job.takes_checkpoints() {
            // Until the job has a checkpoint of its own, it may be restored again.
            self.possible_modules = BTreeSet::from([hash]);
        } else if !self.possible_modules.contains(&hash) {
            return Err("the job has resumed with another module than its last swap left".into());
        }
        let outcome = loop {
            self.step(&mut process)?;
            if self.world.is_dead() {
                self.after_death(process.cause_of_death);
                return Ok(false);
            }
            self.take_answers(&mut process)?;
            if let Some(outcome) = process.supervisor.take_outcome() {
                break outcome;
            }
        };
        outcome.map_or_else(|error| self.excuse(error), |()| Ok(!process.is_stopping))
    }

    fn is_restoring(&self) -> bool {
        matches!(self.start, Start::Restore(_))
    }

    fn build_job(&self) -> CheckedJob {
        let (world, varies) = (&self.world, self.faults.rescales);
        let parallelism = if varies { world.random(|rng| rng.usize(1..=3)) } else { 1 };
        world.note(
            ["jobs of 1 subtask", "jobs of 2 subtasks", "jobs of 3 subtasks"][parallelism - 1],
        );
        // From a few bytes, at which every batch spills, to more than any job here needs.
        let memory = if varies { world.random(|rng| 1 << rng.u32(8..22)) } else { 1 << 30 };
        let has_spare_sink = varies && world.random(Rng::bool);
        let is_cut = self.is_restoring() || !self.job.takes_checkpoints();
        self.job.build(world, parallelism, memory, has_spare_sink, is_cut)
    }

    fn start_process(&mut self) -> Result<Process> {
        let (world, modules, job) = (&self.world, self.job.modules.clone(), self.build_job());
        let environment = Environment {
            clock: world.clock.clone(),
            storage: Arc::new(SimulatedStorage(world.clone())),
            mirror: None,
            resources: Arc::new(SimulatedResources::new(world)),
            load_module: Arc::new(move |wasm, _| {
                let found = modules.0.iter().find(|module| **module.wasm() == *wasm);
                Ok(found.expect("a checkpoint has one of the two modules").clone())
            }),
        };
        let cluster = SimulatedCluster::new(world, self.faults.workers);
        let supervisor =
            Supervisor::start(job, &self.start, environment, Box::new(cluster.clone()))?;
        Ok(Process {
            control: supervisor.control().clone(),
            supervisor,
            cluster,
            change: None,
            rewind_at: None,
            savepoint: None,
            is_stopping: false,
            cause_of_death: Fault::Kill,
        })
    }

    /// Only the disk may fail a job, which is then started again.
    fn excuse(&self, error: Error) -> Result<bool, String> {
        if !self.world.disk.lock().has_failed
            || matches!(error, Error::Internal(_) | Error::Record(_))
        {
            return Err(format!("the job failed: {error}"));
        }
        self.world.note("jobs failed by their disk");
        Ok(false)
    }

    fn step(&mut self, process: &mut Process) -> Result<(), String> {
        let world = self.world.clone();
        self.steps += 1;
        if self.steps > MAX_STEPS || world.clock.elapsed() > MAX_TIME {
            return Err("the job is stuck".into());
        }
        let is_changing = process.change.is_some();
        if let Some(fault) = world.random(|rng| self.faults.draw(rng, is_changing))
            && self.inject(fault, process)
        {
            self.faults.spend();
        }
        // Few random rewinds would find a restore point.
        if process.rewind_at.take_if(|at| *at <= self.steps).is_some() {
            self.inject(Fault::Rewind, process);
        }
        let is_slow = process.change.is_some() || process.rewind_at.is_some();
        world.is_input_slow.store(is_slow && self.faults.slows_input, Relaxed);
        let supervisor = &mut process.supervisor;
        if world.random(|rng| rng.u8(..3) == 0) {
            supervisor.step(Duration::ZERO);
        } else if !world.step() && !supervisor.step(Duration::ZERO) && !world.step() {
            let next = world.deadline().into_iter().fold(supervisor.deadline(), Ord::min);
            world.clock.advance(next.saturating_duration_since(world.clock.now()));
        }
        Ok(())
    }

    /// Returns whether the fault could strike now.
    fn inject(&mut self, fault: Fault, process: &mut Process) -> bool {
        let (world, can_restart) = (&self.world, self.job.takes_checkpoints());
        let random = |below: u32| world.random(|rng| rng.u32(..below));
        match fault {
            Fault::Restore if !self.has_savepoint => return false,
            Fault::Kill | Fault::PowerCut | Fault::Restore if can_restart => {
                process.cause_of_death = fault;
                if random(4) == 0 { world.kill() } else { world.kill_after(random(12)) }
            }
            Fault::Stop if can_restart => {
                world.note("stops");
                process.is_stopping = true;
                process.control.stop(false);
            }
            Fault::WorkerDeath if can_restart => {
                world.note("worker deaths");
                process.cluster.kill_worker();
                if self.faults.has_spare() && random(8) == 0 {
                    self.faults.spend();
                    process.cluster.fail_next_deployment();
                }
            }
            Fault::FullDisk => {
                world.note("full disks");
                world.disk.lock().full_for = 1 + random(3);
            }
            Fault::DiskError => {
                world.note("disk errors");
                world.disk.lock().error_after = Some((random(12), 1 + random(4)));
            }
            Fault::Delay => {
                world.note("delays");
                // The longest outlasts a request's timeout.
                let millis = if random(200) == 0 { 61_000 } else { 1 + random(30) };
                world.delay(Duration::from_millis(millis.into()));
            }
            Fault::Swap | Fault::Rollback | Fault::Rewind | Fault::Apply
                if process.change.is_none() =>
            {
                return self.begin_change(fault, process);
            }
            Fault::Savepoint if process.savepoint.is_none() && !self.is_restoring() => {
                process.savepoint = process.control.savepoint(Path::new(SAVEPOINTS)).ok();
            }
            _ => return false,
        }
        true
    }

    fn begin_change(&mut self, fault: Fault, process: &mut Process) -> bool {
        let (modules, running) = (&self.job.modules.0, module_hash(&process.control));
        let other = modules.iter().find(|it| it.hash() != running).expect("two modules");
        let kind = match fault {
            Fault::Swap => Kind::Swap(other.clone()),
            Fault::Rollback => Kind::Rollback,
            Fault::Rewind if process.savepoint.is_some() => return false,
            Fault::Rewind => Kind::Rewind,
            _ => Kind::Apply(Box::new(self.build_job())),
        };
        process.change = PendingChange::begin(kind, &process.control, &self.possible_modules);
        if process.change.is_some() {
            self.possible_modules.insert(other.hash().to_owned());
            // It may be of output that the rewind takes back.
            self.has_savepoint &= fault != Fault::Rewind;
        }
        process.change.is_some()
    }

    fn take_answers(&mut self, process: &mut Process) -> Result<(), String> {
        if let Some(outcome) = process.savepoint.as_ref().and_then(PendingRequest::poll) {
            self.world.note(if outcome.is_ok() { "savepoints" } else { "savepoints refused" });
            self.has_savepoint |= outcome.is_ok();
            process.savepoint = None;
        }
        if let Some(change) = &process.change
            && change.poll(&process.control, &self.world, &mut self.possible_modules)?
        {
            if change.is_swap() && self.faults.has(Fault::Rewind) {
                process.rewind_at = Some(self.steps + self.world.random(|rng| rng.u64(..300)));
            }
            process.change = None;
        }
        if self.is_restoring() && process.control.status().checkpoint.is_some() {
            self.start = Start::Resume;
        }
        Ok(())
    }

    fn after_death(&mut self, cause: Fault) {
        self.world.end_process();
        match cause {
            Fault::PowerCut => {
                self.world.note("power cuts");
                self.world.cut_power();
            }
            Fault::Restore => {
                self.world.note("restores of a savepoint");
                self.start = Start::Restore(SAVEPOINTS.into());
            }
            _ => self.world.note("kills"),
        }
    }
}
