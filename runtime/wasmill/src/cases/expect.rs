//! Holds a script's expectations against what has happened, and explains a failure.

use std::path::Path;

use wasmill_abi::ValueType;
use wasmill_sandbox::escape_controls;

use super::compare::Expected;
use super::golden::Golden;
use super::named;
use super::play::{Pending, Played, Player, Problem};
use super::row::{self, Row};
use super::script::Action;
use crate::Record;

fn expect(what: &str, expected: Expected<'_>, actual: &[Row]) -> Played {
    expected
        .diff(actual)
        .map_or(Ok(()), |diff| Err(Problem::new(format!("{what} not as expected"), [diff])))
}

pub fn expect_errors(rows: &[Row], errors: &[Pending]) -> Played {
    let actual: Vec<_> = errors.iter().map(|error| error.row.clone()).collect();
    let expected =
        Expected { rows, names: row::ERROR, value_type: ValueType::Text, any_order: true };
    expect("the errors are", expected, &actual)
}

impl Player {
    pub fn check(&mut self, expectation: &Action, target: Option<&str>) -> Played {
        let harness = &mut self.harness;
        let as_rows = |records: Vec<Record>| records.iter().map(row::of_record).collect::<Vec<_>>();
        let names = row::RECORD;
        match expectation {
            Action::Expect { rows, any_order } => {
                let output = harness.engine.output(target)?;
                let (value_type, what) =
                    (output.value_type, format!("the output of `{}` is", output.name));
                let expected = Expected { rows, names, value_type, any_order: *any_order };
                expect(&what, expected, &as_rows(harness.take(target)?))
            }
            Action::ExpectFile { path, any_order } => self.expect_file(target, path, *any_order),
            Action::ExpectErrors(rows) => {
                expect_errors(rows, &self.errors).map(|()| self.errors.clear())
            }
            Action::ExpectState(rows) => {
                let (mut states, named) =
                    (as_rows(harness.state(target)?), harness.named_states(target)?);
                states.extend(named.iter().map(named::to_row));
                let value_type = if named.is_empty() {
                    harness.engine.state_type(target)?
                } else {
                    ValueType::Json
                };
                expect(
                    "the state is",
                    Expected { rows, names: row::STATE, value_type, any_order: true },
                    &states,
                )
            }
            Action::ExpectTimers(rows) => {
                let timers: Vec<_> = harness.timers(target)?.iter().map(row::of_timer).collect();
                let expected = Expected {
                    rows,
                    names: row::TIMER,
                    value_type: ValueType::Text,
                    any_order: true,
                };
                expect("the timers are", expected, &timers)
            }
            Action::ExpectLog(parts) => {
                let lines = &self.log[std::mem::replace(&mut self.log_seen, self.log.len())..];
                let missing =
                    parts.iter().find(|part| !lines.iter().any(|line| line.contains(*part)));
                missing.map_or(Ok(()), |part| {
                    Err(Problem::new(
                        format!("no new log line has `{}`", escape_controls(part)),
                        None,
                    ))
                })
            }
            _ => Ok(()),
        }
    }

    fn expect_file(&mut self, target: Option<&str>, path: &Path, any_order: bool) -> Played {
        let output = self.harness.engine.output(target)?;
        let golden = Golden::new(path, &output.take(), output.value_type);
        let diff = match path.exists() {
            true => golden.diff(path, any_order),
            false => Ok(Some("there is no such file".into())),
        };
        match diff {
            Ok(None) => Ok(()),
            _ if let Some(updates) = &mut self.updates => {
                updates.push((path.to_owned(), golden));
                Ok(())
            }
            Ok(Some(diff)) => {
                let help = "help: if the output is right, `--update` writes it to the file".into();
                Err(Problem::new(
                    format!("the output is not that in {}", path.display()),
                    [diff, help],
                ))
            }
            Err(why) => Err(Problem::invalid(why)),
        }
    }

    /// Adds where time stands, the failed records and the end of the log.
    pub fn explain(mut self, mut problem: Problem) -> Problem {
        const MAX_ERRORS: usize = 3;
        const MAX_LOG_LINES: usize = 20;
        self.collect();
        let windows = self.harness.engine.describe_windows().join("\n");
        problem
            .details
            .extend(Some(windows).filter(|windows| !windows.is_empty() && !problem.invalid));
        problem.details.extend(self.errors.iter().take(MAX_ERRORS).map(|error| error.text.clone()));
        if self.errors.len() > MAX_ERRORS {
            problem.details.push(format!("and {} more errors", self.errors.len() - MAX_ERRORS));
        }
        let last = &self.log[self.log.len().saturating_sub(MAX_LOG_LINES)..];
        if !last.is_empty() {
            let which = if last.len() < self.log.len() { "the end of the" } else { "the" };
            problem.details.push(format!("{which} guest's log:\n  {}", last.join("\n  ")));
        }
        problem
    }
}
