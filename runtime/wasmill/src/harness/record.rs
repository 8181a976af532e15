//! Records as a test gives and reads them.

use std::borrow::Cow;
use std::ops::Range;

use wasmill_abi::attr::{Header, Window};
use wasmill_abi::{Frame, Parts, Tag, ValueType};
use wasmill_engine::value::{Decimal, eight_bytes};
use wasmill_sandbox::check_value;

/// A record's value, or a state.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// No value, as in a Kafka tombstone.
    #[default]
    Null,
    /// `text`.
    Text(String),
    /// `json`. A number with more digits than this can hold comes as [`Value::Text`].
    Json(serde_json::Value),
    /// `i64`.
    I64(i64),
    /// `f64`.
    F64(f64),
    /// `bytes`.
    Bytes(Vec<u8>),
}

macro_rules! value_from {
    ($($from:ty => $variant:ident),*) => {$(
        impl From<$from> for Value {
            fn from(value: $from) -> Self {
                Value::$variant(value.into())
            }
        }
    )*};
}

value_from!(&str => Text, String => Text, serde_json::Value => Json, i64 => I64, f64 => F64, Vec<u8> => Bytes);

/// The JSON in `bytes`, unless it is a number that would lose digits, as an exact sum may.
pub(crate) fn parse_json(bytes: &[u8]) -> Option<serde_json::Value> {
    let json: serde_json::Value = serde_json::from_slice(bytes).ok()?;
    let exact = Decimal::parse(bytes.trim_ascii()).filter(|_| json.is_number());
    let held = || Decimal::parse(json.to_string().as_bytes());
    exact.is_none_or(|exact| held().is_some_and(|held| held.compare(exact).is_eq())).then_some(json)
}

impl Value {
    pub(super) fn decode(value_type: ValueType, bytes: Option<&[u8]>) -> Self {
        let Some(bytes) = bytes else { return Value::Null };
        let text = || Value::Text(String::from_utf8_lossy(bytes).into());
        match value_type {
            ValueType::Text => text(),
            ValueType::Json => parse_json(bytes).map_or_else(text, Value::Json),
            ValueType::I64 => Value::I64(i64::from_le_bytes(eight_bytes(bytes))),
            ValueType::F64 => Value::F64(f64::from_le_bytes(eight_bytes(bytes))),
            ValueType::Bytes => Value::Bytes(bytes.into()),
        }
    }

    /// The type that it has when nothing asks for another.
    pub(crate) fn own_type(&self) -> ValueType {
        match self {
            Value::Null | Value::Text(_) => ValueType::Text,
            Value::Json(_) => ValueType::Json,
            Value::I64(_) => ValueType::I64,
            Value::F64(_) => ValueType::F64,
            Value::Bytes(_) => ValueType::Bytes,
        }
    }

    /// Its bytes as a value of `wanted`. Text that spells a number, or JSON, is read as that.
    pub(super) fn encode(&self, wanted: ValueType) -> Result<Option<Vec<u8>>, String> {
        let text: Cow<'_, [u8]> = match self {
            Value::Null => return Ok(None),
            Value::Text(text) => text.as_bytes().into(),
            Value::Bytes(bytes) => bytes.into(),
            Value::Json(json) => json.to_string().into_bytes().into(),
            Value::I64(number) => number.to_string().into_bytes().into(),
            Value::F64(number) => format!("{number:?}").into_bytes().into(),
        };
        let spelled = str::from_utf8(&text).ok();
        let bytes = match wanted {
            ValueType::I64 => {
                spelled.and_then(|s| Some(s.trim().parse::<i64>().ok()?.to_le_bytes().into()))
            }
            ValueType::F64 => {
                spelled.and_then(|s| Some(s.trim().parse::<f64>().ok()?.to_le_bytes().into()))
            }
            _ if check_value(wanted, &text) => Some(text.to_vec()),
            ValueType::Json => spelled.and_then(|text| serde_json::to_vec(text).ok()),
            _ => None,
        };
        let text = String::from_utf8_lossy(&text);
        bytes
            .map(Some)
            .ok_or_else(|| format!("`{:.60}` is no {wanted}", text.escape_debug().to_string()))
    }
}

