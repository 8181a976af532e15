//! What each aggregate function takes from a record, and keeps.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::ddsketch::DdSketch;
use super::hyperloglog::HyperLogLog;
use super::percentile::Percentile;
use super::{Failure, Members};
use crate::expr::{self, Aggregate, AggregateFunction as Function, Expr, Number, Row, Value};
use crate::state::{self, Blob, StateError};
use crate::value::Style;

/// A longer value counts among the different ones by its hash, which has one byte more.
const MAX_MEMBER: usize = 16;

/// One record's share in one function.
pub enum Operand {
    Present,
    Int(i64),
    Number(Number, Style),
    Candidate(Box<Candidate>),
    Member(Blob),
    Hash(u64),
    Bucket(i32),
}

/// A value that `min`, `max`, `first` or `last` may pick.
#[derive(Clone, Serialize, Deserialize)]
pub struct Candidate {
    /// What it is picked by: the value as it sorts, or its timestamp.
    rank: Value<'static>,
    /// The result, unless that is `rank`.
    value: Option<Value<'static>>,
    style: Style,
}

/// Checkpoints hold these, so the order of the variants is fixed.
#[derive(Clone, Serialize, Deserialize)]
pub enum Accumulator {
    /// Of values, or of different ones.
    Count(i64),
    Sum {
        total: Number,
        count: i64,
        style: Style,
    },
    Pick(Option<Candidate>),
    Percentile(Percentile),
    HyperLogLog(HyperLogLog),
    DdSketch(DdSketch),
}

impl Operand {
    /// The commonest operands, which need no [`Value`]: that of `count(*)`, and a whole number.
    #[inline(always)]
    pub fn read_quickly(aggregate: &Aggregate, row: &Row<'_>) -> Option<Self> {
        let digits = match aggregate.operand {
            Expr::Constant(Value::Bool(_)) => {
                return matches!(aggregate.function, Function::Count).then_some(Operand::Present);
            }
            Expr::Column(column) => row.column(column).ok()?,
            _ => return None,
        };
        let int = Number::parse_digits(digits)?;
        match aggregate.function {
            Function::Count => Some(Operand::Present),
            Function::Sum | Function::Avg | Function::Min | Function::Max => {
                Some(Operand::Int(int))
            }
            Function::Distinct if digits.len() <= MAX_MEMBER => {
                Some(Operand::Member(Blob::new(digits)))
            }
            _ => None,
        }
    }

    /// `None` for a missing value.
    pub fn read<'a>(
        aggregate: &'a Aggregate,
        row: &Row<'a>,
        scratch: &mut Vec<u8>,
    ) -> expr::Result<Option<Self>> {
        scratch.clear();
        let value = aggregate.operand.eval(row)?;
        let number = || row.styled_number(&value);
        Ok(match aggregate.function {
            _ if value.is_null() => None,
            Function::Count => Some(Operand::Present),
            Function::Sum | Function::Avg => match number()? {
                // As a decimal, it gives one sum in any order.
                Some((float @ Number::Float(_), style)) => {
                    Some(Operand::Number(float.to_decimal()?.into(), style))
                }
                other => other.map(|(number, style)| Operand::Number(number, style)),
            },
            Function::Min | Function::Max => {
                Some(Operand::Candidate(Box::new(Candidate::sorted(value, row)?)))
            }
            Function::First | Function::Last => {
                let time = row.record.time.filter(|_| row.scope().has_event_time).unwrap_or(0);
                let value = Some(value.into_owned());
                Some(Operand::Candidate(Box::new(Candidate {
                    rank: time.into(),
                    value,
                    style: Style::default(),
                })))
            }
            Function::Distinct => {
                value.write_key(scratch)?;
                if scratch.len() > MAX_MEMBER {
                    let hash = xxh3_128(scratch).to_le_bytes();
                    scratch.truncate(1);
                    scratch.extend(hash);
                }
                Some(Operand::Member(Blob::new(scratch)))
            }
            Function::ApproxDistinct => {
                value.write_key(scratch)?;
                Some(Operand::Hash(xxh3_64(scratch)))
            }
            Function::Percentile(_) => number()?.map(|(number, _)| {
                Value::Number(number).write_sorted(scratch);
                Operand::Member(Blob::new(scratch))
            }),
            Function::ApproxPercentile(_) => {
                number()?.map(|(number, _)| Operand::Bucket(DdSketch::bucket(number.to_f64())))
            }
        })
    }
}

impl Candidate {
    fn sorted(value: Value<'_>, row: &Row<'_>) -> expr::Result<Self> {
        if let Value::Text(text) = &value
            && let Some((number, style)) = row.spelled_number(text)?
        {
            // A code such as 007 keeps its zeros.
            let is_code = matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]);
            let value = is_code.then(|| value.into_owned());
            return Ok(Candidate { rank: Value::Number(number), value, style });
        }
        Ok(Candidate { rank: value.into_owned(), value: None, style: Style::default() })
    }

    /// Puts it in `held` if it is the better for `function`, where it came later.
    #[inline]
    fn challenge(&self, held: &mut Option<Candidate>, function: Function) -> Result<(), Failure> {
        let Some(held) = held else {
            *held = Some(self.clone());
            return Ok(());
        };
        let style = held.style.merge(self.style).map_err(Failure::Record)?;
        let wins = match (function, self.rank.sorts(&held.rank)) {
            (Function::Min | Function::First, order) => order == Ordering::Less,
            (Function::Max, order) => order == Ordering::Greater,
            (_, order) => order != Ordering::Less,
        };
        if wins {
            held.clone_from(self);
        }
        held.style = style;
        Ok(())
    }
}

