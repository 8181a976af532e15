//! Reading frames.

use crate::attr::Attrs;

/// The size of the header that starts every frame.
pub const HEADER_LEN: usize = 12;

/// What a frame is. Readers skip tags that they do not know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tag(pub u8);

impl Tag {
    /// A record. In a reply, tags 1 to 63 are records for the named outputs.
    pub const RECORD: Tag = Tag(0);
    /// The highest tag of a named output.
    pub const LAST_OUTPUT: Tag = Tag(63);
    /// Event time has reached the frame's timestamp.
    pub const WATERMARK: Tag = Tag(64);
    /// The stream is idle (value `1`) or active (value `0`).
    pub const STATUS: Tag = Tag(65);
    /// A probe that a source sent at the frame's timestamp, in microseconds.
    pub const LATENCY: Tag = Tag(66);
    /// Processing time is the frame's timestamp. The value `1` allows [`Tag::UNSAVED`].
    pub const CLOCK: Tag = Tag(67);
    /// A key's state, null for none. In a call it starts a run.
    pub const STATE: Tag = Tag(80);
    /// An accumulator to merge into the run's.
    pub const MERGE: Tag = Tag(81);
    /// A timer that is due, or in a reply one to set.
    pub const TIMER: Tag = Tag(82);
    /// A timer to cancel.
    pub const CANCEL: Tag = Tag(83);
    /// The input failed, for the reason in the value.
    pub const ERROR: Tag = Tag(84);
    /// The guest left this input, and the rest of its run, for a later call.
    pub const DEFER: Tag = Tag(85);
    /// The input has changed the state, which the guest gives with a later one of the run.
    pub const UNSAVED: Tag = Tag(86);
    /// The step's config, as JSON.
    pub const CONFIG: Tag = Tag(96);
    /// A named file.
    pub const FILE: Tag = Tag(97);
    /// The most bytes that a reply may hold, as an i64.
    pub const REPLY_LIMIT: Tag = Tag(98);
    /// The version of the states that follow, as an i64.
    pub const STATE_VERSION: Tag = Tag(99);
}

/// The bits of a frame's second byte.
pub mod flag {
    /// The frame has a key, which may be empty.
    pub const KEY: u8 = 1;
    /// The value is null.
    pub const NULL: u8 = 2;
    /// A timestamp follows the header.
    pub const TIME: u8 = 4;
    /// Attributes follow the value.
    pub const ATTRS: u8 = 8;
    /// In a reply: do not inherit the input's key.
    pub const CLEAR_KEY: u8 = 16;
    /// In a reply: do not inherit the input's timestamp.
    pub const CLEAR_TIME: u8 = 32;
    /// Every bit that has a meaning.
    pub const KNOWN: u8 = 63;
}

/// One frame, whose lengths are known to fit its bytes.
#[derive(Clone, Copy, Debug)]
pub struct Frame<'a> {
    bytes: &'a [u8],
    head: u32,
    /// Where the key starts, where the value starts, and where that ends: in order, and in `bytes`.
    bounds: [usize; 3],
}

impl<'a> Frame<'a> {
    /// The frame at the start of `bytes`, or `None` if it runs past their end.
    ///
    /// A record is parsed half a dozen times on its way, so this checks the lengths once, in sum.
    #[inline(always)]
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let ([head, key_len, value_len], _) = bytes.first_chunk::<HEADER_LEN>()?.as_chunks() else {
            return None;
        };
        let [head, key_len, value_len] = [*head, *key_len, *value_len].map(u32::from_le_bytes);
        let has = |flag: u8| head & u32::from(flag) << 8 != 0;
        // In 64 bits these sums cannot overflow, even in a guest.
        let key = HEADER_LEN as u64 + 8 * u64::from(has(flag::TIME));
        let value = key + u64::from(key_len);
        let end = value + u64::from(value_len);
        let mut len = end;
        if has(flag::ATTRS) {
            let attrs_len = bytes.get(usize::try_from(end).ok()?..)?.first_chunk()?;
            len += 4 + u64::from(u32::from_le_bytes(*attrs_len));
        }
        (len <= bytes.len() as u64).then(|| Frame {
            bytes: &bytes[..len as usize],
            head,
            bounds: [key as usize, value as usize, end as usize],
        })
    }

    /// The key's bytes for `part` 0, and the value's for 1.
    #[inline(always)]
    fn part(&self, part: usize) -> &'a [u8] {
        // SAFETY: `parse` made the bounds ascending, and none past the end of `bytes`.
        unsafe { self.bytes.get_unchecked(self.bounds[part]..self.bounds[part + 1]) }
    }

    /// The whole frame, header included.
    #[inline(always)]
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// What the frame is.
    #[inline(always)]
    pub fn tag(&self) -> Tag {
        Tag(self.head as u8)
    }

    /// Whether this is a record of the main output.
    #[inline(always)]
    pub fn is_record(&self) -> bool {
        self.tag() == Tag::RECORD
    }

    /// The [`flag`] bits.
    #[inline(always)]
    pub fn flags(&self) -> u8 {
        (self.head >> 8) as u8
    }

    /// In a reply, the index of the input frame that this one answers.
    #[inline(always)]
    pub fn input(&self) -> usize {
        (self.head >> 16) as usize
    }

    /// The key.
    #[inline(always)]
    pub fn key(&self) -> Option<&'a [u8]> {
        (self.flags() & flag::KEY != 0).then_some(self.part(0))
    }

    /// The value, or `None` if it is null.
    #[inline(always)]
    pub fn value(&self) -> Option<&'a [u8]> {
        (self.flags() & flag::NULL == 0).then_some(self.part(1))
    }

    /// The timestamp.
    #[inline(always)]
    pub fn time(&self) -> Option<i64> {
        if self.flags() & flag::TIME == 0 {
            return None;
        }
        self.bytes[HEADER_LEN..].first_chunk().map(|time| i64::from_le_bytes(*time))
    }

    /// The attributes.
    #[inline(always)]
    pub fn attrs(&self) -> Attrs<'a> {
        if self.flags() & flag::ATTRS == 0 {
            return Attrs::default();
        }
        Attrs::new(&self.bytes[self.bounds[2] + 4..])
    }

    /// The size of key and value together, which is what `max_record` limits.
    #[inline(always)]
    pub fn payload_len(&self) -> usize {
        self.bounds[2] - self.bounds[0]
    }

    /// Whether the flags are known and agree with each other and with the lengths.
    #[inline(always)]
    pub fn is_consistent(&self) -> bool {
        let flags = self.flags();
        let both = |bits: u8| flags & bits == bits;
        flags & !flag::KNOWN == 0
            && (flags & flag::KEY != 0 || self.part(0).is_empty())
            && (flags & flag::NULL == 0 || self.part(1).is_empty())
            && !both(flag::KEY | flag::CLEAR_KEY)
            && !both(flag::TIME | flag::CLEAR_TIME)
    }
}

/// The frames of a batch. It ends at the first that does not fit, and [`Frames::rest`] tells.
#[derive(Clone, Debug)]
pub struct Frames<'a> {
    rest: &'a [u8],
}

impl<'a> Frames<'a> {
    /// Reads `batch` from its start.
    #[inline(always)]
    pub fn new(batch: &'a [u8]) -> Self {
        Frames { rest: batch }
    }

    /// The bytes not yet read.
    #[inline(always)]
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }
}

impl<'a> Iterator for Frames<'a> {
    type Item = Frame<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Frame<'a>> {
        let frame = Frame::parse(self.rest)?;
        self.rest = &self.rest[frame.bytes.len()..];
        Some(frame)
    }
}
