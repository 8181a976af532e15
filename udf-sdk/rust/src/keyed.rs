//! What a `process` function keeps for each key.

use wasmill_abi::{Clock, Frames, Tag, Timer};

/// The one value that the host keeps for the current key.
#[derive(Debug)]
pub struct State<T> {
    pub(crate) value: Option<T>,
    pub(crate) changed: bool,
}

impl<T> State<T> {
    /// A state that holds `value`, for a unit test.
    pub fn new(value: Option<T>) -> Self {
        State { value, changed: false }
    }

    /// The value, if the key has one.
    pub fn get(&self) -> Option<&T> {
        self.value.as_ref()
    }

    /// The value to change in place, starting from its default if the key has none.
    pub fn or_default(&mut self) -> &mut T
    where
        T: Default,
    {
        self.changed = true;
        self.value.get_or_insert_default()
    }

    /// Replaces the value.
    pub fn set(&mut self, value: T) {
        self.changed = true;
        self.value = Some(value);
    }

    /// Removes the value and returns it. A key with no value and no timer takes no memory.
    pub fn take(&mut self) -> Option<T> {
        self.changed |= self.value.is_some();
        self.value.take()
    }
}

/// Sets and cancels the current key's timers. Setting a timer twice makes it fire once.
#[derive(Debug, Default)]
pub struct Timers {
    pub(crate) frames: Vec<u8>,
    pub(crate) input: u16,
}

impl Timers {
    /// Calls `on_timer` when `clock` reaches `time`, in epoch milliseconds.
    pub fn set(&mut self, clock: Clock, time: i64, tag: impl AsRef<[u8]>) {
        self.write(Tag::TIMER, Timer { clock, time, tag: tag.as_ref() });
    }

    /// Cancels the timer that was set with the same arguments, if there is one.
    pub fn cancel(&mut self, clock: Clock, time: i64, tag: impl AsRef<[u8]>) {
        self.write(Tag::CANCEL, Timer { clock, time, tag: tag.as_ref() });
    }

    /// The timers that were set and not cancelled, for a unit test.
    pub fn pending(&self) -> Vec<Timer<'_>> {
        let mut pending = Vec::new();
        for frame in Frames::new(&self.frames) {
            let timer = Timer::parse(frame);
            pending.retain(|other| Some(*other) != timer);
            pending.extend(timer.filter(|_| frame.tag() == Tag::TIMER));
        }
        pending
    }

    fn write(&mut self, action: Tag, timer: Timer<'_>) {
        timer.write(action, self.input, &mut self.frames);
        crate::host::check_reply_size(self.frames.len());
    }
}
