//! Where the clients of S3, PostgreSQL and web servers do their I/O.

use std::io;
use std::sync::OnceLock;

use tokio::runtime::{Builder, Handle, Runtime};

/// The process's runtime, which starts on first use. A task's thread must not block on it.
pub fn shared() -> io::Result<&'static Handle> {
    static RUNTIME: OnceLock<io::Result<Runtime>> = OnceLock::new();
    let start = || {
        Builder::new_multi_thread().worker_threads(2).thread_name("wasmill-io").enable_all().build()
    };
    let runtime = RUNTIME.get_or_init(start).as_ref().map(Runtime::handle);
    runtime.map_err(|error| io::Error::new(error.kind(), error.to_string()))
}
