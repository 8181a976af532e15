//! Runs of an `aggregate` with named states, which must not run an input twice.
//!
//! [`fold`](super::fold) undoes a failure by adding the earlier records again, and that would repeat
//! their writes. Here a small accumulator is encoded after every record instead. A large one is encoded
//! once for a run, and a failure leaves it to the host to run the records again.

use wasmill_abi::{Frame, Frames, Op, Parts, Tag};

use super::fold::{UNREADABLE, is_step};
use super::{Fold, LARGE_STATE, Reply};
use crate::{Context, Input, Output, Result, host};

/// A run's accumulator, and its last encoding.
struct Accumulator<T> {
    value: Option<T>,
    is_readable: bool,
    /// Empty if there is none, as JSON never is.
    encoded: Vec<u8>,
    /// Whether `value` has changed since.
    is_ahead: bool,
    /// The input that `value` reflects, if the reply does not have it yet.
    unsent: Option<u16>,
}

impl<T: Output + for<'b> Input<'b>> Accumulator<T> {
    fn decode(&mut self) {
        let value = Option::<T>::read(Some(&self.encoded[..]).filter(|json| !json.is_empty()));
        self.is_readable = value.is_ok();
        self.value = value.unwrap_or(None);
    }

    fn encode(&mut self, scratch: &mut Vec<u8>) {
        self.value.encode(scratch, |json| json.unwrap_or_default().clone_into(&mut self.encoded));
        self.is_ahead = false;
    }

    fn send(&mut self, scratch: &mut Vec<u8>, reply: &mut Reply) {
        let Some(input) = self.unsent.take() else { return };
        if self.is_ahead {
            self.encode(scratch);
        }
        Parts::new(Tag::STATE, &self.encoded).answering(input).write(&mut reply.main.frames);
        host::check_reply_size(reply.main.frames.len());
    }
}

/// Folds every run of `input`. `step` adds a record to the accumulator, or merges one into it.
pub fn fold_once<'a, T>(
    op: Op,
    input: &'a [u8],
    reply: &mut Reply,
    mut step: impl FnMut(&mut Option<T>, Frame<'a>, &Context<'a>) -> Result<(), Fold>,
) where
    T: Output + for<'b> Input<'b>,
{
    let (encoded, mut scratch) = (Vec::new(), Vec::new());
    let mut acc =
        Accumulator { value: None, is_readable: true, encoded, is_ahead: false, unsent: None };
    for (index, frame) in Frames::new(input).enumerate() {
        if frame.tag() == Tag::STATE {
            acc.send(&mut scratch, reply);
            reply.begin(index + 1);
            frame.value().unwrap_or_default().clone_into(&mut acc.encoded);
            acc.decode();
            continue;
        } else if !is_step(frame) {
            continue;
        }
        reply.begin(index);
        let stepped = match acc.is_readable {
            true => step(&mut acc.value, frame, &Context::of(frame)),
            false => Err(Fold::Unread(UNREADABLE.into())),
        };
        let error = match stepped {
            Ok(()) => {
                (acc.is_ahead, acc.unsent) = (true, Some(index as u16));
                if op == Op::Scan {
                    acc.send(&mut scratch, reply);
                } else if acc.encoded.len() < LARGE_STATE {
                    acc.encode(&mut scratch);
                }
                continue;
            }
            Err(Fold::Unread(error)) => error,
            // After a trap the host offers the record alone, and it then fails in the usual way.
            Err(Fold::Failed(error)) if acc.is_ahead => host::fail(&error.to_string()),
            Err(Fold::Failed(error)) => {
                acc.decode();
                error
            }
        };
        acc.send(&mut scratch, reply);
        reply.error(&error);
    }
    acc.send(&mut scratch, reply);
}
