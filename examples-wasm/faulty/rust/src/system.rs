//! Clock, sleep and exit. On `wasm32-unknown-unknown` the standard library has none of them.

#[cfg(not(target_os = "unknown"))]
pub use from_std::*;
#[cfg(target_os = "unknown")]
pub use from_wasi::*;

#[cfg(not(target_os = "unknown"))]
mod from_std {
    pub use std::process::exit;
    pub use std::thread::sleep;

    pub fn now() -> std::time::Duration {
        std::time::UNIX_EPOCH.elapsed().unwrap_or_default()
    }
}

#[cfg(target_os = "unknown")]
mod from_wasi {
    use std::time::Duration;

    #[link(wasm_import_module = "wasi_snapshot_preview1")]
    unsafe extern "C" {
        #[link_name = "proc_exit"]
        pub safe fn exit(code: i32) -> !;
        safe fn clock_time_get(clock: u32, precision: u64, nanos: &mut u64) -> u32;
        fn poll_oneoff(subs: &[u64; 6], events: &mut [u64; 4], count: u32, ready: &mut u32) -> u32;
    }

    pub fn now() -> Duration {
        let mut nanos = 0;
        clock_time_get(1, 1, &mut nanos);
        Duration::from_nanos(nanos)
    }

    pub fn sleep(time: Duration) {
        // SAFETY: the arrays have the sizes of one subscription and one event.
        unsafe { poll_oneoff(&[0, 0, 1, time.as_nanos() as u64, 0, 0], &mut [0; 4], 1, &mut 0) };
    }
}
