//! The Kafka source and sink, on librdkafka. `docs/reference/kafka.md` describes them.
//!
//! The settings are there in every build, so that one without the `kafka` feature can say what a
//! job lacks.

#[cfg(not(feature = "kafka"))]
mod absent;
#[cfg(feature = "kafka")]
mod admin;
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
use wasmill_engine::Result;
use wasmill_engine::connector::{
    Check, OpenContext, Sink, SinkSpec, SinkWriter, Source, SourceReader, SourceSpec,
};

use crate::Format;

/// The header that carries a record's time, in epoch milliseconds, where its timestamp cannot.
#[cfg(feature = "kafka")]
const TIME_HEADER: &str = "wasmill.time";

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
    fn check_as(&self, role: Role) -> Check {
        if cfg!(not(feature = "kafka")) {
            let why =
                "this Wasmill was built without Kafka; build it with the cargo feature `kafka`";
            return Err((if role == Role::Source { "source" } else { "sink" }, why.into()));
        }
        let is_plain = [Format::Text, Format::Jsonl, Format::Bytes].contains(&self.format);
        if !is_plain && !self.format.has_schema() {
            let why = "Kafka's formats are `text`, `jsonl`, `bytes`, `avro` and `protobuf`";
            return Err(("format", why.into()));
        }
        self.kafka.check(role)?;
        self.kafka.schemas.check(self.format, role == Role::Sink)
    }
}

impl Source for Step {
    fn spec(&self) -> SourceSpec {
        SourceSpec {
            replayable: true,
            partitioned: true,
            catches_up: self.kafka.until.is_none(),
            acknowledges: self.kafka.group.is_some(),
            ..SourceSpec::new("kafka", &self.kafka.topic, self.format.value_type())
        }
    }

    fn check(&self, _: &[PathBuf]) -> Check {
        self.check_as(Role::Source)
    }

    fn open(&self, cx: &OpenContext<'_>) -> Result<Vec<Box<dyn SourceReader>>> {
        open_source(&self.kafka, self.format, cx)
    }
}

impl Sink for Step {
    fn spec(&self) -> SinkSpec {
        SinkSpec {
            exactly_once: self.kafka.delivery != Some(Delivery::AtLeastOnce),
            needs_checkpoints: self.kafka.delivery == Some(Delivery::ExactlyOnce),
            ..SinkSpec::new("kafka", &self.kafka.topic)
        }
    }

    fn check(&self) -> Check {
        self.check_as(Role::Sink)
    }

    fn open(&self, cx: &OpenContext<'_>) -> Result<Vec<Box<dyn SinkWriter>>> {
        open_sink(&self.kafka, self.format, cx)
    }
}
