//! Makes random expressions from the rules in `grammar.txt`.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::pick;

/// An expression or a rule for one, as each engine spells it.
#[derive(Clone, Copy)]
pub struct Spelling<T> {
    pub ours: T,
    pub duckdb: T,
}

pub type Rule = Spelling<&'static str>;

pub struct Grammar(BTreeMap<&'static str, Vec<Rule>>);

impl Grammar {
    pub fn load() -> Self {
        let (mut rules, mut symbol) = (BTreeMap::<_, Vec<_>>::new(), "");
        let lines = include_str!("grammar.txt").lines();
        for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
            if let Some(name) = line.strip_prefix('[') {
                symbol = name.trim_end_matches(']');
                continue;
            }
            for rule in line.split(" ; ") {
                let (ours, duckdb) = rule.split_once(" => ").unwrap_or((rule, rule));
                rules.entry(symbol).or_default().push(Rule { ours, duckdb });
            }
        }
        Grammar(rules)
    }

    pub fn rules(&self, symbol: &str) -> &[Rule] {
        self.0.get(symbol).unwrap_or_else(|| panic!("the grammar has no `{symbol}`"))
    }

    /// A `symbol` with about `depth` levels of operators.
    pub fn generate(&self, rng: &mut Rng, symbol: &str, depth: u32) -> Spelling<String> {
        let rules = self.rules(symbol);
        // The first rule of a recursive symbol is its way out.
        let is_recursive = rules[0].ours.ends_with("leaf}");
        let rule = if is_recursive && (depth == 0 || rng.u8(..4) == 0) {
            rules[0]
        } else {
            pick(rng, rules)
        };
        self.expand(rng, rule, if is_recursive { depth.saturating_sub(1) } else { depth })
    }

    /// Fills in each `{symbol}` of `rule`.
    pub fn expand(&self, rng: &mut Rng, rule: Rule, depth: u32) -> Spelling<String> {
        let mut pieces = rule.ours.split('{');
        let (mut ours, mut operands) = (pieces.next().unwrap().to_owned(), Vec::new());
        let mut alike = ours.clone();
        for piece in pieces {
            let (symbol, rest) = piece.split_once('}').unwrap();
            let operand = self.generate(rng, symbol, depth);
            ours += &(operand.ours + rest);
            alike += &format!("{}{rest}", operand.duckdb);
            operands.push(operand.duckdb);
        }
        let numbered = (1..).zip(&operands);
        let fill =
            |sql: String, (n, operand): (u32, &String)| sql.replace(&format!("${n}"), operand);
        let is_alike = rule.ours == rule.duckdb;
        Spelling {
            ours,
            duckdb: if is_alike { alike } else { numbered.fold(rule.duckdb.into(), fill) },
        }
    }
}
