//! Tells a new file from the copy or the archive that a rotation makes of a known one.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, Read};
use std::time::Duration;

use flate2::read::MultiGzDecoder;

use super::names;
use super::print::{EDGE, Print, read_at};
use super::trail::{Standing, Trail, open};

/// How long a copy waits for its original to be truncated. After that it is a file of its own.
pub const PATIENCE: Duration = Duration::from_secs(10);
/// Of many files with one stem, only the latest are compared.
const COMPARED: usize = 16;
/// Enough of a gzip file to give a fingerprint's first bytes.
const PACKED: u64 = 16 << 10;

pub enum Verdict {
    Is(Standing),
    /// With the original's name, and the archive's own fingerprint.
    Archive(String, Print),
}

/// The trails that have each stem, the latest first.
pub struct Families(HashMap<String, Vec<u64>>);

impl Families {
    pub fn new(trails: &BTreeMap<u64, Trail>) -> Self {
        let mut latest: Vec<_> = trails.iter().filter(|(_, trail)| !trail.known.archive).collect();
        latest.sort_by_key(|(_, trail)| std::cmp::Reverse(trail.known.modified));
        let mut families = HashMap::<_, Vec<_>>::new();
        for (id, trail) in latest {
            let family = families.entry(names::stem(&trail.known.name).to_owned()).or_default();
            family.extend((family.len() < COMPARED).then_some(*id));
        }
        Families(families)
    }

    /// What `new` is, of which nothing has been read.
    pub fn judge(&self, new: &Trail, trails: &BTreeMap<u64, Trail>) -> io::Result<Verdict> {
        let name = &new.known.name;
        let relatives = names::stems(name).filter_map(|stem| self.0.get(stem)).flatten();
        let mut originals = relatives
            .filter_map(|id| Some((*id, trails.get(id)?)))
            .filter(|(_, old)| names::is_rotation(name, &old.known.name))
            .peekable();
        if originals.peek().is_none() {
            return Ok(Verdict::Is(Standing::Own));
        }
        let Some(file) = handle(new)? else { return Ok(Verdict::Is(Standing::Unchecked)) };
        let (is_young, size) = (new.active.elapsed() < PATIENCE, file.metadata()?.len());
        if size == 0 {
            return Ok(Verdict::Is(Standing::Unchecked));
        } else if name.ends_with(".gz") {
            let (packed, mut head) = (read_at(&file, 0, PACKED)?, Vec::new());
            let is_unfinished =
                MultiGzDecoder::new(&*packed).take(EDGE).read_to_end(&mut head).is_err();
            return Ok(match originals.find(|(_, old)| old.known.print.begins(&head)) {
                Some((_, old)) => {
                    Verdict::Archive(old.known.name.clone(), Print::of_bytes(&packed))
                }
                None if is_unfinished && is_young => Verdict::Is(Standing::Unchecked),
                None => Verdict::Is(Standing::Own),
            });
        }
        for (id, old) in originals.filter(|(_, old)| is_young && !old.is_lost()) {
            let Ok(Some(original)) = handle(old) else { continue };
            let print = old.known.print;
            // In this order, so that a truncation at any moment leaves one of them true.
            if Print::of(&file, size)?.fits(&original)?
                || !print.fits(&original)?
                    && (print.fits(&file)? || new.standing == Standing::CopyOf(id))
            {
                return Ok(Verdict::Is(Standing::CopyOf(id)));
            }
        }
        Ok(Verdict::Is(Standing::Own))
    }
}

/// The trail's file, for a moment.
fn handle(trail: &Trail) -> io::Result<Option<File>> {
    let file = trail.file.as_ref().map_or_else(|| open(&trail.path), File::try_clone)?;
    Ok(trail.is_inode(&file.metadata()?).then_some(file))
}
