//! `wasmill replay`.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, absolute};

use anyhow::{Context, Result, bail};
use wasmill_abi::{Frame, Frames, Op, Tag, Timer, ValueType};
use wasmill_engine::harness::ReplayOutcome;
use wasmill_engine::replay::Replay;
use wasmill_engine::value::as_text;
use wasmill_sandbox::{Limits, escape_controls};

use super::args::ReplayArgs;
use super::{loader, print};
use crate::{Error, NamedState, cases};

pub fn replay(args: ReplayArgs) -> Result<()> {
    let invalid = |why| Error::invalid(format!("{} {why}", args.file.display()));
    let file =
        File::open(&args.file).map_err(|error| invalid(format!("cannot be read: {error}")))?;
    let (mut replay, loader) = (Replay::read(file).map_err(invalid)?, loader(false));
    replay.find_module(&args.file).map_err(invalid)?;
    let recorded = replay.load(&loader).map_err(invalid)?;
    let mended = args
        .module
        .as_ref()
        .map(|path| crate::module::load(&loader, path, recorded.limits().clone()));
    let mended = mended.transpose().map_err(Error::invalid)?;
    let outcome = Limits::with_thread_stack(|| replay.run(&recorded, mended.as_ref()))?
        .map_err(Error::invalid)?;

    let when = jiff::Timestamp::from_millisecond(replay.time).unwrap_or_default();
    let (module, hash) = (&replay.module.name, mended.as_ref().unwrap_or(&recorded).hash());
    let mut rows = vec![
        ("recorded", format!("{when} in step `{}` of job `{}`", replay.step, replay.job)),
        ("error", replay.error.clone()),
        ("function", format!("{module}.{}, module {hash:.12}", replay.function)),
    ];
    for state in NamedState::decode(&outcome.states, &outcome.function.states) {
        let value = cases::named_row(&state).remove("value").unwrap_or_default();
        rows.push(("state", outcome.variables.conceal(&format!("{} = {value}", state.name))));
    }
    rows.extend(Frames::new(&outcome.frames).filter_map(|frame| describe(frame, &outcome, false)));
    let answers = outcome.reply.iter().flat_map(|reply| Frames::new(reply));
    rows.extend(answers.filter_map(|frame| describe(frame, &outcome, true)));
    print(
        &rows
            .iter()
            .map(|(name, text)| format!("{name:10}{:.1000}\n", escape_controls(text)))
            .collect::<String>(),
    )?;

    if let Some(path) = &args.to_test {
        export(&replay, &outcome, args.module.as_deref(), path)?;
        tracing::warn!(
            "the case holds the record, its state and the named files as the job had them; look at them before you share it"
        );
        return print(&format!("wrote the case; `wasmill test {}` runs it\n", path.display()));
    }
    match &outcome.reply {
        Ok(_) if mended.is_some() => print("it passes with this module\n"),
        Ok(_) => print(
            "it passes now, so the failure came of something outside the record and its state, such as a global or a variable's value\n",
        ),
        // A timer's error has a preface.
        Err(fault) if replay.error.ends_with(&fault.message) => {
            bail!("it fails the same way: {fault}")
        }
        Err(fault) => bail!("it fails in another way: {fault}"),
    }
}

fn describe(
    frame: Frame<'_>,
    outcome: &ReplayOutcome,
    is_answer: bool,
) -> Option<(&'static str, String)> {
    let function = &outcome.function;
    let show = |value_type| {
        let value = frame.value().map_or(b"null".into(), |value| as_text(value_type, value));
        let key = frame.key().map(|key| format!("{} => ", String::from_utf8_lossy(key)));
        let time = frame.time().map(|time| format!(" at {time}"));
        format!(
            "{}{}{}",
            key.unwrap_or_default(),
            String::from_utf8_lossy(&value),
            time.unwrap_or_default()
        )
    };
    let state = || show(function.state_type().unwrap_or(ValueType::Bytes));
    let timer = || {
        Timer::parse(frame).map(|t| format!("`{}` at {}", String::from_utf8_lossy(t.tag), t.time))
    };
    let (name, text) = match (frame.tag(), is_answer) {
        (Tag::RECORD, false) if outcome.op == Op::Result => ("state", state()),
        (Tag::RECORD, false) => ("record", show(function.input)),
        (Tag::STATE, false) => ("state", state()),
        (Tag::MERGE, _) => ("merge", state()),
        (Tag::TIMER, false) => ("timer", timer()?),
        (Tag::RECORD, true) => ("output", show(function.output)),
        (Tag::STATE, true) => ("new state", state()),
        (Tag::TIMER, true) => ("sets", timer()?),
        (Tag::CANCEL, _) => ("cancels", timer()?),
        (Tag(tag), _) => {
            let named = function.outputs.get(usize::from(tag) - 1).filter(|_| is_answer)?;
            ("output", format!("to `{}`: {}", named.name, show(named.value_type)))
        }
    };
    Some((name, outcome.variables.conceal(&text)))
}

/// Writes the test file, and beside it whatever else the case needs. It replaces no file.
fn export(
    replay: &Replay,
    outcome: &ReplayOutcome,
    mended: Option<&Path>,
    path: &Path,
) -> Result<()> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let stem = name.trim_end_matches(".toml").trim_end_matches(".test");
    let mut writes: Vec<(String, &[u8])> = Vec::new();
    let module = match mended {
        Some(module) => relative(module, path)?,
        None => {
            writes.push((format!("{stem}.wasm"), &replay.module.wasm.0));
            format!("{stem}.wasm")
        }
    };
    let mut files = BTreeMap::new();
    // Numbered, since a name from the file must not choose a path.
    for (n, (file, bytes)) in (1..).zip(&replay.module.files) {
        writes.push((format!("{stem}.file{n}"), &bytes.0));
        files.insert(file.clone(), format!("{stem}.file{n}"));
    }
    let text = cases::to_test(replay, outcome, &module, &files).map_err(anyhow::Error::msg)?;
    writes.push((name.to_string(), text.as_bytes()));
    let writes = writes.iter().map(|(name, bytes)| (path.with_file_name(name), bytes));
    if let Some((taken, _)) = writes.clone().find(|(path, _)| path.exists()) {
        bail!("{} exists; give the test file another name", taken.display());
    }
    for (path, bytes) in writes {
        let written = File::create_new(&path).and_then(|mut file| file.write_all(bytes));
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

/// The path to `target` from the folder of `file`.
pub fn relative(target: &Path, file: &Path) -> Result<String> {
    let dir = absolute(file)?.with_file_name("");
    let dir =
        fs::canonicalize(&dir).with_context(|| format!("cannot write in {}", dir.display()))?;
    let target = fs::canonicalize(target)?;
    let mut found = dir
        .ancestors()
        .enumerate()
        .filter_map(|(up, top)| Some((up, target.strip_prefix(top).ok()?)));
    let (up, down) = found.next().unwrap_or((0, &target));
    Ok("../".repeat(up) + &down.to_string_lossy())
}
