//! Changes a running job to another job file.

mod changes;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use changes::Side;
use wasmill_engine::checkpoint::Checkpoint;
use wasmill_engine::job::Apply;
use wasmill_engine::plan::AppliedFile;

use crate::job::Files;
use crate::jobfile::{self, Written};
use crate::{Error, Job, JobControl};

/// A change to a running job that has been checked, and not yet made.
pub struct PlannedApply {
    job: JobControl,
    apply: Apply,
    files: Files,
    changes: Vec<String>,
}

impl JobControl {
    /// Reads the job file at `path`, and checks that the running job can become that one. It drops
    /// the state of the steps in `drop_state`, and of no others. Nothing changes yet.
    pub fn plan_apply(
        &self,
        path: impl AsRef<Path>,
        drop_state: &[String],
    ) -> Result<PlannedApply, Error> {
        self.plan_apply_at(path.as_ref(), drop_state, None)
    }

    /// `parallelism` replaces the file's. An earlier one holds until the file's own is changed.
    pub(crate) fn plan_apply_at(
        &self,
        path: &Path,
        drop_state: &[String],
        parallelism: Option<usize>,
    ) -> Result<PlannedApply, Error> {
        let (files, running) = (self.files(), self.engine.graphs());
        let old = files.job.as_ref().ok_or_else(|| Error::invalid("the job has no job file"))?;
        let Job { mut checked, files, .. } =
            jobfile::load_with(path, &self.loader, |plan, new| {
                let is_same = new.settings.get("parallelism") == old.settings.get("parallelism");
                new.parallelism = parallelism.or(old.parallelism.filter(|_| is_same));
                plan.name.clone_from(&running.plan.name);
            })?;
        let new = files.job.as_ref().expect("it was read from a file");
        if new.settings.get("name").is_some_and(|name| {
            Some(name) != old.settings.get("name") && *name != running.plan.name
        }) {
            let why = format!("{} is the file of a job with another `name`", path.display());
            return Err(Error::invalid(why));
        }
        checked.graphs.plan.state.dropped = drop_state.to_vec();
        checked.graphs.plan.applied = applied_file(running.plan.applied.clone(), old, new);
        let apply = self.engine.plan_apply(checked).map_err(Error::engine)?;
        let [before, after] = apply.graphs();
        let changes =
            changes::list(Side { graphs: before, file: old }, Side { graphs: after, file: new });
        Ok(PlannedApply { job: self.clone(), apply, files, changes })
    }
}

impl PlannedApply {
    /// What will change, a line for each step, module and so on.
    pub fn changes(&self) -> &[String] {
        &self.changes
    }

    /// Changes the job at one barrier. An error means that nothing has changed.
    pub fn commit(self) -> Result<(), Error> {
        let PlannedApply { job, apply, files, changes } = self;
        // Held so that the files are those of whichever of two applies comes last.
        let _applying = job.applying.lock();
        let [before, after] = apply.graphs();
        if !changes.is_empty() || before.plan.applied != after.plan.applied {
            job.engine.apply(apply, changes).map_err(Error::engine)?;
        }
        *job.files.lock() = Arc::new(files);
        Ok(())
    }
}

/// What checkpoints say once `new` has taken the place of `old`.
fn applied_file(earlier: Option<AppliedFile>, old: &Written, new: &Written) -> Option<AppliedFile> {
    let mut replaces = earlier.map(|it| it.replaces).unwrap_or_default();
    replaces.insert(real_path(old), old.hash.clone());
    replaces.remove(&real_path(new));
    (!replaces.is_empty()).then(|| AppliedFile { path: real_path(new), replaces })
}

fn real_path(file: &Written) -> String {
    let folder = file.path.parent().and_then(|folder| folder.canonicalize().ok());
    let path = folder.zip(file.path.file_name()).map(|(folder, name)| folder.join(name));
    path.as_ref().unwrap_or(&file.path).to_string_lossy().into_owned()
}

impl Job {
    /// The job that a resume goes on with. That is another if an apply had replaced this one's
    /// file, and the file has not been edited since.
    pub(crate) fn into_last_applied(mut self) -> Result<Job, Error> {
        let plan = &mut self.checked.graphs.plan;
        let applied_in = |dir| Checkpoint::applied_in(&crate::job::storage(), dir);
        let applied = plan.checkpoints.as_ref().and_then(|it| applied_in(&it.dir));
        let Some((applied, own)) = applied.zip(self.files.job.as_ref()) else { return Ok(self) };
        if applied.replaces.get(&real_path(own)) != Some(&own.hash) {
            plan.applied = Some(applied).filter(|it| it.path == real_path(own));
            return Ok(self);
        }
        let path = PathBuf::from(&applied.path);
        if !path.exists() {
            let (own, path) = (own.path.display(), path.display());
            return Err(Error::invalid(format!(
                "the job had been changed from {own} to {path}, which is missing\n\
                 help: put that file back, or edit {own} to say the same"
            )));
        }
        tracing::info!("the job had been changed to {}, and goes on with that", path.display());
        let mut job = jobfile::load_with(&path, &self.loader, |other, file| {
            let is_same = file.settings.get("parallelism") == own.settings.get("parallelism");
            file.parallelism = own.parallelism.filter(|_| is_same);
            other.name.clone_from(&plan.name);
        })?;
        job.checked.graphs.plan.applied = Some(applied);
        Ok(job)
    }
}
