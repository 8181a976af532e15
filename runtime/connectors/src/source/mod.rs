//! Sources. Each reads on another thread and hands chunks to its task, which cuts them into records.

mod feed;
mod file;
mod http;
mod origins;
mod read_ahead;
mod socket;
mod stream;

pub use file::{FileSource, FollowSource};
pub use http::{Http, HttpSource};
pub use socket::SocketSource;
pub use stream::StreamSource;

/// How many files and sockets the process may have open. No source takes them all.
pub(crate) fn descriptors() -> usize {
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    limit.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX).max(4)
}
