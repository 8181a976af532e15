//! Shares files out among subtasks, at the start and on a restore.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use wasmill_engine::Result;
use wasmill_engine::connector::OpenContext;

use super::listing::InputFile;

/// No file is cut into pieces smaller than this.
const SMALLEST: u64 = 4 << 20;

/// The lines of a file that begin at `start` or later, and before `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Split {
    /// The file's index.
    pub file: usize,
    pub start: u64,
    pub end: u64,
    /// The last row that has been read, where `start` cannot say. See [`crate::format::Bookmark`].
    /// In Parquet it is a row group, and how many of its rows have been read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub done: Option<(u64, u64)>,
}

/// What one subtask puts into a checkpoint.
#[derive(Serialize, Deserialize)]
pub struct Saved {
    /// All files of the source. Only the first subtask lists them.
    pub files: Vec<InputFile>,
    /// What it has yet to read.
    pub splits: Vec<Split>,
}

/// Each subtask's splits, in the order that it reads them.
pub fn share_out(
    files: &[InputFile],
    can_cut: impl Fn(&InputFile, &Split) -> bool,
    cx: &OpenContext<'_>,
) -> Result<Vec<Vec<Split>>> {
    let mut shares = vec![Vec::new(); cx.parallelism];
    if cx.ended {
        return Ok(shares);
    }
    let saved = cx.restored.iter().map(|bytes| serde_json::from_slice::<Saved>(bytes));
    let saved = saved.collect::<Result<Vec<_>, _>>().map_err(|e| {
        match cx.restored.iter().any(|bytes| bytes.starts_with(b"{\"followed\"")) {
            true => cx.cannot_resume("the checkpoint read it with `follow`", None),
            false => cx.cannot_resume(format!("its saved position is unreadable: {e}"), None),
        }
    })?;
    let indexes = find_again(files, saved.first().map_or(&[], |first| &first.files))
        .map_err(|why| cx.cannot_resume(why, Some("put it back as it was")))?;

    let mut unassigned = Vec::new();
    for (subtask, Saved { splits, .. }) in saved.iter().enumerate() {
        for split in splits {
            let file = *indexes
                .get(split.file)
                .ok_or_else(|| cx.cannot_resume("its saved position names no file", None))?;
            let kept =
                if saved.len() == cx.parallelism { &mut shares[subtask] } else { &mut unassigned };
            kept.push(if files[file].size.is_some() {
                Split { file, ..*split }
            } else {
                whole(files, file)
            });
        }
    }
    let mut is_new = vec![true; files.len()];
    indexes.iter().for_each(|file| is_new[*file] = false);
    for file in (0..files.len()).filter(|file| is_new[*file]) {
        if !saved.is_empty() {
            tracing::warn!(
                "step `{}`: {} is new since the checkpoint, and is read too",
                cx.step,
                files[file].name
            );
        }
        unassigned.push(whole(files, file));
    }

    // In order, so that no subtask goes back in a file that is sorted by time.
    unassigned.sort();
    let mut loads = vec![0_u64; cx.parallelism];
    for split in unassigned.into_iter().filter(|split| split.start < split.end) {
        let Split { file, start, end, .. } = split;
        let pieces = ((end - start) / SMALLEST).clamp(1, cx.parallelism as u64);
        let is_cut = pieces > 1
            && !cx.ordered
            && files[file].size.is_some()
            && can_cut(&files[file], &split);
        let step = (end - start).div_ceil(if is_cut { pieces } else { 1 });
        for start in (start..end).step_by(step as usize) {
            let least = (0..loads.len()).min_by_key(|subtask| loads[*subtask]).unwrap_or_default();
            loads[least] = loads[least].saturating_add(step);
            shares[least].push(Split { start, end: end.min(start.saturating_add(step)), ..split });
        }
    }
    Ok(shares)
}

fn whole(files: &[InputFile], file: usize) -> Split {
    Split { file, start: 0, end: files[file].size.unwrap_or(u64::MAX), done: None }
}

/// Where each of the checkpoint's files is among today's. It must be there, and unchanged.
fn find_again(files: &[InputFile], earlier: &[InputFile]) -> Result<Vec<usize>, String> {
    let by_name: HashMap<_, _> =
        files.iter().enumerate().map(|(index, file)| (&file.name, index)).collect();
    let find = |earlier: &InputFile| {
        let what = match by_name.get(&earlier.name) {
            Some(index) if files[*index].is_same_as(earlier) => return Ok(*index),
            Some(_) => "has changed since the checkpoint",
            None => "is in the checkpoint, and no longer among the step's files",
        };
        Err(format!("{} {what}", earlier.name))
    };
    earlier.iter().map(find).collect()
}
