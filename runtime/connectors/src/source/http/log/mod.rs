//! The write-ahead log: numbered groups of records, in segment files in the checkpoint folder.
//! `docs/internals/formats.md` has the format.
//!
//! A segment is never written again after a failure or a restart. The next one's name says at which
//! group it takes over, and so voids whatever the earlier one has from there on.

mod frame;
mod recovery;
mod writer;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

pub use recovery::{Recovered, recover};
use wasmill_engine::storage::{Storage, is_remote};
pub use writer::Writer;
use xxhash_rust::xxh3::xxh3_64;

const PREFIX: &str = "requests-";
const ENDING: &str = ".wal";

/// Whether a file in a checkpoint folder is a segment.
pub fn is_segment(name: &str) -> bool {
    name.starts_with(PREFIX) && name.ends_with(ENDING)
}

/// A segment's name. They sort in the order in which each log wrote them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Segment {
    pub log: u64,
    /// A job that has lost its folder on S3 may still add a segment, which must void no later one.
    pub run: u64,
    pub serial: u64,
    /// The number of its first group.
    pub first: u64,
}

/// Where the logs of one step are.
#[derive(Clone)]
pub struct Folder {
    storage: Arc<dyn Storage>,
    dir: PathBuf,
    /// How the names of the step's segments begin.
    prefix: String,
}

impl Folder {
    pub fn new(storage: Arc<dyn Storage>, dir: PathBuf, step: &str) -> Self {
        // An id may be any text.
        Folder { storage, dir, prefix: format!("{PREFIX}{:016x}-", xxh3_64(step.as_bytes())) }
    }

    /// Whether it is in an object store, where a file takes nothing more once it has been synced.
    pub fn is_remote(&self) -> bool {
        is_remote(&self.dir)
    }

    fn path(&self, Segment { log, run, serial, first }: Segment) -> PathBuf {
        self.dir.join(format!("{}{log:016x}-{run}-{serial:08}-{first}{ENDING}", self.prefix))
    }

    /// All the step's segments, for a message.
    fn pattern(&self) -> String {
        self.dir.join(format!("{}*{ENDING}", self.prefix)).display().to_string()
    }

    fn list(&self) -> io::Result<Vec<Segment>> {
        let parse = |name: String| {
            let mut parts = name.strip_prefix(&self.prefix)?.strip_suffix(ENDING)?.splitn(4, '-');
            let log = u64::from_str_radix(parts.next()?, 16).ok()?;
            let mut number = || parts.next()?.parse().ok().filter(|it| *it < u64::MAX / 2);
            Some(Segment { log, run: number()?, serial: number()?, first: number()? })
        };
        let mut segments: Vec<_> =
            self.storage.list(&self.dir)?.into_iter().filter_map(parse).collect();
        segments.sort();
        Ok(segments)
    }

    /// Removes the step's other logs, and the segments of `log` that end before the group `needed`.
    /// The one with the group just before stays: it is durable, and shows that nothing is missing.
    pub fn trim(&self, log: u64, needed: u64) -> io::Result<()> {
        let (own, others): (Vec<_>, Vec<_>) =
            self.list()?.into_iter().partition(|segment| segment.log == log);
        let spare = own.iter().rposition(|segment| segment.first < needed).unwrap_or(0);
        for segment in others.iter().chain(&own[..spare]) {
            match self.storage.remove(&self.path(*segment)) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }
}
