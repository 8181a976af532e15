//! What named aggregates and `top` run.

use wasmill_abi::ValueType;

use super::expressions::StepCompiler;
use super::keys::Key;
use super::{StepTranslator, Times};
use crate::expr::Compiler;
use crate::graph::rules::Checked;
use crate::graph::{NodeKind, Statistics, Top};
use crate::plan::PlanError;

const MAX_TOP: usize = 10_000;
const MAX_MEMBERS: usize = 1000;

impl StepTranslator<'_> {
    pub(super) fn statistics(
        &mut self,
        members: &[(String, String)],
        key: Key,
        times: Times,
    ) -> Checked<NodeKind> {
        if !(1..=MAX_MEMBERS).contains(&members.len()) {
            let message = format!("`aggregate` must have from 1 to {MAX_MEMBERS} members");
            return Err(PlanError::new("aggregate", message)
                .help("write `aggregate = { hits = \"count(*)\" }`"));
        }
        let names = key.names.iter().flatten().chain(members.iter().map(|(name, _)| name));
        let names: Vec<_> = names.collect();
        if let Some(twice) = (1..names.len()).find(|n| names[..*n].contains(&names[*n])) {
            let message = format!("two members of its result are called `{}`", names[twice]);
            return Err(PlanError::new("aggregate", message)
                .help("rename one; in `key_by = { expr = \"...\" }` that is done with `AS`"));
        }
        let mut compiled = self.input_compiler("aggregate", times)?;
        let mut member = |(name, text): &(String, String)| {
            Ok((name.clone(), compiled.run(text, Compiler::over_aggregates)?))
        };
        let members = members.iter().map(&mut member).collect::<Checked<_>>()?;
        let aggregates = compiled.compiler.aggregates.clone();
        let (key_names, is_key_array) = (key.names.clone(), key.is_array);
        self.prepare_operands(&compiled, key)?;
        let statistics = Statistics { key_names, is_key_array, aggregates, members };
        Ok(NodeKind::Statistics(compiled.program(statistics)))
    }

    pub(super) fn top(
        &mut self,
        count: usize,
        order_by: &str,
        key: Key,
        times: Times,
    ) -> Checked<NodeKind> {
        if !(1..=MAX_TOP).contains(&count) {
            return Err(PlanError::new("top", format!("`top` must be from 1 to {MAX_TOP}")));
        }
        self.check_reads("top", "`top`", ValueType::Json).map_err(|error| {
            error.help("make objects first, as with `select = \"record_key() AS key, record_value() AS value\"`")
        })?;
        let mut compiled = self.input_compiler("order_by", times)?;
        let order = compiled.run(order_by, Compiler::order)?;
        self.prepare_operands(&compiled, key)?;
        Ok(NodeKind::Top(compiled.program(Top { count, order })))
    }

    /// The calls and the check of names come before the shuffle, where no record has been combined.
    fn prepare_operands(&mut self, compiled: &StepCompiler, key: Key) -> Checked {
        let mut fields = compiled.fields();
        fields.retain(|field| !key.fields.contains(field));
        self.check_names(&key.nodes, [key.fields, fields].concat());
        for call in self.calls(compiled)? {
            self.precede(0..self.inputs.len(), "call", &call);
        }
        Ok(())
    }
}
