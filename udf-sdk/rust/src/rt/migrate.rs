//! The call that rewrites states of another version.

use wasmill_abi::{Frames, Parts, Tag, attr};

use super::Reply;
use crate::{Input, OldState, Output, Result};

/// Runs `upgrade` on every state of `input`, with its name unless it is the plain state.
pub fn migrate(
    input: &[u8],
    reply: &mut Reply,
    upgrade: impl Fn(Option<&[u8]>, OldState<'_>, &mut Reply) -> Result,
) {
    let mut version = 0;
    for (index, frame) in Frames::new(input).enumerate() {
        match frame.tag() {
            Tag::STATE_VERSION => version = i64::read(frame.value()).unwrap_or(0) as u32,
            Tag::STATE => {
                let name = frame.attrs().get(attr::STATE_NAME);
                let old = OldState { version, value: frame.value() };
                reply.attempt(index, |reply| upgrade(name, old, reply));
            }
            _ => {}
        }
    }
}

/// Answers with what a hook returned.
pub fn replace_state<T: Output>(reply: &mut Reply, new: T) -> Result {
    reply.state(Some(&new));
    Ok(())
}

/// Answers with the state as it is. One that is no `T` refuses the migration, rather than fail every
/// later record of its key.
pub fn keep_state<T: for<'a> Input<'a>>(reply: &mut Reply, old: OldState<'_>) -> Result {
    old.read::<T>().map_err(|error| format!("the state needs a `migrate` function: {error}"))?;
    let state = Parts::new(Tag::STATE, old.value.unwrap_or_default());
    state.answering(reply.main.input).write(&mut reply.main.frames);
    Ok(())
}
