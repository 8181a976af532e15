//! Compares the files that are there with those that are known.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use wasmill_engine::{Error, Result};

use super::super::listing::{self, Identity, InputFile};
use super::copies::{Families, Verdict};
use super::names;
use super::search::Folders;
use super::trail::{Known, Standing, State, Trail};
use super::watcher::Watcher;
use crate::format::Input;

/// A listing can miss a file that is being renamed, so none is given up at the first try.
const TRIES: usize = 3;
/// How long a file that has left the source's `path` must be quiet. Its writer may still have it open.
const RENAMED_LINGERS: Duration = Duration::from_secs(30);
const DELETED_LINGERS: Duration = Duration::from_secs(1);

type Listed = HashMap<Identity, InputFile>;

impl Watcher {
    pub fn survey(&mut self) -> Result {
        let (mut listed, mut folders, mut moved) = (Listed::new(), Folders::default(), Vec::new());
        for _ in 0..TRIES {
            (listed, folders) = (self.list()?, Folders::default());
            let astray = self.look_at_all(&listed, &mut moved);
            if self.find_all(&astray, &mut folders) {
                break;
            }
        }
        let taken = self.identities(|_| true);
        for known in moved {
            self.warn_of_rotations(&known, &mut folders, |file| {
                !listed.contains_key(file) && !taken.contains(file)
            });
        }
        let mut new: Vec<_> = listed.values().filter(|f| !taken.contains(&f.identity)).collect();
        new.sort_by_key(|file| (file.modified, &file.name));
        for file in new {
            let id = self.add(Trail::new(file));
            self.look_at(id);
        }
        self.judge_new()?;
        self.end_finished();
        Ok(())
    }

    fn list(&mut self) -> Result<Listed> {
        let listing = listing::list_for_now(&self.base, &self.pattern)
            .map_err(|why| Error::Refused(format!("step `{}`: {why}", self.step)))?;
        self.unseen.clear();
        for (path, why) in listing.unreadable {
            self.unseen.push(path);
            self.complain(why);
        }
        // Remembered, since the job goes on writing an output that is renamed.
        self.written.extend(listing::identities(&self.outputs));
        let files = listing.files.into_iter().filter(|file| file.size.is_some());
        let files = files.filter(|file| !self.written.contains(&file.identity));
        Ok(files.map(|file| (file.identity, file)).collect())
    }

    fn identities(&self, wanted: impl Fn(&Trail) -> bool) -> HashSet<Identity> {
        let trails = self.trails.values().filter(|trail| !trail.is_lost() && wanted(trail));
        trails.map(|trail| trail.known.identity).chain(self.written.iter().copied()).collect()
    }

    /// Returns the trails whose content may be in another file now. `moved` gets what was known
    /// of those that may have been rotated unseen.
    fn look_at_all(&mut self, listed: &Listed, moved: &mut Vec<Known>) -> Vec<u64> {
        let (mut changed, mut astray) = (Vec::new(), Vec::new());
        for (id, trail) in &mut self.trails {
            let (known, file) = (&trail.known, listed.get(&trail.known.identity));
            let is_same = file.is_some_and(|file| {
                (file.size, file.modified, &file.path)
                    == (Some(known.size), known.modified, &trail.path)
            });
            let has_left =
                std::mem::replace(&mut trail.is_listed, file.is_some()) && file.is_none();
            if !(is_same && trail.is_settled && trail.state == State::Intact) {
                changed.push((*id, known.clone(), trail.state, has_left, file));
            }
        }
        for (id, before, was, has_left, file) in changed {
            let moving = self.trails.get_mut(&id).zip(file);
            let old_path =
                moving.map(|(trail, file)| std::mem::replace(&mut trail.path, file.path.clone()));
            self.look_at(id);
            let Some(trail) = self.trails.get_mut(&id) else { continue };
            // Its inode's number may have gone to a file in another folder.
            if let Some(path) = old_path.filter(|_| trail.is_lost()) {
                trail.path = path;
            }
            let has_changed = trail.state != was && trail.state != State::Intact;
            if trail.is_lost() || has_changed {
                astray.push(id);
            } else if let Some(file) = file.filter(|file| file.name != before.name) {
                trail.known.name.clone_from(&file.name);
                self.changed.insert(id);
            }
            if has_left {
                trail.active = std::time::Instant::now();
            }
            if has_left || has_changed || trail.is_restored && !trail.is_lost() {
                moved.push(before);
            }
            trail.is_restored &= trail.is_lost();
        }
        astray
    }

