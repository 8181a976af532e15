//! Checking a guest's reply before anything else sees it.

use wasmill_abi::attr::{self, Header};
use wasmill_abi::{Frame, Frames, FunctionInfo, HEADER_LEN, Kind, Op, Tag, Timer, ValueType, flag};

use crate::{Limits, Size};

const BARE_NUMBER: usize = HEADER_LEN + 8;
const MAX_TIMER_TAG: usize = 256;
/// How the message of a broken rule starts.
pub const BREACH: &str = "its reply breaks the ABI";

/// What one frame of a call's input is, to the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(u16);

impl Slot {
    /// The state that starts a run.
    pub const RUN: Slot = Slot(u16::MAX);
    /// A frame that takes no answer, such as a watermark.
    pub const PASSIVE: Slot = Slot(u16::MAX - 1);
    /// The same for a `CLOCK` frame that allows `UNSAVED`.
    pub const ALLOWS_UNSAVED: Slot = Slot(u16::MAX - 2);

    /// A frame that stands for the call's `n`th record, counting in the stream's own order.
    #[inline]
    pub fn record(n: usize) -> Slot {
        debug_assert!(n < usize::from(Slot::ALLOWS_UNSAVED.0));
        Slot(n as u16)
    }

    /// The `n` that [`Slot::record`] was given.
    #[inline]
    pub fn ordinal(self) -> Option<usize> {
        (self.0 < Slot::ALLOWS_UNSAVED.0).then_some(usize::from(self.0))
    }
}

/// A reply that keeps every rule of the ABI.
#[derive(Clone, Copy, Debug)]
pub struct Reply<'a> {
    /// Its frames.
    pub frames: &'a [u8],
    /// How many there are.
    pub count: usize,
    /// The flags that all of them have, if all are records for the main output that neither clear
    /// anything nor have attributes. Such a reply may be passed on as it is.
    pub plain: Option<u8>,
    /// Whether all are states of eight bytes and nothing else.
    pub(crate) bare_numbers: bool,
}

impl Reply<'_> {
    /// If it is nothing but states that are numbers: the input that each answers, and where its
    /// value starts. They have one size, so none has to be parsed to find the next.
    #[inline]
    pub fn numbers(&self) -> Option<impl Iterator<Item = (usize, usize)>> {
        let frames = self.frames.as_chunks::<BARE_NUMBER>().0.iter().enumerate();
        self.bare_numbers.then_some(frames.map(|(n, frame)| {
            (usize::from(u16::from_le_bytes([frame[2], frame[3]])), n * BARE_NUMBER + HEADER_LEN)
        }))
    }
}

/// A rule that a reply broke.
#[derive(Debug)]
pub struct Violation {
    /// Which rule.
    pub message: String,
    /// The input frame that it happened at, if that is known.
    pub input: Option<usize>,
}

/// What a function may reply.
#[derive(Clone, Debug)]
pub struct Contract {
    kind: Kind,
    outputs: Vec<ValueType>,
    state: ValueType,
    has_named_states: bool,
    max_record: usize,
    max_output: usize,
    max_state: usize,
}

/// Whether `bytes` are a value of `value_type`.
#[inline(always)]
pub fn check_value(value_type: ValueType, bytes: &[u8]) -> bool {
    match value_type {
        ValueType::Bytes => true,
        ValueType::I64 | ValueType::F64 => bytes.len() == 8,
        ValueType::Text => as_utf8(bytes).is_some(),
        ValueType::Json => is_json(bytes),
    }
}

/// `bytes` as text, if they are UTF-8. It is quicker than the standard library on short ASCII.
#[inline]
pub fn as_utf8(bytes: &[u8]) -> Option<&str> {
    if bytes.is_ascii() {
        // SAFETY: ASCII is UTF-8.
        return Some(unsafe { str::from_utf8_unchecked(bytes) });
    }
    simdutf8::basic::from_utf8(bytes).ok()
}

fn is_json(bytes: &[u8]) -> bool {
    as_utf8(bytes).is_some_and(|text| serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok())
}

#[cold]
fn broke(rule: impl std::fmt::Display) -> String {
    format!("{BREACH}: {rule}")
}

#[cold]
fn over(what: &str, name: &str, limit: usize) -> String {
    format!("{what} passed the `{name}` limit of {}", Size(limit))
}

