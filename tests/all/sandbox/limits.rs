//! Each limit stops the guest that passes it, and lets the one beneath it be.

use wasmill_abi::{Tag, flag};

use super::guest::{Guest, SPIN, call, frame, guest, import, repeat};
use super::{assert_costs_one_record, divert, errors, job, with_module};

const TIME_FROM_N: &str = "(global.set $time (i64.extend_i32_u (local.get $n)))";

#[track_caller]
fn assert_passes(guest: Guest<'_>) {
    let scratch = guest.scratch();
    let done = scratch.run("!\n!\n!\nlast\n").ok();
    assert_eq!(scratch.read("errors.jsonl"), "");
    assert!(done.stdout.ends_with("last\n"), "{:.200}", done.stdout);
}

#[test]
fn memory() {
    let grow = guest("(drop (memory.grow (i32.const 65)))");
    Guest { limits: "memory = '8MiB'", ..grow }.costs_one_record("`memory` limit of 8MiB");
    assert_passes(Guest { limits: "memory = '9MiB'", ..grow });
    guest("(drop (memory.grow (i32.const 4096)))").costs_one_record("`memory` limit of 256MiB");
    Guest { limits: "memory = '1MiB'", ..grow }.is_refused(&["`memory` limit of 1MiB"]);
}

#[test]
fn memory_counts_all_memories_together() {
    let two = Guest { items: "(memory 65)", limits: "memory = '8MiB'", ..guest("") };
    two.is_refused(&["`memory` limit of 8MiB"]);
}

#[test]
fn a_record_whose_copies_would_pass_the_memory_limit_reaches_all_its_windows() {
    let step = "aggregate = 'm.digest'\nkey_by = { constant = 'k' }\nwindow = { sliding = '1h', every = '1s' }";
    let job =
        job("memory = '16MiB'", step).replace("'stdin'", "'stdin'\nevent_time = { field = 'ts' }");
    let scratch = with_module("hazards", &(job + &divert("f")));
    let event = |id, pad| {
        let pad = " ".repeat(pad);
        format!("{}\n", serde_json::json!({ "id": id, "fate": "", "ts": "2024-01-01", "pad": pad }))
    };
    let done = scratch.run(event(1, 50_000) + &event(2, 0)).ok();
    assert!(done.stdout == "k\t65\n".repeat(3600), "{:.200}", done.stdout);
    assert!(errors(&scratch).is_empty());
}

#[test]
fn tables() {
    let grow = guest("(drop (table.grow (ref.null func) (i32.const 2000000)))");
    Guest { items: "(table 1 funcref)", ..grow }.costs_one_record("table elements");
    Guest { items: "(table 2000000 funcref)", ..guest("") }.is_refused(&["table elements"]);
    Guest { items: &"(table 1 funcref)".repeat(17), ..guest("") }.is_refused(&["table count"]);
}

#[test]
fn timeout() {
    Guest { limits: "timeout = '500ms'", ..guest(SPIN) }
        .costs_one_record("`timeout` limit of 500ms");
}

#[test]
fn timeout_stops_a_sleeper_and_allows_a_nap() {
    let items = &import("poll_oneoff", 4);
    let sleep = |millis: u64| {
        let poll = call("poll_oneoff", &[1024, 64, 1, 128]);
        format!("(i64.store (i32.const 1048) (i64.const {})) (drop {poll})", millis * 1_000_000)
    };
    Guest { items, ..guest(&sleep(3_600_000)) }.costs_one_record("`timeout` limit of 3s");
    let naps = format!("(loop $naps {} (br $naps))", sleep(20));
    Guest { items, limits: "timeout = '500ms'", ..guest(&naps) }.costs_one_record("`timeout`");
    // Longer than the deadline of a batch.
    assert_passes(Guest { items, ..guest(&sleep(300)) });
}

#[test]
fn open_timeout() {
    let slow = Guest { open: SPIN, limits: "open_timeout = '1s'", ..guest("") };
    slow.is_refused(&["step `f`", "`open_timeout` limit of 1s"]);
}

#[test]
fn stack() {
    let items = "(func $dive (param i32) (if (local.get 0)
        (then (call $dive (i32.sub (local.get 0) (i32.const 1))))))";
    let (deep, endless) = (call("dive", &[5000]), call("dive", &[-1]));
    assert_passes(Guest { items, ..guest(&deep) });
    Guest { items, limits: "stack = '32KiB'", ..guest(&deep) }
        .costs_one_record("`stack` limit of 32KiB");
    Guest { items, ..guest(&endless) }.costs_one_record("`stack` limit of 1MiB");
    // The largest setting must still fit in the thread's own stack.
    Guest { items, limits: "stack = '32MiB'", ..guest(&endless) }.costs_one_record("`stack` limit");
}

#[test]
fn max_output() {
    let flood = repeat(100, &frame(Tag::RECORD, 0, 1000));
    let limits = "max_output = '64KiB'";
    Guest { limits, ..guest(&flood) }.costs_one_record("`max_output` limit of 64KiB");
    let all = "(drop (memory.grow (i32.const 1024))) (return (i64.const 0x4000001))";
    guest(all).costs_one_record("`max_output` limit of 64MiB");
}

