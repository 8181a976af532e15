//! Functions of numbers.

use super::{Function, int_of};
use crate::expr::eval::Arithmetic;
use crate::expr::{Number, Result, Row, Value};
use crate::value::Rounding;

pub static FUNCTIONS: &[Function] = &[
    Function::new(&["abs"], 1..=1, |args, row| {
        map(args, row, |it| Ok(if it.sign().is_lt() { it.negate() } else { it }))
    }),
    Function::new(&["sign"], 1..=1, |args, row| {
        map(args, row, |it| Ok(Number::Int(it.sign() as i64)))
    }),
    Function::new(&["floor"], 1..=1, |args, row| round(args, row, Rounding::Down)),
    Function::new(&["ceil", "ceiling"], 1..=1, |args, row| round(args, row, Rounding::Up)),
    Function::new(&["trunc"], 1..=2, |args, row| round(args, row, Rounding::TowardZero)),
    Function::new(&["round"], 1..=2, |args, row| round(args, row, Rounding::Nearest)),
    Function::new(&["mod"], 2..=2, |args, row| {
        Arithmetic::Remainder.apply(args[0].clone(), args[1].clone(), row)
    }),
    Function::new(&["power", "pow"], 2..=2, |args, row| match row.number(&args[1])? {
        Some(exponent) => float(args, row, |base| base.powf(exponent.to_f64())),
        None => Ok(Value::Null),
    }),
    Function::new(&["sqrt"], 1..=1, |args, row| float(args, row, f64::sqrt)),
    Function::new(&["exp"], 1..=1, |args, row| float(args, row, f64::exp)),
    Function::new(&["ln"], 1..=1, |args, row| float(args, row, f64::ln)),
    Function::new(&["log10", "log"], 1..=1, |args, row| float(args, row, f64::log10)),
    Function::new(&["log2"], 1..=1, |args, row| float(args, row, f64::log2)),
];

/// Applies `function` to the first argument.
fn map(
    arguments: &[Value<'_>],
    row: &Row<'_>,
    function: impl Fn(Number) -> Result<Number>,
) -> Result<Value<'static>> {
    row.number(&arguments[0])?.map_or(Ok(Value::Null), |it| function(it).map(Value::Number))
}

fn float(
    arguments: &[Value<'_>],
    row: &Row<'_>,
    function: impl Fn(f64) -> f64,
) -> Result<Value<'static>> {
    map(arguments, row, |it| Number::float(function(it.to_f64())))
}

fn round(arguments: &[Value<'_>], row: &Row<'_>, rounding: Rounding) -> Result<Value<'static>> {
    let places = arguments.get(1).map_or(Ok(0), |places| int_of(places, row))?;
    map(arguments, row, |it| it.round(places, rounding))
}
