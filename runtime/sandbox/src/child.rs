//! The child process that does Wasmtime's slow work for a parent.

use std::io::{self, Read, Write};

use crate::{compile, snapshot};

/// The whole of such a process. Its standard input has one of two requests:
///
/// - A [`crate::Loader`]'s module. Its machine code, or the reason for refusing it, goes to standard
///   output, and the result says which.
/// - A build's plan for a snapshot, as a JSON object. Standard output gets the reason if that fails,
///   and otherwise nothing.
pub fn serve_compile() -> io::Result<bool> {
    let mut request = Vec::new();
    io::stdin().read_to_end(&mut request)?;
    if let Some(request) = request.strip_prefix(compile::REQUEST_TAG) {
        return compile::serve(request);
    }
    let mut stdout = io::stdout().lock();
    if let Err(error) = snapshot::take(&serde_json::from_slice(&request)?) {
        write!(stdout, "{error:#}")?;
    }
    stdout.flush().map(|()| true)
}
