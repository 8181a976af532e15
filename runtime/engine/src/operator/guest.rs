//! What the operators that call guests have in common.

use wasmill_abi::attr::{self, Attrs};
use wasmill_abi::{Frame, Frames, Op, Parts, Tag, flag};
use wasmill_sandbox::{Failure, Fault, Function, Reply, Request, Slot};

use super::Context;
use crate::graph::Output;
use crate::state::entries_with_keys;
use crate::value::{DECIMAL_MARKS, inherit_marks};
use crate::{Error, Result};

/// A call takes no further record once its input has this many bytes.
pub const CALL_BYTES: usize = 128 << 10;

/// How a call went, short of ending the job.
pub enum Called<'a> {
    Replied(Reply<'a>),
    /// Offer the same records again.
    Retry,
    /// The call's one record is at fault.
    Blamed(Fault),
}

pub fn call<'a>(
    function: &'a mut Function,
    request: Request<'_>,
    step: &str,
) -> Result<Called<'a>> {
    match function.call(request) {
        Ok(reply) => Ok(Called::Replied(reply)),
        Err(Failure::Retry) => Ok(Called::Retry),
        Err(Failure::Blamed(fault)) => Ok(Called::Blamed(fault)),
        Err(Failure::Broken(fault)) => Err(Error::Function { step: step.to_owned(), fault }),
    }
}

/// Makes one call outside any stream, with the time of a single record. Any `ERROR` fails it.
pub fn call_alone(function: &mut Function, op: Op, frames: &[u8]) -> Result<Vec<u8>, Fault> {
    let slot = |frame: Frame<'_>| match frame.tag() {
        Tag::STATE => Slot::RUN,
        Tag::RECORD | Tag::MERGE | Tag::TIMER => Slot::record(0),
        _ => Slot::PASSIVE,
    };
    let slots: Vec<_> = Frames::new(frames).map(slot).collect();
    let longest_key = Frames::new(frames).filter_map(|frame| frame.key().map(<[u8]>::len)).max();
    let request =
        Request { op, frames, slots: &slots, records: 1, longest_key: longest_key.unwrap_or(0) };
    loop {
        match function.call(request) {
            Ok(reply) => {
                let error = Frames::new(reply.frames).find(|frame| frame.tag() == Tag::ERROR);
                return error
                    .map_or(Ok(reply.frames.to_vec()), |error| Err(Fault::from_guest(error)));
            }
            Err(Failure::Retry) => {}
            Err(Failure::Blamed(fault) | Failure::Broken(fault)) => return Err(fault),
        }
    }
}

/// Completes a guest's outputs with what they inherit from their inputs.
pub struct Inheritance {
    /// Whether a later step could fail on the record, and would want to say where it was read.
    keeps_position: bool,
    attrs: Vec<u8>,
}

impl Inheritance {
    pub fn new(keeps_position: bool) -> Self {
        Inheritance { keeps_position, attrs: Vec::new() }
    }

    /// The flags that an output must have for it to inherit nothing from `input`.
    #[inline]
    pub fn at_stake(&self, input: Frame<'_>) -> u8 {
        let passes_attrs = input.attrs().any(|(tag, _)| self.passes(tag) || tag == DECIMAL_MARKS);
        input.flags() & (flag::KEY | flag::TIME) | if passes_attrs { flag::ATTRS } else { 0 }
    }

    #[inline]
    fn passes(&self, tag: u8) -> bool {
        tag == attr::WINDOW || (tag == attr::POSITION && self.keeps_position)
    }

    #[inline]
    pub fn emit(&mut self, output: Frame<'_>, input: &Parts<'_>, cx: &mut Context) {
        self.attrs.clear();
        for (tag, body) in Attrs::new(input.attrs) {
            if self.passes(tag) {
                attr::write(&mut self.attrs, tag, body);
            } else if tag == DECIMAL_MARKS
                && let Some((row, value)) = input.value.zip(output.value())
                && let Some(marks) = inherit_marks(body, row, value)
            {
                attr::write(&mut self.attrs, tag, &marks);
            }
        }
        // The other attributes are the host's own statements, which a guest cannot make.
        output.attrs().headers().for_each(|header| header.write(&mut self.attrs));
        let keeps = |clear: u8| output.flags() & clear == 0;
        let record = Parts {
            key: output.key().or(input.key.filter(|_| keeps(flag::CLEAR_KEY))),
            time: output.time().or(input.time.filter(|_| keeps(flag::CLEAR_TIME))),
            value: output.value(),
            attrs: &self.attrs,
            ..Parts::record(&[])
        };
        let port = usize::from(output.tag().0).checked_sub(1).map_or(Output::Main, Output::Named);
        record.write(cx.records(port, 1));
    }
}

/// Rewrites the states among `entries`, which are of version `from`, for `function`.
pub fn migrate(function: &mut Function, from: u32, entries: &[u8]) -> Result<Vec<u8>, Fault> {
    let (mut states, mut migrated) = (Vec::new(), Vec::with_capacity(entries.len()));
    let is_state = |entry: &Parts<'_>| entry.tag == Tag::STATE && entry.value.is_some();
    states.extend(entries_with_keys(entries).filter(is_state));
    let mut values = Vec::with_capacity(states.len());
    while values.len() < states.len() {
        let (mut frames, mut slots) = (Vec::new(), vec![Slot::PASSIVE]);
        Parts::new(Tag::STATE_VERSION, &i64::from(from).to_le_bytes()).write(&mut frames);
        for (n, state) in states[values.len()..].iter().take(function.budget()).enumerate() {
            if frames.len() < CALL_BYTES {
                state.write(&mut frames);
                slots.push(Slot::record(n));
            }
        }
        let request = Request {
            op: Op::Migrate,
            frames: &frames,
            slots: &slots,
            records: slots.len() - 1,
            longest_key: 0,
        };
        match function.call(request) {
            Ok(reply) => {
                for frame in Frames::new(reply.frames) {
                    if frame.tag() == Tag::ERROR {
                        return Err(Fault::from_guest(frame));
                    }
                    values.push(frame.value().unwrap_or_default().to_vec());
                }
            }
            Err(Failure::Retry) => {}
            Err(Failure::Blamed(fault) | Failure::Broken(fault)) => return Err(fault),
        }
    }
    let mut values = values.iter();
    for entry in Frames::new(entries).map(Parts::from) {
        let value = if is_state(&entry) { values.next().map(Vec::as_slice) } else { entry.value };
        Parts { value, ..entry }.write(&mut migrated);
    }
    Ok(migrated)
}
