//! A checkpoint's file: magic, version, a JSON index, the bytes that it lists, and a checksum of all
//! that. The index may also name shared files in the same folder.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Checkpoint, Chunk, StepState, SwappedModule};
use crate::plan::AppliedFile;
use crate::state::KEY_GROUPS;
use crate::storage::{Handle, Hashed, Storage, StoredBytes, is_shared_file};

const MAGIC: &[u8; 8] = b"WASMILL\x1a";
const HEAD_LEN: u64 = 16;
const CHECKSUM_LEN: u64 = 16;
/// A file of up to this size is read at once. A larger one, such as a savepoint, is read as needed.
const MAX_LOADED: u64 = 16 << 20;

/// Why a file is not a checkpoint that can be restored.
#[derive(Debug, thiserror::Error)]
pub enum FormatError {
    /// It is cut short or changed.
    #[error("it is damaged: {0}")]
    Damaged(&'static str),
    /// A file that it refers to is missing or changed.
    #[error(
        "it needs {name} in the same folder, which is {problem}; to keep a checkpoint, copy its \
         whole folder or take a savepoint"
    )]
    Incomplete {
        /// That file.
        name: String,
        /// What is wrong with it.
        problem: &'static str,
    },
    /// It is whole, and of a later release.
    #[error(
        "it has format version {0}, and this Wasmill reads versions 1 to {latest}; upgrade Wasmill",
        latest = Checkpoint::VERSION
    )]
    Version(u32),
    /// It is whole, and divides keys another way.
    #[error("it has {0} key groups, and this Wasmill has {KEY_GROUPS}")]
    KeyGroups(usize),
    /// The disk did not give it.
    #[error(transparent)]
    Io(#[from] io::Error),
}

use FormatError::Damaged;

#[derive(Serialize, Deserialize)]
struct Index {
    id: u64,
    job: String,
    terminal: bool,
    key_groups: usize,
    steps: Vec<StepIndex>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    modules: Vec<ModuleIndex>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    applied: Option<AppliedFile>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    rewinds: bool,
}

/// Where some bytes are.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Place {
    /// Next in this file, with this length.
    Here(u64),
    Shared {
        file: String,
        len: u64,
        hash: String,
    },
}

#[derive(Serialize, Deserialize)]
struct ModuleIndex {
    name: String,
    named_hash: String,
    wasm: Place,
    files: Vec<(String, Place)>,
    config: BTreeMap<String, serde_json::Map<String, serde_json::Value>>,
}

#[derive(Serialize, Deserialize)]
struct StepIndex {
    id: String,
    settings: BTreeMap<String, String>,
    state_version: Option<u32>,
    chunks: Vec<ChunkIndex>,
}

