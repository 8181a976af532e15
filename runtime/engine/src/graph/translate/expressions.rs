//! The nodes for a step's expressions: one for each call of a module, and then the one that uses them.

use std::sync::Arc;

use wasmill_abi::{Kind, ValueType};

use super::{NodeOutput, StepTranslator, Stream, Times};
use crate::expr::{Compiler, Expr, Mistake, Scope};
use crate::graph::rules::{self, Checked, resolve};
use crate::graph::{Calculation, CallSite, NodeKind, Program};
use crate::plan::PlanError;
use crate::value::Field;

/// Compiles the texts that one operator evaluates.
pub(super) struct StepCompiler {
    pub compiler: Compiler,
    /// The job file's key that they stand under.
    pub key: &'static str,
}

impl StepCompiler {
    pub fn run<T>(
        &mut self,
        text: &str,
        compile: impl FnOnce(&mut Compiler, &str) -> Result<T, Box<Mistake>>,
    ) -> Checked<T> {
        let compiled = compile(&mut self.compiler, text).map_err(|mistake| {
            let Mistake { at, message, help } = *mistake;
            let error = PlanError::new(self.key, message).at(text, at);
            Box::new(PlanError { help, ..*error })
        })?;
        let input = self.compiler.reader.scope.input;
        match self.fields().first() {
            Some(field) if !input.readable_as(ValueType::Json) => {
                let message = format!("the name {field} needs json, and the values are {input}");
                Err(PlanError::new(self.key, message).help("`record_value()` is the whole value"))
            }
            _ => Ok(compiled),
        }
    }

    pub fn fields(&self) -> Vec<Field> {
        self.compiler.reader.fields().cloned().collect()
    }

    pub fn program<T>(&self, code: T) -> Arc<Program<T>> {
        Arc::new(Program { reader: self.compiler.reader.clone(), code })
    }
}

impl StepTranslator<'_> {
    /// For expressions on values of the type `input`, in a stream with these `times`.
    pub(super) fn compiler(
        &self,
        key: &'static str,
        input: ValueType,
        times: Times,
        csv: Vec<String>,
    ) -> Checked<StepCompiler> {
        let zone = rules::zone(key, self.zone_name(times.zone))?;
        let (max_len, has_event_time) = (self.plan.max_record, times.event_time);
        let compiler = Compiler::new(Scope { input, zone, max_len, has_event_time, csv });
        Ok(StepCompiler { compiler, key })
    }

    /// For expressions on the records of all inputs.
    pub(super) fn input_compiler(&self, key: &'static str, times: Times) -> Checked<StepCompiler> {
        let input = self.input_type();
        if self.inputs.iter().any(|it| it.ports[0].value_type != input) && input == ValueType::Bytes
        {
            let error = PlanError::new("input", "its inputs differ in type");
            return Err(error.help("put a `select` behind each that is not text or json"));
        }
        self.compiler(key, input, times, self.input_csv())
    }

    pub(super) fn input_csv(&self) -> Vec<String> {
        self.inputs.iter().flat_map(|input: &Stream| input.csv.clone()).collect()
    }

    /// The nodes that make the calls which `compiled` has met, in order.
    pub(super) fn calls(&self, compiled: &StepCompiler) -> Checked<Vec<NodeKind>> {
        let calls = compiled.compiler.calls.iter().enumerate();
        let node = |(number, call): (usize, &crate::expr::ModuleCall)| {
            let place = |error: Box<PlanError>| error.at(&call.source.0, call.source.1.clone());
            let function = resolve(self.modules, compiled.key, &call.function, Kind::FlatMap);
            let root = call.root.clone().expect("every expression is compiled as a root");
            Ok(NodeKind::Call(
                function.map_err(place)?,
                compiled.program(CallSite { number, root }),
            ))
        };
        calls.map(node).collect()
    }

    /// The nodes of a `filter` or a `select`. Returns the first and the last.
    pub(super) fn calculate(
        &mut self,
        text: &str,
        times: Times,
        compile: impl FnOnce(&mut Compiler, &str) -> Result<Calculation, Box<Mistake>>,
    ) -> Checked<[NodeOutput; 2]> {
        let mut compiled = self.input_compiler(self.step.operation.key(), times)?;
        let calculation = compiled.run(text, compile)?;
        self.evaluating_nodes(&compiled, NodeKind::Calculate(compiled.program(calculation)))
    }

    /// The node `last`, behind those of the calls in its expressions. Returns the first and the last.
    pub(super) fn evaluating_nodes(
        &mut self,
        compiled: &StepCompiler,
        last: NodeKind,
    ) -> Checked<[NodeOutput; 2]> {
        let mut kinds = self.calls(compiled)?;
        kinds.push(last);
        let (input, mut ports) = (self.input_type(), Vec::new());
        for kind in kinds {
            let (role, output) = match &kind {
                NodeKind::Calculate(it) if matches!(it.code, Calculation::Select(_)) => {
                    ("select", ValueType::Json)
                }
                NodeKind::Calculate(_) => ("filter", input),
                NodeKind::Lookup(_) => ("lookup", ValueType::Json),
                _ => ("call", input),
            };
            let port = match ports.last() {
                Some(last) => self.helper_node(*last, role, kind, output),
                None => self.main_node(kind, Some(output), None)?,
            };
            ports.push(port);
        }
        self.check_names(&[ports[0].node], compiled.fields());
        Ok([ports[0], ports[ports.len() - 1]])
    }

    /// Puts the calls of an `event_time`'s expression behind `port`.
    pub(super) fn time_expression(
        &mut self,
        port: &mut NodeOutput,
        text: &str,
        times: Times,
        csv: Vec<String>,
    ) -> Checked<Arc<Program<Expr>>> {
        let mut compiled = self.compiler("event_time", port.value_type, times, csv)?;
        let expr = compiled.run(text, Compiler::expression)?;
        for call in self.calls(&compiled)? {
            *port = self.helper_node(*port, "call", call, port.value_type);
        }
        Ok(compiled.program(expr))
    }

    /// Has `nodes` find out together whether their first records have these `fields`.
    pub(super) fn check_names(&mut self, nodes: &[usize], fields: Vec<Field>) {
        for node in nodes.iter().filter(|_| !fields.is_empty()) {
            self.graph.nodes[*node].names = Some((nodes[0], fields.clone()));
        }
    }
}
