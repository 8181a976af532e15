//! One operator under test, and the input that waits for it.

use std::sync::{Arc, LazyLock};

use super::answers::Answers;
use super::records;
use crate::fault::{Origins, RecordFault};
use crate::graph::{Graphs, NodeKind, Output, StreamEdge};
use crate::operator::{
    AsyncWait, BuildContext, Context, Driver, Operator, Requests, Signal, build,
};
use crate::state::Backend;
use crate::task::{InputTracker, PendingOperator, merge_channel};
use crate::time::Time;
use crate::time::valve::StatusWatermarkValve;
use crate::{Error, Result};

/// How much of an associative function's input is kept for trying it in other ways.
const MAX_KEPT: usize = 1 << 20;

pub struct Stage {
    pub node: usize,
    pub driver: Driver,
    edges: Vec<StreamEdge>,
    valve: StatusWatermarkValve,
    /// Whether its operator can tell its inputs apart.
    marks: bool,
    tracker: Option<InputTracker>,
    pending: Vec<u8>,
    /// A watermark that a test gives to an `event_time` stage, which would drop one in its input.
    pub imposed: Option<i64>,
    /// The first records of a function that claims to be associative.
    pub folded: Option<Vec<u8>>,
    pub is_keyed: bool,
    /// That of the last record that a keyed operator has had.
    pub last_key: Option<Vec<u8>>,
    /// For a lookup.
    pub answers: Arc<Answers>,
}

impl Stage {
    pub fn open(graphs: &Graphs, node: usize, origins: &Origins) -> Result<Self> {
        let answers = Arc::default();
        let (stream, operator) = (&graphs.stream, open(graphs, node, &answers)?);
        let edges: Vec<_> = stream.inputs(node).map(|(_, edge)| edge.clone()).collect();
        let kind = &stream.nodes[node].kind;
        let named = kind.function().map_or(0, |function| function.info.outputs.len());
        let fixed = [Output::Main, Output::Errors, Output::Late];
        let all: Vec<_> = fixed.into_iter().chain((0..named).map(Output::Named)).collect();
        let mut cx = context(graphs, node).context(&all, origins, Arc::default(), None);
        cx.kept_faults = Some(Vec::new());
        Ok(Stage {
            node,
            driver: Driver { operator, cx },
            valve: StatusWatermarkValve::new(edges.len()),
            marks: kind.tells_inputs_apart(),
            tracker: tracker(graphs, node, &edges),
            edges,
            pending: Vec::new(),
            imposed: None,
            is_keyed: kind.is_keyed(),
            last_key: None,
            answers,
            folded: matches!(kind, NodeKind::Fold(f) if f.info.associative).then(Vec::new),
        })
    }

    /// Discards the operator and all that it knows, as a crash does.
    pub fn reopen(&mut self, graphs: &Graphs) -> Result {
        self.driver.operator = open(graphs, self.node, &self.answers)?;
        self.valve = StatusWatermarkValve::new(self.edges.len());
        self.tracker = tracker(graphs, self.node, &self.edges);
        self.driver.cx.forget_watermark();
        Ok(())
    }

    pub fn calls(&self, graphs: &Graphs, module: &str) -> bool {
        graphs.stream.nodes[self.node].kind.function().is_some_and(|f| f.module == module)
    }

    /// The operator that `graphs` has in this one's place, ready to take over.
    pub fn pending(&mut self, graphs: &Graphs) -> Result<PendingOperator, String> {
        let operator = open(graphs, self.node, &self.answers).map_err(|error| error.to_string())?;
        let mut pending = PendingOperator::new(self.node, operator);
        pending.prepare(&mut self.driver).map(|()| pending)
    }

    /// Queues `frames` on each of its edges that `carries` them.
    pub fn receive(&mut self, frames: &[u8], carries: impl Fn(&StreamEdge) -> bool) {
        for (channel, edge) in self.edges.iter().enumerate().filter(|(_, edge)| carries(edge)) {
            let mark = if self.marks { edge.input_index as u32 } else { 0 };
            merge_channel(&mut self.valve, channel, mark, frames, &mut self.pending);
            if let Some(tracker) = &mut self.tracker {
                tracker.note_frames(channel, frames);
                tracker.report_in_test(&mut self.pending);
            }
        }
    }

    /// Processes what is queued and then `signal`, and gives `emit` the frames of each output.
    pub fn run(
        &mut self,
        signal: Signal,
        time: Time,
        mut emit: impl FnMut(usize, &[u8]),
    ) -> Result<Vec<RecordFault>> {
        let input = std::mem::take(&mut self.pending);
        if let Some(kept) = self.folded.as_mut().filter(|kept| kept.len() < MAX_KEPT) {
            records(&input).for_each(|record| kept.extend_from_slice(record.bytes()));
        }
        if self.is_keyed
            && let Some(last) = records(&input).last()
        {
            self.last_key = last.key().map(Vec::from);
        }
        let mut drain = |cx: &mut Context| -> Result {
            cx.drain(|port, frames| emit(port, frames));
            Ok(())
        };
        self.driver.process_all(&input, time, &mut drain)?;
        if let Some(watermark) = self.imposed.take() {
            self.driver.cx.watermark(watermark);
        }
        self.driver.signal_all(signal, time, &mut drain)?;
        Ok(self.driver.cx.kept_faults.replace(Vec::new()).unwrap_or_default())
    }
}

fn tracker(graphs: &Graphs, node: usize, edges: &[StreamEdge]) -> Option<InputTracker> {
    Some(InputTracker::new(graphs.two_inputs(node)?, edges.iter().map(|edge| edge.input_index)))
}

pub fn context(graphs: &Graphs, node: usize) -> BuildContext<'_> {
    static IN_MEMORY: LazyLock<Backend> = LazyLock::new(Backend::default);
    BuildContext { graphs, node, subtask: 0, backend: &IN_MEMORY }
}

fn open(graphs: &Graphs, node: usize, answers: &Arc<Answers>) -> Result<Box<dyn Operator>> {
    if let NodeKind::Lookup(program) = &graphs.stream.nodes[node].kind {
        let requests = Requests::new(&program.code.spec, answers.clone());
        return Ok(Box::new(AsyncWait::new(program, requests)));
    }
    build(context(graphs, node))?.ok_or_else(|| {
        let id = &graphs.stream.nodes[node].name;
        Error::Invalid(format!("step `{id}` is a sink, which a test does not run"))
    })
}
