//! Sources that cannot be read twice: a socket, and standard input unless that is a regular file.

use std::io::{self, Read};
use std::net::{TcpStream, ToSocketAddrs};
use std::path::PathBuf;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use wasmill_engine::connector::{
    Check, InputStatus, OpenContext, Source, SourceOutput, SourceReader, SourceSpec,
};
use wasmill_engine::fault::{Origin, Place};
use wasmill_engine::{Error, Result};

use super::feed::{CHUNK, Chunk, Feed, Intake, QUEUED_CHUNKS, spawn};
use super::file::stdin;
use super::read_ahead::Inlet;
use super::socket::check_address;
use crate::format::{Bookmark, Decoder};
use crate::{Format, Reading};

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Records from a socket or from standard input.
#[derive(Clone, Debug)]
pub struct StreamSource {
    /// The `HOST:PORT` to connect to. Without one it reads standard input.
    pub address: Option<String>,
    /// The format.
    pub format: Format,
    /// What the job says about the input.
    pub settings: Reading,
}

impl StreamSource {
    fn name(&self) -> &str {
        self.address.as_deref().unwrap_or("stdin")
    }

    fn is_file(&self) -> bool {
        self.address.is_none() && stdin::is_file()
    }
}

impl Origin for StreamSource {
    fn locate(&self, line: u64) -> Place {
        Place { source: self.name().to_owned(), line }
    }
}

impl Source for StreamSource {
    fn spec(&self) -> SourceSpec {
        let kind = if self.address.is_some() { "socket" } else { "stdin" };
        let (target, is_file) = (self.address.as_deref().unwrap_or_default(), self.is_file());
        SourceSpec {
            single: true,
            replayable: is_file,
            bounded_files: is_file,
            csv: self.format == Format::Csv,
            ..SourceSpec::new(kind, target, self.format.value_type())
        }
    }

    fn check(&self, _: &[PathBuf]) -> Check {
        self.settings.check(self.format)?;
        self.address.as_ref().map_or(Ok(()), |address| check_address("address", address))
    }

    fn open(&self, cx: &OpenContext<'_>) -> Result<Vec<Box<dyn SourceReader>>> {
        if self.is_file() {
            return stdin::open(self.format, &self.settings, cx);
        }
        stdin::check_stream(cx)?;
        let reading = format!("step `{}`: cannot read from {}", cx.step, self.name());
        let feed = match &self.address {
            _ if cx.ended => Feed::spawn(cx.step, |_| ())?,
            None => spawn_reader(cx.step, reading, read_stdin)?,
            Some(address) => {
                let connecting =
                    Error::io(format!("step `{}`: cannot connect to {address}", cx.step));
                let socket = connect(address).map_err(connecting)?;
                spawn_reader(cx.step, reading, move |inlet| read_socket(socket, inlet))?
            }
        };
        let intake = Intake {
            decoder: Decoder::new(self.format, &self.settings, cx.max_record, Bookmark::default()),
            origin: cx.origins.register(Arc::new(self.clone())),
            name: self.name().to_owned(),
            base: 0,
            is_live: true,
        };
        Ok(vec![Box::new(StreamReader { feed, intake })])
    }
}

fn connect(address: &str) -> io::Result<TcpStream> {
    let mut result = Err(io::Error::other("the host has no address"));
    for candidate in address.to_socket_addrs()? {
        result = result.or_else(|_| TcpStream::connect_timeout(&candidate, CONNECT_TIMEOUT));
    }
    result
}

/// Runs `read` on a thread, and ends the feed with its result.
fn spawn_reader(
    step: &str,
    doing: String,
    read: impl FnOnce(&Inlet) -> io::Result<()> + Send + 'static,
) -> Result<Feed> {
    let (inlet, feed) = Feed::of_stream(QUEUED_CHUNKS, CHUNK);
    let read = move || {
        // If nobody listens, the job has stopped already.
        let _ = inlet.chunks.blocking_send(Chunk::last(read(&inlet).map_err(Error::io(doing))));
    };
    spawn(step, read).map(|()| feed)
}

fn read_socket(socket: TcpStream, inlet: &Inlet) -> io::Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_io().build()?.block_on(async {
        socket.set_nonblocking(true)?;
        inlet.pump(&tokio::net::TcpStream::from_std(socket)?, &mut 0).await
    })
}

/// As [`Inlet::pump`] does. Standard input is shared with other processes, and so must stay blocking.
fn read_stdin(inlet: &Inlet) -> io::Result<()> {
    use rustix::event::{PollFd, PollFlags, poll};

    let mut stdin = stdin::file()?;
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    let mut buffer = vec![0; CHUNK];
    loop {
        // Where `poll` does not work, the read blocks instead.
        while poll(&mut [PollFd::new(&stdin, PollFlags::IN)], None) == Err(rustix::io::Errno::INTR)
        {
        }
        let Ok(place) = runtime.block_on(inlet.chunks.reserve()) else { return Ok(()) };
        match stdin.read(&mut buffer[..inlet.chunk_size()]) {
            Ok(0) => return Ok(()),
            Ok(len) => place.send(inlet.chunk(buffer[..len].to_vec(), &stdin)),
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::Interrupted | io::ErrorKind::WouldBlock
                ) => {}
            Err(error) => return Err(error),
        }
    }
}

struct StreamReader {
    feed: Feed,
    intake: Intake,
}

impl SourceReader for StreamReader {
    fn poll(&mut self, waker: &Waker, out: &mut SourceOutput<'_>) -> Result<InputStatus> {
        self.feed.poll(&mut self.intake, waker, out)
    }

    fn stop(&mut self, _drain: bool) {
        self.feed.close();
    }
}
