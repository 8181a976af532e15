//! A running job to give commands to. It is called `job`, and its module `m` starts as `tally-a`.

use std::collections::BTreeMap;
use std::fs;

use serde_json::Value;
use wasmill_tests::{Finished, Running, Scratch, wait_until, wasm};

pub use crate::checkpoints::rig::{RUN, kill, sorted};

pub const OFF: &str = "";
/// Only a start, a stop or a swap takes a checkpoint.
pub const ON: &str = "checkpoint = { dir = 'state', every = '1h' }";
pub const OFTEN: &str = "checkpoint = { dir = 'state', every = '20ms' }";

pub const IN: &str = "{ id = 'in', source = 'stdin' }";
pub const SPLIT: &str = "{ id = 'split', flat_map = 'wordcount.split' }";
pub const COUNT: &str = "{ id = 'count', process = 'm.count' }";
pub const STAMP: &str = "{ id = 'stamp', flat_map = 'm.stamp' }";
pub const PARSE: &str = "{ id = 'parse', flat_map = 'events.parse', parallelism = 1, event_time = { out_of_order = '0s' } }";
pub const WINDOW: &str = "{ id = 'total', reduce = 'm.add', window = { tumbling = '10s' } }";
pub const PRINT: &str = "{ id = 'out', sink = 'stdout' }";
pub const COUNTING: &[&str] = &[IN, SPLIT, COUNT, PRINT];
pub const STAMPING: &[&str] = &[IN, STAMP, PRINT];

/// Writes `job.toml`, at parallelism 2, with the further top-level lines `top`.
pub fn write_job(dir: &Scratch, top: &str, steps: &[&str]) {
    let steps = steps.join(",\n");
    let mut modules = vec!["wordcount", "events", "faulty", "hazards"];
    modules.retain(|name| steps.contains(&format!("'{name}.")));
    let toml = format!("parallelism = 2\n{top}\nstep = [\n{steps}\n]\n");
    dir.job(&modules, &(toml + "[modules.m]\npath = 'm.wasm'\ntimeout = '1s'\n"));
}

pub fn folder(top: &str, steps: &[&str]) -> Scratch {
    let dir = Scratch::default();
    write_job(&dir, top, steps);
    rebuild(&dir, "tally-a");
    dir
}

/// Makes the job's own file a copy of a built module.
pub fn rebuild(dir: &Scratch, module: &str) {
    dir.write("m.wasm", fs::read(wasm(module)).unwrap());
}

pub fn path(module: &str) -> String {
    wasm(module).to_str().unwrap().to_owned()
}

pub fn hash(module: &str) -> String {
    wasmill_sandbox::Loader::hash_file(&wasm(module), &Default::default()).unwrap()
}

pub fn swap(dir: &Scratch, module: &str, flags: &[&str]) -> Finished {
    dir.wasmill(&[&["swap", "job", "m", &path(module)], flags].concat())
}

/// `None` if the job does not answer.
pub fn try_status(dir: &Scratch) -> Option<Value> {
    serde_json::from_str(&dir.wasmill(&["status", "job", "--json"]).stdout).ok()
}

pub fn step<'a>(status: &'a Value, id: &str) -> &'a Value {
    status["steps"].as_array().unwrap().iter().find(|step| step["id"] == id).expect(id)
}

/// Waits until the status of step `id` is as `wanted`, and returns it.
#[track_caller]
pub fn await_step(dir: &Scratch, id: &str, wanted: impl Fn(&Value) -> bool) -> Value {
    let mut found = None;
    wait_until(&format!("step `{id}` has the awaited status"), || {
        found = try_status(dir).map(|status| step(&status, id).clone()).filter(&wanted);
        found.is_some()
    });
    found.unwrap()
}

/// Waits until `run` answers commands.
#[track_caller]
pub fn started(dir: &Scratch, mut run: Running) -> Running {
    wait_until("the job answers", || run.has_ended() || try_status(dir).is_some());
    assert!(!run.has_ended(), "{}", run.wait().stderr);
    run
}

/// `count` lines that go round 50 keys.
pub fn keys(count: usize) -> String {
    (0..count).map(|n| format!("k{}\n", n % 50)).collect()
}

/// Asserts that `output` has `records` lines of `KEY<TAB>VERSION:N`, in which each key counts up
/// from 1. Returns each key's versions, without repeats.
#[track_caller]
pub fn assert_exact(output: &str, records: usize) -> BTreeMap<&str, Vec<&str>> {
    let mut keys = BTreeMap::<_, (usize, Vec<_>)>::new();
    for line in output.lines() {
        let (key, value) = line.split_once('\t').expect(line);
        let (version, count) = value.split_once(':').expect(line);
        let (seen, versions) = keys.entry(key).or_default();
        *seen += 1;
        assert_eq!(count.split('/').next().unwrap().parse(), Ok(*seen), "{line}");
        if versions.last() != Some(&version) {
            versions.push(version);
        }
    }
    assert_eq!(keys.values().map(|(seen, _)| seen).sum::<usize>(), records);
    keys.into_iter().map(|(key, (_, versions))| (key, versions)).collect()
}

/// A job that reads standard input, and answers on standard output.
pub struct Live {
    pub run: Running,
    pub dir: Scratch,
    /// The lines of output that have been checked.
    checked: usize,
}

impl Live {
    #[track_caller]
    pub fn new(top: &str, steps: &[&str]) -> Self {
        Live::start(folder(top, steps), RUN)
    }

    #[track_caller]
    pub fn start(dir: Scratch, args: &[&str]) -> Self {
        Live { run: started(&dir, dir.spawn(args)), dir, checked: 0 }
    }

    /// Kills the job, and returns its folder.
    pub fn crash(self) -> Scratch {
        kill(self.run);
        self.dir
    }

    /// Sends `input`, and asserts that the next lines of output are `expected`, in any order.
    #[track_caller]
    pub fn answers(&mut self, input: &str, expected: &[&str]) {
        self.run.send(input.trim_end().to_owned() + "\n");
        let total = self.checked + expected.len();
        let output = self.run.wait_for(|output| output.matches('\n').count() >= total);
        let new: Vec<_> = output.lines().skip(self.checked).collect();
        assert_eq!(sorted(&new.join("\n")), sorted(&expected.join("\n")));
        self.checked = total;
    }

    pub fn swap(&self, module: &str) -> Finished {
        swap(&self.dir, module, &[])
    }

    pub fn rollback(&self) -> Finished {
        self.dir.wasmill(&["rollback", "job", "m"])
    }

    #[track_caller]
    pub fn status(&self) -> Value {
        try_status(&self.dir).expect("the job gave no status")
    }
}
