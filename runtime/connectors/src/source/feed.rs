//! The bounded queue between a reading thread and a task. When it is full, the thread stops
//! reading, which is how backpressure reaches a socket's peer.

use std::io;
use std::task::{Context, Poll, Waker};

use tokio::sync::mpsc::{self, Receiver, Sender};
use wasmill_abi::Parts;
use wasmill_abi::attr::Position;
use wasmill_engine::connector::{InputStatus, SourceOutput};
use wasmill_engine::value::DECIMAL_MARKS;
use wasmill_engine::{Error, Result};

use super::read_ahead::{Inlet, ReadAhead};
use crate::format::{DecodeStatus, Decoder, Input, Output};

pub const CHUNK: usize = 64 << 10;
pub const QUEUED_CHUNKS: usize = 4;

/// What a reading thread has for its task.
pub enum Chunk {
    /// Bytes, or if there are none, the end of a file or a stream.
    Bytes(Vec<u8>),
    /// Bytes of a stream that has more at hand, so that the end of the queue is no pause in it.
    Part(Vec<u8>),
    /// The stream broke off, perhaps inside a line.
    Cut,
    Failed(Error),
}

impl Chunk {
    /// The end of a file or a stream, which was read with this result.
    pub fn last(result: Result) -> Self {
        result.map_or_else(Chunk::Failed, |()| Chunk::Bytes(Vec::new()))
    }
}

/// One file or stream that is being read.
pub struct Intake {
    pub decoder: Decoder,
    /// Its number among the job's origins, and its name.
    pub origin: u32,
    pub name: String,
    /// What is added to a line to give a record's offset.
    pub base: u64,
    /// Whether more of it may be long in coming.
    pub is_live: bool,
}

impl Intake {
    /// Gives the decoder a turn.
    pub fn run(&mut self, out: &mut SourceOutput<'_>) -> Result<DecodeStatus> {
        let Intake { decoder, origin, name, base, .. } = self;
        decoder.run(&mut Records { out, origin: *origin, base: *base, name })
    }

    /// Fails input on `line` that the decoder will not give.
    pub fn fail(&self, line: u64, input: &[u8], why: String, out: &mut SourceOutput<'_>) -> Result {
        let Intake { origin, base, ref name, .. } = *self;
        Records { out, origin, base, name }.fail(line, input, why)
    }
}

pub fn spawn(name: &str, read: impl FnOnce() + Send + 'static) -> Result {
    let thread = std::thread::Builder::new().name(format!("read {name}"));
    thread.spawn(read).map(drop).map_err(Error::io("cannot start a thread"))
}

/// Runs `read` on a thread of its own. The tasks that it spawns end with it.
pub fn spawn_async(name: &str, read: impl Future<Output = ()> + Send + 'static) -> Result {
    let (started, start) = std::sync::mpsc::sync_channel(1);
    // The runtime is made and dropped there, since the caller may be inside another.
    spawn(name, move || {
        match tokio::runtime::Builder::new_current_thread().enable_all().build() {
            Ok(runtime) => {
                drop(started);
                runtime.block_on(read);
            }
            Err(error) => drop(started.send(error)),
        }
    })?;
    start.recv().map_or(Ok(()), |error| Err(Error::io("cannot start a thread")(error)))
}

pub struct Feed {
    chunks: Receiver<Chunk>,
    /// How many bytes it has handed to decoders, since this was last reset.
    pub taken: u64,
    /// Whether the decoder has yet to be told, should the queue be empty.
    may_pause: bool,
    read_ahead: Option<ReadAhead>,
}

impl Feed {
    /// Runs `read` on a thread. It should end when its sender fails, as it does once the feed is gone.
    pub fn spawn(name: &str, read: impl FnOnce(&Sender<Chunk>) + Send + 'static) -> Result<Self> {
        let (sender, feed) = Feed::channel(QUEUED_CHUNKS);
        spawn(name, move || read(&sender)).map(|()| feed)
    }

