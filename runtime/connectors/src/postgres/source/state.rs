//! What a checkpoint keeps. `docs/internals/formats.md` describes it.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::postgres::PgError;

const VERSION: u32 = 1;

/// A place in the server's write-ahead log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Lsn(pub u64);

impl fmt::Display for Lsn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:X}/{:X}", self.0 >> 32, self.0 as u32)
    }
}

impl FromStr for Lsn {
    type Err = PgError;

    fn from_str(text: &str) -> Result<Self, PgError> {
        let half = |digits| u32::from_str_radix(digits, 16).ok().map(u64::from);
        let lsn = text.split_once('/').and_then(|(high, low)| Some(half(high)? << 32 | half(low)?));
        lsn.map(Lsn).ok_or_else(|| PgError::permanent("the server sent a malformed log position"))
    }
}

/// A place between two changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    /// Every transaction that commits before this has been read.
    pub lsn: Lsn,
    /// So have this many changes of the one that commits here.
    pub changes: u64,
}

impl Position {
    pub fn at(lsn: Lsn) -> Self {
        Position { lsn, changes: 0 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SlotKind {
    /// The job has made it, and may drop it.
    Own,
    /// The user has named it.
    Named,
    /// It goes with the connection.
    Temporary,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct State {
    pub version: u32,
    /// Whether the job took checkpoints. If not, the slot has kept nothing for this state.
    pub checkpointed: bool,
    /// The table's OID.
    pub table: u32,
    pub slot: String,
    pub slot_kind: SlotKind,
    pub publication: String,
    /// The OID of the catalog's row that puts the table in the publication.
    pub membership: u32,
    /// Where the changes go on. There is none until the table has been copied.
    pub position: Option<Position>,
    /// How many rows of the first staged file have been emitted.
    pub rows: u64,
    /// The OIDs of the partitions that may have given rows, or that of a plain table.
    pub partitions: BTreeSet<u32>,
}

impl State {
    /// That of a source which has read nothing.
    pub fn new(slot: String, slot_kind: SlotKind, checkpointed: bool) -> Self {
        State {
            version: VERSION,
            checkpointed,
            table: 0,
            slot,
            slot_kind,
            publication: String::new(),
            membership: 0,
            position: None,
            rows: 0,
            partitions: BTreeSet::new(),
        }
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, &'static str> {
        let state = serde_json::from_slice::<State>(bytes).ok();
        state
            .filter(|it| it.version == VERSION)
            .ok_or("its state is damaged, or of a later release")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_decodes() {
        let bytes = br#"{"version":1,"checkpointed":true,"table":16384,"slot":"s","slot_kind":"own","publication":"p","membership":16390,"position":{"lsn":4294967306,"changes":2},"rows":7,"partitions":[16384]}"#;
        let state = State::decode(bytes).unwrap();
        assert_eq!(state.position, Some(Position { lsn: "1/A".parse().unwrap(), changes: 2 }));
        assert_eq!((state.rows, state.slot_kind), (7, SlotKind::Own));
        assert_eq!(serde_json::to_vec(&state).unwrap(), bytes);
        assert!(
            State::decode(&serde_json::to_vec(&State { version: 2, ..state }).unwrap()).is_err()
        );
    }
}
