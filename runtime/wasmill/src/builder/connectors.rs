//! Sources and sinks, as the builder and the job file describe them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use wasmill_connectors::{
    DiscardSink, Encoding, FileSink, FileSource, Rated, StdoutSink, StreamSource,
};
use wasmill_engine::connector;

use crate::{FileMode, Format};

#[derive(Clone, Debug)]
enum From {
    Socket(String),
    Stdin,
    File(String),
}

/// Where records come from.
#[derive(Clone, Debug)]
pub struct Source {
    from: From,
    base: PathBuf,
    format: Option<Format>,
    rate: Option<f64>,
}

impl Source {
    fn new(from: From) -> Self {
        Source { from, base: PathBuf::new(), format: None, rate: None }
    }

    /// Connects to `HOST:PORT`, and ends when the peer closes.
    pub fn socket(address: &str) -> Self {
        Source::new(From::Socket(address.to_owned()))
    }

    /// Reads standard input.
    pub fn stdin() -> Self {
        Source::new(From::Stdin)
    }

    /// Reads a file, a folder or a glob.
    pub fn file(path: &str) -> Self {
        Source::new(From::File(path.to_owned()))
    }

    /// Sets the format. By default a file's ending decides, and anything else is text.
    pub fn format(self, format: Format) -> Self {
        Source { format: Some(format), ..self }
    }

    /// Gives at most this many records a second.
    pub fn rate(self, per_second: f64) -> Self {
        Source { rate: Some(per_second), ..self }
    }

    pub(crate) fn relative_to(self, base: &Path) -> Self {
        Source { base: base.to_owned(), ..self }
    }

    pub(crate) fn build(self) -> Arc<dyn connector::Source> {
        let format = self.format.unwrap_or_default();
        let source: Arc<dyn connector::Source> = match self.from {
            From::Socket(address) => Arc::new(StreamSource { address: Some(address), format }),
            From::Stdin => Arc::new(StreamSource { address: None, format }),
            From::File(path) => Arc::new(FileSource::new(&self.base, &path, self.format)),
        };
        match self.rate {
            Some(rate) => Arc::new(Rated(source, rate)),
            None => source,
        }
    }
}

#[derive(Clone, Debug)]
enum To {
    Stdout,
    File(String, FileMode),
    Discard,
}

/// Where records go.
#[derive(Clone, Debug)]
pub struct Sink {
    to: To,
    base: PathBuf,
    format: Option<Format>,
    envelope: bool,
}

impl Sink {
    fn new(to: To) -> Self {
        Sink { to, base: PathBuf::new(), format: None, envelope: true }
    }

    /// Writes to standard output.
    pub fn stdout() -> Self {
        Sink::new(To::Stdout)
    }

    /// Writes a file.
    pub fn file(path: &str, mode: FileMode) -> Self {
        Sink::new(To::File(path.to_owned(), mode))
    }

    /// Drops the records.
    pub fn discard() -> Self {
        Sink::new(To::Discard)
    }

    /// Sets the format. By default a file's ending decides, and anything else is text.
    pub fn format(self, format: Format) -> Self {
        Sink { format: Some(format), ..self }
    }

    /// With `false`, writes each value alone, without key, time or window.
    pub fn envelope(self, envelope: bool) -> Self {
        Sink { envelope, ..self }
    }

    pub(crate) fn relative_to(self, base: &Path) -> Self {
        Sink { base: base.to_owned(), ..self }
    }

    pub(crate) fn build(self) -> Arc<dyn connector::Sink> {
        let Sink { format, envelope, .. } = self;
        match self.to {
            To::Stdout => {
                Arc::new(StdoutSink(Encoding { format: format.unwrap_or_default(), envelope }))
            }
            To::File(path, mode) => {
                Arc::new(FileSink::new(&self.base, &path, mode, format, envelope))
            }
            To::Discard => Arc::new(DiscardSink),
        }
    }
}
