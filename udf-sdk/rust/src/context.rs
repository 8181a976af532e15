use std::borrow::Cow;

use wasmill_abi::Frame;
use wasmill_abi::attr::{self, Attrs, Header, Window};

/// What is known of a record beside its value.
#[derive(Clone, Copy, Debug, Default)]
pub struct Context<'a> {
    pub(crate) key: Option<&'a [u8]>,
    time: Option<i64>,
    attrs: Attrs<'a>,
    pub(crate) watermark: Option<i64>,
    pub(crate) now: Option<i64>,
}

impl<'a> Context<'a> {
    #[inline(always)]
    pub(crate) fn of(frame: Frame<'a>) -> Self {
        Context { key: frame.key(), time: frame.time(), attrs: frame.attrs(), ..Self::default() }
    }

    /// The same context with this key, for a unit test. Start from `Context::default()`.
    pub fn with_key(self, key: &'a str) -> Self {
        Context { key: Some(key.as_bytes()), ..self }
    }

    /// The same context with this timestamp, for a unit test.
    pub fn with_time(self, time: i64) -> Self {
        Context { time: Some(time), ..self }
    }

    /// The same context with this watermark, for a unit test.
    pub fn with_watermark(self, watermark: i64) -> Self {
        Context { watermark: Some(watermark), ..self }
    }

    /// The same context with this processing time, for a unit test.
    pub fn with_processing_time(self, now: i64) -> Self {
        Context { now: Some(now), ..self }
    }

    /// The key as text, which is empty if there is none.
    pub fn key(&self) -> Cow<'a, str> {
        String::from_utf8_lossy(self.key.unwrap_or_default())
    }

    /// The key's exact bytes.
    pub fn key_bytes(&self) -> Option<&'a [u8]> {
        self.key
    }

    /// The key that the record had before the step's `key_by` replaced it.
    pub fn previous_key(&self) -> Option<&'a [u8]> {
        self.attrs.get(attr::PREVIOUS_KEY)
    }

    /// The timestamp, in epoch milliseconds.
    pub fn time(&self) -> Option<i64> {
        self.time
    }

    /// The window, in an aggregate's `result` or for a record that a window produced.
    pub fn window(&self) -> Option<Window> {
        self.attrs.window()
    }

    /// The record's headers.
    pub fn headers(&self) -> impl Iterator<Item = Header<'a>> + use<'a> {
        self.attrs.headers()
    }

    /// Which entry of the step's `input` list the record came by, counting from 0.
    pub fn input_index(&self) -> usize {
        let index = self.attrs.get(attr::UNION_INPUT).and_then(<[u8]>::first_chunk);
        index.map_or(0, |index| u32::from_le_bytes(*index) as usize)
    }

    /// In a `process` function, how far event time has come. `i64::MIN` before the first watermark.
    /// At an event-time timer it is the timer's own time, unless that was set in the past.
    pub fn watermark(&self) -> i64 {
        self.watermark.unwrap_or(i64::MIN)
    }

    /// In a `process` function, the processing time that timers are measured against.
    pub fn processing_time(&self) -> Option<i64> {
        self.now
    }
}
