//! What another engine needs to run a job as this one does: the settings of its operators as plain
//! data, and an [`Extractor`] for the work on values that calls no function.
//!
//! The serialized forms are part of the plan that `wasmill submit` sends to Flink.

mod extractor;
mod values;

pub use extractor::{Extractor, ExtractorSpec};
use serde::Serialize;
use wasmill_abi::Clock;

use crate::graph::{NodeKind, StreamGraph};
use crate::plan::{Shape, Window};
use crate::time::{TimeZone, millis};

/// Whether the outputs of the function at `node` keep the positions of its inputs.
pub fn keeps_positions(graph: &StreamGraph, node: usize) -> bool {
    graph.outputs(node).any(|(_, edge)| match &graph.nodes[edge.to].kind {
        NodeKind::Fold(_) | NodeKind::Sink(_) | NodeKind::Builtin(_, None) => false,
        NodeKind::EventTime { settings, .. } => settings.field.is_some() || settings.by_partition,
        _ => true,
    })
}

/// The zone of `window`, if its bounds are not those that it would have in UTC.
pub fn zone_that_matters(window: &Window) -> Option<&str> {
    const DAY: i64 = 86_400;
    let name = window.zone.as_deref().filter(|_| !matches!(window.shape, Shape::Session { .. }))?;
    let (zone, (_, slide)) = (TimeZone::get(name).ok()?, window.shape.size_and_slide());
    let now = jiff::Timestamp::now().as_second();
    let months = (-12..12).filter_map(|n| jiff::Timestamp::from_second(now + n * 30 * DAY).ok());
    let mut offsets = months.map(|time| i64::from(zone.to_offset(time).seconds()) * 1000);
    offsets.any(|offset| offset % slide != 0).then_some(name)
}

/// A window with its clock settled. Times are in milliseconds.
#[derive(Serialize)]
pub struct WindowTerms {
    /// The job file's key for it, or `calendar` for windows in months.
    pub shape: &'static str,
    /// Its length, a session's gap, or a number of records.
    size: i64,
    slide: i64,
    offset: i64,
    lateness: i64,
    /// Whether it is in event time. A count window has no clock.
    pub event_time: Option<bool>,
}

impl From<&Window> for WindowTerms {
    fn from(window: &Window) -> Self {
        let (size, slide) = window.shape.size_and_slide();
        WindowTerms {
            shape: match window.shape {
                Shape::Tumbling { .. } => "tumbling",
                Shape::Sliding { .. } => "sliding",
                Shape::Calendar { .. } => "calendar",
                Shape::Session { .. } => "session",
                Shape::Count(_) => "count",
            },
            size,
            slide,
            offset: window.offset.rem_euclid(slide),
            lateness: window.lateness,
            event_time: window.clock.map(|clock| clock == Clock::Event),
        }
    }
}

/// How a step makes watermarks. Times are in milliseconds.
#[derive(Serialize)]
pub struct WatermarkTerms {
    /// `None` holds the watermark until the input ends.
    out_of_order: Option<i64>,
    /// After how long a quiet input stops holding it.
    pub idle: Option<i64>,
    /// Whether each partition of the source has its own.
    by_partition: bool,
}

impl WatermarkTerms {
    /// Those of `node`, if it is of the kind `EventTime`.
    pub fn of(graph: &StreamGraph, node: usize) -> Option<Self> {
        let NodeKind::EventTime { settings, hold, .. } = &graph.nodes[node].kind else {
            return None;
        };
        // There a file has no watermark of its own, so several hold theirs until all have ended.
        let by_file =
            settings.by_partition && graph.any_source_before(node, |source| source.bounded_files);
        Some(WatermarkTerms {
            out_of_order: (!hold && !by_file).then(|| settings.out_of_order.map_or(0, millis)),
            idle: settings.idle.map(millis),
            by_partition: settings.by_partition && !by_file,
        })
    }
}
