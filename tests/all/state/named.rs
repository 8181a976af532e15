//! Named states in a job: their limits, and what a failed record leaves.

use super::*;

const STORE: &str = "{ id = 'store', key_by = { constant = 'k' }, process = 'conform-rust.store' }";
const STDIN: &str = "{ source = 'stdin' }";

fn store(top: &str) -> Scratch {
    folder(top, &[STDIN, STORE, PRINT])
}

#[test]
fn a_key_or_a_value_past_its_limit_fails_its_record_alone() {
    let dir = folder(
        "",
        &[STDIN, STORE, PRINT, "{ input = 'store.errors', sink = 'file', path = 'errors.jsonl' }"],
    );
    dir.write("job.toml", dir.read("job.toml") + "max_state = '1KiB'\nmax_output = '64KiB'\n");
    let input = format!(
        "put a 1\nput {} 1\nset {}\nfill 9000\nsize\nget\nlen\n",
        "k".repeat(40_000),
        "v".repeat(2000)
    );
    assert_eq!(dir.run(input).ok().lines(), ["k\t1", "k\tnone", "k\t0"]);
    let errors = dir.read("errors.jsonl");
    for (line, cause) in errors.lines().zip(["32KiB", "`max_state`", "`max_output`"]) {
        assert!(line.contains(cause), "no {cause} in {line:.300}");
    }
    assert_eq!(errors.lines().count(), 3);
}

#[test]
fn clearing_a_list_does_not_count_its_items_towards_a_limit() {
    let dir = store("");
    dir.write("job.toml", dir.read("job.toml") + "max_output = '64KiB'\n");
    let input = "fill 100\n".repeat(500) + "trim 1 49000\nlen\nclear\nlen\n";
    assert_eq!(dir.run(input).ok().lines(), ["k\t48999", "k\t0"]);
}

#[test]
fn a_replay_file_has_the_named_states_and_makes_a_case() {
    let dir = store("replay.dir = '.'");
    dir.run("set x\npush 7\nput a 1\nspoil\n").fails(1, &["store.1.replay"]);
    let replayed = dir.wasmill(&["replay", "store.1.replay"]).fails(1, &["the same way"]);
    for state in [r#"last = "x""#, "items = [7]", r#"index = {"a":1}"#] {
        assert!(replayed.stdout.contains(state), "no {state} in {}", replayed.stdout);
    }
    dir.wasmill(&["replay", "store.1.replay", "--to-test", "spoil.test.toml"]).ok();
    let case = dir.read("spoil.test.toml");
    assert_eq!(dir.wasmill(&["test"]).code, Some(1));
    let passing = case
        .replace(r#""spoil""#, r#""range 0 9""#)
        .replace("{ expect_error = [] }", "{ expect = '7' }");
    dir.write("spoil.test.toml", passing);
    dir.wasmill(&["test"]).ok();
}

#[test]
fn an_aggregates_replay_file_has_the_states_of_the_window_that_failed() {
    let dir = folder(
        "replay.dir = '.'",
        &[
            STDIN,
            "{ id = 'seen', key_by = { constant = 'k' }, aggregate = 'conform-rust.visitors', window = { sliding = '2000d', every = '1000d' } }",
            PRINT,
        ],
    );
    dir.run("a\nb\na\nfail\n").fails(1, &["seen.1.replay"]);
    let replayed = dir.wasmill(&["replay", "seen.1.replay"]).fails(1, &["the same way"]);
    assert_eq!(
        replayed.stdout.matches(r#"seen = {"a":2,"b":1}"#).count(),
        1,
        "{}",
        replayed.stdout
    );
}

#[test]
fn a_large_module_is_beside_its_replay_files_once() {
    let dir = folder(
        "replay.dir = 'replays'",
        &[STDIN, STORE, PRINT, "{ input = 'store.errors', sink = 'discard' }"],
    );
    // A custom section, of 8 MiB.
    let module = [
        fs::read(wasmill_tests::wasm("conform-rust")).unwrap(),
        vec![0, 0x80, 0x80, 0x80, 4],
        vec![0; 8 << 20],
    ]
    .concat();
    dir.write("large.wasm", &module);
    let job = dir.read("job.toml");
    dir.write("job.toml", job[..job.rfind("path").unwrap()].to_owned() + "path = 'large.wasm'\n");
    dir.run("spoil\n".repeat(3)).ok();
    let (modules, replays): (Vec<_>, Vec<_>) =
        files(&dir, "replays").into_iter().partition(|(name, _)| name.ends_with(".wasm"));
    assert!(replays.len() == 3 && replays.iter().all(|(_, len)| *len < 4000), "{replays:?}");
    assert_eq!(Vec::from_iter(modules.iter().map(|(_, len)| *len)), [module.len() as u64]);

    dir.wasmill(&["replay", "replays/store.3.replay"]).fails(1, &["the same way"]);
    fs::copy(dir.path("replays/store.3.replay"), dir.path("alone.replay")).unwrap();
    dir.wasmill(&["replay", "alone.replay"]).fails(2, &[&modules[0].0, "same folder"]);
}

#[test]
fn submit_refuses_what_flink_cannot_keep() {
    let source = "{ id = 'in', source = 'file', path = 'in.jsonl' }";
    let submit = |top: &str, step: &str| {
        folder(top, &[source, step, PRINT]).wasmill(&[
            "submit",
            "job.toml",
            "--flink",
            "127.0.0.1:1",
        ])
    };
    submit("", STORE).fails(2, &["the named state `", "no equal on Flink"]);
    submit("", &COUNT.replace("reduce", "ttl = '1h', reduce")).fails(2, &["`ttl` has no equal"]);
    submit("state.memory = '1GiB'", COUNT).fails(2, &["`state` has no equal"]);
}
