//! What becomes of a file that has nothing more to read: when its last line counts as whole, when it
//! stops holding the watermark, and when it ends.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use wasmill_engine::Result;

use super::folder::Folders;
use super::search::unreadable_archive;
use super::state::Timestamp;
use super::tailed::{Standing, Status, TailedFile, UNKNOWN_WRITER_TIMEOUT};
use super::watcher::{Event, Watcher};
use super::writers::Writers;

/// How long a file with no writer must be quiet for a last line without a line end to be whole.
pub const LAST_LINE_TIMEOUT: Duration = Duration::from_secs(10);
/// The same at a drain, which cannot wait. Some writers open their file anew for each write.
const CLOSED_TIMEOUT: Duration = Duration::from_secs(1);
/// How long a quiet file with no writer holds the watermark, and how long one that was rotated does.
const HOLD_TIMEOUT: Duration = Duration::from_secs(60);
const ROTATED_HOLD_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a file that has left the source's `path` must be quiet to end, if it has no writer.
const RENAMED_TIMEOUT: Duration = Duration::from_secs(30);
const DELETED_TIMEOUT: Duration = Duration::from_secs(1);
/// How long an archive that has stopped growing may still bring the lines of a lost file.
const ARCHIVE_TIMEOUT: Duration = Duration::from_secs(60);
/// How many files are remembered after their end.
const MAX_ENDED: usize = 256;

impl Watcher {
    /// Ends a scan that began at the epoch millisecond `now`.
    pub fn settle(&mut self, now: i64, folders: &mut Folders) -> Result {
        // Before any file lets go of the watermark, since it may have a successor.
        self.hold_watermark();
        self.check_archives()?;
        let deferred = self.deferred_logs();
        self.release_watermark(now, &deferred);
        self.end_finished(folders, &deferred)
    }

    /// How long a quiet file with no writer holds the watermark.
    pub fn hold_timeout(&self) -> Duration {
        HOLD_TIMEOUT.max(self.idle.unwrap_or_default())
    }

    fn ids(&self, wanted: impl Fn(&TailedFile) -> bool) -> Vec<u64> {
        self.files.iter().filter(|(_, file)| wanted(file)).map(|(id, _)| *id).collect()
    }

    fn hold_watermark(&mut self) {
        let is_idling = self.idle.is_some();
        let is_due = |file: &TailedFile| match file.hold {
            _ if file.is_deferred() => false,
            Hold::New => file.is_present() && !file.state.is_duplicate,
            Hold::Unread => false,
            // It may have been left out as idle meanwhile.
            Hold::CaughtUp(_) => is_idling && has_unread(file),
            Hold::Released => has_unread(file),
        };
        for id in self.ids(is_due) {
            self.set_hold(id, Hold::Unread, Event::Holds);
        }
    }

    fn set_hold(&mut self, id: u64, hold: Hold, event: Event) {
        if let Some(file) = self.files.get_mut(&id) {
            file.hold = hold;
            self.announce(id, event);
        }
    }

