//! The bounded queue between a reading thread and a task. When it is full, the thread stops
//! reading, which is how backpressure reaches a socket's peer.

use std::io;
use std::task::{Context, Poll, Waker};

use tokio::sync::mpsc::{self, Receiver, Sender};
use wasmill_abi::Parts;
use wasmill_abi::attr::Position;
use wasmill_engine::connector::{InputStatus, SourceOutput};
use wasmill_engine::value::DOUBTFUL_POINT;
use wasmill_engine::{Error, Result};

use crate::format::{Decoder, Input, Output, Progress};

pub const CHUNK: usize = 64 << 10;
const QUEUED_CHUNKS: usize = 4;

/// Bytes, or if there are none, the end of a file or a stream.
pub type Chunk = Result<Vec<u8>>;

/// One file or stream that is being read.
pub struct Intake {
    pub decoder: Decoder,
    /// Its number among the job's origins, and its name.
    pub origin: u32,
    pub name: String,
    /// Whether more of it may be long in coming.
    pub is_live: bool,
}

pub struct Feed {
    chunks: Receiver<Chunk>,
    closed: bool,
    /// How many bytes it has handed to decoders, since this was last reset.
    pub taken: u64,
    /// Whether the decoder knows that the queue is empty.
    paused: bool,
}

impl Feed {
    /// Runs `read` on a thread. It should end when its sender fails, as it does once the feed is gone.
    pub fn spawn(name: &str, read: impl FnOnce(&Sender<Chunk>) + Send + 'static) -> Result<Self> {
        let (sender, chunks) = mpsc::channel(QUEUED_CHUNKS);
        let thread = std::thread::Builder::new().name(format!("read {name}"));
        thread.spawn(move || read(&sender)).map_err(Error::io("cannot start a thread"))?;
        Ok(Feed { chunks, closed: false, taken: 0, paused: false })
    }

    /// Takes no more chunks. Those that are queued still come, and then the end.
    pub fn close(&mut self) {
        self.closed = true;
        self.chunks.close();
    }

    /// Decodes a little of what has been read. `EndOfInput` is the end of one file or stream.
    pub fn poll(
        &mut self,
        intake: &mut Intake,
        waker: &Waker,
        out: &mut SourceOutput<'_>,
    ) -> Result<InputStatus> {
        let Intake { decoder, origin, name, is_live } = intake;
        match decoder.run(&mut Records { out, origin: *origin, name })? {
            Progress::Busy => return Ok(InputStatus::MoreAvailable),
            Progress::Done => return Ok(InputStatus::EndOfInput),
            Progress::Hungry => {}
        }
        let (bytes, then) = match self.chunks.poll_recv(&mut Context::from_waker(waker)) {
            Poll::Pending if self.paused || !*is_live => return Ok(InputStatus::NothingAvailable),
            Poll::Pending => (Vec::new(), Input::Paused),
            Poll::Ready(None) if self.closed => (Vec::new(), Input::Cut),
            Poll::Ready(chunk) => match chunk.transpose()?.unwrap_or_default() {
                bytes if bytes.is_empty() => (bytes, Input::Ended),
                bytes => (bytes, Input::Open),
            },
        };
        self.paused = then == Input::Paused;
        self.taken += bytes.len() as u64;
        decoder.push(bytes, then);
        Ok(InputStatus::MoreAvailable)
    }
}

/// Makes a decoder's rows into a source's records.
struct Records<'a, 'o> {
    out: &'a mut SourceOutput<'o>,
    origin: u32,
    name: &'a str,
}

impl Records<'_, '_> {
    #[inline]
    fn position(&self, line: u64) -> [u8; 17] {
        Position { origin: self.origin, offset: line }.encode()
    }
}

impl Output for Records<'_, '_> {
    #[inline]
    fn has_room(&self) -> bool {
        self.out.has_room()
    }

    #[inline]
    fn record(&mut self, line: u64, value: &[u8], doubtful_point: bool) {
        let position = self.position(line);
        if doubtful_point {
            let mut attrs = position.to_vec();
            wasmill_abi::attr::write(&mut attrs, DOUBTFUL_POINT, &[]);
            self.out.emit(Parts { attrs: &attrs, ..Parts::record(value) });
        } else {
            self.out.emit(Parts { attrs: &position, ..Parts::record(value) });
        }
    }

    fn fail(&mut self, line: u64, input: &[u8], why: String) -> Result {
        self.out.fail(Parts { attrs: &self.position(line), ..Parts::record(input) }, why)
    }

    fn refuse(&self, why: String) -> Error {
        self.out.unreadable(self.origin, io::Error::other(why))
    }

    fn warn(&mut self, what: String) {
        tracing::warn!("{}: {what}", self.name);
    }
}
