//! The host's imports, and what stands for them in a native unit test.

use std::fmt::Arguments;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use wasmill_abi::Level;

/// The most bytes that a reply may hold, as `open` was told.
pub static REPLY_LIMIT: AtomicUsize = AtomicUsize::new(usize::MAX);

/// The index of the input frame in hand. After a trap it spares the host a search.
pub static CURSOR: AtomicU32 = AtomicU32::new(0);

#[cfg(target_family = "wasm")]
#[link(wasm_import_module = "wasmill")]
unsafe extern "C" {
    // These two are safe to call: the host checks the range, and only reads it.
    #[link_name = "log"]
    safe fn host_log(level: u32, text: *const u8, len: usize);
    #[link_name = "fail"]
    safe fn host_fail(text: *const u8, len: usize) -> !;
    #[link_name = "state"]
    fn host_state(request: *const u8, len: usize, answer: *mut u8, room: usize) -> usize;
}

/// Carries out a request on a named state, and replaces `answer`.
#[cfg(target_family = "wasm")]
pub fn state(request: &[u8], answer: &mut Vec<u8>) {
    answer.clear();
    // SAFETY: the host writes at most the capacity, and all `len` bytes once they fit.
    unsafe {
        let (start, room) = (request.as_ptr(), answer.capacity());
        let len = host_state(start, request.len(), answer.as_mut_ptr(), room);
        if len > room {
            answer.reserve(len);
            host_state(start, 0, answer.as_mut_ptr(), len);
        }
        answer.set_len(len);
    }
}

/// Writes one line to the job's log.
pub fn log(level: Level, text: Arguments<'_>) {
    let text = text.to_string();
    #[cfg(target_family = "wasm")]
    host_log(level as u32, text.as_ptr(), text.len());
    #[cfg(not(target_family = "wasm"))]
    eprintln!("{level:?}: {text}");
}

/// Ends the call as a trap does, with `text` as the reason.
pub fn fail(text: &str) -> ! {
    #[cfg(target_family = "wasm")]
    host_fail(text.as_ptr(), text.len());
    #[cfg(not(target_family = "wasm"))]
    panic!("{text}");
}

/// Stops a function that emits without end, before it has used up its memory.
#[inline(always)]
pub fn check_reply_size(len: usize) {
    #[cold]
    fn too_large(limit: usize) -> ! {
        let (size, unit) =
            if limit.trailing_zeros() >= 20 { (limit >> 20, "MiB") } else { (limit, " bytes") };
        fail(&format!("the record's output passed the `max_output` limit of {size}{unit}"))
    }
    let limit = REPLY_LIMIT.load(Relaxed);
    if len > limit {
        too_large(limit);
    }
}