impl Contract {
    /// The contract of `function`.
    pub fn new(function: &FunctionInfo, limits: &Limits, max_record: usize) -> Self {
        let named = function.outputs.iter().map(|output| output.value_type);
        Contract {
            kind: function.kind,
            outputs: std::iter::once(function.output).chain(named).collect(),
            state: function.state_type().unwrap_or(ValueType::Bytes),
            has_named_states: !function.states.is_empty(),
            max_record,
            max_output: limits.max_output,
            max_state: limits.max_state,
        }
    }

    /// Whether a fold gives up an `APPLY`, with a `DEFER` as its whole reply.
    pub(crate) fn is_deferred_fold(&self, op: Op, reply: &[u8]) -> bool {
        reply.len() == HEADER_LEN
            && reply[0] == Tag::DEFER.0
            && op == Op::Apply
            && matches!(self.kind, Kind::Reduce | Kind::Aggregate)
    }

    /// Checks `reply` as the answer to a call of `op` whose input frames were `slots`.
    pub fn check<'a>(
        &self,
        op: Op,
        slots: &[Slot],
        reply: &'a [u8],
    ) -> Result<Reply<'a>, Violation> {
        if reply.len() > self.max_output {
            let message = over("the record's output", "max_output", self.max_output);
            return Err(Violation { message, input: None });
        }
        if op == Op::Migrate && self.has_named_states {
            // Each state has a type of its own, which the caller knows.
            let untyped =
                Contract { state: ValueType::Bytes, has_named_states: false, ..self.clone() };
            return untyped.check(op, slots, reply);
        }
        let is_process = self.kind == Kind::Process && op == Op::Apply;
        let emits = is_process || self.kind == Kind::FlatMap || op == Op::Result;
        if let Some(reply) = self.accept_uniform(emits, op, slots, reply) {
            return Ok(reply);
        }
        let mut debt = Debt { slots, next: 0, owed: false, lenient: op == Op::Apply };
        let (mut count, mut all_flags, mut any_flags, mut any_tags) = (0, u8::MAX, 0, 0);
        // The last input that was answered, and whether that answer must stay the only one.
        let (mut last, mut closed) = (None, false);

        let mut frames = Frames::new(reply);
        for frame in &mut frames {
            let (tag, input) = (frame.tag(), frame.input());
            let at = |message| Violation { message, input: Some(input) };
            let sole = !emits || tag == Tag::ERROR || tag == Tag::DEFER;
            if last != Some(input) {
                if last > Some(input) || slots.get(input).and_then(|s| s.ordinal()).is_none() {
                    return Err(at(broke(format_args!(
                        "input {input} is out of order or no record"
                    ))));
                }
                if !emits {
                    debt.settle(input, tag)?;
                }
            } else if closed || sole {
                return Err(at(broke(format_args!(
                    "input {input} has answers that exclude each other"
                ))));
            }
            (last, closed) = (Some(input), sole);
            if !frame.is_consistent() {
                return Err(at(broke("a frame's flags contradict its lengths or each other")));
            }
            match tag {
                _ if tag.0 <= Tag::LAST_OUTPUT.0 && emits => self.check_record(frame),
                Tag::STATE if is_process || !emits => self.check_state(frame, is_process),
                Tag::TIMER | Tag::CANCEL if is_process => check_timer(frame),
                Tag::DEFER if is_process && follows_an_answerable(&slots[..input]) => Ok(()),
                Tag::UNSAVED if is_process && slots[0] == Slot::ALLOWS_UNSAVED => Ok(()),
                Tag::ERROR => Ok(()),
                _ => Err(broke(format_args!("a frame with tag {} does not belong here", tag.0))),
            }
            .map_err(at)?;
            count += 1;
            all_flags &= frame.flags();
            any_flags |= frame.flags();
            any_tags |= tag.0;
        }
        if !frames.rest().is_empty() {
            return Err(Violation {
                message: broke("a frame runs past the reply's end"),
                input: None,
            });
        }
        if !emits {
            debt.settle(slots.len(), Tag::ERROR)?;
        }
        let special = any_flags & (flag::ATTRS | flag::CLEAR_KEY | flag::CLEAR_TIME);
        let plain = (special | any_tags == 0).then_some(all_flags);
        Ok(Reply { frames: reply, count, plain, bare_numbers: false })
    }

    /// Counts the keys that frames inherit towards `max_output`, since the host copies each.
    pub fn check_growth<'a>(
        &self,
        reply: Reply<'a>,
        longest_key: usize,
    ) -> Result<Reply<'a>, Violation> {
        let fits = |heirs: usize| {
            heirs.saturating_mul(longest_key) <= self.max_output - reply.frames.len()
        };
        let inherits = |frame: &Frame<'_>| match frame.tag() {
            Tag::TIMER => true,
            tag => {
                tag.0 <= Tag::LAST_OUTPUT.0 && frame.flags() & (flag::KEY | flag::CLEAR_KEY) == 0
            }
        };
        if fits(reply.count) || fits(Frames::new(reply.frames).filter(inherits).count()) {
            return Ok(reply);
        }
        Err(Violation {
            message: over("the record's output", "max_output", self.max_output),
            input: None,
        })
    }

    /// Accepts the commonest replies with a third of the work: records, or the states of a fold,
    /// all with one tag and the same flags. It leaves anything else, right or wrong, to the full check.
    fn accept_uniform<'a>(
        &self,
        emits: bool,
        op: Op,
        slots: &[Slot],
        reply: &'a [u8],
    ) -> Option<Reply<'a>> {
        let flags = Frame::parse(reply)?.flags();
        let (tag, value_type, most) = match emits {
            true => (Tag::RECORD, self.outputs[0], self.max_record),
            false => (Tag::STATE, self.state, self.max_record.min(self.max_state)),
        };
        let ends_runs = !emits && op == Op::Apply;
        let walk = Uniform { tag, flags, most, slots, reply };
        let is_number = matches!(value_type, ValueType::I64 | ValueType::F64);
        let bare_numbers = is_number && !emits && flags == 0;
        // One loop for each case, so that none of them asks for every frame which case it is in.
        let count = match (is_number, emits) {
            _ if flags & !(flag::KEY | flag::TIME) != 0 => None,
            (true, true) => walk.count_numbers(0, false),
            _ if bare_numbers => Uniform { flags: 0, ..walk }.count_numbers(1, ends_runs),
            _ => walk.count(usize::from(!emits), ends_runs, |value| check_value(value_type, value)),
        }?;
        // A fold owes a state for each run, or else for each record.
        let complete = match (emits, ends_runs) {
            (true, _) => true,
            (_, true) => {
                slots[0] == Slot::RUN
                    && count == slots.iter().filter(|slot| **slot == Slot::RUN).count()
            }
            _ => count == slots.iter().filter(|slot| slot.ordinal().is_some()).count(),
        };
        complete.then_some(Reply {
            frames: reply,
            count,
            plain: emits.then_some(flags),
            bare_numbers,
        })
    }

    #[inline]
    fn check_record(&self, frame: Frame<'_>) -> Result<(), String> {
        let output = frame.tag().0;
        let Some(&value_type) = self.outputs.get(usize::from(output)) else {
            return Err(broke(format_args!("it has no output {output}")));
        };
        let mut attrs = frame.attrs();
        if frame.payload_len() > self.max_record || attrs.rest().len() > self.max_record + 1024 {
            return Err(over("an output record", "max_record", self.max_record));
        }
        if frame.value().is_some_and(|value| !check_value(value_type, value)) {
            return Err(broke(format_args!("an output is not of its declared type, {value_type}")));
        }
        let sound = |(tag, body)| tag != attr::HEADER || Header::parse(tag, body).is_some();
        if !attrs.all(sound) || !attrs.rest().is_empty() {
            return Err(broke("an attribute is malformed"));
        }
        Ok(())
    }

    #[inline]
    fn check_state(&self, frame: Frame<'_>, may_clear: bool) -> Result<(), String> {
        match frame.value() {
            None if may_clear => Ok(()),
            None => Err(broke("an accumulator is null")),
            Some(state) if state.len() > self.max_state => {
                Err(over("the key's state", "max_state", self.max_state))
            }
            Some(state) if self.kind == Kind::Reduce && state.len() > self.max_record => {
                Err(over("the reduced value", "max_record", self.max_record))
            }
            Some(state) if check_value(self.state, state) => Ok(()),
            Some(_) => {
                Err(broke(format_args!("a state is not of its declared type, {}", self.state)))
            }
        }
    }
}

