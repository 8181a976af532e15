//! Compares the files that are there with those that are known.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use wasmill_engine::{Error, Result};

use super::super::listing::{self, Identity};
use super::copies::{Originals, Verdict};
use super::fingerprint::{EDGE, Fingerprint};
use super::folder::{Entry, Folders};
use super::generations::{OVERLAP, Rotations};
use super::names;
use super::quiet::LAST_LINE_TIMEOUT;
use super::search::{Found, Search};
use super::tailed::{Standing, Status, TailedFile, epoch_time};
use super::watcher::{Event, Watcher};
use crate::Format;

/// A listing can miss a file that is being renamed, so none is given up at the first try.
const TRIES: usize = 3;

type Listed = HashMap<Identity, Entry>;

impl Watcher {
    pub fn scan(&mut self) -> Result {
        let now = epoch_time().as_millis() as i64;
        let (mut listed, mut folders) = Default::default();
        let (mut rotations, mut rewritten) = (Rotations::default(), Rotations::default());
        for _ in 0..TRIES {
            (listed, folders) = (self.list()?, Folders::default());
            let astray = self.look_at_all(&listed, &mut rotations, &mut rewritten);
            if self.find_all(&astray, &listed, &mut folders)? {
                break;
            }
        }
        let mut known = self.identities(|_| true);
        let mut new = Vec::from_iter(
            listed.values().filter(|f| known.insert(f.identity)).map(|file| (file.clone(), "")),
        );
        // A log may have had no file in the last scan, and have been rotated again since.
        let returned: HashSet<_> = new.iter().map(|(file, _)| &file.name).collect();
        for (id, file) in self.files.iter().filter(|(_, it)| returned.contains(&it.state.log)) {
            rotations.add(*id, &file.state);
        }
        let mut passed = self.passed_generations(&rotations, OVERLAP, &mut folders);
        passed.extend(self.passed_generations(&rewritten, Duration::ZERO, &mut folders));
        new.extend(passed.into_iter().filter(|(file, _)| known.insert(file.identity)));
        new.sort_by(|(a, _), (b, _)| (a.modified, &a.name).cmp(&(b.modified, &b.name)));
        let mut unlisted = Vec::new();
        for (file, log) in new {
            let is_listed = listed.contains_key(&file.identity);
            let id = self.add(TailedFile::new(&self.base, &file, log, is_listed));
            self.look_at(id);
            unlisted.extend((!is_listed).then_some(id));
        }
        self.judge_new()?;
        // At once, since a checkpoint that has a later generation does not look for these.
        for id in unlisted {
            self.announce(id, Event::Changed);
        }
        self.set_limits()?;
        self.settle(now, &mut folders)
    }

    fn list(&mut self) -> Result<Listed> {
        let listing = listing::list_for_now(&self.base, &self.pattern)
            .map_err(|why| Error::Refused(format!("step `{}`: {why}", self.step)))?;
        self.unseen.clear();
        for (path, why) in listing.unreadable {
            self.unseen.push(path);
            self.cannot_read(None, why);
        }
        // Remembered, since the job goes on writing an output that is renamed.
        self.written.extend(listing::identities(&self.outputs));
        let mut listed = Listed::new();
        for file in listing.files.into_iter().filter(|file| file.size.is_some()) {
            if names::is_temporary(&file.name, &self.pattern) {
                if self.is_news("temporary") {
                    let (step, name) = (&self.step, &file.name);
                    tracing::info!(
                        "step `{step}`: files like {name} are read once they are renamed"
                    );
                }
            } else if !self.written.contains(&file.identity) && !self.rolled.contains(&file.path) {
                listed.insert(file.identity, file.into());
            }
        }
        Ok(listed)
    }

    fn identities(&self, wanted: impl Fn(&TailedFile) -> bool) -> HashSet<Identity> {
        let files = self.files.values().filter(|file| file.is_present() && wanted(file));
        files.map(|file| file.state.identity).chain(self.written.iter().copied()).collect()
    }

    /// Returns the files whose content may be in another file now.
    fn look_at_all(
        &mut self,
        listed: &Listed,
        rotations: &mut Rotations,
        rewritten: &mut Rotations,
    ) -> Vec<u64> {
        let (mut changed, mut astray) = (Vec::new(), Vec::new());
        let is_resuming = !std::mem::replace(&mut self.has_scanned, true);
        for (id, file) in &mut self.files {
            if is_resuming {
                rotations.add(*id, &file.state);
            }
            if file.status == Status::Ended {
                continue;
            }
            let (state, entry) = (&file.state, listed.get(&file.state.identity));
            let is_same = entry.is_some_and(|entry| {
                (entry.size, entry.modified, &entry.path)
                    == (state.size, state.modified, &file.path)
            });
            let has_left =
                std::mem::replace(&mut file.is_listed, entry.is_some()) && entry.is_none();
            if !(is_same && file.is_settled && file.status == Status::Intact) {
                changed.push((*id, state.clone(), file.status, has_left, entry));
            }
        }
        for (id, before, was, has_left, entry) in changed {
            let moving = self.files.get_mut(&id).zip(entry);
            let old_path =
                moving.map(|(file, entry)| std::mem::replace(&mut file.path, entry.path.clone()));
            self.look_at(id);
            let Some(file) = self.files.get_mut(&id) else { continue };
            // Its inode's number may have gone to a file in another folder.
            if let Some(path) = old_path.filter(|_| file.is_lost()) {
                file.path = path;
            }
            let has_gone = file.status != was && file.status != Status::Intact;
            if file.is_lost() || has_gone {
                astray.push(id);
            } else if let Some(entry) = entry.filter(|entry| entry.name != before.name) {
                file.rename(&entry.name);
                self.changed.insert(id);
            }
            if has_left && !file.is_restored {
                file.touch();
            }
            // No truncation shows in a file of which nothing was read, or only a header.
            let is_written = before.modified != file.state.modified;
            let was_empty = is_written && before.len() == 0;
            let has_just_left = !file.is_listed && file.quiet() < OVERLAP;
            if has_left || has_gone || was_empty || has_just_left {
                rotations.add(id, &before);
            } else if is_written && before.fingerprint.len < EDGE {
                rewritten.add(id, &before);
            }
            file.is_restored &= file.is_lost();
        }
        astray
    }

