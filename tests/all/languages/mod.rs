//! Every SDK against one suite of cases, and the door that components come by.

mod components;
mod faults;
mod verify;

use std::path::PathBuf;

use wasmill_tests::{Scratch, repo, wait_until};

/// A language's build of an example, or of the conformance module. Without its toolchain there is none.
fn built(language: &str, name: &str) -> Option<PathBuf> {
    let path = match name {
        "conform" => repo(&format!("target/wasm/test/conform-{language}.wasm")),
        _ => repo(&format!("target/wasm/{language}/{name}.wasm")),
    };
    if !path.exists() {
        wasmill_tests::skip(format!(
            "{} is not built; run `make examples test-guests`",
            path.display()
        ));
    }
    path.exists().then_some(path)
}

fn passes_the_suite(language: &str, has_every_kind: bool) {
    let suites = [
        ("wordcount", "words", "examples-wasm/wordcount"),
        ("conform", "m", "tests/conformance/basics.test.toml"),
        ("events", "events", "examples-wasm/events"),
        ("conform", "m", "tests/conformance/kinds.test.toml"),
        ("conform", "m", "tests/conformance/states.test.toml"),
    ];
    let dir = Scratch::default();
    for (module, name, cases) in &suites[..if has_every_kind { 5 } else { 2 }] {
        let Some(module) = built(language, module) else { return };
        let module = module.to_str().unwrap();
        dir.wasmill(&[
            "test",
            repo(cases).to_str().unwrap(),
            "--module",
            &format!("{name}={module}"),
        ])
        .ok();
        if !cases.contains("kinds") && !cases.contains("states") {
            let done =
                dir.wasmill(&["inspect", module, "--verify", "--config", "greeting=hi"]).ok();
            assert!(done.stdout.matches("\n  ok ").count() >= 2, "{}", done.stdout);
        }
    }
}

macro_rules! suites {
    ($($language:ident: $has_every_kind:literal),*) => {$(
        #[test]
        fn $language() {
            passes_the_suite(stringify!($language), $has_every_kind);
        }
    )*};
}

suites!(rust: true, go: true, python: true, js: true, c: false, zig: false, assemblyscript: false);

#[test]
fn the_history_example_passes_its_cases_in_python() {
    let Some(module) = built("python", "history") else { return };
    let (cases, module) = (repo("examples-wasm/history"), format!("history={}", module.display()));
    Scratch::default().wasmill(&["test", cases.to_str().unwrap(), "--module", &module]).ok();
}

#[test]
fn a_running_job_goes_from_rust_to_go_to_python_and_keeps_its_counts_through_a_crash() {
    let [Some(go), Some(python)] = ["go", "python"].map(|language| built(language, "wordcount"))
    else {
        return;
    };
    let job = "parallelism = 2\ncheckpoint = { dir = 'state', every = '1h' }\nstep = [
        { source = 'stdin' }, { flat_map = 'wordcount.split' },
        { id = 'count', reduce = 'wordcount.add' }, { sink = 'stdout' }]";
    let dir = Scratch::with_job(&["wordcount"], job);
    let mut running = dir.spawn(&["run", "job.toml"]);
    wait_until("the job runs", || {
        dir.command(&["status", "job"]).output().unwrap().status.success()
    });
    for (count, next) in [(1, &go), (2, &python)] {
        running.send("to be\n");
        running.wait_for(|out| {
            ["to", "be"].iter().all(|word| out.contains(&format!("{word}\t{count}\n")))
        });
        dir.wasmill(&["swap", "job", "wordcount", next.to_str().unwrap()]).ok();
    }
    running.send("to\n");
    running.wait_for(|out| out.contains("to\t3\n"));
    running.signal(rustix::process::Signal::KILL);
    running.wait();
    let resumed = dir.run("be\n").ok().says(&["the one that was swapped in"]);
    assert_eq!(resumed.stdout, "be\t3\n");
}
