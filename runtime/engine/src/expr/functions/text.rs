//! Functions of text. Positions count characters from 1.

use std::borrow::Cow;
use std::ops::Range;

use super::{Function, MANY, check_len, int_of, slice, text_of};
use crate::expr::{Result, Row, Value};
use crate::value::elements;
use crate::value::words::next_byte;

pub static FUNCTIONS: &[Function] = &[
    Function::new(&["length", "len", "char_length", "character_length"], 1..=1, |args, row| {
        Ok(Value::from(match &args[0] {
            Value::Json(array) if array.starts_with(b"[") => elements(array).count(),
            _ => text_of(&mut args[0], row)?.chars().count(),
        } as i64))
    }),
    Function::new(&["lower"], 1..=1, |args, row| {
        Ok(text_of(&mut args[0], row)?.to_lowercase().into())
    }),
    Function::new(&["upper"], 1..=1, |args, row| {
        Ok(text_of(&mut args[0], row)?.to_uppercase().into())
    }),
    Function::new(&["reverse"], 1..=1, |args, row| {
        Ok(text_of(&mut args[0], row)?.chars().rev().collect::<String>().into())
    }),
    Function::new(&["trim", "btrim"], 1..=2, |args, row| trim(args, row, true, true)),
    Function::new(&["ltrim"], 1..=2, |args, row| trim(args, row, true, false)),
    Function::new(&["rtrim"], 1..=2, |args, row| trim(args, row, false, true)),
    Function::new(&["substring", "substr"], 2..=3, substring),
    Function::new(&["left"], 2..=2, |args, row| {
        let (count, text) = (int_of(&args[1], row)?, text_of(&mut args[0], row)?);
        let end = if count < 0 { from_end(&text, count) } else { offset(&text, count) };
        Ok(slice(text, 0..end))
    }),
    Function::new(&["right"], 2..=2, |args, row| {
        let (count, text) = (int_of(&args[1], row)?, text_of(&mut args[0], row)?);
        let skipped = count.saturating_neg();
        let start = if count < 0 { offset(&text, skipped) } else { from_end(&text, count) };
        let end = text.len();
        Ok(slice(text, start..end))
    }),
    Function::new(&["lpad"], 3..=3, |args, row| pad(args, row, true)),
    Function::new(&["rpad"], 3..=3, |args, row| pad(args, row, false)),
    Function::new(&["repeat"], 2..=2, |args, row| {
        let (count, text) = (int_of(&args[1], row)?.max(0) as usize, text_of(&mut args[0], row)?);
        check_len(text.len().saturating_mul(count), row)?;
        Ok(text.repeat(count).into())
    }),
    Function::new(&["replace"], 3..=3, |args, row| {
        let [text, old, new] = texts(args, row)?;
        if old.is_empty() {
            return Ok(Value::Text(text));
        }
        let count = text.matches(&*old).count();
        check_len(text.len() - count * old.len() + count.saturating_mul(new.len()), row)?;
        Ok(text.replace(&*old, &new).into())
    }),
    Function::new(&["split_part"], 3..=3, split_part),
    Function::new(&["strpos", "instr"], 2..=2, |args, row| {
        let [text, part] = texts(args, row)?;
        Ok(text.find(&*part).map_or(0, |at| text[..at].chars().count() as i64 + 1).into())
    }),
    Function::new(&["contains"], 2..=2, |args, row| {
        texts(args, row).map(|[text, part]| Value::Bool(text.contains(&*part)))
    }),
    Function::new(&["starts_with"], 2..=2, |args, row| {
        texts(args, row).map(|[text, part]| Value::Bool(text.starts_with(&*part)))
    }),
    Function::new(&["ends_with"], 2..=2, |args, row| {
        texts(args, row).map(|[text, part]| Value::Bool(text.ends_with(&*part)))
    }),
    Function::new(&["||"], 2..=2, |args, row| join("", args, row)),
    Function::new(&["concat"], MANY, |args, row| join("", args, row)).taking_null(),
    Function::new(&["concat_ws"], 2..=usize::MAX, |args, row| match args[0].is_null() {
        true => Ok(Value::Null),
        false => join(&text_of(&mut args[0], row)?, &mut args[1..], row),
    })
    .taking_null(),
];

