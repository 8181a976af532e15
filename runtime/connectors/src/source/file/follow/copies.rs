//! Tells a new file from the copy or the archive that a rotation makes of a known one.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;
use std::time::Duration;

use super::content::Content;
use super::fingerprint::{EDGE, Fingerprint, Head, head_of};
use super::names::{self, file_name};
use super::search::{Found, is_named_like, is_since, locate};
use super::tailed::{Standing, TailedFile, UNKNOWN_WRITER_TIMEOUT, has_bytes_of};

/// How long what may be a copy waits for its original to go. After that it is a file of its own.
const COPY_TIMEOUT: Duration = Duration::from_secs(10);
/// Of many files with one stem or one head, only the latest are compared.
const MAX_COMPARED: usize = 16;

pub enum Verdict {
    /// Its content is its own, and begins with these bytes.
    Own(Vec<u8>),
    /// There is no telling yet.
    Wait(Standing),
    /// All its content is in that file too.
    Duplicate(u64),
    /// It has the content of that file, which was lost or has ended.
    Continues(u64, Box<Found>),
}

/// The files that a new one may be a copy of, by their names and by their first bytes.
#[derive(Default)]
pub struct Originals {
    by_stem: HashMap<String, Vec<u64>>,
    by_head: HashMap<Head, Vec<u64>>,
    head_lens: BTreeSet<usize>,
}

impl Originals {
    pub fn new(files: &BTreeMap<u64, TailedFile>) -> Self {
        let mut own: Vec<_> = files.iter().filter(|(_, f)| f.standing == Standing::Own).collect();
        own.sort_by_key(|(_, file)| file.state.modified);
        let mut originals = Originals::default();
        for (id, file) in own {
            originals.add(*id, file);
        }
        originals
    }

    pub fn add(&mut self, id: u64, file: &TailedFile) {
        let (name, head) = (&file.state.name, file.state.fingerprint.head());
        self.by_stem.entry(names::stem(name).to_owned()).or_default().push(id);
        self.by_head.entry(head).or_default().push(id);
        self.head_lens.insert(head.0);
    }

    fn like(&self, name: &str, head: &[u8]) -> BTreeSet<u64> {
        let named = names::stems(name).filter_map(|stem| self.by_stem.get(stem));
        let lens = self.head_lens.range(..=head.len());
        let alike = lens.filter_map(|len| self.by_head.get(&head_of(&head[..*len])));
        named.chain(alike).flat_map(|ids| ids.iter().rev().take(MAX_COMPARED)).copied().collect()
    }

    /// What `new` is, of which nothing has been read, and which is not among `files`.
    pub fn judge(
        &self,
        new: &mut TailedFile,
        files: &BTreeMap<u64, TailedFile>,
    ) -> io::Result<Verdict> {
        new.reopen()?;
        let Some(mut content) = new.content.take() else {
            return Ok(Verdict::Wait(Standing::Unchecked));
        };
        let verdict = self.judge_content(new, &mut content, files);
        new.content = Some(content);
        verdict
    }

    fn judge_content(
        &self,
        new: &mut TailedFile,
        content: &mut Content,
        files: &BTreeMap<u64, TailedFile>,
    ) -> io::Result<Verdict> {
        let (head, is_archive) = (content.head()?, content.archive.is_some());
        let ids = self.like(&new.state.name, &head).into_iter().rev();
        let mut originals: Vec<_> = ids.filter_map(|id| Some((id, files.get(&id)?))).collect();
        originals.retain(|(_, old)| may_be_original(old, new, is_archive, &head));
        // A file that is still there has the better claim.
        originals.sort_by_key(|(_, old)| (!old.is_lost(), !old.is_present()));

        if content.is_unfinished() && (head.len() as u64) < EDGE {
            let is_damaged = content.archive.as_ref().and_then(|it| it.damage()).is_some();
            let may_be_copy = !originals.is_empty()
                || new.first_seen.elapsed() < COPY_TIMEOUT && !self.by_head.is_empty();
            let limit = if is_damaged { Duration::ZERO } else { UNKNOWN_WRITER_TIMEOUT };
            if (head.is_empty() || may_be_copy) && !new.is_abandoned(limit) {
                return Ok(Verdict::Wait(Standing::Unfinished));
            }
        } else if head.is_empty() && !is_archive {
            return Ok(Verdict::Wait(Standing::Unchecked));
        }

        let mut verdict = None;
        for (id, old) in originals {
            let was_copy = new.standing == Standing::CopyOf(id);
            if is_archive && (was_copy || old.state.fingerprint.begins(&head)) {
                content.len()?;
                if content.is_unfinished() {
                    return Ok(Verdict::Wait(Standing::Unfinished));
                }
            }
            if !old.is_present() {
                if let Some(found) = locate(old, new.entry(), was_copy)? {
                    return Ok(Verdict::Continues(id, Box::new(found)));
                }
                continue;
            }
            match compare(old, content, &head, was_copy)? {
                Overlap::None => {}
                Overlap::All(len) if is_duplicate(old, new, is_archive, len) => {
                    return Ok(Verdict::Duplicate(id));
                }
                Overlap::All(_) if new.quiet() >= COPY_TIMEOUT => {}
                _ => verdict = verdict.or(Some(Verdict::Wait(Standing::CopyOf(id)))),
            }
        }
        Ok(verdict.unwrap_or(Verdict::Own(head)))
    }
}

