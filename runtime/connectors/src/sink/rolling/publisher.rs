//! Turns sealed parts into files, on a subtask's writing thread.

use std::io::{self, BufWriter, Write};
use std::thread;

use flate2::write::GzEncoder;
use parking_lot::Mutex;
use wasmill_engine::{Error, Result};

use super::format::FileFormat;
use super::numbers::Numbers;
use super::partition::file_name;
use super::parts::{Part, Seal};
use super::targets::{IfExists, Target};

/// Files of up to this many staged bytes mostly wait for a sync or a request, so several threads
/// share them. Larger ones go one at a time, which bounds memory.
const SMALL: u64 = 1 << 20;
const MAX_THREADS: usize = 8;

#[derive(Clone, Copy)]
pub enum Compression {
    None,
    Gzip,
    Zstd,
}

impl Compression {
    /// By the ending. An error says why a sink cannot write it.
    pub fn of_path(path: &str) -> Result<Self, String> {
        match path.to_lowercase().rsplit_once('.') {
            Some((_, "gz")) => Ok(Compression::Gzip),
            Some((_, "zst" | "zstd")) => Ok(Compression::Zstd),
            Some((_, ending @ ("xz" | "bz2"))) => {
                Err(format!("a sink does not write `.{ending}`; use `.gz` or `.zst`"))
            }
            _ => Ok(Compression::None),
        }
    }
}

/// What all of a sink's subtasks share.
pub struct Publisher {
    pub step: String,
    pub target: Box<dyn Target>,
    pub format: Box<dyn FileFormat>,
    pub compression: Compression,
    pub numbers: Mutex<Numbers>,
    /// For a single file, the first number whose file replaces the one that is there.
    pub replaces_from: Option<u64>,
    /// The files that `mode = "overwrite"` has yet to remove.
    pub obsolete: Mutex<Vec<String>>,
}

impl Publisher {
    /// It returns once they are gone, whichever subtask removes them.
    pub fn remove_obsolete(&self) -> Result {
        let mut obsolete = self.obsolete.lock();
        for name in obsolete.iter() {
            self.target.remove(name).map_err(self.failure("remove", name))?;
        }
        self.target.sync(&std::mem::take(&mut *obsolete)).map_err(self.failure("write", ""))
    }

    pub fn publish(&self, parts: &[Part], if_exists: IfExists) -> Result {
        let is_small = |part: &&Part| self.replaces_from.is_none() && part.rows.size() <= SMALL;
        let (small, large): (Vec<_>, Vec<_>) = parts.iter().partition(is_small);
        let publish_each =
            |parts: &[&Part]| parts.iter().try_for_each(|part| self.publish_one(part, if_exists));
        thread::scope(|scope| {
            let mut threads = Vec::new();
            for share in small.chunks(small.len().div_ceil(MAX_THREADS).max(1)) {
                let thread = thread::Builder::new().name(format!("write {}", self.step));
                let thread = thread.spawn_scoped(scope, || publish_each(share));
                threads.push(thread.map_err(Error::io("cannot start a thread"))?);
            }
            publish_each(&large)?;
            threads.into_iter().try_for_each(|it| it.join().expect("a write does not panic"))
        })?;
        let name = |part: &Part| file_name(&part.partition, seal_of(part).number);
        let names: Vec<_> = parts.iter().map(name).collect();
        self.target.sync(&names).map_err(self.failure("write", ""))?;
        let noted = self.numbers.lock().mark_published(parts.iter().map(|it| seal_of(it).number));
        // The files themselves still tell a resume that they are there.
        if let Err(cause) = noted {
            tracing::warn!("step `{}`: cannot note which files are published: {cause}", self.step);
        }
        Ok(())
    }

    fn publish_one(&self, part: &Part, if_exists: IfExists) -> Result {
        let seal = seal_of(part);
        let name = file_name(&part.partition, seal.number);
        let replaces = self.replaces_from.is_some_and(|first| seal.number >= first);
        let if_exists = if replaces { IfExists::Replace } else { if_exists };
        let published = self.target.publish(&name, if_exists, &|out| self.write(part, seal, out));
        published.map_err(self.failure("write", &name))
    }

    fn write(&self, part: &Part, seal: &Seal, out: &mut (dyn Write + Send)) -> io::Result<()> {
        let write = |out: &mut (dyn Write + Send)| {
            self.format.write_file(&seal.format_state, &part.rows, out)
        };
        let mut out = BufWriter::with_capacity(128 << 10, out);
        match self.compression {
            Compression::None => write(&mut out)?,
            Compression::Gzip => {
                let mut encoder = GzEncoder::new(&mut out, flate2::Compression::default());
                write(&mut encoder)?;
                encoder.finish()?;
            }
            Compression::Zstd => {
                let mut encoder = zstd::Encoder::new(&mut out, zstd::DEFAULT_COMPRESSION_LEVEL)?;
                encoder.include_checksum(true)?;
                write(&mut encoder)?;
                encoder.finish()?;
            }
        }
        out.into_inner().map(drop).map_err(io::IntoInnerError::into_error)
    }

    fn failure(&self, verb: &str, name: &str) -> impl FnOnce(io::Error) -> Error + use<> {
        Error::io(format!("step `{}`: cannot {verb} {}", self.step, self.target.show(name)))
    }
}

fn seal_of(part: &Part) -> &Seal {
    part.seal.as_ref().expect("only sealed parts are published")
}
