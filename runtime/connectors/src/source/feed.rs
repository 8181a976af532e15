//! The bounded queue between a reading thread and a task. When it is full, the thread stops
//! reading, which is how backpressure reaches a socket's peer.

use std::task::{Context, Poll, Waker};

use tokio::sync::mpsc::{self, Receiver, Sender};
use wasmill_engine::connector::{InputStatus, SourceOutput};
use wasmill_engine::{Error, Result};

use crate::format::LineDecoder;

pub const CHUNK: usize = 64 << 10;
const QUEUED_CHUNKS: usize = 4;

/// Bytes, or if there are none, the end of a file or a stream.
pub type Chunk = Result<Vec<u8>>;

pub struct Feed {
    chunks: Receiver<Chunk>,
    chunk: Vec<u8>,
    taken: usize,
    closed: bool,
}

impl Feed {
    /// Runs `read` on a thread. It should end when its sender fails, as it does once the feed is gone.
    pub fn spawn(name: &str, read: impl FnOnce(&Sender<Chunk>) + Send + 'static) -> Result<Self> {
        let (sender, chunks) = mpsc::channel(QUEUED_CHUNKS);
        let thread = std::thread::Builder::new().name(format!("read {name}"));
        thread.spawn(move || read(&sender)).map_err(Error::io("cannot start a thread"))?;
        Ok(Feed { chunks, chunk: Vec::new(), taken: 0, closed: false })
    }

    /// Takes no more chunks. Those that are queued still come, and then the end.
    pub fn close(&mut self) {
        self.closed = true;
        self.chunks.close();
    }

    /// Decodes what has been read, until `out` is full or one file or stream has ended.
    pub fn poll(
        &mut self,
        decoder: &mut LineDecoder,
        waker: &Waker,
        out: &mut SourceOutput<'_>,
    ) -> Result<InputStatus> {
        while out.has_room() {
            if self.taken == self.chunk.len() {
                let Poll::Ready(chunk) = self.chunks.poll_recv(&mut Context::from_waker(waker))
                else {
                    return Ok(InputStatus::NothingAvailable);
                };
                if chunk.is_none() && self.closed {
                    decoder.abandon();
                    return Ok(InputStatus::EndOfInput);
                }
                (self.chunk, self.taken) = (chunk.transpose()?.unwrap_or_default(), 0);
                if self.chunk.is_empty() {
                    return decoder.finish(out).map(|()| InputStatus::EndOfInput);
                }
            }
            self.taken += decoder.decode(&self.chunk[self.taken..], out)?;
            // A line that is being skipped never fills `out`, and mail must still get its turn.
            if self.taken == self.chunk.len() {
                break;
            }
        }
        Ok(InputStatus::MoreAvailable)
    }
}
