//! A record that failed: its report, and its form on the `errors` output.

use std::fmt;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};
use wasmill_abi::attr::Position;
use wasmill_abi::{Frames, Parts, ValueType};
use wasmill_sandbox::{Fault, Variables, escape_controls, redact};

use crate::clock::{Clock, SystemClock};
use crate::element::PartitionId;
use crate::status::ErrorStatus;
use crate::value::as_text;

/// A place in a source's input, as a person would name it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// The file's path, `stdin`, or the peer's address.
    pub source: String,
    /// The line, counting from 1.
    pub line: u64,
}

/// A file or connection that records come from.
pub trait Origin: Send + Sync {
    /// The place at a record's offset. It is asked only when a record fails. Offsets that are less
    /// than 2^32 apart must be of one input, and as far apart as their lines.
    fn locate(&self, offset: u64) -> Place;

    /// The source of that place, for an origin that can tell it at less cost than the line.
    fn name(&self, offset: u64) -> String {
        self.locate(offset).source
    }
}

/// A partition of a topic, whose records have offsets in place of lines.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Partition {
    /// The topic's name.
    pub topic: Arc<str>,
    /// The partition's number.
    pub partition: i32,
}

impl fmt::Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "topic {}, partition {}", self.topic, self.partition)
    }
}

/// Where a failed record was read.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
enum SourcePosition {
    Line(Place),
    Offset {
        #[serde(flatten)]
        of: Partition,
        offset: u64,
    },
}

impl fmt::Display for SourcePosition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            SourcePosition::Line(place) => write!(f, "{}:{}", place.source, place.line),
            SourcePosition::Offset { of, offset } => write!(f, "{of}, offset {offset}"),
        }
    }
}

#[derive(Clone)]
enum Entry {
    Lines(Arc<dyn Origin>),
    Partition(Partition),
}

/// What is known of a position.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Location {
    Line(Place),
    Partition(Partition),
}

/// A job's origins. A record carries the number of its own, which is cheaper than a name.
#[derive(Clone, Default)]
pub struct Origins {
    entries: Arc<RwLock<Vec<Entry>>>,
    /// In a worker, how to ask the process that has the sources.
    elsewhere: Option<Arc<dyn Fn(Position) -> Option<Location> + Send + Sync>>,
}

impl Origins {
    pub(crate) fn elsewhere(
        find: impl Fn(Position) -> Option<Location> + Send + Sync + 'static,
    ) -> Self {
        Origins { elsewhere: Some(Arc::new(find)), ..Origins::default() }
    }

    /// Gives `origin` a number.
    pub fn register(&self, origin: Arc<dyn Origin>) -> u32 {
        self.add(Entry::Lines(origin))
    }

    /// Gives `partition` a number.
    pub fn register_partition(&self, partition: Partition) -> u32 {
        self.add(Entry::Partition(partition))
    }

    fn add(&self, entry: Entry) -> u32 {
        let mut origins = self.entries.write();
        origins.push(entry);
        origins.len() as u32 - 1
    }

    pub(crate) fn find(&self, position: Position) -> Option<Location> {
        if let Some(find) = &self.elsewhere {
            return find(position);
        }
        let entry = self.entries.read().get(position.origin as usize)?.clone();
        Some(match entry {
            Entry::Lines(origin) => Location::Line(origin.locate(position.offset)),
            Entry::Partition(partition) => Location::Partition(partition),
        })
    }

    pub(crate) fn locate(&self, position: Position) -> Option<Place> {
        let Location::Line(place) = self.find(position)? else { return None };
        Some(place)
    }

    /// What a person would call a partition. Only the process that has the sources knows.
    pub(crate) fn name(&self, id: PartitionId) -> Option<String> {
        Some(match self.entries.read().get(id.origin as usize)? {
            Entry::Lines(origin) => origin.name(id.base),
            Entry::Partition(partition) => partition.to_string(),
        })
    }

    fn source_position(&self, position: Position) -> Option<SourcePosition> {
        Some(match self.find(position)? {
            Location::Line(place) => SourcePosition::Line(place),
            Location::Partition(of) => SourcePosition::Offset { of, offset: position.offset },
        })
    }
}

/// What an operator says about itself when a record fails.
#[derive(Clone)]
pub(crate) struct Reporter {
    pub step: String,
    pub module: Option<String>,
    pub function: Option<String>,
    /// The type of each of its step's inputs, or one for all.
    pub input_types: Vec<ValueType>,
    pub show_input: bool,
    pub variables: Variables,
    pub origins: Origins,
}

