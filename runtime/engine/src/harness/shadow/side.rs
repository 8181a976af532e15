//! One version of one step, and what it makes of each event.

use std::time::Duration;

use wasmill_abi::{Frame, Frames, ValueType};

use super::{Event, Moment};
use crate::Result;
use crate::harness::{Harness, is_same_json};

/// A record that a step has emitted.
#[derive(Clone)]
pub struct Emitted {
    /// As a job's `input` would name its stream.
    pub output: String,
    /// The type of its value.
    pub value_type: ValueType,
    frame: Vec<u8>,
}

/// All that came of some events.
#[derive(Clone, Default)]
pub struct Outcome {
    /// The records, in the order of each output.
    pub records: Vec<Emitted>,
    /// The key and the cause of each failure.
    pub failures: Vec<(Option<String>, String)>,
}

impl Emitted {
    /// The record.
    pub fn frame(&self) -> Frame<'_> {
        Frame::parse(&self.frame).expect("it is one frame")
    }

    fn equals(&self, other: &Emitted) -> bool {
        let (a, b) = (self.frame(), other.frame());
        let json = |frame: Frame<'_>| serde_json::from_slice(frame.value()?).ok();
        let is_same_json = || {
            self.value_type == ValueType::Json
                && json(a).zip(json(b)).is_some_and(|(a, b)| is_same_json(&a, &b, 0.0))
        };
        (&self.output, a.key(), a.time()) == (&other.output, b.key(), b.time())
            && a.attrs().window() == b.attrs().window()
            && a.attrs().headers().eq(b.attrs().headers())
            && (a.value() == b.value() || is_same_json())
    }
}

impl Outcome {
    /// Two versions may word a failure differently.
    pub(super) fn equals(&self, other: &Outcome) -> bool {
        (self.records.len(), self.failures.len()) == (other.records.len(), other.failures.len())
            && self.records.iter().zip(&other.records).all(|(a, b)| a.equals(b))
    }
}

pub struct Side {
    pub harness: Harness,
    watermark: i64,
    pub time_in_guest: Duration,
}

impl Side {
    pub fn new(harness: Harness) -> Self {
        Side { harness, watermark: i64::MIN, time_in_guest: Duration::ZERO }
    }

    pub fn run(&mut self, event: &Event) -> Result<Outcome> {
        let harness = &mut self.harness;
        match *event {
            Event::Record(input, ref frame) => harness.feed(input, frame)?,
            Event::Time(Moment { clock, watermark }) => {
                harness.set_clock(clock.max(harness.now()))?;
                if watermark > self.watermark {
                    self.watermark = watermark;
                    harness.set_watermark(watermark)?;
                }
            }
            Event::End => harness.end()?,
        }
        let mut outcome = Outcome::default();
        for output in &mut harness.outputs {
            outcome.records.extend(Frames::new(&output.take()).map(|frame| Emitted {
                output: output.name.clone(),
                value_type: output.value_type,
                frame: frame.bytes().to_vec(),
            }));
        }
        outcome.failures.extend(harness.take_faults().into_iter().map(|it| (it.key, it.error)));
        let functions = harness.stages.iter_mut().filter_map(|it| it.driver.operator.function());
        self.time_in_guest += functions.map(|function| function.take_time_in_guest()).sum();
        Ok(outcome)
    }
}
