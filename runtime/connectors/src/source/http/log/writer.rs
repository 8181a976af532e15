//! Appends groups to a log.

use std::io::{self, Write};

use hyper::StatusCode;
use wasmill_engine::storage::StoredFile;

use super::{Folder, Segment, frame};
use crate::source::http::refusal::Refusal;

/// A segment ends with the group that takes it past this size.
const SEGMENT_SIZE: usize = 4 << 20;

pub struct Writer {
    step: String,
    folder: Folder,
    /// The latest segment, and its file and length while it takes more.
    segment: Segment,
    file: Option<(Box<dyn StoredFile>, usize)>,
    next_group: u64,
    /// The segment in which a write has failed, until a later one is durable.
    failed: Option<Segment>,
    is_failing: bool,
}

impl Writer {
    /// Its first group has the number `next_group`, and begins a segment.
    pub fn new(step: &str, folder: Folder, log: u64, run: u64, next_group: u64) -> Self {
        let (step, segment) = (step.to_owned(), Segment { log, run, serial: 0, first: next_group });
        Writer { step, folder, segment, file: None, next_group, failed: None, is_failing: false }
    }

    /// The number that its segments have for this run of the job.
    pub fn run(&self) -> u64 {
        self.segment.run
    }

    /// Makes a group durable.
    pub fn append(&mut self, records: &[u8]) -> Result<(), Refusal> {
        self.void_failed_group().map_err(|cause| self.refuse(&cause))?;
        if let Err(cause) = self.write(&frame::encode(self.segment.log, self.next_group, records)) {
            let refusal = self.refuse(&cause);
            self.failed = Some(self.segment);
            self.void_failed_group().map_err(|_| {
                let why = format!("{}; it may yet be taken after a restart", refusal.why);
                Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, why)
            })?;
            return Err(refusal);
        }
        if std::mem::take(&mut self.is_failing) {
            tracing::info!("step `{}`: it stores requests again", self.step);
        }
        self.next_group += 1;
        Ok(())
    }

    fn refuse(&mut self, cause: &io::Error) -> Refusal {
        if !std::mem::replace(&mut self.is_failing, true) {
            let (step, dir) = (&self.step, self.folder.dir.display());
            tracing::warn!(
                "step `{step}`: refusing requests, since it cannot write to {dir}: {cause}"
            );
        }
        let why = format!("the job cannot store the request: {}", cause.kind());
        Refusal::new(StatusCode::SERVICE_UNAVAILABLE, why)
    }

    /// Begins a durable segment with no group.
    pub fn start_segment(&mut self) -> io::Result<()> {
        self.file = None;
        self.write(&[])
    }

    /// The disk may have a failed group after all, and a resume must not find it.
    fn void_failed_group(&mut self) -> io::Result<()> {
        let Some(failed) = self.failed else { return Ok(()) };
        let started = self.start_segment();
        self.failed.take_if(|_| started.is_ok());
        // A disk that stays full must not fill with empty segments. Trimming would try again.
        let spare = if started.is_ok() { failed } else { self.segment };
        if spare.first == self.next_group {
            let _ = self.folder.storage.remove(&self.folder.path(spare));
        }
        started
    }

    /// After an error the file is closed, since another sync might succeed without the lost bytes.
    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let Folder { storage, dir, .. } = &self.folder;
        let is_new = self.file.is_none();
        let (mut file, len) = match self.file.take() {
            Some(open) => open,
            None => {
                self.segment.serial += 1;
                self.segment.first = self.next_group;
                (storage.create(&self.folder.path(self.segment))?, 0)
            }
        };
        file.write_all(bytes)?;
        file.sync()?;
        if self.folder.is_remote() {
            return Ok(());
        } else if is_new {
            storage.sync_folder(dir)?;
        }
        let len = len + bytes.len();
        self.file = (len < SEGMENT_SIZE).then_some((file, len));
        Ok(())
    }
}
