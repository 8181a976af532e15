//! The nodes of a keyed step.

use wasmill_abi::{Clock, Kind, ValueType};

use super::{NodeOutput, StepTranslator, Times};
use crate::graph::rules::Checked;
use crate::graph::{NodeKind, Output};
use crate::plan::{Builtin, KeyBy, KeyedFunction, PlanError, Shape, Window};
use crate::state::Ttl;
use crate::time::{MAX_DURATION, millis};

impl StepTranslator<'_> {
    /// Puts a key selector behind each input, since the shuffle needs the key.
    pub(super) fn select_keys(&mut self, key_by: &KeyBy) -> Checked {
        let kind = match key_by {
            KeyBy::Key => return Ok(()),
            KeyBy::Function(name) => {
                NodeKind::KeyFunction(self.function("key_by", name, Kind::FlatMap)?)
            }
            KeyBy::Fields(fields) if fields.is_empty() => {
                return Err(PlanError::new("key_by", "`fields` is empty"));
            }
            KeyBy::Constant(_) => NodeKind::KeySelector(key_by.clone()),
            KeyBy::Field(_) | KeyBy::Fields(_) => {
                self.check_reads("key_by", "a key from a field", ValueType::Json)?;
                NodeKind::KeySelector(key_by.clone())
            }
        };
        self.precede("key_by", &kind);
        Ok(())
    }

    /// Puts a node of `kind` behind each input, in its chain.
    pub(super) fn precede(&mut self, role: &str, kind: &NodeKind) {
        let mut inputs = std::mem::take(&mut self.inputs);
        for port in inputs.iter_mut().flat_map(|input| &mut input.ports) {
            *port = self.helper_node(*port, role, kind.clone(), port.value_type);
        }
        self.inputs = inputs;
    }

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
        function: &KeyedFunction,
        window: Option<Window>,
        ttl: Option<Ttl>,
    ) -> Checked<NodeOutput> {
        let windowed = window.is_some();
        let in_sessions = matches!(window, Some(Window { shape: Shape::Session { .. }, .. }));
        let (kind, output) = match function {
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
            self.precede("combine", &NodeKind::Combine(Box::new(kind.clone()), window.clone()));
        }
        let mut port = self.main_node(kind.clone(), Some(output), window)?;
        self.graph.nodes[port.node].ttl = ttl;
        if windowed {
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