/// A record, or one key's state.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Record {
    /// Its key.
    pub key: Option<Vec<u8>>,
    /// Its value.
    pub value: Value,
    /// Its timestamp, in epoch milliseconds.
    pub time: Option<i64>,
    /// The window that it is a result or a state of.
    pub window: Option<Range<i64>>,
    /// How often its key's window had fired before.
    pub firing: u32,
    /// Its headers' names and values.
    pub headers: Vec<(Vec<u8>, Option<Vec<u8>>)>,
}

impl Record {
    /// A record with a value alone.
    pub fn new(value: impl Into<Value>) -> Self {
        Record { value: value.into(), ..Record::default() }
    }

    /// A record with a key and a value.
    pub fn keyed(key: impl Into<Vec<u8>>, value: impl Into<Value>) -> Self {
        Record { key: Some(key.into()), ..Record::new(value) }
    }

    /// The same with a timestamp.
    pub fn at(self, time: i64) -> Self {
        Record { time: Some(time), ..self }
    }

    /// The same as a window's result, whose timestamp is the window's last millisecond.
    pub fn in_window(self, window: Range<i64>) -> Self {
        Record { time: Some(window.end.saturating_sub(1)), window: Some(window), ..self }
    }

    pub(crate) fn decode(frame: Frame<'_>, value_type: ValueType) -> Self {
        let window = frame.attrs().window();
        let header = |header: Header<'_>| (header.name.into(), header.value.map(Vec::from));
        Record {
            key: frame.key().map(Vec::from),
            value: Value::decode(value_type, frame.value()),
            time: frame.time(),
            window: window.map(|window| window.start..window.end),
            firing: window.map_or(0, |window| window.firing),
            headers: frame.attrs().headers().map(header).collect(),
        }
    }

    /// Appends its frame to `out`, with the further attributes `attrs`.
    pub(crate) fn encode(
        &self,
        tag: Tag,
        value_type: ValueType,
        attrs: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<(), String> {
        const MAX_MAGNITUDE: u64 = 1 << 60;
        let mut attrs = attrs.to_vec();
        if let Some(Range { start, end }) = self.window {
            if start >= end
                || start.unsigned_abs() > MAX_MAGNITUDE
                || end.unsigned_abs() > MAX_MAGNITUDE
            {
                return Err(format!("no window is from {start} to {end}"));
            }
            Window { start, end, firing: self.firing }.write(&mut attrs);
        }
        for (name, value) in &self.headers {
            Header { name, value: value.as_deref() }.write(&mut attrs);
        }
        let (key, value) = (self.key.as_deref(), self.value.encode(value_type)?);
        Parts { tag, input: 0, key, value: value.as_deref(), time: self.time, attrs: &attrs }
            .write(out);
        Ok(())
    }
}

/// A timer that a `process` function has set.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timer {
    /// Its key.
    pub key: Vec<u8>,
    /// When it is due, in epoch milliseconds.
    pub time: i64,
    /// Whether it follows the watermark, and not the clock.
    pub in_event_time: bool,
    /// The tag that the function gave it.
    pub tag: Vec<u8>,
}

impl Timer {
    pub(crate) fn decode(frame: Frame<'_>) -> Option<Self> {
        let timer = wasmill_abi::Timer::parse(frame)?;
        Some(Timer {
            key: frame.key().unwrap_or_default().into(),
            time: timer.time,
            in_event_time: timer.clock == wasmill_abi::Clock::Event,
            tag: timer.tag.into(),
        })
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        use wasmill_abi::Clock::{Event, Processing};
        let (clock, mut frame) = (if self.in_event_time { Event } else { Processing }, Vec::new());
        wasmill_abi::Timer { clock, time: self.time, tag: &self.tag }.write(
            Tag::TIMER,
            0,
            &mut frame,
        );
        Frame::parse(&frame)
            .into_iter()
            .for_each(|f| Parts::from(f).with_key(&self.key).write(out));
    }
}
