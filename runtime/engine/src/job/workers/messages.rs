//! What the parent and a worker say to each other, over a socket that only the two of them have.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::sync::Arc;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::blueprint::Blueprint;
use crate::checkpoint::{Chunk, StepState};
use crate::exchange::Secret;
use crate::fault::Location;
use crate::graph::Output;
use crate::metrics::Figures;
use crate::task::Report;
use crate::{Error, Result};

/// From the parent. Each comes with a ticket, and those that say so are answered by [`News::Done`].
#[derive(Clone, Serialize, Deserialize)]
pub enum Order {
    /// Build your tasks, listen, and answer.
    Deploy(Arc<Assignment>),
    /// Run them. These are the ports of all processes.
    Start(Vec<u16>),
    /// Open this job's operators for the module with this name, and answer.
    Open(Arc<Blueprint>, String),
    /// Give those to their tasks, and say [`News::Prepared`].
    Prepare,
    Verdict(bool),
    /// Send copies of these outputs of these nodes under this ticket, and answer.
    Tap(Vec<(usize, Port)>),
    /// End the tap with this ticket.
    Untap(u64),
    /// Send your figures, and answer.
    Survey,
    /// The answer to [`News::Locate`].
    Located(Option<Location>),
    Close,
    Cancel,
}

#[derive(Serialize, Deserialize)]
pub struct Assignment {
    pub job: Arc<Blueprint>,
    /// The worker's number, and how many there are.
    pub here: usize,
    pub workers: usize,
    pub secret: Secret,
    /// By stream node, its state version and what this worker needs of its state.
    pub states: BTreeMap<usize, (Option<u32>, Vec<Chunk>)>,
}

/// From a worker.
#[derive(Serialize, Deserialize)]
pub enum News {
    Done(u64, Result),
    Listening(u16),
    Report(usize, Report),
    Prepared,
    /// A tap's ticket, its frames, and how many more records it has dropped.
    Tapped(u64, #[serde(with = "blob")] Bytes, u64),
    /// Those of subtasks, each with its stream node and its index.
    Figures(Vec<(usize, usize, Figures)>),
    /// Where is this offset of this origin?
    Locate(u32, u64),
    /// It cannot go on, for this reason.
    Broken(String),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Port(#[serde(with = "OutputTwin")] pub Output);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Output")]
enum OutputTwin {
    Main,
    Errors,
    Late,
    Named(usize),
}

impl Assignment {
    pub fn state(&self, node: usize) -> Option<StepState> {
        let (state_version, chunks) = self.states.get(&node)?.clone();
        Some(StepState { id: String::new(), settings: BTreeMap::new(), state_version, chunks })
    }
}

pub fn write(mut socket: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut bytes = postcard::to_extend(message, vec![0; 8]).map_err(io::Error::other)?;
    let len = bytes.len() as u64 - 8;
    bytes[..8].copy_from_slice(&len.to_le_bytes());
    socket.write_all(&bytes)
}

pub fn read<T: DeserializeOwned>(mut socket: impl Read) -> io::Result<T> {
    let (mut len, mut bytes) = ([0; 8], Vec::new());
    socket.read_exact(&mut len)?;
    socket.take(u64::from_le_bytes(len)).read_to_end(&mut bytes)?;
    postcard::from_bytes(&bytes).map_err(io::Error::other)
}

/// An error's text, and as much of its kind as the parent acts on.
#[derive(Serialize, Deserialize)]
enum Told {
    Cancelled,
    Refused(String),
    Failed(String),
}

impl Serialize for Error {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let told = match self {
            Error::Cancelled => Told::Cancelled,
            Error::Refused(why) => Told::Refused(why.clone()),
            other => Told::Failed(other.to_string()),
        };
        told.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Error {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(match Told::deserialize(deserializer)? {
            Told::Cancelled => Error::Cancelled,
            Told::Refused(why) => Error::Refused(why),
            Told::Failed(why) => Error::Worker(why),
        })
    }
}

/// Encodes bytes in one piece, where serde would go through them one by one.
pub mod blob {
    use super::{Bytes, Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &Bytes, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(bytes)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Bytes, D::Error> {
        <&[u8]>::deserialize(deserializer).map(Bytes::copy_from_slice)
    }
}
