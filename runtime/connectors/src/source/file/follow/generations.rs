//! Finds the generations of a log that rotations have carried past the source's `path` unseen.

use std::collections::HashMap;
use std::time::Duration;

use super::fingerprint::EDGE;
use super::folder::{Entry, Folders};
use super::names::{self, Generation, file_name};
use super::state::{FileState, Timestamp};
use super::tailed::{Standing, TailedFile, born};
use super::watcher::Watcher;

/// Rotations that come faster than this may overtake a scan or a checkpoint. So a log's generations
/// are looked for this long after each, and this far back.
pub const OVERLAP: Duration = Duration::from_secs(2);
const NANOS: i128 = 1_000_000_000;

/// For each log that may have been rotated unseen, its newest file and what was known of that.
#[derive(Default)]
pub struct Rotations(HashMap<String, (u64, FileState)>);

impl Rotations {
    pub fn add(&mut self, id: u64, state: &FileState) {
        let is_newest = |(_, newest): &(_, FileState)| newest.modified < state.modified;
        if !state.is_duplicate && self.0.get(&state.log).is_none_or(is_newest) {
            self.0.insert(state.log.clone(), (id, state.clone()));
        }
    }
}

impl Watcher {
    /// The files that `rotations` may have brought, each with its log. Some may be known already.
    pub fn passed_generations<'a>(
        &self,
        rotations: &'a Rotations,
        overlap: Duration,
        folders: &mut Folders,
    ) -> Vec<(Entry, &'a str)> {
        let (mut passed, mut oldest) = (Vec::new(), None);
        for (id, before) in rotations.0.values() {
            let Some(file) = self.files.get(id).filter(|file| may_be_rotated(file, before)) else {
                continue;
            };
            // What is older than all that is remembered was never in the path, or has been read.
            let oldest = oldest.get_or_insert_with(|| self.oldest_of_logs()).get(&*before.log);
            let overlap = (before.modified.0 - overlap.as_secs() as i64, before.modified.1);
            let since = oldest.map_or(before.modified, |it| overlap.max(*it).min(before.modified));

            let log = self.base.join(&before.log);
            let mut homes: Vec<_> =
                [&log, &file.path].iter().filter_map(|it| Some(it.parent()?.to_owned())).collect();
            let now = homes.iter().filter(|_| file.is_present()).find_map(|home| {
                Some(folders.get(&self.base, home).with_identity(file.state.identity)?.name.clone())
            });
            // Each day or month may have a folder of its own.
            if let [home, other] = &homes[..]
                && home != other
            {
                let mut around = folders.around(&self.base, home);
                around.retain(|path| !folders.get(&self.base, path).has(file_name(&before.log)));
                homes.extend(around);
            }
            let is_link = self.base.join(&before.name).is_symlink();
            let series = Series::new(&before.log, now.as_deref(), is_link, &self.pattern);
            for home in homes {
                let files = folders.get(&self.base, &home).starting_with(series.first_word());
                let is_passed = |it: &&Entry| series.has_later(&it.name) && is_after(it, since);
                passed.extend(files.filter(is_passed).map(|it| (it.clone(), &*before.log)));
            }
        }
        passed
    }

    fn oldest_of_logs(&self) -> HashMap<&str, Timestamp> {
        let mut oldest = HashMap::new();
        for file in self.files.values().filter(|file| file.standing == Standing::Own) {
            let time = oldest.entry(&*file.state.log).or_insert(file.state.modified);
            *time = file.state.modified.min(*time);
        }
        oldest
    }
}

fn may_be_rotated(file: &TailedFile, before: &FileState) -> bool {
    let state = &file.state;
    // A few bytes, such as a header, may have been written again after a truncation.
    let may_be_new = before.fingerprint.len < EDGE
        && state.identity == before.identity
        && state.modified != before.modified;
    !(file.is_present() && file.is_listed && state.name == before.name) || may_be_new
}

/// bzip2 keeps only the seconds of a file's time. Within that second, its archive's birth decides.
fn is_after(file: &Entry, time: Timestamp) -> bool {
    let is_born_after = || {
        let born = file.path.metadata().ok().and_then(|meta| born(&meta));
        born.is_none_or(|born| i128::from(born) > i128::from(time.0) * NANOS + i128::from(time.1))
    };
    file.modified > time || file.modified == (time.0, 0) && is_born_after()
}

/// The names that a log's later generations may have.
struct Series<'a> {
    name: &'a str,
    log: Generation,
    /// The name that a rotation has given it.
    rotated: Option<&'a str>,
    date: Option<String>,
    /// Whether the source's `path` led to it through a link.
    is_link: bool,
    pattern: Option<glob::Pattern>,
}

impl<'a> Series<'a> {
    /// `now` is the file that has the content of `log`.
    fn new(log: &'a str, now: Option<&'a str>, is_link: bool, pattern: &str) -> Self {
        let (name, now) = (file_name(log), now.map(file_name));
        let log = Generation::of(name);
        Series {
            name,
            rotated: now.filter(|now| names::is_rotation(now, name)),
            date: now.and_then(|now| Generation::of(now).date).or(log.date.clone()),
            log,
            is_link,
            pattern: file_name(pattern).parse().ok(),
        }
    }

    fn first_word(&self) -> &'a str {
        self.name.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default()
    }

    fn has_later(&self, name: &str) -> bool {
        let new = file_name(name);
        let generation = Generation::of(new);
        let is_in_series = generation.series == self.log.series;
        let was_in_path = self.pattern.as_ref().is_some_and(|it| it.matches(names::unpacked(new)));
        let is_generation = match self.log.date {
            // A link leads from one dated file to the next, or the path had each until it was packed.
            Some(_) => is_in_series && (self.is_link || was_in_path && names::unpacked(new) != new),
            None if self.log.is_suffixed => false,
            None if new.starts_with(self.name) => is_in_series,
            // `app-2.log` may be another log, unless this one has come to such a name.
            None => self.rotated.is_some_and(|now| is_in_series || names::is_alike(now, new)),
        };
        let is_upload = names::is_temporary(new, self.name) && generation.date.is_none();
        // An earlier generation that has just been compressed has a new time, but an old date.
        let is_earlier = generation.date.zip(self.date.as_ref()).is_some_and(|(a, b)| a < *b);
        is_generation && new != self.name && !is_upload && !is_earlier
    }
}
