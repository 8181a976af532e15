//! The thread that touches the files. It tells the task all that a checkpoint needs, in order.

use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};
use std::path::PathBuf;
use std::time::Duration;

use tokio::sync::mpsc::Sender;
use tokio::time::{Instant, sleep_until};
use wasmill_engine::Result;
use wasmill_engine::connector::OpenContext;

use super::super::listing::Identity;
use super::trail::{Known, Trail};
use crate::Format;
use crate::format::Input;
use crate::source::descriptors;

/// The pause between two surveys is this many times what one takes, within these bounds.
const REST: u32 = 100;
const PAUSES: (Duration, Duration) = (Duration::from_millis(50), Duration::from_secs(2));
const MAX_OPEN: usize = 256;
/// How many warnings are remembered, so as not to be repeated.
const MAX_COMPLAINTS: usize = 10_000;

/// What is now known of a file, and its next bytes if there are any.
pub struct News {
    pub id: u64,
    pub known: Known,
    pub bytes: Vec<u8>,
    pub then: Input,
}

#[derive(Default)]
pub struct Watcher {
    pub step: String,
    pub base: PathBuf,
    pub pattern: String,
    /// The format, if only endings have settled it.
    pub assumed: Option<Format>,
    pub outputs: Vec<PathBuf>,
    pub written: HashSet<Identity>,
    /// What the last listing could not look into. A file there has not left, and would be read
    /// again from its start if it were given up.
    pub unseen: Vec<PathBuf>,
    /// The oldest first.
    pub trails: BTreeMap<u64, Trail>,
    /// The trails of which the task does not know the latest.
    pub changed: BTreeSet<u64>,
    next_id: u64,
    /// The trails to read, and how far. A file that grows meanwhile waits for the next pass.
    pass: VecDeque<(u64, u64)>,
    outbox: VecDeque<News>,
    /// The trails whose files are open, the least recently used first.
    open: VecDeque<u64>,
    max_open: usize,
    complaints: HashSet<String>,
}

impl Watcher {
    pub fn new(
        base: PathBuf,
        pattern: String,
        assumed: Option<Format>,
        cx: &OpenContext<'_>,
    ) -> Self {
        // The shell may have pointed these into a followed folder.
        let streams = [rustix::fs::fstat(std::io::stdout()), rustix::fs::fstat(std::io::stderr())];
        #[allow(clippy::unnecessary_cast, reason = "the types differ among systems")]
        let written = streams.iter().flatten().map(|stat| (stat.st_dev as u64, stat.st_ino as u64));
        Watcher {
            step: cx.step.to_owned(),
            base,
            pattern,
            assumed,
            outputs: cx.outputs.to_vec(),
            written: written.collect(),
            max_open: MAX_OPEN.min(descriptors() / 4),
            ..Watcher::default()
        }
    }

    /// Ends when the task hangs up. It keeps surveying under backpressure, to miss no rotation.
    pub async fn run(mut self, task: Sender<Result<News>>) {
        let (mut due, mut took) = (Instant::now(), [Duration::ZERO; 4]);
        loop {
            if due <= Instant::now() {
                let start = Instant::now();
                if let Err(error) = self.survey() {
                    // If nobody listens, the job has stopped already.
                    let _ = task.send(Err(error)).await;
                    return;
                }
                // The least of a few, since a busy machine makes any one of them slow.
                took = [start.elapsed(), took[0], took[1], took[2]];
                let least = took.into_iter().min().unwrap_or_default();
                due = Instant::now() + (least * REST).clamp(PAUSES.0, PAUSES.1);
                self.plan_pass();
            }
            self.fill_outbox();
            tokio::select! {
                biased;
                () = task.closed() => return,
                Ok(place) = task.reserve(), if !self.outbox.is_empty() => {
                    if let Some(news) = self.outbox.pop_front() {
                        place.send(Ok(news));
                    }
                }
                () = sleep_until(due) => {}
            }
        }
    }

    fn plan_pass(&mut self) {
        if self.pass.is_empty() {
            let readable = self.trails.iter().filter(|(_, trail)| trail.is_readable());
            self.pass = readable.map(|(id, trail)| (*id, trail.known.size)).collect();
        }
    }

    fn fill_outbox(&mut self) {
        while self.outbox.is_empty() {
            if let Some(id) = self.changed.pop_first() {
                self.announce(id, Vec::new(), Input::Open);
            } else if let Some(&(id, goal)) = self.pass.front() {
                if !self.read(id, goal) {
                    self.pass.pop_front();
                }
            } else {
                return;
            }
        }
    }

    /// Reads one chunk, and returns whether there may be more before `goal`.
    fn read(&mut self, id: u64, goal: u64) -> bool {
        let Some(trail) = self.trails.get_mut(&id).filter(|trail| trail.is_readable()) else {
            return false;
        };
        let read = trail.read(goal).map_err(|e| format!("cannot read {}: {e}", trail.known.name));
        let has_more = trail.cursor < goal;
        let then = if has_more { Input::Open } else { Input::Paused };
        trail.is_settled &= read.as_ref().is_ok_and(|bytes| !bytes.is_empty());
        self.keep_open(id);
        match read {
            Ok(bytes) if bytes.is_empty() => self.announce(id, bytes, Input::Paused),
            Ok(bytes) => {
                self.announce(id, bytes, then);
                return has_more;
            }
            Err(why) => self.complain(why),
        }
        false
    }

    pub fn add(&mut self, trail: Trail) -> u64 {
        self.next_id += 1;
        self.trails.insert(self.next_id, trail);
        self.next_id
    }

    pub fn announce(&mut self, id: u64, bytes: Vec<u8>, then: Input) {
        if let Some(trail) = self.trails.get(&id) {
            self.outbox.push_back(News { id, known: trail.known.clone(), bytes, then });
        }
    }

    pub fn end(&mut self, id: u64, how: Input) {
        self.announce(id, Vec::new(), how);
        self.trails.remove(&id);
        self.open.retain(|open| *open != id);
    }

    pub fn look_at(&mut self, id: u64) {
        let Some(trail) = self.trails.get_mut(&id) else { return };
        let before = trail.known.clone();
        if let Err(error) = trail.look() {
            trail.is_settled = false;
            self.complain(format!("cannot read {}: {error}", before.name));
        } else if trail.known != before {
            self.changed.insert(id);
        }
        self.keep_open(id);
    }

    /// Notes that a trail's file was used, and closes another if too many are open.
    pub fn keep_open(&mut self, id: u64) {
        if self.open.back() != Some(&id) {
            self.open.retain(|open| *open != id);
            self.open.push_back(id);
        }
        if self.open.len() > self.max_open {
            // One that has left the source's `path` might not be found again.
            let is_listed = |id: &u64| self.trails.get(id).is_none_or(|trail| trail.is_listed);
            let oldest = self.open.remove(self.open.iter().position(is_listed).unwrap_or(0));
            if let Some(trail) = oldest.and_then(|id| self.trails.get_mut(&id)) {
                trail.file = None;
            }
        }
    }

    /// Warns, unless it has said the same before.
    pub fn complain(&mut self, what: String) {
        if self.complaints.len() < MAX_COMPLAINTS && !self.complaints.contains(&what) {
            tracing::warn!("step `{}`: {what}", self.step);
            self.complaints.insert(what);
        }
    }
}
