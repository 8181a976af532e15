//! Runs of a `reduce` or an `aggregate`.

use wasmill_abi::{Frame, Frames, Op, Tag};

use super::Reply;
use crate::{Context, Error, Input, Output, Result};

pub(super) const UNREADABLE: &str = "the key's state does not have the function's type";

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
    // One flat loop, since the host checks its deadline at the head of each.
    let (mut frames, mut index) = (Frames::new(input), 0);
    let (mut acc, mut readable) = (None, true);
    // The last state that is written down, and the frames from there on.
    let (mut saved, mut since) = (Saved::Input(None), input);
    // The input that the accumulator reflects, if the reply does not have it yet.
    let mut unsent = None;
    while let Some(frame) = frames.next() {
        let at = index;
        index += 1;
        if frame.tag() == Tag::STATE {
            if let Some(last) = unsent.take() {
                reply.state_after(last, acc.as_ref());
            }
            reply.begin(index);
            let state = Option::<T>::read(frame.value());
            (readable, acc) = (state.is_ok(), state.unwrap_or(None));
            (saved, since) = (Saved::Input(frame.value()), frames.rest());
            continue;
        } else if !is_step(frame) {
            continue;
        }
        reply.begin(at);
        let copy = acc.as_ref().and_then(T::cheap_copy);
        let stepped = match readable {
            true => step(&mut acc, frame, &Context::of(frame)),
            false => Err(Fold::Unread(UNREADABLE.into())),
        };
        let error = match stepped {
            Ok(()) if op == Op::Scan => {
                (saved, since) = (Saved::Reply(reply.state_after(at, acc.as_ref())), frames.rest());
                continue;
            }
            Ok(()) => {
                unsent = Some(at);
                continue;
            }
            Err(Fold::Unread(error)) => error,
            Err(Fold::Failed(error)) if T::IS_CHEAP => {
                acc = copy;
                error
            }
            Err(Fold::Failed(error)) => {
                let added = &since[..since.len() - frames.rest().len() - frame.bytes().len()];
                acc = rebuild(saved.read(reply), added, &mut step);
                error
            }
        };
        // Write the state down, so that no record is replayed more than once.
        if let Some(last) = unsent.take() {
            saved = Saved::Reply(reply.state_after(last, acc.as_ref()));
        }
        since = frames.rest();
        reply.error(&error);
    }
    if let Some(last) = unsent {
        reply.state_after(last, acc.as_ref());
    }
}

#[inline(always)]
pub(super) fn is_step(frame: Frame<'_>) -> bool {
    frame.is_record() || frame.tag() == Tag::MERGE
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
    for frame in Frames::new(added).filter(|frame| is_step(*frame)) {
        if step(&mut acc, frame, &Context::of(frame)).is_err() {
            crate::host::fail("the function failed on a record that it had accepted before");
        }
    }
    acc
}
