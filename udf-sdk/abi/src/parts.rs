//! Writing frames.

use crate::append::append_all;
use crate::{Frame, Tag, flag};

/// The three words of a frame's header. Lengths fit: `max_record` and Wasm's memory see to that.
#[inline(always)]
pub fn header(tag: Tag, flags: u8, input: u16, key: usize, value: usize) -> [[u8; 4]; 3] {
    let head = u32::from_le_bytes([tag.0, flags, 0, 0]) | u32::from(input) << 16;
    [head, key as u32, value as u32].map(u32::to_le_bytes)
}

/// A frame to be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parts<'a> {
    /// What the frame is.
    pub tag: Tag,
    /// In a reply, the index of the input frame that this one answers.
    pub input: u16,
    /// The key.
    pub key: Option<&'a [u8]>,
    /// The value, or `None` for null.
    pub value: Option<&'a [u8]>,
    /// The timestamp.
    pub time: Option<i64>,
    /// Encoded attributes, as [`crate::attr::write`] makes them.
    pub attrs: &'a [u8],
}

impl<'a> Parts<'a> {
    /// A frame with a tag and a value alone.
    #[inline(always)]
    pub fn new(tag: Tag, value: &'a [u8]) -> Self {
        Parts { tag, input: 0, key: None, value: Some(value), time: None, attrs: &[] }
    }

    /// A record with a value alone.
    #[inline(always)]
    pub fn record(value: &'a [u8]) -> Self {
        Parts::new(Tag::RECORD, value)
    }

    /// The same with a key.
    #[inline(always)]
    pub fn with_key(self, key: &'a [u8]) -> Self {
        Parts { key: Some(key), ..self }
    }

    /// The same with a timestamp.
    #[inline(always)]
    pub fn with_time(self, time: i64) -> Self {
        Parts { time: Some(time), ..self }
    }

    /// The same as an answer to input frame `input`.
    #[inline(always)]
    pub fn answering(self, input: u16) -> Self {
        Parts { input, ..self }
    }

    /// Appends the frame to `out`.
    #[inline(always)]
    pub fn write(&self, out: &mut Vec<u8>) {
        self.write_with_flags(0, out);
    }

    /// The same, with the [`flag`]s that only a reply has.
    #[inline(always)]
    pub fn write_with_flags(&self, clear: u8, out: &mut Vec<u8>) {
        let bit = |set: bool, bit: u8| if set { bit } else { 0 };
        let flags = clear
            | bit(self.key.is_some(), flag::KEY)
            | bit(self.value.is_none(), flag::NULL)
            | bit(self.time.is_some(), flag::TIME)
            | bit(!self.attrs.is_empty(), flag::ATTRS);
        let (key, value) = (self.key.unwrap_or_default(), self.value.unwrap_or_default());
        let [head, key_len, value_len] =
            header(self.tag, flags, self.input, key.len(), value.len());
        match self.time.map(i64::to_le_bytes) {
            Some(time) => append_all(out, [&head, &key_len, &value_len, &time, key, value]),
            None => append_all(out, [&head, &key_len, &value_len, key, value]),
        }
        if !self.attrs.is_empty() {
            append_all(out, [&(self.attrs.len() as u32).to_le_bytes(), self.attrs]);
        }
    }
}

impl<'a> From<Frame<'a>> for Parts<'a> {
    #[inline(always)]
    fn from(frame: Frame<'a>) -> Self {
        Parts {
            tag: frame.tag(),
            input: frame.input() as u16,
            key: frame.key(),
            value: frame.value(),
            time: frame.time(),
            attrs: frame.attrs().rest(),
        }
    }
}
