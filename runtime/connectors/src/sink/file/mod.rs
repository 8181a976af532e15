//! The file sink. With checkpoints it is exactly-once: bytes are staged in a checkpoint with their
//! offset, and appended only when that checkpoint is durable.

mod writer;

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use wasmill_engine::connector::{OpenContext, Sink, SinkWriter, Traits};
use wasmill_engine::{Error, Result};
use writer::{FileWriter, Saved};

use super::Outlet;
use crate::format::{Encoder, SAMPLE, ending};
use crate::{Encoding, Format, Writing};

/// The last of a sink's checks, since on Flink its `path` is a folder.
pub const NAMES_NO_FILE: &str = "`path` must name a file";

/// What a fresh start does with a file that exists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileMode {
    /// Refuses to start.
    #[default]
    Create,
    /// Empties it.
    Overwrite,
    /// Adds to it.
    Append,
}

/// Lines in a file.
#[derive(Clone, Debug)]
pub struct FileSink {
    name: String,
    path: PathBuf,
    mode: FileMode,
    encoding: Encoding,
    settings: Writing,
}

impl FileSink {
    /// Writes `path`, which is relative to `base`. Without a `format`, its ending decides.
    pub fn new(
        base: &Path,
        path: &str,
        mode: FileMode,
        format: Option<Format>,
        envelope: bool,
        mut settings: Writing,
    ) -> Self {
        let encoding =
            Encoding { format: format.unwrap_or_else(|| Format::of_path(path)), envelope };
        if encoding.format == Format::Csv {
            // Without the mark, Excel reads UTF-8 as the system's code page.
            settings.bom = settings.bom.or(Some(true));
            settings.delimiter = settings.delimiter.or((ending(path).0 == "tsv").then_some('\t'));
        }
        FileSink { name: path.to_owned(), path: base.join(path), mode, encoding, settings }
    }

    /// An encoder that goes on after the file's first `kept` bytes, and then `tail`.
    fn encoder(&self, zone: Option<&str>, kept: u64, tail: &[u8]) -> io::Result<Encoder> {
        let mut encoder = Encoder::new(self.encoding, &self.settings, zone);
        if let Encoder::Table(table) = &mut encoder {
            let mut head = Vec::new();
            if kept > 0 {
                File::open(&self.path)?.take(kept.min(SAMPLE as u64)).read_to_end(&mut head)?;
            }
            head.extend(tail.iter().take(SAMPLE - head.len()));
            table.continue_file(&head, head.len() < SAMPLE).map_err(|why| {
                io::Error::other(format!(
                    "{why}\nhelp: rows can be added only to UTF-8 CSV that begins with its header"
                ))
            })?;
        }
        Ok(encoder)
    }

    /// Whether the path is a device or a pipe, which has no length to check.
    fn is_special(&self) -> bool {
        self.path.metadata().is_ok_and(|meta| !meta.is_file())
    }

    fn length(&self) -> io::Result<Option<u64>> {
        match self.path.metadata() {
            Ok(meta) if meta.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
            Ok(meta) => Ok(meta.is_file().then_some(meta.len())),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Whether the file has `expected` at `offset`.
    fn holds(&self, offset: u64, expected: &[u8]) -> bool {
        let mut found = vec![0; expected.len()];
        let mut read = || File::open(&self.path)?.read_exact_at(&mut found, offset);
        expected.is_empty() || (read().is_ok() && found == expected)
    }

    /// What a restored checkpoint staged and the file lacks.
    fn missing_tail<'a>(
        &self,
        offset: u64,
        staged: &'a [u8],
        length: u64,
    ) -> Result<&'a [u8], String> {
        let written = length
            .checked_sub(offset)
            .and_then(|written| staged.split_at_checked(written as usize));
        let problem = match written {
            _ if self.is_special() => return Ok(staged),
            Some((written, missing)) if self.holds(offset, written) => return Ok(missing),
            Some(_) => "does not end with what the checkpoint wrote there".to_owned(),
            None if length < offset => {
                format!("is {length} bytes long, and the checkpoint had written {offset}")
            }
            None => format!(
                "is {length} bytes long, which is more than the checkpoint's {}, so its output would repeat",
                offset + staged.len() as u64
            ),
        };
        let help = "put the file back as the job left it, write to another `path`, or start anew with `--fresh`";
        Err(format!("{} {problem}\nhelp: {help}", self.path.display()))
    }

