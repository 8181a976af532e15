//! The scalar functions, but for those that the compiler gives a node of their own.

mod math;
mod text;
mod time;

use std::borrow::Cow;
use std::ops::{Range, RangeInclusive};

pub use time::Interval;

use super::{Result, Row, Value};

type Body = for<'a> fn(&mut [Value<'a>], &Row<'a>) -> Result<Value<'a>>;
type Check = fn(&str) -> Result<(), String>;

pub struct Function {
    /// The first is the one in the manual.
    pub names: &'static [&'static str],
    pub arity: RangeInclusive<usize>,
    /// If not, a null argument makes the result null.
    takes_null: bool,
    /// Which argument can be checked beforehand if it is a constant, and how.
    pub check: Option<(usize, Check)>,
    body: Body,
}

impl Function {
    const fn new(names: &'static [&'static str], arity: RangeInclusive<usize>, body: Body) -> Self {
        Function { names, arity, takes_null: false, check: None, body }
    }

    const fn taking_null(self) -> Self {
        Function { takes_null: true, ..self }
    }

    const fn checking(self, argument: usize, check: Check) -> Self {
        Function { check: Some((argument, check)), ..self }
    }

    pub fn all() -> impl Iterator<Item = &'static Function> {
        [math::FUNCTIONS, text::FUNCTIONS, time::FUNCTIONS, GENERAL].into_iter().flatten()
    }

    pub fn named(name: &str) -> Option<&'static Function> {
        Function::all().find(|function| function.names.contains(&name))
    }

    #[inline]
    pub fn call<'a>(&self, arguments: &mut [Value<'a>], row: &Row<'a>) -> Result<Value<'a>> {
        if !self.takes_null && arguments.iter().any(Value::is_null) {
            return Ok(Value::Null);
        }
        (self.body)(arguments, row)
    }
}

const MANY: RangeInclusive<usize> = 1..=usize::MAX;

static GENERAL: &[Function] = &[
    Function::new(&["nullif"], 2..=2, |args, row| match row.equals(&args[0], &args[1])? {
        Some(true) => Ok(Value::Null),
        _ => Ok(std::mem::take(&mut args[0])),
    })
    .taking_null(),
    Function::new(&["greatest"], MANY, |args, row| pick(args, row, std::cmp::Ordering::Greater))
        .taking_null(),
    Function::new(&["least"], MANY, |args, row| pick(args, row, std::cmp::Ordering::Less))
        .taking_null(),
    Function::new(&["json_array"], MANY, |args, row| {
        let mut json = Vec::new();
        for (index, argument) in args.iter().enumerate() {
            json.push(if index == 0 { b'[' } else { b',' });
            argument.write_json(&mut json);
            check_len(json.len(), row)?;
        }
        json.push(b']');
        Ok(Value::Json(json.into()))
    })
    .taking_null(),
];

fn pick<'a>(
    arguments: &mut [Value<'a>],
    row: &Row<'a>,
    wanted: std::cmp::Ordering,
) -> Result<Value<'a>> {
    let mut best = Value::Null;
    for argument in arguments.iter_mut().map(std::mem::take) {
        if best.is_null() || row.compare(&argument, &best)? == Some(wanted) {
            best = argument;
        }
    }
    Ok(best)
}

/// Refuses a text before it is made.
#[inline]
pub fn check_len(len: usize, row: &Row<'_>) -> Result<()> {
    if len > row.scope().max_len {
        return Err("a text would be longer than `max_record`".into());
    }
    Ok(())
}

/// A part of `text`, with no copy if that is borrowed.
#[inline]
pub fn slice(text: Cow<'_, str>, range: Range<usize>) -> Value<'_> {
    Value::Text(match text {
        Cow::Borrowed(text) => text[range].into(),
        Cow::Owned(text) => text[range].to_owned().into(),
    })
}

/// Takes an argument as text.
#[inline]
fn text_of<'a>(argument: &mut Value<'a>, row: &Row<'a>) -> Result<Cow<'a, str>> {
    row.text(std::mem::take(argument))
}

#[inline]
fn int_of(argument: &Value<'_>, row: &Row<'_>) -> Result<i64> {
    row.number(argument)?.map_or_else(|| argument.is_not("a number"), |number| number.to_int())
}