/// Its part, its length, and its handles.
#[derive(Serialize, Deserialize)]
struct ChunkIndex(u32, u64, #[serde(default, skip_serializing_if = "Vec::is_empty")] Vec<Place>);

impl Index {
    fn shared_files(self) -> impl Iterator<Item = String> {
        let chunks = self.steps.into_iter().flat_map(|step| step.chunks).flat_map(|chunk| chunk.2);
        let modules = self.modules.into_iter().flat_map(|module| {
            module.files.into_iter().map(|(_, place)| place).chain([module.wasm])
        });
        chunks.chain(modules).filter_map(|place| match place {
            Place::Here(_) => None,
            Place::Shared { file, .. } => Some(file),
        })
    }
}

impl Checkpoint {
    /// The format version of the checkpoints that a job takes.
    pub const VERSION: u32 = 2;

    /// Writes the checkpoint's file. It refers to the shared files of `dir`, and has a copy of all
    /// else. `share` may make such a file of a module's bytes.
    pub fn write(
        &self,
        out: impl Write,
        storage: &Arc<dyn Storage>,
        dir: Option<&Path>,
        mut share: impl FnMut(&Bytes) -> io::Result<Handle>,
    ) -> io::Result<()> {
        let mut copies = Vec::new();
        let mut place = |handle: Handle| match dir.and_then(|dir| handle.shared_in(dir)) {
            Some((file, hash)) => {
                Place::Shared { file: file.into(), len: handle.len(), hash: format!("{hash:016x}") }
            }
            None => Place::Here(copies.push_mut(handle).len()),
        };
        let (mut steps, mut modules) = (Vec::new(), Vec::new());
        for StepState { id, settings, state_version, chunks } in self.steps.iter().cloned() {
            let index = |Chunk { part, bytes, handles }| {
                let len = bytes.len() as u64;
                place(Handle::Inline(bytes));
                ChunkIndex(part, len, handles.into_iter().map(&mut place).collect())
            };
            steps.push(StepIndex {
                id,
                settings,
                state_version,
                chunks: chunks.into_iter().map(index).collect(),
            });
        }
        for SwappedModule { name, named_hash, wasm, files, config } in self.modules.iter().cloned()
        {
            let wasm = place(share(&wasm)?);
            let files = files.into_iter().map(|(name, bytes)| Ok((name, place(share(&bytes)?))));
            modules.push(ModuleIndex {
                name,
                named_hash,
                wasm,
                files: files.collect::<io::Result<_>>()?,
                config,
            });
        }
        let (id, job, terminal) = (self.id, self.job.clone(), self.terminal);
        let index = serde_json::to_vec(&Index {
            id,
            job,
            terminal,
            key_groups: KEY_GROUPS,
            steps,
            modules,
            applied: self.applied.clone(),
            rewinds: self.rewinds,
        })?;

        let mut out = Hashed::new(out);
        out.write_all(
            &[MAGIC, &self.version.to_le_bytes()[..], &(index.len() as u32).to_le_bytes(), &index]
                .concat(),
        )?;
        for handle in copies {
            io::copy(&mut handle.reader(storage), &mut out)?;
        }
        out.write_all(&out.hash.digest128().to_le_bytes())?;
        out.flush()
    }

    /// Reads the checkpoint at `path`, once every byte of it and of its shared files has been checked.
    pub fn read(storage: &Arc<dyn Storage>, path: &Path) -> Result<Self, FormatError> {
        let mut file = whole_file(storage, path)?;
        if file.len() <= MAX_LOADED {
            file = Handle::Inline(file.load(storage)?);
        }
        let mut file = Cursor { storage, rest: file };
        let body = file
            .take(file.rest.len().checked_sub(CHECKSUM_LEN).ok_or(Damaged("it is cut short"))?)?;
        if body.digest(storage)?.digest128().to_le_bytes() != *file.load(CHECKSUM_LEN)? {
            return Err(Damaged("its checksum does not match"));
        }
        file.rest = body;
        let (version, index) = file.index()?;
        let (mut steps, mut modules) = (Vec::new(), Vec::new());
        for StepIndex { id, settings, state_version, chunks } in index.steps {
            let chunks = chunks.into_iter().map(|ChunkIndex(part, len, places)| {
                let bytes = file.load(len)?;
                let handles = places.into_iter().map(|place| file.find(place, path));
                Ok(Chunk { part, bytes, handles: handles.collect::<Result<_, FormatError>>()? })
            });
            steps.push(StepState {
                id,
                settings,
                state_version,
                chunks: chunks.collect::<Result<_, FormatError>>()?,
            });
        }
        for ModuleIndex { name, named_hash, wasm, files, config } in index.modules {
            let mut load = |place| Ok::<_, FormatError>(file.find(place, path)?.load(storage)?);
            let wasm = load(wasm)?;
            let files = files.into_iter().map(|(name, place)| Ok((name, load(place)?)));
            modules.push(SwappedModule {
                name,
                named_hash,
                wasm,
                files: files.collect::<Result<_, FormatError>>()?,
                config,
            });
        }
        let Index { id, job, terminal, applied, rewinds, .. } = index;
        Ok(Checkpoint { version, id, job, terminal, steps, modules, applied, rewinds })
    }

    /// The names of the shared files that the checkpoint at `path` refers to. It reads only the index.
    pub(super) fn shared_files(
        storage: &Arc<dyn Storage>,
        path: &Path,
    ) -> Result<impl Iterator<Item = String> + use<>, FormatError> {
        Ok(Cursor { storage, rest: whole_file(storage, path)? }.index()?.1.shared_files())
    }

    /// The job file that it names. It reads only the index.
    pub(super) fn applied_file(
        storage: &Arc<dyn Storage>,
        path: &Path,
    ) -> Result<Option<AppliedFile>, FormatError> {
        Ok(Cursor { storage, rest: whole_file(storage, path)? }.index()?.1.applied)
    }

    /// Whether `head` is how a checkpoint's file begins.
    pub fn begins(head: &[u8]) -> bool {
        head.starts_with(MAGIC)
    }
}

fn whole_file(storage: &Arc<dyn Storage>, path: &Path) -> io::Result<Handle> {
    Ok(Handle::Stored(StoredBytes {
        path: path.into(),
        offset: 0,
        len: storage.size(path)?,
        hash: None,
    }))
}

/// The part of a checkpoint's file that has yet to be read.
struct Cursor<'a> {
    storage: &'a Arc<dyn Storage>,
    rest: Handle,
}

impl Cursor<'_> {
    fn take(&mut self, len: u64) -> Result<Handle, FormatError> {
        let taken = self.rest.slice(0, len).ok_or(Damaged("it is cut short"))?;
        self.rest = self.rest.slice(len, self.rest.len() - len).expect("the rest is there");
        Ok(taken)
    }

    fn load(&mut self, len: u64) -> Result<Bytes, FormatError> {
        Ok(self.take(len)?.load(self.storage)?)
    }

    /// The format version, and the index.
    fn index(&mut self) -> Result<(u32, Index), FormatError> {
        let head = self.load(HEAD_LEN)?;
        let Some(([version, len], _)) = head.strip_prefix(MAGIC).map(<[u8]>::as_chunks) else {
            return Err(Damaged("it is not a checkpoint"));
        };
        let version = u32::from_le_bytes(*version);
        if !(1..=Checkpoint::VERSION).contains(&version) {
            return Err(FormatError::Version(version));
        }
        let index: Index = serde_json::from_slice(&self.load(u32::from_le_bytes(*len).into())?)
            .map_err(|_| Damaged("its index is unreadable"))?;
        if index.key_groups != KEY_GROUPS {
            return Err(FormatError::KeyGroups(index.key_groups));
        }
        Ok((version, index))
    }

    /// The bytes at `place`, for the checkpoint at `path`.
    fn find(&mut self, place: Place, path: &Path) -> Result<Handle, FormatError> {
        let (name, len, hash) = match place {
            Place::Here(len) => return self.take(len),
            Place::Shared { file, len, hash } => (file, len, u64::from_str_radix(&hash, 16).ok()),
        };
        if !is_shared_file(&name) || name.contains(['/', '\0']) {
            return Err(Damaged("its index is unreadable"));
        }
        let path = path.with_file_name(&name);
        let size = match self.storage.size(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                return Err(FormatError::Incomplete { name, problem: "missing" });
            }
            size => size?,
        };
        let handle = Handle::Stored(StoredBytes { path: path.into(), offset: 0, len, hash });
        if size != len || Some(handle.digest(self.storage)?.digest()) != hash {
            return Err(FormatError::Incomplete { name, problem: "damaged" });
        }
        Ok(handle)
    }
}
