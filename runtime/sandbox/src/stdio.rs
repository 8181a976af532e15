//! The standard input and output of one start of a WASI command.

use std::sync::Arc;

use bytes::{Buf, Bytes};
use parking_lot::{Mutex, MutexGuard};
use wasmtime_wasi::async_trait;
use wasmtime_wasi::cli::{IsTerminal, StdinStream, StdoutStream};
use wasmtime_wasi::p2::{InputStream, OutputStream, Pollable, StreamError, StreamResult};

use crate::stop::Stop;

/// A read or a write takes no more than this, so that the deadline is checked between two.
pub(crate) const MAX_TRANSFER: u32 = 1 << 16;

/// Shared with the streams that a component holds.
#[derive(Clone)]
pub(crate) struct Stdio(Arc<Mutex<Pipes>>);

#[derive(Default)]
pub(crate) struct Pipes {
    /// What it has not read yet.
    pub input: Bytes,
    /// Whether a read has found the end of the input.
    pub saw_end: bool,
    pub output: Vec<u8>,
    pub max_output: usize,
}

impl Stdio {
    pub fn new(max_output: usize) -> Self {
        Stdio(Arc::new(Mutex::new(Pipes { max_output, ..Pipes::default() })))
    }

    pub fn lock(&self) -> MutexGuard<'_, Pipes> {
        self.0.lock()
    }
}

impl Pipes {
    pub fn feed(&mut self, input: Vec<u8>) {
        self.output.reserve(input.len());
        self.input = input.into();
    }

    /// Fills the start of `buffer`, and returns how many bytes that took.
    pub fn read(&mut self, buffer: &mut [u8]) -> usize {
        let len = buffer.len().min(self.input.len());
        self.input.copy_to_slice(&mut buffer[..len]);
        len
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<(), Stop> {
        if self.output.len() + bytes.len() > self.max_output {
            return Err(Stop::Output(self.max_output));
        }
        self.output.extend_from_slice(bytes);
        Ok(())
    }
}

impl IsTerminal for Stdio {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdinStream for Stdio {
    /// Only WASI 0.3 asks for this, and it is not linked.
    fn async_stream(&self) -> Box<dyn tokio::io::AsyncRead + Send + Sync> {
        Box::new(tokio::io::empty())
    }

    fn p2_stream(&self) -> Box<dyn InputStream> {
        Box::new(self.clone())
    }
}

impl StdoutStream for Stdio {
    fn async_stream(&self) -> Box<dyn tokio::io::AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }

    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }
}

impl InputStream for Stdio {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        let mut pipes = self.lock();
        if pipes.input.is_empty() {
            pipes.saw_end = true;
            return Err(StreamError::Closed);
        }
        let len = size.min(pipes.input.len()).min(MAX_TRANSFER as usize);
        Ok(pipes.input.split_to(len))
    }
}

impl OutputStream for Stdio {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.lock().write(&bytes).map_err(|stop| StreamError::Trap(stop.into()))
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(MAX_TRANSFER as usize)
    }
}

#[async_trait]
impl Pollable for Stdio {
    async fn ready(&mut self) {}
}
