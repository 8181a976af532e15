//! Garbage collection and exceptions, within the same limits as all else.

use super::guest::{Guest, guest, repeat};
use super::numbers;

const TYPES: &str = "(type $bytes (array (mut i8)))
    (type $node (struct (field $next (mut (ref null $node))) (field (ref $bytes))))
    (global $kept (mut (ref null $node)) (ref.null $node))
    (tag $oops (param i32))";
/// Puts 4 KiB more at the head of `$kept`.
const KEEP: &str = "(global.set $kept
    (struct.new $node (global.get $kept) (array.new_default $bytes (i32.const 4096))))";

fn with_gc(mischief: &str) -> Guest<'_> {
    Guest { items: TYPES, limits: "memory = '32MiB'\ntimeout = '20s'", ..guest(mischief) }
}

#[track_caller]
fn assert_fails_nothing(guest: Guest<'_>) {
    let dir = guest.scratch();
    assert!(dir.run(format!("!\n{}!\n", numbers(0..9))).ok().stdout.contains(&numbers(0..9)));
    assert_eq!(dir.read("errors.jsonl"), "");
}

#[test]
fn a_full_gc_heap_costs_one_record() {
    with_gc(&format!("(loop $fill {KEEP} (br $fill))")).costs_one_record("`memory` limit of 32MiB");
}

#[test]
fn an_array_that_no_heap_could_hold_costs_one_record() {
    for len in [1 << 30, -1] {
        let huge = format!("(drop (array.new_default $bytes (i32.const {len})))");
        with_gc(&huge).costs_one_record("`memory` limit of 32MiB");
    }
}

#[test]
fn the_gc_heap_and_linear_memory_share_one_limit() {
    let (heap, linear) = (repeat(1000, KEEP), "(drop (memory.grow (i32.const 400)))");
    assert_fails_nothing(with_gc(&format!("(global.set $kept (ref.null $node)) {heap}")));
    with_gc(&format!("{linear} {heap}")).costs_one_record("`memory` limit of 32MiB");
}

#[test]
fn garbage_is_collected_even_in_cycles() {
    let cycle = format!(
        "(global.set $kept (ref.null $node)) {KEEP}
         (struct.set $node $next (global.get $kept) (global.get $kept))"
    );
    assert_fails_nothing(with_gc(&repeat(50_000, &cycle)));
}

#[test]
fn a_loop_that_only_allocates_is_timed_out() {
    let churn = "(loop $churn (drop (array.new_default $bytes (i32.const 64))) (br $churn))";
    Guest { limits: "timeout = '200ms'", ..with_gc(churn) }.costs_one_record("`timeout`");
}

#[test]
fn an_exception_costs_one_record_unless_it_is_caught() {
    let throw = "(throw $oops (i32.const 1))";
    with_gc(throw).costs_one_record("an exception that nothing caught");
    let caught = format!("(block $caught (try_table (catch_all $caught) {throw}))");
    assert_fails_nothing(with_gc(&repeat(20_000, &caught)));
}

#[test]
fn a_guest_cannot_catch_its_limits() {
    for (code, why) in [
        ("(loop $spin (br $spin))", "`timeout`"),
        ("(drop (memory.grow (i32.const 9000)))", "`memory`"),
    ] {
        let caught = format!("(block $caught (try_table (catch_all $caught) {code}))");
        Guest { limits: "timeout = '200ms'", ..with_gc(&caught) }.costs_one_record(why);
    }
}

#[test]
fn other_proposals_are_refused_by_name() {
    for (items, why) in [
        ("(memory $wide i64 1)", "memory64"),
        ("(memory $shared 1 1 shared)", "threads"),
        ("(func try catch_all end)", "legacy"),
    ] {
        Guest { items, ..guest("") }.is_refused(&[why]);
    }
}