    /// Returns whether no trail is lost.
    fn find_all(&mut self, astray: &[u64], folders: &mut Folders) -> bool {
        if astray.is_empty() {
            return true;
        }
        // A file of which nothing has been read may turn out to be a copy.
        let mut taken = self.identities(|trail| trail.known.print.len > 0);
        let mut untouched = HashMap::new();
        let mut copies = HashMap::<_, Vec<_>>::new();
        for (id, trail) in self.trails.iter().filter(|(_, trail)| trail.known.print.len == 0) {
            untouched.insert(trail.known.identity, *id);
            if let Standing::CopyOf(original) = trail.standing {
                copies.entry(original).or_default().push(trail.known.identity);
            }
        }
        let mut all_found = true;
        for id in astray {
            let Some(trail) = self.trails.get_mut(id) else { continue };
            let copies = copies.get(id).map_or(&[][..], Vec::as_slice);
            let unread = trail.unread();
            if folders.around(&self.base, &trail.path).find(trail, &taken, copies) {
                if let lost @ 1.. = unread.saturating_sub(trail.unread()) {
                    let (step, name) = (&self.step, &trail.known.name);
                    tracing::warn!(
                        "step `{step}`: {lost} bytes were written after the copy {name} was made, \
                         and are lost with the truncation"
                    );
                }
                let identity = trail.known.identity;
                trail.is_restored = false;
                taken.insert(identity);
                self.changed.insert(*id);
                if let Some(twin) = untouched.remove(&identity).filter(|twin| twin != id) {
                    self.end(twin, Input::Cut);
                }
            } else {
                all_found &= !trail.is_lost();
            }
            self.keep_open(*id);
        }
        all_found
    }

    /// Tells of files that two rotations in a row have carried past the source's `path`.
    fn warn_of_rotations(
        &mut self,
        known: &Known,
        folders: &mut Folders,
        is_unread: impl Fn(&Identity) -> bool,
    ) {
        let folder = folders.around(&self.base, &self.base.join(&known.name));
        for file in folder.rotations(&known.name).filter(|file| is_unread(&file.identity)) {
            let is_archive = file.name.ends_with(".gz");
            if file.name.starts_with(&known.name) && file.modified > known.modified && !is_archive {
                self.complain(format!(
                    "{} seems to have been rotated out of {} unseen, and is not read; \
                     a `path` like \"{1}*\" takes such files in",
                    file.name, known.name
                ));
            }
        }
    }

    fn judge_new(&mut self) -> Result {
        let is_due = |trail: &Trail| {
            let is_unread = trail.known.print.len == 0 && trail.known.size > 0;
            is_unread && trail.standing != Standing::Own && !trail.is_lost()
        };
        let due: Vec<_> =
            self.trails.iter().filter(|(_, t)| is_due(t)).map(|(id, _)| *id).collect();
        let Some(families) = (!due.is_empty()).then(|| Families::new(&self.trails)) else {
            return Ok(());
        };
        for id in due {
            let verdict = families.judge(&self.trails[&id], &self.trails);
            let Some(trail) = self.trails.get_mut(&id) else { continue };
            let name = &trail.known.name;
            match verdict {
                _ if self.assumed.is_some_and(|format| format != names::format_of(name)) => {
                    return Err(Error::Refused(format!(
                        "step `{}`: {name} seems to differ in format from what {} had at the \
                         start; set `format`, or narrow `path`",
                        self.step, self.pattern
                    )));
                }
                Ok(Verdict::Is(standing)) => trail.standing = standing,
                Ok(Verdict::Archive(original, print)) => {
                    tracing::info!(
                        "step `{}`: {name} is {original} compressed, and is skipped",
                        self.step
                    );
                    (trail.known.archive, trail.known.print) = (true, print);
                    // At once, so that no checkpoint lacks both it and its original.
                    self.announce(id, Vec::new(), Input::Open);
                }
                // The next look at it tells why.
                Err(_) => trail.is_settled = false,
            }
        }
        Ok(())
    }

    fn end_finished(&mut self) {
        let mut finished = Vec::new();
        for (id, trail) in &self.trails {
            let lingers =
                if trail.state == State::Deleted { DELETED_LINGERS } else { RENAMED_LINGERS };
            if trail.is_lost() {
                tell_of_loss(&self.step, trail);
                finished.push((*id, Input::Cut));
            } else if !trail.is_listed
                && !self.unseen.iter().any(|folder| trail.path.starts_with(folder))
                && trail.active.elapsed() > lingers
                && trail.unread() == 0
                && !trail.is_readable()
            {
                finished.push((*id, Input::Ended));
            }
        }
        finished.into_iter().for_each(|(id, how)| self.end(id, how));
    }
}

fn tell_of_loss(step: &str, trail: &Trail) {
    let name = &trail.known.name;
    let what = if trail.state == State::Truncated { "was truncated" } else { "is gone" };
    match trail.unread() {
        _ if trail.known.archive => {}
        0 if trail.is_restored => tracing::warn!(
            "step `{step}`: {name} {what} since the checkpoint; if more had been written to it, \
             that is lost"
        ),
        0 if trail.state == State::Truncated => tracing::info!("step `{step}`: {name} {what}"),
        0 => {}
        unread => tracing::warn!(
            "step `{step}`: {name} {what}, and at least {unread} unread bytes of it are lost"
        ),
    }
}
