//! Sizes the reads of input that cannot be read twice. A stop has to emit all that has been read, so
//! that should be no more than the job gets through in a short time.

use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use tokio::net::TcpStream;
use tokio::sync::mpsc::Sender;
use wasmill_engine::connector::Throughput;

use super::feed::Chunk;

/// How much work should have been read ahead.
const SPAN: Duration = Duration::from_millis(200);
/// The size of the first chunks, when nothing is known of the job yet.
const MIN_SIZE: usize = 16;

/// The task's end, which times each chunk and sets the size of the next ones.
pub struct ReadAhead {
    size: Arc<AtomicUsize>,
    max_size: usize,
    /// How many chunks can have been read: those in the queue, and the decoder's.
    chunks: usize,
    /// In bytes.
    throughput: Throughput,
    /// When the decoder got its chunk, and that chunk's length.
    chunk: Option<(Instant, usize)>,
}

/// The reading thread's end.
pub struct Inlet {
    pub chunks: Sender<Chunk>,
    size: Arc<AtomicUsize>,
}

impl ReadAhead {
    pub fn new(sender: Sender<Chunk>, max_size: usize) -> (Inlet, Self) {
        let (size, chunks) = (Arc::new(AtomicUsize::new(MIN_SIZE)), sender.max_capacity() + 1);
        let inlet = Inlet { chunks: sender, size: size.clone() };
        (
            inlet,
            ReadAhead { size, max_size, chunks, throughput: Throughput::default(), chunk: None },
        )
    }

    pub fn start_chunk(&mut self, len: usize) {
        self.chunk = (len > 0).then(|| (Instant::now(), len));
    }

    /// The decoder has used its chunk up, if it had one.
    pub fn finish_chunk(&mut self) {
        let Some((start, len)) = self.chunk.take() else { return };
        self.throughput.record(len, start.elapsed(), SPAN);
        // A trickle never waits for the job, and so proves nothing about larger chunks.
        let tried = self.size.load(Relaxed).max(2 * len);
        let size = tried.min(self.throughput.amount() / self.chunks);
        self.size.store(size.clamp(MIN_SIZE, self.max_size), Relaxed);
    }
}

impl Inlet {
    /// How many bytes to read next.
    pub fn chunk_size(&self) -> usize {
        self.size.load(Relaxed)
    }

    /// The chunk for `bytes`, which were just read from `stream`. A decoder settles on a dialect
    /// when its input pauses, and must not take a short read for that.
    pub fn chunk(&self, bytes: Vec<u8>, stream: impl AsFd) -> Chunk {
        if !bytes.is_empty() && rustix::io::ioctl_fionread(stream).is_ok_and(|unread| unread > 0) {
            Chunk::Part(bytes)
        } else {
            Chunk::Bytes(bytes)
        }
    }

    /// Feeds chunks until the peer closes or the feed does, and counts their bytes in `total`. It
    /// reads only once the queue has a place for the bytes, so that a stop drops none.
    pub async fn pump(&self, socket: &TcpStream, total: &mut usize) -> io::Result<()> {
        loop {
            tokio::select! {
                ready = socket.readable() => ready?,
                () = self.chunks.closed() => return Ok(()),
            }
            let Ok(place) = self.chunks.reserve().await else { return Ok(()) };
            let mut bytes = Vec::with_capacity(self.chunk_size());
            match socket.try_read_buf(&mut bytes) {
                Ok(len) => {
                    place.send(self.chunk(bytes, socket));
                    *total = total.saturating_add(len);
                    if len == 0 {
                        return Ok(());
                    }
                }
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                Err(error) => return Err(error),
            }
        }
    }
}
