//! A function's outputs.

use std::marker::PhantomData;

use wasmill_abi::attr::Header;
use wasmill_abi::{Frame, Frames, Parts, Tag, flag};

use crate::{Emit, Input};

/// The frames of one output, and the input that they answer.
#[derive(Debug)]
pub struct Port {
    pub(crate) frames: Vec<u8>,
    scratch: Vec<u8>,
    tag: Tag,
    pub(crate) input: u16,
}

impl Port {
    pub(crate) fn new(tag: Tag) -> Self {
        Port { frames: Vec::new(), scratch: Vec::new(), tag, input: 0 }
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
        let parts = Parts::from(frame);
        parts.answering(self.input).write(&mut self.frames);
    }

    /// Writes `value` in a frame that is otherwise `parts`, with the flags `clear`.
    #[inline(always)]
    pub(crate) fn write<T>(&mut self, parts: Parts<'_>, clear: u8, value: &impl Emit<T>) {
        let Port { frames, scratch, .. } = self;
        value.emit(
            scratch,
            #[inline(always)]
            |value| Parts { value, ..parts }.write_with_flags(clear, frames),
        );
        crate::host::check_reply_size(frames.len());
    }

    #[inline(always)]
    fn blank(&self) -> Parts<'static> {
        Parts::new(self.tag, &[]).answering(self.input)
    }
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
        self.port.write(self.port.blank(), 0, &value);
    }

    /// Emits a value under a new key.
    #[inline(always)]
    pub fn emit_keyed(&mut self, key: impl AsRef<[u8]>, value: impl Emit<T>) {
        self.port.write(self.port.blank().with_key(key.as_ref()), 0, &value);
    }

    /// Starts a record that sets more than its key: `out.record().key(user).time(ts).emit(amount)`.
    #[inline(always)]
    pub fn record(&mut self) -> Record<'_, T> {
        Record { parts: self.port.blank(), collector: self, clear: 0, attrs: Vec::new() }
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
    parts: Parts<'a>,
    clear: u8,
    attrs: Vec<u8>,
}

impl<'a, T> Record<'a, T> {
    /// Sets the key.
    #[inline(always)]
    pub fn key(mut self, key: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        (self.parts.key, self.clear) = (Some(key.as_ref()), self.clear & !flag::CLEAR_KEY);
        self
    }

    /// Leaves the record without a key.
    pub fn no_key(mut self) -> Self {
        (self.parts.key, self.clear) = (None, self.clear | flag::CLEAR_KEY);
        self
    }

    /// Sets the timestamp, in epoch milliseconds.
    #[inline(always)]
    pub fn time(mut self, time: i64) -> Self {
        (self.parts.time, self.clear) = (Some(time), self.clear & !flag::CLEAR_TIME);
        self
    }

    /// Leaves the record without a timestamp.
    pub fn no_time(mut self) -> Self {
        (self.parts.time, self.clear) = (None, self.clear | flag::CLEAR_TIME);
        self
    }

    /// Adds headers. `headers(context.headers())` forwards the input's.
    pub fn headers<'h>(mut self, headers: impl IntoIterator<Item = Header<'h>>) -> Self {
        headers.into_iter().for_each(|header| header.write(&mut self.attrs));
        self
    }

    /// Gives the record its value and emits it.
    #[inline(always)]
    pub fn emit(self, value: impl Emit<T>) {
        self.collector.port.write(Parts { attrs: &self.attrs, ..self.parts }, self.clear, &value);
    }
}
