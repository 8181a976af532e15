//! A function's outputs.

use std::marker::PhantomData;

use wasmill_abi::attr::Header;
use wasmill_abi::{Frame, Frames, Tag, append, flag, header};

use crate::{Emit, Input};

/// The frames of one output, and the input that they answer.
#[derive(Debug)]
pub struct Port {
    pub(crate) frames: Vec<u8>,
    pub(crate) tag: Tag,
    pub(crate) input: u16,
}

impl Port {
    pub(crate) fn new(tag: Tag) -> Self {
        Port { frames: Vec::new(), tag, input: 0 }
    }

    /// This port as the collector that a function takes.
    #[inline(always)]
    pub fn typed<T>(&mut self) -> &mut Collector<T> {
        // SAFETY: `Collector` is a transparent wrapper of `Port`.
        unsafe { &mut *std::ptr::from_mut(self).cast() }
    }

    /// Passes `frame` on with its headers, as a filter does.
    #[inline]
    pub fn forward(&mut self, frame: Frame<'_>) {
        let parts = wasmill_abi::Parts::from(frame);
        parts.answering(self.input).write(&mut self.frames);
    }

    /// Writes a frame whose value `encode` appends in place.
    #[inline(always)]
    pub(crate) fn write(
        &mut self,
        tag: Tag,
        meta: &Meta<'_>,
        encode: impl FnOnce(&mut Vec<u8>) -> bool,
    ) {
        let out = &mut self.frames;
        let start = out.len();
        out.extend_from_slice(&header(tag, meta.flags, self.input, meta.key.len(), 0));
        if meta.flags & flag::TIME != 0 {
            out.extend_from_slice(&meta.time.to_le_bytes());
        }
        append(out, meta.key);
        let value_start = out.len();
        if !encode(out) {
            out[start + 1] |= flag::NULL;
        }
        let len = (out.len() - value_start) as u32;
        out[start + 8..start + 12].copy_from_slice(&len.to_le_bytes());
        if meta.flags & flag::ATTRS != 0 {
            out.extend_from_slice(&(meta.attrs.len() as u32).to_le_bytes());
            append(out, meta.attrs);
        }
        crate::host::check_reply_size(out.len());
    }
}

/// Everything of an output but its value.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Meta<'a> {
    flags: u8,
    key: &'a [u8],
    time: i64,
    attrs: &'a [u8],
}

/// Takes the records that a function emits. Each inherits the input's key and timestamp unless it
/// sets or clears them.
#[derive(Debug)]
#[repr(transparent)]
pub struct Collector<T> {
    port: Port,
    value: PhantomData<fn(T)>,
}

impl<T> Collector<T> {
    /// Emits a value.
    #[inline(always)]
    pub fn emit(&mut self, value: impl Emit<T>) {
        self.port.write(self.port.tag, &Meta::default(), |out| value.emit(out));
    }

    /// Emits a value under a new key.
    #[inline(always)]
    pub fn emit_keyed(&mut self, key: impl AsRef<[u8]>, value: impl Emit<T>) {
        let meta = Meta { flags: flag::KEY, key: key.as_ref(), ..Meta::default() };
        self.port.write(self.port.tag, &meta, |out| value.emit(out));
    }

    /// Starts a record that sets more than its key: `out.record().key(user).time(ts).emit(amount)`.
    #[inline(always)]
    pub fn record(&mut self) -> Record<'_, T> {
        Record { collector: self, meta: Meta::default(), attrs: Vec::new() }
    }

    /// An empty collector, for a unit test.
    pub fn new() -> Self {
        Collector { port: Port::new(Tag::RECORD), value: PhantomData }
    }

    /// The values emitted so far, for a unit test. Panics if one cannot be read back.
    pub fn values<'a>(&'a self) -> Vec<T>
    where
        T: Input<'a>,
    {
        self.keyed().into_iter().map(|(_, value)| value).collect()
    }

    /// The keys and values emitted so far, for a unit test. A key that was not set is empty.
    pub fn keyed<'a>(&'a self) -> Vec<(String, T)>
    where
        T: Input<'a>,
    {
        let read = |frame: Frame<'a>| {
            let key = String::from_utf8_lossy(frame.key().unwrap_or_default()).into_owned();
            (key, T::read(frame.value()).expect("an emitted value reads back as its own type"))
        };
        Frames::new(&self.port.frames).map(read).collect()
    }
}

impl<T> Default for Collector<T> {
    fn default() -> Self {
        Self::new()
    }
}

/// A record in the making. See [`Collector::record`].
#[derive(Debug)]
#[must_use = "a record goes out when `emit` gives it its value"]
pub struct Record<'a, T> {
    collector: &'a mut Collector<T>,
    meta: Meta<'a>,
    attrs: Vec<u8>,
}

impl<'a, T> Record<'a, T> {
    #[inline(always)]
    fn flags(mut self, set: u8, unset: u8) -> Self {
        self.meta.flags = self.meta.flags & !unset | set;
        self
    }

    /// Sets the key.
    #[inline(always)]
    pub fn key(mut self, key: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        self.meta.key = key.as_ref();
        self.flags(flag::KEY, flag::CLEAR_KEY)
    }

    /// Leaves the record without a key.
    pub fn no_key(mut self) -> Self {
        self.meta.key = &[];
        self.flags(flag::CLEAR_KEY, flag::KEY)
    }

    /// Sets the timestamp, in epoch milliseconds.
    #[inline(always)]
    pub fn time(mut self, time: i64) -> Self {
        self.meta.time = time;
        self.flags(flag::TIME, flag::CLEAR_TIME)
    }

    /// Leaves the record without a timestamp.
    pub fn no_time(self) -> Self {
        self.flags(flag::CLEAR_TIME, flag::TIME)
    }

    /// Adds headers. `headers(context.headers())` forwards the input's.
    pub fn headers<'h>(mut self, headers: impl IntoIterator<Item = Header<'h>>) -> Self {
        headers.into_iter().for_each(|header| header.write(&mut self.attrs));
        self.flags(flag::ATTRS, 0)
    }

    /// Gives the record its value and emits it.
    #[inline(always)]
    pub fn emit(self, value: impl Emit<T>) {
        let port = &mut self.collector.port;
        port.write(port.tag, &Meta { attrs: &self.attrs, ..self.meta }, |out| value.emit(out));
    }
}
