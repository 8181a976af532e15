//! Turns sealed parts into files, on a subtask's writing thread.

use std::io::{self, BufWriter, Write};

use flate2::write::GzEncoder;
use parking_lot::Mutex;
use wasmill_engine::{Error, Result};

use super::format::FileFormat;
use super::numbers::Numbers;
use super::partition::file_name;
use super::parts::{Part, Seal};
use super::target::{IfExists, Target};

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
        let seals = || parts.iter().map(|part| part.seal.as_ref().expect("it was sealed"));
        let mut names = Vec::new();
        for (part, seal) in parts.iter().zip(seals()) {
            let name = file_name(&part.partition, seal.number);
            let published =
                self.target.publish(&name, if_exists, &|out| self.write(part, seal, out));
            published.map_err(self.failure("write", &name))?;
            names.push(name);
        }
        self.target.sync(&names).map_err(self.failure("write", ""))?;
        let noted = self.numbers.lock().mark_published(seals().map(|seal| seal.number));
        // The files themselves still tell a resume that they are there.
        if let Err(cause) = noted {
            tracing::warn!("step `{}`: cannot note which files are published: {cause}", self.step);
        }
        Ok(())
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
