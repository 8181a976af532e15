//! `sum`, `min`, `max` and `count`. An accumulator is a value of the step's output type.

use std::cmp::Ordering;
use std::sync::{Arc, OnceLock};

use wasmill_abi::{Frame, Tag, ValueType};
use wasmill_sandbox::Fault;

use super::folder::{Results, Span};
use crate::graph::Builtin;
use crate::operator::runs::Runs;
use crate::value::{
    DOUBTFUL_POINT, Decimal, Field, as_json, eight_bytes, is_ambiguous, plain_number, unquote,
};

trait Number: Copy {
    fn read(bytes: &[u8]) -> Option<Self>;
    fn write(self, out: &mut Vec<u8>);
    fn add(self, other: Self) -> Option<Self>;
    fn compare(self, other: Self) -> Ordering;
}

impl Number for i64 {
    fn read(bytes: &[u8]) -> Option<Self> {
        Some(i64::from_le_bytes(eight_bytes(bytes)))
    }

    fn write(self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.to_le_bytes());
    }

    fn add(self, other: Self) -> Option<Self> {
        self.checked_add(other)
    }

    fn compare(self, other: Self) -> Ordering {
        self.cmp(&other)
    }
}

impl Number for f64 {
    fn read(bytes: &[u8]) -> Option<Self> {
        Some(f64::from_le_bytes(eight_bytes(bytes))).filter(|number| !number.is_nan())
    }

    fn write(self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.to_le_bytes());
    }

    fn add(self, other: Self) -> Option<Self> {
        Some(self + other).filter(|sum| sum.is_finite())
    }

    fn compare(self, other: Self) -> Ordering {
        self.total_cmp(&other)
    }
}

impl Number for Decimal {
    fn read(bytes: &[u8]) -> Option<Self> {
        Decimal::parse(bytes)
    }

    fn write(self, out: &mut Vec<u8>) {
        Decimal::write(self, out);
    }

    fn add(self, other: Self) -> Option<Self> {
        self.checked_add(other)
    }

    fn compare(self, other: Self) -> Ordering {
        Decimal::compare(self, other)
    }
}

pub struct BuiltinFold {
    function: Builtin,
    field: Option<Field>,
    input: ValueType,
    bytes: Vec<u8>,
    /// The decimal mark of the first string like `1.234` or `12,50` that the step took, in any of its
    /// subtasks or combiners. It takes none with the other.
    mark: Arc<OnceLock<char>>,
}

impl BuiltinFold {
    pub fn new(
        function: Builtin,
        field: Option<Field>,
        input: ValueType,
        mark: Arc<OnceLock<char>>,
    ) -> Self {
        BuiltinFold { function, field, input, bytes: Vec::new(), mark }
    }

    fn settles_on(&self, mark: char) -> bool {
        *self.mark.get_or_init(|| mark) == mark
    }

    /// Fills `results`, and returns the bytes that they point into.
    pub(super) fn fold(&mut self, runs: &Runs, source: &[u8], results: &mut Results) -> &[u8] {
        let mut bytes = std::mem::take(&mut self.bytes);
        bytes.clear();
        bytes.push(0);
        let fold = Fold { function: self.function, runs, source, results, bytes: &mut bytes };
        match (self.function, self.input) {
            (Builtin::Count, _) => fold.run(|record| self.selected(record.value()).map(|_| 1_i64)),
            (_, ValueType::I64) => fold.run(binary::<i64>),
            (_, ValueType::F64) => fold.run(binary::<f64>),
            _ => fold.run(|record| self.decimal(record)),
        }
        self.bytes = bytes;
        &self.bytes
    }

