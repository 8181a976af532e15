//! What a job says when it ends.

use crate::Error;
use crate::graph::{Graphs, NodeKind, Output};
use crate::metrics::{Metrics, latency};
use crate::status::Latency;

/// Logs the late records that were dropped, and the latency at each sink.
pub fn log(graphs: &Graphs, metrics: &Metrics) {
    for (index, (node, subtasks)) in graphs.stream.nodes.iter().zip(metrics).enumerate() {
        let (id, late) = (&node.name, subtasks.iter().map(|it| it.late.get()).sum::<u64>());
        if late > 0 && !graphs.stream.outputs(index).any(|(_, edge)| edge.output == Output::Late) {
            let plural = if late == 1 { "" } else { "s" };
            tracing::warn!("step `{id}` dropped {late} late record{plural}");
        }
        if let Some(Latency { markers, p50_ms, p99_ms, max_ms }) =
            latency(subtasks.iter().map(AsRef::as_ref))
        {
            tracing::info!(
                "latency at `{id}` over {markers} markers: p50 {p50_ms}ms, p99 {p99_ms}ms, max {max_ms}ms"
            );
        }
    }
}

/// A request that has failed a job was answered, so its client will not mend it.
pub fn log_answered_input(graphs: &Graphs) {
    for node in graphs.stream.nodes.iter().filter(|_| graphs.plan.checkpoints.is_some()) {
        if matches!(&node.kind, NodeKind::Source(source) if source.serves) {
            let id = &node.id;
            tracing::info!(
                "step `{id}` keeps the requests since the last checkpoint for the next run; as a \
                 last resort, `--drop-state {id}` goes on without them"
            );
        }
    }
}

/// A closed standard output is no failure, unless it has cut a file short.
pub fn explain(graphs: &Graphs, error: Error) -> Error {
    let writes_a_file = graphs.stream.nodes.iter().find(|node| match &node.kind {
        NodeKind::Sink(sink) => sink.file.is_some(),
        _ => false,
    });
    match (error, writes_a_file) {
        (Error::OutputClosed, Some(sink)) => Error::Io {
            doing: format!(
                "the output of step `{}` is incomplete, since standard output was closed",
                sink.name
            ),
            cause: std::io::ErrorKind::BrokenPipe.into(),
        },
        (error, _) => error,
    }
}
