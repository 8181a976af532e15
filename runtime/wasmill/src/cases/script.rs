//! Reads a case's `script`.

use std::ops::Range;
use std::path::{Path, PathBuf};

use serde_json::Value as Json;
use wasmill_engine::job::Replacement;
use wasmill_engine::time::TimeFormat;
use wasmill_sandbox::{Limits, Loader};

use super::answer::{self, Answer};
use super::row::{self, Row};
use crate::jobfile::{Parsed, Table, Value};
use crate::{Record, Timer};

/// Each action, with the further keys that may stand beside it.
const ACTIONS: &[(&str, &[&str])] = &[
    ("send", &["input"]),
    ("send_file", &["input", "envelope"]),
    ("watermark", &[]),
    ("clock", &[]),
    ("restart", &[]),
    ("swap", &["module", "config", "files"]),
    ("end", &[]),
    ("set_state", &["step", "state_version"]),
    ("set_timers", &["step"]),
    ("answer", &["step"]),
    ("expect", &["output", "any_order"]),
    ("expect_file", &["output", "any_order"]),
    ("expect_error", &[]),
    ("expect_state", &["step"]),
    ("expect_timers", &["step"]),
    ("expect_log", &[]),
];

/// One entry of a script.
pub struct Line {
    pub span: Range<usize>,
    pub action: Action,
    /// The input, output, step or module that it names.
    pub target: Option<String>,
}

pub enum Action {
    Send(Vec<Record>),
    SendFile { path: PathBuf, envelope: bool },
    Watermark(i64),
    Clock { millis: i64, relative: bool },
    Restart,
    Swap(Box<Replacement>),
    End,
    SetState { states: Vec<(Option<String>, Record)>, version: Option<u32> },
    SetTimers(Vec<Timer>),
    Answer(Vec<Answer>),
    Expect { rows: Vec<Row>, any_order: bool },
    ExpectFile { path: PathBuf, any_order: bool },
    ExpectErrors(Vec<Row>),
    ExpectState(Vec<Row>),
    ExpectTimers(Vec<Row>),
    ExpectLog(Vec<String>),
}

impl Action {
    /// Whether it gives the steps anything to work on.
    pub fn is_input(&self) -> bool {
        use Action::{Send, SendFile, SetState, SetTimers, Swap};
        matches!(self, Send(_) | SendFile { .. } | SetState { .. } | SetTimers(_) | Swap(_))
    }

    pub fn is_expectation(&self) -> bool {
        use Action::{Expect, ExpectErrors, ExpectFile, ExpectLog, ExpectState, ExpectTimers};
        matches!(
            self,
            Expect { .. }
                | ExpectFile { .. }
                | ExpectErrors(_)
                | ExpectState(_)
                | ExpectTimers(_)
                | ExpectLog(_)
        )
    }
}

/// What a script's paths and modules are read with.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub base: &'a Path,
    pub loader: &'a Loader,
    pub modules: &'a crate::jobfile::Modules,
}

