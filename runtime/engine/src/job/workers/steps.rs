//! A step as plain data. The settings have twins here, since they are public types, and an encoding
//! of their own would be a promise.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasmill_abi::{Clock, ValueType};

use super::config::{Json, members, object};
use crate::Result;
use crate::connector::{Discard, OpenContext, Sink, SinkWriter, Source, SourceReader, Traits};
use crate::graph::{
    Builtin, EventTime, Input, KeyBy, KeyedFunction, Operation, Partitioner, Shape, Transformation,
    Window,
};
use crate::time::TimeUnit;
use crate::value::Field;

/// Defines `$name`, which wraps `$real` and encodes it as `$twin` says. A twin that lacks a variant
/// does not compile.
macro_rules! twin {
    ($name:ident($real:ident = $real_text:tt), $twin:ident = $twin_text:tt $variants:tt) => {
        #[derive(Clone, Serialize, Deserialize)]
        struct $name(#[serde(with = $twin_text)] $real);

        #[derive(Serialize, Deserialize)]
        #[serde(remote = $real_text)]
        enum $twin $variants
    };
}

twin!(Sharing(Partitioner = "Partitioner"), PartitionerTwin = "PartitionerTwin" {
    Forward, Rebalance, Rescale, Broadcast, Global, Hash
});
twin!(Keying(KeyBy = "KeyBy"), KeyByTwin = "KeyByTwin" {
    Key, Field(String), Fields(Vec<String>), Function(String), Constant(String)
});
twin!(Shaping(Shape = "Shape"), ShapeTwin = "ShapeTwin" {
    Tumbling { size: i64 }, Sliding { size: i64, slide: i64 }, Session { gap: i64 }, Count(u32)
});
twin!(Unit(TimeUnit = "TimeUnit"), TimeUnitTwin = "TimeUnitTwin" {
    Seconds, Milliseconds, Microseconds, Nanoseconds
});
twin!(Timing(Clock = "Clock"), ClockTwin = "ClockTwin" { Event, Processing });
twin!(Folding(KeyedFunction = "KeyedFunction"), KeyedFunctionTwin = "KeyedFunctionTwin" {
    Builtin(#[serde(with = "BuiltinTwin")] Builtin, Option<String>),
    Reduce(String), Aggregate(String), Process(String)
});

#[derive(Serialize, Deserialize)]
#[serde(remote = "Builtin")]
enum BuiltinTwin {
    Sum,
    Min,
    Max,
    Count,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Step {
    id: String,
    work: Work,
    inputs: Vec<(String, Option<String>)>,
    parallelism: Option<usize>,
    partitioner: Option<Sharing>,
    chain: bool,
    combine: Option<bool>,
    event_time: Option<Times>,
    error_input: bool,
    config: Vec<(String, Json)>,
}

#[derive(Clone, Serialize, Deserialize)]
enum Work {
    Source(Absent),
    FlatMap(String),
    Keyed(Keying, Option<Windows>, Folding),
    Sink(Absent),
}

/// Shape, offset, lateness, zone and clock.
type Windows = (Shaping, i64, i64, Option<String>, Option<Timing>);

#[derive(Clone, Serialize, Deserialize)]
struct Times {
    field: Option<String>,
    unit: Option<Unit>,
    pattern: Option<String>,
    zone: Option<String>,
    /// `out_of_order`, `idle` and `max_ahead`.
    limits: [Option<Duration>; 3],
}

/// In a worker, a source or a sink of the parent's. It has the traits that shape the graphs.
#[derive(Clone, Serialize, Deserialize)]
struct Absent {
    value_type: ValueType,
    single: bool,
    partitioned: bool,
    bounded_files: bool,
    discards: bool,
}

impl From<Transformation> for Step {
    fn from(step: Transformation) -> Self {
        let Transformation {
            id,
            operation,
            inputs,
            parallelism,
            partitioner,
            chain,
            combine,
            event_time,
            error_input,
            config,
        } = step;
        let windows = |Window { shape, offset, lateness, zone, clock }| {
            (Shaping(shape), offset, lateness, zone, clock.map(Timing))
        };
        let times = |EventTime { field, format, zone, out_of_order, idle, max_ahead, .. }| Times {
            field: field.map(|field| field.as_str().to_owned()),
            unit: format.unit.map(Unit),
            pattern: format.pattern,
            zone,
            limits: [out_of_order, idle, max_ahead],
        };
        let work = match operation {
            Operation::Source(from) => Work::Source(Absent::new(from.traits(), from.value_type())),
            Operation::FlatMap(function) => Work::FlatMap(function),
            Operation::Keyed { key_by, window, function } => {
                Work::Keyed(Keying(key_by), window.map(windows), Folding(function))
            }
            Operation::Sink(sink) => Work::Sink(Absent::new(sink.traits(), ValueType::Bytes)),
        };
        Step {
            id,
            work,
            inputs: inputs.into_iter().map(|Input { step, output }| (step, output)).collect(),
            parallelism,
            partitioner: partitioner.map(Sharing),
            chain,
            combine,
            event_time: event_time.map(times),
            error_input,
            config: members(config),
        }
    }
}

impl Step {
    pub fn build(self) -> Transformation {
        let window = |(shape, offset, lateness, zone, clock): Windows| Window {
            shape: shape.0,
            offset,
            lateness,
            zone,
            clock: clock.map(|clock| clock.0),
        };
        let event_time = |Times { field, unit, pattern, zone, limits }| {
            let (field, [out_of_order, idle, max_ahead]) =
                (field.as_deref().map(Field::new), limits);
            let mut time =
                EventTime { field, zone, out_of_order, idle, max_ahead, ..EventTime::default() };
            (time.format.unit, time.format.pattern) = (unit.map(|unit| unit.0), pattern);
            time
        };
        let operation = match self.work {
            Work::Source(source) => Operation::Source(Arc::new(source)),
            Work::FlatMap(function) => Operation::FlatMap(function),
            Work::Keyed(Keying(key_by), windows, Folding(function)) => {
                Operation::Keyed { key_by, window: windows.map(window), function }
            }
            Work::Sink(sink) => Operation::Sink(Arc::new(sink)),
        };
        Transformation {
            id: self.id,
            operation,
            inputs: self.inputs.into_iter().map(|(step, output)| Input { step, output }).collect(),
            parallelism: self.parallelism,
            partitioner: self.partitioner.map(|partitioner| partitioner.0),
            chain: self.chain,
            combine: self.combine,
            event_time: self.event_time.map(event_time),
            error_input: self.error_input,
            config: object(self.config),
        }
    }
}

impl Absent {
    fn new(traits: Traits, value_type: ValueType) -> Self {
        let Traits { single, partitioned, bounded_files, discards, .. } = traits;
        Absent { value_type, single, partitioned, bounded_files, discards }
    }
}

impl Source for Absent {
    fn traits(&self) -> Traits {
        let Absent { single, partitioned, bounded_files, discards, .. } = *self;
        Traits { single, partitioned, bounded_files, discards, ..Traits::default() }
    }

    fn value_type(&self) -> ValueType {
        self.value_type
    }

    fn open(&self, _: &OpenContext<'_>) -> Result<Vec<Box<dyn SourceReader>>> {
        Ok(Vec::new())
    }
}

impl Sink for Absent {
    fn traits(&self) -> Traits {
        Source::traits(self)
    }

    fn open(&self, cx: &OpenContext<'_>) -> Result<Vec<Box<dyn SinkWriter>>> {
        Ok(if self.discards { Discard::writers(cx) } else { Vec::new() })
    }
}
