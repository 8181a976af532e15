//! Reads a checkpoint without a job, to show what it holds.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use wasmill_abi::{Frame, Frames, NamedState, Parts, StateKind, Tag, ValueType};

use super::restore::NAMED_STATE;
use super::{Checkpoint, StepState, store};
use crate::operator::{result_of, show_accumulator};
use crate::plan::AppliedFile;
use crate::state::key_group;
use crate::state::named::NamedEntry;
use crate::storage::{FileSystem, Storage};
use crate::{Error, Result};

fn value_type(name: &str) -> Option<ValueType> {
    serde_json::from_value(name.into()).ok()
}

impl Checkpoint {
    /// The checkpoint in a file or the newest in a folder, and its file.
    pub fn open(path: &Path) -> Result<(Self, PathBuf)> {
        Checkpoint::open_in(&(Arc::new(FileSystem) as _), path)
    }

    /// The same in any `storage`.
    pub fn open_in(storage: &Arc<dyn Storage>, path: &Path) -> Result<(Self, PathBuf)> {
        let none = || Error::Invalid(format!("there is no checkpoint in {}", path.display()));
        let found = store::latest(storage, path);
        // A fresh start is no help to somebody who only looks.
        let found = found.map_err(|error| Error::Refused(error.to_string()));
        found?.ok_or_else(none)
    }

    /// The job file that the newest checkpoint in `dir` names. What is wrong with the folder is left
    /// for a resume to say.
    pub fn applied_in(storage: &Arc<dyn Storage>, dir: &Path) -> Option<AppliedFile> {
        let newest_first = store::list(&**storage, dir).ok()?.into_iter().rev();
        newest_first.filter_map(|(_, file)| Checkpoint::applied_file(storage, &file).ok()).next()?
    }
}

impl StepState {
    /// Whether it is a keyed step's, and not a source's or a sink's.
    pub fn is_keyed(&self) -> bool {
        self.settings.contains_key("key_by")
    }

    /// The type of its plain states, or of a built-in function's results.
    pub fn state_type(&self) -> ValueType {
        self.settings.get("state type").and_then(|it| value_type(it)).unwrap_or(ValueType::Bytes)
    }

    /// The named states that its function had.
    pub fn named_states(&self) -> Vec<NamedState> {
        let parse = |(setting, text): (&String, &String)| {
            let (kind, key, value) = match text.split(' ').collect::<Vec<_>>()[..] {
                ["value", _, value] => (StateKind::Value, None, value),
                ["list", _, value] => (StateKind::List, None, value),
                ["map", _, key, _, value] => (StateKind::Map, value_type(key), value),
                _ => return None,
            };
            let name = setting.strip_prefix(NAMED_STATE)?.to_owned();
            Some(NamedState { name, kind, key, value_type: value_type(value)?, migrates: false })
        };
        self.settings.iter().filter_map(parse).collect()
    }

    /// Appends an entry as people and tests see it, unless it is only a means to that of a step with
    /// no function. A built-in function's state is its result so far.
    pub(crate) fn show(&self, entry: Frame<'_>, out: &mut Vec<u8>) {
        let kind = self.settings.get("kind").and_then(|kind| kind.split_once(' ')).map(|it| it.0);
        let json;
        let mut parts = Parts::from(entry);
        match kind {
            None => {}
            Some(_) if entry.tag() != Tag::STATE || NamedEntry::parse(entry).is_some() => return,
            Some("reduce") => parts.value = parts.value.and_then(result_of),
            Some(kind @ ("aggregate" | "top")) => {
                json = show_accumulator(parts.value.unwrap_or_default(), kind == "top");
                parts.value = Some(&json);
            }
            Some(_) => {}
        }
        parts.write(out);
    }

    /// Gives `each` a keyed step's [entries](crate::harness::NamedEntry), or those of one `key`, as people
    /// are shown them.
    pub fn read_entries(
        &self,
        storage: &Arc<dyn Storage>,
        key: Option<&[u8]>,
        mut each: impl FnMut(Frame<'_>),
    ) -> Result {
        let mut result = Vec::new();
        let mut visit = |entries: &[u8]| {
            let is_wanted =
                |entry: &Frame<'_>| entry.key().is_some_and(|own| key.is_none_or(|key| key == own));
            for entry in Frames::new(entries).filter(is_wanted) {
                result.clear();
                self.show(entry, &mut result);
                Frame::parse(&result).into_iter().for_each(&mut each);
            }
            Result::<()>::Ok(())
        };
        self.key_groups().try_for_each(|group| visit(&group.bytes))?;
        for subtask in self.subtasks() {
            let subtask = subtask?;
            if key.is_none_or(|key| subtask.groups.contains(&key_group(key))) {
                subtask.read(storage, &mut visit)?;
            }
        }
        Ok(())
    }
}
