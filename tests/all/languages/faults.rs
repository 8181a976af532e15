//! What each language's user sees of a function that goes wrong in a job.

use wasmill_tests::Scratch;

use super::built;

#[test]
fn a_crash_names_the_users_own_file_and_a_spin_costs_one_record() {
    for (language, file) in [
        ("rust", "lib.rs"),
        ("go", ".go"),
        ("python", ".py"),
        ("js", ".js"),
        ("c", ".c"),
        ("zig", ".zig"),
        ("assemblyscript", ".ts"),
    ] {
        let Some(module) = built(language, "conform") else { continue };
        let job = format!(
            "modules.m = {{ path = {module:?}, timeout = '1s' }}\nstep = [{{ source = 'stdin' }},
            {{ id = 'it', flat_map = 'm.greet', config.greeting = 'hi' }},
            {{ input = ['it', 'it.errors'], sink = 'stdout', format = 'jsonl', envelope = false }}]"
        );
        let dir = Scratch::with_job(&[], &job);
        let lines = dir.run("a\ncrash\nb\nspin\nc\n").ok().json();
        let (errors, greetings): (Vec<_>, Vec<_>) =
            lines.iter().partition(|line| line.to_string().contains("input"));
        assert_eq!(greetings, ["hi a", "hi b", "hi c"], "{language}");
        let [crash, spin] = errors[..] else { panic!("{language}: {errors:?}") };
        let place = format!("{} {}", crash["error"], crash["backtrace"]);
        assert!(place.contains("asked to crash") && place.contains(file), "{language}: {crash}");
        let frames = crash["backtrace"].to_string();
        assert!(!frames.contains("//") && !frames.contains("sdk/"), "{language}: {frames}");
        assert!(spin.to_string().contains("`timeout` limit"), "{language}: {spin}");
        let replay = ["replay", crash["replay"].as_str().unwrap()];
        dir.wasmill(&replay).fails(1, &["the same way", "asked to crash"]);
    }
}
