//! Files that are refused before a job starts, with what they are and what is needed.

use wasmill_tests::Scratch;

use super::guest::{Guest, guest};

#[track_caller]
fn assert_refused(file: impl AsRef<[u8]>, words: &[&str]) {
    let scratch = Scratch::with_job(&[], &guest("").job());
    scratch.write("m.wasm", file);
    scratch.run("a\n").fails(2, words).says(&["m.wasm"]);
}

#[test]
fn a_file_that_is_no_module() {
    assert_refused("hello\n", &["a text file", "`.wasm` file"]);
    assert_refused("", &["an empty file"]);
    assert_refused("(module)", &["text format"]);
    assert_refused(b"\x7fELF\x02\x01", &["a native program"]);
    assert_refused(&guest("").wasm()[..200], &["not valid WebAssembly"]);
}

#[test]
fn a_module_that_is_neither_a_library_nor_a_command() {
    let other = r#"(module (memory (export "memory") 1) (func (export "add")))"#;
    assert_refused(wat::parse_str(other).unwrap(), &["`wasmill_manifest`", "as a WASI command"]);
}

#[test]
fn an_unknown_abi_version() {
    let later = Guest { manifest: Some(r#"{"abi":7,"functions":"elsewhere"}"#), ..guest("") };
    later.is_refused(&["ABI version 7", "ABI version 1", "upgrade Wasmill"]);
}

#[test]
fn a_bad_manifest() {
    let function = |rest: &str| format!(r#"{{"input":"text","output":"text",{rest}}}"#);
    let plain = function(r#""name":"f","kind":"flat_map""#);
    let reserved = r#""name":"f","kind":"flat_map","outputs":[{"name":"errors","type":"text"}]"#;
    let cases = [
        ("oops".to_owned(), "expected value"),
        (format!("{plain},{plain}"), "used twice"),
        (function(r#""name":"f","kind":"join""#), "unknown variant `join`"),
        (function(r#""name":"f","kind":"process""#), "type of its `state`"),
        (function(r#""name":"\u001b[2J","kind":"flat_map""#), "`\\u{1b}[2J`"),
        (function(reserved), "reserved"),
    ];
    for (functions, why) in cases {
        let manifest = format!(r#"{{"abi":1,"functions":[{functions}]}}"#);
        Guest { manifest: Some(&manifest), ..guest("") }.is_refused(&["bad manifest", why]);
    }
}

#[test]
fn imports_and_exports_that_do_not_fit() {
    let with = |items| Guest { items, ..guest("") };
    with(r#"(import "env" "system" (func))"#).is_refused(&["env::system", "WASI preview 1"]);
    with(r#"(func (export "_initialize") (param i32))"#)
        .is_refused(&["`_initialize` has the wrong"]);
}

#[test]
fn shared_and_64_bit_memories() {
    for items in ["(memory 1 1 shared)", "(memory i64 1)"] {
        Guest { items, ..guest("") }.is_refused(&["not valid WebAssembly"]);
    }
}
