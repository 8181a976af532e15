//! Makes the operator for a node of the stream graph.

use std::sync::Arc;

use serde_json::json;
use wasmill_abi::{Clock, Kind, Level, Op, ValueType};
use wasmill_sandbox::{Function, Logger};

use super::calculate::Calculator;
use super::call::FunctionCall;
use super::changes::{RouteChanges, SplitChanges};
use super::dedupe::Deduplicate;
use super::event_time::TimestampsAndWatermarks;
use super::flat_map::{StreamFlatMap, Use};
use super::fold::{
    Aggregator, AlignedWindows, BuiltinFold, Combiner, GlobalWindows, KeyedFold, OperandReader,
    Partial, Rolling, SessionWindows, StatisticsFold, Timing, TopFold,
};
use super::gather::Gather;
use super::guest::Inheritance;
use super::join::JoinOperator;
use super::key_by::{KeySelector, Rekey, Selection};
use super::key_sample::KeySample;
use super::process::KeyedProcessOperator;
use super::{Context, Operator};
use crate::fault::{Origins, Reporter};
use crate::graph::{FunctionRef, Graphs, NodeKind, Output, StreamNode};
use crate::metrics::NodeMetrics;
use crate::plan::{Builtin, Shape, Window};
use crate::replay::Recorder;
use crate::state::{Backend, Store};
use crate::time::millis;
use crate::value::Field;
use crate::{Error, Result};

