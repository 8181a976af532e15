//! What watermarks, keys, windows and timers cost.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::data::event;
use crate::rig::{Figure, Rig, Runs, Target, compare, row};

const EVENTS: usize = 3_000_000;
const MILLION: usize = 1_000_000;

/// Parses the events of `input` in Wasm, and gives them to a step with the keys `keyed`.
fn job(rig: &Rig, name: &str, input: &str, keyed: &str, sink: &str) -> Result<Command> {
    let toml = format!(
        r#"modules.events.path = "${{WASM}}/events.wasm"
        modules.inactivity.path = "${{WASM}}/inactivity.wasm"
        step = [
            {{ source = "file", path = "{input}", format = "text" }},
            {{ flat_map = "events.parse", event_time = {{ out_of_order = "0s" }} }},
            {{ id = "keyed", {keyed} }},
            {{ sink = "{sink}" }},
        ]"#
    );
    rig.job(name, &toml)
}

fn window(window: &str) -> String {
    format!(r#"reduce = "events.add", window = {{ {window} }}"#)
}

pub fn rows(rig: &Rig) -> Result<()> {
    watermarks(rig)?;
    slices(rig)?;
    memory(rig)?;
    growth(rig)
}

fn watermarks(rig: &Rig) -> Result<()> {
    rig.lines("moving.txt", EVENTS, |index| event(index % 1000, index))?;
    rig.lines("still.txt", EVENTS, |index| event(index % 1000, 0))?;
    let keyed = window(r#"tumbling = "1m""#);
    let [moving, still] = rig.race([
        job(rig, "moving", "moving.txt", &keyed, "discard")?,
        job(rig, "still", "still.txt", &keyed, "discard")?,
    ])?;
    let rate = |runs: &Runs| runs.of(|usage| EVENTS as f64 / usage.wall / 1e6);
    let what = "a watermark on every record: events a second";
    compare(what, rate(&moving), "one timestamp", rate(&still), "million", Target::AtLeast(0.7));
    Ok(())
}

/// Ten keys and a record each millisecond, with nothing folded before the shuffle.
fn slices(rig: &Rig) -> Result<()> {
    rig.lines("ten-keys.txt", EVENTS, |index| event(index % 10, index))?;
    let sliding =
        |size| window(&format!(r#"sliding = "{size}", every = "1s""#)) + ", combine = false";
    let [few, many] = rig.race([
        job(rig, "few", "ten-keys.txt", &sliding("10s"), "discard")?,
        job(rig, "many", "ten-keys.txt", &sliding("10000s"), "discard")?,
    ])?;
    let cost = |runs: &Runs| runs.of(|usage| usage.cpu * 1e9 / EVENTS as f64);
    let what = "a record in 10,000 sliding windows: CPU";
    compare(what, cost(&many), "in 10", cost(&few), "ns", Target::AtMost(2.0));
    Ok(())
}

fn memory(rig: &Rig) -> Result<()> {
    rig.lines("one-key.txt", MILLION, |_| event(7, 0))?;
    rig.lines("keys.txt", MILLION, |index| event(index, 0))?;
    let (rolling, windowed) = (r#"reduce = "events.add""#, window(r#"tumbling = "1m""#));
    let [fired, one, live] = rig.race([
        job(rig, "fired", "keys.txt", &windowed, "stdout")?,
        job(rig, "one", "one-key.txt", rolling, "discard")?,
        job(rig, "live", "keys.txt", rolling, "discard")?,
    ])?;
    ensure!(rig.read("out0")?.lines().count() == MILLION, "not every window fired");
    let floor = one.of(|usage| usage.peak_bytes).median;
    ensure!(live.of(|usage| usage.peak_bytes).median > floor, "peak memory was not measured");
    let each = |runs: &Runs| runs.of(|usage| (usage.peak_bytes - floor) / MILLION as f64);
    let what = "a million live keys with i64 state: memory a key";
    row(
        what,
        each(&live).show("bytes"),
        "100 bytes",
        each(&live).median / 100.0,
        Target::AtMost(1.0),
    );
    let what = "a million windows that fire on one watermark: peak memory a window";
    compare(
        what,
        each(&fired),
        "a key that never fires",
        each(&live),
        "bytes",
        Target::AtMost(1.1),
    );
    Ok(())
}

/// The same records and the same number of firings, with few and with many open at a time.
fn growth(rig: &Rig) -> Result<()> {
    rig.lines("distinct.txt", EVENTS, |index| event(index, index))?;
    let tumbling = |open: usize| window(&format!(r#"tumbling = "{open}ms""#));
    let kept = |open: usize| window(&format!(r#"tumbling = "1ms", lateness = "{open}ms""#));
    let session = |open: usize| window(&format!(r#"session = "{open}ms""#));
    let timers =
        |open: usize| format!(r#"process = "inactivity.watch", config = {{ quiet_ms = {open} }}"#);
    let kinds: [(&str, &dyn Fn(usize) -> String); 4] = [
        ("keys' tumbling windows", &tumbling),
        ("tumbling windows with distinct bounds", &kept),
        ("sessions", &session),
        ("timers", &timers),
    ];
    for (what, keyed) in kinds {
        let [few, many] = rig.race([
            job(rig, "few", "distinct.txt", &keyed(10_000), "discard")?,
            job(rig, "many", "distinct.txt", &keyed(MILLION), "discard")?,
        ])?;
        let cost = |runs: &Runs| -> Figure { runs.of(|usage| usage.cpu * 1e9 / EVENTS as f64) };
        let what = format!("a million open {what}: CPU a record");
        compare(&what, cost(&many), "10,000 open", cost(&few), "ns", Target::None);
    }
    Ok(())
}
