//! Gives out `{n}`, and remembers how far the files have been published.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use wasmill_engine::connector::OpenContext;
use wasmill_engine::storage::Storage;
use xxhash_rust::xxh3::xxh3_64;

/// A file beside the checkpoints that says below which number all files have been published.
///
/// A checkpoint is older than its own commit. Without this, a resume would write its files again
/// if a reader had taken them away.
pub struct Receipt {
    storage: Arc<dyn Storage>,
    path: PathBuf,
}

impl Receipt {
    /// `None` if the job takes no checkpoints.
    pub fn new(cx: &OpenContext<'_>) -> Option<Self> {
        let name = format!(".published-{:016x}", xxh3_64(cx.step.as_bytes()));
        Some(Receipt { storage: cx.storage.clone(), path: cx.files?.dir().join(name) })
    }

    /// It is 0 if the file is missing, torn or of another series.
    pub fn read(&self, series: u64) -> io::Result<u64> {
        let bytes = match self.storage.size(&self.path) {
            Ok(24) => self.storage.read(&self.path, 0, 24)?,
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => return Ok(0),
        };
        let below = u64::from_le_bytes(bytes[8..16].try_into().expect("it has eight bytes"));
        Ok(if bytes == encode(series, below) { below } else { 0 })
    }

    fn write(&self, series: u64, below: u64) -> io::Result<()> {
        let mut file = self.storage.create(&self.path)?;
        file.write_all(&encode(series, below))?;
        file.sync()
    }
}

fn encode(series: u64, below: u64) -> Vec<u8> {
    let body = [series, below].map(u64::to_le_bytes).concat();
    [&body[..], &xxh3_64(&body).to_le_bytes()].concat()
}

/// All subtasks share one, so that a number names one file at any parallelism.
pub struct Numbers {
    pub series: u64,
    pub next: u64,
    pub unpublished: BTreeSet<u64>,
    pub receipt: Option<Receipt>,
}

impl Numbers {
    pub fn take(&mut self) -> u64 {
        self.unpublished.insert(self.next);
        self.next += 1;
        self.next - 1
    }

    /// The files with these numbers are durable.
    pub fn mark_published(&mut self, numbers: impl Iterator<Item = u64>) -> io::Result<()> {
        let before = self.first_unpublished();
        for number in numbers {
            self.unpublished.remove(&number);
        }
        match (&self.receipt, self.first_unpublished()) {
            (Some(receipt), below) if below > before => receipt.write(self.series, below),
            _ => Ok(()),
        }
    }

    fn first_unpublished(&self) -> u64 {
        self.unpublished.first().copied().unwrap_or(self.next)
    }
}
