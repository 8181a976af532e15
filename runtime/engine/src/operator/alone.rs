//! Calls outside any stream: for a replay, a swap's dry run, a key function's check or a verification.

use std::sync::Arc;

use wasmill_abi::{Frame, Frames, Op, Tag};
use wasmill_sandbox::{Failure, Fault, Function, NamedStates, Opened, Request, Slot};

use crate::state::entry::{SCOPE_ATTR, number};
use crate::state::named::{Journal, Subject, Transaction};
use crate::state::{Backend, Store};

/// Makes one call with the time of a single record. Any `ERROR` fails it.
pub fn call_alone(function: &mut Function, op: Op, frames: &[u8]) -> Result<Vec<u8>, Fault> {
    call_on(&mut Store::new(Backend::default()), function, op, frames)
}

/// The same with the named states in `store`, which gets the writes of a call that succeeds.
pub fn call_on(
    store: &mut Store,
    function: &mut Function,
    op: Op,
    frames: &[u8],
) -> Result<Vec<u8>, Fault> {
    let (reply, mut journal) = try_on(store, function, op, frames)?;
    if let Some(error) = Frames::new(&reply).find(|frame| frame.tag() == Tag::ERROR) {
        return Err(Fault::from_guest(error));
    }
    journal.apply(u32::MAX, store).map_err(|error| Fault::new(error.to_string()))?;
    Ok(reply)
}

/// The reply to such a call, whatever it holds, and its writes.
pub fn try_on(
    store: &Store,
    function: &mut Function,
    op: Op,
    frames: &[u8],
) -> Result<(Vec<u8>, Journal), Fault> {
    let slot = |frame: Frame<'_>| match frame.tag() {
        Tag::STATE => Slot::RUN,
        Tag::CLOCK if frame.value() == Some(&[1]) => Slot::ALLOWS_UNSAVED,
        Tag::RECORD | Tag::MERGE | Tag::TIMER => Slot::record(0),
        _ => Slot::PASSIVE,
    };
    let slots: Vec<_> = Frames::new(frames).map(slot).collect();
    let longest_key = Frames::new(frames).filter_map(|frame| frame.key().map(<[u8]>::len)).max();
    let request =
        Request { longest_key: longest_key.unwrap_or(0), ..Request::new(op, frames, &slots, 1) };
    loop {
        let opened = function.opened().clone();
        let mut transaction = Transaction::new(store, &opened, |input| subject(frames, input));
        let returned = function.call_with(request, &mut transaction);
        let journal = transaction.finish().map_err(|error| Fault::new(error.to_string()))?;
        match returned {
            Ok(reply) => return Ok((reply.frames.to_vec(), journal)),
            Err(Failure::Retry) => {}
            Err(Failure::Blamed(fault) | Failure::Broken(fault)) => return Err(fault),
        }
    }
}

/// Whose states a frame reaches. A run has the scope that its state gives, or else one of its own.
fn subject(frames: &[u8], input: usize) -> Option<Subject<'_>> {
    let frame = Frames::new(frames).nth(input)?;
    let heads = Frames::new(frames).take(input).filter(|frame| frame.tag() == Tag::STATE);
    let Some((run, head)) = heads.enumerate().last() else {
        // An accumulator that is given for its result.
        let scope = number(frame, SCOPE_ATTR);
        return Some(Subject { key: frame.key()?, scope, ..Subject::default() });
    };
    Some(Subject {
        key: head.key()?,
        scope: number(head, SCOPE_ATTR).or((run > 0).then_some(run as i64)),
        merged: (frame.tag() == Tag::MERGE).then(|| number(frame, SCOPE_ATTR).unwrap_or(-1)),
        now: None,
        event: Some(0),
    })
}

/// Empty named states for one call with these frames, whose writes take effect at once.
pub fn empty_states(function: &Arc<Opened>, frames: &[u8]) -> Box<dyn NamedStates> {
    struct Immediate(Store, Arc<Opened>, Vec<u8>);

    impl NamedStates for Immediate {
        fn answer(&mut self, request: &[u8], answer: &mut Vec<u8>) -> Result<(), String> {
            let Immediate(store, function, frames) = self;
            let mut transaction = Transaction::new(store, function, |input| subject(frames, input));
            transaction.answer(request, answer)?;
            let applied = transaction.finish().and_then(|mut it| it.apply(u32::MAX, store));
            applied.map(drop).map_err(|error| error.to_string())
        }
    }
    Box::new(Immediate(Store::new(Backend::default()), function.clone(), frames.to_vec()))
}
