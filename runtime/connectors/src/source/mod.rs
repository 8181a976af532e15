//! Sources. Each reads on another thread and hands chunks to its task, which cuts them into records.

mod feed;
mod file;
mod roster;
mod socket;
mod stream;

use std::path::PathBuf;
use std::sync::Arc;

pub use file::{FileSource, FollowSource};
pub use socket::SocketSource;
pub use stream::StreamSource;
use wasmill_abi::ValueType;
use wasmill_engine::Result;
use wasmill_engine::connector::{OpenContext, Source, SourceReader, Traits};

/// How many files and sockets the process may have open. No source takes them all.
fn descriptors() -> usize {
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    limit.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX).max(4)
}

/// A source that gives at most so many records a second.
pub struct Rated(pub Arc<dyn Source>, pub f64);

impl Source for Rated {
    fn traits(&self) -> Traits {
        Traits { rate: Some(self.1), ..self.0.traits() }
    }

    fn value_type(&self) -> ValueType {
        self.0.value_type()
    }

    fn check(&self, outputs: &[PathBuf]) -> Result<(), (&'static str, String)> {
        if !(self.1.is_finite() && self.1 > 0.0) {
            return Err(("rate", "`rate` must be a number above 0".into()));
        }
        self.0.check(outputs)
    }

    fn open(&self, cx: &OpenContext<'_>) -> Result<Vec<Box<dyn SourceReader>>> {
        self.0.open(cx)
    }
}
