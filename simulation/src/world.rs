//! All that a run has outside the engine, and the scheduler that stands in for its threads.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use fastrand::Rng;
use parking_lot::Mutex;
use wasmill_engine::clock::Clock;
use wasmill_engine::job::Task;

use crate::account::Account;
use crate::clock::SimulatedClock;
use crate::disk::Disk;
use crate::sink::Output;

/// What would be a thread. Each does its work in order, and at a pace of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Actor {
    /// The task with this index.
    Task(usize),
    /// What carries commands to this worker.
    ToWorker(usize),
    /// What carries reports from it.
    FromWorker(usize),
    /// What writes the output with this index.
    Writer(usize),
    /// What writes the changelog of the store with this number.
    Changelog(usize),
    /// What wakes the sources when they have more to read.
    Input,
    /// What answers the lookups on the connection with this number.
    Server(usize),
}

pub type Action = Box<dyn FnOnce() + Send>;

#[derive(Default)]
struct Scheduler {
    tasks: BTreeMap<usize, Task>,
    queues: BTreeMap<Actor, VecDeque<Action>>,
    delayed_until: BTreeMap<Actor, Instant>,
}

/// One thread uses it. The locks are there because the engine's traits ask for `Sync`, and none is
/// held while engine code runs.
pub struct World {
    pub clock: Arc<SimulatedClock>,
    pub disk: Mutex<Disk>,
    pub outputs: Mutex<BTreeMap<usize, Output>>,
    pub account: Mutex<Account>,
    /// Whether the sources read little, so that a change is through before the input ends.
    pub is_input_slow: AtomicBool,
    /// How many more writes the process lives to make.
    writes_left: Mutex<Option<u32>>,
    scheduler: Mutex<Scheduler>,
    rng: Mutex<Rng>,
    /// Whether an actor is running, and not the supervisor.
    is_in_actor: AtomicBool,
    is_verbose: bool,
}

impl World {
    pub fn new(rng: Rng, is_verbose: bool) -> Arc<Self> {
        Arc::new(World {
            clock: Arc::new(SimulatedClock::new()),
            disk: Mutex::default(),
            outputs: Mutex::default(),
            account: Mutex::default(),
            is_input_slow: AtomicBool::new(false),
            writes_left: Mutex::default(),
            scheduler: Mutex::default(),
            rng: Mutex::new(rng),
            is_in_actor: AtomicBool::new(false),
            is_verbose,
        })
    }

    pub fn random<T>(&self, draw: impl FnOnce(&mut Rng) -> T) -> T {
        draw(&mut self.rng.lock())
    }

    /// Puts an event into the account.
    pub fn note(&self, what: &'static str) {
        let (mut account, time) = (self.account.lock(), self.clock.elapsed());
        account.count(what, 1);
        account.record(format!("{time:?} {what}").as_bytes());
        if self.is_verbose {
            println!("{:>12.6}s {what}", time.as_secs_f64());
        }
    }

    /// The process dies once it has made so many more writes.
    pub fn kill_after(&self, writes: u32) {
        self.writes_left.lock().get_or_insert(writes + 1);
    }

    pub fn kill(&self) {
        *self.writes_left.lock() = Some(0);
    }

    /// Nothing that a dead process does has any effect, so its code may run to the end of the step.
    pub fn is_dead(&self) -> bool {
        *self.writes_left.lock() == Some(0)
    }

    /// Whether the process lives to make one more write.
    pub fn survives_write(&self) -> bool {
        if let Some(left) = &mut *self.writes_left.lock() {
            *left = left.saturating_sub(1);
        }
        !self.is_dead()
    }

    /// Ends all threads, and lets another process begin.
    pub fn end_process(&self) {
        self.kill();
        let threads = std::mem::take(&mut *self.scheduler.lock());
        drop(threads);
        *self.writes_left.lock() = None;
    }

    pub fn cut_power(&self) {
        let mut rng = self.random(Rng::fork);
        self.disk.lock().cut_power(&mut rng);
        self.outputs.lock().values_mut().for_each(|output| output.file.cut_power(&mut rng));
    }

