//! `sum`, `min`, `max` and `count`. They skip missing values, and with nothing else give null.

mod operand;
mod total;

use std::cmp::Ordering;

pub use operand::OperandReader;
use total::Total;
use wasmill_abi::{Frame, Tag, ValueType};
use wasmill_sandbox::Fault;

use super::aggregator::{Results, Span};
use crate::operator::runs::Runs;
use crate::plan::Builtin;

const OVERFLOW: &str = "the sum overflows";

/// An operand or an accumulator.
trait Number: Copy {
    /// The accumulator of nothing but missing values.
    const MISSING: &[u8] = b"";

    fn read(bytes: &[u8]) -> Option<Self>;
    fn write(self, out: &mut Vec<u8>);
    fn add(self, other: Self) -> Result<Self, String>;
    /// `other` if it is less or greater as `wanted`, and else `self`.
    fn pick(self, other: Self, wanted: Ordering) -> Result<Self, String>;
}

impl Number for i64 {
    fn read(bytes: &[u8]) -> Option<Self> {
        bytes.first_chunk().copied().map(i64::from_le_bytes)
    }

    fn write(self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.to_le_bytes());
    }

    #[inline]
    fn add(self, other: Self) -> Result<Self, String> {
        Ok(self.checked_add(other).ok_or(OVERFLOW)?)
    }

    #[inline]
    fn pick(self, other: Self, wanted: Ordering) -> Result<Self, String> {
        Ok(if other.cmp(&self) == wanted { other } else { self })
    }
}

impl Number for f64 {
    fn read(bytes: &[u8]) -> Option<Self> {
        bytes.first_chunk().copied().map(f64::from_le_bytes).filter(|number| !number.is_nan())
    }

    fn write(self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.to_le_bytes());
    }

    #[inline]
    fn add(self, other: Self) -> Result<Self, String> {
        Ok(Some(self + other).filter(|sum| sum.is_finite()).ok_or(OVERFLOW)?)
    }

    #[inline]
    fn pick(self, other: Self, wanted: Ordering) -> Result<Self, String> {
        Ok(if other.total_cmp(&self) == wanted { other } else { self })
    }
}

/// The result that a built-in function's accumulator stands for.
#[inline(always)]
pub fn result_of(acc: &[u8]) -> Option<&[u8]> {
    (!acc.is_empty()).then(|| Total::styled_value(acc).unwrap_or(acc))
}

pub struct BuiltinFold {
    function: Builtin,
    operands: OperandReader,
    bytes: Vec<u8>,
}

impl BuiltinFold {
    pub fn new(function: Builtin, operands: OperandReader) -> Self {
        BuiltinFold { function, operands, bytes: Vec::new() }
    }

    /// Fills `results`, and returns the bytes that they point into.
    pub(super) fn fold(&mut self, runs: &Runs, source: &[u8], results: &mut Results) -> &[u8] {
        let BuiltinFold { function, operands, bytes } = self;
        bytes.clear();
        bytes.push(0);
        let fold = Fold { function: *function, runs, source, results, bytes };
        match (*function, operands.input) {
            (Builtin::Count, _) => fold.run(|record| operands.count(record).map(Some)),
            (_, ValueType::I64) => fold.run(stored::<i64>),
            (_, ValueType::F64) => fold.run(stored::<f64>),
            _ => fold.run(|record| operands.number(record)),
        }
        &self.bytes
    }
}

/// The number in a record of `i64` or `f64`, or in a partial result.
#[inline]
fn stored<N: Number>(record: Frame<'_>) -> Result<Option<N>, String> {
    let value = record.value().unwrap_or(N::MISSING);
    match N::read(value) {
        None if value != N::MISSING => Err("the value is not a number".into()),
        number => Ok(number),
    }
}

struct Fold<'a> {
    function: Builtin,
    runs: &'a Runs,
    source: &'a [u8],
    results: &'a mut Results,
    bytes: &'a mut Vec<u8>,
}

impl Fold<'_> {
    fn run<N: Number>(mut self, operand: impl Fn(Frame<'_>) -> Result<Option<N>, String>) {
        let runs = self.runs;
        // A run has no accumulator until it has had a record, and no number until it has had one.
        let mut accs: Vec<Option<Option<N>>> =
            runs.runs.iter().map(|run| runs.state(run).map(N::read)).collect();
        // A record in sliding windows is several items in a row, and is read once.
        let mut read: Option<(u32, Option<N>)> = None;
        for (index, item) in runs.items.iter().enumerate() {
            let next = match (read, Frame::parse(&self.source[item.start as usize..])) {
                (Some((start, next)), _) if start == item.start => Ok(next),
                (_, Some(frame)) if frame.tag() == Tag::MERGE => stored(frame),
                (_, Some(frame)) => operand(frame),
                (_, None) => Err("the record is cut short".into()),
            };
            read = next.as_ref().ok().map(|next| (item.start, *next));
            let acc = &mut accs[item.run as usize];
            match next.and_then(|next| self.combine(acc.flatten(), next)) {
                Ok(next) => {
                    *acc = Some(next);
                    if !self.results.each.is_empty() {
                        self.results.each[index] = self.put(next);
                    }
                }
                Err(why) => self.results.failed.push((index, Fault::new(why))),
            }
        }
        for (run, acc) in accs.into_iter().enumerate() {
            self.results.last[run] = acc.map_or((0, 0), |acc| self.put(acc));
        }
    }

    #[inline]
    fn combine<N: Number>(&self, acc: Option<N>, next: Option<N>) -> Result<Option<N>, String> {
        let (Some(acc), Some(next)) = (acc, next) else { return Ok(acc.or(next)) };
        Ok(Some(match self.function {
            Builtin::Sum | Builtin::Count => acc.add(next)?,
            Builtin::Min => acc.pick(next, Ordering::Less)?,
            Builtin::Max => acc.pick(next, Ordering::Greater)?,
        }))
    }

    #[inline]
    fn put<N: Number>(&mut self, number: Option<N>) -> Span {
        let start = self.bytes.len() as u32;
        match number {
            Some(number) => number.write(self.bytes),
            None => self.bytes.extend_from_slice(N::MISSING),
        }
        (start, self.bytes.len() as u32)
    }
}
