//! Replies that break the ABI. Each costs the record that it answers, and nothing else.

use wasmill_abi::{Tag, attr, flag};

use super::guest::{CURSOR, Guest, SPIN, call, frame, guest};
use super::{assert_costs_one_record, errors};

/// A sound frame, then `store` applied to its header.
fn tampered(store: &str, value: i32) -> String {
    format!("{} ({store} (global.get $last) (i32.const {value}))", frame(Tag::RECORD, 0, 4))
}

#[test]
fn a_wild_pointer() {
    for span in ["0x7000_0000_0000_0010", "0x003f_ffff_0000_0002", "0x10_ffff_ffff", "-1"] {
        guest(&format!("(return (i64.const {span}))")).costs_one_record("outside its memory");
    }
    guest(&call("log", &[1, -16, 32])).costs_one_record("outside its memory");
    guest(&call("fail", &[0, -1])).costs_one_record("outside its memory");
}

#[test]
fn a_wild_input_buffer() {
    let wild = Guest { buffer: 0x3f_fff0, ..guest("") };
    wild.is_refused(&["step `f`", "outside its memory"]);
}

#[test]
fn an_overlong_frame() {
    guest(&tampered("i32.store offset=8", 1 << 20)).costs_one_record("past the reply's end");
    guest(&tampered("i32.store offset=4", -1)).costs_one_record("past the reply's end");
    guest("(return (i64.const 5))").costs_one_record("past the reply's end");
}

#[test]
fn a_bad_output_index() {
    guest(&frame(Tag(1), 0, 4)).costs_one_record("no output 1");
}

#[test]
fn a_bad_input_index() {
    guest(&tampered("i32.store16 offset=2", 60_000)).costs_one_record("input 60000");
    // The first frame of a keyed call is never a record.
    let first = tampered("i32.store16 offset=2", 0);
    Guest { kind: "process", ..guest(&first) }.costs_one_record("input 0");
}

#[test]
fn a_frame_that_is_not_the_guests_to_send() {
    for tag in [Tag::WATERMARK, Tag::STATUS, Tag::STATE, Tag::TIMER, Tag::DEFER, Tag(200)] {
        guest(&frame(tag, flag::TIME, 1)).costs_one_record("does not belong here");
    }
    let record = frame(Tag::RECORD, 0, 1);
    Guest { kind: "reduce", ..guest(&record) }.costs_one_record("does not belong here");
}

#[test]
fn flags_that_contradict() {
    for flags in [flag::NULL, flag::KEY | flag::CLEAR_KEY, flag::TIME | flag::CLEAR_TIME, 128] {
        guest(&frame(Tag::RECORD, flags, 4)).costs_one_record("flags contradict");
    }
}

#[test]
fn an_error_beside_an_output() {
    let both = frame(Tag::RECORD, 0, 1) + &frame(Tag::ERROR, 0, 1);
    guest(&both).costs_one_record("exclude each other");
}

#[test]
fn a_wrong_type() {
    let (output, state) = (frame(Tag::RECORD, 0, 2), frame(Tag::STATE, 0, 2));
    Guest { text: b"\xc3(", ..guest(&output) }.costs_one_record("declared type, text");
    Guest { value_type: "json", text: b"{]", ..guest(&output) }.costs_one_record("type, json");
    Guest { kind: "reduce", text: b"\xc3(", ..guest(&state) }.costs_one_record("a state is not");

    let manifest = Some(
        r#"{"abi":1,"functions":[{"name":"f","kind":"flat_map","input":"text","output":"i64"}]}"#,
    );
    let scratch = Guest { manifest, ..guest("") }.scratch();
    assert_eq!(scratch.run("7 bytes\nA\0\0\0\0\0\0\0\n").ok().stdout, "65\n");
    assert!(errors(&scratch)[0]["error"].as_str().unwrap().contains("declared type, i64"));
}

/// A record with an empty value, and the guest's text as its attributes, length included.
fn with_attributes(len: usize) -> String {
    frame(Tag::RECORD, flag::ATTRS, len) + "(i32.store offset=8 (global.get $last) (i32.const 0))"
}

#[test]
fn a_malformed_attribute() {
    let text = &[5, 0, 0, 0, attr::HEADER, 9, 0, 0, 0];
    Guest { text, ..guest(&with_attributes(9)) }.costs_one_record("attribute is malformed");
}

