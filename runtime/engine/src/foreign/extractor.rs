//! Takes a key, an operand or a timestamp from one record at a time.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wasmill_abi::{Frame, Frames, Parts, ValueType};

use super::values::{self, Operands};
use crate::Error;
use crate::clock::{Clock, SystemClock};
use crate::fault::{Origins, Reporter};
use crate::graph::{NodeKind, Output};
use crate::operator::{Context, Driver, Selection, TimestampsAndWatermarks};
use crate::plan::{Builtin, EventTime, KeyBy};
use crate::time::{Time, TimeZone};
use crate::value::Field;

/// What an [`Extractor`] takes from values of which type.
#[derive(Serialize, Deserialize)]
pub struct ExtractorSpec {
    input: ValueType,
    target: Target,
}

#[derive(Serialize, Deserialize)]
enum Target {
    Key(KeyBy),
    /// What a built-in reduce takes from a record, as a value of the step's output type.
    Operand(Builtin, Option<String>),
    /// The timestamp, as an `i64`.
    Time {
        settings: EventTime,
        hold: bool,
    },
}

impl ExtractorSpec {
    /// That of a key selector, a built-in reduce or an `event_time`.
    pub fn of(kind: &NodeKind, input: ValueType) -> Option<Self> {
        let target = match kind.clone() {
            NodeKind::KeySelector(key_by) => Target::Key(key_by),
            NodeKind::Builtin(builtin, field) => Target::Operand(builtin, field),
            NodeKind::EventTime { settings, hold, .. } => Target::Time { settings, hold },
            _ => return None,
        };
        Some(ExtractorSpec { input, target })
    }
}

/// Does the part of an operator's work that reads a value and calls no function.
pub struct Extractor {
    work: Work,
    /// The current record.
    frame: Vec<u8>,
}

enum Work {
    Key(Selection, ValueType),
    Operand(Operands),
    Time(Box<Driver>),
}

impl Extractor {
    /// The extractor that `spec` describes.
    pub fn new(ExtractorSpec { input, target }: ExtractorSpec) -> Result<Self, Error> {
        let work = match target {
            Target::Key(key_by) => Work::Key(Selection::of(&key_by)?, input),
            Target::Operand(builtin, field) => {
                let field = field.as_deref().map(Field::new);
                Work::Operand(Operands::new(field, input, builtin == Builtin::Count))
            }
            Target::Time { mut settings, hold } => {
                let zone = settings.zone.as_deref().map(TimeZone::get).transpose();
                settings.format.zone = zone.map_err(|error| Error::Invalid(error.to_string()))?;
                // The other engine makes the watermarks.
                settings.by_partition = false;
                settings.idle = None;
                let operator =
                    Box::new(TimestampsAndWatermarks::new(settings, None, hold, 0, input));
                let reporter = Reporter::bare("", input, Origins::default());
                let cx = Context::new(0, &[Output::Main, Output::Errors], reporter, Arc::default());
                Work::Time(Box::new(Driver { operator, cx }))
            }
        };
        Ok(Extractor { work, frame: Vec::new() })
    }

    /// What it finds in a record's value and timestamp, or why the record fails.
    pub fn find(&mut self, value: Option<&[u8]>, time: Option<i64>) -> Result<Vec<u8>, String> {
        self.frame.clear();
        Parts { value, time, ..Parts::record(&[]).with_key(b"") }.write(&mut self.frame);
        let record = Frame::parse(&self.frame).ok_or("the record is too large")?;
        match &mut self.work {
            Work::Key(selection, input) => values::key(selection, *input, record),
            Work::Operand(operands) => operands.read(record),
            Work::Time(driver) => Ok(timestamp(driver, record)?.to_le_bytes().to_vec()),
        }
    }
}

/// The timestamp that the operator of an `event_time` gives `record`.
fn timestamp(driver: &mut Driver, record: Frame<'_>) -> Result<i64, String> {
    let time = Time { now: SystemClock.epoch_micros() / 1000, starved: 0 };
    let mut found = None;
    let mut drain = |cx: &mut Context| -> Result<(), Error> {
        cx.drain(|port, frames| {
            if port == Output::Main.index() {
                found =
                    found.or(Frames::new(frames).find(Frame::is_record).and_then(|it| it.time()));
            }
        });
        Ok(())
    };
    driver.cx.kept_faults = Some(Vec::new());
    driver.process_all(record.bytes(), time, &mut drain).map_err(|error| error.to_string())?;
    let fault = driver.cx.kept_faults.take().and_then(|mut faults| faults.pop());
    found.ok_or_else(|| fault.map(|fault| fault.error).unwrap_or_default())
}