impl Accumulator {
    pub fn new(function: Function) -> Self {
        match function {
            Function::Count | Function::Distinct => Accumulator::Count(0),
            Function::Sum | Function::Avg => {
                Accumulator::Sum { total: Number::Int(0), count: 0, style: Style::default() }
            }
            Function::Min | Function::Max | Function::First | Function::Last => {
                Accumulator::Pick(None)
            }
            Function::Percentile(_) => Accumulator::Percentile(Percentile::default()),
            Function::ApproxDistinct => Accumulator::HyperLogLog(HyperLogLog::default()),
            Function::ApproxPercentile(_) => Accumulator::DdSketch(DdSketch::default()),
        }
    }

    /// What people are shown of it: its count, its sum or its pick, which needs no function.
    pub fn shown(&self) -> Value<'_> {
        match self {
            Accumulator::Count(count) => (*count).into(),
            Accumulator::Sum { count: 0, .. } | Accumulator::Pick(None) => Value::Null,
            Accumulator::Sum { total, .. } => Value::Number(*total),
            Accumulator::Pick(Some(Candidate { rank, value, .. })) => {
                value.as_ref().unwrap_or(rank).as_ref()
            }
            Accumulator::Percentile(numbers) => (numbers.len() as i64).into(),
            Accumulator::HyperLogLog(sketch) => sketch.estimate().into(),
            Accumulator::DdSketch(sketch) => (sketch.len() as i64).into(),
        }
    }

    /// Counts the further records that an operand has been added up from.
    pub fn count_more(&mut self, operand: &Operand, records: u32) {
        if let (Accumulator::Count(count), Operand::Present) | (Accumulator::Sum { count, .. }, _) =
            (self, operand)
        {
            *count += i64::from(records);
        }
    }

    /// `index` is the function's number in its step.
    #[inline]
    pub fn add(
        &mut self,
        (index, function): (usize, Function),
        operand: &Operand,
        members: &mut Members<'_>,
    ) -> Result<(), Failure> {
        match (self, operand) {
            (Accumulator::Count(count), Operand::Present) => *count += 1,
            // Those are counted together.
            (Accumulator::Count(_), Operand::Member(_)) => {}
            (Accumulator::Sum { total, count, .. }, &Operand::Int(int)) => {
                match total {
                    Number::Int(total) if let Some(sum) = total.checked_add(int) => *total = sum,
                    _ => *total = total.add(Number::Int(int))?,
                }
                *count += 1;
            }
            (Accumulator::Pick(held), &Operand::Int(int)) => match held {
                Some(Candidate { rank: Value::Number(Number::Int(best)), value: None, .. }) => {
                    *best = if matches!(function, Function::Min) {
                        int.min(*best)
                    } else {
                        int.max(*best)
                    }
                }
                _ => Candidate { rank: int.into(), value: None, style: Style::default() }
                    .challenge(held, function)?,
            },
            (sum @ Accumulator::Sum { .. }, &Operand::Number(total, style)) => {
                sum.merge((index, function), Accumulator::Sum { total, count: 1, style }, members)?
            }
            (Accumulator::Pick(held), Operand::Candidate(new)) => new.challenge(held, function)?,
            (Accumulator::Percentile(numbers), Operand::Member(member)) => {
                numbers.add(index, member, 1, members)?
            }
            (Accumulator::HyperLogLog(sketch), Operand::Hash(hash)) => sketch.add(*hash),
            (Accumulator::DdSketch(sketch), Operand::Bucket(bucket)) => sketch.add(*bucket, 1),
            _ => return Err(StateError::damaged().into()),
        }
        Ok(())
    }

    #[inline]
    pub fn merge(
        &mut self,
        (index, function): (usize, Function),
        other: Accumulator,
        members: &mut Members<'_>,
    ) -> Result<(), Failure> {
        match (self, other) {
            (Accumulator::Count(_), _) if matches!(function, Function::Distinct) => {}
            (Accumulator::Count(count), Accumulator::Count(more)) => {
                *count = count.saturating_add(more)
            }
            (
                Accumulator::Sum { total, count, style },
                Accumulator::Sum { total: more, count: others, style: later },
            ) => {
                *style = style.merge(later).map_err(Failure::Record)?;
                *total = total.add(more)?;
                *count = count.saturating_add(others);
            }
            (Accumulator::Pick(held), Accumulator::Pick(new)) => {
                new.map_or(Ok(()), |new| new.challenge(held, function))?
            }
            (Accumulator::Percentile(numbers), _) => members
                .each_merged(index, |members, member, times| {
                    numbers.add(index, member, times, members)
                })?,
            (Accumulator::HyperLogLog(sketch), Accumulator::HyperLogLog(other)) => {
                sketch.merge(other)
            }
            (Accumulator::DdSketch(sketch), Accumulator::DdSketch(other)) => sketch.merge(other),
            _ => return Err(StateError::damaged().into()),
        }
        Ok(())
    }

    #[inline]
    pub fn result(
        &mut self,
        (index, function): (usize, Function),
        members: &Members<'_>,
    ) -> state::Result<Value<'_>> {
        let number = match (self, function) {
            (Accumulator::Sum { total, count, .. }, Function::Avg) => {
                total.divide(Number::Int(*count)).ok()
            }
            (Accumulator::Percentile(numbers), Function::Percentile(fraction)) => {
                numbers.result(index, fraction, members)?
            }
            (Accumulator::DdSketch(sketch), Function::ApproxPercentile(fraction)) => {
                sketch.result(fraction)?
            }
            (other, _) => return Ok(other.shown()),
        };
        Ok(number.map_or(Value::Null, Value::Number))
    }
}
