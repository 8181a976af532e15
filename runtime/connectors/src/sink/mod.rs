//! Sinks. Each encodes on its task's thread and writes on another, so a stalled target never makes
//! a task deaf to its mail.

mod file;
mod outlet;

use std::io;
use std::task::{Poll, Waker};

pub use file::{FileMode, FileSink};
use outlet::Outlet;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use wasmill_abi::ValueType;
use wasmill_engine::connector::{OpenContext, Sink, SinkWriter, Traits};
use wasmill_engine::{Error, Result};

use crate::Encoding;

/// Lines on standard output.
#[derive(Clone, Copy, Debug)]
pub struct StdoutSink(pub Encoding);

impl Sink for StdoutSink {
    fn traits(&self) -> Traits {
        Traits { kind: "stdout", single: true, ..Traits::default() }
    }

    fn open(&self, cx: &OpenContext<'_>) -> Result<Vec<Box<dyn SinkWriter>>> {
        let writing = format!("step `{}`: cannot write to standard output", cx.step);
        let outlet = Outlet::spawn(cx.step, move |lines| {
            write_stdout(lines).map_err(|error| match error.kind() {
                io::ErrorKind::BrokenPipe => Error::OutputClosed,
                _ => Error::io(&writing)(error),
            })
        })?;
        Ok(vec![Box::new(StdoutWriter { encoding: self.0, outlet })])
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
    encoding: Encoding,
    outlet: Outlet,
}

impl SinkWriter for StdoutWriter {
    fn poll_ready(&mut self, waker: &Waker) -> Poll<Result> {
        self.outlet.poll_ready(waker)
    }

    fn write(&mut self, frames: &[u8], value_type: ValueType) -> Result {
        let mut lines = Vec::with_capacity(frames.len());
        self.encoding.encode(frames, value_type, &mut lines);
        if !lines.is_empty() {
            self.outlet.send(lines.into());
        }
        Ok(())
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
        Traits { kind: "discard", exactly_once: true, ..Traits::default() }
    }

    fn open(&self, cx: &OpenContext<'_>) -> Result<Vec<Box<dyn SinkWriter>>> {
        Ok((0..cx.parallelism).map(|_| Box::new(DiscardSink) as _).collect())
    }
}

impl SinkWriter for DiscardSink {
    fn poll_ready(&mut self, _: &Waker) -> Poll<Result> {
        Poll::Ready(Ok(()))
    }

    fn write(&mut self, _: &[u8], _: ValueType) -> Result {
        Ok(())
    }

    fn poll_flushed(&mut self, _: &Waker) -> Poll<Result> {
        Poll::Ready(Ok(()))
    }
}
