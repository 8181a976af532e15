//! What an HTTP source keeps in a checkpoint. `docs/internals/formats.md` has the format.

use serde::{Deserialize, Serialize};

/// It covers the log's files too.
const VERSION: u32 = 1;

/// Where the next record begins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    pub group: u64,
    /// In that group's records, in bytes.
    pub offset: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Saved {
    /// The random id of the log that `next` is in.
    pub log: u64,
    /// How many runs of the job have had that log.
    pub run: u64,
    pub next: Cursor,
    /// The groups at which the checkpoints before this one are, oldest first.
    pub earlier: Vec<u64>,
    /// Whether the job may have logged requests beyond `next`.
    pub needs_log: bool,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    state: T,
}

impl Saved {
    pub fn encode(&self) -> Vec<u8> {
        serde_json::to_vec(&Versioned { version: VERSION, state: self }).expect("it is plain data")
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, String> {
        let unreadable = |error| format!("its state is unreadable: {error}");
        let Versioned { version, state } = serde_json::from_slice(bytes).map_err(unreadable)?;
        if version != VERSION {
            return Err(format!("its state has version {version}; upgrade Wasmill"));
        }
        serde_json::from_value(state).map_err(unreadable)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_is_read_and_a_later_one_refused() {
        let bytes = br#"{"version":1,"log":18446744073709551615,"run":3,"next":{"group":7,"offset":12},"earlier":[2,5],"needs_log":true}"#;
        let next = Cursor { group: 7, offset: 12 };
        let saved = Saved { log: u64::MAX, run: 3, next, earlier: vec![2, 5], needs_log: true };
        assert_eq!(Saved::decode(bytes), Ok(saved.clone()));
        assert_eq!(Saved::decode(&saved.encode()), Ok(saved));
        assert!(Saved::decode(br#"{"version":2}"#).unwrap_err().contains("version 2"));
    }
}
