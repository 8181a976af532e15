//! Stand-ins for what the checkpoint format needs of the engine.

use std::collections::BTreeMap;

use crate::Chunk;

#[derive(Debug, PartialEq)]
pub struct Checkpoint {
    pub version: u32,
    pub id: u64,
    pub job: String,
    pub terminal: bool,
    pub steps: Vec<StepState>,
    pub modules: Vec<SwappedModule>,
    pub applied: Option<AppliedFile>,
    pub rewinds: bool,
}

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct AppliedFile {
    pub path: String,
    pub replaces: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SwappedModule {
    pub name: String,
    pub named_hash: String,
    pub wasm: bytes::Bytes,
    pub files: BTreeMap<String, bytes::Bytes>,
    pub config: BTreeMap<String, serde_json::Map<String, serde_json::Value>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct StepState {
    pub id: String,
    pub settings: BTreeMap<String, String>,
    pub state_version: Option<u32>,
    pub chunks: Vec<Chunk>,
}
