use serde::{Deserialize, Serialize};

use crate::parts::header;
use crate::{Frame, Tag, append, flag};

/// Which time a timer or a window follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Clock {
    /// The records' own time, which the watermark moves.
    Event = 0,
    /// The machine's time.
    Processing = 1,
}

/// A timer of one key. Two timers with the same fields are the same timer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timer<'a> {
    /// Which time it follows.
    pub clock: Clock,
    /// When it is due, in epoch milliseconds.
    pub time: i64,
    /// Bytes of the function's choice, to tell its timers apart.
    pub tag: &'a [u8],
}

impl<'a> Timer<'a> {
    /// The timer in a `TIMER` or `CANCEL` frame, if it is well formed.
    #[inline]
    pub fn parse(frame: Frame<'a>) -> Option<Self> {
        let (clock, tag) = frame.value()?.split_first()?;
        let clock = *[Clock::Event, Clock::Processing].get(usize::from(*clock))?;
        Some(Timer { clock, time: frame.time()?, tag })
    }

    /// Appends the timer to `out` as a frame with the tag `action`.
    #[inline]
    pub fn write(&self, action: Tag, input: u16, out: &mut Vec<u8>) {
        out.extend_from_slice(
            header(action, flag::TIME, input, 0, 1 + self.tag.len()).as_flattened(),
        );
        out.extend_from_slice(&self.time.to_le_bytes());
        out.push(self.clock as u8);
        append(out, self.tag);
    }
}
