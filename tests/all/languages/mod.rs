//! Every SDK against one suite of cases, and what is particular to components.

mod components;
mod faults;
mod verify;

use std::path::{Path, PathBuf};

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

/// The conformance cases, and those of the examples that the language has.
fn passes_the_suite(language: &str) {
    let dir = Scratch::default();
    let test = |module: &Path, name: &str, cases: &str| {
        let module = format!("{name}={}", module.display());
        dir.wasmill(&["test", repo(cases).to_str().unwrap(), "--module", &module]).ok();
    };
    let verify = |module: &Path| {
        let args = ["inspect", module.to_str().unwrap(), "--verify", "--config", "greeting=hi"];
        let done = dir.wasmill(&args).ok();
        assert!(done.stdout.matches("\n  ok ").count() >= 2, "{}", done.stdout);
    };
    let Some(conform) = built(language, "conform") else { return };
    for cases in ["basics", "kinds", "states"] {
        test(&conform, "m", &format!("tests/conformance/{cases}.test.toml"));
    }
    verify(&conform);
    for (example, name) in [("wordcount", "words"), ("events", "events")] {
        let cases = format!("examples-wasm/{example}");
        if repo(&cases).join(language).exists()
            && let Some(module) = built(language, example)
        {
            test(&module, name, &cases);
            verify(&module);
        }
    }
}

macro_rules! suites {
    ($($language:ident),*) => {$(
        #[test]
        fn $language() {
            passes_the_suite(stringify!($language));
        }
    )*};
}

suites!(rust, go, python, js, java, kotlin, c, zig, assemblyscript);

#[test]
fn cpp_throws_and_catches() {
    let Some(module) = built("c", "conform") else { return };
    let (cases, module) =
        (repo("tests/conformance/cpp.test.toml"), format!("m={}", module.display()));
    Scratch::default().wasmill(&["test", cases.to_str().unwrap(), "--module", &module]).ok();
}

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