/// A reply whose frames should all have `tag` and `flags`, and at most `most` bytes.
struct Uniform<'a> {
    tag: Tag,
    flags: u8,
    most: usize,
    slots: &'a [Slot],
    reply: &'a [u8],
}

impl Uniform<'_> {
    /// How many frames there are, if they are so, and each answers an input at least `step` after
    /// the one before. With `ends_runs` that must be the last input of a run.
    #[inline(always)]
    fn count(&self, step: usize, ends_runs: bool, valid: impl Fn(&[u8]) -> bool) -> Option<usize> {
        let (mut frames, mut count, mut next) = (Frames::new(self.reply), 0, 0);
        for frame in &mut frames {
            let (input, value) = (frame.input(), frame.value()?);
            let sound = frame.bytes()[..2] == [self.tag.0, self.flags]
                && input >= next
                && frame.payload_len() <= self.most
                && (self.flags & flag::KEY != 0 || frame.payload_len() == value.len())
                && self.may_answer(input, ends_runs)
                && valid(value);
            (next, count) = sound.then_some((input + step, count + 1))?;
        }
        frames.rest().is_empty().then_some(count)
    }

    /// The same where every value has eight bytes, so that only a key's length sets a frame's.
    #[inline(always)]
    fn count_numbers(&self, step: usize, ends_runs: bool) -> Option<usize> {
        let has = |flag: u8| usize::from(self.flags & flag != 0);
        let (fixed, longest_key) =
            (HEADER_LEN + 8 * has(flag::TIME) + 8, self.most.checked_sub(8)? * has(flag::KEY));
        let (mut rest, mut count, mut next) = (self.reply, 0, 0);
        while let Some(header) = rest.first_chunk::<HEADER_LEN>() {
            let word = |n: usize| u32::from_le_bytes(header.as_chunks().0[n]) as usize;
            let (input, key_len) = (word(0) >> 16, word(1));
            let sound = word(0) as u16 == u16::from_le_bytes([self.tag.0, self.flags])
                && word(2) == 8
                && key_len <= longest_key
                && input >= next
                && self.may_answer(input, ends_runs);
            (next, count) = sound.then_some((input + step, count + 1))?;
            rest = rest.get(fixed + key_len..)?;
        }
        rest.is_empty().then_some(count)
    }

    #[inline(always)]
    fn may_answer(&self, input: usize, ends_runs: bool) -> bool {
        self.slots.get(input).is_some_and(|slot| slot.ordinal().is_some())
            && (!ends_runs || self.slots.get(input + 1).is_none_or(|slot| *slot == Slot::RUN))
    }
}

