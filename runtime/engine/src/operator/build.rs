//! Makes the operator for a node of the stream graph.

use std::sync::Arc;

use wasmill_abi::{Clock, Level, Op};
use wasmill_sandbox::{Function, Logger};

use super::event_time::TimestampsAndWatermarks;
use super::flat_map::{StreamFlatMap, Use};
use super::fold::{
    AlignedWindows, BuiltinFold, Folder, Rolling, SessionOperator, SessionWindows, StreamReduce,
    Timing, WindowOperator,
};
use super::guest::Inheritance;
use super::key_by::{KeySelector, Rekey, Selection};
use super::process::KeyedProcessOperator;
use super::{Context, Operator};
use crate::fault::{Origins, Reporter};
use crate::graph::{
    FunctionRef, KeyBy, NodeKind, Output, Pipeline, Shape, StreamGraph, StreamNode,
};
use crate::metrics::NodeMetrics;
use crate::replay::Recorder;
use crate::time::TimeZone;
use crate::time::assigner::Assigner;
use crate::value::Field;
use crate::{Error, Result};

/// One subtask of one node.
#[derive(Clone, Copy)]
pub struct BuildContext<'a> {
    pub pipeline: &'a Pipeline,
    pub stream: &'a StreamGraph,
    pub node: usize,
    pub subtask: usize,
}

impl BuildContext<'_> {
    /// The node's outputs, of which `read` have a consumer.
    pub fn context(
        &self,
        read: &[Output],
        origins: &Origins,
        metrics: Arc<NodeMetrics>,
        recorder: Option<Arc<Recorder>>,
    ) -> Context {
        let node = &self.stream.nodes[self.node];
        let (step, function) = (&self.pipeline.transformations[node.step], node.kind.function());
        let reporter = Reporter {
            module: function.map(|function| function.module.clone()),
            function: function.map(|function| function.info.name.clone()),
            show_input: step.error_input,
            ..Reporter::bare(&step.id, node.input_type, origins.clone())
        };
        let named = function.map_or(0, |function| function.info.outputs.len());
        let mut cx = Context::new(named, read, reporter, metrics);
        cx.recorder = recorder.filter(|_| step.error_input);
        cx
    }

    pub fn open(&self, function: &FunctionRef) -> Result<Function> {
        let step = &self.pipeline.transformations[self.stream.nodes[self.node].step];
        let logger = logger(format!("{}#{}", step.id, self.subtask));
        let setup = self.pipeline.setup(step, &function.info.name, logger);
        Function::open(&self.pipeline.modules[&function.module], setup)
            .map_err(|fault| Error::Function { step: step.id.clone(), fault })
    }

    /// Positions would double the size of a word, so they do not go on to a fold or a sink.
    fn inheritance(&self) -> Inheritance {
        let mut consumers =
            self.stream.outputs(self.node).map(|(_, edge)| &self.stream.nodes[edge.to].kind);
        Inheritance::new(consumers.any(|kind| match kind {
            NodeKind::Builtin(_, field) => field.is_some(),
            NodeKind::EventTime { settings, .. } => {
                settings.field.is_some() || settings.by_partition
            }
            kind => !matches!(kind, NodeKind::Fold(_) | NodeKind::Sink(_)),
        }))
    }

    fn fold(&self, folder: Folder) -> Box<dyn Operator> {
        let Some(window) = &self.stream.nodes[self.node].window else {
            return Box::new(StreamReduce::new(Rolling::new(None), folder, Timing::default()));
        };
        let needs_watermarks = |node: &StreamNode| {
            matches!(node.kind, NodeKind::Process(_))
                || node.window.as_ref().is_some_and(|window| window.clock == Some(Clock::Event))
        };
        let (clock, lateness) = (window.clock, window.lateness);
        let timing = Timing {
            clock,
            lateness,
            heartbeat: self.stream.any_downstream(self.node, needs_watermarks),
        };
        let (size, slide) = match window.shape {
            Shape::Tumbling { size } => (size, size),
            Shape::Sliding { size, slide } => (size, slide),
            Shape::Session { gap } => {
                return Box::new(SessionOperator::new(
                    SessionWindows::new(gap, lateness),
                    folder,
                    timing,
                ));
            }
            Shape::Count(records) => {
                return Box::new(StreamReduce::new(Rolling::new(Some(records)), folder, timing));
            }
        };
        let zone = window.zone.as_ref().and_then(|name| TimeZone::get(name).ok());
        let assigner = Assigner { size, slide, offset: window.offset, zone };
        Box::new(WindowOperator::new(AlignedWindows::new(assigner, lateness), folder, timing))
    }
}

pub fn logger(subtask: String) -> Logger {
    Arc::new(move |level, text| match level {
        Level::Debug => tracing::debug!("[{subtask}] {text}"),
        Level::Info => tracing::info!("[{subtask}] {text}"),
        Level::Warn => tracing::warn!("[{subtask}] {text}"),
        Level::Error => tracing::error!("[{subtask}] {text}"),
    })
}

/// The operator, or `None` for a source or a sink.
pub fn build(cx: BuildContext<'_>) -> Result<Option<Box<dyn Operator>>> {
    let node = &cx.stream.nodes[cx.node];
    let flat_map = |function, op, outputs| -> Result<Box<dyn Operator>> {
        Ok(Box::new(StreamFlatMap::new(cx.open(function)?, op, outputs)))
    };
    Ok(Some(match &node.kind {
        NodeKind::Source(_) | NodeKind::Sink(_) => return Ok(None),
        NodeKind::FlatMap(function) => flat_map(function, Op::Apply, Use::Emit(cx.inheritance()))?,
        NodeKind::Result(function) => flat_map(function, Op::Result, Use::Emit(cx.inheritance()))?,
        NodeKind::KeyFunction(function) => {
            flat_map(function, Op::Apply, Use::Key(Rekey::default()))?
        }
        NodeKind::KeySelector(key_by) => {
            let selection = match key_by {
                KeyBy::Field(field) => Selection::Field(Field::new(field)),
                KeyBy::Fields(fields) => {
                    Selection::Fields(fields.iter().map(|f| Field::new(f)).collect())
                }
                KeyBy::Constant(key) => Selection::Constant(key.clone()),
                KeyBy::Key | KeyBy::Function(_) => {
                    return Err(Error::Internal(format!("no selector for {key_by}")));
                }
            };
            Box::new(KeySelector::new(selection, node.input_type))
        }
        NodeKind::Builtin(builtin, field) => cx.fold(Folder::builtin(BuiltinFold::new(
            *builtin,
            field.as_deref().map(Field::new),
            node.input_type,
        ))),
        NodeKind::Fold(function) => cx.fold(Folder::guest(cx.open(function)?)),
        NodeKind::Process(function) => {
            Box::new(KeyedProcessOperator::new(cx.open(function)?, cx.inheritance()))
        }
        NodeKind::EventTime { settings, hold } => {
            Box::new(TimestampsAndWatermarks::new(settings.clone(), *hold, node.input_type))
        }
    }))
}
