//! What a guest says goes to the job's log, made harmless, and never into the data.

use wasmill_tests::Running;

use super::guest::{Guest, call, guest, import, repeat};
use super::{divert, job, with_module};

/// It would clear a terminal, reverse the text, and pass for a line of the host's.
const HOSTILE: &str = "a\x1b[2J\r\u{202e}b\nerror: forged";
const ESCAPED: &str = r"a\u{1b}[2J\r\u{202e}b";

fn write(fd: i32, len: usize) -> String {
    format!(
        "(i32.store (i32.const 16) (i32.const 1024)) (i32.store (i32.const 20) (i32.const {len}))
         (drop {})",
        call("fd_write", &[fd, 16, 1, 24])
    )
}

#[test]
fn log_lines_name_their_step_and_subtask() {
    let scratch = with_module("hazards", &job("", "flat_map = 'm.chatter'\nparallelism = 2"));
    let done = scratch.run("x\nx\n").ok();
    assert_eq!(done.stdout, "x\nx\n");
    assert!(!done.stderr.contains("thinking"), "{}", done.stderr);
    done.says(&["info: [f#0] saw x", "info: [f#1] saw x", "warning: [f#0] beware of x"]);

    let mut verbose = scratch.command(&["run", "job.toml"]);
    verbose.env("WASMILL_LOG", "debug");
    let mut job = Running::spawn(verbose);
    job.send("x\n");
    job.finish().ok().says(&["debug: [f#", "] thinking of x"]);
}

#[test]
fn control_characters_are_escaped_on_every_way_out() {
    let (text, items, len) = (HOSTILE.as_bytes(), &import("fd_write", 4), HOSTILE.len());
    let ways = [
        (call("log", &[3, 1024, len as i32]), "error"),
        (write(1, len), "info"),
        (write(2, len), "warning"),
    ];
    for (say, level) in ways {
        let done = Guest { text, items, ..guest(&say) }.scratch().run("a\n!\nb\n").ok();
        assert_eq!(done.stdout, "a\nb\n");
        assert!(!done.stderr.contains(['\x1b', '\r', '\u{202e}']), "{:?}", done.stderr);
        assert!(!done.stderr.contains("\nerror: forged"), "{:?}", done.stderr);
        done.says(&[&format!("{level}: [f#0] {ESCAPED}"), "forged"]);
    }
}

#[test]
fn a_failure_report_escapes_the_guests_text_and_the_record() {
    let fail = call("fail", &[1024, HOSTILE.len() as i32]);
    let hostile = Guest { text: HOSTILE.as_bytes(), ..guest(&fail) };
    let done = hostile.scratch_with(&job("", "flat_map = 'm.f'")).run("!\x1b[0m\n");
    assert!(!done.stderr.contains(['\x1b', '\r', '\u{202e}']), "{:?}", done.stderr);
    done.fails(1, &[ESCAPED, r"\nerror: forged", r"!\u{1b}[0m"]);
}

#[test]
fn standard_error_before_a_trap_explains_it() {
    let die = write(2, 9) + "unreachable";
    let items = &import("fd_write", 4);
    Guest { text: b"bad state", items, ..guest(&die) }
        .costs_one_record("last words were: bad state");
}

#[test]
fn a_long_line_is_cut() {
    let long = "(memory.fill (i32.const 0x200000) (i32.const 64) (i32.const 100000))".to_owned()
        + &call("log", &[1, 0x20_0000, 100_000]);
    let done = guest(&long).scratch().run("!\n").ok().says(&["@…"]);
    assert_eq!(done.stderr.matches('@').count(), 8192);
}

#[test]
fn hidden_debug_lines_do_not_crowd_out_a_warning() {
    let mutter = repeat(1000, &call("log", &[0, 1024, 5])) + &call("log", &[2, 1024, 5]);
    let done = Guest { text: b"hello", ..guest(&mutter) }.scratch().run("!\n").ok();
    assert!(!done.stderr.contains("dropped"), "{}", done.stderr);
    done.says(&["warning: [f#0] hello"]);
}

#[test]
fn error_input_false_hides_all_that_is_logged_after_open() {
    let (text, items) = (b"ready Ann", &import("fd_write", 4));
    // The trap leaves lines unfinished, and a fresh instance opens after it.
    let mischief = call("log", &[2, 1030, 3]) + &write(1, 9) + &write(2, 9) + "unreachable";
    let open = call("log", &[1, 1024, 5]);
    let job = job("", "flat_map = 'm.f'\nerror_input = false") + &divert("f");
    let scratch = Guest { text, items, open: &open, ..guest(&mischief) }.scratch_with(&job);
    for flags in [&[][..], &["--workers", "1"]] {
        let mut running = scratch.spawn(&[&["run", "job.toml"], flags].concat());
        running.send("a\n!\nb\n!\n");
        let done = running.finish().ok().says(&["info: [f#0] ready\n", "warning: [f#0] [hidden]"]);
        let shown = done.stderr + &scratch.read("errors.jsonl");
        assert!(shown.contains("unreachable") && !shown.contains("Ann"), "{shown}");
    }
}
