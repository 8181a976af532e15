//! The three functions for Extism, which has no records of its own. A call takes a whole batch.

#[path = "../../../src/calls/event.rs"]
mod event;
#[path = "../../src/packed.rs"]
mod packed;

use event::Event;
use extism_pdk::{FnResult, plugin_fn};

#[plugin_fn]
pub fn identity(batch: Vec<u8>) -> FnResult<Vec<u8>> {
    let mut out = Vec::with_capacity(batch.len());
    for (value, []) in packed::read(&batch) {
        packed::write(&mut out, value, []);
    }
    Ok(out)
}

#[plugin_fn]
pub fn split(batch: Vec<u8>) -> FnResult<Vec<u8>> {
    let mut out = Vec::with_capacity(3 * batch.len());
    for (line, []) in packed::read(&batch) {
        for word in str::from_utf8(line)?.split_ascii_whitespace() {
            packed::write(&mut out, word.as_bytes(), [1]);
        }
    }
    Ok(out)
}

#[plugin_fn]
pub fn parse(batch: Vec<u8>) -> FnResult<Vec<u8>> {
    let mut out = Vec::with_capacity(batch.len());
    for (line, []) in packed::read(&batch) {
        let event: Event<'_> = serde_json::from_str(str::from_utf8(line)?)?;
        packed::write(&mut out, event.user.as_bytes(), [event.amount, event.ts]);
    }
    Ok(out)
}
