//! Windows keep the zone that they were laid out in.
//!
//! A window's zone defaults to its event time's. Saved windows may lie in UTC all the same: those
//! of format version 1 do, and those of a job whose `event_time` has gained a `zone` since. Windows
//! in the new zone would overlap them.

use super::Checkpoint;
use crate::graph::Graphs;
use crate::plan::{Operation, Window};

/// `graphs` with those windows in UTC, if it has any.
pub fn keep_utc(graphs: &Graphs, checkpoint: &Checkpoint) -> Result<Option<Graphs>, String> {
    let is_in_utc = |id: &str| {
        let saved = checkpoint.steps.iter().find(|saved| saved.id == id);
        let window = saved.and_then(|saved| saved.settings.get("window"));
        window.is_some_and(|window| !respell(window).contains(", zone "))
    };
    let (mut plan, mut has_changed) = (graphs.plan.clone(), false);
    for node in graphs.stream.nodes.iter().filter(|node| is_in_utc(&node.id)) {
        let settled = node.window.as_ref().and_then(|window| window.zone.as_deref());
        let operation = &mut plan.steps[node.step].operation;
        if let Operation::Keyed { window: Some(window @ Window { zone: None, .. }), .. } = operation
            && let Some(zone) = settled.filter(|zone| *zone != Window::UTC)
        {
            tracing::warn!(
                "step `{}` goes on with the checkpoint's windows in UTC, and not in {zone}; \
                 `zone = \"UTC\"` in its `window` confirms that, and a fresh start uses {zone}",
                node.name
            );
            window.zone = Some(Window::UTC.to_owned());
            has_changed = true;
        }
    }
    if !has_changed {
        return Ok(None);
    }
    let kept = Graphs::translate(plan, graphs.modules.clone()).map_err(|error| error.message)?;
    Ok(Some(kept.chained_like(graphs)))
}

/// A saved `window` setting as [`Window`] spells it. Version 1 named the zone UTC too.
pub fn respell(window: &str) -> String {
    window.replace(", zone UTC,", ",")
}
