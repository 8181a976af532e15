//! Stand-ins for what the checkpoint format needs of the engine.

pub const KEY_GROUPS: usize = 128;

#[derive(Debug, PartialEq)]
pub struct Checkpoint {
    pub id: u64,
    pub job: String,
    pub terminal: bool,
    pub steps: Vec<StepState>,
}

#[derive(Debug, PartialEq)]
pub struct StepState {
    pub id: String,
    pub settings: std::collections::BTreeMap<String, String>,
    pub state_version: Option<u32>,
    pub chunks: Vec<Chunk>,
}

#[derive(Debug, PartialEq)]
pub struct Chunk {
    pub part: u32,
    pub bytes: bytes::Bytes,
}