/// A failed record, and all that is known about it.
#[derive(Clone, Debug, Serialize)]
pub struct RecordFault {
    /// The step's id.
    pub step: String,
    /// The cause.
    pub error: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    input: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    input_base64: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    position: Option<SourcePosition>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) module: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    function: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    backtrace: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) replay: Option<String>,
}

impl Reporter {
    /// For a step that calls no function.
    pub fn bare(step: &str, input_type: ValueType, origins: Origins) -> Self {
        Reporter {
            step: step.to_owned(),
            module: None,
            function: None,
            input_types: vec![input_type],
            show_input: true,
            variables: Variables::default(),
            origins,
        }
    }

    pub fn report(&self, record: Parts<'_>, fault: Fault) -> RecordFault {
        self.report_call(record, fault, &[])
    }

    /// The same for a function's fault, which may quote any frame of its `call`, such as a state.
    pub fn report_call(&self, record: Parts<'_>, fault: Fault, call: &[u8]) -> RecordFault {
        let fault = self.variables.conceal_fault(fault);
        let input = wasmill_abi::attr::Attrs::new(record.attrs).get(wasmill_abi::attr::UNION_INPUT);
        let input = input.and_then(<[u8]>::first_chunk).map_or(0, |it| u32::from_le_bytes(*it));
        let input_type = *self.input_types.get(input as usize).unwrap_or(&self.input_types[0]);
        let value = record.value.map(|value| as_text(input_type, value));
        let shown = value.as_deref().filter(|_| self.show_input);
        let text = shown.map(|bytes| str::from_utf8(bytes).map_err(|_| bytes));
        let others = Frames::new(call).flat_map(|frame| [frame.value(), frame.key()]);
        let secrets: Vec<_> =
            [value.as_deref(), record.key].into_iter().chain(others).flatten().collect();
        let hide = |text| secrets.iter().fold(text, |text: String, secret| redact(&text, secret));
        RecordFault {
            step: self.step.clone(),
            error: if self.show_input { fault.message } else { hide(fault.message) },
            input: text.and_then(Result::ok).map(str::to_owned),
            input_base64: text.and_then(Result::err).map(|bytes| BASE64_STANDARD.encode(bytes)),
            key: record.key.filter(|_| self.show_input).map(|k| String::from_utf8_lossy(k).into()),
            time: record.time,
            position: wasmill_abi::attr::Attrs::new(record.attrs)
                .position()
                .and_then(|position| self.origins.source_position(position)),
            module: self.module.clone(),
            function: self.function.clone(),
            backtrace: if self.show_input {
                fault.backtrace
            } else {
                fault.backtrace.iter().map(|line| hide(line.clone())).collect()
            },
            replay: None,
        }
    }
}

/// As much of `text` as a person wants to see of it.
fn excerpt(text: &str) -> String {
    let shown = &text[..text.floor_char_boundary(500)];
    format!("{shown}{}", if shown.len() < text.len() { "…" } else { "" })
}

impl RecordFault {
    pub(crate) fn summary(&self) -> ErrorStatus {
        let (step, error) = (self.step.clone(), excerpt(&self.error));
        ErrorStatus {
            time: SystemClock.epoch_micros() / 1000,
            step,
            error,
            input: self.input.as_deref().map(excerpt),
        }
    }
}

/// The alternate form leaves out the advice for a job.
impl fmt::Display for RecordFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let step = &self.step;
        write!(f, "step `{step}` failed on a record: {}", escape_controls(&self.error))?;
        let function = self.module.as_ref().zip(self.function.as_ref());
        let rows = [
            ("function", function.map(|(module, function)| format!("{module}.{function}"))),
            ("position", self.position.as_ref().map(ToString::to_string)),
            ("key", self.key.clone()),
            ("record", self.input.clone()),
            ("base64", self.input_base64.clone()),
        ];
        for (name, text) in rows {
            let Some(text) = text else { continue };
            write!(f, "\n  {:10}{}", format!("{name}:"), escape_controls(&excerpt(&text)))?;
        }
        if !self.backtrace.is_empty() {
            write!(f, "\n  backtrace:\n    {}", self.backtrace.join("\n    "))?;
        }
        if f.alternate() {
            return Ok(());
        } else if let Some(replay) = &self.replay {
            write!(f, "\n  replay:   {}", escape_controls(replay))?;
            write!(f, "\nhelp: `wasmill replay` runs this record again from that file")?;
        }
        write!(
            f,
            "\nhelp: to set such records aside and go on, add a step with `input = \"{step}.errors\"`"
        )
    }
}
