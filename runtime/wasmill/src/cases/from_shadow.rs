//! Writes what a shadow has found as test cases, which expect what the running version gives.

use serde_json::json;
use wasmill_abi::{Frame, Frames, Tag};
use wasmill_engine::harness::{Difference, Event, Moment, NamedEntry, Reproduction, Shadow};
use wasmill_sandbox::Variables;

use super::export::show;
use super::named;
use super::row::{self, toml};
use crate::{NamedState, Timer};

/// A test file for the job file at the path `job`.
pub fn file_for_job(job: &str, cases: &[String]) -> String {
    let case =
        |(case, n): (&String, usize)| format!("\n[[case]]\nname = \"difference {n}\"\n{case}");
    format!("job = {}\n{}", toml(&json!(job)), cases.iter().zip(1..).map(case).collect::<String>())
}

/// A case without its name. `None` if a case cannot set the difference up.
pub fn of_difference(shadow: &Shadow<'_>, difference: &Difference) -> Option<String> {
    let Reproduction { entries, expected } = shadow.reproduce(difference).ok()??;
    let steps = &shadow.running().graphs().plan.steps;
    let variables = &steps.iter().find(|step| step.id == shadow.step)?.variables;
    let mut now = shadow.began();
    let mut script = vec![format!("clock = {}", now.clock)];
    if !entries.is_empty() {
        script.extend(set_up(shadow, &entries, variables)?);
    }
    for event in &difference.events {
        match *event {
            Event::Record(input, ref frame) => {
                let (inputs, frame) = (shadow.inputs(), Frame::parse(frame)?);
                let which = (inputs.len() > 1)
                    .then(|| format!(", input = {}", toml(&json!(inputs[input].name))));
                let record = show(frame, inputs[input].value_type, true, variables);
                script.push(format!("send = {record}{}", which.unwrap_or_default()));
            }
            Event::Time(Moment { clock, watermark }) => {
                script.extend((clock > now.clock).then(|| format!("clock = {clock}")));
                script.extend(
                    (watermark > now.watermark).then(|| format!("watermark = {watermark}")),
                );
                now =
                    Moment { clock: clock.max(now.clock), watermark: watermark.max(now.watermark) };
            }
            Event::End => script.push("end = true".into()),
        }
    }
    for output in shadow.running().outputs() {
        let records = expected.records.iter().filter(|it| it.output == output.name);
        let records: Vec<_> =
            records.map(|it| show(it.frame(), it.value_type, true, variables)).collect();
        let which = (output.name != shadow.step)
            .then(|| format!(", output = {}", toml(&json!(output.name))));
        script.push(format!("expect = [{}]{}", records.join(", "), which.unwrap_or_default()));
    }
    let step = format!("{{ step = {} }}", toml(&json!(shadow.step)));
    script.push(format!("expect_error = [{}]", vec![step; expected.failures.len()].join(", ")));
    let script: String = script.iter().map(|action| format!("  {{ {action} }},\n")).collect();
    Some(format!("steps = [{}]\nscript = [\n{script}]\n", toml(&json!(shadow.step))))
}

/// The actions that give the key its states and timers.
fn set_up(shadow: &Shadow<'_>, entries: &[u8], variables: &Variables) -> Option<Vec<String>> {
    let (harness, mut actions) = (shadow.running(), Vec::new());
    let (version, state_type) =
        (harness.state_version(None).ok()??, harness.state_type(None).ok()?);
    let set_state = |state: String| format!("set_state = {state}, state_version = {version}");
    for state in NamedState::decode(entries, harness.named_states(None).ok()?) {
        let row = named::fits_a_row(&state).then(|| named::to_row(&state))?;
        actions.push(set_state(row::show_with(&row, row::STATE, variables)));
    }
    for entry in Frames::new(entries).filter(|entry| NamedEntry::parse(*entry).is_none()) {
        actions.push(match entry.tag() {
            Tag::TIMER => {
                let timer = row::of_timer(&Timer::decode(entry)?);
                format!("set_timers = {}", row::show_with(&timer, row::TIMER, variables))
            }
            _ => set_state(show(entry, state_type, false, variables)),
        });
    }
    Some(actions)
}
