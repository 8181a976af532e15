//! `LIKE` and the functions of regular expressions.

use std::borrow::Cow;

use regex::{Captures, Regex, RegexBuilder};

use super::functions::{check_len, slice};
use super::{Expr, Result, Row, Value};
use crate::value::words::next_byte;

const MAX_LEN: usize = 4 << 10;
const MAX_COMPILED: usize = 1 << 20;

#[derive(Clone, Copy)]
pub enum Syntax {
    Like { escape: Option<char> },
    Regex,
}

#[derive(Clone)]
pub enum Action {
    Test,
    /// The group with this number.
    Extract(usize),
    Replace {
        with: Expr,
        all: bool,
    },
}

#[derive(Clone)]
pub struct Pattern {
    pub subject: Expr,
    pub source: Expr,
    /// Unless the pattern depends on the record.
    pub compiled: Option<Matcher>,
    pub syntax: Syntax,
    pub ignores_case: bool,
    pub action: Action,
}

#[derive(Clone)]
pub enum Matcher {
    /// The texts around the `%` of a `LIKE` that has no other mark. There are at least two.
    Pieces(Vec<String>),
    Regex(Regex),
}

fn has_pieces<'t>(text: &'t str, pieces: &[String]) -> bool {
    let [first, inner @ .., last] = pieces else { return false };
    // On some processors `memcmp` takes a hundred nanoseconds for the pointer of an empty string.
    let rest = if first.is_empty() { Some(text) } else { text.strip_prefix(&**first) };
    let rest = if last.is_empty() { rest } else { rest.and_then(|it| it.strip_suffix(&**last)) };
    let after = |rest: &'t [u8], piece: &String| {
        let at = match piece.as_bytes() {
            [byte] => next_byte(rest, 0, *byte),
            piece => memchr::memmem::find(rest, piece),
        };
        Some(&rest[at? + piece.len()..])
    };
    rest.and_then(|rest| inner.iter().try_fold(rest.as_bytes(), after)).is_some()
}

impl Pattern {
    pub fn compile(&self, source: &str) -> Result<Matcher, String> {
        if source.len() > MAX_LEN {
            return Err("a pattern may have up to 4KiB".into());
        }
        let source = match self.syntax {
            Syntax::Like { escape: None }
                if source.contains('%') && !source.contains('_') && !self.ignores_case =>
            {
                return Ok(Matcher::Pieces(source.split('%').map(String::from).collect()));
            }
            Syntax::Like { escape } => Cow::Owned(like_as_regex(source, escape)?),
            Syntax::Regex => source.into(),
        };
        let mut builder = RegexBuilder::new(&source);
        builder.case_insensitive(self.ignores_case).size_limit(MAX_COMPILED);
        let regex = builder.build().map_err(|error| match error {
            regex::Error::Syntax(text) => {
                let cause = text.lines().last().unwrap_or_default().trim_start_matches("error: ");
                format!("the pattern is not valid: {cause}")
            }
            _ => "the pattern would take more than 1MiB once it is compiled".to_owned(),
        })?;
        match self.action {
            Action::Extract(group) if group >= regex.captures_len() => {
                Err(format!("the pattern has no group {group}"))
            }
            _ => Ok(Matcher::Regex(regex)),
        }
    }

    pub fn eval<'a>(&'a self, row: &Row<'a>) -> Result<Value<'a>> {
        let (subject, own) = (self.subject.eval(row)?, &mut None);
        let matcher = match &self.compiled {
            _ if subject.is_null() => return Ok(Value::Null),
            Some(matcher) => matcher,
            None => {
                let source = self.source.eval(row)?;
                if source.is_null() {
                    return Ok(Value::Null);
                }
                own.insert(self.compile(&row.text(source)?)?)
            }
        };
        let text = row.text(subject)?;
        let regex = match matcher {
            Matcher::Pieces(pieces) => return Ok(Value::Bool(has_pieces(&text, pieces))),
            Matcher::Regex(regex) => regex,
        };
        Ok(match &self.action {
            Action::Test => Value::Bool(regex.is_match(&text)),
            Action::Extract(group) => {
                let found = match group {
                    0 => regex.find(&text),
                    _ => regex.captures(&text).and_then(|groups| groups.get(*group)),
                };
                let range = found.map_or(0..0, |found| found.range());
                slice(text, range)
            }
            Action::Replace { with, all } => match with.eval(row)? {
                Value::Null => Value::Null,
                with => replace(regex, &text, &row.text(with)?, *all, row)?.into(),
            },
        })
    }
}

fn like_as_regex(like: &str, escape: Option<char>) -> Result<String, String> {
    let (mut regex, mut chars) = (String::from("(?s)^"), like.chars());
    while let Some(c) = chars.next() {
        let literal = match c {
            _ if Some(c) == escape => chars.next().ok_or("the pattern ends with its `ESCAPE`")?,
            '%' | '_' => {
                regex.push_str(if c == '%' { ".*" } else { "." });
                continue;
            }
            _ => c,
        };
        regex.push_str(&regex::escape(literal.encode_utf8(&mut [0; 4])));
    }
    // Without an anchor, a search can stop early or skip ahead.
    let regex = regex.strip_suffix(".*").map_or_else(|| format!("{regex}$"), str::to_owned);
    Ok(regex.strip_prefix("(?s)^.*").map_or_else(|| regex.clone(), |rest| format!("(?s){rest}")))
}

fn replace(regex: &Regex, text: &str, with: &str, all: bool, row: &Row<'_>) -> Result<String> {
    let (mut replaced, mut done) = (String::new(), 0);
    for groups in regex.captures_iter(text).take(if all { usize::MAX } else { 1 }) {
        let found = groups.get_match();
        replaced.push_str(&text[done..found.start()]);
        expand(with, &groups, &mut replaced, row)?;
        done = found.end();
    }
    Ok(replaced + &text[done..])
}

/// SQL writes a group as `\1`.
fn expand(with: &str, groups: &Captures<'_>, out: &mut String, row: &Row<'_>) -> Result<()> {
    let mut chars = with.chars();
    while let Some(c) = chars.next() {
        match (c == '\\').then(|| chars.next()).flatten() {
            Some(digit @ '0'..='9') => {
                let group = groups.get(digit as usize - '0' as usize);
                out.push_str(group.map_or("", |group| group.as_str()));
            }
            escaped => out.push(escaped.unwrap_or(c)),
        }
        check_len(out.len(), row)?;
    }
    Ok(())
}
