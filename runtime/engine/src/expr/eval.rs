//! The tree of an expression, and its evaluation.

use std::cmp::Ordering;

use smallvec::SmallVec;
use wasmill_abi::attr::Attrs;

use super::cast::Type;
use super::functions::{Function, Interval};
use super::pattern::Pattern;
use super::{Number, Result, Row, Stop, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    DivideWhole,
    Remainder,
}

/// What a record has beside its members.
#[derive(Clone, Copy)]
pub enum Context {
    Key,
    Value,
    Time,
    WindowStart,
    WindowEnd,
    Now,
}

#[derive(Clone)]
pub enum Expr {
    Constant(Value<'static>),
    /// By its number in the [`Reader`](super::Reader).
    Column(usize),
    Context(Context),
    /// The result of the aggregate function with this number.
    Aggregate(usize),
    /// The call of a module with this number, and its argument.
    Call(usize, Box<Expr>),
    Arithmetic(Arithmetic, Box<[Expr; 2]>),
    Shift(Box<Expr>, Interval),
    Equals(Box<[Expr; 2]>),
    Compare(fn(Ordering) -> bool, Box<[Expr; 2]>),
    IsDistinct(Box<[Expr; 2]>),
    /// A value, and the least and the greatest that it may be.
    Between(Box<[Expr; 3]>),
    In(Box<Expr>, Vec<Expr>),
    Not(Box<Expr>),
    IsNull(Box<Expr>),
    Is(bool, Box<Expr>),
    /// `OR` if the first that is true settles it, and `AND` if the first that is false does.
    Junction(bool, Vec<Expr>),
    Coalesce(Vec<Expr>),
    Case {
        subject: Option<Box<Expr>>,
        branches: Vec<[Expr; 2]>,
        otherwise: Box<Expr>,
    },
    Cast {
        operand: Box<Expr>,
        to: Type,
        may_fail: bool,
    },
    Function(&'static Function, Vec<Expr>),
    Pattern(Box<Pattern>),
}

impl Expr {
    #[inline]
    pub fn eval<'a>(&'a self, row: &Row<'a>) -> Result<Value<'a>> {
        match self {
            Expr::Column(column) => row.column_value(*column),
            Expr::Constant(value) => Ok(value.as_ref()),
            Expr::Aggregate(index) => Value::from_json(row.aggregate(*index)),
            _ => self.eval_inner(row),
        }
    }

    /// Whether it is true, and neither false nor null.
    #[inline]
    pub fn holds<'a>(&'a self, row: &Row<'a>) -> Result<bool> {
        Ok(self.truth(row)? == Some(true))
    }

    #[inline]
    fn truth<'a>(&'a self, row: &Row<'a>) -> Result<Option<bool>> {
        match self {
            Expr::Compare(test, operands) if let Some(order) = compare_ints(operands, row) => {
                Ok(Some(test(order)))
            }
            Expr::Equals(operands) if let Some(order) = compare_ints(operands, row) => {
                Ok(Some(order.is_eq()))
            }
            _ => row.truth(&self.eval(row)?),
        }
    }