    /// A feed that queues so many `chunks`. If the sender goes before it has sent the end, the
    /// input is cut off.
    fn channel(chunks: usize) -> (Sender<Chunk>, Self) {
        let (sender, chunks) = mpsc::channel(chunks);
        (sender, Feed { chunks, taken: 0, may_pause: true, read_ahead: None })
    }

    /// The same for input that cannot be read twice, in chunks of up to `max_size` bytes.
    pub fn of_stream(chunks: usize, max_size: usize) -> (Inlet, Self) {
        let (sender, feed) = Feed::channel(chunks);
        let (inlet, read_ahead) = ReadAhead::new(sender, max_size);
        (inlet, Feed { read_ahead: Some(read_ahead), ..feed })
    }

    /// Takes no more chunks. Those that are queued still come, and then the end.
    pub fn close(&mut self) {
        self.chunks.close();
    }

    /// Decodes a little of what has been read. `EndOfInput` is the end of one file or stream.
    pub fn poll(
        &mut self,
        intake: &mut Intake,
        waker: &Waker,
        out: &mut SourceOutput<'_>,
    ) -> Result<InputStatus> {
        match intake.run(out)? {
            DecodeStatus::Busy => return Ok(InputStatus::MoreAvailable),
            DecodeStatus::Done => return Ok(InputStatus::EndOfInput),
            DecodeStatus::Hungry => {}
        }
        if let Some(read_ahead) = &mut self.read_ahead {
            read_ahead.finish_chunk();
        }
        let chunk = self.chunks.poll_recv(&mut Context::from_waker(waker));
        let has_more = matches!(chunk, Poll::Ready(Some(Chunk::Part(_))));
        let (bytes, then) = match chunk {
            Poll::Pending if !self.may_pause || !intake.is_live => {
                return Ok(InputStatus::NothingAvailable);
            }
            Poll::Pending => (Vec::new(), Input::Paused),
            Poll::Ready(None | Some(Chunk::Cut)) => (Vec::new(), Input::Cut),
            Poll::Ready(Some(Chunk::Bytes(bytes))) if bytes.is_empty() => (bytes, Input::Ended),
            Poll::Ready(Some(Chunk::Bytes(bytes) | Chunk::Part(bytes))) => (bytes, Input::Open),
            Poll::Ready(Some(Chunk::Failed(error))) => return Err(error),
        };
        self.may_pause = then != Input::Paused && !has_more;
        if let Some(read_ahead) = &mut self.read_ahead {
            read_ahead.start_chunk(bytes.len());
        }
        self.taken += bytes.len() as u64;
        intake.decoder.push(bytes, then);
        Ok(InputStatus::MoreAvailable)
    }
}

/// Emits a decoder's row. `position` is its encoded attribute.
#[inline]
pub fn emit_row(out: &mut SourceOutput<'_>, position: &[u8], value: &[u8], marks: &[u8]) {
    if marks.is_empty() {
        return out.emit(Parts { attrs: position, ..Parts::record(value) });
    }
    let mut attrs = position.to_vec();
    wasmill_abi::attr::write(&mut attrs, DECIMAL_MARKS, marks);
    out.emit(Parts { attrs: &attrs, ..Parts::record(value) });
}

/// Makes a decoder's rows into a source's records.
struct Records<'a, 'o> {
    out: &'a mut SourceOutput<'o>,
    origin: u32,
    base: u64,
    name: &'a str,
}

impl Records<'_, '_> {
    #[inline]
    fn position(&self, line: u64) -> [u8; 17] {
        Position { origin: self.origin, offset: self.base.wrapping_add(line) }.encode()
    }
}

impl Output for Records<'_, '_> {
    #[inline]
    fn has_room(&self) -> bool {
        self.out.has_room()
    }

    #[inline]
    fn record(&mut self, line: u64, value: &[u8], marks: &[u8]) {
        let position = self.position(line);
        emit_row(self.out, &position, value, marks);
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
