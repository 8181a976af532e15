//! A guest has clocks and random numbers, and no files, network, environment or arguments.

use super::guest::{Guest, call, guest, import};

const BAD_FD: i64 = 8;

/// What `code`, an i32, comes to in a guest with these imports. Addresses 16 to 31 hold ones.
#[track_caller]
fn evaluate(items: &str, code: &str) -> i64 {
    let manifest =
        r#"{"abi":1,"functions":[{"name":"f","kind":"flat_map","input":"text","output":"i64"}]}"#;
    let report = format!(
        "(memory.fill (i32.const 16) (i32.const 1) (i32.const 16))
         (i64.store (i32.const 512) (i64.extend_i32_u {code})) {}",
        call("frame", &[0, 0, 512, 8])
    );
    let probe = Guest { items, manifest: Some(manifest), text: b"job.toml", ..guest(&report) };
    probe.scratch().run("!\n").ok().stdout.trim().parse().expect(code)
}

#[track_caller]
fn errno(name: &str, args: &[i32]) -> i64 {
    evaluate(&import(name, args.len()), &call(name, args))
}

/// The word that a successful call leaves at address 16.
#[track_caller]
fn answer(name: &str, args: &[i32]) -> i64 {
    let (call, load) = (call(name, args), "(i32.load (i32.const 16))");
    let code = format!("(if (result i32) {call} (then unreachable) (else {load}))");
    evaluate(&import(name, args.len()), &code)
}

#[test]
fn no_environment_or_arguments() {
    assert_eq!(answer("environ_sizes_get", &[16, 20]), 0);
    assert_eq!(answer("args_sizes_get", &[16, 20]), 0);
}

#[test]
fn no_files() {
    assert_eq!(errno("fd_prestat_get", &[3, 16]), BAD_FD);
    assert_eq!(errno("fd_write", &[3, 64, 0, 16]), BAD_FD);
    assert_eq!(errno("fd_read", &[3, 64, 0, 16]), BAD_FD);
    for folder in [0, 3, -100] {
        assert_ne!(errno("path_filestat_get", &[folder, 0, 1024, 8, 64]), 0);
    }
}

#[test]
fn no_network() {
    assert_ne!(errno("sock_accept", &[3, 0, 16]), 0);
    assert_ne!(errno("sock_send", &[1, 64, 0, 0, 16]), 0);
}

#[test]
fn standard_input_is_empty() {
    assert_eq!(answer("fd_read", &[0, 64, 1, 16]), 0);
}

#[test]
fn clocks_and_random_numbers() {
    assert_eq!(errno("clock_res_get", &[0, 16]), 0);
    assert_eq!(errno("clock_res_get", &[1, 16]), 0);
    assert_ne!(answer("random_get", &[16, 16]), 0x0101_0101);
}
