//! The value of a config's `${NAME}` reaches the function, and nothing that Wasmill shows or stores.

use serde_json::{Value, json};
use wasmill_abi::Tag;
use wasmill_tests::{Finished, Running, Scratch, repo};

use super::path;
use crate::sandbox::guest::{Guest, call, frame, guest, import};

const SECRET: &str = "hunter\"2";
/// What is left of it in every escaped form.
const STEM: &str = "hunter";

fn wasmill(dir: &Scratch, args: &[&str], input: &str) -> Finished {
    let mut command = dir.command(args);
    command.env("API_KEY", SECRET).env("LEVEL", "3");
    let mut running = Running::spawn(command);
    running.send(input);
    let done = running.finish();
    assert!(!done.stderr.contains(STEM), "{}", done.stderr);
    done
}

/// A job whose function gives `GREETING NAME`, and fails on the record `crash`.
fn greeter(module: &str, config: &str) -> Scratch {
    let job = format!(
        "modules.m.path = {module:?}\nreplay.dir = '.'\nstep = [{{ source = 'stdin' }},
        {{ id = 'it', flat_map = 'm.greet', config = {config} }}, {{ sink = 'stdout' }}]"
    );
    Scratch::with_job(&[], &job)
}

#[test]
fn a_replay_file_and_its_case_name_the_variable_and_read_it_again() {
    for flags in [&[][..], &["--workers", "1"]] {
        let dir = greeter(&path("conform-rust"), "{ greeting = '$${a} ${API_KEY} ${LEVEL}' }");
        let done = wasmill(&dir, &[&["run", "job.toml"], flags].concat(), "Ann\ncrash\n");
        assert_eq!(done.fails(1, &["it.1.replay"]).stdout, format!("${{a}} {SECRET} 3 Ann\n"));
        let replay: Value = serde_json::from_str(&dir.read("it.1.replay")).unwrap();
        assert_eq!(replay["config"], json!({ "greeting": "$${a} ${API_KEY} ${LEVEL}" }));

        dir.wasmill(&["replay", "it.1.replay"]).fails(2, &["`API_KEY` is not set"]);
        wasmill(&dir, &["replay", "it.1.replay"], "").fails(1, &["the same way"]);
        wasmill(&dir, &["replay", "it.1.replay", "--to-test", "a.test.toml"], "").ok();
        let case = dir.read("a.test.toml");
        assert!(case.contains(r#"greeting = "$${a} ${API_KEY} ${LEVEL}""#), "{case}");
        dir.wasmill(&["test"]).fails(2, &["`API_KEY` is not set"]);
        wasmill(&dir, &["test"], "").fails(1, &["asked to crash"]);
    }
}

#[test]
fn a_case_that_expects_the_value_names_the_variable_there_too() {
    let manifest = json!({ "abi": 1, "functions": [
        { "name": "greet", "kind": "flat_map", "input": "text", "output": "text" },
    ]});
    let dir = greeter("broken.wasm", "{ greeting = '${API_KEY}' }");
    let manifest = manifest.to_string();
    dir.write("broken.wasm", Guest { manifest: Some(&manifest), ..guest("unreachable") }.wasm());
    wasmill(&dir, &["run", "job.toml"], "!\n").fails(1, &["it.1.replay"]);

    let mended = path("conform-rust");
    let replay = ["replay", "it.1.replay", "--module", &mended, "--to-test", "a.test.toml"];
    assert!(wasmill(&dir, &replay, "").ok().stdout.contains("output    ${API_KEY} !\n"));
    let case = dir.read("a.test.toml");
    assert!(case.contains(r#"value = "${API_KEY} !""#) && !case.contains(STEM), "{case}");
    wasmill(&dir, &["test"], "").ok();
}

#[test]
fn a_function_that_refuses_its_config_does_not_show_the_value() {
    let dir = greeter(&path("conform-rust"), "{ greeting = 'hi', times = '${API_KEY}' }");
    wasmill(&dir, &["check", "job.toml"], "").fails(2, &["string \"${API_KEY}\""]);
}

#[test]
fn errors_logs_and_checkpoints_do_not_have_the_value() {
    let text = format!("denied: {SECRET}");
    let len = text.len() as i32;
    let to_stderr = format!(
        "(i32.store (i32.const 16) (i32.const 1024)) (i32.store (i32.const 20) (i32.const {len}))
         (drop {})",
        call("fd_write", &[2, 16, 1, 24])
    );
    let log = call("log", &[1, 1024, len]);
    for fail in [frame(Tag::ERROR, 0, text.len()), to_stderr + "unreachable"] {
        let (mischief, items) = (format!("{log} {fail}"), &import("fd_write", 4));
        let dir = Guest { text: text.as_bytes(), items, open: &log, ..guest(&mischief) }
            .scratch_with(
                "modules.m.path = 'm.wasm'\nreplay.dir = '.'\ncheckpoint.dir = 'state'
            step = [{ source = 'stdin' },
              { id = 'it', flat_map = 'm.f', config.auth = [{ key = '${API_KEY}' }] },
              { input = 'it.errors', sink = 'stdout', format = 'jsonl', envelope = false }]",
            );
        let done = wasmill(&dir, &["run", "job.toml"], "!\n").ok().says(&["] denied: ${API_KEY}"]);
        assert!(done.json()[0]["error"].as_str().unwrap().ends_with("denied: ${API_KEY}"));
        let stored = dir.path("state").read_dir().unwrap().map(|entry| entry.unwrap().path());
        for file in stored.chain([dir.path("it.1.replay")]) {
            let bytes = std::fs::read(&file).unwrap();
            assert!(!String::from_utf8_lossy(&bytes).contains(STEM), "{file:?}");
        }
        let plan = wasmill(&dir, &["plan", "job.toml", "--format", "json"], "").ok();
        assert!(!plan.stdout.contains(STEM));
        wasmill(&dir, &["replay", "it.1.replay"], "").fails(1, &["the same way"]);
    }
}

/// The module of these files fails with the frames that it was opened with.
#[test]
fn only_from_version_2_on_does_a_file_read_the_environment() {
    let dir = Scratch::default();
    let stored = |name| std::fs::read_to_string(repo("tests/data/replays").join(name)).unwrap();
    dir.write("it.replay", stored("v1-opened.replay").replace("\"hello\"", "\"${LEVEL} $${\""));
    wasmill(&dir, &["replay", "it.replay"], "").fails(1, &[r#"{"greeting":"${LEVEL} $${"}"#]);
    dir.write("it.replay", stored("v2.replay"));
    wasmill(&dir, &["replay", "it.replay"], "").fails(1, &[r#"{"greeting":"${a} 3"}"#]);
}
