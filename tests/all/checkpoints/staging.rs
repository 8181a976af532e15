//! Output that is too large to wait for its checkpoint in memory.

use std::fs;

use wasmill_tests::{Running, Scratch, wait_until};

use super::rig::*;
use super::shim::{Shim, steps};
use crate::control::rig::await_step;
use crate::formats::compress;

const FILE: &str = r#"{ id = "in", source = "file", path = "in.txt" }"#;
const STDIN: &str = r#"{ id = "in", source = "stdin" }"#;
const MIB: usize = 1 << 20;

/// Lines of 100 bytes that all differ, a little over `len` bytes in all.
fn lines(len: usize) -> String {
    (0..=len / 100).map(|n| format!("{n:099}\n")).collect()
}

fn length(dir: &Scratch, name: &str) -> usize {
    dir.path(name).metadata().map_or(0, |meta| meta.len() as usize)
}

/// The lengths of the files that the job's checkpoints share.
fn staged_files(dir: &Scratch) -> Vec<u64> {
    let entries = fs::read_dir(dir.path("state")).unwrap().map(|entry| entry.unwrap().path());
    let shared = entries.filter(|path| name(path).ends_with(".wms"));
    shared.filter_map(|path| Some(path.metadata().ok()?.len())).collect()
}

/// Sends `input`, and waits until the sink has had `total` records in this run.
#[track_caller]
fn stage(dir: &Scratch, running: &mut Running, input: &str, total: usize) {
    running.send(input);
    await_step(dir, "out", |out| out["records"] == total);
}

/// A stopped job whose last commit was all of `input`.
fn after_one_commit(input: &str) -> Scratch {
    let dir = job(NEVER, &[STDIN, OUT]);
    let mut running = dir.spawn(RUN);
    stage(&dir, &mut running, input, input.lines().count());
    assert_eq!(length(&dir, "out.txt"), 0, "the output has brought a checkpoint forward");
    stop(running);
    dir
}

#[test]
#[cfg(target_os = "linux")]
fn a_large_firing_and_its_recovery_take_little_memory() {
    use crate::basics::backpressure::peak_kib;

    let steps = [
        "{ id = 'in', source = 'stdin', format = 'jsonl', event_time = { field = 'at', unit = 'ms' } }",
        "{ id = 'n', key_by = { field = 'k' }, window = { sliding = '1d', every = '1m' }, reduce = 'count' }",
        OUT,
    ];
    let dir = job(NEVER, &steps);
    let (keys, windows, line_len) = (100, 24 * 60, 1003);
    let event = |key, at| format!("{{\"k\":\"{key:01000}\",\"at\":{at}}}\n");
    let input: String = (0..keys).map(|key| event(key, 0)).chain([event(0, 1 << 30)]).collect();
    let mut running = dir.spawn(RUN);
    stage(&dir, &mut running, &input, keys * windows);
    dir.wasmill(&["savepoint", "job", "saved"]).ok();
    let assert_commits = |running: Running| {
        wait_until("it is committed", || length(&dir, "out.txt") == keys * windows * line_len);
        assert!(peak_kib(&running) < 64 << 10, "it uses {} KiB", peak_kib(&running));
        kill(running);
    };
    assert_commits(running);

    // The savepoint needs nothing of the checkpoint folder.
    let whole = dir.read("out.txt");
    dir.write("out.txt", &whole[..70 * MIB]);
    fs::remove_dir_all(dir.path("state")).unwrap();
    assert_commits(dir.spawn(&["run", "job.toml", "--restore", "saved"]));
    assert!(dir.read("out.txt") == whole);
}

#[test]
fn kills_in_the_middle_of_a_large_commit_lose_and_repeat_nothing() {
    let Some(shim) = Shim::build() else { return };
    let input = lines(12 * MIB);
    let dir = after_one_commit(&input);
    dir.write("out.txt", "");
    for step in ["8", "9", "10"] {
        let before = length(&dir, "out.txt");
        let run = shim.spawn(&dir, RUN, &[("SHIM_KILL_AT", step)]).finish();
        assert!(run.code.is_none(), "{:#?}", steps(&run));
        assert!((before + 1..input.len()).contains(&length(&dir, "out.txt")), "{:#?}", steps(&run));
    }
    dir.run("").ok();
    assert!(dir.read("out.txt") == input);
}

