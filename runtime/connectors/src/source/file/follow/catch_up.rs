//! A run that ends once it has read what the files held at its first scan.
//!
//! Later scans go on, so that content is followed through a rotation. What they find besides is
//! noted for the next run, and not read.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use wasmill_engine::{Error, Result};

use super::quiet::{Hold, LAST_LINE_TIMEOUT, has_unread};
use super::tailed::{Standing, Status, TailedFile};
use super::watcher::Watcher;
use super::writers::Writers;

/// How long after its start a run still waits for a file that had just been written. That covers
/// the timeouts for a last line and for a copy.
const MAX_WAIT: Duration = LAST_LINE_TIMEOUT.saturating_add(Duration::from_secs(2));
/// The step with `event_time` gets a file's last record a little after the source has given it.
const IDLE_MARGIN: Duration = Duration::from_millis(250);

/// How much of a file this run reads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Limit {
    /// Its content up to this offset.
    Content(u64),
    /// What the first so many bytes of an archive hold, which only reading them tells.
    Packed(u64),
    /// Nothing, since it was empty or not there at the start.
    Deferred,
}

#[derive(Default)]
pub struct CatchUp {
    has_begun: bool,
    /// The files that have been deleted, and so cannot be left to the next run.
    deleted: HashSet<u64>,
    /// What could not be read. A run that ends cannot wait for that to change.
    failure: Option<String>,
}

impl Watcher {
    /// Gives each file that a scan has found its limit.
    pub fn set_limits(&mut self) -> Result {
        let timeout = self.hold_timeout();
        let Some(run) = &mut self.catch_up else { return Ok(()) };
        if let Some(what) = run.failure.take() {
            return Err(Error::Refused(format!(
                "step `{}`: {what}\nhelp: make it readable, or narrow `path` to leave it out",
                self.step
            )));
        }
        let is_first = !std::mem::replace(&mut run.has_begun, true);
        for (id, file) in &mut self.files {
            if is_first {
                file.limit = Some(first_limit(file, timeout));
            } else if file.status == Status::Deleted && run.deleted.insert(*id) {
                file.limit = Some(all_of(file));
            }
            file.limit.get_or_insert(Limit::Deferred);
        }
        if is_first && self.idle.is_none() {
            self.mark_replaced();
        }
        Ok(())
    }

    /// A file with nothing new tells no time, and would hold back all windows of a run that comes
    /// soon after the last. If a new file has come, that is taken for its successor.
    fn mark_replaced(&mut self) {
        if !self.files.values().any(|file| file.is_new && has_unread(file)) {
            return;
        }
        for (id, file) in &mut self.files {
            let is_read = file.standing == Standing::Own && !has_unread(file);
            if is_read && file.is_present() && !file.state.is_replaced {
                file.state.is_replaced = true;
                self.changed.insert(*id);
            }
        }
    }

    /// Reports that the file `id`, or else a part of the source's `path`, cannot be read.
    pub fn cannot_read(&mut self, id: Option<u64>, what: String) {
        let is_needed = |run: &&mut CatchUp| match id.and_then(|id| self.files.get(&id)) {
            Some(file) if run.has_begun => file.limit.is_some_and(|it| it != Limit::Deferred),
            _ => !run.has_begun,
        };
        match self.catch_up.as_mut().filter(is_needed) {
            Some(run) => _ = run.failure.get_or_insert(what),
            None => self.warn_once(what),
        }
    }

    /// The logs that go on in a file which is left to the next run. The generation before that
    /// holds the watermark in its place.
    pub fn deferred_logs(&self) -> HashSet<String> {
        let is_awaited = |file: &&TailedFile| {
            file.is_deferred() && file.is_present() && !file.state.is_duplicate
        };
        self.files.values().filter(is_awaited).map(|file| file.generation.series.clone()).collect()
    }

    /// After a scan that began at `now`: `None` while the run has more to do. Otherwise the files
    /// whose last lines it should still wait for, if they have any.
    pub fn remaining(&mut self, now: Instant) -> Option<Vec<u64>> {
        self.catch_up.as_ref()?;
        // The lines of a lost file may be in an archive that is being written.
        let is_due = |file: &TailedFile| file.is_due() || file.is_lost() && file.unread() > 0;
        if self.files.values().any(is_due) || self.awaits_verdict(now) || self.awaits_idleness(now)
        {
            return None;
        }
        let mut awaited = Vec::new();
        for (id, file) in &mut self.files {
            let is_at_end = file.is_present() && !file.is_readable() && !file.state.has_more;
            if file.ends_in_line
                && is_at_end
                && is_recent(file, now)
                && file.writers() == Writers::None
            {
                awaited.push(*id);
            }
        }
        Some(awaited)
    }

    /// Whether a file that may be a copy or an upload is about to be judged.
    fn awaits_verdict(&self, now: Instant) -> bool {
        let mut undecided = self.files.values().filter(|file| file.is_undecided());
        undecided.any(|it| {
            !it.is_deferred() && it.standing != Standing::Unfinished && is_recent(it, now)
        })
    }

    /// Whether a file that keeps another's windows open is about to be idle.
    fn awaits_idleness(&self, now: Instant) -> bool {
        let Some(idle) = self.idle.filter(|idle| *idle <= LAST_LINE_TIMEOUT) else { return false };
        let holds = |file: &&TailedFile| file.is_present() && file.hold != Hold::Released;
        let holders: Vec<_> =
            self.files.values().filter(holds).filter(|file| !file.is_deferred()).collect();
        let is_early = |file: &&TailedFile| match file.hold {
            Hold::CaughtUp(told) => {
                is_recent(file, now) && file.quiet() < told.elapsed() + idle + IDLE_MARGIN
            }
            _ => false,
        };
        holders.len() > 1 && holders.iter().any(is_early)
    }

    /// Names the files that were there at the start, and that cannot be read to their end yet.
    pub fn warn_of_unfinished_files(&mut self) {
        let is_unfinished = |file: &&TailedFile| {
            let is_cut_short = file.is_present() && file.is_starved && file.state.has_more;
            !file.is_deferred() && (file.is_undecided() || is_cut_short)
        };
        let names = self.files.values().filter(is_unfinished).map(|file| file.state.name.clone());
        for name in names.collect::<Vec<_>>() {
            self.warn_once(format!("{name} is not whole yet, and the next run goes on with it"));
        }
    }
}

fn first_limit(file: &mut TailedFile, hold_timeout: Duration) -> Limit {
    // It would hold the watermark from before the first record, so that no window could fire.
    let is_empty = file.is_present() && file.state.len() == 0 && !file.state.has_more;
    if is_empty && !file.is_abandoned(hold_timeout) { Limit::Deferred } else { all_of(file) }
}

fn all_of(file: &TailedFile) -> Limit {
    let state = &file.state;
    if state.has_more { Limit::Packed(state.size) } else { Limit::Content(state.len()) }
}

fn is_recent(file: &TailedFile, now: Instant) -> bool {
    now < file.first_seen + MAX_WAIT
}