/// Files that merely have the same content, such as two uploads, are each read.
fn may_be_original(old: &TailedFile, new: &TailedFile, is_archive: bool, head: &[u8]) -> bool {
    let (name, is_long) = (&new.state.name, head.len() as u64 >= EDGE);
    if is_archive && old.state.packed.is_none() {
        let is_akin =
            is_named_like(&old.state, name) || old.generation.series == new.generation.series;
        return is_akin || old.state.fingerprint.begins(head) && (is_long || old.is_lost());
    }
    let is_back = old.state.identity == new.state.identity && old.state.born == new.state.born;
    if old.is_present() {
        let (name, old_name) = (file_name(name), file_name(&old.state.name));
        let is_akin = names::is_rotation(name, old_name) || names::is_repacked(name, old_name);
        is_akin || is_long && !is_archive && old.state.packed.is_none()
    } else {
        // A plain file that is written into the path after another has ended is no copy of that.
        let is_upload = new.is_listed
            && new.standing == Standing::Unchecked
            && !is_archive
            && old.state.packed.is_none()
            && !old.is_lost()
            && old.state.modified != new.state.modified;
        is_back || !is_upload && is_named_like(&old.state, name) || is_long && old.is_lost()
    }
}

/// How much of a new file's content an older one has.
enum Overlap {
    None,
    /// All, which is so long.
    All(u64),
    /// There is no telling before the next look at the older one, which has changed.
    Unknown,
}

fn compare(
    old: &TailedFile,
    new: &mut Content,
    head: &[u8],
    was_copy: bool,
) -> io::Result<Overlap> {
    let mut original = match old.handle() {
        Ok(Some(file)) => Content::like(file, &old.state),
        Ok(None) => return Ok(Overlap::Unknown),
        Err(_) => return Ok(Overlap::None),
    };
    // In this order, so that a truncation at any moment shows in one way or the other.
    if !head.is_empty() && Fingerprint::of_bytes(head).fits(&mut original)? {
        let len = new.len()?;
        if Fingerprint::of(new, len)?.fits(&mut original)? {
            return Ok(Overlap::All(len));
        }
    }
    let may_fit = was_copy || old.state.fingerprint.begins(head);
    let is_truncated = !has_bytes_of(&old.state, &mut original)?;
    Ok(if may_fit && is_truncated { Overlap::Unknown } else { Overlap::None })
}

/// Whether `new`, whose `len` bytes `old` has too, is certainly a copy of it.
fn is_duplicate(old: &TailedFile, new: &TailedFile, is_archive: bool, len: u64) -> bool {
    let name = &new.state.name;
    let is_derived = |old: &str| match is_archive {
        true => names::is_rotation(name, old) || names::is_repacked(name, old),
        false => name.starts_with(old) || names::is_repacked(name, old),
    };
    let is_akin = is_derived(&old.state.name) || is_archive && is_derived(&old.state.log);
    let is_long_archive = is_archive && old.state.packed.is_none() && len >= EDGE;
    // An earlier generation may have the very same lines, as in a log without times.
    let is_later = is_since(new.state.modified, old.known_since);
    let is_snapshot = (EDGE..old.state.len()).contains(&len);
    !new.is_listed || (is_akin || is_long_archive) && (is_later || is_snapshot)
}