#[test]
fn a_resume_compares_all_that_the_file_has_of_a_large_commit() {
    let input = lines(3 * MIB);
    let dir = after_one_commit(&input);
    let mut changed = input.into_bytes();
    changed[MIB] = b'x';
    dir.write("out.txt", changed);
    dir.run("").fails(1, &["out.txt does not end with what the checkpoint wrote"]);
}

#[test]
fn a_large_commit_that_was_cut_short_goes_on_after_a_rotation() {
    let input = lines(3 * MIB);
    let (cut, line_start) = (2_000_050, 2_000_000);
    let plain = input.as_bytes()[..cut].to_vec();
    for (name, rotated) in [("out.txt.1.gz", compress("gzip", &input[..cut])), ("out.txt.1", plain)]
    {
        let dir = after_one_commit(&input);
        dir.write(name, rotated);
        // As if the commit had gone on in a new file.
        dir.write("out.txt", &input[line_start..line_start + 300_033]);
        dir.run("").ok();
        assert!(dir.read("out.txt") == input[line_start..], "{name}");
    }
}

#[test]
fn a_new_path_first_completes_a_large_commit_in_the_old_file() {
    let input = lines(3 * MIB);
    let dir = after_one_commit(&input);
    dir.write("out.txt", &input[..MIB]);
    write_job(&dir, NEVER, &[STDIN, &OUT.replace("out.txt", "new.txt")]);
    dir.run("more\n").ok();
    assert!(dir.read("out.txt") == input);
    assert_eq!(dir.read("new.txt"), "more\n");
}

#[test]
fn failing_checkpoints_stage_each_byte_once_and_committed_files_are_removed() {
    let Some(shim) = Shim::build() else { return };
    let dir = job(OFTEN, &[STDIN, OUT]);
    dir.write("disk-broken", "");
    let mut running = shim.spawn(&dir, RUN, &[("SHIM_BROKEN", "fsync state/partial.tmp")]);
    let (input, mut sent) = (lines(2 * MIB), 0);
    for end in [100, 40_000, 80_000, 80_100, 1_000_000, 1_000_100, input.len()] {
        stage(&dir, &mut running, &input[sent..end], end / 100);
        sent = end;
        let failures = |running: &Running| running.stderr().matches("warning: checkpoint").count();
        let before = failures(&running);
        wait_until("more checkpoints fail", || failures(&running) > before + 1);
        let in_files = staged_files(&dir).iter().sum::<u64>() as usize;
        assert!((sent.saturating_sub(64 << 10)..=sent).contains(&in_files), "{in_files} of {sent}");
    }
    assert_eq!(length(&dir, "out.txt"), 0);
    fs::remove_file(dir.path("disk-broken")).unwrap();
    wait_until("the output is committed", || dir.read("out.txt") == input);
    wait_until("its files are removed", || staged_files(&dir).is_empty());
    stop(running);
}

#[test]
fn a_full_disk_while_staging_names_the_folder_and_loses_nothing() {
    let Some(shim) = Shim::build() else { return };
    // The first is written only at the snapshot.
    for input in [lines(100 << 10), lines(3 * MIB)] {
        let dir = job(NEVER, &[FILE, OUT]);
        dir.write("in.txt", &input);
        dir.write("disk-full", "");
        let why = ["step `out`: cannot stage output in the checkpoint folder state", "No space"];
        shim.spawn(&dir, RUN, &[("SHIM_FULL", "state/")]).finish().fails(1, &why);
        assert_eq!((length(&dir, "out.txt"), staged_files(&dir)), (0, Vec::new()));
        dir.wasmill(RUN).ok();
        assert!(dir.read("out.txt") == input);
    }
}
