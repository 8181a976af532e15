//! Has a function rewrite the state of one of its earlier versions.

use wasmill_abi::{Frame, Frames, Op, Parts, Tag};
use wasmill_sandbox::{Failure, Fault, Function, Request, Slot};

use super::guest::CALL_BYTES;
use crate::state::named::NamedEntry;

/// Rewrites the states among `entries`, which are of version `from`, for `function`.
pub fn migrate(function: &mut Function, from: u32, entries: &[u8]) -> Result<Vec<u8>, Fault> {
    let opened = function.opened().clone();
    let named = &opened.info().states;
    let migrates = |entry: &Frame<'_>| match NamedEntry::parse(*entry) {
        Some(entry) => named.iter().any(|state| state.name == entry.state && state.migrates),
        None => entry.tag() == Tag::STATE && entry.value().is_some(),
    };
    let states: Vec<_> = Frames::new(entries).filter(migrates).collect();
    let mut values = Vec::with_capacity(states.len());
    while values.len() < states.len() {
        let (mut frames, mut slots) = (Vec::new(), vec![Slot::PASSIVE]);
        Parts::new(Tag::STATE_VERSION, &i64::from(from).to_le_bytes()).write(&mut frames);
        for (n, state) in states[values.len()..].iter().take(function.budget()).enumerate() {
            if frames.len() < CALL_BYTES {
                frames.extend_from_slice(state.bytes());
                slots.push(Slot::record(n));
            }
        }
        let contracts = states[values.len()..].iter().map(|state| NamedEntry::parse(*state));
        let types = contracts.map(|entry| match entry {
            Some(entry) => named.iter().find(|it| it.name == entry.state).map(|it| it.value_type),
            None => opened.info().state_type(),
        });
        match function.call(Request::new(Op::Migrate, &frames, &slots, slots.len() - 1)) {
            Ok(reply) => {
                for (frame, wanted) in Frames::new(reply.frames).zip(types) {
                    let value = frame.value().unwrap_or_default();
                    if frame.tag() == Tag::ERROR {
                        return Err(Fault::from_guest(frame));
                    } else if let Some(wanted) =
                        wanted.filter(|it| !wasmill_sandbox::check_value(*it, value))
                    {
                        return Err(Fault::new(format!(
                            "a state is not of its declared type, {wanted}"
                        )));
                    }
                    values.push(value.to_vec());
                }
            }
            Err(Failure::Retry) => {}
            Err(Failure::Blamed(fault) | Failure::Broken(fault)) => return Err(fault),
        }
    }
    let (mut values, mut migrated) = (values.iter(), Vec::with_capacity(entries.len()));
    for entry in Frames::new(entries) {
        let value = if migrates(&entry) { values.next().map(Vec::as_slice) } else { entry.value() };
        Parts { value, ..entry.into() }.write(&mut migrated);
    }
    Ok(migrated)
}
