//! Finds out whether a resume from one checkpoint would come to all that a later one has read.

use wasmill_engine::{Error, Result};

use super::state::Position;
use super::tailed::{Standing, TailedFile};
use super::watcher::Watcher;

/// `watcher` is new.
pub fn check(mut watcher: Watcher, from: &[Position], to: &[Position]) -> Result {
    for position in from {
        watcher.add(TailedFile::restored(&watcher.base, position));
    }
    watcher.scan()?;
    let mut files: Vec<_> = std::mem::take(&mut watcher.files).into_values().collect();
    files.retain(|file| file.is_present() && file.standing == Standing::Own);
    for read in to.iter().filter(|now| has_advanced(from, now)) {
        let is_same_inode = |file: &TailedFile| file.state.identity == read.file.identity;
        let likeliest = files.iter().position(is_same_inode);
        if !likeliest.into_iter().chain(0..files.len()).any(|at| has(&mut files[at], read)) {
            return Err(Error::Refused(format!(
                "the source `{}` cannot replay {}: lines that it has read since the swap are gone\n\
                 help: put the file back, or roll back without `--rewind`",
                watcher.step, read.file.name
            )));
        }
    }
    Ok(())
}

fn has_advanced(from: &[Position], now: &Position) -> bool {
    let is_as_far = |then: &Position| {
        then.file.fingerprint == now.file.fingerprint && then.given() >= now.given()
    };
    !now.file.is_duplicate && now.given() > 0 && !from.iter().any(is_as_far)
}

fn has(file: &mut TailedFile, read: &Position) -> bool {
    let fits = |content| read.file.fingerprint.fits(content).unwrap_or(false);
    let has_it = file.reopen().ok().flatten().is_some_and(fits);
    // There may be more files than descriptors.
    file.content = None;
    has_it
}
