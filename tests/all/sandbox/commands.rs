//! WASI commands as steps. Their sources are in `tests/commands`.

use std::fs;

use wasmill_tests::{Running, Scratch, repo, skip, wait_until};

use super::{assert_costs_one_record, divert, errors, job, numbers};
use crate::checkpoints::rig::{RUN, await_checkpoints, kill};
use crate::control::rig::started;

const MAIN: &str = "flat_map = 'm.main'";
const GREP: &str = "args = ['']\nallow_exit = [1]";

/// A folder with `job`, in which `m.wasm` is that language's command.
fn folder(language: &str, job: &str) -> Option<Scratch> {
    let Ok(wasm) = fs::read(repo(&format!("target/wasm/test/command-{language}.wasm"))) else {
        skip(format!("the {language} command is not built; run `make test-guests`"));
        return None;
    };
    let dir = Scratch::with_job(&[], job);
    dir.write("m.wasm", wasm);
    Some(dir)
}

fn filter(language: &str, settings: &str) -> Option<Scratch> {
    folder(language, &(job(settings, MAIN) + &divert("f")))
}

fn rust(job: &str) -> Scratch {
    folder("rust", job).unwrap()
}

fn component() -> Vec<u8> {
    wat::parse_str(include_str!("../../data/sandbox/cat.wat")).unwrap()
}

#[test]
fn every_line_comes_out_once_and_in_order() {
    let input = numbers(0..200_000);
    let cat = Scratch::with_job(&[], &job("", MAIN));
    cat.write("m.wasm", component());
    let dirs = [filter("go", GREP), filter("c", ""), filter("rust", ""), Some(cat)];
    for dir in dirs.into_iter().flatten() {
        assert!(dir.run(&input).ok().stdout == input);
    }
}

#[test]
fn a_lone_record_is_answered_while_the_input_stays_open() {
    let Some(dir) = filter("c", "") else { return };
    let mut running = dir.spawn(RUN);
    for (line, all) in [("a\n", "A\n"), ("b\n", "A\nB\n")] {
        running.send(line);
        running.wait_for(|out| out == all);
    }
    running.finish().ok();
}

#[test]
fn lines_end_as_in_a_file_and_the_last_needs_no_end() {
    assert_eq!(rust(&job("", MAIN)).run("nothing\nodd\n").ok().stdout, "one\n\nunfinished\n");
}

#[test]
fn a_crash_or_a_passed_limit_costs_its_own_record() {
    let limits = "memory = '32MiB'\ntimeout = '1s'\nmax_output = '1MiB'";
    let dir = rust(&format!("max_record = '4KiB'\n{}{}", job(limits, MAIN), divert("f")));
    for (poison, why) in [
        ("panic", "asked to panic"),
        ("exit", "exit(3)"),
        ("binary", "not UTF-8"),
        ("long", "`max_record`"),
        ("hog", "`memory` limit of 32MiB"),
        ("flood", "`max_output` limit of 1MiB"),
        ("spin", "`timeout` limit of 1s"),
    ] {
        assert_costs_one_record(&dir, poison, why);
    }
    for (language, settings, poison, why) in
        [("go", GREP, "panic", "asked to panic"), ("c", "", "!", "unreachable")]
    {
        filter(language, settings).inspect(|dir| assert_costs_one_record(dir, poison, why));
    }
}

#[test]
fn crashes_at_random_lines_are_each_pinned_on_theirs() {
    let dir = rust(&(job("log_rate = 0", MAIN) + &divert("f")));
    let mut rng = fastrand::Rng::with_seed(7);
    let line = |n: usize| if rng.u32(..400) == 0 { "exit\n".into() } else { format!("{n}\n") };
    let lines: Vec<String> = (1..=20_000).map(line).collect();
    let done = dir.run(lines.concat()).ok();
    assert!(done.stdout == lines.concat().replace("exit\n", ""));
    let blamed = errors(&dir).into_iter().map(|error| error["position"]["line"].as_u64().unwrap());
    assert!(blamed.eq((1..).zip(&lines).filter(|(_, it)| *it == "exit\n").map(|(n, _)| n)));
}