    /// Appends its value as JSON. A column is copied as it is.
    #[inline]
    pub fn write_json<'a>(&'a self, row: &Row<'a>, out: &mut Vec<u8>) -> Result<()> {
        match self {
            Expr::Column(column) => wasmill_abi::append(out, row.column(*column)?),
            Expr::Aggregate(index) => wasmill_abi::append(out, row.aggregate(*index)),
            _ => self.eval(row)?.write_json(out),
        }
        Ok(())
    }

    fn eval_inner<'a>(&'a self, row: &Row<'a>) -> Result<Value<'a>> {
        let both = |[a, b]: &'a [Expr; 2]| -> Result<_> { Ok((a.eval(row)?, b.eval(row)?)) };
        Ok(match self {
            Expr::Column(_) | Expr::Constant(_) | Expr::Aggregate(_) => self.eval(row)?,
            Expr::Context(context) => context.read(row)?,
            Expr::Call(call, argument) => match row.call_result(*call) {
                Some(json) => Value::from_json(json)?,
                None => match argument.eval(row)? {
                    Value::Null => Value::Null,
                    value => return Err(Box::new(Stop::Call(*call, value.into_owned()))),
                },
            },
            Expr::Arithmetic(operator, operands) => {
                let (a, b) = both(operands)?;
                operator.apply(a, b, row)?
            }
            Expr::Shift(time, interval) => interval.add_to(&time.eval(row)?, row)?,
            Expr::Equals(operands) => both(operands).and_then(|(a, b)| row.equals(&a, &b))?.into(),
            Expr::Compare(test, operands) => {
                both(operands).and_then(|(a, b)| row.compare(&a, &b))?.map(test).into()
            }
            Expr::IsDistinct(operands) => {
                let (a, b) = both(operands)?;
                Value::Bool(!row.equals(&a, &b)?.unwrap_or(a.is_null() && b.is_null()))
            }
            Expr::Between(operands) => {
                let value = operands[0].eval(row)?;
                let within = |(bound, outside): (&'a Expr, Ordering)| {
                    Ok(row.compare(&value, &bound.eval(row)?)?.map(|order| order != outside))
                };
                let bounds = [(&operands[1], Ordering::Less), (&operands[2], Ordering::Greater)];
                junction(false, bounds.into_iter().map(within))?
            }
            Expr::In(value, list) => {
                let value = value.eval(row)?;
                junction(true, list.iter().map(|item| row.equals(&value, &item.eval(row)?)))?
            }
            Expr::Not(operand) => operand.truth(row)?.map(|truth| !truth).into(),
            Expr::IsNull(operand) => Value::Bool(operand.eval(row)?.is_null()),
            Expr::Is(truth, operand) => Value::Bool(operand.truth(row)? == Some(*truth)),
            Expr::Junction(settles, operands) => {
                junction(*settles, operands.iter().map(|operand| operand.truth(row)))?
            }
            Expr::Coalesce(operands) => {
                let mut values = operands.iter().map(|operand| operand.eval(row));
                values.find(|value| !matches!(value, Ok(Value::Null))).unwrap_or(Ok(Value::Null))?
            }
            Expr::Case { subject, branches, otherwise } => {
                let subject = subject.as_ref().map(|it| it.eval(row)).transpose()?;
                for [when, then] in branches {
                    let is_taken = match &subject {
                        Some(subject) => row.equals(subject, &when.eval(row)?)? == Some(true),
                        None => when.holds(row)?,
                    };
                    if is_taken {
                        return then.eval(row);
                    }
                }
                otherwise.eval(row)?
            }
            Expr::Cast { operand, to, may_fail } => match row.cast(operand.eval(row)?, *to) {
                Err(_) if *may_fail => Value::Null,
                cast => cast?,
            },
            Expr::Function(function, operands) => {
                let mut arguments = SmallVec::<[Value<'a>; 4]>::new();
                for operand in operands {
                    arguments.push(operand.eval(row)?);
                }
                function.call(&mut arguments, row)?
            }
            Expr::Pattern(pattern) => pattern.eval(row)?,
        })
    }
}

/// The commonest condition, a column of whole numbers against a constant, needs no values.
#[inline]
fn compare_ints(operands: &[Expr; 2], row: &Row<'_>) -> Option<Ordering> {
    let [Expr::Column(column), Expr::Constant(Value::Number(Number::Int(constant)))] = operands
    else {
        return None;
    };
    Some(Number::parse_digits(row.column(*column).ok()?)?.cmp(constant))
}

/// SQL's `OR` or `AND`, which stops at the first operand that `settles` it.
#[inline]
fn junction(
    settles: bool,
    operands: impl Iterator<Item = Result<Option<bool>>>,
) -> Result<Value<'static>> {
    let mut result = Some(!settles);
    for operand in operands {
        match operand? {
            Some(truth) if truth == settles => return Ok(Value::Bool(settles)),
            Some(_) => {}
            None => result = None,
        }
    }
    Ok(result.into())
}

impl Arithmetic {
    #[inline]
    pub fn apply<'a>(self, a: Value<'a>, b: Value<'a>, row: &Row<'a>) -> Result<Value<'a>> {
        match (&a, &b) {
            (Value::Number(a), Value::Number(b)) => return self.of(*a, *b).map(Value::Number),
            (Value::Null, _) | (_, Value::Null) => return Ok(Value::Null),
            _ => {}
        }
        let (a, b) = (row.quantity(a)?, row.quantity(b)?);
        let Some((x, y)) = row.number(&a)?.zip(row.number(&b)?) else { return Ok(Value::Null) };
        let result = self.of(x, y)?;
        Ok(match (self, a, b) {
            (Arithmetic::Add, Value::Time(_), Value::Number(_))
            | (Arithmetic::Add, Value::Number(_), Value::Time(_)) => Value::Time(result.to_int()?),
            // What is taken from a time may be a time as well, so that stays a number.
            _ => Value::Number(result),
        })
    }

    #[inline]
    fn of(self, a: Number, b: Number) -> Result<Number> {
        match self {
            Arithmetic::Add => a.add(b),
            Arithmetic::Subtract => a.subtract(b),
            Arithmetic::Multiply => a.multiply(b),
            Arithmetic::Divide => a.divide(b),
            Arithmetic::DivideWhole => a.divide_whole(b),
            Arithmetic::Remainder => a.remainder(b),
        }
    }
}

impl Context {
    fn read<'a>(self, row: &Row<'a>) -> Result<Value<'a>> {
        let (record, window) = (&row.record, || Attrs::new(row.record.attrs).window());
        let time = match self {
            Context::Key => return record.key.map_or(Ok(Value::Null), Value::from_bytes),
            Context::Value => return Value::from_record(row.scope().input, record.value),
            Context::Time => record.time,
            Context::WindowStart => window().map(|window| window.start),
            Context::WindowEnd => window().map(|window| window.end),
            Context::Now => Some(row.now),
        };
        Ok(time.map_or(Value::Null, Value::Time))
    }
}
