//! The nodes of a lookup.

use wasmill_abi::ValueType;

use super::{NodeOutput, StepTranslator, Times};
use crate::expr::Compiler;
use crate::graph::rules::Checked;
use crate::graph::{LookupCode, NodeKind, Program};
use crate::plan::{LookupSpec, PlanError};

impl StepTranslator<'_> {
    /// Returns the first node and the last.
    pub(super) fn lookup(&mut self, spec: &LookupSpec, times: Times) -> Checked<[NodeOutput; 2]> {
        self.check_reads("lookup", "a lookup", ValueType::Json)?;
        if spec.member.is_empty() {
            return Err(PlanError::new("as", "`as` must name a member"));
        } else if !(1..=LookupSpec::MAX_CONCURRENCY).contains(&spec.concurrency) {
            let why = format!("`concurrency` must be from 1 to {}", LookupSpec::MAX_CONCURRENCY);
            return Err(PlanError::new("concurrency", why));
        }
        let mut compiler = self.input_compiler("as", times)?.compiler;
        let code = compiler.all_but(&spec.member);
        let other_members = Program { reader: compiler.reader, code };

        let mut compiled = self.input_compiler("args", times)?;
        let args = spec.args.iter().map(|text| compiled.run(text, Compiler::expression));
        let args = args.collect::<Checked<_>>()?;
        let code = LookupCode { spec: spec.clone(), args, other_members };
        self.evaluating_nodes(&compiled, NodeKind::Lookup(compiled.program(code)))
    }
}
