//! Plays a script once, on one harness.

use std::ops::Range;
use std::path::{Path, PathBuf};

use wasmill_abi::{Frame, Frames, Tag, ValueType};
use wasmill_engine::element::StreamElement;
use wasmill_sandbox::Conditions;

use super::answer::Answer;
use super::expect::expect_errors;
use super::golden::{self, Golden};
use super::named;
use super::row::{self, Row};
use super::script::{Action, Line};
use super::subject::Subject;
use crate::{ErrorKind, Harness, Record};

/// Why a script did not pass.
pub struct Problem {
    pub span: Range<usize>,
    pub title: String,
    /// Paragraphs to show below the line.
    pub details: Vec<String>,
    /// Whether the case is at fault, and not the module.
    pub invalid: bool,
}

impl Problem {
    pub fn new(title: impl Into<String>, details: impl IntoIterator<Item = String>) -> Self {
        Problem {
            span: 0..0,
            title: title.into(),
            details: details.into_iter().collect(),
            invalid: false,
        }
    }

    pub fn invalid(title: String) -> Self {
        Problem { invalid: true, ..Problem::new(title, None) }
    }
}

impl From<crate::Error> for Problem {
    fn from(error: crate::Error) -> Self {
        Problem {
            invalid: error.kind() == ErrorKind::Invalid,
            ..Problem::new(error.to_string(), None)
        }
    }
}

impl From<wasmill_engine::Error> for Problem {
    fn from(error: wasmill_engine::Error) -> Self {
        crate::Error::engine(error).into()
    }
}

pub type Played<T = ()> = Result<T, Problem>;

/// A failed record or a refusal that no `expect_error` has taken yet.
pub struct Pending {
    pub row: Row,
    pub text: String,
    /// The action that it came of, or the batch's last.
    span: Range<usize>,
}

pub struct Player {
    pub harness: Harness,
    /// Records and watermarks that follow each other go in as one batch, as they may in a job.
    batch: Vec<u8>,
    batch_input: usize,
    pub errors: Vec<Pending>,
    pub log: Vec<String>,
    /// How much of the log an `expect_log` has seen.
    pub log_seen: usize,
    span: Range<usize>,
    /// With `--update`, the files to write if the case passes.
    pub updates: Option<Vec<(PathBuf, Golden)>>,
    /// Whether a record has run into the time limit.
    pub timed_out: bool,
}

/// Returns the player, unless the case expected that the step would not open.
pub fn play(
    subject: &Subject,
    script: &[Line],
    conditions: Conditions,
    update: bool,
) -> Played<Option<Player>> {
    let ids: Vec<_> = subject.ids.iter().map(String::as_str).collect();
    let harness = match (Harness::open(subject.pipeline.clone(), &ids, conditions), script) {
        (Ok(harness), _) => harness,
        (
            Err(error @ wasmill_engine::Error::Function { .. }),
            [Line { action: Action::ExpectErrors(rows), span, .. }],
        ) => {
            let checked = expect_errors(rows, &[refusal(&error, span)]);
            return checked
                .map(|()| None)
                .map_err(|problem| Problem { span: span.clone(), ..problem });
        }
        (Err(error), _) => return Err(error.into()),
    };
    let (batch, errors, log) = Default::default();
    let mut player = Player {
        harness,
        batch,
        batch_input: 0,
        errors,
        log,
        log_seen: 0,
        span: 0..0,
        updates: update.then(Vec::new),
        timed_out: false,
    };
    let played = script.iter().try_for_each(|line| {
        let acted =
            player.act(line).map_err(|problem| Problem { span: line.span.clone(), ..problem });
        player.span = line.span.clone();
        player.collect();
        acted
    });
    match played.and_then(|()| player.finish()) {
        Ok(()) => Ok(Some(player)),
        Err(problem) => Err(player.explain(problem)),
    }
}

fn refusal(error: &wasmill_engine::Error, span: &Range<usize>) -> Pending {
    let text = error.to_string();
    Pending {
        row: Row::from_iter([("error".into(), text.clone().into())]),
        text,
        span: span.clone(),
    }
}

