//! A checkpoint as bytes: magic, version, a JSON index, the chunks, and a checksum of all that.

use std::collections::BTreeMap;
use std::io::{self, Write};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use super::{Checkpoint, Chunk, StepState, SwappedModule};
use crate::state::KEY_GROUPS;

const MAGIC: &[u8; 8] = b"WASMILL\x1a";

/// Why bytes are not a checkpoint that can be restored.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum FormatError {
    /// They are cut short or changed.
    #[error("it is damaged: {0}")]
    Damaged(&'static str),
    /// They are whole, and of a later release.
    #[error(
        "it has format version {0}, and this Wasmill reads versions 1 to {latest}; upgrade Wasmill",
        latest = Checkpoint::VERSION
    )]
    Version(u32),
    /// They are whole, and divide keys another way.
    #[error("it has {0} key groups, and this Wasmill has {KEY_GROUPS}")]
    KeyGroups(usize),
}

#[derive(Serialize, Deserialize)]
struct Index {
    id: u64,
    job: String,
    terminal: bool,
    key_groups: usize,
    steps: Vec<StepIndex>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    modules: Vec<ModuleIndex>,
}

/// The numbers are lengths. The module's bytes and then its files follow the steps' chunks.
#[derive(Serialize, Deserialize)]
struct ModuleIndex {
    name: String,
    named_hash: String,
    wasm: usize,
    files: Vec<(String, usize)>,
    config: BTreeMap<String, serde_json::Map<String, serde_json::Value>>,
}

#[derive(Serialize, Deserialize)]
struct StepIndex {
    id: String,
    settings: BTreeMap<String, String>,
    state_version: Option<u32>,
    /// (part, length)
    chunks: Vec<(u32, usize)>,
}

impl Checkpoint {
    /// The format version of the checkpoints that a job takes.
    pub const VERSION: u32 = 2;

    /// Writes the checkpoint's file.
    pub fn write(&self, mut out: impl Write) -> io::Result<()> {
        let step = |step: &StepState| StepIndex {
            id: step.id.clone(),
            settings: step.settings.clone(),
            state_version: step.state_version,
            chunks: step.chunks.iter().map(|chunk| (chunk.part, chunk.bytes.len())).collect(),
        };
        let module = |module: &SwappedModule| ModuleIndex {
            name: module.name.clone(),
            named_hash: module.named_hash.clone(),
            wasm: module.wasm.len(),
            files: module.files.iter().map(|(name, bytes)| (name.clone(), bytes.len())).collect(),
            config: module.config.clone(),
        };
        let index = serde_json::to_vec(&Index {
            id: self.id,
            job: self.job.clone(),
            terminal: self.terminal,
            key_groups: KEY_GROUPS,
            steps: self.steps.iter().map(step).collect(),
            modules: self.modules.iter().map(module).collect(),
        })?;
        let head =
            [MAGIC, &self.version.to_le_bytes()[..], &(index.len() as u32).to_le_bytes(), &index]
                .concat();
        let chunks = self.steps.iter().flat_map(|step| &step.chunks).map(|chunk| &*chunk.bytes);
        let modules = self
            .modules
            .iter()
            .flat_map(|module| [&module.wasm].into_iter().chain(module.files.values()));
        let mut checksum = Xxh3::new();
        for piece in std::iter::once(&*head).chain(chunks).chain(modules.map(|bytes| &**bytes)) {
            checksum.update(piece);
            out.write_all(piece)?;
        }
        out.write_all(&checksum.digest128().to_le_bytes())?;
        out.flush()
    }

    /// Reads a checkpoint's file, all of it or none.
    pub fn read(file: Bytes) -> Result<Self, FormatError> {
        use FormatError::Damaged;
        let (body, checksum) = file.split_last_chunk().ok_or(Damaged("it is cut short"))?;
        if xxh3_128(body).to_le_bytes() != *checksum {
            return Err(Damaged("its checksum does not match"));
        }
        let word =
            |bytes: &[u8], at: usize| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
        let head = body
            .strip_prefix(MAGIC)
            .and_then(|rest| Some((word(rest, 0)?, word(rest, 4)?, &rest[8..])));
        let (version, index_len, rest) = head.ok_or(Damaged("it is not a checkpoint"))?;
        if !(1..=Self::VERSION).contains(&version) {
            return Err(FormatError::Version(version));
        }
        let (index, mut rest) =
            rest.split_at_checked(index_len as usize).ok_or(Damaged("its index is cut short"))?;
        let index: Index =
            serde_json::from_slice(index).map_err(|_| Damaged("its index is unreadable"))?;
        if index.key_groups != KEY_GROUPS {
            return Err(FormatError::KeyGroups(index.key_groups));
        }
        let mut take = |len| {
            rest.split_off(..len)
                .map(|bytes| file.slice_ref(bytes))
                .ok_or(Damaged("its state is cut short"))
        };
        let (mut steps, mut modules) = (Vec::new(), Vec::new());
        for StepIndex { id, settings, state_version, chunks } in index.steps {
            let chunks =
                chunks.into_iter().map(|(part, len)| Ok(Chunk { part, bytes: take(len)? }));
            steps.push(StepState {
                id,
                settings,
                state_version,
                chunks: chunks.collect::<Result<_, _>>()?,
            });
        }
        for ModuleIndex { name, named_hash, wasm, files, config } in index.modules {
            // Copies, since the job keeps them, and they would keep the whole file in memory.
            let mut copy = |len| take(len).map(|bytes| Bytes::copy_from_slice(&bytes));
            let wasm = copy(wasm)?;
            let files = files
                .into_iter()
                .map(|(name, len)| Ok((name, copy(len)?)))
                .collect::<Result<_, _>>()?;
            modules.push(SwappedModule { name, named_hash, wasm, files, config });
        }
        let Index { id, job, terminal, .. } = index;
        Ok(Checkpoint { version, id, job, terminal, steps, modules })
    }
}
