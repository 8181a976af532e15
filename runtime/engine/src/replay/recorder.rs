//! Writes a job's replay files, and keeps their number down.

use std::collections::HashMap;
use std::fs::{self, DirBuilder, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use wasmill_abi::Op;
use wasmill_sandbox::Opened;

use super::{Base64, FORMAT, RecordedModule, Replay, VERSION};
use crate::clock::{Clock, SystemClock};
use crate::fault::RecordFault;
use crate::plan::{Plan, Replays};

const ENDING: &str = ".replay";

pub struct Recorder {
    job: String,
    settings: Replays,
    /// How many failures each step has recorded with each version of its module.
    counts: Mutex<HashMap<(String, String), usize>>,
}

impl Recorder {
    pub fn new(plan: &Plan) -> Option<Arc<Self>> {
        let (job, settings) = (plan.name.clone(), plan.replays.clone()?);
        Some(Arc::new(Recorder { job, settings, counts: Mutex::default() }))
    }

    /// Whether one more failure of `function` may be recorded. A flood of them must not slow a job.
    pub fn admits(&self, step: &str, function: &Opened) -> bool {
        let mut counts = self.counts.lock();
        let count = counts.entry((step.into(), function.module.hash().into())).or_default();
        *count += 1;
        *count <= self.settings.keep
    }

    /// Writes the file for a call that failed, and returns its path. The job goes on without one.
    pub fn record(
        &self,
        fault: &RecordFault,
        function: &Opened,
        op: Op,
        frames: Vec<u8>,
    ) -> Option<PathBuf> {
        let (module, micros) = (&function.module, SystemClock.epoch_micros());
        let files = module.files().iter().map(|(name, file)| (name.clone(), Base64(file.to_vec())));
        let mut config = serde_json::from_str(&function.config).ok()?;
        function.variables.restore_config(&mut config);
        let replay = Replay {
            format: FORMAT.into(),
            version: VERSION,
            job: self.job.clone(),
            step: fault.step.clone(),
            time: micros / 1000,
            error: fault.error.clone(),
            function: function.name.clone(),
            config,
            max_record: function.max_record,
            op: op as u32,
            frames: Base64(frames),
            module: RecordedModule {
                name: fault.module.clone()?,
                sha256: module.hash().into(),
                limits: module.limits().clone(),
                files: files.collect(),
                wasm: Base64(module.wasm().to_vec()),
            },
        };
        let dir = self.settings.dir.display();
        let warn = |error: &_| tracing::warn!("cannot write a replay file in {dir}: {error}");
        self.write(&replay).inspect_err(warn).ok()
    }

    fn write(&self, replay: &Replay) -> io::Result<PathBuf> {
        // One at a time, so that two subtasks cannot choose one name.
        let _alone = self.counts.lock();
        let dir = &self.settings.dir;
        // Records, state and config may be secret.
        DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
        let prefix = format!("{}.", replay.step);
        let number = |name: &str| name.strip_prefix(&prefix)?.strip_suffix(ENDING)?.parse().ok();
        let names =
            fs::read_dir(dir)?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
        let mut numbers: Vec<u64> = names.filter_map(|name| number(&name)).collect();
        numbers.sort_unstable();
        let path = |number: u64| dir.join(format!("{prefix}{number}{ENDING}"));
        let next = path(numbers.last().map_or(1, |last| last.saturating_add(1)));
        let file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&next)?;
        replay.write(file).inspect_err(|_| drop(fs::remove_file(&next)))?;
        for old in &numbers[..(numbers.len() + 1).saturating_sub(self.settings.keep)] {
            // Whoever removed it first has done as well.
            let _ = fs::remove_file(path(*old));
        }
        Ok(std::path::absolute(&next).unwrap_or(next))
    }
}
