//! SIGKILL at random moments, while a log is written, rotated and compressed.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use super::rig::*;
use crate::checkpoints::rig::{OFTEN, await_checkpoints, kill, seed, write_job};
use crate::formats::COMPRESSORS;

/// Writes numbered rows until it is `done`, and returns how many.
fn write_and_rotate(dir: &Scratch, name: &str, header: &str, done: &AtomicBool) -> usize {
    let (mut random, mut rows, mut rotations) = (fastrand::Rng::with_seed(seed()), 0, 0);
    append(dir, name, header);
    // What leaves the path before the job has ever run is not the job's to read.
    await_checkpoints(dir, 1);
    while !done.load(Ordering::Relaxed) {
        let count = random.usize(1..20);
        let text: String = (rows..rows + count).map(|n| format!("{n},x\n")).collect();
        let (first, second) = text.split_at(random.usize(..text.len()));
        for piece in [first, second] {
            append(dir, name, piece);
            thread::sleep(Duration::from_millis(random.u64(..4)));
        }
        rows += count;
        if random.u8(..25) == 0 {
            rotations += 1;
            let rotate = if random.bool() { rename } else { copy_and_truncate };
            rotate(dir, name, &format!("{name}.{rotations}"));
            append(dir, name, header);
            // As with `delaycompress`, or without.
            let old = dir.path(&format!("{name}.{}", rotations - random.usize(..2)));
            if old.exists() {
                let (program, _) = COMPRESSORS[random.usize(..COMPRESSORS.len())];
                let remove = (program == "zstd").then_some("--rm");
                assert!(
                    Command::new(program)
                        .arg("-q")
                        .args(remove)
                        .arg(old)
                        .status()
                        .unwrap()
                        .success()
                );
            }
        }
    }
    rows
}

fn assert_exactly_once(name: &str, path: &str, header: &str, row: fn(usize) -> String) {
    let dir = Scratch::default();
    let source = format!("{{ id = 'in', {} }}", followed(path));
    let sink = "{ id = 'out', sink = 'file', path = 'out.txt', envelope = false }";
    write_job(&dir, OFTEN, &[&source, sink]);
    let (mut random, done) = (fastrand::Rng::with_seed(seed()), AtomicBool::new(false));
    let mut logs = String::new();
    let rows = thread::scope(|scope| {
        let writer = scope.spawn(|| write_and_rotate(&dir, name, header, &done));
        let killer = scope.spawn(|| {
            for _ in 0..12 {
                let parallelism = random.u8(1..5).to_string();
                let job = dir.spawn(&[RUN, &["--parallelism", &parallelism]].concat());
                await_checkpoints(&dir, random.u64(..30));
                thread::sleep(Duration::from_millis(random.u64(..60)));
                let run = kill(job);
                assert_eq!(run.code, None, "{}", run.stderr);
                logs += &run.stderr;
            }
        });
        let killed = killer.join();
        done.store(true, Ordering::Relaxed);
        killed.unwrap();
        writer.join().unwrap()
    });
    let job = dir.spawn(RUN);
    wait_until("all rows are out", || dir.read("out.txt").lines().count() >= rows);
    // Anything that was still to be read twice comes before this.
    append(&dir, name, format!("{rows},x\n"));
    wait_until("the last row is out", || dir.read("out.txt").lines().any(|line| line == row(rows)));
    logs += &stop(job).stderr;
    let output = dir.read("out.txt");
    let (mut found, mut expected) =
        (Vec::from_iter(output.lines()), Vec::from_iter((0..=rows).map(row)));
    found.sort_unstable();
    expected.sort_unstable();
    assert!(found == expected, "seed {}: {} rows for {}\n{logs}", seed(), found.len(), rows + 1);
    assert!(!logs.contains("warning"), "seed {}: {logs}", seed());
}

#[test]
fn lines_come_exactly_once() {
    assert_exactly_once("app.log", "app.log*", "", |n| format!("{n},x"));
}

#[test]
fn csv_rows_come_exactly_once() {
    assert_exactly_once("app.csv", "app.csv*", "n,mark\n", |n| {
        format!(r#"{{"n":"{n}","mark":"x"}}"#)
    });
}

#[test]
fn lines_come_exactly_once_though_rotations_leave_the_path() {
    assert_exactly_once("app.log", "app.log", "", |n| format!("{n},x"));
}
