//! Sinks. Each encodes on its task's thread and writes on another, so a stalled target never makes
//! a task deaf to its mail.

mod file;
mod outlet;

use std::io;
use std::task::{Poll, Waker};

pub use file::{FileMode, FileSink, NAMES_NO_FILE};
use outlet::Outlet;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use wasmill_abi::ValueType;
use wasmill_engine::connector::{Discard, OpenContext, Sink, SinkWriter, Traits};
use wasmill_engine::{Error, Result};

use crate::format::Encoder;
use crate::{Encoding, Writing};

/// Lines on standard output.
#[derive(Clone, Debug)]
pub struct StdoutSink(pub Encoding, pub Writing);

impl Sink for StdoutSink {
    fn traits(&self) -> Traits {
        Traits { kind: "stdout", single: true, ..Traits::default() }
    }

    fn check(&self) -> Result<(), (&'static str, String)> {
        self.0.check(&self.1)
    }

    fn open(&self, cx: &OpenContext<'_>) -> Result<Vec<Box<dyn SinkWriter>>> {
        let writing = format!("step `{}`: cannot write to standard output", cx.step);
        let doing = writing.clone();
        let outlet = Outlet::spawn(cx.step, move |lines| {
            write_stdout(lines).map_err(|error| match error.kind() {
                io::ErrorKind::BrokenPipe => Error::OutputClosed,
                _ => Error::io(&writing)(error),
            })
        })?;
        Ok(vec![Box::new(StdoutWriter {
            encoder: Encoder::new(self.0, &self.1, cx.zone),
            outlet,
            doing,
        })])
    }
}

/// Writes whole lines under the lock, so that two sinks do not cut into each other.
fn write_stdout(mut lines: &[u8]) -> io::Result<()> {
    let stdout = io::stdout().lock();
    while !lines.is_empty() {
        match rustix::io::write(&stdout, lines) {
            Ok(written) => lines = &lines[written..],
            // Another process that shares the pipe may have made it non-blocking.
            Err(Errno::AGAIN | Errno::INTR) => {
                _ = poll(&mut [PollFd::new(&stdout, PollFlags::OUT)], None)
            }
            Err(errno) => return Err(errno.into()),
        }
    }
    Ok(())
}

struct StdoutWriter {
    encoder: Encoder,
    outlet: Outlet,
    /// How its errors begin.
    doing: String,
}

impl StdoutWriter {
    fn send(&self, lines: Vec<u8>) {
        if !lines.is_empty() {
            self.outlet.send(lines.into());
        }
    }
}

impl SinkWriter for StdoutWriter {
    fn start(&mut self) -> Result {
        let mut header = Vec::new();
        self.encoder.begin(&mut header);
        self.send(header);
        Ok(())
    }

    fn poll_ready(&mut self, waker: &Waker) -> Poll<Result> {
        self.outlet.poll_ready(waker)
    }

    fn write(&mut self, frames: &[u8], value_type: ValueType) -> Result {
        let mut lines = Vec::with_capacity(frames.len());
        let result = self.encoder.encode(frames, value_type, &mut lines);
        self.send(lines);
        result.map_err(|cause| Error::io(&self.doing)(cause))
    }

    fn poll_flushed(&mut self, waker: &Waker) -> Poll<Result> {
        self.outlet.poll_flushed(waker)
    }
}

/// Counts records and drops them.
#[derive(Clone, Copy, Debug)]
pub struct DiscardSink;

impl Sink for DiscardSink {
    fn traits(&self) -> Traits {
        Traits { kind: "discard", exactly_once: true, discards: true, ..Traits::default() }
    }

    fn open(&self, cx: &OpenContext<'_>) -> Result<Vec<Box<dyn SinkWriter>>> {
        Ok(Discard::writers(cx))
    }
}
