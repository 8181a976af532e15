//! The thread that touches the files. It tells the task all that a checkpoint needs, in order.

use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};
use std::path::PathBuf;
use std::time::Duration;

use tokio::sync::mpsc::Sender;
use tokio::time::{Instant, sleep_until};
use wasmill_engine::connector::OpenContext;
use wasmill_engine::{Error, Result};

use super::super::listing::Identity;
use super::FollowSource;
use super::catch_up::CatchUp;
use super::schedule::Schedule;
use super::state::FileState;
use super::tailed::TailedFile;
use crate::Format;
use crate::sink::rolling::RolledFiles;
use crate::source::descriptors;

/// The pause between two scans is this many times what one takes, within these bounds.
const PAUSE_FACTOR: u32 = 100;
const PAUSES: (Duration, Duration) = (Duration::from_millis(50), Duration::from_secs(2));
const MAX_OPEN: usize = 256;
/// How many warnings are remembered, so as not to be repeated.
const MAX_WARNINGS: usize = 10_000;

pub enum Message {
    Update(Box<Update>),
    /// A run that catches up has been sent all that it reads. It may end unless one of these files
    /// is inside a line, which is about to count as whole.
    AllSent(Vec<u64>),
}

/// What is now known of a file, and what has happened to it.
pub struct Update {
    pub id: u64,
    pub state: FileState,
    pub event: Event,
}

pub enum Event {
    Changed,
    /// Content from that offset on, and whether more follows at once.
    Read {
        offset: u64,
        bytes: Vec<u8>,
        has_more: bool,
    },
    /// Nobody is writing it just now, so a drain takes a last line without a line end as whole.
    Closed,
    /// Nobody has written it for a while, so such a line is whole.
    Abandoned,
    /// It holds the watermark from here on.
    Holds,
    /// All that it had at this epoch millisecond has been read.
    CaughtUp(i64),
    /// The same in a run that catches up, with how long it has been quiet.
    Quiet(Duration),
    /// It holds the watermark no longer.
    Released,
    Ended,
    Forgotten,
}

#[derive(Default)]
pub struct Watcher {
    pub step: String,
    pub base: PathBuf,
    pub pattern: String,
    /// The format, if only endings have settled it.
    pub assumed: Option<Format>,
    pub idle: Option<Duration>,
    allows_loss: bool,
    pub outputs: Vec<PathBuf>,
    pub written: HashSet<Identity>,
    pub rolled: RolledFiles,
    /// What the last listing could not look into. A file there has not left, and would be read
    /// again from its start if it were given up.
    pub unseen: Vec<PathBuf>,
    /// The oldest first.
    pub files: BTreeMap<u64, TailedFile>,
    /// The files of which the task does not know the latest.
    pub changed: BTreeSet<u64>,
    pub has_scanned: bool,
    pub catch_up: Option<CatchUp>,
    next_id: u64,
    schedule: Schedule,
    pub outbox: VecDeque<Message>,
    /// The files that are open, the least recently used first.
    open: VecDeque<u64>,
    max_open: usize,
    said: HashSet<String>,
}

impl Watcher {
    /// One that can scan, and knows nothing of the job.
    pub fn of(source: &FollowSource, step: &str) -> Self {
        Watcher {
            step: step.to_owned(),
            base: source.base.clone(),
            pattern: source.path.clone(),
            max_open: MAX_OPEN.min(descriptors() / 4),
            ..Watcher::default()
        }
    }

    pub fn new(source: &FollowSource, assumed: Option<Format>, cx: &OpenContext<'_>) -> Self {
        // The shell may have pointed these into a followed folder.
        let streams = [rustix::fs::fstat(std::io::stdout()), rustix::fs::fstat(std::io::stderr())];
        #[allow(clippy::unnecessary_cast, reason = "the types differ among systems")]
        let written = streams.iter().flatten().map(|stat| (stat.st_dev as u64, stat.st_ino as u64));
        Watcher {
            assumed,
            idle: cx.idle,
            allows_loss: source.allows_loss,
            outputs: cx.outputs.to_vec(),
            written: written.collect(),
            rolled: RolledFiles::new(cx.outputs),
            catch_up: cx.until_caught_up.then(CatchUp::default),
            ..Watcher::of(source, cx.step)
        }
    }

