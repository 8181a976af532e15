//! Stored checkpoints. Every later release must restore them, so never write them again.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;
use wasmill_abi::Frames;
use wasmill_tests::{Scratch, repo, wait_until};

use super::rig::*;
use crate::formats::compress;
use crate::live::rig::append;

fn stored() -> Scratch {
    fixture("v1", &["inactivity"])
}

#[test]
fn version_1_is_restored_at_any_parallelism() {
    for parallelism in ["1", "2", "3"] {
        let dir = stored();
        let written = dir.read("out.jsonl");
        dir.wasmill(&["run", "job.toml", "-p", parallelism]).ok().says(&["resuming"]);
        let output = dir.read("out.jsonl");
        assert!(output.starts_with(&written));
        assert_eq!(sorted(&output), sorted(&dir.read("expected.jsonl")));
    }
}

#[test]
fn the_expected_output_is_that_of_an_undisturbed_run() {
    let dir = stored();
    fs::remove_file(dir.path("out.jsonl")).unwrap();
    dir.wasmill(FRESH).ok();
    assert_eq!(sorted(&dir.read("out.jsonl")), sorted(&dir.read("expected.jsonl")));
}

#[test]
fn version_1_has_every_kind_of_entry() {
    let checkpoint = open(&newest(&stored()));
    let step = |id| checkpoint.steps.iter().find(|step| step.id == id).unwrap();
    let (watermark, state, timer, window, count) = (64, 80, 82, Some(1), Some(128));
    for (id, kinds) in [
        ("rolling", vec![(state, None)]),
        ("counted", vec![(state, count)]),
        ("sliding", vec![(state, window)]),
        ("sessions", vec![(state, window)]),
        ("quiet", vec![(state, None), (timer, None)]),
    ] {
        let entries = step(id).chunks.iter().flat_map(|chunk| Frames::new(&chunk.bytes));
        let found: BTreeSet<_> =
            entries.map(|entry| (entry.tag().0, entry.attrs().next().map(|attr| attr.0))).collect();
        assert_eq!(found, kinds.into_iter().chain([(watermark, None)]).collect(), "{id}");
    }
    let text = |id| String::from_utf8_lossy(&step(id).chunks[0].bytes);
    assert!(text("in").contains(r#""splits":[{"file":0,"start":"#));
    assert!(text("out").lines().count() > 1, "it has no staged output");
}

#[test]
fn version_1_is_written_as_it_was() {
    let dir = stored();
    assert!(encode(&open(&newest(&dir))) == fs::read(newest(&dir)).unwrap());
}

/// Asserts that a run with `flags` completes each file in `out` to the one in `expected`, which an
/// undisturbed run wrote.
#[track_caller]
fn assert_completes(name: &str, modules: &[&str], flags: &[&str]) {
    for parallelism in ["1", "3"] {
        let dir = fixture(name, modules);
        let files = fs::read_dir(dir.path("expected")).unwrap();
        let files = files.map(|file| file.unwrap().file_name().into_string().unwrap());
        let before: Vec<_> = files.map(|file| (dir.read(&format!("out/{file}")), file)).collect();
        dir.wasmill(&[RUN, &["-p", parallelism], flags].concat()).ok().says(&["resuming"]);
        for (written, file) in before {
            let [output, expected] = ["out", "expected"].map(|d| dir.read(&format!("{d}/{file}")));
            assert!(output.starts_with(&written) && output != written, "{file}: {output}");
            assert_eq!(sorted(&output), sorted(&expected), "{file} at -p {parallelism}");
        }
    }
}

#[test]
fn a_savepoint_of_version_1_goes_on_inside_files_of_every_format() {
    assert_completes("v1-formats", &[], &["--restore", "saved"]);
}

#[test]
fn version_1_is_restored_for_every_kind_of_key_window_and_function() {
    assert_completes("v1-keyed", &["events", "url-latency", "counter-v1", "timed"], &[]);
}

#[test]
fn a_terminal_checkpoint_of_version_1_gives_its_output_and_no_more() {
    let dir = fixture("v1-finished", &[]);
    dir.wasmill(RUN).ok().says(&["had already finished"]);
    assert_eq!(dir.read("out.txt"), "one\ntwo\n");

    let dir = fixture("v1-finished", &[]);
    dir.write("state/finished", "");
    dir.wasmill(RUN).fails(1, &["has already finished"]);
}

#[test]
fn version_2_has_all_that_it_adds() {
    let dir = fixture("v2", &[]);
    let checkpoint = open(&newest(&dir));
    assert_eq!(checkpoint.version, 2);
    let chunks = |id| &checkpoint.steps.iter().find(|step| step.id == id).unwrap().chunks;
    for (id, words) in [
        ("in", &["given", "unended", "ended", "log", "length", "lead", "packed"][..]),
        ("out", &["tail", "modified"]),
        ("sums", &["v1_keys"]),
        ("unseen", &["sample"]),
    ] {
        let text: String = chunks(id).iter().map(|it| String::from_utf8_lossy(&it.bytes)).collect();
        for word in words {
            assert!(text.contains(&format!("\"{word}\":")), "{word} in {id}");
        }
    }
    let whole = fs::read(newest(&dir)).unwrap();
    assert!(String::from_utf8_lossy(&whole).contains(r#""currency":"€","mark":",""#));
    assert!(chunks("long").iter().any(|chunk| chunk.part == 130 && !chunk.handles.is_empty()));
    assert!(chunks("unseen").iter().any(|chunk| chunk.part == 129));
}

#[test]
fn version_2_is_restored_whole() {
    let long = "x".repeat(2048);
    let archived = r#"{"t":4000,"k":7,"price":5,"rare":1}"#;
    let added = format!(r#"{{"t":3000,"k":"eur","price":"0,25 €","long":"{long}"}}"#);
    for parallelism in ["1", "3"] {
        let dir = fixture("v2", &["timed"]);
        let written = dir.read("out.txt");
        let gone = format!("{}\n{archived}\n", written.lines().next().unwrap());
        dir.write("logs/gone.jsonl.1.gz", compress("gzip", gone));
        append(&dir, "logs/app.jsonl", format!("\n{added}\n"));
        let job = dir.read("job.toml");
        dir.write("job.toml", job.replace(r#"every = "1h""#, r#"every = "10ms""#));
        let mut job = dir.spawn(&[RUN, &["-p", parallelism]].concat());
        wait_until("all is read", || dir.read("out.txt").lines().count() >= 6 || job.has_ended());
        dir.wasmill(&["stop", "fixture", "--drain"]);
        let run = job.wait().ok();
        let output = dir.read("out.txt");
        assert_eq!(sorted(output.strip_prefix(&written).unwrap()), [&added, archived]);

        let results = |key: &str| -> Vec<_> {
            let lines = run.stdout.lines().map(|line| serde_json::from_str(line).unwrap());
            let of_key = lines.filter(|line: &Value| line["key"] == key);
            of_key.map(|line| format!("{} at {}", line["value"], line["time"])).collect()
        };
        for (key, result) in [
            ("7.0", "10 at 3599999"),
            ("eur", "1001.75 at 3599999"),
            ("none", "null at 3599999"),
            ("t", "1 at 3599999"),
            // This step came after the first record.
            ("all", "5 at 9000"),
        ] {
            assert_eq!(results(key), [result], "{key}");
        }
        let windows = (3..35).map(|second| format!("2 at {second}999"));
        assert_eq!(results(&long), Vec::from_iter(windows));
    }
}

/// Unlike damage, these are no reason to try an older checkpoint.
#[test]
fn a_whole_checkpoint_that_this_release_cannot_read_is_refused() {
    for (file, why) in
        [("version-999.wmc", "version 999"), ("256-key-groups.wmc", "256 key groups")]
    {
        let dir = stored();
        let later = dir.path("state/checkpoint-00000099.wmc");
        fs::copy(repo("tests/data/checkpoints").join(file), &later).unwrap();
        dir.wasmill(RUN).fails(1, &[name(&later), why]);
    }
}
