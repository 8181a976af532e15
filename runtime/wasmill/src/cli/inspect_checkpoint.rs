//! `wasmill inspect` on a checkpoint.

use std::collections::HashSet;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};
use wasmill_abi::{Clock, Frame, StateKind, Tag, Timer, ValueType};
use wasmill_engine::checkpoint::{Checkpoint, Chunk, StepState};
use wasmill_engine::harness::{NamedEntry, map_key};
use wasmill_engine::storage::{Storage, is_remote};
use wasmill_engine::value::as_text;
use wasmill_sandbox::escape_controls;

use super::{is_broken_pipe, print, show};
use crate::Error;

/// Whether `path` is a checkpoint, or a folder that should have some.
pub fn is_checkpoint(path: &Path) -> bool {
    let mut head = Vec::new();
    // A pipe could be read only once.
    let read =
        path.is_file() && File::open(path).and_then(|it| it.take(8).read_to_end(&mut head)).is_ok();
    path.is_dir()
        || is_remote(path)
        || (read && Checkpoint::begins(&head))
        || path.extension().is_some_and(|it| it == "wmc")
}

pub fn inspect(path: &Path, step: Option<&str>, key: Option<&str>) -> Result<()> {
    let storage = &crate::job::storage();
    let (mut checkpoint, file) = Checkpoint::open_in(storage, path).map_err(Error::engine)?;
    checkpoint.steps.retain(|step| !step.has_only_names());
    if let Some(id) = step {
        let known: Vec<_> = checkpoint
            .steps
            .iter()
            .map(|step| format!("`{}`", escape_controls(&step.id)))
            .collect();
        checkpoint.steps.retain(|step| step.id == id);
        if checkpoint.steps.is_empty() {
            let why = format!(
                "{} has no step `{}`; it has {}",
                file.display(),
                escape_controls(id),
                known.join(", ")
            );
            return Err(Error::invalid(why).into());
        }
    }
    match key {
        Some(key) => print_key(storage, &checkpoint, key)
            .or_else(|error| if is_broken_pipe(&error) { Ok(()) } else { Err(error) }),
        None => print(&describe(storage, &checkpoint, &file)?),
    }
}

fn describe(storage: &Arc<dyn Storage>, checkpoint: &Checkpoint, file: &Path) -> Result<String> {
    let end = if checkpoint.terminal { ", taken at the end of its input" } else { "" };
    let (job, version) = (escape_controls(&checkpoint.job), checkpoint.version);
    let mut text =
        format!("checkpoint  {}\njob         {job}{end}\nformat      {version}\n", file.display());
    for module in &checkpoint.modules {
        text += &format!(
            "swapped in  {}, {}\n",
            escape_controls(&module.name),
            bytes(module.wasm.len() as u64)
        );
    }
    let mut rows = show::titles(&["step", "keys", "values", "timers", "size", "holds"]);
    for step in &checkpoint.steps {
        let counts = match step.is_keyed() {
            true => count(storage, step)?.map(|count| count.to_string()),
            false => Default::default(),
        };
        let size = bytes(step.chunks.iter().map(Chunk::size).sum());
        rows.push([&[step.id.clone()][..], &counts, &[size, holds(step)]].concat());
    }
    Ok(text + "\n" + &show::table(rows))
}

fn bytes(len: u64) -> String {
    let unit =
        [(30, "GiB"), (20, "MiB"), (10, "KiB")].into_iter().find(|(shift, _)| len >> shift > 0);
    unit.map_or(format!("{len} B"), |(shift, unit)| {
        format!("{:.1} {unit}", len as f64 / (1_u64 << shift) as f64)
    })
}

fn holds(step: &StepState) -> String {
    let setting = |name: &str| step.settings.get(name).filter(|it| *it != "none").cloned();
    let named = step.named_states().into_iter().map(|state| format!("{}: {state}", state.name));
    let version = step.state_version.map(|version| format!("state version {version}"));
    let parts = ["kind", "window"].into_iter().filter_map(setting).chain(named).chain(version);
    parts.collect::<Vec<_>>().join("; ")
}