    fn selected<'a>(&self, value: Option<&'a [u8]>) -> Result<Option<&'a [u8]>, String> {
        match &self.field {
            Some(field) => field.require(as_json(self.input, value)?).map(Some),
            None => Ok(value),
        }
    }

    fn decimal(&self, record: Frame<'_>) -> Result<Decimal, String> {
        let value = self.selected(record.value())?.ok_or("the value is null")?.trim_ascii();
        let text = unquote(value)?;
        let text = text.trim_ascii();
        // A number of JSON's own has no style.
        let is_string =
            || value.starts_with(b"\"") || self.field.is_none() && self.input != ValueType::Json;
        let is_doubtful = || record.attrs().get(DOUBTFUL_POINT).is_some() || !self.settles_on('.');
        if is_ambiguous(text, b'.') && is_string() && is_doubtful() {
            return self.as_people_write(&String::from_utf8_lossy(text));
        }
        Decimal::parse(text)
            .map_or_else(|| self.as_people_write(&String::from_utf8_lossy(text)), Ok)
    }

    /// Reads a number with a decimal comma or with thousands marks, if that can be done in one way.
    fn as_people_write(&self, text: &str) -> Result<Decimal, String> {
        const HELP: &str = "on a CSV source, set `decimal = \",\"` or `decimal = \".\"`";
        let fault = |why: &str| match &self.field {
            Some(field) => format!("the field {field}, \"{text:.60}\", {why}"),
            None => format!("the value, \"{text:.60}\", {why}"),
        };
        let plain = match ['.', ','].map(|decimal| plain_number(text.trim(), decimal)) {
            [Some(by_point), Some(by_comma)] if by_point != by_comma => {
                return Err(fault("may have a decimal mark or a thousands mark; ") + HELP);
            }
            [None, Some(_)] if !self.settles_on(',') => {
                let why = "is in the style of decimal commas, but the point in an earlier number \
                           like 1.234 was taken for a decimal mark; ";
                return Err(fault(why) + HELP);
            }
            [by_point, by_comma] => by_point.or(by_comma),
        };
        plain.and_then(|plain| Decimal::parse(plain.as_bytes())).ok_or_else(|| {
            let hint =
                if self.field.is_none() { "; name a `field` if it is an object" } else { "" };
            fault("is not a number of up to 38 digits") + hint
        })
    }
}

#[inline]
fn binary<N: Number>(record: Frame<'_>) -> Result<N, String> {
    record.value().and_then(N::read).ok_or_else(|| "the value is null or not a number".into())
}

struct Fold<'a> {
    function: Builtin,
    runs: &'a Runs,
    source: &'a [u8],
    results: &'a mut Results,
    bytes: &'a mut Vec<u8>,
}

impl Fold<'_> {
    fn run<N: Number>(mut self, number: impl Fn(Frame<'_>) -> Result<N, String>) {
        let runs = self.runs;
        let mut accs: Vec<_> =
            runs.runs.iter().map(|run| runs.state(run).and_then(N::read)).collect();
        // A record in sliding windows is several items in a row, and is read once.
        let mut read: Option<(u32, N)> = None;
        for (index, item) in runs.items.iter().enumerate() {
            let next = match (read, Frame::parse(&self.source[item.start as usize..])) {
                (Some((start, next)), _) if start == item.start => Ok(next),
                (_, Some(frame)) if frame.tag() == Tag::MERGE => binary(frame),
                (_, Some(frame)) => number(frame),
                (_, None) => Err("the record is cut short".into()),
            };
            read = next.as_ref().ok().map(|next| (item.start, *next));
            let acc = &mut accs[item.run as usize];
            match next.and_then(|next| self.combine(*acc, next)) {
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
    fn combine<N: Number>(&self, acc: Option<N>, next: N) -> Result<N, String> {
        let Some(acc) = acc else { return Ok(next) };
        match self.function {
            Builtin::Sum | Builtin::Count => {
                acc.add(next).ok_or_else(|| "the sum overflows".into())
            }
            Builtin::Min => Ok(if next.compare(acc).is_lt() { next } else { acc }),
            Builtin::Max => Ok(if next.compare(acc).is_gt() { next } else { acc }),
        }
    }

    #[inline]
    fn put(&mut self, number: impl Number) -> Span {
        let start = self.bytes.len() as u32;
        number.write(self.bytes);
        (start, self.bytes.len() as u32)
    }
}