    fn release_watermark(&mut self, now: i64, deferred: &HashSet<String>) {
        let is_open = |file: &TailedFile| file.hold != Hold::Released || file.ends_in_line;
        let caught_up = self.ids(|file| is_open(file) && file.is_present() && !has_unread(file));
        let superseded = self.superseded(&caught_up);
        let (timeout, catches_up) = (self.hold_timeout(), self.catch_up.is_some());
        // What waits in the outbox says enough, and must not grow under backpressure.
        let interval = self.idle.filter(|_| self.outbox.is_empty()).map(|idle| idle / 4);
        for (id, is_superseded) in caught_up.into_iter().zip(superseded) {
            let Some(file) = self.files.get_mut(&id) else { continue };
            let unless_superseded = |time| if is_superseded { Duration::ZERO } else { time };
            let is_line_whole = file.ends_in_line
                && !file.state.has_more
                && file.is_abandoned(unless_superseded(LAST_LINE_TIMEOUT));
            file.ends_in_line &= !is_line_whole;
            let has_closed = file.ends_in_line && !file.is_closed && seems_closed(file);
            file.is_closed |= has_closed;
            let is_stand_in = !is_superseded && deferred.contains(&file.generation.series);
            let is_replaced = catches_up && file.state.is_replaced;
            let timeout = if is_replaced { Duration::ZERO } else { unless_superseded(timeout) };
            let is_over = file.hold != Hold::Released
                && (file.state.is_duplicate
                    || !is_stand_in && seems_over(file, is_superseded, timeout));
            let is_report_due = match file.hold {
                _ if catches_up && (is_line_whole || file.hold == Hold::Unread) => true,
                Hold::CaughtUp(told) => interval.is_some_and(|interval| told.elapsed() >= interval),
                hold => interval.is_some() && hold == Hold::Unread,
            };
            let report = match self.idle {
                _ if !catches_up => Event::CaughtUp(now),
                Some(_) => Event::Quiet(file.quiet()),
                // Nothing falls idle by that, and no step waits for a record after the last.
                None => Event::Quiet(Duration::MAX),
            };
            if has_closed {
                self.announce(id, Event::Closed);
            }
            if is_line_whole {
                self.announce(id, Event::Holds);
                self.set_hold(id, Hold::Unread, Event::Abandoned);
            }
            if is_report_due && (catches_up || !is_over) {
                self.set_hold(id, Hold::CaughtUp(Instant::now()), report);
            }
            if is_over {
                self.set_hold(id, Hold::Released, Event::Released);
            }
        }
    }

    /// For each of `ids`, whether its log has gone on in a later generation.
    fn superseded(&self, ids: &[u64]) -> Vec<bool> {
        let mut latest = HashMap::<&str, ((bool, u32), Timestamp)>::new();
        let counts = |file: &&TailedFile| !ids.is_empty() && file.is_listed && !file.is_deferred();
        for file in self.files.values().filter(counts) {
            let own = (file.rank(), file.state.modified);
            let entry = latest.entry(&file.generation.series).or_insert(own);
            *entry = own.max(*entry);
        }
        let is_superseded = |file: &TailedFile| {
            let latest = latest.get(&*file.generation.series);
            // A copy or an archive may have been written after the file that follows it.
            let is_later = |modified| !file.rank().0 || modified >= file.state.modified;
            latest.is_some_and(|(rank, modified)| *rank > file.rank() && is_later(*modified))
        };
        ids.iter().map(|id| self.files.get(id).is_some_and(is_superseded)).collect()
    }

    /// Fails for an archive that cannot be read to its end, and that nobody is still writing.
    fn check_archives(&mut self) -> Result {
        for id in self.ids(|file| file.is_present() && file.is_starved && file.state.has_more) {
            let Some(file) = self.files.get_mut(&id) else { continue };
            let damage = file.content.as_ref().and_then(|it| it.archive.as_ref()?.damage());
            let timeout = if damage.is_some() { Duration::ZERO } else { UNKNOWN_WRITER_TIMEOUT };
            if file.is_abandoned(timeout) {
                let why = damage.unwrap_or_else(|| "it is cut short".into());
                let what = format!("the rest of {} cannot be read: {why}", file.state.name);
                (file.state.has_more, file.ends_in_line) = (false, false);
                self.report_loss(&what, "put a whole copy in its place")?;
                self.changed.insert(id);
            }
        }
        Ok(())
    }