fn check_timer(frame: Frame<'_>) -> Result<(), String> {
    match Timer::parse(frame) {
        Some(timer) if timer.tag.len() <= MAX_TIMER_TAG => Ok(()),
        Some(_) => Err(format!("a timer's tag is longer than {MAX_TIMER_TAG} bytes")),
        None => Err(broke("a timer has no time or no clock")),
    }
}

/// A guest that deferred the first input of a run would never get anywhere.
fn follows_an_answerable(before: &[Slot]) -> bool {
    before.iter().rfind(|slot| **slot != Slot::PASSIVE).is_some_and(|slot| slot.ordinal().is_some())
}

/// Sees to it that a fold gives a state for every input that it did not fail.
struct Debt<'a> {
    slots: &'a [Slot],
    next: usize,
    /// Whether an input of this run has passed without an answer.
    owed: bool,
    /// Whether a later state of the same run makes up for that.
    lenient: bool,
}

impl Debt<'_> {
    #[inline]
    fn settle(&mut self, input: usize, answer: Tag) -> Result<(), Violation> {
        let missing = |at| Violation { message: broke("a state is missing"), input: Some(at) };
        for at in self.next..input {
            match self.slots[at] {
                Slot::RUN if self.owed => return Err(missing(at - 1)),
                Slot::RUN | Slot::PASSIVE => {}
                _ if self.lenient => self.owed = true,
                _ => return Err(missing(at)),
            }
        }
        self.next = input + 1;
        self.owed &= answer != Tag::STATE;
        if self.owed && input == self.slots.len() { Err(missing(input - 1)) } else { Ok(()) }
    }
}
