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
        "tumbling" => aligned(shape, None)?,
        "sliding" => aligned(shape, Some(table.require("every", "\"10s\"")?))?,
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

/// Tumbling windows of this `size`, or with `every` sliding ones.
fn aligned(size: Value<'_>, every: Option<Value<'_>>) -> Parsed<Window> {
    let slide = every.unwrap_or(size);
    let window = match (months(size), months(slide), every) {
        (Some(size), Some(slide), _) => return Ok(Window::months(size, slide)),
        (None, None, None) => Window::tumbling(size.interval()?),
        (None, None, Some(every)) => Window::sliding(size.interval()?, every.interval()?),
        _ => return Err(slide.error("`sliding` and `every` must both be in months, or neither")),
    };
    let is_in_weeks = slide.string().is_ok_and(|text| text.ends_with('w'));
    Ok(if is_in_weeks { window.from_monday() } else { window })
}

/// `3mo` or `1y`, in months.
fn months(value: Value<'_>) -> Option<u16> {
    let text = value.string().ok()?;
    let count = |unit| text.strip_suffix(unit)?.trim().parse::<u16>().ok();
    count("mo").or_else(|| count("y")?.checked_mul(12))
}

pub fn event_time(value: Value<'_>) -> Parsed<EventTime> {
    let table =
        value.table().map_err(|mistake| mistake.help("write `event_time = { field = \"ts\" }`"))?;
    table.allow(
        &["field", "expr", "out_of_order", "idle", "max_ahead", "unit", "format", "zone"],
        "`event_time`",
    )?;
    table.entries().try_fold(EventTime::default(), |settings, entry| {
        Ok(match entry.key {
            "field" => settings.field(&entry.string()?),
            "expr" => settings.expr(&entry.string()?),
            "out_of_order" => settings.out_of_order(entry.duration()?),
            "idle" => settings.idle(entry.interval()?),
            "max_ahead" => settings.max_ahead(entry.duration()?),
            "unit" => settings.unit(entry.choice(&UNITS)?),
            "format" => settings.format(&entry.string()?),
            _ => settings.zone(&entry.string()?),
        })
    })
}