/// One subtask of one node.
#[derive(Clone, Copy)]
pub struct BuildContext<'a> {
    pub graphs: &'a Graphs,
    pub node: usize,
    pub subtask: usize,
    pub backend: &'a Backend,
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
        let node = &self.graphs.stream.nodes[self.node];
        let (step, function) = (&self.graphs.plan.steps[node.step], node.kind.function());
        let mut reporter = Reporter {
            module: function.map(|function| function.module.clone()),
            function: function.map(|function| function.info.name.clone()),
            show_input: step.error_input,
            variables: step.variables.clone(),
            ..Reporter::bare(&step.id, node.input_type, origins.clone())
        };
        if node.kind.is_keyed() && node.kind.tells_inputs_apart() {
            reporter.input_types = vec![node.input_type; step.inputs.len()];
            for (_, edge) in self.graphs.stream.inputs(self.node) {
                reporter.input_types[edge.input_index] = edge.value_type;
            }
        }
        let named = function.map_or(0, |function| function.info.outputs.len());
        let mut cx = Context::new(named, read, reporter, metrics);
        cx.recorder = recorder.filter(|_| step.error_input);
        let mut own = self.graphs.stream.nodes.iter().filter(|other| other.step == node.step);
        let rewrites =
            |kind: &NodeKind| kind.has_expressions() || matches!(kind, NodeKind::Sink(_));
        cx.hides_causes = !step.error_input && own.any(|node| rewrites(&node.kind));
        cx.key_sample = KeySample::of(self.graphs, self.node);
        cx
    }

    pub fn open(&self, function: &FunctionRef) -> Result<Function> {
        let step = &self.graphs.plan.steps[self.graphs.stream.nodes[self.node].step];
        let logger = logger(format!("{}#{}", step.id, self.subtask));
        let setup = self.graphs.plan.setup(step, &function.info.name, logger);
        Function::open(&self.graphs.modules[&function.module], setup)
            .map_err(|fault| Error::Function { step: step.id.clone(), fault })
    }

    fn inheritance(&self) -> Inheritance {
        Inheritance::new(self.keeps_positions())
    }

    fn late_is_read(&self) -> bool {
        self.graphs.stream.outputs(self.node).any(|(_, edge)| edge.output == Output::Late)
    }

    /// Positions would double the size of a word, so they do not go on to a fold or a sink.
    fn keeps_positions(&self) -> bool {
        let mut consumers = self
            .graphs
            .stream
            .outputs(self.node)
            .map(|(_, edge)| &self.graphs.stream.nodes[edge.to].kind);
        consumers.any(wants_positions)
    }

    fn aggregator(&self, kind: &NodeKind) -> Result<Aggregator> {
        Ok(match (kind, kind.function()) {
            (NodeKind::Builtin(builtin, field), _) => {
                let (field, input) = (
                    field.as_deref().map(Field::new),
                    self.graphs.stream.nodes[self.node].input_type,
                );
                let may_be_csv =
                    self.graphs.stream.any_source_before(self.node, |source| source.csv);
                Aggregator::builtin(BuiltinFold::new(
                    *builtin,
                    OperandReader { field, input, may_be_csv },
                ))
            }
            (NodeKind::Statistics(program), _) => {
                Aggregator::native(StatisticsFold::new((**program).clone()))
            }
            (NodeKind::Top(program), _) => {
                let node = &self.graphs.stream.nodes[self.node];
                let is_running = node.kind.is_keyed() && node.window.is_none();
                Aggregator::native(TopFold::new((**program).clone(), is_running))
            }
            (_, Some(function)) => Aggregator::guest(self.open(function)?, self.inheritance()),
            _ => return Err(Error::Internal("a node that is no fold was to fold".into())),
        })
    }

    fn combiner(&self, fold: &NodeKind, window: &Window) -> Result<Box<dyn Operator>> {
        let partial = match (fold, self.graphs.stream.nodes[self.node].input_type) {
            (NodeKind::Builtin(Builtin::Count, None), _) => Partial::Count,
            (NodeKind::Builtin(Builtin::Count, _), _) => Partial::Accumulator,
            (NodeKind::Builtin(..), ValueType::I64 | ValueType::F64) => Partial::Value,
            (NodeKind::Fold(function), input)
                if function.info.kind == Kind::Reduce && function.info.input == input =>
            {
                Partial::Value
            }
            _ => Partial::Accumulator,
        };
        let lead =
            (window.clock == Some(Clock::Processing)).then(|| self.graphs.plan.combiner_lead());
        Ok(Box::new(Combiner::new(self.aggregator(fold)?, partial, window.assigner(), lead)))
    }

    fn feeds_event_time(&self) -> bool {
        self.graphs.stream.any_downstream(self.node, StreamNode::follows_watermarks)
    }

    fn fold(&self, aggregator: Aggregator) -> Box<dyn Operator> {
        let (node, store) =
            (&self.graphs.stream.nodes[self.node], Store::new(self.backend.clone()));
        let (ttl, timing) = (node.ttl, Timing { ttl: node.ttl, ..Timing::default() });
        let window = match (&node.window, ttl) {
            (Some(window), _) => window,
            (None, None) => {
                return Box::new(KeyedFold::new(Rolling::default(), aggregator, timing, store));
            }
            (None, Some(_)) => {
                return Box::new(KeyedFold::new(
                    GlobalWindows::new(None, ttl),
                    aggregator,
                    timing,
                    store,
                ));
            }
        };
        let (clock, lateness) = (window.clock, window.lateness);
        let fails_late = clock == Some(Clock::Event) && !window.allows_late && !self.late_is_read();
        let timing =
            Timing { clock, lateness, fails_late, heartbeat: self.feeds_event_time(), ttl };
        match window.shape {
            Shape::Session { gap } => Box::new(KeyedFold::new(
                SessionWindows::new(gap, timing),
                aggregator,
                timing,
                store,
            )),
            Shape::Count(records) => Box::new(KeyedFold::new(
                GlobalWindows::new(Some(records), ttl),
                aggregator,
                timing,
                store,
            )),
            _ => Box::new(KeyedFold::new(
                AlignedWindows::new(window.assigner(), timing, window.has_slices),
                aggregator,
                timing,
                store,
            )),
        }
    }
}

