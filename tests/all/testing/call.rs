//! `wasmill call`.

use serde_json::Value;
use wasmill_tests::{Finished, Scratch};

use super::path;

fn call(dir: &Scratch, module: &str, args: &[&str], stdin: &str) -> Finished {
    let mut running = dir.spawn(&[&["call", &path(module)], args].concat());
    running.send(stdin);
    running.finish()
}

#[test]
fn the_output_of_one_call_is_the_input_of_the_next() {
    let dir = Scratch::default();
    let words = call(&dir, "wordcount", &["split", "--config", "lowercase=true"], "To be\nto").ok();
    assert_eq!(words.stdout, "to\t1\nbe\t1\nto\t1\n");
    assert_eq!(
        call(&dir, "wordcount", &["add"], &words.stdout).ok().stdout,
        "to\t1\nbe\t1\nto\t2\n"
    );
}

#[test]
fn each_line_is_answered_as_it_comes() {
    let dir = Scratch::default();
    let mut running = dir.spawn(&["call", &path("counter-v1"), "count"]);
    running.send("a\tx\n");
    running.wait_for(|out| out == "a\tv1:1\n");
    running.finish().ok();
}

#[test]
fn a_failed_line_is_reported_and_the_rest_go_on() {
    let dir = Scratch::default();
    let done = call(&dir, "faulty", &["misbehave"], "a\npanic\nb\n");
    assert_eq!(done.fails(1, &["asked to panic", "stdin:2", "1 record failed"]).stdout, "a\nb\n");
    let done = call(&dir, "wordcount", &["add"], "a 1\na\tone\na\t2\n");
    assert_eq!(done.fails(1, &["stdin:1", "KEY<TAB>VALUE", "stdin:2", "no i64"]).stdout, "a\t2\n");
}

#[test]
fn a_wrong_call_is_refused() {
    let dir = Scratch::default();
    call(&dir, "wordcount", &["splitt"], "").fails(2, &["did you mean `split`"]);
    call(&dir, "wordcount", &["split", "--config", "x=1"], "").fails(2, &["unknown field `x`"]);
}

#[test]
fn named_files_go_in_and_named_outputs_go_to_standard_error() {
    let dir = Scratch::default();
    dir.write("stop.txt", "the\n");
    let rare = call(&dir, "conform-rust", &["is_rare", "--file", "stop=stop.txt"], "the\nowl\n");
    assert_eq!(rare.ok().stdout, "owl\n");
    let routed = call(&dir, "conform-rust", &["route"], "1\n-2\n").ok();
    assert_eq!((&*routed.stdout, &*routed.stderr), ("1\n", "negative: -2\n"));
}

#[test]
fn a_profile_has_samples_in_the_guests_own_functions() {
    let dir = Scratch::default();
    call(&dir, "faulty", &["misbehave", "--profile"], &"slow\n".repeat(60)).ok();
    let profile: Value = serde_json::from_str(&dir.read("profile.json")).unwrap();
    assert!(profile["meta"]["preprocessedProfileVersion"].is_number());
    assert!(profile["threads"][0]["samples"]["length"].as_u64().unwrap() > 0);
    assert!(profile["threads"][0]["stringArray"].to_string().contains("faulty"));
}
