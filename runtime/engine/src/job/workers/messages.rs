//! What the parent and a worker say to each other, over a socket that only the two of them have.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::spec::JobSpec;
use crate::checkpoint::StepState;
use crate::exchange::Secret;
use crate::fault::Location;
use crate::metrics::MetricsSnapshot;
use crate::state::Chunk;
use crate::storage::raw_bytes;
use crate::task::{NodeOutputs, Report, RequestId, TaskCommand};
use crate::{Error, Result};

/// From the parent. Each comes with a request id. Those that say "answer" get a
/// [`WorkerEvent::Done`].
#[derive(Clone, Serialize, Deserialize)]
pub enum WorkerCommand {
    /// Send a heartbeat this often.
    Heartbeat(Duration),
    /// Build your tasks, listen, and answer.
    Deploy(Arc<Assignment>),
    /// Run them. These are the ports of all processes.
    Start(Vec<u16>),
    /// Pass this on to your tasks.
    Task(TaskCommand),
    /// For this swap, stage this job's operators of the module with this name, and answer.
    Stage(RequestId, Arc<JobSpec>, String),
    /// Send copies of these outputs under the id of this request, and answer.
    Tap(NodeOutputs),
    /// End the tap of this request.
    Untap(u64),
    /// Send your metrics, and answer.
    CollectMetrics,
    /// The answer to [`WorkerEvent::Locate`].
    Located(Option<Location>),
}

#[derive(Serialize, Deserialize)]
pub struct Assignment {
    pub job: Arc<JobSpec>,
    /// The worker's number, and how many there are.
    pub here: usize,
    pub workers: usize,
    pub secret: Secret,
    /// By stream node, its state version and what this worker needs of its state.
    pub states: BTreeMap<usize, (Option<u32>, Vec<Chunk>)>,
    /// Where the parent has its copies of an object store's files.
    pub mirror: Option<std::ffi::OsString>,
}

/// From a worker.
#[derive(Serialize, Deserialize)]
pub enum WorkerEvent {
    Done(u64, Result),
    /// It is still running.
    Heartbeat,
    Listening(u16),
    Report(usize, Report),
    /// A tap's request id, its frames, and how many more records it has dropped.
    Tapped(u64, #[serde(with = "raw_bytes")] Bytes, u64),
    /// Those of subtasks, each with its stream node and its index.
    Metrics(Vec<(usize, usize, MetricsSnapshot)>),
    /// Where is this offset of this origin?
    Locate(u32, u64),
    /// It cannot go on, for this reason.
    Broken(String),
}

impl Assignment {
    pub fn state(&self, node: usize) -> Option<StepState> {
        let (state_version, chunks) = self.states.get(&node)?.clone();
        Some(StepState::unnamed(state_version, chunks))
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
enum WireError {
    Cancelled,
    Refused(String),
    CannotResume(String, Option<String>),
    Failed(String),
}

impl Serialize for Error {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let wire = match self {
            Error::Cancelled => WireError::Cancelled,
            Error::Refused(why) => WireError::Refused(why.clone()),
            Error::CannotResume { why, remedy } => {
                WireError::CannotResume(why.clone(), remedy.clone())
            }
            other => WireError::Failed(other.to_string()),
        };
        wire.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Error {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(match WireError::deserialize(deserializer)? {
            WireError::Cancelled => Error::Cancelled,
            WireError::Refused(why) => Error::Refused(why),
            WireError::CannotResume(why, remedy) => Error::CannotResume { why, remedy },
            WireError::Failed(why) => Error::Worker(why),
        })
    }
}
