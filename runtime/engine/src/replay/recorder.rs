//! Writes a job's replay files, and keeps their number down.

use std::collections::HashMap;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use wasmill_abi::Op;
use wasmill_sandbox::{Module, Opened, Size};

use super::{Base64, FORMAT, RecordedModule, Replay, VERSION, is_module_file};
use crate::clock::{Clock, SystemClock};
use crate::fault::RecordFault;
use crate::plan::{Plan, Replays};

const ENDING: &str = ".replay";
/// A module of up to this size is copied into each replay file, which so needs no other.
const MAX_COPIED: usize = 8 << 20;

pub struct Recorder {
    job: String,
    settings: Replays,
    /// How many failures each step has recorded with each version of its module.
    counts: Mutex<HashMap<(String, String), usize>>,
}

impl Recorder {
    /// The most bytes of a key's named states that a file can have.
    pub const MAX_STATES: usize = 256 << 20;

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
        frames: Option<Vec<u8>>,
    ) -> Option<PathBuf> {
        let Some(frames) = frames else {
            let (step, most) = (&fault.step, Size(Self::MAX_STATES));
            tracing::warn!(
                "step `{step}` writes no replay file, since the key's states pass {most}"
            );
            return None;
        };
        let (module, micros) = (&function.module, SystemClock.epoch_micros());
        let files = module.files().iter().map(|(name, file)| (name.clone(), Base64(file.to_vec())));
        let mut config = serde_json::from_str(&function.config).ok()?;
        function.variables.restore_config(&mut config);
        let is_large = module.wasm().len() > MAX_COPIED;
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
                wasm: Base64(if is_large { Vec::new() } else { module.wasm().to_vec() }),
            },
        };
        let dir = self.settings.dir.display();
        let warn = |error: &_| tracing::warn!("cannot write a replay file in {dir}: {error}");
        let path = self.write(&replay).inspect_err(warn).ok()?;
        // After the file that needs it, so that no other process takes it for unused.
        if is_large {
            self.write_module(module).inspect_err(warn).ok()?;
        }
        Some(path)
    }

    /// Writes a module unless it is there, and then removes those that no replay file names.
    fn write_module(&self, module: &Module) -> io::Result<()> {
        let dir = &self.settings.dir;
        let path = dir.join(format!("{}.wasm", module.hash()));
        if path.exists() {
            return Ok(());
        }
        let mut file = tempfile::NamedTempFile::new_in(dir)?;
        file.write_all(module.wasm())?;
        file.persist(path)?;

        let names: Vec<_> = fs::read_dir(dir)?
            .flatten()
            .filter_map(|it| it.file_name().into_string().ok())
            .collect();
        let mut unused: Vec<_> = names.iter().filter(|name| is_module_file(name)).collect();
        for name in names.iter().filter(|name| name.ends_with(ENDING)) {
            // One that is being written may name any of them.
            let Ok(Ok(replay)) = File::open(dir.join(name)).map(Replay::read) else {
                return Ok(());
            };
            unused.retain(|module| !module.starts_with(&replay.module.sha256));
        }
        unused.into_iter().for_each(|name| drop(fs::remove_file(dir.join(name))));
        Ok(())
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