    pub fn spawn(&self, index: usize, task: Task) {
        let earlier = self.scheduler.lock().tasks.insert(index, task);
        assert!(earlier.is_none(), "task {index} runs beside its successor");
    }

    pub fn enqueue(&self, actor: Actor, action: impl FnOnce() + Send + 'static) {
        self.scheduler.lock().queues.entry(actor).or_default().push_back(Box::new(action));
    }

    /// Ends an actor, and returns what it had left to do.
    pub fn remove(&self, actor: Actor) -> VecDeque<Action> {
        let mut scheduler = self.scheduler.lock();
        let task =
            if let Actor::Task(index) = actor { scheduler.tasks.remove(&index) } else { None };
        let actions = scheduler.queues.remove(&actor).unwrap_or_default();
        drop(scheduler);
        drop(task);
        actions
    }

    /// Has an actor do all that it has to, now.
    pub fn drain(&self, actor: Actor) {
        self.as_actor(|| self.remove(actor).into_iter().for_each(|action| action()));
    }

    fn as_actor<T>(&self, work: impl FnOnce() -> T) -> T {
        let was_in_actor = self.is_in_actor.swap(true, Relaxed);
        let outcome = work();
        self.is_in_actor.store(was_in_actor, Relaxed);
        outcome
    }

    /// Holds one actor up.
    pub fn delay(&self, by: Duration) {
        let mut scheduler = self.scheduler.lock();
        let tasks = scheduler.tasks.keys().map(|index| Actor::Task(*index));
        let actors: Vec<_> = tasks.chain(scheduler.queues.keys().copied()).collect();
        if let Some(actor) = self.random(|rng| rng.choice(actors)) {
            scheduler.delayed_until.insert(actor, self.clock.now() + by);
        }
    }

    /// Lets one actor take a step. Returns whether any could.
    pub fn step(&self) -> bool {
        self.as_actor(|| self.run_one())
    }

    fn run_one(&self) -> bool {
        let (mut guard, now) = (self.scheduler.lock(), self.clock.now());
        let Scheduler { tasks, queues, delayed_until } = &mut *guard;
        delayed_until.retain(|_, until| *until > now);
        let tasks_ready = tasks
            .iter_mut()
            .filter_map(|(index, task)| task.is_runnable(now).then_some(Actor::Task(*index)));
        let queues_ready = queues.iter().filter(|(_, queue)| !queue.is_empty()).map(|it| *it.0);
        let ready: Vec<_> =
            tasks_ready.chain(queues_ready).filter(|it| !delayed_until.contains_key(it)).collect();
        let Some(actor) = self.random(|rng| rng.choice(ready)) else { return false };

        self.clock.advance(Duration::from_micros(self.random(|rng| rng.u64(1..200))));
        if let Actor::Task(index) = actor {
            let mut task = tasks.remove(&index);
            drop(guard);
            for _ in 0..self.random(|rng| rng.u32(1..8)) {
                task = task
                    .and_then(|mut it| if it.is_runnable(now) { it.run_turn() } else { Some(it) });
            }
            task.into_iter().for_each(|task| self.spawn(index, task));
        } else {
            let action = queues.get_mut(&actor).and_then(VecDeque::pop_front);
            drop(guard);
            action.into_iter().for_each(|action| action());
        }
        true
    }

    /// Lets the other threads run while the supervisor's waits for the disk.
    pub fn run_meanwhile(&self) {
        if self.is_in_actor.load(Relaxed) {
            return;
        }
        let steps = self.random(|rng| if rng.u8(..8) == 0 { rng.u32(..16) } else { 0 });
        for _ in 0..steps {
            self.step();
        }
    }

    /// When an actor can next take a step, if nothing wakes it before.
    pub fn deadline(&self) -> Option<Instant> {
        let scheduler = self.scheduler.lock();
        let tasks = scheduler.tasks.values().filter_map(Task::deadline);
        tasks.chain(scheduler.delayed_until.values().copied()).min()
    }
}