#[test]
fn max_output_is_for_a_record_and_not_for_a_batch() {
    let wide = frame(Tag::RECORD, 0, 1000);
    let scratch = Guest { limits: "max_output = '1KiB'", ..guest(&wide) }.scratch();
    assert_eq!(scratch.run("!\n".repeat(100)).ok().lines().len(), 100);
}

#[test]
fn max_output_counts_the_keys_that_outputs_inherit() {
    let empties = repeat(1000, &frame(Tag::RECORD, 0, 0));
    let step = format!("process = 'm.f'\nkey_by = {{ constant = '{}' }}", "k".repeat(4096));
    let job = job("max_output = '1MiB'", &step) + &divert("f");
    let scratch = Guest { kind: "process", ..guest(&empties) }.scratch_with(&job);
    assert_costs_one_record(&scratch, "!", "`max_output` limit of 1MiB");
}

#[test]
fn max_record() {
    let limited = |len| {
        let output = frame(Tag::RECORD, 0, len);
        guest(&output).scratch_with(&format!("max_record = '1KiB'\n{}", guest("").job()))
    };
    assert_costs_one_record(&limited(1025), "!", "`max_record` limit of 1KiB");
    assert_eq!(limited(1024).run("!\n").ok().stdout.len(), 1025);
}

#[test]
fn max_state() {
    let (fits, too_large) = (frame(Tag::STATE, 0, 1024), frame(Tag::STATE, 0, 1025));
    for kind in ["reduce", "process"] {
        let limited = Guest { kind, limits: "max_state = '1KiB'", ..guest(&too_large) };
        limited.costs_one_record("`max_state` limit of 1KiB");
        assert_passes(Guest { mischief: &fits, ..limited });
    }
}

/// A guest's text is zeros by default, which as a timer's value names the event clock.
fn timer(action: Tag) -> String {
    frame(action, flag::TIME, 1)
}

#[test]
fn max_timers() {
    let four = repeat(4, &format!("{TIME_FROM_N} {}", timer(Tag::TIMER)));
    let limited = Guest { kind: "process", limits: "max_timers = 3", ..guest(&four) };
    limited.costs_one_record("`max_timers` limit of 3");
}

#[test]
fn max_timers_counts_a_timer_once() {
    assert_passes(Guest { kind: "process", limits: "max_timers = 1", ..guest(&timer(Tag::TIMER)) });
}

#[test]
fn max_timers_gives_no_credit_for_cancelling_nothing() {
    let both = repeat(4, &format!("{TIME_FROM_N} {} {}", timer(Tag::CANCEL), timer(Tag::TIMER)));
    let limited = Guest { kind: "process", limits: "max_timers = 3", ..guest(&both) };
    limited.costs_one_record("`max_timers` limit of 3");
}

#[test]
fn a_timer_that_keeps_itself_due_is_stopped() {
    let set = &format!("(global.set $time (i64.const {})) {}", i64::MIN, timer(Tag::TIMER));
    let limits = "max_timers = 50";
    let scratch = Guest { kind: "process", on_timer: set, limits, ..guest(set) }.scratch();
    assert_eq!(scratch.run("a\n!\nb\n").ok().lines(), ["k\ta", "k\tb"]);
    assert!(errors(&scratch)[0]["error"].as_str().unwrap().contains("`max_timers`"));
}

#[test]
fn log_rate() {
    let shout = repeat(10_000, &call("log", &[1, 1024, 5]));
    let noisy = Guest { text: b"hello", limits: "log_rate = 5", ..guest(&shout) };
    let done = noisy.scratch().run("!\n").ok().says(&["dropped by the `log_rate` limit of 5"]);
    // A stalled machine may start a further second, so the exact split is not known.
    let shown = done.stderr.matches("hello").count();
    let counts =
        done.stderr.lines().filter_map(|line| line.split(' ').nth(2)?.parse::<usize>().ok());
    assert!((5..500).contains(&shown), "{shown} lines");
    assert_eq!(shown + counts.sum::<usize>(), 10_000);

    let silent = Guest { limits: "log_rate = 0", ..noisy }.scratch().run("!\n").ok();
    assert!(!silent.stderr.contains("[f#0]"), "{}", silent.stderr);
}

#[test]
fn max_size() {
    let size = guest("").wasm().len();
    assert_passes(Guest { limits: &format!("max_size = {size}"), ..guest("") });
    Guest { limits: &format!("max_size = {}", size - 1), ..guest("") }.is_refused(&["`max_size`"]);
}

#[test]
fn compile_timeout() {
    // Enough work that no machine does it in a millisecond, even while the waiting side stalls.
    let items = &"(func (loop (br_if 0 (i32.load (i32.const 0)))))".repeat(30_000);
    let large = Guest { items, limits: "compile_timeout = '1ms'", ..guest("") };
    large.is_refused(&["`compile_timeout` limit of 1ms"]);
}