/// Its keys, its values and items, and its timers.
fn count(storage: &Arc<dyn Storage>, step: &StepState) -> Result<[usize; 3], Error> {
    // Hashes, since the keys may be more than fit in memory.
    let (mut keys, hasher, mut values, mut timers) = (HashSet::new(), RandomState::new(), 0, 0);
    let counted = step.read_entries(storage, None, |entry| {
        keys.insert(hasher.hash_one(entry.key()));
        *if entry.tag() == Tag::TIMER { &mut timers } else { &mut values } += 1;
    });
    counted.map(|()| [keys.len(), values, timers]).map_err(Error::engine)
}

/// A line for each value, item and timer: the step, which one it is, and what it holds.
fn print_key(storage: &Arc<dyn Storage>, checkpoint: &Checkpoint, key: &str) -> Result<()> {
    let (mut out, mut written, mut lines) = (BufWriter::new(io::stdout().lock()), Ok(()), 0);
    for step in checkpoint.steps.iter().filter(|step| step.is_keyed()) {
        let mut printer =
            Printer { plain: step.state_type(), named: step.named_states(), list: None };
        let read = step.read_entries(storage, Some(key.as_bytes()), |entry| {
            let (which, value) = printer.describe(entry);
            let [id, which, value] = [&step.id, &which, &value].map(|text| escape_controls(text));
            if written.is_ok() {
                written = writeln!(out, "{id}\t{which}\t{value}");
            }
            lines += 1;
        });
        read.map_err(Error::engine)?;
    }
    written.and_then(|()| out.flush())?;
    if lines == 0 {
        bail!("the checkpoint has no state for the key `{}`", escape_controls(key));
    }
    Ok(())
}

struct Printer {
    plain: ValueType,
    named: Vec<wasmill_abi::NamedState>,
    /// The list of the last item, and that item's position.
    list: Option<(String, usize)>,
}

impl Printer {
    fn describe(&mut self, entry: Frame<'_>) -> (String, String) {
        let text = |value_type, bytes: &[u8]| {
            String::from_utf8_lossy(&as_text(value_type, bytes)).into_owned()
        };
        if let Some(timer) = Timer::parse(entry).filter(|_| entry.tag() == Tag::TIMER) {
            let clock = if timer.clock == Clock::Event { "event" } else { "processing" };
            return (
                format!("timer at {} in {clock} time", show::time(timer.time)),
                text(ValueType::Bytes, timer.tag),
            );
        }
        let declared = |it: &NamedEntry<'_>| self.named.iter().find(|state| state.name == it.state);
        let Some((item, state)) =
            NamedEntry::parse(entry).and_then(|it| Some((it, declared(&it)?)))
        else {
            let window = entry.attrs().window();
            let which =
                window.map(|it| match wasmill_engine::checkpoint::windows_in_slice(it.start) {
                    Some(count) => {
                        format!("part of {count} windows, the first to {}", show::time(it.end))
                    }
                    None => format!("window {} to {}", show::time(it.start), show::time(it.end)),
                });
            return (
                which.unwrap_or_else(|| "state".into()),
                text(self.plain, entry.value().unwrap_or_default()),
            );
        };
        let window = item.scope.map(|scope| format!("window at {}: ", show::time(scope)));
        let name = window.unwrap_or_default() + &state.name;
        let which = match (state.kind, state.key) {
            (StateKind::Map, Some(key_type)) => {
                format!("{name}[{}]", text(key_type, &map_key(state.key, item.subkey)))
            }
            (StateKind::List, _) => {
                let position = self
                    .list
                    .take()
                    .filter(|(list, _)| *list == name)
                    .map_or(0, |(_, last)| last + 1);
                self.list = Some((name.clone(), position));
                format!("{name}[{position}]")
            }
            _ => name,
        };
        (which, text(state.value_type, item.value))
    }
}
