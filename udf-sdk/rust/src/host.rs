//! The host's imports, and what stands for them in a native unit test.

use std::fmt::Arguments;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use wasmill_abi::Level;

/// The most bytes that a reply may hold, as `open` was told.
pub static REPLY_LIMIT: AtomicUsize = AtomicUsize::new(usize::MAX);

#[cfg(target_family = "wasm")]
#[link(wasm_import_module = "wasmill")]
unsafe extern "C" {
    // Both are safe to call: the host checks the range, and only reads it.
    #[link_name = "log"]
    safe fn host_log(level: u32, text: *const u8, len: usize);
    #[link_name = "fail"]
    safe fn host_fail(text: *const u8, len: usize) -> !;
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
