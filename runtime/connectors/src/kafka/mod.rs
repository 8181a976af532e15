//! The Kafka source and sink, on librdkafka. `docs/kafka.md` describes them.
//!
//! The settings are there in every build, so that one without the `kafka` feature can say what a
//! job lacks.

#[cfg(not(feature = "kafka"))]
mod absent;
#[cfg(feature = "kafka")]
mod client;
#[cfg(feature = "kafka")]
mod events;
mod properties;
mod settings;
#[cfg(feature = "kafka")]
mod sink;
#[cfg(feature = "kafka")]
mod source;

use std::path::{Path, PathBuf};
use std::sync::Arc;

#[cfg(not(feature = "kafka"))]
use absent::{accepts, open_sink, open_source};
#[cfg(feature = "kafka")]
use client::accepts;
pub use properties::{Role, check_property, is_known, is_secret};
pub use settings::{Delivery, Kafka, KafkaOffset};
#[cfg(feature = "kafka")]
use sink::open as open_sink;
#[cfg(feature = "kafka")]
use source::open as open_source;
use wasmill_abi::ValueType;
use wasmill_engine::Result;
use wasmill_engine::connector::{OpenContext, Sink, SinkWriter, Source, SourceReader, Traits};

use crate::Format;

/// A source of `topic`. The files that its properties name are relative to `base`.
pub fn source(topic: Kafka, base: &Path, format: Option<Format>) -> Arc<dyn Source> {
    Arc::new(Step {
        kafka: topic.relative_to(base).with_reset_as_start(),
        format: format.unwrap_or_default(),
    })
}

/// A sink to `topic`. The files that its properties name are relative to `base`.
pub fn sink(topic: Kafka, base: &Path, format: Option<Format>) -> Arc<dyn Sink> {
    Arc::new(Step { kafka: topic.relative_to(base), format: format.unwrap_or_default() })
}

struct Step {
    kafka: Kafka,
    format: Format,
}

impl Step {
    fn check_as(&self, role: Role) -> Result<(), (&'static str, String)> {
        if cfg!(not(feature = "kafka")) {
            let why =
                "this Wasmill was built without Kafka; build it with the cargo feature `kafka`";
            return Err((if role == Role::Source { "source" } else { "sink" }, why.into()));
        }
        if ![Format::Text, Format::Jsonl, Format::Bytes].contains(&self.format) {
            return Err(("format", "Kafka's formats are `text`, `jsonl` and `bytes`".into()));
        }
        self.kafka.check(role)
    }

    fn common_traits(&self) -> Traits {
        Traits { kind: "kafka", target: self.kafka.topic.clone(), ..Traits::default() }
    }
}

impl Source for Step {
    fn traits(&self) -> Traits {
        Traits { exactly_once: true, partitioned: true, ..self.common_traits() }
    }

    fn value_type(&self) -> ValueType {
        self.format.value_type()
    }

    fn check(&self, _: &[PathBuf]) -> Result<(), (&'static str, String)> {
        self.check_as(Role::Source)
    }

    fn open(&self, cx: &OpenContext<'_>) -> Result<Vec<Box<dyn SourceReader>>> {
        open_source(&self.kafka, self.format, cx)
    }
}

impl Sink for Step {
    fn traits(&self) -> Traits {
        Traits {
            exactly_once: self.kafka.delivery != Some(Delivery::AtLeastOnce),
            needs_checkpoints: self.kafka.delivery == Some(Delivery::ExactlyOnce),
            ..self.common_traits()
        }
    }

    fn check(&self) -> Result<(), (&'static str, String)> {
        self.check_as(Role::Sink)
    }

    fn open(&self, cx: &OpenContext<'_>) -> Result<Vec<Box<dyn SinkWriter>>> {
        open_sink(&self.kafka, self.format, cx)
    }
}
