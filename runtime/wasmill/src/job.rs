//! A checked job, and a running one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Map, Value};
use wasmill_connectors::s3::S3;
use wasmill_engine::checkpoint::RemoteStorage;
use wasmill_engine::job::{
    Change, CheckedJob, Control, PendingRequest, Replacement, RunningJob, Workers,
};
use wasmill_engine::storage::Storage;
use wasmill_sandbox::{Limits, Loader};

use crate::status::Status;
use crate::{Error, Start, jobfile, module};

/// A job that has passed every check and has not started.
pub struct Job {
    pub(crate) checked: CheckedJob,
    pub(crate) files: Files,
    /// For the modules that are swapped in later.
    pub(crate) loader: Loader,
}

/// What a job was read from. One from the builder has nothing here.
#[derive(Default)]
pub(crate) struct Files {
    pub job: Option<jobfile::Written>,
    pub modules: BTreeMap<String, ModuleFile>,
}

pub(crate) struct ModuleFile {
    pub path: PathBuf,
    /// As it was loaded.
    pub hash: String,
}

/// What reads checkpoints without a job, on this machine or on S3.
pub(crate) fn storage() -> Arc<dyn Storage> {
    RemoteStorage::temporary(Arc::new(S3))
}

impl Job {
    /// Reads a job file, loads its modules and checks it.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, Error> {
        jobfile::load(path.as_ref(), None, &module::loader())
    }

    /// Makes a resume or a restore leave out the state of the step `id`.
    pub fn drop_state(mut self, id: &str) -> Self {
        self.checked.graphs.plan.state.dropped.push(id.to_owned());
        self
    }

    /// Starts the job on threads of its own.
    pub fn start(self, from: Start) -> Result<JobHandle, Error> {
        self.start_with(from, None)
    }

    pub(crate) fn start_with(
        self,
        from: Start,
        workers: Option<Workers>,
    ) -> Result<JobHandle, Error> {
        let Job { checked, files, loader } = self;
        let job = RunningJob::start(checked, &from, &loader, Arc::new(S3), workers)
            .map_err(Error::engine)?;
        let (engine, files) = (job.control().clone(), Arc::new(Mutex::new(Arc::new(files))));
        Ok(JobHandle {
            control: JobControl { engine, files, applying: Arc::default(), loader },
            job,
        })
    }
}

/// A running job. Dropping the handle leaves the job running.
pub struct JobHandle {
    job: RunningJob,
    control: JobControl,
}

impl JobHandle {
    /// Controls that any thread may use, also while another waits for the job.
    pub fn control(&self) -> JobControl {
        self.control.clone()
    }

    /// Waits for the job to end. A reader that closes standard output ends it without an error.
    pub fn wait(self) -> Result<(), Error> {
        match self.job.wait() {
            Err(wasmill_engine::Error::OutputClosed) => Ok(()),
            result => result.map_err(Error::engine),
        }
    }
}

/// A module to put into a running job. It keeps the running one's limits, files and config, but for
/// those that are given here.
#[derive(Clone, Debug)]
pub struct Swap {
    module: String,
    path: PathBuf,
    files: BTreeMap<String, PathBuf>,
    config: BTreeMap<String, Map<String, Value>>,
}

impl Swap {
    /// Replaces the job's module called `module` with the `.wasm` file at `path`.
    pub fn new(module: &str, path: impl Into<PathBuf>) -> Self {
        Swap {
            module: module.to_owned(),
            path: path.into(),
            files: BTreeMap::new(),
            config: BTreeMap::new(),
        }
    }

    /// Sets one key of the config of a step that uses the module.
    pub fn config(mut self, step: &str, key: &str, value: impl Into<Value>) -> Self {
        self.config.entry(step.to_owned()).or_default().insert(key.to_owned(), value.into());
        self
    }

    /// Replaces or adds a named file.
    pub fn file(mut self, name: &str, path: impl Into<PathBuf>) -> Self {
        self.files.insert(name.to_owned(), path.into());
        self
    }

    /// With the command line's `--config` and `--file`.
    pub(crate) fn with(
        self,
        config: Vec<(String, String, Value)>,
        files: Vec<(String, PathBuf)>,
    ) -> Self {
        let swap = config
            .into_iter()
            .fold(self, |swap, (step, key, value)| swap.config(&step, &key, value));
        files.into_iter().fold(swap, |swap, (name, path)| swap.file(&name, path))
    }

    pub(crate) fn load(self, loader: &Loader, limits: &Limits) -> Result<Replacement, Error> {
        let read = |(name, path): (String, PathBuf)| {
            Ok((name, module::read_named_file(&path, limits)?.into()))
        };
        let files = self
            .files
            .into_iter()
            .map(read)
            .collect::<Result<_, String>>()
            .map_err(Error::invalid)?;
        let module = module::load(loader, &self.path, limits.clone()).map_err(Error::invalid)?;
        Ok(Replacement { module, files, config: self.config, named_hash: None })
    }
}

/// Steers and observes a job.
#[derive(Clone)]
pub struct JobControl {
    pub(crate) engine: Control,
    /// Those of the job as it runs now.
    pub(crate) files: Arc<Mutex<Arc<Files>>>,
    pub(crate) applying: Arc<Mutex<()>>,
    pub(crate) loader: Loader,
}

impl JobControl {
    /// Tells the job to stop reading and take a last checkpoint. With checkpoints off it drains.
    pub fn stop(&self) {
        self.engine.stop(false);
    }

    /// Tells the job to stop reading and end as at the end of input: every open window fires.
    pub fn drain(&self) {
        self.engine.stop(true);
    }

    /// Tells the job to end at once. Records on their way are dropped.
    pub fn cancel(&self) {
        self.engine.cancel();
    }

    /// What the job is doing, or once it has ended, what it did.
    pub fn status(&self) -> Status {
        self.engine.status()
    }

    /// Takes a checkpoint into `dir`, for [`Start::Restore`]. Returns when it is durable.
    pub fn savepoint(&self, dir: impl AsRef<Path>) -> Result<(), Error> {
        self.engine.savepoint(dir.as_ref()).and_then(PendingRequest::wait).map_err(Error::engine)
    }

    /// Replaces a module in every step that uses it, at one barrier. Every record that is read
    /// after it returns meets the new module. An error means that nothing has changed.
    pub fn swap(&self, swap: Swap) -> Result<(), Error> {
        let name = swap.module.clone();
        let (limits, named_hash) =
            (self.engine.limits(&name).map_err(Error::engine)?, self.named_hash(&name));
        let replacement = Replacement { named_hash, ..swap.load(&self.loader, &limits)? };
        self.engine.swap(&name, Change::Swap(Box::new(replacement))).map_err(Error::engine)
    }

    /// Undoes the last swap of `module` that is not yet undone, as a swap to the earlier version.
    pub fn rollback(&self, module: &str) -> Result<(), Error> {
        let named_hash = self.named_hash(module);
        self.engine.swap(module, Change::Rollback { named_hash }).map_err(Error::engine)
    }

    /// The same, and it also takes state, sources and output back to the moment of that swap, so that
    /// the input since is processed again.
    pub fn rewind(&self, module: &str) -> Result<(), Error> {
        self.engine.rewind(module, self.named_hash(module)).map_err(Error::engine)
    }

    pub(crate) fn files(&self) -> Arc<Files> {
        self.files.lock().clone()
    }

    /// The hash, as of now, of the file that the job names for `module`.
    fn named_hash(&self, module: &str) -> Option<String> {
        Loader::hash_file(
            &self.files().modules.get(module)?.path,
            &self.engine.limits(module).ok()?,
        )
        .ok()
    }
}