    /// Returns whether no file is lost.
    fn find_all(&mut self, astray: &[u64], listed: &Listed, folders: &mut Folders) -> Result<bool> {
        if astray.is_empty() {
            return Ok(true);
        }
        let mut taken = self.identities(|file| file.standing == Standing::Own);
        let (mut unread, mut duplicates) = (HashMap::new(), Vec::new());
        let mut copies = HashMap::<_, Vec<_>>::new();
        for (id, file) in &self.files {
            if file.is_present() && file.standing != Standing::Own {
                unread.insert(file.state.identity, *id);
                duplicates.extend(file.state.is_duplicate.then(|| file.entry()));
                if let Standing::CopyOf(original) = file.standing {
                    copies.entry(original).or_default().push(file.state.identity);
                }
            }
        }
        let mut all_found = true;
        for &id in astray {
            let Some(file) = self.files.get(&id) else { continue };
            let copies = copies.get(&id).map_or(&[][..], Vec::as_slice);
            let (base, duplicates) = (&self.base, &duplicates);
            let mut search = Search { base, folders, taken: &taken, duplicates, copies };
            let Some(found) = search.find(file) else {
                all_found &= !file.is_lost();
                continue;
            };
            let identity = found.file.identity;
            taken.insert(identity);
            if let Some(twin) = unread.remove(&identity).filter(|twin| *twin != id) {
                self.forget(twin);
            }
            self.move_to(id, found, listed.contains_key(&identity))?;
        }
        Ok(all_found)
    }

    fn move_to(&mut self, id: u64, found: Found, is_listed: bool) -> Result {
        let Some(file) = self.files.get_mut(&id) else { return Ok(()) };
        let (old, new) = (file.state.name.clone(), found.file.name.clone());
        let missing = found.take_over(file);
        file.is_listed = is_listed;
        self.changed.insert(id);
        self.keep_open(id);
        if missing == 0 {
            return Ok(());
        }
        self.report_loss(
            &format!("{missing} unread bytes of {old} are lost, since its copy {new} lacks them"),
            "rotate the log by renaming it",
        )
    }

    /// Decides for each file of which nothing has been read whether it is to be.
    fn judge_new(&mut self) -> Result {
        let mut due: Vec<_> = self.files.iter().filter(|(_, file)| file.is_undecided()).collect();
        if due.is_empty() {
            return Ok(());
        }
        // Originals come before their copies.
        due.sort_by_key(|(_, file)| (file.state.packed.is_some(), file.state.name.len()));
        let due: Vec<_> = due.into_iter().map(|(id, _)| *id).collect();
        let mut originals = Originals::new(&self.files);
        for id in due {
            let Some(mut file) = self.files.remove(&id) else { continue };
            let verdict = originals.judge(&mut file, &self.files);
            // The next look at it tells why that failed.
            file.is_settled &= verdict.is_ok();
            self.files.insert(id, file);
            if let Ok(verdict) = verdict {
                self.apply(id, verdict)?;
            }
            if let Some(file) = self.files.get(&id).filter(|file| file.standing == Standing::Own) {
                originals.add(id, file);
            }
            self.keep_open(id);
        }
        Ok(())
    }

    fn apply(&mut self, id: u64, verdict: Verdict) -> Result {
        let Some(file) = self.files.get_mut(&id) else { return Ok(()) };
        match verdict {
            Verdict::Wait(standing) => file.standing = standing,
            Verdict::Own(head) => {
                let format = names::format_of(&file.state.name);
                if file.is_listed && self.assumed.is_some_and(|assumed| assumed != format) {
                    // An ending that says nothing may be that of an upload, which is yet to be renamed.
                    if format == Format::Text && !file.is_abandoned(LAST_LINE_TIMEOUT) {
                        return Ok(());
                    }
                    return Err(Error::Refused(format!(
                        "step `{}`: {} seems to differ in format from what {} had at the start; \
                         set `format`, or narrow `path`",
                        self.step, file.state.name, self.pattern
                    )));
                }
                file.own(Fingerprint::of_bytes(&head));
                self.changed.insert(id);
            }
            Verdict::Duplicate(original) => {
                if file.skip_as_copy_of(original).is_ok() {
                    let (new, old) =
                        (&self.files[&id].state.name, &self.files[&original].state.name);
                    let what = format!("{new} is a copy of {old}, and is skipped");
                    if self.is_news(&what) {
                        tracing::info!("step `{}`: {what}", self.step);
                    }
                    // At once, so that no checkpoint lacks both it and its original, or knows too
                    // little of that to find it here.
                    self.announce(original, Event::Changed);
                    self.announce(id, Event::Changed);
                }
            }
            Verdict::Continues(original, found) => {
                let is_listed = file.is_listed;
                self.forget(id);
                self.move_to(original, *found, is_listed)?;
            }
        }
        Ok(())
    }
}
