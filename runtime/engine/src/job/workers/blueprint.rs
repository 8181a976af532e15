//! A checked job as plain data. A worker builds the parent's very graphs from it, and reads no file.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use wasmill_sandbox::{Limits, Loader, Module};

use super::messages::blob;
use super::placement::separate;
use super::steps::Step;
use crate::graph::{Checkpoints, Graphs, Pipeline, Replays};
use crate::{Error, Result};

#[derive(Serialize, Deserialize)]
pub struct Blueprint {
    name: String,
    parallelism: usize,
    modules: BTreeMap<String, Code>,
    steps: Vec<Step>,
    buffer_timeout: Duration,
    max_record: usize,
    latency_markers: Option<Duration>,
    /// The interval. Only the parent uses the folder.
    checkpoints: Option<Duration>,
    replays: Option<(std::ffi::OsString, usize)>,
}

#[derive(Serialize, Deserialize)]
struct Code {
    hash: String,
    wasm: Blob,
    limits: Limits,
    files: BTreeMap<String, Blob>,
}

#[derive(Serialize, Deserialize)]
struct Blob(#[serde(with = "blob")] Bytes);

/// Loads a worker's modules, and keeps the last of each name, so that a swap loads only the new one.
pub struct Workshop {
    pub loader: Loader,
    pub loaded: BTreeMap<String, Module>,
}

impl Blueprint {
    pub fn of(pipeline: &Pipeline) -> Arc<Self> {
        // Every field by name, so that a new one cannot be forgotten here.
        let Pipeline {
            name,
            parallelism,
            modules,
            transformations,
            buffer_timeout,
            max_record,
            latency_markers,
            checkpoints,
            replays,
        } = pipeline.clone();
        let blob = |bytes: &Arc<[u8]>| Blob(Bytes::from_owner(bytes.clone()));
        let code = |module: Module| Code {
            hash: module.hash().to_owned(),
            wasm: blob(module.wasm()),
            limits: module.limits().clone(),
            files: module.files().iter().map(|(name, file)| (name.clone(), blob(file))).collect(),
        };
        Arc::new(Blueprint {
            name,
            parallelism,
            modules: modules.into_iter().map(|(name, module)| (name, code(module))).collect(),
            steps: transformations.into_iter().map(Step::from).collect(),
            buffer_timeout,
            max_record,
            latency_markers,
            checkpoints: checkpoints.map(|checkpoints| checkpoints.every),
            replays: replays.map(|Replays { dir, keep }| (dir.into(), keep)),
        })
    }
}

impl Workshop {
    pub fn build(&mut self, job: &Blueprint) -> Result<Graphs> {
        let modules = job.modules.iter();
        let modules = modules.map(|(name, code)| Ok((name.clone(), self.load(name, code)?)));
        let pipeline = Pipeline {
            name: job.name.clone(),
            parallelism: job.parallelism,
            modules: modules.collect::<Result<_>>()?,
            transformations: job.steps.iter().cloned().map(Step::build).collect(),
            buffer_timeout: job.buffer_timeout,
            max_record: job.max_record,
            latency_markers: job.latency_markers,
            checkpoints: job.checkpoints.map(|every| Checkpoints { dir: PathBuf::new(), every }),
            replays: job.replays.clone().map(|(dir, keep)| Replays { dir: dir.into(), keep }),
        };
        // The parent has given the warnings.
        let quiet = tracing::subscriber::NoSubscriber::new();
        Ok(separate(tracing::subscriber::with_default(quiet, || Graphs::translate(pipeline))?))
    }

    fn load(&mut self, name: &str, code: &Code) -> Result<Module> {
        let module = match self.loaded.get(name) {
            Some(module) if module.hash() == code.hash => module.clone(),
            _ => self
                .loader
                .load(code.wasm.0.to_vec(), code.limits.clone())
                .map_err(|error| Error::Worker(format!("in a worker, module `{name}` {error}")))?,
        };
        self.loaded.insert(name.to_owned(), module.clone());
        Ok(code.files.iter().fold(module, |module, (name, file)| module.with_file(name, &*file.0)))
    }
}