#[test]
fn a_forged_window_is_dropped() {
    let mut text = vec![25, 0, 0, 0];
    attr::Window { start: 1, end: 2, firing: 0 }.write(&mut text);
    let forge = with_attributes(text.len());
    let job = guest("").job().replace("'stdout'", "'stdout'\nformat = 'jsonl'");
    let done = Guest { text: &text, ..guest(&forge) }.scratch_with(&job).run("!\n").ok();
    assert_eq!(done.json(), [serde_json::json!({ "value": "" })]);
}

#[test]
fn a_missing_state() {
    Guest { kind: "reduce", ..guest("") }.costs_one_record("a state is missing");
    let null = frame(Tag::STATE, flag::NULL, 0);
    Guest { kind: "reduce", ..guest(&null) }.costs_one_record("an accumulator is null");
}

#[test]
fn a_bad_timer() {
    let lie = |flags, len, text, why| {
        Guest { kind: "process", text, ..guest(&frame(Tag::TIMER, flags, len)) }
            .costs_one_record(why);
    };
    lie(0, 1, &[0], "no time or no clock");
    lie(flag::TIME, 1, &[2], "no time or no clock");
    lie(flag::TIME, 258, &[0], "longer than 256 bytes");
}

#[test]
fn timers_at_the_ends_of_time_fire_once() {
    let on_timer = &frame(Tag::RECORD, 0, 0);
    for (clock, time) in [(0, i64::MIN), (0, i64::MAX), (1, i64::MIN), (1, i64::MAX)] {
        let set =
            format!("(global.set $time (i64.const {time})) {}", frame(Tag::TIMER, flag::TIME, 1));
        let scratch = Guest { kind: "process", text: &[clock], on_timer, ..guest(&set) }.scratch();
        // With its input open, the task has to wait for the timer.
        let mut job = scratch.spawn(&["run", "job.toml"]);
        job.send("!\na\n");
        job.wait_for(|out| out.contains("k\ta"));
        assert_eq!(job.finish().ok().sorted(), ["k\t", "k\ta"], "clock {clock}, time {time}");
    }
}

#[test]
fn deferring_for_ever() {
    let defer = frame(Tag::DEFER, 0, 0);
    Guest { kind: "process", ..guest(&defer) }.costs_one_record("does not belong here");
}

#[test]
fn a_true_lying_wild_or_absent_cursor_blames_the_same_record() {
    let wild = CURSOR.replace("const 0", "const -2");
    for kind in ["flat_map", "reduce", "process"] {
        for items in [CURSOR, &wild, ""] {
            Guest { kind, items, ..guest("unreachable") }.costs_one_record("unreachable");
        }
        for lie in [0, 3, -1] {
            let trap = format!("(i32.store (i32.const 0) (i32.const {lie})) unreachable");
            Guest { kind, items: CURSOR, ..guest(&trap) }.costs_one_record("unreachable");
        }
    }
}

#[test]
fn a_guest_that_traps_on_every_batch_loses_no_record() {
    let shy = "(if (global.get $index) (then unreachable)) \
               (call $frame (i32.const 0) (i32.const 0) (local.get $value) (local.get $len))";
    let input: String = (0..200).map(|n| format!("!{n}\n")).collect();
    assert_eq!(guest(shy).scratch().run(&input).ok().stdout, input);
}

#[test]
fn a_guest_that_spoils_its_input_spoils_only_its_own_copy() {
    let spoil = "(memory.fill (i32.const 0x10000) (i32.const 120) (local.get $size)) unreachable";
    assert_costs_one_record(&guest(spoil).scratch(), "!intact", "unreachable");
}

#[test]
fn an_endless_start() {
    let starts = [
        format!(r#"(func (export "_initialize") {SPIN})"#),
        format!("(func $start {SPIN}) (start $start)"),
        format!(r#"(func (export "wasmill_cursor") (result i32) {SPIN} unreachable)"#),
    ];
    for items in &starts {
        let endless = Guest { items, limits: "open_timeout = '100ms'", ..guest("") };
        endless.is_refused(&["failed to start", "`open_timeout` limit of 100ms"]);
    }
}