#[test]
fn a_command_that_stops_reading_loses_no_record() {
    let Some(dir) = filter("go", GREP) else { return };
    assert_costs_one_record(&dir, &"x".repeat(100_000), "before it had read all of its input");
}

#[test]
fn an_allowed_status_takes_no_other_record_with_it() {
    let input = numbers(0..5000) + "give up\n" + &numbers(5000..10_000);
    assert!(rust(&job("allow_exit = [3]", MAIN)).run(&input).ok().stdout == numbers(0..10_000));
}

#[test]
fn a_command_that_reads_nothing_is_refused() {
    rust(&job("args = ['-h']", MAIN)).run("a\n").fails(2, &["without reading its input"]);
}

#[test]
fn no_match_has_to_be_allowed() {
    let Some(dir) = filter("go", "args = ['an']") else { return };
    dir.run("ant\n").fails(2, &["status 1", "`allow_exit = [1]`"]);
    dir.job(&[], &job("args = ['an']\nallow_exit = [1]", MAIN));
    assert_eq!(dir.run("bee\nant\nfly\nswan\n").ok().stdout, "ant\nswan\n");
    dir.job(&[], &job("", MAIN));
    dir.run("ant\n").fails(2, &["did not open", "usage: grep TEXT"]);
}

#[test]
fn it_has_its_args_and_env_and_nothing_else() {
    let settings = "args = ['-v', 'a b']\nenv = { TOKEN = '${SECRET}' }";
    let run = |step: &str, input: &str| {
        let dir = rust(&job(settings, step));
        let mut command = dir.command(RUN);
        command.env("SECRET", "hunter2");
        let mut running = Running::spawn(command);
        running.send(input);
        running.finish()
    };
    let shown = run(MAIN, "args\nenv\nfiles\n").ok();
    assert_eq!(shown.lines(), [r#"["-v", "a b"]"#, r#"[("TOKEN", "hunter2")]"#, "false"]);
    let own = run(&format!("{MAIN}\nconfig.args = ['own']"), "args\n").ok();
    assert_eq!(own.lines(), [r#"["own"]"#]);
    let failed = run(MAIN, "panic\n").fails(1, &["${SECRET}"]);
    assert!(!failed.stderr.contains("hunter2"), "{}", failed.stderr);
}

#[test]
fn mistakes_in_its_settings_are_named() {
    for (settings, step, words) in [
        ("args = '-v'", MAIN, "`args` must be a list"),
        ("env = { N = 1 }", MAIN, "job.toml:3"),
        ("env = { 'A=B' = '' }", MAIN, "has a `=`"),
        ("allow_exit = [256]", MAIN, "job.toml:3"),
        ("files = { f = 'job.toml' }", MAIN, "takes no `files`"),
        ("", "flat_map = 'm.main'\nconfig.arg = []", "unknown field `arg`"),
        ("", "select = 'm.main(x) AS y'", "a step of its own"),
        ("", "key_by.function = 'm.main'\nreduce = 'count'", "a step of its own"),
    ] {
        rust(&job(settings, step)).run("").fails(2, &[words]);
    }
    let sdk = super::with_module("identity", &job("args = []", MAIN));
    sdk.run("").fails(2, &["`args` is for a WASI command"]);
}

#[test]
fn a_record_that_is_no_line_fails_alone() {
    let dir = rust("");
    dir.write(
        "m.test.toml",
        r#"modules.m.path = "m.wasm"
        [[case]]
        name = "lines"
        step = { flat_map = "m.main" }
        script = [
          { send = ["a\nb", "a\r", "c", { null = true }, { key = "k", value = "d", time = 1 }] },
          { expect = ["c", { value = "d", key = false, time = false }] },
          { expect_error = ["line break", "line break", "null"] },
        ]"#,
    );
    dir.wasmill(&["test", "m.test.toml"]).ok();
}

#[test]
fn windows_need_times_from_its_lines_or_a_start_for_each_record() {
    const TIME: &str = "event_time = { field = 'ts', unit = 'ms' }";
    let run = |settings: &str, time: &str| {
        let dir = rust(&format!(
            "modules.m = {{ path = 'm.wasm'{settings} }}\nstep = [
            {{ source = 'file', path = 'in.jsonl', {TIME} }}, {{ id = 'f', {MAIN}{time} }},
            {{ id = 'n', key_by.constant = 'k', reduce = 'count', window.tumbling = '1s' }},
            {{ sink = 'stdout' }}]"
        ));
        dir.write("in.jsonl", "{\"ts\":1}\n{\"ts\":2}\n{\"ts\":1500}\n");
        dir.run("")
    };
    run("", "").fails(2, &["the command `f`", "`per_record = true`"]);
    assert_eq!(run(", per_record = true", "").ok().stdout, "k\t2\nk\t1\n");
    assert_eq!(run("", &format!(", {TIME}")).ok().stdout, "k\t2\nk\t1\n");
}

#[test]
fn kills_lose_and_double_nothing_also_in_workers() {
    let dir = rust(&format!(
        "modules.m.path = 'm.wasm'\ncheckpoint = {{ dir = 'state', every = '20ms' }}\nstep = [
        {{ source = 'file', path = 'in', follow = true }}, {{ {MAIN} }}, {{ sink = 'file', path = 'out' }}]"
    ));
    dir.write("in", "");
    for (round, flags) in [&[][..], &["--workers", "1"], &[]].into_iter().enumerate() {
        let running = dir.spawn(&[RUN, flags].concat());
        let mut file = fs::File::options().append(true).open(dir.path("in")).unwrap();
        let more = numbers(round * 100_000..(round + 1) * 100_000);
        std::io::Write::write_all(&mut file, more.as_bytes()).unwrap();
        await_checkpoints(&dir, 2);
        kill(running);
    }
    let (_running, all) = (dir.spawn(RUN), numbers(0..300_000));
    wait_until("all is written", || dir.read("out").len() >= all.len());
    assert!(dir.read("out") == all);
}

#[test]
fn call_tap_and_swap_take_commands() {
    let Some(dir) = folder("c", &job("", MAIN)) else { return };
    dir.write("cat.wasm", component());
    let mut call = dir.spawn(&["call", "m.wasm", "main"]);
    call.send("a\nb\n");
    assert_eq!(call.finish().ok().stdout, "A\nB\n");
    let inspected = dir.wasmill(&["inspect", "cat.wasm", "--verify"]).ok();
    assert!(inspected.stdout.contains("as a WASI command"), "{}", inspected.stdout);

    let mut running = started(&dir, dir.spawn(RUN));
    let mut tap = dir.spawn(&["tap", "job", "lines", "--through", "m.wasm", "main"]);
    wait_until("the tap is open", || tap.stderr().contains("tapping"));
    running.send("one\n");
    running.wait_for(|out| out == "ONE\n");
    tap.wait_for(|out| out == "ONE\n");
    let swap = |flags: &[&str]| dir.wasmill(&[&["swap", "job", "m", "cat.wasm"], flags].concat());
    swap(&["--config", "f.per_record=true"]).fails(1, &["keys and times"]);
    swap(&[]).ok();
    running.send("two\n");
    assert_eq!(running.finish().ok().stdout, "ONE\ntwo\n");
}

#[test]
fn a_tap_gives_its_command_a_config() {
    let Some(dir) = folder("go", &job(GREP, MAIN)) else { return };
    let mut running = started(&dir, dir.spawn(RUN));
    let config = ["--config", r#"args=["an"]"#, "--config", "allow_exit=[1]"];
    let through = ["tap", "job", "f", "--through", "m.wasm", "main"];
    let mut tap = dir.spawn(&[&through[..], &config].concat());
    wait_until("the tap is open", || tap.stderr().contains("tapping"));
    running.send("bee\nant\n");
    tap.wait_for(|out| out == "ant\n");
}
