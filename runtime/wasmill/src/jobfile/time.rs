//! `window` and `event_time`.

use super::{Parsed, Value};
use crate::{EventTime, TimeUnit, Window};

const UNITS: [(&str, TimeUnit); 4] = [
    ("s", TimeUnit::Seconds),
    ("ms", TimeUnit::Milliseconds),
    ("us", TimeUnit::Microseconds),
    ("ns", TimeUnit::Nanoseconds),
];

pub fn window(value: Value<'_>) -> Parsed<Window> {
    const SHAPES: &[&str] = &["tumbling", "sliding", "session", "count"];
    let table =
        value.table().map_err(|mistake| mistake.help("write `window = { tumbling = \"5s\" }`"))?;
    table
        .allow(&[SHAPES, &["every", "offset", "lateness", "zone", "time"]].concat(), "`window`")?;
    let shape = table.one_of(SHAPES, "`window`")?;
    let mut window = match shape.key {
        "tumbling" => Window::tumbling(shape.interval()?),
        "sliding" => {
            Window::sliding(shape.interval()?, table.require("every", "\"10s\"")?.interval()?)
        }
        "session" => Window::session(shape.interval()?),
        _ => Window::count(shape.count()?),
    };
    for entry in table.entries() {
        window = match entry.key {
            "every" if shape.key != "sliding" => {
                return Err(entry.error("`every` is for `sliding` windows"));
            }
            "offset" => window.offset_millis(entry.millis()?),
            "lateness" => window.lateness(entry.duration()?),
            "zone" => window.zone(&entry.string()?),
            "time" if entry.choice(&[("event", true), ("processing", false)])? => {
                window.event_time()
            }
            "time" => window.processing_time(),
            _ => window,
        };
    }
    Ok(window)
}

pub fn event_time(value: Value<'_>) -> Parsed<EventTime> {
    let table =
        value.table().map_err(|mistake| mistake.help("write `event_time = { field = \"ts\" }`"))?;
    table.allow(
        &["field", "out_of_order", "idle", "max_ahead", "unit", "format", "zone"],
        "`event_time`",
    )?;
    table.entries().try_fold(EventTime::default(), |settings, entry| {
        Ok(match entry.key {
            "field" => settings.field(&entry.string()?),
            "out_of_order" => settings.out_of_order(entry.duration()?),
            "idle" => settings.idle(entry.interval()?),
            "max_ahead" => settings.max_ahead(entry.duration()?),
            "unit" => settings.unit(entry.choice(&UNITS)?),
            "format" => settings.format(&entry.string()?),
            _ => settings.zone(&entry.string()?),
        })
    })
}
