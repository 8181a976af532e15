//! `run --watch`: swaps a module when its file has been rebuilt.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use wasmill_sandbox::Loader;

use crate::{JobControl, Swap};

/// Polling sees a file that is replaced, linked or on a network disk, where notifications may not.
const POLL: Duration = Duration::from_millis(200);

fn stamp(path: &Path) -> Option<(u64, u64, i64, i64)> {
    path.metadata().ok().map(|meta| (meta.ino(), meta.len(), meta.ctime(), meta.ctime_nsec()))
}

/// `hash` is that of the file as the job loaded it.
pub fn watch(
    job: JobControl,
    name: String,
    path: PathBuf,
    mut hash: String,
) -> std::io::Result<()> {
    let run = move || {
        let (mut previous, mut handled) = (None, None);
        while let Ok(limits) = job.engine.limits(&name) {
            std::thread::sleep(POLL);
            let now = stamp(&path);
            // A file that is still being written changes between two looks.
            if std::mem::replace(&mut previous, now) != now
                || std::mem::replace(&mut handled, now) == now
            {
                continue;
            }
            let Some(rebuilt) =
                Loader::hash_file(&path, &limits).ok().filter(|found| *found != hash)
            else {
                continue;
            };
            hash = rebuilt;
            if let Err(error) = job.swap(Swap::new(&name, &path)) {
                tracing::warn!("{} has changed, but {error}", path.display());
            }
        }
    };
    std::thread::Builder::new().name("watch".into()).spawn(run).map(drop)
}
