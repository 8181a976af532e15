//! Stateless calls: the input's own bytes go to the guest, and its reply comes back in order.

use wasmill_abi::{Frame, Frames, MAX_FRAMES, Op, Tag, ValueType, append, flag};
use wasmill_sandbox::{Fault, Function, Request, Slot};

use super::guest::{CALL_BYTES, COMMAND_CALL_BYTES, Called, Inheritance, call};
use super::key_by::{Rekey, key_of_value};
use super::{Context, Operator};
use crate::Result;
use crate::element::StreamElement;
use crate::graph::Output;
use crate::value::key::KeyAliases;

/// The flags of an output that the host has to write anew.
const REWRITTEN: u8 = flag::ATTRS | flag::CLEAR_KEY | flag::CLEAR_TIME;

/// What becomes of a record's outputs.
pub enum Use {
    /// They are the step's outputs.
    Emit(Inheritance),
    /// The one output names the record's key.
    Key(Rekey),
}

pub struct StreamFlatMap {
    function: Function,
    /// `Apply`, or `Result` to finish an aggregate's accumulators.
    op: Op,
    outputs: Use,
    slots: Vec<Slot>,
}

impl StreamFlatMap {
    pub fn new(function: Function, op: Op, outputs: Use) -> Self {
        let outputs =
            if function.mixes_records() { Use::Emit(Inheritance::void()) } else { outputs };
        StreamFlatMap { function, op, outputs, slots: Vec::new() }
    }
}

impl Operator for StreamFlatMap {
    fn process(&mut self, input: &[u8], cx: &mut Context) -> Result<usize> {
        let budget = self.function.budget();
        let most = if self.function.mixes_records() { COMMAND_CALL_BYTES } else { CALL_BYTES };
        let (mut len, mut records, mut at_stake, mut longest_key) = (0, 0, 0, 0);
        self.slots.clear();
        for frame in Frames::new(input) {
            if records == budget || self.slots.len() == MAX_FRAMES || len >= most {
                break;
            }
            self.slots.push(if frame.is_record() { Slot::record(records) } else { Slot::PASSIVE });
            len += frame.bytes().len();
            records += usize::from(frame.is_record());
            longest_key = longest_key.max(frame.key().map_or(0, <[u8]>::len));
            if let Use::Emit(inheritance) = &self.outputs {
                at_stake |= inheritance.at_stake(frame);
            }
        }
        let frames = &input[..len];
        if records == 0 {
            Frames::new(frames).for_each(|frame| cx.forward(StreamElement::decode(frame)));
            return Ok(len);
        }

        let opened = self.function.opened().clone();
        let output_type = self.function.info().output;
        let request =
            Request { longest_key, ..Request::new(self.op, frames, &self.slots, records) };
        let (reply, mut blamed) = match call(&mut self.function, request, cx.step())? {
            Called::Retry => return Ok(0),
            Called::Blamed(fault) => (&[][..], Some(fault)),
            Called::Replied(reply) => {
                let complete = reply.plain.is_some_and(|flags| flags & at_stake == at_stake);
                if complete && records == self.slots.len() && matches!(self.outputs, Use::Emit(_)) {
                    cx.records(Output::Main, reply.count).extend_from_slice(reply.frames);
                    return Ok(len);
                }
                (reply.frames, None)
            }
        };

        let mut answers = Frames::new(reply).peekable();
        for (index, frame) in Frames::new(frames).enumerate() {
            if !frame.is_record() {
                cx.forward(StreamElement::decode(frame));
                continue;
            }
            let error =
                answers.next_if(|answer| answer.input() == index && answer.tag() == Tag::ERROR);
            let outputs = std::iter::from_fn(|| answers.next_if(|answer| answer.input() == index));
            match (blamed.take().or(error.map(Fault::from_guest)), &mut self.outputs) {
                (Some(fault), _) => {
                    cx.fail_in(&opened, self.op, || frame.bytes().to_vec(), frame.into(), fault)?
                }
                (None, Use::Emit(inheritance)) => {
                    for output in outputs {
                        // One error in a reply should not slow the records around it.
                        if output.is_record()
                            && output.flags() & (at_stake | REWRITTEN) == at_stake
                            && at_stake & REWRITTEN == 0
                        {
                            append(cx.main(), output.bytes());
                        } else {
                            inheritance.emit(output, &frame.into(), cx);
                        }
                    }
                }
                (None, Use::Key(rekey)) => {
                    match selected_key(outputs, output_type, &cx.key_aliases) {
                        Ok(key) => {
                            if let Some(sample) = &mut cx.key_sample {
                                sample.note(index, frame, &key);
                            }
                            rekey.emit(frame, &key, cx)
                        }
                        Err(why) => cx.fail(frame.into(), Fault::new(why))?,
                    }
                }
            }
        }
        Ok(len)
    }

    fn function(&mut self) -> Option<&mut Function> {
        Some(&mut self.function)
    }
}

/// The key that a key function's output sets, or else its value as text.
pub(super) fn selected_key<'a>(
    outputs: impl Iterator<Item = Frame<'a>>,
    value_type: ValueType,
    aliases: &KeyAliases,
) -> Result<std::borrow::Cow<'a, [u8]>, String> {
    let (count, last) =
        outputs.filter(Frame::is_record).fold((0, None), |(n, _), o| (n + 1, Some(o)));
    let Some(output) = last.filter(|_| count == 1) else {
        return Err(format!("the key function gave {count} outputs, and must give one"));
    };
    match output.key() {
        Some(key) => Ok(key.into()),
        None => key_of_value(value_type, output.value(), aliases),
    }
}