impl Reader<'_> {
    pub fn line(self, entry: Value<'_>) -> Parsed<Line> {
        let table = entry
            .table()
            .map_err(|m| m.help("an action is a table, as in `{ send = \"text\" }`"))?;
        let names: Vec<_> = ACTIONS.iter().map(|(name, _)| *name).collect();
        let value = table.one_of(&names, "an action").or_else(|mistake| {
            // A misspelled action is the likelier mistake.
            let others = ACTIONS.iter().flat_map(|(_, others)| *others).copied();
            table.allow(&names.iter().copied().chain(others).collect::<Vec<_>>(), "an action")?;
            Err(mistake)
        })?;
        let others =
            ACTIONS.iter().filter(|(name, _)| *name == value.key).flat_map(|(_, others)| *others);
        let allowed: Vec<_> = others.copied().chain([value.key]).collect();
        table.allow(&allowed, &format!("`{}`", value.key))?;
        let target = ["input", "output", "step", "module"].iter().find_map(|key| table.get(key));
        let mut target = target.map(Value::string).transpose()?;
        let flag = |key| Ok(table.read(key, Value::bool)?.unwrap_or(false));
        let path = || Ok(self.base.join(value.string()?));
        let action = match value.key {
            "send" => Action::Send(each(value, row::RECORD, "value", row::to_record)?),
            "send_file" => Action::SendFile { path: path()?, envelope: flag("envelope")? },
            "watermark" if value.string().is_ok_and(|text| text.starts_with('+')) => {
                return Err(value.error("a watermark cannot be relative"));
            }
            "expect_file" if value.string()?.to_lowercase().ends_with(".csv") => {
                return Err(value.error("expected output is text or `.jsonl`, and not CSV"));
            }
            "watermark" => Action::Watermark(time(value)?),
            "clock" => {
                let relative = value.string().is_ok_and(|text| text.starts_with('+'));
                Action::Clock { millis: time(value)?, relative }
            }
            "restart" | "end" if !value.bool()? => {
                return Err(value.error("this does nothing; write `true`, or take it out"));
            }
            "restart" => Action::Restart,
            "end" => Action::End,
            "swap" => Action::Swap(self.swap(&table, value, &mut target)?.into()),
            "set_state" => {
                let states = each(value, row::STATE, "value", row::to_state)?;
                if states
                    .iter()
                    .any(|(_, state)| state.key.is_none() || state.value == crate::Value::Null)
                {
                    return Err(value.error("a state needs a `key` and a `value`"));
                }
                Action::SetState { states, version: table.read("state_version", Value::count)? }
            }
            "set_timers" => Action::SetTimers(each(value, row::TIMER, "time", row::to_timer)?),
            "answer" => Action::Answer(
                value.one_or_many().into_iter().map(answer::read).collect::<Parsed<_>>()?,
            ),
            "expect" => Action::Expect {
                rows: rows(value, row::RECORD, "value")?,
                any_order: flag("any_order")?,
            },
            "expect_file" => Action::ExpectFile { path: path()?, any_order: flag("any_order")? },
            "expect_error" => Action::ExpectErrors(rows(value, row::ERROR, "error")?),
            "expect_state" => Action::ExpectState(rows(value, row::STATE, "value")?),
            "expect_timers" => Action::ExpectTimers(rows(value, row::TIMER, "time")?),
            _ => match value
                .one_or_many()
                .into_iter()
                .map(Value::string)
                .collect::<Parsed<Vec<_>>>()?
            {
                parts if parts.iter().all(String::is_empty) => {
                    return Err(value.error("this expects nothing"));
                }
                parts => Action::ExpectLog(parts),
            },
        };
        Ok(Line { span: entry.span(), action, target })
    }

    fn swap(
        self,
        table: &Table<'_>,
        path: Value<'_>,
        name: &mut Option<String>,
    ) -> Parsed<Replacement> {
        let names: Vec<_> = self.modules.keys().map(String::as_str).collect();
        if let [only] = names[..] {
            name.get_or_insert(only.into());
        }
        let name = name.as_deref().unwrap_or_default();
        let unknown = || {
            path.error("say which module it replaces, with `module = \"NAME\"`")
                .choose(name, &names)
        };
        let limits: &Limits = self.modules.get(name).ok_or_else(unknown)?.limits();
        let module =
            crate::module::load(self.loader, &self.base.join(path.string()?), limits.clone());
        let entries =
            |key| Ok(table.read(key, Value::table)?.into_iter().flat_map(|t| t.entries()));
        let file = |file: Value<'_>| {
            let bytes = crate::module::read_named_file(&self.base.join(file.string()?), limits);
            Ok((file.key.to_owned(), bytes.map_err(|why| file.error(why))?.into()))
        };
        let config = |step: Value<'_>| Ok((step.key.to_owned(), step.object()?));
        Ok(Replacement {
            module: module.map_err(|why| path.error(why))?,
            files: entries("files")?.map(file).collect::<Parsed<_>>()?,
            config: entries("config")?.map(config).collect::<Parsed<_>>()?,
            named_hash: None,
        })
    }
}

/// Epoch milliseconds, a date and time, or a duration.
fn time(value: Value<'_>) -> Parsed<i64> {
    let json = value.json()?;
    let date = || TimeFormat::default().parse(json.as_str()?.as_bytes()).ok();
    json.as_i64().or_else(|| value.millis().ok()).or_else(date).ok_or_else(|| {
        let mistake = value.error(format!("`{}` must be a time", value.key));
        mistake.help("write epoch milliseconds, \"5s\" after the epoch, or 2026-01-31T12:00:00Z")
    })
}

/// One row or a list of them. What is no table is short for a row with the key `short` alone.
fn rows(value: Value<'_>, names: &[&str], short: &str) -> Parsed<Vec<Row>> {
    each(value, names, short, |row| Ok(row.clone()))
}

fn each<T>(
    list: Value<'_>,
    names: &[&str],
    short: &str,
    make: impl Fn(&Row) -> Result<T, String>,
) -> Parsed<Vec<T>> {
    let field = |name: &str, value: Value<'_>| {
        let is_time =
            matches!(name, "time" | "window_start" | "window_end") && value.bool().is_err();
        let json = match is_time {
            true => Json::from(time(value)?),
            false => value
                .json()
                .or_else(|mistake| value.number().map(row::float).map_err(|_| mistake))?,
        };
        Ok((name.to_owned(), json))
    };
    let one = |value: Value<'_>| {
        let row: Row = match value.table() {
            Err(_) => Row::from_iter([field(short, value)?]),
            Ok(table) => {
                table.allow(names, &format!("`{}`", list.key)).map_err(|mistake| match short {
                    "value" if !names.iter().any(|name| table.get(name).is_some()) => {
                        let guess = mistake.help.clone().unwrap_or_default();
                        mistake.help(format!("{guess}\na JSON object goes under `value`, as in `{{ value = {{ a = 1 }} }}`"))
                    }
                    _ => mistake,
                })?;
                table.entries().map(|entry| field(entry.key, entry)).collect::<Parsed<_>>()?
            }
        };
        make(&row).map_err(|why| value.error(why))
    };
    list.one_or_many().into_iter().map(one).collect()
}