    fn end_finished(&mut self, folders: &mut Folders, deferred: &HashSet<String>) -> Result {
        let is_growing =
            |file: &TailedFile| file.standing == Standing::Unfinished && has_unread(file);
        let awaits_archive = self.files.values().any(is_growing);
        let mut has_any_ended = false;
        for id in self.ids(|file| file.is_lost() || file.is_present() && !file.is_listed) {
            let Some(file) = self.files.get_mut(&id) else { continue };
            let is_unseen = self.unseen.iter().any(|folder| file.path.starts_with(folder));
            let is_stand_in = matches!(file.hold, Hold::Unread | Hold::CaughtUp(_))
                && deferred.contains(&file.generation.series);
            let has_ended = match file.status {
                _ if is_stand_in && file.unread() == 0 && !file.ends_in_line => false,
                _ if file.is_lost() => !awaits_archive || file.unread() == 0 && !file.ends_in_line,
                _ if is_unseen || has_unread(file) => false,
                Status::Deleted => {
                    file.quiet() >= DELETED_TIMEOUT && file.writers() != Writers::Some
                }
                _ => file.is_abandoned(RENAMED_TIMEOUT),
            };
            if has_ended {
                self.end(id, folders)?;
                has_any_ended = true;
            }
        }
        if has_any_ended {
            let mut ended = self.ids(|file| file.status == Status::Ended);
            ended.sort_by_key(|id| self.files[id].state.modified);
            for id in ended.into_iter().rev().skip(MAX_ENDED) {
                self.forget(id);
            }
        }
        Ok(())
    }

    fn end(&mut self, id: u64, folders: &mut Folders) -> Result {
        let Some(file) = self.files.get(&id) else { return Ok(()) };
        let is_own = file.standing == Standing::Own;
        if is_own || file.is_denied {
            self.check_for_loss(file, folders)?;
        }
        if is_own && file.state.fingerprint.len > 0 {
            // Its last line needs the watermark held.
            if file.ends_in_line {
                self.announce(id, Event::Holds);
            }
            self.files.entry(id).and_modify(TailedFile::end);
            self.changed.remove(&id);
            self.announce(id, Event::Ended);
        } else {
            self.forget(id);
        }
        Ok(())
    }

    fn check_for_loss(&self, file: &TailedFile, folders: &mut Folders) -> Result {
        let (step, name) = (&self.step, &file.state.name);
        let what = if file.status == Status::Truncated { "was truncated" } else { "is gone" };
        let lost = match file.lost() {
            _ if file.state.has_more => "the rest of its compressed data".into(),
            0 if file.is_restored => {
                if let Some(archive) = unreadable_archive(file, &self.base, folders) {
                    return self.report_loss(
                        &format!("{name} {what}, and its unread lines may be in {archive}"),
                        "unpack that, since only gzip, xz, zstd and bzip2 are read",
                    );
                }
                tracing::warn!(
                    "step `{step}`: {name} {what} since the checkpoint, which had read all of it; \
                     any lines that were written to it after that are in no file near it"
                );
                return Ok(());
            }
            0 => {
                if file.status == Status::Truncated {
                    tracing::info!("step `{step}`: {name} {what}");
                }
                return Ok(());
            }
            unread => format!("its last {unread} bytes"),
        };
        self.report_loss(
            &format!(
                "{name} {what}, and no copy or archive near it has {lost}, which were not read"
            ),
            "put the file or its archive back into its folder",
        )
    }
}

/// What the task was last told of a file's hold on the watermark.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hold {
    New,
    Unread,
    CaughtUp(Instant),
    Released,
}

/// Whether no more lines are expected of a file. One that was not rotated must be `quiet` so long.
fn seems_over(file: &mut TailedFile, is_superseded: bool, quiet: Duration) -> bool {
    let is_rotated = is_superseded || !file.is_listed || file.is_whole_archive();
    is_rotated && file.quiet() >= ROTATED_HOLD_TIMEOUT && !file.ends_in_line
        || file.is_abandoned(quiet)
}

fn seems_closed(file: &mut TailedFile) -> bool {
    !file.state.has_more
        && (file.is_abandoned(CLOSED_TIMEOUT)
            || file.quiet() >= LAST_LINE_TIMEOUT && file.writers() == Writers::Unknown)
}

/// Whether it has lines to read, or may soon turn out to have some.
pub fn has_unread(file: &TailedFile) -> bool {
    let is_stalled = file.standing == Standing::Unfinished && file.quiet() >= ARCHIVE_TIMEOUT;
    file.is_readable() || file.is_undecided() && !is_stalled
}