    /// The state that the checkpoint has for this very file.
    fn restored<'a>(&self, cx: &OpenContext<'a>) -> Result<Option<(u64, &'a [u8])>, String> {
        let Some(state) = cx.restored.first() else { return Ok(None) };
        let (head, staged) = state.split_at(memchr::memchr(b'\n', state).map_or(0, |end| end + 1));
        let saved: Saved = serde_json::from_slice(head)
            .map_err(|e| format!("its saved state is unreadable: {e}"))?;
        if Path::new(&saved.path).components().eq(Path::new(&self.name).components()) {
            return Ok(Some((saved.offset, staged)));
        }
        tracing::warn!(
            "step `{}` now writes {}; {} is complete up to the checkpoint if it has at least {} bytes",
            cx.step,
            self.name,
            saved.path,
            saved.offset.saturating_add(staged.len() as u64)
        );
        Ok(None)
    }

    /// Appends, opening the file at the first write.
    fn appender(&self, truncate: bool, sync: bool) -> impl FnMut(&[u8]) -> io::Result<()> + use<> {
        let (path, mut opened) = (self.path.clone(), None);
        move |bytes| {
            let file = match &mut opened {
                Some(file) => file,
                None => {
                    let folder = Path::new(".").join(path.parent().unwrap_or(Path::new("")));
                    fs::create_dir_all(&folder)?;
                    let file = OpenOptions::new().create(true).append(true).open(&path)?;
                    if truncate {
                        file.set_len(0)?;
                    }
                    if sync {
                        File::open(folder)?.sync_all()?;
                    }
                    opened.insert(file)
                }
            };
            file.write_all(bytes)?;
            if sync { file.sync_data() } else { Ok(()) }
        }
    }
}

/// One spelling for each file, which need not exist yet.
fn resolved(path: &Path) -> PathBuf {
    let by_parent = || Some(resolved(path.parent()?).join(path.file_name()?));
    let absolute = || std::path::absolute(Path::new(".").join(path)).unwrap_or_default();
    Path::new(".").join(path).canonicalize().ok().or_else(by_parent).unwrap_or_else(absolute)
}

impl Sink for FileSink {
    fn traits(&self) -> Traits {
        let regular = !self.is_special();
        let writes = regular.then(|| resolved(&self.path));
        Traits {
            kind: "file",
            target: self.name.clone(),
            single: true,
            exactly_once: regular,
            writes,
            ..Traits::default()
        }
    }

    fn check(&self) -> Result<(), (&'static str, String)> {
        if ending(&self.name).1 {
            let why = "a sink does not compress; write to standard output, and pipe that to gzip";
            return Err(("path", why.into()));
        }
        self.encoding.check(&self.settings)?;
        let names_no_file = self.name.is_empty() || self.name.ends_with('/') || self.path.is_dir();
        if names_no_file { Err(("path", NAMES_NO_FILE.into())) } else { Ok(()) }
    }

    fn open(&self, cx: &OpenContext<'_>) -> Result<Vec<Box<dyn SinkWriter>>> {
        let writing = format!("step `{}`: cannot write {}", cx.step, self.path.display());
        let refuse = |why| Error::Refused(format!("step `{}`: {why}", cx.step));
        let length = self.length().map_err(Error::io(&writing))?;
        let (mut offset, mut staged, mut truncate) = (length.unwrap_or(0), Vec::new(), false);
        // A pipe cannot say what it has had, so a resume would repeat all that was staged for it.
        let staging = cx.checkpointing && !self.is_special();
        // With checkpoints a new file waits for the first, or a crash before that would leave a
        // file that the next run refuses.
        let mut first_write = (!staging).then(Bytes::new);
        match (self.restored(cx).map_err(refuse)?, self.mode, length) {
            (Some((from, bytes)), ..) => {
                first_write = Some(Bytes::copy_from_slice(
                    self.missing_tail(from, bytes, offset).map_err(refuse)?,
                ));
                offset = from + bytes.len() as u64;
            }
            (None, _, None) => {}
            (None, FileMode::Create, Some(_)) => {
                let help = "remove it, or set `mode = \"overwrite\"` or `mode = \"append\"`";
                return Err(refuse(format!(
                    "{} exists already\nhelp: {help}",
                    self.path.display()
                )));
            }
            (None, FileMode::Overwrite, _) => {
                (offset, truncate, first_write) = (0, true, Some(Bytes::new()))
            }
            (None, FileMode::Append, Some(length)) => {
                if length > 0 && !self.holds(length - 1, b"\n") {
                    staged.push(b'\n');
                }
            }
        }
        let kept = if truncate { 0 } else { length.unwrap_or(0) };
        let tail = first_write.as_deref().unwrap_or_default();
        let mut encoder = self.encoder(cx.zone, kept, tail).map_err(Error::io(&writing))?;
        encoder.begin(&mut staged);
        let (mut append, doing) = (self.appender(truncate, staging), writing.clone());
        let outlet =
            Outlet::spawn(cx.step, move |bytes| append(bytes).map_err(Error::io(&writing)))?;
        Ok(vec![Box::new(FileWriter {
            name: self.name.clone(),
            doing,
            encoder,
            outlet,
            staging,
            first_write,
            offset,
            staged,
            in_snapshot: 0,
            committed: false,
        })])
    }
}
