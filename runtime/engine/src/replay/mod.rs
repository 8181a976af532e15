//! Replay files: all that it takes to run a failed record again, on any machine.
//! `docs/internals/formats.md` specifies the format.

mod recorder;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine as _};
pub(crate) use recorder::Recorder;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use wasmill_sandbox::{Limits, Size, Variables};

const FORMAT: &str = "wasmill replay";
const VERSION: u64 = 2;
const MAX_LEN: usize = 1 << 30;

/// Whether `name` is that of a module beside replay files.
pub fn is_module_file(name: &str) -> bool {
    let hash = name.strip_suffix(".wasm").unwrap_or_default();
    hash.len() == 64 && hash.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// A call that failed, and the module that it failed in.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Replay {
    format: String,
    version: u64,
    /// The job's name.
    pub job: String,
    /// The step's id.
    pub step: String,
    /// When it failed, in epoch milliseconds.
    pub time: i64,
    /// Why.
    pub error: String,
    /// The function's name in the manifest.
    pub function: String,
    /// The step's config as a job file has it, with `${NAME}` for what comes from the environment.
    pub config: serde_json::Map<String, serde_json::Value>,
    /// The job's `max_record`.
    pub max_record: usize,
    /// The ABI's number for the operation.
    pub(crate) op: u32,
    /// The entries of the key's named states, and then the call's input, which ends with the record or timer that failed.
    pub(crate) frames: Base64,
    /// The module.
    pub module: RecordedModule,
}

/// A module as a job ran it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecordedModule {
    /// Its name in the job.
    pub name: String,
    /// The hash of `wasm`.
    pub sha256: String,
    /// Its limits.
    pub limits: Limits,
    /// Its named files.
    pub files: BTreeMap<String, Base64>,
    /// Its file. A large one is beside the replay files, once for all of them.
    #[serde(default, skip_serializing_if = "Base64::is_empty")]
    pub wasm: Base64,
}

/// Bytes, which are text in the file.
#[derive(Clone, Debug, Default)]
pub struct Base64(pub Vec<u8>);

impl Base64 {
    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Serialize for Base64 {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Base64 {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        BASE64_STANDARD.decode(text).map(Base64).map_err(serde::de::Error::custom)
    }
}

impl Replay {
    /// Reads a replay file. An error is what to say after the file's name.
    pub fn read(file: impl Read) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Versioned {
            #[serde(default)]
            format: String,
            #[serde(default)]
            version: u64,
        }
        let other = || "is not a replay file; a failed record's error names one".to_owned();
        let unreadable = |error| format!("cannot be read: {error}");
        let (mut file, mut bytes) = (file.take(MAX_LEN as u64 + 1), Vec::new());
        // Something else may be large or endless, and shows itself at once.
        file.by_ref().take(256).read_to_end(&mut bytes).map_err(unreadable)?;
        if !String::from_utf8_lossy(&bytes)
            .trim_start_matches('\u{feff}')
            .trim_start()
            .starts_with('{')
        {
            return Err(other());
        }
        file.read_to_end(&mut bytes).map_err(unreadable)?;
        if bytes.len() > MAX_LEN {
            return Err(format!("is larger than {}, the most for a replay file", Size(MAX_LEN)));
        }
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let damaged = |error| format!("is damaged: {error}");
        let Versioned { format, version } = serde_json::from_slice(json).map_err(damaged)?;
        if format != FORMAT {
            return Err(other());
        } else if !(1..=VERSION).contains(&version) {
            return Err(format!(
                "has format version {version}, and this Wasmill reads versions 1 to {VERSION}; upgrade Wasmill"
            ));
        }
        let mut replay: Replay = serde_json::from_slice(json).map_err(damaged)?;
        // Its strings are what the function got, so a `${` in one is no variable.
        if version == 1 {
            Variables::default().restore_config(&mut replay.config);
        }
        Ok(replay)
    }

    /// Reads the module that the replay file at `path` has beside it, if it does not hold it.
    pub fn find_module(&mut self, path: &Path) -> Result<(), String> {
        let RecordedModule { sha256, limits, wasm, .. } = &mut self.module;
        if !wasm.is_empty() {
            return Ok(());
        }
        let name = format!("{sha256}.wasm");
        if !is_module_file(&name) {
            return Err("is damaged: it has no module".into());
        }
        let file = File::open(path.with_file_name(&name));
        let read = file.and_then(|file| file.take(limits.max_size as u64).read_to_end(&mut wasm.0));
        read.map(drop)
            .map_err(|error| format!("needs its module {name} in the same folder: {error}"))
    }

    fn write(&self, mut file: impl Write) -> std::io::Result<()> {
        file.write_all(&serde_json::to_vec_pretty(self)?)
    }
}
