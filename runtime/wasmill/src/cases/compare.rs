//! Whether rows are the expected ones, and if not, how they differ.

use std::time::{Duration, Instant};

use serde_json::Value as Json;
use similar::{Algorithm, ChangeTag};
use wasmill_abi::ValueType;

use super::row::{self, Row};
use crate::harness::parse_json;

const CONTEXT: usize = 3;
const MAX_LINES: usize = 60;
const LONGEST_LINE: usize = 400;

/// A list of rows to hold others against. Keys that a row leaves out are not compared.
pub struct Expected<'a> {
    pub rows: &'a [Row],
    /// The keys that such rows have, in the order to show them.
    pub names: &'a [&'a str],
    /// The type of their `value`.
    pub value_type: ValueType,
    pub any_order: bool,
}

impl Expected<'_> {
    /// The diff, unless `actual` is as expected.
    pub fn diff(&self, actual: &[Row]) -> Option<String> {
        let matches = |e: usize, a: usize| {
            self.rows[e].iter().all(|(name, want)| self.fits(name, want, actual[a].get(name)))
        };
        let (wanted, given) = (self.rows.len(), actual.len());
        if wanted == given && (0..wanted).all(|n| matches(n, n)) {
            return None;
        }
        let partners = pair_up(wanted, given, &matches);
        if self.any_order && wanted == given && partners.iter().all(Option::is_some) {
            return None;
        }
        let usual = [
            "key",
            "key_base64",
            "state",
            "value",
            "value_base64",
            "null",
            "error",
            "input",
            "clock",
            "tag",
        ];
        let is_named = |name: &str| self.rows.iter().any(|row| row.contains_key(name));
        let is_shown = |name: &&str| {
            self.rows.is_empty() && *name == "time" || usual.contains(name) || is_named(name)
        };
        let names: Vec<_> = self.names.iter().copied().filter(is_shown).collect();
        let mut actual: Vec<_> = actual.iter().map(|row| row::show(row, &names)).collect();
        let mut expected: Vec<_> = self.rows.iter().map(|row| row::show(row, self.names)).collect();
        // A row that was met is shown as it was met, so that it is no difference.
        for (a, e) in partners.iter().enumerate().filter_map(|(a, e)| Some((a, (*e)?))) {
            expected[e].clone_from(&actual[a]);
        }
        if self.any_order {
            expected.sort();
            actual.sort();
        }
        Some(lines(&expected, &actual))
    }

    fn fits(&self, name: &str, want: &Json, have: Option<&Json>) -> bool {
        let parse = |json: &Json| parse_json(json.as_str()?.as_bytes());
        let Some(have) = have else { return *want == false && name != "value" };
        let is_text = matches!(self.value_type, ValueType::Text | ValueType::Bytes);
        match (name, want.as_str()) {
            _ if is_same(want, have) => true,
            ("error", Some(part)) => have.as_str().is_some_and(|text| text.contains(part)),
            ("backtrace", Some(part)) => have
                .as_array()
                .into_iter()
                .flatten()
                .any(|line| line.as_str().is_some_and(|l| l.contains(part))),
            ("value", Some(_)) if !is_text => parse(want).is_some_and(|want| is_same(&want, have)),
            // A float that JSON could not hold to its last digit.
            ("value", None) if !is_text => {
                let rounded = have
                    .as_str()
                    .filter(|text| text.len() > 16)
                    .and_then(|text| text.parse::<f64>().ok());
                want.is_f64() && rounded.is_some_and(|have| is_same(want, &have.into()))
            }
            ("error", None) => *want == true,
            ("value" | "key" | "input", None) if want.is_i64() => {
                have.as_str() == Some(&want.to_string())
            }
            ("value" | "key" | "input", None) => {
                parse(have).is_some_and(|have| is_same(want, &have))
            }
            _ => false,
        }
    }
}

/// Equality in which 3 is 3.0, and floats may differ in their last digits.
pub fn is_same(a: &Json, b: &Json) -> bool {
    wasmill_engine::harness::is_same_json(a, b, 1e-15)
}

/// For each given row, the wanted one that it serves, in a largest matching.
fn pair_up(
    wanted: usize,
    given: usize,
    matches: &dyn Fn(usize, usize) -> bool,
) -> Vec<Option<usize>> {
    let mut partners = vec![None; given];
    for e in 0..wanted {
        assign(e, &mut partners, &mut vec![false; given], matches);
    }
    partners
}

/// Finds `e` a partner, if need be by moving another wanted row on.
fn assign(
    e: usize,
    partners: &mut [Option<usize>],
    tried: &mut [bool],
    matches: &dyn Fn(usize, usize) -> bool,
) -> bool {
    let free = (0..partners.len()).find(|a| partners[*a].is_none() && matches(e, *a));
    let found = free.or_else(|| {
        (0..partners.len()).find(|a| {
            let is_candidate = !tried[*a] && matches(e, *a);
            tried[*a] |= is_candidate;
            is_candidate
                && partners[*a].is_some_and(|other| assign(other, partners, tried, matches))
        })
    });
    found.inspect(|a| partners[*a] = Some(e)).is_some()
}

/// A diff of two lists of lines, with long stretches of equal ones left out.
pub fn lines(expected: &[String], actual: &[String]) -> String {
    let soon = Instant::now() + Duration::from_secs(1);
    let ops = similar::capture_diff_slices_deadline(Algorithm::Myers, expected, actual, Some(soon));
    let mut shown = Vec::new();
    for group in similar::group_diff_ops(ops, CONTEXT) {
        shown.extend(group.first().filter(|op| op.new_range().start > 0).map(|_| "  …".to_owned()));
        for change in group.iter().flat_map(|op| op.iter_changes(expected, actual)) {
            let (sign, line) = match change.tag() {
                ChangeTag::Equal => (' ', change.value()),
                ChangeTag::Delete => ('-', change.value()),
                ChangeTag::Insert => ('+', change.value()),
            };
            let more = if line.chars().count() > LONGEST_LINE { "…" } else { "" };
            shown.push(format!("{sign} {line:.LONGEST_LINE$}{more}"));
        }
    }
    if let Some(more) = shown.len().checked_sub(MAX_LINES).filter(|more| *more > 0) {
        shown.truncate(MAX_LINES);
        shown.push(format!("  … and {more} more lines"));
    }
    format!("- expected ({}), + actual ({}):\n{}", expected.len(), actual.len(), shown.join("\n"))
}
