//! Makes the files that checkpoints share durable, and removes those that none needs.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::{Checkpoint, FormatError, StepState};
use crate::state::KEYED_PART;
use crate::storage::{Handle, Storage, StoredBytes, is_shared_file, shared_file_name};

/// A smaller module, or file of one, is copied into each checkpoint.
const MAX_COPIED: usize = 16 << 10;

/// What a module's file is called until it is whole.
pub(super) fn partial_module() -> String {
    shared_file_name("module-partial")
}

/// A shared file that is gone, or that the disk may not have whole.
pub struct LostFile {
    pub path: PathBuf,
    pub cause: io::Error,
    /// Whether it has keyed state, which its task can write again. If not, it has a sink's output.
    pub is_replaceable: bool,
}

/// What the writer of a folder's checkpoints knows of its shared files.
pub struct Registry {
    storage: Arc<dyn Storage>,
    dir: PathBuf,
    /// Those that were there before the last barrier was sent, and that no task needs unless its
    /// snapshot says so.
    settled: BTreeSet<String>,
    durable: BTreeSet<String>,
    /// Those whose sync has failed. Another might succeed, and yet their content be lost.
    tainted: BTreeSet<String>,
    /// Whether the folder has a name that a checkpoint needs, and that is not durable.
    has_new_names: bool,
}

impl Registry {
    /// No task may be running.
    pub fn new(storage: Arc<dyn Storage>, dir: &Path) -> Self {
        let [settled, durable, tainted] = Default::default();
        let mut registry = Registry {
            storage,
            dir: dir.to_owned(),
            settled,
            durable,
            tainted,
            has_new_names: false,
        };
        registry.settled = registry.list().unwrap_or_default();
        registry
    }

    fn list(&self) -> io::Result<BTreeSet<String>> {
        Ok(self.storage.list(&self.dir)?.into_iter().filter(|name| is_shared_file(name)).collect())
    }

    /// Syncs the files of `steps`. The error is the worst loss, if there is any.
    pub fn sync(&mut self, steps: &[StepState]) -> Result<(), LostFile> {
        let present = self.list().unwrap_or_default();
        self.durable.retain(|name| present.contains(name));
        let mut worst: Option<LostFile> = None;
        for chunk in steps.iter().flat_map(|step| &step.chunks) {
            for handle in &chunk.handles {
                let Some((name, _)) = handle.shared_in(&self.dir) else { continue };
                if let Err(cause) = self.sync_file(name)
                    && worst.as_ref().is_none_or(|lost| lost.is_replaceable)
                {
                    let (path, is_replaceable) = (self.dir.join(name), chunk.part == KEYED_PART);
                    worst = Some(LostFile { path, cause, is_replaceable });
                }
            }
        }
        worst.map_or(Ok(()), Err)
    }

    fn sync_file(&mut self, name: &str) -> io::Result<()> {
        if self.tainted.contains(name) {
            return Err(io::Error::other("an earlier sync of it failed"));
        } else if !self.durable.contains(name) {
            let synced = self.storage.sync_file(&self.dir.join(name));
            if synced.is_ok() { &mut self.durable } else { &mut self.tainted }.insert(name.into());
            self.has_new_names = true;
            return synced;
        }
        Ok(())
    }

    /// The file for a module's `bytes`, which is named by their hash and written once.
    pub fn share(&mut self, bytes: &Bytes) -> io::Result<Handle> {
        if bytes.len() <= MAX_COPIED {
            return Ok(Handle::Inline(bytes.clone()));
        }
        let name = shared_file_name(format_args!("module-{:032x}", xxh3_128(bytes)));
        let (path, partial) = (self.dir.join(&name), self.dir.join(partial_module()));
        if !self.durable.contains(&name) {
            // An earlier run's checkpoint may need the file that has this name.
            let mut file = self.storage.create(&partial)?;
            let written = file.write_all(bytes).and_then(|()| file.sync());
            let renamed = written.and_then(|()| self.storage.rename(&partial, &path));
            renamed.inspect_err(|_| drop(self.storage.remove(&partial)))?;
            self.durable.insert(name);
            self.has_new_names = true;
        }
        let (len, hash) = (bytes.len() as u64, Some(xxh3_64(bytes)));
        Ok(Handle::Stored(StoredBytes { path: path.into(), offset: 0, len, hash }))
    }

    /// Makes the names of the files durable, before a checkpoint that refers to them is.
    pub fn sync_names(&mut self) -> io::Result<()> {
        if self.has_new_names {
            self.storage.sync_folder(&self.dir)?;
        }
        self.has_new_names = false;
        Ok(())
    }

    /// Removes the files that none of `checkpoints` refers to. The last of those must be of the last
    /// barrier that was sent.
    pub fn collect_garbage(&mut self, checkpoints: &[PathBuf]) -> io::Result<()> {
        let mut garbage = std::mem::take(&mut self.settled);
        for path in checkpoints {
            match Checkpoint::shared_files(&self.storage, path) {
                Ok(needed) => garbage = &garbage - &needed.collect(),
                Err(FormatError::Io(error)) => return Err(error),
                // It cannot be restored in any case.
                Err(_) => {}
            }
        }
        for name in garbage {
            match self.storage.remove(&self.dir.join(name)) {
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        self.settled = self.list()?;
        Ok(())
    }
}