impl Player {
    fn act(&mut self, line: &Line) -> Played {
        let target = line.target.as_deref();
        match &line.action {
            Action::Send(records) => {
                return records.iter().try_for_each(|record| self.send(target, record, &[]));
            }
            Action::SendFile { path, envelope } => return self.send_file(target, path, *envelope),
            Action::Watermark(time) if self.harness.engine.takes_watermarks_in_batches() => {
                StreamElement::Watermark(*time).encode(&mut self.batch);
                return Ok(());
            }
            _ => self.flush()?,
        }
        let harness = &mut self.harness;
        match &line.action {
            Action::Watermark(time) => harness.process_watermark(*time)?,
            Action::Clock { millis, relative } => {
                let from = if *relative { harness.engine.now() } else { 0 };
                harness.set_processing_time(from.saturating_add(*millis))?;
            }
            Action::Restart => {
                let snapshot = harness.snapshot();
                harness.restore(&snapshot)?;
            }
            Action::Swap(replacement) => {
                match harness.engine.swap(target.unwrap_or_default(), *replacement.clone()) {
                    Err(error @ wasmill_engine::Error::Refused(_)) => {
                        self.errors.push(refusal(&error, &line.span))
                    }
                    swapped => swapped?,
                }
            }
            Action::End => harness.end_input()?,
            Action::SetState { states, version } => {
                let (current, mut frames) = (harness.engine.state_type(target)?, Vec::new());
                let is_older =
                    version.is_some() && *version != harness.engine.state_version(target)?;
                for (name, state) in states {
                    // Nothing says what type an older version had.
                    let value_type = if is_older { state.value.own_type() } else { current };
                    let encoded = match name {
                        Some(name) => named::encode(
                            state,
                            name,
                            harness.engine.named_states(target)?,
                            is_older,
                            &mut frames,
                        ),
                        None => state.encode(Tag::STATE, value_type, &[], &mut frames),
                    };
                    encoded.map_err(Problem::invalid)?;
                }
                match harness.engine.add_entries(target, &frames, *version) {
                    Err(error @ wasmill_engine::Error::Refused(_)) => {
                        self.errors.push(refusal(&error, &line.span))
                    }
                    added => added?,
                }
            }
            Action::SetTimers(timers) => {
                let mut frames = Vec::new();
                timers.iter().for_each(|timer| timer.encode(&mut frames));
                harness.engine.add_entries(target, &frames, None)?;
            }
            Action::Answer(answers) => {
                for Answer { args, outcome } in answers {
                    harness.answer(target, args, outcome.as_ref().map_err(String::as_str))?;
                }
            }
            expectation => self.check(expectation, target)?,
        }
        Ok(())
    }

    fn send(&mut self, input: Option<&str>, record: &Record, attrs: &[u8]) -> Played {
        let input = input.map_or(Ok(0), |name| self.harness.engine.input(name))?;
        if input != self.batch_input {
            self.flush()?;
            self.batch_input = input;
        }
        let value_type = self.harness.engine.inputs()[input].value_type;
        let encoded = record.encode(Tag::RECORD, value_type, attrs, &mut self.batch);
        encoded.map_err(|why| Problem::invalid(format!("the step reads {value_type}, and {why}")))
    }

    fn send_file(&mut self, input: Option<&str>, path: &Path, envelope: bool) -> Played {
        let engine = &self.harness.engine;
        let (max_record, format) =
            (engine.graphs().plan.max_record, envelope.then_some(crate::Format::Jsonl));
        let (frames, _) =
            golden::read(path, format, max_record, engine.origins()).map_err(Problem::invalid)?;
        for (n, frame) in Frames::new(&frames).filter(Frame::is_record).enumerate() {
            let placed = |why: &str| format!("{}, record {}: {why}", path.display(), n + 1);
            let record = match envelope {
                false => Ok(Record::decode(frame, ValueType::Text)),
                true => serde_json::from_slice(frame.value().unwrap_or_default())
                    .map_err(|_| "it is no JSON object".to_owned())
                    .and_then(|row| row::to_record(&row)),
            };
            let record = record.map_err(|why| Problem::invalid(placed(&why)))?;
            let sent = self.send(input, &record, frame.attrs().rest());
            sent.map_err(|problem| Problem { title: placed(&problem.title), ..problem })?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Played {
        if !self.batch.is_empty() {
            self.harness.engine.feed(self.batch_input, &std::mem::take(&mut self.batch))?;
            self.collect();
        }
        Ok(())
    }

    pub fn collect(&mut self) {
        self.log.extend(self.harness.take_log());
        for fault in self.harness.engine.take_faults() {
            let row =
                serde_json::to_value(&fault).and_then(serde_json::from_value).unwrap_or_default();
            self.timed_out |= fault.error.starts_with("timed out");
            self.errors.push(Pending { row, text: format!("{fault:#}"), span: self.span.clone() });
        }
    }

    fn finish(&mut self) -> Played {
        self.flush().map_err(|problem| Problem { span: self.span.clone(), ..problem })?;
        let Some(first) = self.errors.first() else { return Ok(()) };
        let problem = Problem::new("something failed by here, and no `expect_error` follows", None);
        Err(Problem { span: first.span.clone(), ..problem })
    }
}
