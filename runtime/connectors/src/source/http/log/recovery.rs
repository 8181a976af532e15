//! Finds the requests that were answered after a checkpoint. If some may be gone, it refuses.

use std::io;

use wasmill_engine::connector::OpenContext;
use wasmill_engine::{Error, Result};

use super::{Folder, Segment, Writer, frame};
use crate::source::http::backlog::Group;
use crate::source::http::state::Saved;

/// A log that goes on.
pub struct Recovered {
    /// From the one that the checkpoint is at.
    pub groups: Vec<Group>,
    pub writer: Writer,
}

/// Reads the log that `saved` names. `None` means that the step may begin a new one.
pub fn recover(
    folder: Option<&Folder>,
    saved: Option<&Saved>,
    cx: &OpenContext<'_>,
) -> Result<Option<Recovered>> {
    let step = cx.step;
    let drop_state = format!("go on without them, by `--drop-state {step}`");
    let gone = |why: &str| {
        let why = format!("the requests that it answered after this checkpoint {why}");
        cx.cannot_resume(why, Some(&drop_state))
    };
    let needs_log = saved.is_some_and(|saved| saved.needs_log);
    let Some(folder) = folder else {
        let why = "are in the folder of the job's `[checkpoint]`, which it no longer has";
        return if needs_log { Err(gone(why)) } else { Ok(None) };
    };
    let files = folder.pattern();
    let unreadable = || Error::io(format!("step `{step}`: cannot read {files}"));
    let (own, others): (Vec<_>, Vec<_>) = (folder.list().map_err(unreadable())?.into_iter())
        .partition(|segment| saved.is_some_and(|saved| saved.log == segment.log));

    if let (Some(saved), Some(last)) = (saved, own.last()) {
        let groups = read_from(folder, &own, saved.next.group).map_err(unreadable())?;
        let has_offset =
            |groups: &Vec<Group>| saved.next.offset < groups.first().map_or(1, |it| it.len());
        let groups = groups.filter(has_offset);
        let groups = groups.ok_or_else(|| gone(&format!("are damaged or gone from {files}")))?;
        // A job that was killed may not have synced its last group.
        folder.storage.sync_file(&folder.path(*last)).map_err(unreadable())?;
        let next_group = saved.next.group + groups.len() as u64;
        let run = saved.run.max(last.run).saturating_add(1);
        let writer = Writer::new(step, folder.clone(), saved.log, run, next_group);
        return Ok(Some(Recovered { groups, writer }));
    } else if needs_log {
        return Err(gone(&format!(
            "are not in {files}; copy those files from the checkpoint folder of the job that took it"
        )));
    }
    let has_requests = |segment: &Segment| {
        segment.first > 0 || folder.storage.size(&folder.path(*segment)).is_ok_and(|len| len > 0)
    };
    if cx.resumed && !cx.state_dropped && others.iter().any(has_requests) {
        let why = format!("{files} have requests that this checkpoint does not know of");
        return Err(cx.cannot_resume(why, Some("remove those files to go on without them")));
    }
    Ok(None)
}

/// The groups of a log from the number `from` on, unless some are missing.
fn read_from(folder: &Folder, log: &[Segment], from: u64) -> io::Result<Option<Vec<Group>>> {
    let Some(start) = log.iter().rposition(|segment| segment.first <= from) else {
        return Ok(None);
    };
    let mut groups = Vec::new();
    // One past the last group that was seen.
    let mut end = log[start].first;
    for (index, segment) in log.iter().enumerate().skip(start) {
        if segment.first > end {
            return Ok(None);
        }
        let voided_from = log.get(index + 1).map_or(u64::MAX, |next| next.first);
        let path = folder.path(*segment);
        let bytes = folder.storage.read(&path, 0, folder.storage.size(&path)? as usize)?;
        let frames = frame::whole_frames(segment.log, &bytes);
        for (number, records) in frames.take_while(|(number, _)| *number < voided_from) {
            if number >= from {
                if number != from + groups.len() as u64 {
                    return Ok(None);
                }
                groups.push(records.into());
            }
            end = number + 1;
        }
    }
    Ok((end >= from).then_some(groups))
}
