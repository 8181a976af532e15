//! A job as the parent sends it. A worker builds the same graphs from it, and reads no file.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use wasmill_sandbox::{Limits, Loader, Module};

use super::placement::separate;
use crate::graph::Graphs;
use crate::plan::Modules;
use crate::storage::raw_bytes;
use crate::{Error, Result};

#[derive(Serialize, Deserialize)]
pub struct JobSpec {
    /// As JSON, since a step's config needs a format that describes itself.
    plan: String,
    modules: BTreeMap<String, ModuleSpec>,
}

#[derive(Serialize, Deserialize)]
struct ModuleSpec {
    hash: String,
    wasm: Blob,
    limits: Limits,
    files: BTreeMap<String, Blob>,
}

#[derive(Serialize, Deserialize)]
struct Blob(#[serde(with = "raw_bytes")] Bytes);

/// Loads a worker's modules, and keeps the last of each name, so that a swap loads only the new one.
pub struct ModuleCache {
    pub loader: Loader,
    pub loaded: Modules,
}

impl JobSpec {
    pub fn of(graphs: &Graphs) -> Arc<Self> {
        let blob = |bytes: &Arc<[u8]>| Blob(Bytes::from_owner(bytes.clone()));
        let spec = |module: &Module| ModuleSpec {
            hash: module.hash().to_owned(),
            wasm: blob(module.wasm()),
            limits: module.limits().clone(),
            files: module.files().iter().map(|(name, file)| (name.clone(), blob(file))).collect(),
        };
        Arc::new(JobSpec {
            plan: serde_json::to_string(&graphs.plan).expect("a plan is plain data"),
            modules: graphs.modules.iter().map(|(name, it)| (name.clone(), spec(it))).collect(),
        })
    }
}

impl Graphs {
    /// The job with its modules, for another process of this program. It has the job's secrets.
    pub fn to_bytes(&self) -> Vec<u8> {
        postcard::to_stdvec(&JobSpec::of(self)).expect("a job is plain data")
    }

    /// The job that [`Self::to_bytes`] has given.
    pub fn from_bytes(bytes: &[u8], loader: Loader) -> Result<Self> {
        let unreadable =
            |error| Error::Refused(format!("cannot read the job's description: {error}"));
        ModuleCache { loader, loaded: Modules::new() }
            .build(&postcard::from_bytes(bytes).map_err(unreadable)?)
    }
}

impl ModuleCache {
    pub fn build(&mut self, job: &JobSpec) -> Result<Graphs> {
        let plan = serde_json::from_str(&job.plan)
            .map_err(|error| Error::Internal(format!("a worker cannot read the plan: {error}")))?;
        let mut modules = Modules::new();
        for (name, spec) in &job.modules {
            modules.insert(name.clone(), self.load(name, spec)?);
        }
        // The parent has given the warnings.
        let quiet = tracing::subscriber::NoSubscriber::new();
        Ok(separate(tracing::subscriber::with_default(quiet, || Graphs::translate(plan, modules))?))
    }

    fn load(&mut self, name: &str, spec: &ModuleSpec) -> Result<Module> {
        let module = match self.loaded.get(name) {
            Some(module) if module.hash() == spec.hash => module.clone(),
            _ => self
                .loader
                .load(spec.wasm.0.to_vec(), spec.limits.clone())
                .map_err(|error| Error::Worker(format!("in a worker, module `{name}` {error}")))?,
        };
        self.loaded.insert(name.to_owned(), module.clone());
        Ok(spec.files.iter().fold(module, |module, (name, file)| module.with_file(name, &*file.0)))
    }
}
