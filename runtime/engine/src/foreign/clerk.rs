//! One of the engine's own operators, called for one value at a time.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasmill_abi::{Frame, Frames, Parts, ValueType};

use crate::Error;
use crate::fault::Origins;
use crate::graph::{
    Builtin, EventTime, Graphs, Input, KeyBy, KeyedFunction, NodeKind, Operation, Output, Pipeline,
    Transformation, Window,
};
use crate::harness::StandIn;
use crate::operator::{BuildContext, Context, Flow, Operator, Signal, build};
use crate::time::{TimeUnit, epoch_micros};

const UNITS: [(&str, TimeUnit); 4] = [
    ("s", TimeUnit::Seconds),
    ("ms", TimeUnit::Milliseconds),
    ("us", TimeUnit::Microseconds),
    ("ns", TimeUnit::Nanoseconds),
];

/// What a [`Clerk`] finds in a value.
#[derive(Serialize, Deserialize)]
pub struct Chore {
    input: ValueType,
    find: Find,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Find {
    Field(String),
    Fields(Vec<String>),
    Constant(String),
    /// What a built-in reduce takes from a record, as a value of the step's output type.
    Operand {
        field: Option<String>,
        counts: bool,
    },
    /// The timestamp, as an `i64`.
    Time {
        field: Option<String>,
        unit: Option<String>,
        format: Option<String>,
        zone: Option<String>,
        max_ahead: Option<Duration>,
    },
}

impl Chore {
    /// The chore of a key selector, a built-in reduce or an `event_time`.
    pub fn of(kind: &NodeKind, input: ValueType) -> Option<Self> {
        let find = match kind.clone() {
            NodeKind::KeySelector(KeyBy::Field(field)) => Find::Field(field),
            NodeKind::KeySelector(KeyBy::Fields(fields)) => Find::Fields(fields),
            NodeKind::KeySelector(KeyBy::Constant(key)) => Find::Constant(key),
            NodeKind::Builtin(builtin, field) => {
                Find::Operand { field, counts: builtin == Builtin::Count }
            }
            NodeKind::EventTime { settings, .. } => Find::Time {
                field: settings.field.map(|field| field.as_str().to_owned()),
                unit: (UNITS.iter().find(|(_, unit)| Some(*unit) == settings.format.unit))
                    .map(|(name, _)| (*name).to_owned()),
                format: settings.format.pattern,
                zone: settings.zone,
                max_ahead: settings.max_ahead,
            },
            _ => return None,
        };
        Some(Chore { input, find })
    }

    /// A job whose second node does the chore.
    fn job(self) -> Pipeline {
        let stand_in = Arc::new(StandIn(self.input));
        let step = |id: &str, operation, input: &str| {
            let inputs = vec![Input { step: input.to_owned(), output: None }];
            Transformation::new(id.to_owned(), operation, inputs)
        };
        let mut source =
            Transformation::new("in".into(), Operation::Source(stand_in.clone()), Vec::new());
        let count = KeyedFunction::Builtin(Builtin::Count, None);
        let (key_by, function) = match self.find {
            Find::Field(field) => (KeyBy::Field(field), count),
            Find::Fields(fields) => (KeyBy::Fields(fields), count),
            Find::Constant(key) => (KeyBy::Constant(key), count),
            Find::Operand { field, counts } => {
                let builtin = if counts { Builtin::Count } else { Builtin::Sum };
                (KeyBy::Key, KeyedFunction::Builtin(builtin, field))
            }
            Find::Time { field, unit, format, zone, max_ahead } => {
                let mut time = EventTime { zone, max_ahead, ..EventTime::default() };
                time.format.pattern = format;
                time.format.unit = (UNITS.iter().find(|(name, _)| Some(*name) == unit.as_deref()))
                    .map(|(_, unit)| *unit);
                source.event_time = Some(field.iter().fold(time, |time, field| time.field(field)));
                (KeyBy::Key, count)
            }
        };
        // The sum of a window of one record is that record's number, and leaves no state.
        let keyed = Operation::Keyed { key_by, window: Some(Window::count(1)), function };
        let transformations =
            vec![source, step("work", keyed, "in"), step("out", Operation::Sink(stand_in), "work")];
        Pipeline { transformations, ..Pipeline::new("chore") }
    }
}

/// Does a [`Chore`].
pub struct Clerk {
    operator: Box<dyn Operator>,
    cx: Context,
    answer: fn(Frame<'_>) -> Option<Vec<u8>>,
    input: Vec<u8>,
}

impl Clerk {
    /// A clerk for `chore`.
    pub fn new(chore: Chore) -> Result<Self, Error> {
        let answer: fn(Frame<'_>) -> _ = match chore.find {
            Find::Operand { .. } => |record| record.value().map(<[u8]>::to_vec),
            Find::Time { .. } => |record| record.time().map(|time| time.to_le_bytes().to_vec()),
            _ => |record| record.key().map(<[u8]>::to_vec),
        };
        let Graphs { pipeline, stream, .. } = &Graphs::translate(chore.job())?;
        let node = BuildContext { pipeline, stream, node: 1, subtask: 0 };
        let operator = build(node)?.ok_or(Error::Internal("a chore has no operator".into()))?;
        let read = [Output::Main, Output::Errors];
        let cx = node.context(&read, &Origins::default(), Arc::default(), None);
        Ok(Clerk { operator, cx, answer, input: Vec::new() })
    }

    /// What it finds in a record's value and timestamp, or why the record fails.
    pub fn find(&mut self, value: Option<&[u8]>, time: Option<i64>) -> Result<Vec<u8>, String> {
        self.input.clear();
        Parts { value, time, ..Parts::record(&[]).with_key(b"") }.write(&mut self.input);
        self.cx.kept_faults = Some(Vec::new());
        self.work().map_err(|error| error.to_string())?;
        let mut answer = None;
        self.cx.drain(|port, frames| {
            if port == Output::Main.index() {
                answer = Frames::new(frames).find(Frame::is_record).and_then(self.answer);
            }
        });
        let fault = self.cx.kept_faults.take().and_then(|mut faults| faults.pop());
        answer.ok_or_else(|| fault.map(|fault| fault.error).unwrap_or_default())
    }

    fn work(&mut self) -> Result<(), Error> {
        self.cx.time.now = epoch_micros() / 1000;
        let mut rest = &self.input[..];
        while !rest.is_empty() {
            rest = &rest[self.operator.process(rest, &mut self.cx)?..];
        }
        while self.operator.signal(Signal::Flush, &mut self.cx)? == Flow::Paused {}
        Ok(())
    }
}
