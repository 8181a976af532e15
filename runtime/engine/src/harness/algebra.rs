//! Tries a function that claims to be associative on a test's own values, in other groupings and
//! orders. A job relies on the claim when it folds a key's records apart and then together.

use std::collections::BTreeMap;

use serde_json::Value;
use wasmill_abi::{Frame, Frames, Kind, Op, Parts, Tag, ValueType};
use wasmill_sandbox::Function;

use super::stage::context;
use super::{Harness, records};
use crate::Result;
use crate::graph::NodeKind;
use crate::operator::call_alone;
use crate::value::{as_text, eight_bytes};

const MAX_KEYS: usize = 4;
const MAX_VALUES: usize = 6;
/// Sums of floats round differently in each order, and nobody means that by the claim.
const ROUNDING: f64 = 1e-9;

/// A way to fold records: each group on its own, and then the groups' results from the left.
type Grouping<'a> = Vec<Vec<Frame<'a>>>;

impl Harness {
    /// A counterexample, if the records so far give one.
    pub fn refute_associativity(&self) -> Result<Option<String>> {
        let graphs = self.graphs();
        for stage in &self.stages {
            let (Some(folded), NodeKind::Fold(function)) =
                (&stage.folded, &graphs.stream.nodes[stage.node].kind)
            else {
                continue;
            };
            let mut trial = Trial(context(graphs, stage.node).open(function)?);
            if let Some(found) = samples(folded).iter().find_map(|values| trial.refute(values)) {
                let (module, name) = (&function.module, &function.info.name);
                return Ok(Some(format!("`{module}.{name}` is marked associative, but {found}")));
            }
        }
        Ok(None)
    }
}

/// A few records of a few keys. It takes three to show a grouping, so a short list is filled up.
fn samples(folded: &[u8]) -> Vec<Vec<Frame<'_>>> {
    let mut by_key = BTreeMap::<_, Vec<_>>::new();
    for record in records(folded).filter(|record| record.key().is_some()) {
        by_key.entry(record.key()).or_default().push(record);
    }
    let mut lists: Vec<_> = by_key.into_values().collect();
    lists.sort_by_key(|list| std::cmp::Reverse(list.len()));
    lists.truncate(MAX_KEYS);
    for list in &mut lists {
        list.truncate(MAX_VALUES);
        let missing = 3_usize.saturating_sub(list.len());
        let last_first: Vec<_> = records(folded).collect();
        list.extend(last_first.into_iter().rev().cycle().take(missing));
    }
    lists
}

struct Trial(Function);

impl Trial {
    fn refute(&mut self, values: &[Frame<'_>]) -> Option<String> {
        let key = values.first()?.key()?;
        let straight = vec![values.to_vec()];
        let expected = self.outcome(key, &straight)?;
        let mut others: Vec<Grouping<'_>> = vec![vec![values.iter().copied().rev().collect()]];
        for at in 1..values.len() {
            let (left, right) = values.split_at(at);
            others.push(vec![[right, left].concat()]);
            if self.0.info().kind == Kind::Reduce || self.0.info().merge {
                others.push(vec![left.to_vec(), right.to_vec()]);
            }
        }
        let output = self.0.info().output;
        others.iter().find_map(|other| {
            // A record may fail in one order and not in another, as when a sum overflows.
            let found = self.outcome(key, other)?;
            let same = expected.len() == found.len()
                && expected.iter().zip(&found).all(|(a, b)| is_same(output, a, b));
            let gives = |grouping, outcome: &[Vec<u8>]| {
                let results: Vec<_> = outcome.iter().map(|value| show(output, value)).collect();
                format!("\n  {} gives {}", self.spell(grouping), results.join(", "))
            };
            (!same).then(|| {
                let changed = if other.len() > 1 { "grouping" } else { "order" };
                let (first, second) = (gives(&straight, &expected), gives(other, &found));
                format!("the {changed} of its values changes its result:{first}{second}")
            })
        })
    }

    /// The values that the step would emit, unless a call fails.
    fn outcome(&mut self, key: &[u8], grouping: &Grouping<'_>) -> Option<Vec<Vec<u8>>> {
        let mut total: Option<Vec<u8>> = None;
        for group in grouping {
            let part = self.fold(key, None, group.iter().map(|record| Parts::from(*record)))?;
            total = Some(match &total {
                Some(total) => self.fold(key, Some(total), [Parts::new(Tag::MERGE, &part)])?,
                None => part,
            });
        }
        if self.0.info().kind == Kind::Reduce {
            return Some(vec![total?]);
        }
        let mut frames = Vec::new();
        Parts::record(&total?).with_key(key).write(&mut frames);
        let reply = call_alone(&mut self.0, Op::Result, &frames).ok()?;
        Some(records(&reply).map(|record| record.value().unwrap_or_default().to_vec()).collect())
    }

    fn fold<'a>(
        &mut self,
        key: &'a [u8],
        state: Option<&[u8]>,
        events: impl IntoIterator<Item = Parts<'a>>,
    ) -> Option<Vec<u8>> {
        let mut frames = Vec::new();
        Parts { value: state, ..Parts::new(Tag::STATE, &[]).with_key(key) }.write(&mut frames);
        events.into_iter().for_each(|event| event.with_key(key).write(&mut frames));
        let reply = call_alone(&mut self.0, Op::Apply, &frames).ok()?;
        Frames::new(&reply).last()?.value().map(Vec::from)
    }

    fn spell(&self, grouping: &Grouping<'_>) -> String {
        let group = |group: &Vec<Frame<'_>>| {
            let value = |record: &Frame<'_>| {
                record.value().map_or("null".into(), |value| show(self.0.info().input, value))
            };
            format!("({})", group.iter().map(value).collect::<Vec<_>>().join(", "))
        };
        grouping.iter().map(group).collect::<Vec<_>>().join(" with ")
    }
}

fn show(value_type: ValueType, value: &[u8]) -> String {
    let text = String::from_utf8_lossy(&as_text(value_type, value)).into_owned();
    format!("{:.200}", wasmill_sandbox::escape_controls(&text))
}

fn is_same(value_type: ValueType, a: &[u8], b: &[u8]) -> bool {
    let json = |bytes| serde_json::from_slice(bytes).unwrap_or(Value::Null);
    let float = |bytes| f64::from_le_bytes(eight_bytes(bytes));
    match value_type {
        _ if a == b => true,
        ValueType::F64 => is_close(float(a), float(b), ROUNDING),
        ValueType::Json => is_same_json(&json(a), &json(b), ROUNDING),
        _ => false,
    }
}

fn is_close(a: f64, b: f64, tolerance: f64) -> bool {
    a == b || (a - b).abs() < tolerance * a.abs().max(b.abs())
}

/// Equality in which 3 is 3.0, and floats may differ by the share `tolerance`.
pub fn is_same_json(a: &Value, b: &Value, tolerance: f64) -> bool {
    match (a, b) {
        (Value::Number(x), Value::Number(y)) if x.is_f64() || y.is_f64() => {
            x.as_f64().zip(y.as_f64()).is_some_and(|(x, y)| is_close(x, y, tolerance))
        }
        (Value::Array(x), Value::Array(y)) => {
            x.len() == y.len() && x.iter().zip(y).all(|(x, y)| is_same_json(x, y, tolerance))
        }
        (Value::Object(x), Value::Object(y)) => {
            x.len() == y.len()
                && x.iter()
                    .all(|(name, x)| y.get(name).is_some_and(|y| is_same_json(x, y, tolerance)))
        }
        _ => a == b,
    }
}
