//! What a module says about its functions.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The JSON document that `wasmill_manifest` returns.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    /// The ABI version that the module speaks.
    pub abi: u32,
    /// The functions. A call names one by its index here.
    pub functions: Vec<FunctionInfo>,
}

/// One function of a module.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FunctionInfo {
    /// The name that a job refers to.
    pub name: String,
    /// How it is called.
    pub kind: Kind,
    /// The type of the values that it reads.
    pub input: ValueType,
    /// For a `process` function of two inputs, the type of each. `input` is then what both can be
    /// read as.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<ValueType>,
    /// The type of its main output.
    pub output: ValueType,
    /// Its named outputs. The first has the tag 1.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outputs: Vec<NamedOutput>,
    /// The type of its state or accumulator. A reduce's is its output type.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<ValueType>,
    /// Its named states. A request names one by its index here.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub states: Vec<NamedState>,
    /// The version of the state that it writes.
    #[serde(default = "first_version")]
    pub state_version: u32,
    /// The other state versions that it can migrate from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub migrates_from: Vec<u32>,
    /// Whether neither the grouping nor the order of its records changes its result.
    #[serde(default)]
    pub associative: bool,
    /// Whether an aggregate can merge accumulators.
    #[serde(default)]
    pub merge: bool,
}

fn first_version() -> u32 {
    1
}

impl FunctionInfo {
    /// A function with no named outputs and no state.
    pub fn new(name: &str, kind: Kind, input: ValueType, output: ValueType) -> Self {
        FunctionInfo {
            name: name.to_owned(),
            kind,
            input,
            inputs: Vec::new(),
            output,
            outputs: Vec::new(),
            state: None,
            states: Vec::new(),
            state_version: first_version(),
            migrates_from: Vec::new(),
            associative: false,
            merge: false,
        }
    }

    /// The type of what the host keeps for each key.
    pub fn state_type(&self) -> Option<ValueType> {
        if self.kind == Kind::Reduce { Some(self.output) } else { self.state }
    }
}

/// An output beside the main one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NamedOutput {
    /// A step reads it as `STEP.NAME`.
    pub name: String,
    /// The type of its values.
    #[serde(rename = "type")]
    pub value_type: ValueType,
}

/// A state that the host keeps for each key, and that a function reads and writes in parts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NamedState {
    /// The name that it is stored under.
    pub name: String,
    /// What it holds.
    pub kind: StateKind,
    /// The type of a map's keys.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<ValueType>,
    /// The type of its value, its items or its entries' values.
    #[serde(rename = "type")]
    pub value_type: ValueType,
    /// Whether a migration rewrites those. Otherwise they are kept as they are.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub migrates: bool,
}

/// What a named state holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StateKind {
    /// One value.
    Value,
    /// Items in the order that they were appended.
    List,
    /// Entries in the order of their keys.
    Map,
}

/// Shows its kind and types, as in `map of text to i64`.
impl fmt::Display for NamedState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.kind, self.key) {
            (StateKind::Map, Some(key)) => write!(f, "map of {key} to {}", self.value_type),
            (StateKind::List, _) => write!(f, "list of {}", self.value_type),
            _ => write!(f, "value of {}", self.value_type),
        }
    }
}

/// How a function is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// One record in, any number out.
    FlatMap,
    /// Two values of a key in, one out.
    Reduce,
    /// Records go into an accumulator, which gives the result.
    Aggregate,
    /// Keyed, with state and timers.
    Process,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Kind::FlatMap => "flat_map",
            Kind::Reduce => "reduce",
            Kind::Aggregate => "aggregate",
            Kind::Process => "process",
        })
    }
}

/// How a value's bytes are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ValueType {
    /// UTF-8.
    Text,
    /// One JSON value, in UTF-8.
    Json,
    /// Eight bytes, little-endian, two's complement.
    I64,
    /// Eight bytes, little-endian, IEEE 754.
    F64,
    /// Anything.
    Bytes,
}

impl ValueType {
    /// Whether values of this type may be given to a function that reads `wanted`.
    pub fn readable_as(self, wanted: ValueType) -> bool {
        use ValueType::{Bytes, Json, Text};
        self == wanted || matches!((self, wanted), (_, Bytes) | (Json, Text) | (Text, Json))
    }
}

impl fmt::Display for ValueType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            ValueType::Text => "text",
            ValueType::Json => "json",
            ValueType::I64 => "i64",
            ValueType::F64 => "f64",
            ValueType::Bytes => "bytes",
        })
    }
}
