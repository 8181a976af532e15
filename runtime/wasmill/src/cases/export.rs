//! Writes a replay as a test case.

use std::collections::BTreeMap;

use serde_json::json;
use wasmill_abi::{Frame, Frames, Kind, Op, Tag, ValueType};
use wasmill_engine::harness::ReplayOutcome;
use wasmill_engine::replay::Replay;
use wasmill_engine::time::show_millis;
use wasmill_sandbox::{Limits, Variables};

use super::named;
use super::row::{self, key, toml};
use crate::{NamedState, Record, Timer};

/// The text of a test file that finds its module and named files at these paths. The case expects
/// what the replay gave or, if that failed, only that nothing fails.
pub fn to_test(
    replay: &Replay,
    outcome: &ReplayOutcome,
    module: &str,
    files: &BTreeMap<String, String>,
) -> Result<String, String> {
    let (name, function) = (&replay.module.name, &outcome.function);
    let mut text = format!("[modules.{}]\npath = {}\n", key(name), toml(&json!(module)));
    if !files.is_empty() {
        text += &format!("files = {}\n", toml(&json!(files)));
    }
    text += &limits(&replay.module.limits);

    let mut step =
        format!("{} = {}", function.kind, toml(&json!(format!("{name}.{}", function.name))));
    let window = Frames::new(&outcome.frames).find_map(|frame| frame.attrs().window());
    match (outcome.op, window) {
        (Op::Result, Some(window)) => {
            let size = window.end.saturating_sub(window.start).max(1);
            let [size, offset] = [size, window.start.rem_euclid(size)].map(show_millis);
            step += &format!(", window = {{ tumbling = \"{size}\", offset = \"{offset}\" }}");
        }
        // A count window that never fills keeps `add` and `result` apart.
        _ if function.kind == Kind::Aggregate => step += ", window = { count = 1000 }",
        _ => {}
    }
    if !replay.config.is_empty() {
        step += &format!(", config = {}", row::toml_with(&json!(replay.config), &str::to_owned));
    }
    let title =
        format!("step {} of {} does not fail with: {:.80}", replay.step, replay.job, replay.error);
    text +=
        &format!("\n[[case]]\nname = {}\nstep = {{ {step} }}\nscript = [\n", toml(&json!(title)));
    for action in script(replay, outcome)? {
        text += &format!("  {{ {action} }},\n");
    }
    Ok(text + "]\n")
}

/// The limits that a fault may have come of, where they are not the defaults.
fn limits(limits: &Limits) -> String {
    let spell = |limits: &Limits| {
        let sizes = [
            ("memory", limits.memory),
            ("stack", limits.stack),
            ("max_output", limits.max_output),
            ("max_state", limits.max_state),
        ];
        let timeout = show_millis(limits.timeout.as_millis() as i64);
        let sizes = sizes.map(|(name, size)| format!("{name} = {size}\n"));
        sizes.into_iter().chain([format!("timeout = \"{timeout}\"\n")])
    };
    spell(limits)
        .zip(spell(&Limits::default()))
        .filter(|(own, usual)| own != usual)
        .map(|(own, _)| own)
        .collect()
}

fn script(replay: &Replay, outcome: &ReplayOutcome) -> Result<Vec<String>, String> {
    let (function, variables) = (&outcome.function, &outcome.variables);
    let show = |frame, value_type, with_time| show(frame, value_type, with_time, variables);
    let state_type = function.state_type().unwrap_or(ValueType::Bytes);
    let clock = Frames::new(&outcome.frames).find(|frame| frame.tag() == Tag::CLOCK);
    let now = clock.and_then(|clock| clock.time()).unwrap_or(replay.time);
    let (mut script, mut state_key) = (vec![format!("clock = {now}")], None);
    let window = Frames::new(&outcome.frames).find_map(|frame| frame.attrs().window());
    let window = window.filter(|_| outcome.op == Op::Result).map(|it| it.start..it.end);
    let named_states = |entries| -> Result<Vec<_>, String> {
        let show = |state: NamedState| match named::fits_a_row(&state) {
            true => Ok(row::show_with(
                &named::to_row(&NamedState { window: window.clone(), ..state }),
                row::STATE,
                variables,
            )),
            false => Err(format!(
                "its state `{}` has bytes that are no text, which a case cannot hold",
                state.name
            )),
        };
        NamedState::decode(entries, &function.states).into_iter().map(show).collect()
    };
    for state in named_states(&outcome.states)? {
        script.push(format!("set_state = {state}, state_version = {}", function.state_version));
    }
    for frame in Frames::new(&outcome.frames) {
        // With its version, so that the case also holds for a module that migrates it.
        let set_state = || {
            let version = function.state_version;
            format!("set_state = {}, state_version = {version}", show(frame, state_type, false))
        };
        match frame.tag() {
            Tag::STATE => {
                state_key = frame.key();
                script.extend(frame.value().map(|_| set_state()));
            }
            Tag::WATERMARK => script
                .extend(frame.time().filter(|t| *t > i64::MIN).map(|t| format!("watermark = {t}"))),
            Tag::RECORD if outcome.op == Op::Result => {
                script.extend([set_state(), "end = true".into()])
            }
            Tag::RECORD => script.push(format!("send = {}", show(frame, function.input, true))),
            Tag::TIMER => {
                let timer = Timer::decode(frame)
                    .map(|timer| Timer { key: state_key.unwrap_or_default().into(), ..timer });
                let timer =
                    row::of_timer(&timer.ok_or("the file is damaged: its timer cannot be read")?);
                script.extend([
                    format!("set_timers = {}", row::show_with(&timer, row::TIMER, variables)),
                    format!("clock = {now}"),
                ]);
            }
            Tag::MERGE => {
                return Err("it failed as two sessions merged, which a case cannot set up".into());
            }
            _ => {}
        }
    }
    script.push("expect_error = []".into());
    let Ok(reply) = &outcome.reply else { return Ok(script) };
    let values = |tag: Tag, value_type| -> Vec<_> {
        let answers = Frames::new(reply).filter(|answer| answer.tag() == tag);
        answers.map(|answer| show(answer, value_type, true)).collect()
    };
    if outcome.op == Op::Result || matches!(function.kind, Kind::FlatMap | Kind::Process) {
        script.push(format!("expect = [{}]", values(Tag::RECORD, function.output).join(", ")));
        for (tag, named) in (1..).zip(&function.outputs) {
            let records = values(Tag(tag), named.value_type).join(", ");
            script.push(format!("expect = [{records}], output = {}", toml(&json!(named.name))));
        }
    }
    let is_state = |frame: &Frame<'_>| frame.tag() == Tag::STATE;
    let written = Frames::new(reply).filter(is_state).last();
    if written.is_some() || (outcome.op != Op::Result && !function.states.is_empty()) {
        let plain = written
            .or(Frames::new(&outcome.frames).find(is_state))
            .filter(|it| it.value().is_some());
        let mut states = named_states(&outcome.states_after)?;
        states.extend(plain.map(|state| show(state, state_type, false)));
        script.push(format!("expect_state = [{}]", states.join(", ")));
    }
    Ok(script)
}

pub(super) fn show(
    frame: Frame<'_>,
    value_type: ValueType,
    with_time: bool,
    variables: &Variables,
) -> String {
    // As text, JSON keeps every digit and the order of its members.
    let value_type = if value_type == ValueType::Json { ValueType::Text } else { value_type };
    let mut row = row::of_record(&Record::decode(frame, value_type));
    row.retain(|name, value| {
        (name != "headers" || *value != json!([])) && (with_time || name != "time")
    });
    row::show_with(&row, row::RECORD, variables)
}
