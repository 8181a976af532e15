//! The functions that a module exports to the host.

use std::cell::RefCell;
use std::sync::Once;
use std::sync::atomic::Ordering::Relaxed;

use wasmill_abi::{Frames, Manifest, Op, Tag};

use super::{EXPORTS, Export, Handler, Reply};
use crate::{Input, host};

struct Guest {
    input: Vec<u8>,
    reply: Reply,
    handler: Option<Handler>,
}

thread_local! {
    static GUEST: RefCell<Guest> =
        RefCell::new(Guest { input: Vec::new(), reply: Reply::new(0), handler: None });
}

/// The module's functions, in the manifest's order.
fn exports() -> Vec<&'static Export> {
    unsafe extern "C" {
        safe fn __wasm_call_ctors();
    }
    let registered = || EXPORTS.lock().map(|exports| exports.clone()).unwrap_or_default();
    static START: Once = Once::new();
    START.call_once(|| {
        // The constructors register the functions. Unless a module calls them itself, the linker
        // does so before every export.
        if registered().is_empty() {
            __wasm_call_ctors();
        }
        std::panic::set_hook(Box::new(|panic| {
            let text = panic.payload_as_str().unwrap_or("a value that is not text");
            match panic.location() {
                Some(place) => host::fail(&format!("panicked at {place}: {text}")),
                None => host::fail(&format!("panicked: {text}")),
            }
        }));
    });
    let mut exports = registered();
    exports.sort_by_cached_key(|export| (export.describe)().name);
    exports
}

fn span(bytes: &[u8]) -> u64 {
    (bytes.as_ptr() as u64) << 32 | bytes.len() as u64
}

#[unsafe(no_mangle)]
extern "C" fn wasmill_manifest() -> u64 {
    let functions = exports().iter().map(|export| (export.describe)()).collect();
    let manifest = Manifest { abi: wasmill_abi::VERSION, functions };
    span(serde_json::to_vec(&manifest).expect("a manifest is plain data").leak())
}

#[unsafe(no_mangle)]
extern "C" fn wasmill_cursor() -> *const u32 {
    host::CURSOR.as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn wasmill_buffer(len: usize) -> *mut u8 {
    GUEST.with_borrow_mut(|guest| {
        // Free the old buffer first, so that its memory can be used again.
        guest.input = Vec::new();
        guest.input.reserve_exact(len);
        guest.input.as_mut_ptr()
    })
}

#[unsafe(no_mangle)]
extern "C" fn wasmill_call(function: usize, op: u32, len: usize) -> u64 {
    GUEST.with_borrow_mut(|Guest { input, reply, handler }| {
        assert!(len <= input.capacity());
        // SAFETY: the host has written `len` bytes to the buffer that `wasmill_buffer` gave it.
        unsafe { input.set_len(len) };
        reply.main.frames.clear();
        match (Op::from_code(op), &mut *handler) {
            (Some(Op::Open), _) => *handler = open(exports()[function], input, reply),
            (Some(op), Some(handler)) => handler(op, input, reply),
            _ => host::fail("the host asked for an operation that this module does not have"),
        }
        span(reply.frames())
    })
}

fn open(export: &Export, input: &[u8], reply: &mut Reply) -> Option<Handler> {
    let limit = Frames::new(input).find(|frame| frame.tag() == Tag::REPLY_LIMIT);
    if let Some(Ok(limit)) = limit.map(|frame| i64::read(frame.value())) {
        host::REPLY_LIMIT.store(usize::try_from(limit).unwrap_or(usize::MAX), Relaxed);
    }
    *reply = Reply::new((export.describe)().outputs.len());
    (export.open)(input).inspect_err(|error| reply.error(error)).ok()
}
