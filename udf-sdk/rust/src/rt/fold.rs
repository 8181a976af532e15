//! Runs of a `reduce` or an `aggregate`.

use wasmill_abi::{Frame, Frames, Op, Tag};

use super::Reply;
use crate::{Context, Error, Input, Output, Result};

/// Why a step of a fold failed.
pub enum Fold {
    /// The input could not be read, and the accumulator is as it was.
    Unread(Error),
    /// The function failed, and may have changed or consumed the accumulator.
    Failed(Error),
}

/// Folds every run of `input`. `step` adds a record to the accumulator, or merges one into it.
#[inline(always)]
pub fn fold<'a, T>(
    op: Op,
    input: &'a [u8],
    reply: &mut Reply,
    mut step: impl FnMut(&mut Option<T>, Frame<'a>, &Context<'a>) -> Result<(), Fold>,
) where
    T: Output + for<'b> Input<'b>,
{
    let mut acc: Option<T> = None;
    let mut readable = true;
    // The last state that is written down, and the frames from there on.
    let mut saved = Saved::Input(None);
    let mut since = input;
    // The input that the accumulator reflects, if the reply does not have it yet.
    let mut unsent: Option<usize> = None;

    let mut frames = Frames::new(input);
    for index in 0.. {
        let before = frames.rest();
        let frame = frames.next();
        if frame.is_none_or(|frame| frame.tag() == Tag::STATE)
            && let Some(last) = unsent.take()
        {
            reply.begin(last);
            reply.state(acc.as_ref());
        }
        let Some(frame) = frame else { break };
        match frame.tag() {
            Tag::STATE => {
                reply.begin(index + 1);
                let state = Option::<T>::read(frame.value());
                readable = state.is_ok();
                acc = state.unwrap_or(None);
                (saved, since) = (Saved::Input(frame.value()), frames.rest());
            }
            Tag::RECORD | Tag::MERGE if !readable => {
                reply.begin(index);
                reply.error(&"the key's state does not have the function's type".into());
            }
            Tag::RECORD | Tag::MERGE => {
                reply.begin(index);
                let copy = acc.as_ref().and_then(T::cheap_copy);
                let error = match step(&mut acc, frame, &Context::of(frame)) {
                    Ok(()) if op == Op::Scan => {
                        (saved, since) = (Saved::Reply(reply.state(acc.as_ref())), frames.rest());
                        continue;
                    }
                    Ok(()) => {
                        unsent = Some(index);
                        continue;
                    }
                    Err(Fold::Unread(error)) => error,
                    Err(Fold::Failed(error)) => {
                        let added = &since[..since.len() - before.len()];
                        acc = copy.or_else(|| rebuild(saved.read(reply), added, &mut step));
                        error
                    }
                };
                // Write the state down, so that no record is replayed more than once.
                if let Some(last) = unsent.take() {
                    reply.begin(last);
                    saved = Saved::Reply(reply.state(acc.as_ref()));
                    reply.begin(index);
                }
                since = frames.rest();
                reply.error(&error);
            }
            _ => {}
        }
    }
}

#[derive(Clone, Copy)]
enum Saved<'a> {
    Input(Option<&'a [u8]>),
    Reply(usize),
}

impl Saved<'_> {
    fn read<T: for<'b> Input<'b>>(self, reply: &Reply) -> Option<T> {
        let value = match self {
            Saved::Input(value) => value,
            Saved::Reply(at) => Frame::parse(&reply.main.frames[at..]).and_then(|f| f.value()),
        };
        Option::<T>::read(value).expect("a state that was written reads back as its own type")
    }
}

/// Undoes a failed step by adding the earlier records again, which spares every record a clone.
#[cold]
fn rebuild<'a, T>(
    mut acc: Option<T>,
    added: &'a [u8],
    step: &mut impl FnMut(&mut Option<T>, Frame<'a>, &Context<'a>) -> Result<(), Fold>,
) -> Option<T> {
    for frame in Frames::new(added).filter(|f| matches!(f.tag(), Tag::RECORD | Tag::MERGE)) {
        if step(&mut acc, frame, &Context::of(frame)).is_err() {
            crate::host::fail("the function failed on a record that it had accepted before");
        }
    }
    acc
}
