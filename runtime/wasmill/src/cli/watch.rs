//! `run --watch`: swaps a module when its file has been rebuilt, and applies the job file when it
//! has been edited.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use wasmill_sandbox::Loader;

use crate::job::Files;
use crate::{JobControl, PlannedApply, Swap};

/// Polling sees a file that is replaced, linked or on a network disk, where notifications may not.
const POLL: Duration = Duration::from_millis(200);

type Stamp = Option<(u64, u64, i64, i64)>;

fn stamp(path: &Path) -> Stamp {
    path.metadata().ok().map(|meta| (meta.ino(), meta.len(), meta.ctime(), meta.ctime_nsec()))
}

struct Watcher {
    job: JobControl,
    files: Arc<Files>,
    /// For each file, how it was at the last look, and when it was last acted on.
    stamps: BTreeMap<PathBuf, (Stamp, Stamp)>,
    /// That of each module's file, as the job last loaded it.
    hashes: BTreeMap<String, String>,
}

pub fn watch(job: JobControl) -> std::io::Result<()> {
    let mut watcher =
        Watcher { job, files: Arc::default(), stamps: BTreeMap::new(), hashes: BTreeMap::new() };
    let run = move || {
        loop {
            std::thread::sleep(POLL);
            watcher.look();
        }
    };
    std::thread::Builder::new().name("watch".into()).spawn(run).map(drop)
}

impl Watcher {
    /// A file that is still being written changes between two looks.
    fn has_settled_anew(&mut self, path: &Path) -> bool {
        let (now, (previous, handled)) =
            (stamp(path), self.stamps.entry(path.to_owned()).or_default());
        std::mem::replace(previous, now) == now
            && std::mem::replace(handled, now) != now
            && now.is_some()
    }

    fn look(&mut self) {
        let files = self.job.files();
        if !Arc::ptr_eq(&files, &self.files) {
            self.hashes =
                files.modules.iter().map(|(name, it)| (name.clone(), it.hash.clone())).collect();
            self.files = files.clone();
        }
        let mut rebuilt: BTreeSet<_> = files.modules.values().map(|module| &module.path).collect();
        rebuilt.retain(|path| self.has_settled_anew(path));
        for (name, module) in files.modules.iter().filter(|(_, it)| rebuilt.contains(&it.path)) {
            self.swap(name, &module.path);
        }
        if let Some(file) = files.job.as_ref().filter(|file| self.has_settled_anew(&file.path))
            && !file.is_current()
            && let Err(error) = self.job.plan_apply(&file.path, &[]).and_then(PlannedApply::commit)
        {
            tracing::warn!("{} has changed, and was not applied: {error}", file.path.display());
        }
    }

    fn swap(&mut self, name: &str, path: &Path) {
        let Ok(limits) = self.job.engine.limits(name) else { return };
        let Ok(hash) = Loader::hash_file(path, &limits) else { return };
        if self.hashes.insert(name.to_owned(), hash.clone()) != Some(hash)
            && let Err(error) = self.job.swap(Swap::new(name, path))
        {
            tracing::warn!("{} has changed, but {error}", path.display());
        }
    }
}
