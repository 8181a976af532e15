//! Compiled modules on disk, shared by every job of a user.
//!
//! An entry is machine code followed by a checksum of the code and the entry's name. It appears by
//! a rename, so a reader sees all of it or none, and it is read into memory rather than mapped, so
//! it cannot change under a running module.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

/// Past this many bytes the entries that were used longest ago are removed.
const CAPACITY: u64 = 1 << 30;

pub(crate) struct Cache {
    dir: PathBuf,
}

fn checksum(name: &str, code: &[u8]) -> [u8; 16] {
    xxh3_128_with_seed(code, xxh3_64(name.as_bytes())).to_le_bytes()
}

impl Cache {
    /// Entries are run as they are, so the folder must be one that nobody else can write to.
    pub fn open(dir: &Path) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
        let meta = fs::metadata(dir)?;
        if meta.uid() != rustix::process::geteuid().as_raw() || meta.mode() & 0o022 != 0 {
            return Err(io::Error::other("other users can write to it"));
        }
        Ok(Cache { dir: dir.to_owned() })
    }

    pub fn get(&self, name: &str) -> Option<Vec<u8>> {
        let path = self.dir.join(name);
        let mut entry = fs::read(&path).ok()?;
        if entry.split_last_chunk().is_none_or(|(code, sum)| checksum(name, code) != *sum) {
            tracing::warn!("{} is damaged; compiling the module again", path.display());
            return None;
        }
        // Or else an interpreter would be evicted by the edits that use it. The folder may be read-only.
        let _ = File::open(&path).and_then(|file| file.set_modified(SystemTime::now()));
        entry.truncate(entry.len() - 16);
        Some(entry)
    }

    pub fn put(&self, name: &str, code: &[u8]) -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.dir)?;
        file.write_all(code)?;
        file.write_all(&checksum(name, code))?;
        file.persist(self.dir.join(name))?;
        self.evict()
    }

    fn evict(&self) -> io::Result<()> {
        let mut entries: Vec<_> = fs::read_dir(&self.dir)?
            .filter_map(|entry| {
                let (path, meta) = entry.and_then(|e| Ok((e.path(), e.metadata()?))).ok()?;
                Some((std::cmp::Reverse(meta.mtime()), meta.len(), path))
            })
            .collect();
        entries.sort();
        let mut total = 0;
        for (_, len, path) in entries {
            total += len;
            if total > CAPACITY {
                // Another job may have removed it first.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}
