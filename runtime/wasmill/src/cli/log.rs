//! The job's log, on standard error.

use std::fmt;

use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

/// `warning: text`, as compilers write it.
struct Plain;

impl<S, N> FormatEvent<S, N> for Plain
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        cx: &FmtContext<'_, S, N>,
        mut out: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        out.write_str(match *event.metadata().level() {
            Level::ERROR => "error: ",
            Level::WARN => "warning: ",
            Level::INFO => "info: ",
            _ => "debug: ",
        })?;
        cx.format_fields(out.by_ref(), event)?;
        writeln!(out)
    }
}

/// `WASMILL_LOG` sets the level: `off`, `error`, `warn`, `info` or `debug`.
pub fn init() {
    let level = std::env::var("WASMILL_LOG").ok().filter(|level| !level.is_empty());
    let level = level.and_then(|level| level.parse().ok()).unwrap_or(LevelFilter::INFO);
    let lines = tracing_subscriber::fmt::layer().log_internal_errors(false);
    let lines = lines.event_format(Plain).with_writer(super::progress::clear);
    tracing_subscriber::registry()
        .with(lines)
        .with(Targets::new().with_target("wasmill", level))
        .init();
}