fn wants_positions(consumer: &NodeKind) -> bool {
    match consumer {
        NodeKind::Builtin(_, field) => field.is_some(),
        NodeKind::EventTime { settings, expr, .. } => {
            settings.field.is_some() || expr.is_some() || settings.by_partition
        }
        NodeKind::Combine(fold, _) => wants_positions(fold),
        kind => !matches!(kind, NodeKind::Fold(_) | NodeKind::Sink(_)),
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

/// The operator, or `None` for a node that needs a connector.
pub fn build(cx: BuildContext<'_>) -> Result<Option<Box<dyn Operator>>> {
    let node = &cx.graphs.stream.nodes[cx.node];
    let flat_map = |function, op, outputs| -> Result<Box<dyn Operator>> {
        Ok(Box::new(StreamFlatMap::new(cx.open(function)?, op, outputs)))
    };
    Ok(Some(match &node.kind {
        NodeKind::Source(_) | NodeKind::Lookup(_) | NodeKind::Sink(_) => return Ok(None),
        NodeKind::FlatMap(function) => {
            let function = cx.open(function)?;
            let gathers = function.mixes_records();
            let operator = StreamFlatMap::new(function, Op::Apply, Use::Emit(cx.inheritance()));
            match gathers {
                true => Box::new(Gather::new(operator, millis(cx.graphs.plan.buffer_timeout))),
                false => Box::new(operator),
            }
        }
        NodeKind::Result(function) => flat_map(function, Op::Result, Use::Emit(cx.inheritance()))?,
        NodeKind::KeyFunction(function) => {
            flat_map(function, Op::Apply, Use::Key(Rekey::default()))?
        }
        NodeKind::KeySelector(key_by) => {
            Box::new(KeySelector::new(Selection::of(key_by)?, node.input_type))
        }
        NodeKind::Calculate(program) => Box::new(Calculator::new((**program).clone())),
        NodeKind::Call(function, site) => {
            Box::new(FunctionCall::new(cx.open(function)?, (**site).clone()))
        }
        NodeKind::SplitChanges => Box::new(SplitChanges::default()),
        NodeKind::RouteChanges => {
            let join = cx.graphs.stream.downstream(cx.node).next();
            Box::new(RouteChanges::new(join.map_or(1, |it| cx.graphs.stream.nodes[it].parallelism)))
        }
        NodeKind::Dedupe(dedupe) => {
            Box::new(Deduplicate::new(*dedupe, Store::new(cx.backend.clone())))
        }
        NodeKind::Join(join) => {
            let store = Store::new(cx.backend.clone());
            Box::new(JoinOperator::new(join, node.window.as_ref(), cx.feeds_event_time(), store))
        }
        NodeKind::Builtin(..) | NodeKind::Fold(_) | NodeKind::Statistics(_) | NodeKind::Top(_) => {
            cx.fold(cx.aggregator(&node.kind)?)
        }
        NodeKind::Combine(fold, window) => cx.combiner(fold, window)?,
        NodeKind::Process(function) => {
            let store = Store::new(cx.backend.clone());
            Box::new(KeyedProcessOperator::new(
                cx.open(function)?,
                cx.inheritance(),
                store,
                node.ttl,
            ))
        }
        NodeKind::EventTime { settings, expr, hold } => {
            let windows = cx
                .graphs
                .stream
                .downstream(cx.node)
                .filter_map(|to| cx.graphs.stream.nodes[to].window.as_ref());
            let lengths = windows
                .filter(|window| window.clock == Some(Clock::Event))
                .map(|window| window.shape.size_and_slide().0);
            let longest = lengths.max().unwrap_or(0);
            Box::new(TimestampsAndWatermarks::new(
                settings.clone(),
                expr.as_deref().cloned(),
                *hold,
                longest,
                node.input_type,
            ))
        }
    }))
}

/// All that the keyed operator of `index` is built from, but its function's code and config. Two with
/// the same key can stand in for each other.
pub fn build_key(graphs: &Graphs, index: usize) -> Option<serde_json::Value> {
    let (Graphs { plan, stream, .. }, backend) = (graphs, &Backend::default());
    let (node, cx) =
        (&stream.nodes[index], BuildContext { graphs, node: index, subtask: 0, backend });
    // A join knows which of its inputs have ended or are idle, which new tasks would not tell it.
    if !node.kind.is_keyed() || matches!(node.kind, NodeKind::Join(_)) {
        return None;
    }
    // Expressions are compiled for the zone and the CSV cells of what comes before them.
    let is_upstream = |from: &usize| stream.downstream(*from).any(|to| to == index);
    let upstream = (0..index).filter(|_| node.kind.has_expressions()).filter(is_upstream);
    let steps = upstream.map(|from| &plan.steps[stream.nodes[from].step]);
    let steps =
        steps.map(|step| json!([step.operation.key(), step.operation.name(), step.event_time]));
    let step = &plan.steps[node.step];
    Some(json!({
        "step": [json!(step.operation), json!(step.ttl), json!(node.ttl.map(|ttl| ttl.clock))],
        "function": node.kind.function().map(|function| &function.info),
        "window": node.window,
        "input": node.input_type,
        "upstream": Vec::from_iter(steps),
        "csv": stream.any_source_before(index, |source| source.csv),
        "outputs": [cx.keeps_positions(), cx.feeds_event_time(), cx.late_is_read()],
        "dedupe": matches!(&node.kind, NodeKind::Dedupe(it) if it.clock == Clock::Event),
    }))
}