/// Takes the first arguments as texts.
#[inline]
fn texts<'a, const N: usize>(args: &mut [Value<'a>], row: &Row<'a>) -> Result<[Cow<'a, str>; N]> {
    let mut texts = [const { Cow::Borrowed("") }; N];
    for (text, argument) in texts.iter_mut().zip(args) {
        *text = text_of(argument, row)?;
    }
    Ok(texts)
}

/// The byte after so many characters.
fn offset(text: &str, chars: i64) -> usize {
    text.char_indices().nth(chars.max(0) as usize).map_or(text.len(), |(at, _)| at)
}

/// The byte before the last so many characters, whichever sign their number has.
fn from_end(text: &str, chars: i64) -> usize {
    let last = text.char_indices().rev().take(chars.unsigned_abs() as usize).last();
    last.map_or(text.len(), |(at, _)| at)
}

fn trim<'a>(args: &mut [Value<'a>], row: &Row<'a>, start: bool, end: bool) -> Result<Value<'a>> {
    let has_own = args.len() > 1;
    let [text, own] = texts(args, row)?;
    let mut cut: Vec<_> = own.chars().collect();
    cut.sort_unstable();
    let is_cut = |c: char| if has_own { cut.binary_search(&c).is_ok() } else { c.is_whitespace() };
    let kept = if end { text.trim_end_matches(is_cut) } else { &text };
    let from = if start { kept.len() - kept.trim_start_matches(is_cut).len() } else { 0 };
    let range = from..kept.len();
    Ok(slice(text, range))
}

/// A negative start counts from the end, and a negative count goes backwards.
fn substring<'a>(args: &mut [Value<'a>], row: &Row<'a>) -> Result<Value<'a>> {
    let count = args.get(2).map_or(Ok(i64::from(u32::MAX)), |count| int_of(count, row))?;
    let (from, text) = (int_of(&args[1], row)?, text_of(&mut args[0], row)?);
    let first = if from < 0 { text.chars().count() as i64 + from } else { from - 1 };
    let other = first.saturating_add(count);
    let range = offset(&text, first.min(other))..offset(&text, first.max(other));
    Ok(slice(text, range))
}

fn pad<'a>(args: &mut [Value<'a>], row: &Row<'a>, on_the_left: bool) -> Result<Value<'a>> {
    let (len, fill) = (int_of(&args[1], row)?, text_of(&mut args[2], row)?);
    let text = text_of(&mut args[0], row)?;
    let Ok(missing @ 1..) = usize::try_from(len.saturating_sub(text.chars().count() as i64)) else {
        let end = offset(&text, len);
        return Ok(slice(text, 0..end));
    };
    if fill.is_empty() {
        return Err("there is nothing to pad with".into());
    }
    check_len(text.len().saturating_add(missing), row)?;
    let padding: String = fill.chars().cycle().take(missing).collect();
    Ok(if on_the_left { padding + &text } else { text.into_owned() + &padding }.into())
}

/// A negative number counts from the end.
fn split_part<'a>(args: &mut [Value<'a>], row: &Row<'a>) -> Result<Value<'a>> {
    fn nth<'t>(parts: impl Iterator<Item = &'t str> + Clone, number: i64) -> Option<&'t str> {
        let index = if number < 0 { parts.clone().count() as i64 + number } else { number - 1 };
        parts.into_iter().nth(index.try_into().ok()?)
    }
    let number = int_of(&args[2], row)?;
    let [text, separator] = texts(args, row)?;
    let part = match *separator.as_bytes() {
        [] => nth(text.split_inclusive(|_| true), number),
        [byte] => {
            let part = |start| start..next_byte(text.as_bytes(), start, byte).unwrap_or(text.len());
            let next = |last: &Range<usize>| (last.end < text.len()).then(|| part(last.end + 1));
            nth(std::iter::successors(Some(part(0)), next).map(|at| &text[at]), number)
        }
        _ => nth(text.split(&*separator), number),
    };
    let start = part.map_or(0, |part| part.as_ptr().addr() - text.as_ptr().addr());
    let range = start..start + part.map_or(0, str::len);
    Ok(slice(text, range))
}

fn join<'a>(separator: &str, args: &mut [Value<'a>], row: &Row<'a>) -> Result<Value<'a>> {
    let mut joined = String::new();
    for (index, argument) in args.iter_mut().filter(|it| !it.is_null()).enumerate() {
        joined.push_str(if index == 0 { "" } else { separator });
        joined.push_str(&text_of(argument, row)?);
        check_len(joined.len(), row)?;
    }
    Ok(joined.into())
}
