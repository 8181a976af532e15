//! Sinks. Each encodes on its task's thread and writes on another, so a stalled target never makes
//! a task deaf to its mail.

mod file;
pub(crate) mod rolling;
pub(crate) mod staging;
mod writer_thread;

use std::io;
use std::task::{Poll, Waker};

pub use file::{FileMode, FileSink};
pub use rolling::Roll;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use wasmill_abi::ValueType;
use wasmill_engine::connector::{Check, OpenContext, Sink, SinkSpec, SinkWriter};
use wasmill_engine::{Error, Result};
use writer_thread::WriterThread;

use crate::format::Encoder;
use crate::{Encoding, Format, Writing};

/// Lines on standard output.
#[derive(Clone, Debug)]
pub struct StdoutSink(pub Encoding, pub Writing);

impl Sink for StdoutSink {
    fn spec(&self) -> SinkSpec {
        SinkSpec { single: true, ..SinkSpec::new("stdout", "") }
    }

    fn check(&self) -> Check {
        if self.0.format == Format::Parquet {
            return Err((
                "format",
                "Parquet is written whole, so it needs `sink = \"file\"`".into(),
            ));
        }
        self.0.check(&self.1)
    }

    fn open(&self, cx: &OpenContext<'_>) -> Result<Vec<Box<dyn SinkWriter>>> {
        let writing = format!("step `{}`: cannot write to standard output", cx.step);
        let doing = writing.clone();
        let writer_thread = WriterThread::spawn(cx.step, move |lines: Vec<u8>| {
            write_stdout(&lines).map_err(|error| match error.kind() {
                io::ErrorKind::BrokenPipe => Error::OutputClosed,
                _ => Error::io(&writing)(error),
            })
        })?;
        Ok(vec![Box::new(StdoutWriter {
            encoder: Encoder::new(self.0, &self.1, cx.zone, cx.resumed),
            writer_thread,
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
    writer_thread: WriterThread<Vec<u8>>,
    /// How its errors begin.
    doing: String,
}

impl StdoutWriter {
    fn send(&self, lines: Vec<u8>) {
        if !lines.is_empty() {
            self.writer_thread.send(lines.len() as u64, lines);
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
        self.writer_thread.poll_ready(waker)
    }

    fn write(&mut self, frames: &[u8], value_type: ValueType) -> Result {
        let mut lines = Vec::with_capacity(frames.len());
        let result = self.encoder.encode(frames, value_type, &mut lines);
        self.send(lines);
        result.map_err(|cause| Error::io(&self.doing)(cause))
    }

    fn finish(&mut self) -> Result {
        self.encoder.finish().map_err(Error::io(&self.doing))
    }

    fn poll_flushed(&mut self, waker: &Waker) -> Poll<Result> {
        self.writer_thread.poll_flushed(waker)
    }
}