    /// Ends when the task hangs up. It keeps surveying under backpressure, to miss no rotation.
    pub async fn run(mut self, task: Sender<Result<Message>>) {
        let (mut due, mut took) = (Instant::now(), [Duration::ZERO; 4]);
        let mut remaining = None;
        loop {
            if due <= Instant::now() {
                let start = Instant::now();
                if let Err(error) = self.scan() {
                    // If nobody listens, the job has stopped already.
                    let _ = task.send(Err(error)).await;
                    return;
                }
                // The least of a few, since a busy machine makes any one of them slow.
                took = [start.elapsed(), took[0], took[1], took[2]];
                let least = took.into_iter().min().unwrap_or_default();
                due = Instant::now() + (least * PAUSE_FACTOR).clamp(PAUSES.0, PAUSES.1);
                self.schedule.plan(&self.files);
                remaining = self.remaining(start.into_std());
            }
            self.fill_outbox();
            if let Some(awaited) = remaining.take_if(|_| self.outbox.is_empty()) {
                self.warn_of_unfinished_files();
                self.outbox.push_back(Message::AllSent(awaited));
            }
            tokio::select! {
                biased;
                () = task.closed() => return,
                Ok(place) = task.reserve(), if !self.outbox.is_empty() => {
                    if let Some(message) = self.outbox.pop_front() {
                        place.send(Ok(message));
                    }
                }
                () = sleep_until(due) => {}
            }
        }
    }

    fn fill_outbox(&mut self) {
        while self.outbox.is_empty() {
            if let Some(id) = self.changed.pop_first() {
                self.announce(id, Event::Changed);
            } else if let Some((id, goal)) = self.schedule.current() {
                if self.read(id, goal) {
                    self.schedule.go_on(self.files[&id].state.packed.is_some());
                } else {
                    self.schedule.finish_file();
                }
            } else {
                return;
            }
        }
    }

    /// Reads one chunk, and returns whether there may be more before `goal`.
    fn read(&mut self, id: u64, goal: u64) -> bool {
        let Some(file) = self.files.get_mut(&id).filter(|file| file.is_due()) else {
            return false;
        };
        let read = file.read(goal.min(file.goal()));
        let (offset, bytes) = match read {
            Ok(read) => read,
            Err(error) => {
                file.is_settled = false;
                let what = format!("cannot read {}: {error}", file.state.name);
                self.cannot_read(Some(id), what);
                return false;
            }
        };
        file.is_settled &= !bytes.is_empty();
        let has_more = !bytes.is_empty() && offset + (bytes.len() as u64) < goal && file.is_due();
        self.keep_open(id);
        self.announce(id, Event::Read { offset, bytes, has_more });
        has_more
    }

    pub fn add(&mut self, file: TailedFile) -> u64 {
        self.next_id += 1;
        self.files.insert(self.next_id, file);
        self.next_id
    }

    pub fn announce(&mut self, id: u64, event: Event) {
        if let Some(file) = self.files.get(&id) {
            let update = Update { id, state: file.state.clone(), event };
            self.outbox.push_back(Message::Update(Box::new(update)));
        }
    }

    pub fn forget(&mut self, id: u64) {
        self.announce(id, Event::Forgotten);
        self.files.remove(&id);
    }

    pub fn look_at(&mut self, id: u64) {
        let Some(file) = self.files.get_mut(&id) else { return };
        let before = file.state.clone();
        if let Err(error) = file.look() {
            file.is_settled = false;
            self.cannot_read(Some(id), format!("cannot read {}: {error}", before.name));
        } else if file.state != before {
            self.changed.insert(id);
        }
        self.keep_open(id);
    }

    /// Notes that a file was used, and closes another if too many are open.
    pub fn keep_open(&mut self, id: u64) {
        if self.open.back() != Some(&id) {
            self.open.retain(|open| *open != id);
            self.open.push_back(id);
        }
        if self.open.len() > self.max_open {
            // One that has left the source's `path` might not be found again.
            let is_spare = |file: &TailedFile| {
                let Some(content) = &file.content else { return true };
                file.is_listed && !content.archive.as_ref().is_some_and(|it| it.is_in_use())
            };
            let spare = self.open.iter().position(|id| self.files.get(id).is_none_or(is_spare));
            let oldest = self.open.remove(spare.unwrap_or(0));
            if let Some(file) = oldest.and_then(|id| self.files.get_mut(&id)) {
                file.content = None;
            }
        }
    }

    /// Whether `what` has not been said before.
    pub fn is_news(&mut self, what: &str) -> bool {
        self.said.len() < MAX_WARNINGS && !self.said.contains(what) && self.said.insert(what.into())
    }

    pub fn warn_once(&mut self, what: String) {
        if self.is_news(&what) {
            tracing::warn!("step `{}`: {what}", self.step);
        }
    }

    /// Fails the job for lines that cannot be read any more, unless it allows that.
    pub fn report_loss(&self, what: &str, remedy: &str) -> Result {
        if self.allows_loss {
            tracing::warn!("step `{}`: {what}", self.step);
            return Ok(());
        }
        Err(Error::Refused(format!(
            "step `{}`: {what}\nhelp: {remedy}, or set `allow_loss = true` on the step to go on",
            self.step
        )))
    }
}
