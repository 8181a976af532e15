//! The sink of files that appear whole: many that roll, or one in a format that cannot be added to.
//!
//! A record becomes a row of its partition's open *part*. Parts are staged in the checkpoint
//! folder, so that a checkpoint alone is enough to go on from. A part is closed by age or size, and
//! sealed with a number at the next snapshot. At the commit another thread writes it as a file,
//! which is safe to repeat.

mod format;
mod lines;
mod numbers;
mod partition;
mod parts;
mod publisher;
mod recovery;
mod rows;
mod state;
mod targets;
mod template;
mod writer;

use std::sync::{Arc, Weak};
use std::time::Duration;

pub(crate) use format::{FileFormat, RowEncoder};
use lines::Lines;
use parking_lot::Mutex;
use partition::Partitioner;
use parts::Parts;
use publisher::{Compression, Publisher};
use recovery::{Recovery, Start};
pub(crate) use rows::Rows;
use rows::Spool;
use state::{Journal, Summary};
use targets::real_path;
pub(crate) use template::RolledFiles;
use template::Template;
use wasmill_engine::connector::{Check, OpenContext, Sink, SinkSpec, SinkWriter};
use wasmill_engine::{Error, Result};
use writer::{RollingWriter, SingleFile};

use super::WriterThread;
use super::file::refusal;
use super::staging::Stager;
use crate::format::parquet::ParquetFormat;
use crate::format::{ending, zone};
use crate::{FileMode, FileSink, Format};

const DEFAULT_EVERY: Duration = Duration::from_secs(10 * 60);
const DEFAULT_SIZE: u64 = 128 << 20;
/// A longer `every` might overflow a deadline.
const MAX_EVERY: Duration = Duration::from_secs(400 * 24 * 60 * 60);

/// When a file is complete.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Roll {
    /// So long after its first record arrived.
    pub every: Option<Duration>,
    /// With so many bytes of rows, before compression.
    pub size: Option<u64>,
}

pub struct RollingSink {
    file: FileSink,
    roll: Roll,
    template: Result<Template, String>,
}

impl FileSink {
    /// This sink if it can add lines to its file, and otherwise one that writes files whole.
    pub fn rolling(self, roll: Roll) -> Arc<dyn Sink> {
        let is_whole =
            self.name.contains(['{', '}']) || self.name.contains("://") || ending(&self.name).1;
        let is_whole = is_whole || self.encoding.format == Format::Parquet;
        if self.allows_folder || !is_whole && roll == Roll::default() {
            return Arc::new(self);
        }
        Arc::new(RollingSink { template: Template::parse(&self.name), file: self, roll })
    }
}

impl RollingSink {
    fn format(&self, template: &Template) -> Result<Box<dyn FileFormat>, (&'static str, String)> {
        let (encoding, settings) = (self.file.encoding, self.file.settings.clone());
        if encoding.format != Format::Parquet {
            return Ok(Box::new(Lines { encoding, settings, continues_file: !template.rolls() }));
        } else if ending(&self.file.name).1 {
            return Err(("path", "Parquet is compressed inside; end `path` in `.parquet`".into()));
        }
        let format =
            ParquetFormat::new(&self.file.name, &settings, encoding.envelope, template.rolls());
        Ok(Box::new(format?))
    }

    fn check_single(&self) -> Check {
        if self.roll != Roll::default() {
            let why = "`roll` needs `{n}` in `path`\nhelp: end that like `part-{n}.jsonl`";
            Err(("roll", why.into()))
        } else if self.file.mode == FileMode::Append {
            let why = "this file is written whole, and cannot be added to\n\
                       help: with `{n}` in `path`, each run adds files";
            Err(("mode", why.into()))
        } else if self.file.is_special() {
            Err(("path", "`path` must name a regular file, since that is written whole".into()))
        } else {
            Ok(())
        }
    }

