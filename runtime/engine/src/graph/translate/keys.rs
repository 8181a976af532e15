//! The nodes that give a keyed step's inputs their keys, ahead of the shuffle.

use std::ops::Range;

use wasmill_abi::{Kind, ValueType};

use super::StepTranslator;
use crate::expr::{Compiler, Expr, Item, Value};
use crate::graph::rules::{Checked, resolve};
use crate::graph::{Calculation, KeyUse, NodeKind};
use crate::plan::{KeyBy, PlanError};
use crate::value::Field;

/// What became of a `key_by`.
#[derive(Default)]
pub(super) struct Key {
    /// The name of each part, where an expression makes the key.
    pub names: Vec<Option<String>>,
    pub is_array: bool,
    /// The members that it reads, where no sample of the keyed node looks for them.
    pub fields: Vec<Field>,
    /// The first node behind each port of its inputs.
    pub nodes: Vec<usize>,
}

impl StepTranslator<'_> {
    /// One key for all inputs, or one for each. With a `purpose`, an expression makes it in any case.
    pub(super) fn select_keys(
        &mut self,
        key_by: &KeyBy,
        purpose: Option<KeyUse>,
    ) -> Checked<Vec<Key>> {
        let inputs = self.inputs.len();
        match key_by {
            KeyBy::Each(keys) if keys.len() != inputs => {
                let message = format!("it has {inputs} inputs, and {} keys", keys.len());
                Err(PlanError::new("key_by", message).help("give one for each, in their order"))
            }
            KeyBy::Each(keys) => {
                let purpose = purpose.or(Some(KeyUse::Group));
                (0..inputs).map(|n| self.select_key(n..n + 1, &keys[n], purpose)).collect()
            }
            _ if purpose == Some(KeyUse::Match) => {
                (0..inputs).map(|n| self.select_key(n..n + 1, key_by, purpose)).collect()
            }
            _ => Ok(vec![self.select_key(0..inputs, key_by, purpose)?]),
        }
    }

    fn select_key(
        &mut self,
        inputs: Range<usize>,
        key_by: &KeyBy,
        purpose: Option<KeyUse>,
    ) -> Checked<Key> {
        let kind = match key_by {
            KeyBy::Each(_) => return Err(PlanError::new("key_by", "a list of keys has a list")),
            KeyBy::Fields(fields) if fields.is_empty() => {
                return Err(PlanError::new("key_by", "`fields` is empty"));
            }
            KeyBy::Key if purpose != Some(KeyUse::Show) => return Ok(Key::default()),
            KeyBy::Function(name) => {
                let function = resolve(self.modules, "key_by", name, Kind::FlatMap)?;
                let reader = format!("`{name}`");
                self.check_inputs(inputs.clone(), "key_by", &reader, function.info.input)?;
                Some(NodeKind::KeyFunction(function))
            }
            KeyBy::Field(_) | KeyBy::Fields(_) => {
                self.check_inputs(inputs.clone(), "key_by", "a key from a field", ValueType::Json)?;
                purpose.is_none().then(|| NodeKind::KeySelector(key_by.clone()))
            }
            KeyBy::Constant(_) if purpose.is_none() => Some(NodeKind::KeySelector(key_by.clone())),
            KeyBy::Key | KeyBy::Constant(_) | KeyBy::Expr(_) => None,
        };
        if let Some(kind) = kind {
            return Ok(Key { nodes: self.precede(inputs, "key_by", &kind), ..Key::default() });
        }
        let (mut key, purpose) = (Key::default(), purpose.unwrap_or(KeyUse::Group));
        for index in inputs {
            let input = &self.inputs[index];
            let (value_type, csv) = (input.ports[0].value_type, input.csv.clone());
            let mut compiled = self.compiler("key_by", value_type, input.times, csv)?;
            let mut field = |name: &String| compiled.compiler.field(Field::new(name));
            let items = match key_by {
                KeyBy::Field(name) => vec![field(name)],
                KeyBy::Fields(names) => names.iter().map(field).collect(),
                KeyBy::Expr(text) => compiled.run(text, Compiler::items)?,
                KeyBy::Constant(text) => {
                    vec![Item { name: None, expr: Expr::Constant(Value::from(text.clone())) }]
                }
                _ => Vec::new(),
            };
            key.names = items.iter().map(|item| item.name.clone()).collect();
            key.is_array =
                items.len() > 1 || (purpose != KeyUse::Match && matches!(key_by, KeyBy::Fields(_)));
            key.fields = compiled.fields();
            let mut kinds = self.calls(&compiled)?;
            let calculation = Calculation::Key { items, is_array: key.is_array, purpose };
            kinds.push(NodeKind::Calculate(compiled.program(calculation)));
            for (position, kind) in kinds.iter().enumerate() {
                let role = if position + 1 == kinds.len() { "key_by" } else { "call" };
                let nodes = self.precede(index..index + 1, role, kind);
                key.nodes.extend(nodes.into_iter().filter(|_| position == 0));
            }
        }
        self.check_names(&key.nodes, key.fields.clone());
        Ok(key)
    }

    /// Puts a node of `kind` behind each of these inputs, in its chain. Returns the new nodes.
    pub(super) fn precede(
        &mut self,
        which: Range<usize>,
        role: &str,
        kind: &NodeKind,
    ) -> Vec<usize> {
        let (mut inputs, first) = (std::mem::take(&mut self.inputs), self.graph.nodes.len());
        for port in inputs[which].iter_mut().flat_map(|input| &mut input.ports) {
            *port = self.helper_node(*port, role, kind.clone(), port.value_type);
        }
        self.inputs = inputs;
        (first..self.graph.nodes.len()).collect()
    }
}
