//! JSON values whose numbers keep all their digits, which `serde_json::Value` would round.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

/// Far above the rounding of a few operations, and far below any mistake.
const RELATIVE_ERROR: f64 = 1e-12;

#[derive(Clone, Debug, PartialEq, PartialOrd)]
pub enum Cell {
    Null,
    Bool(bool),
    /// With no zeros at the end of its fraction.
    Exact(String),
    /// A number that was written with an exponent.
    Float(f64),
    Text(String),
    Array(Vec<Cell>),
    Object(BTreeMap<String, Cell>),
}

impl Cell {
    pub fn parse(json: &str) -> Cell {
        match json.as_bytes()[0] {
            b'n' => Cell::Null,
            b't' | b'f' => Cell::Bool(json == "true"),
            b'"' => Cell::Text(serde_json::from_str(json).expect(json)),
            b'[' => {
                let items: Vec<&RawValue> = serde_json::from_str(json).expect(json);
                Cell::Array(items.iter().map(|item| Cell::parse(item.get())).collect())
            }
            b'{' => {
                let members: BTreeMap<String, &RawValue> = serde_json::from_str(json).expect(json);
                let parse = |(name, value): (String, &RawValue)| (name, Cell::parse(value.get()));
                Cell::Object(members.into_iter().map(parse).collect())
            }
            _ if json.contains('e') => Cell::Float(json.parse().expect(json)),
            _ if json.contains('.') => {
                Cell::Exact(json.trim_end_matches('0').trim_end_matches('.').into())
            }
            _ => Cell::Exact(json.into()),
        }
    }

    /// The member at a path such as `value.orders.id`. All members of null are null.
    pub fn at(&self, path: &str) -> Option<&Cell> {
        path.split('.').try_fold(self, |cell, name| match cell {
            Cell::Object(members) => members.get(name),
            Cell::Null => Some(cell),
            _ => None,
        })
    }

    pub fn number(&self) -> Option<f64> {
        match self {
            Cell::Exact(digits) => digits.parse().ok(),
            Cell::Float(float) => Some(*float),
            _ => None,
        }
    }

    /// Whether it equals DuckDB's value. Only where that is a float may the last digits differ.
    pub fn matches(&self, expected: &Cell) -> bool {
        match (self, expected) {
            (_, Cell::Float(float)) => {
                self.number().is_some_and(|it| (it - float).abs() <= RELATIVE_ERROR * float.abs())
            }
            _ => self == expected,
        }
    }
}