    fn writer(
        &self,
        cx: &OpenContext<'_>,
        template: &Template,
        publisher: &Arc<Publisher>,
        partitioner: Partitioner,
        encoder: Box<dyn RowEncoder>,
    ) -> Result<RollingWriter> {
        let spool = match cx.files {
            Some(files) => Spool::Shared(files.clone(), cx.storage.clone()),
            None => Spool::Temporary(publisher.target.scratch_folder(), Weak::new()),
        };
        let every = self.roll.every.unwrap_or(DEFAULT_EVERY).min(MAX_EVERY);
        let size = if template.rolls() { self.roll.size.unwrap_or(DEFAULT_SIZE) } else { u64::MAX };
        let shared = publisher.clone();
        let publish = move |(parts, if_exists): (Vec<_>, _)| shared.publish(&parts, if_exists);
        let summary = Summary {
            path: self.file.name.clone(),
            format: publisher.format.name().to_owned(),
            series: publisher.numbers.lock().series,
            ..Summary::default()
        };
        Ok(RollingWriter {
            summary,
            partitioner,
            encoder,
            parts: Parts::new(spool, every, size),
            single: template.only_name().map(|it| SingleFile { name: it.into(), is_stale: false }),
            journal: Stager::new(cx).map(Journal::new),
            publisher: publisher.clone(),
            writer_thread: WriterThread::spawn(cx.step, publish)?,
            restored: Vec::new(),
            prepared: 0,
            closes_at_flush: false,
            timer: None,
            row: Vec::new(),
            rejected: Vec::new(),
        })
    }
}

impl Sink for RollingSink {
    fn spec(&self) -> SinkSpec {
        let FileSink { base, name, .. } = &self.file;
        let (kind, single, file) = match &self.template {
            Ok(it) if it.rolls() => ("rolling-file", false, it.below(&real_path(base, &it.root))),
            _ => ("whole-file", true, real_path(base, name)),
        };
        SinkSpec {
            single,
            exactly_once: true,
            file: Some(file.into()),
            ..SinkSpec::new(kind, name)
        }
    }

    fn check(&self) -> Check {
        let template = self.template.as_ref().map_err(|why| ("path", why.clone()))?;
        targets::check(&template.root).map_err(|why| ("path", why))?;
        Compression::of_path(&self.file.name).map_err(|why| ("path", why))?;
        let mut settings = self.file.settings.clone();
        if template.has_time() {
            // It is then a setting of any format.
            zone(settings.zone.take().as_deref()).map_err(|why| ("zone", why))?;
        }
        self.file.encoding.check(&settings)?;
        self.format(template)?;
        if template.rolls() { Ok(()) } else { self.check_single() }
    }

    fn open(&self, cx: &OpenContext<'_>) -> Result<Vec<Box<dyn SinkWriter>>> {
        let FileSink { base, name, mode, .. } = &self.file;
        let template = self.template.as_ref().map_err(|why| refusal(cx, why.clone()))?;
        let compression = Compression::of_path(name).map_err(|why| refusal(cx, why))?;
        let target = targets::open(base, &template.root, cx.checkpointing)
            .map_err(Error::io(format!("step `{}`: cannot write {name}", cx.step)))?;
        let format = self.format(template).map_err(|(_, why)| refusal(cx, why))?;
        let Start { numbers, mut subtasks, obsolete } =
            Recovery { sink: self, template, target: &*target, format: format.name(), cx }
                .start()?;
        let states: Vec<_> = subtasks.iter().map(|it| &it.summary.format_state[..]).collect();
        let encoders = format.encoders(cx, &states)?;
        if let Some(common) = format.common_state(&states).map(<[u8]>::to_vec) {
            subtasks.iter_mut().for_each(|it| it.summary.format_state.clone_from(&common));
        }
        let zone = zone(self.file.settings.zone.as_deref().or(cx.zone));
        let has_had_rows = subtasks.iter().any(|it| it.summary.next > 0 || !it.parts.is_empty());
        let partitioner =
            Partitioner::new(template, zone.map_err(|why| refusal(cx, why))?, has_had_rows);

        let publisher = Arc::new(Publisher {
            step: cx.step.to_owned(),
            target,
            format,
            compression,
            numbers: Mutex::new(numbers),
            replaces_from: (!template.rolls()).then_some(u64::from(*mode == FileMode::Create)),
            obsolete: Mutex::new(obsolete),
        });
        let writers = encoders
            .into_iter()
            .map(|it| self.writer(cx, template, &publisher, partitioner.clone(), it));
        let mut writers = writers.collect::<Result<Vec<_>>>()?;
        for (index, restored) in subtasks.into_iter().enumerate() {
            writers[index % cx.parallelism].restored.push(restored);
        }
        Ok(writers.into_iter().map(|writer| Box::new(writer) as _).collect())
    }
}
