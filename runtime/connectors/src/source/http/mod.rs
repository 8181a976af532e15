//! The HTTP source.
//!
//! A request goes from the [`server`] to the [`handler`], which decodes its [`body`] and adds the
//! records to the [`backlog`]. With checkpoints on they pass through the [`log`] before the request
//! is answered. A [`reader`] emits them. All but the reader belong to an [`Endpoint`], which outlasts
//! the job's tasks.

mod backlog;
mod body;
mod endpoint;
mod handler;
mod log;
mod reader;
mod records;
mod refusal;
mod server;
mod settings;
mod state;

use std::path::PathBuf;

use endpoint::Endpoint;
pub use log::is_segment;
use parking_lot::Mutex;
use reader::{Ended, Reader};
pub use settings::Http;
use state::Saved;
use wasmill_engine::Result;
use wasmill_engine::connector::{Check, OpenContext, Source, SourceReader, SourceSpec};

use crate::{Format, Reading};

/// Records from the bodies of POST requests.
pub struct HttpSource {
    http: Http,
    format: Format,
    reading: Reading,
    endpoint: Mutex<Option<Endpoint>>,
}

impl HttpSource {
    /// It listens from when it is first opened until it is dropped.
    pub fn new(http: Http, format: Format, reading: Reading) -> Self {
        HttpSource { http, format, reading, endpoint: Mutex::default() }
    }
}

impl Source for HttpSource {
    fn spec(&self) -> SourceSpec {
        SourceSpec {
            single: true,
            replayable: true,
            serves: true,
            csv: self.format == Format::Csv,
            ..SourceSpec::new("http", &self.http.address, self.format.value_type())
        }
    }

    fn check(&self, _: &[PathBuf]) -> Check {
        if !matches!(self.format, Format::Text | Format::Jsonl | Format::Csv) {
            return Err(("format", "an http source reads `text`, `jsonl` or `csv`".into()));
        }
        self.reading.check(self.format)?;
        self.http.check()
    }

    fn open(&self, cx: &OpenContext<'_>) -> Result<Vec<Box<dyn SourceReader>>> {
        if cx.ended {
            return Ok(vec![Box::new(Ended)]);
        }
        let saved = cx.restored.first().map(|bytes| Saved::decode(bytes)).transpose();
        let saved = saved.map_err(|why| cx.cannot_resume(why, None))?;
        let mut endpoint = self.endpoint.lock();
        let endpoint = match &mut *endpoint {
            Some(open) => open,
            none => none.insert(Endpoint::open(self, saved.as_ref(), cx)?),
        };
        Ok(vec![Box::new(Reader::new(endpoint.shared.clone(), self.format, saved.as_ref(), cx))])
    }
}
