//! The nodes of a keyed step.

use wasmill_abi::{Clock, Kind, ValueType};

use super::{NodeOutput, StepTranslator, Times};
use crate::graph::rules::Checked;
use crate::graph::{Dedupe, KeyUse, NodeKind, Output};
use crate::plan::{Builtin, KeyBy, KeyedFunction, PlanError, Shape, Window};
use crate::state::Ttl;
use crate::time::{MAX_DURATION, millis};

impl StepTranslator<'_> {
    /// The step's `ttl`, by the clock of the stream that it reads.
    pub(super) fn ttl(&self, window: Option<&Window>, times: Times) -> Checked<Option<Ttl>> {
        let Some(ttl) = self.step.ttl else { return Ok(None) };
        if window.is_some_and(|window| window.clock.is_some()) {
            let error =
                PlanError::new("ttl", "a window of time ends its state, and takes no `ttl`");
            return Err(error.help("leave out `ttl` or `window`"));
        } else if ttl.as_millis() == 0 || ttl > MAX_DURATION {
            return Err(PlanError::new("ttl", "`ttl` must be from 1ms to 1000 years"));
        }
        let clock = if times.event_time { Clock::Event } else { Clock::Processing };
        Ok(Some(Ttl { millis: millis(ttl), clock }))
    }

    pub(super) fn keyed(
        &mut self,
        key_by: &KeyBy,
        function: &KeyedFunction,
        mut window: Option<Window>,
        times: Times,
    ) -> Checked<NodeOutput> {
        let mut ttl = self.ttl(window.as_ref(), times)?;
        let purpose = match function {
            KeyedFunction::Join(_) => self.check_join_inputs().map(|()| Some(KeyUse::Match))?,
            KeyedFunction::Process(_) => None,
            _ if matches!(key_by, KeyBy::Each(_)) => {
                let error = PlanError::new("key_by", "it has a list of keys");
                return Err(
                    error.help("only a `join` and a `process` step take one for each input")
                );
            }
            KeyedFunction::Statistics(_) | KeyedFunction::Top(..) => Some(KeyUse::Show),
            KeyedFunction::Dedupe(_) => Some(KeyUse::Group),
            _ => None,
        };
        let mut keys = self.select_keys(key_by, purpose)?;
        if self.follows_changes() {
            self.precede(1..2, "route", &NodeKind::RouteChanges);
        }
        let windowed = window.is_some();
        let in_sessions = matches!(window, Some(Window { shape: Shape::Session { .. }, .. }));
        let (kind, output) = match function {
            KeyedFunction::Statistics(members) => {
                (self.statistics(members, keys.remove(0), times)?, ValueType::Json)
            }
            KeyedFunction::Top(count, order_by) => {
                (self.top(*count, order_by, keys.remove(0), times)?, ValueType::Json)
            }
            KeyedFunction::Dedupe(span) if windowed || ttl.is_some() || millis(*span) == 0 => {
                let message = "`dedupe` takes a time of at least 1ms, and no `window` or `ttl`";
                return Err(PlanError::new("dedupe", message));
            }
            KeyedFunction::Dedupe(span) => {
                let clock = if times.event_time { Clock::Event } else { Clock::Processing };
                let dedupe =
                    Dedupe { millis: millis(*span), clock, allows_late: times.allows_late };
                (NodeKind::Dedupe(dedupe), self.input_type())
            }
            KeyedFunction::Join(join) => {
                let ttl = ttl.take().map(|ttl| ttl.millis);
                (NodeKind::Join(self.join(*join, &keys, window.as_ref(), ttl)?), ValueType::Json)
            }
            KeyedFunction::Builtin(builtin, field) => (
                NodeKind::Builtin(*builtin, field.clone()),
                self.builtin_output(*builtin, field.is_some())?,
            ),
            KeyedFunction::Reduce(name) => {
                let function = self.function("reduce", name, Kind::Reduce)?;
                (NodeKind::Fold(function.clone()), function.info.output)
            }
            KeyedFunction::Aggregate(name) => {
                let function = self.function("aggregate", name, Kind::Aggregate)?;
                if in_sessions && !function.info.merge {
                    return Err(PlanError::new(
                        "aggregate",
                        format!("sessions merge, and `{name}` has no `merge`"),
                    ));
                }
                let accumulator = function.info.state.unwrap_or(ValueType::Bytes);
                let output = if function.info.states.is_empty() {
                    accumulator
                } else {
                    function.info.output
                };
                (NodeKind::Fold(function), output)
            }
            KeyedFunction::Process(_) if windowed => {
                let error = PlanError::new("window", "a `process` step takes no window");
                return Err(error.help("use `aggregate`, or set timers in the function"));
            }
            KeyedFunction::Process(name) => {
                let function = self.function("process", name, Kind::Process)?;
                (NodeKind::Process(function.clone()), function.info.output)
            }
        };
        let has_named_states = kind.function().is_some_and(|it| !it.info.states.is_empty());
        if has_named_states && self.step.combine == Some(true) {
            return Err(PlanError::new(
                "combine",
                "an aggregate with named states cannot be combined",
            ));
        }
        let combines =
            |window: &&Window| self.plan.combines(self.step, &kind, self.input_type(), window);
        if let Some(window) = window.as_ref().filter(combines) {
            let combiner = NodeKind::Combine(Box::new(kind.clone()), window.clone());
            self.precede(0..self.inputs.len(), "combine", &combiner);
        }
        if let Some(window) = &mut window {
            window.has_slices = self.plan.slices(self.step, &kind, self.input_type(), window);
        }
        let mut port = self.main_node(kind.clone(), Some(output), window)?;
        self.graph.nodes[port.node].ttl = ttl;
        if self.graph.nodes[port.node].has_late() {
            let late = NodeOutput { output: Output::Late, value_type: self.input_type(), ..port };
            self.sides.push(("late".to_owned(), late));
        }
        if let Some(function) = kind.function() {
            if function.info.kind == Kind::Aggregate && !has_named_states {
                port = self.helper_node(
                    port,
                    "result",
                    NodeKind::Result(function.clone()),
                    function.info.output,
                );
            }
            self.name_outputs(port.node, function);
        }
        Ok(port)
    }

    pub(super) fn builtin_output(&self, builtin: Builtin, has_field: bool) -> Checked<ValueType> {
        if has_field {
            self.check_reads("field", "`field`", ValueType::Json)?;
        }
        match (builtin, self.input_type()) {
            (Builtin::Count, _) => Ok(ValueType::I64),
            (_, ValueType::Text | ValueType::Json) => Ok(ValueType::Json),
            (_, ValueType::Bytes) => Err(PlanError::new(
                "reduce",
                format!("`{builtin}` needs numbers of one type, and its input is bytes or a mix"),
            )),
            (_, number) => Ok(number),
        }
    }
}
