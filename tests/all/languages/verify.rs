//! `inspect --verify`, and the guest in the spec.

use wasmill_abi::Tag;
use wasmill_tests::{Finished, Scratch, repo, wasm};

use crate::sandbox::guest::{Guest, guest};

fn verify(wasm: &[u8]) -> Finished {
    let dir = Scratch::default();
    dir.write("m.wasm", wasm);
    dir.wasmill(&["inspect", "m.wasm", "--verify"])
}

/// The test guest with a buffer of its own for large calls, and with `from` replaced by `to`.
fn sdk(kind: &str, from: &str, to: &str) -> Finished {
    let wat = Guest { kind, value_type: "bytes", ..guest("") }.wat();
    let wat = wat.replace("\"memory\") 64", "\"memory\") 200").replace("0x100000)", "0x800000)");
    assert!(wat.contains(from), "no {from}");
    verify(
        &wat::parse_str(
            wat.replace("0x10_0000_0000_0000", "0x80_0000_0000_0000").replace(from, to),
        )
        .unwrap(),
    )
}

#[test]
fn the_mistakes_of_a_new_sdk_are_each_found() {
    assert!(sdk("flat_map", "", "").ok().stdout.contains("ok      f: 8 checks"));
    let count = "(global.set $index (i32.add (global.get $index) (i32.const 1)))";
    let records_only = format!("(if (i32.eqz (i32.load8_u (local.get $at))) (then {count}))");
    let strange = format!(
        "(if (i32.gt_u (i32.load8_u (local.get $at)) (i32.const {})) (then unreachable)) {count}",
        Tag::STATE_VERSION.0
    );
    for (from, to, why) in [
        (count, &*records_only, "breaks the ABI"),
        (count, &strange, "frames that it must skip and count"),
        ("(global.set $index (i32.const 0))", "", "an earlier call"),
        (
            "(i32.store16 offset=2 (global.get $last) (global.get $index))",
            "(i32.store8 offset=2 (global.get $last) (global.get $index))",
            "65,536 frames",
        ),
        (
            "(global.set $end (i32.const 0x800000))",
            "(global.set $end (i32.const 0x800000)) (if (i32.gt_u (local.get $size) (i32.const 2000000)) (then unreachable))",
            "a call of 4 MiB",
        ),
    ] {
        sdk("flat_map", from, to).fails(1, &["does not keep the ABI", why]);
    }
}

#[test]
fn a_global_fails_and_random_numbers_do_not() {
    let done = verify(&std::fs::read(wasm("wrong")).unwrap());
    let done = done.fails(1, &["`number`, one call, against a fresh instance for each record"]);
    assert_eq!(done.stdout.matches("FAILED").count(), 1, "{}", done.stdout);
    assert!(done.stdout.contains("it uses random numbers") && done.stdout.contains("it traps on"));
}

#[test]
fn every_rust_example_passes_or_asks_for_its_config() {
    for module in repo("target/wasm/rust").read_dir().unwrap() {
        let done = verify(&std::fs::read(module.unwrap().path()).unwrap()).ok();
        assert!(done.stdout.contains("\n  ok ") || done.stdout.contains("needs a `--config`"));
    }
}

#[test]
fn the_guest_on_the_abi_page_is_built_runs_and_passes() {
    let page = std::fs::read_to_string(repo("docs/internals/abi.md")).unwrap();
    let section = page.split("## A complete module").nth(1).unwrap();
    let block =
        |kind| section.split(&format!("```{kind}\n")).nth(1).unwrap().split("```").next().unwrap();
    // As a C project, so that `wasmill build` finds Zig for the page's command.
    let dir = Scratch::default();
    dir.wasmill(&["new", "c", "--lang", "c"]).ok();
    dir.write("c/measure.c", block("c"));
    let command = block("sh").split("wasmill inspect").next().unwrap().trim();
    dir.write(
        "c/Makefile",
        format!(
            "module.wasm: measure.c\n\t{}\n",
            command.replace("measure.wasm", "\"$${OUT:-$@}\"")
        ),
    );
    dir.wasmill(&["build", "c"]).ok();

    dir.wasmill(&["inspect", "c/module.wasm", "--verify"]).ok();
    let mut call = dir.spawn(&["call", "c/module.wasm", "measure"]);
    call.send(format!("to be\n\n{}\n{}", "x".repeat(300_000), "a\n".repeat(10_000)));
    let done = call.finish().fails(1, &["it is empty", "stdin:2"]);
    assert!(done.stdout == format!("5\n300000\n{}", "1\n".repeat(10_000)));
}
