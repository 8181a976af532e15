//! Writing frames.

use crate::{Frame, HEADER_LEN, Tag, append, flag};

/// A frame's header. Lengths must be under 4 GiB, which `max_record` and Wasm's memory ensure.
#[inline(always)]
pub fn header(tag: Tag, flags: u8, input: u16, key: usize, value: usize) -> [u8; HEADER_LEN] {
    let head = u64::from(tag.0) | u64::from(flags) << 8 | u64::from(input) << 16;
    let mut bytes = [0; HEADER_LEN];
    bytes[..8].copy_from_slice(&(head | (key as u64) << 32).to_le_bytes());
    bytes[8..].copy_from_slice(&(value as u32).to_le_bytes());
    bytes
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
        let bit = |set: bool, bit: u8| if set { bit } else { 0 };
        let flags = bit(self.key.is_some(), flag::KEY)
            | bit(self.value.is_none(), flag::NULL)
            | bit(self.time.is_some(), flag::TIME)
            | bit(!self.attrs.is_empty(), flag::ATTRS);
        let (key, value) = (self.key.unwrap_or_default(), self.value.unwrap_or_default());
        out.extend_from_slice(&header(self.tag, flags, self.input, key.len(), value.len()));
        if let Some(time) = self.time {
            out.extend_from_slice(&time.to_le_bytes());
        }
        append(out, key);
        append(out, value);
        if !self.attrs.is_empty() {
            out.extend_from_slice(&(self.attrs.len() as u32).to_le_bytes());
            append(out, self.attrs);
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
