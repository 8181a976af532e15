//! `follow`.

use std::fs::{self};

use fastrand::Rng;
use wasmill_tests::{Scratch, wait_until};

use super::rig::append;
use super::{gives, start, stop};
use crate::checkpoints::rig::{kill, seed};

fn job(top: &str, source: &str, rest: &str) -> Scratch {
    let source = format!("{{ id = 'in', source = 'file', follow = true, {source} }}");
    Scratch::with_job(&[], &format!("{top}\nstep = [{source}, {rest}]"))
}

const PRINT: &str = "{ sink = 'stdout' }";
const CHECKPOINTS: &str = "checkpoint = { dir = 'state', every = '20ms' }";
const WRITE: &str = "{ id = 'out', sink = 'file', path = 'out.txt' }";

#[test]
fn a_file_is_waited_for_and_a_line_comes_only_when_it_is_whole() {
    let dir = job("", "path = 'app.log'", PRINT);
    let mut running = start(&dir);
    wait_until("it waits", || running.stderr().contains("no file yet"));
    append(&dir, "app.log", "one\ntw");
    gives(&mut running, "one\n");
    let _writer = fs::File::options().append(true).open(dir.path("app.log")).unwrap();
    append(&dir, "app.log", "o\r\nthr");
    gives(&mut running, "one\ntwo\n");
    let stopped = stop(running).says(&["app.log ends in an unfinished line"]);
    assert_eq!(stopped.stdout, "one\ntwo\n");
}

#[test]
fn each_kind_of_rotation_loses_and_repeats_nothing() {
    type Rotation = fn(&Scratch);
    let rotations: [Rotation; 4] = [
        |dir| fs::rename(dir.path("app.log"), dir.path("app.log.1")).unwrap(),
        |dir| fs::remove_file(dir.path("app.log")).unwrap(),
        |dir| {
            fs::copy(dir.path("app.log"), dir.path("app.log.1")).unwrap();
            dir.write("app.log", "");
        },
        |dir| dir.write("app.log", ""),
    ];
    for (rotate, path) in rotations.into_iter().flat_map(|r| [(r, "app.log"), (r, "app.log*")]) {
        let dir = job("", &format!("path = '{path}'"), PRINT);
        append(&dir, "app.log", "old\n");
        let mut running = start(&dir);
        gives(&mut running, "old\n");
        rotate(&dir);
        // Longer than what was read, so that the size alone does not tell.
        append(&dir, "app.log", "new and longer\n");
        gives(&mut running, "old\nnew and longer\n");
        append(&dir, "app.log", "last\n");
        gives(&mut running, "old\nnew and longer\nlast\n");
        assert_eq!(stop(running).lines().len(), 3);
    }
}

#[test]
fn a_renamed_file_is_read_to_its_end() {
    let dir = job("", "path = 'app.log'", PRINT);
    append(&dir, "app.log", "a\n");
    let mut running = start(&dir);
    gives(&mut running, "a\n");
    fs::rename(dir.path("app.log"), dir.path("app.log.1")).unwrap();
    append(&dir, "app.log.1", "b\n");
    gives(&mut running, "a\nb\n");
}

#[test]
fn each_csv_file_of_a_folder_keeps_its_header_across_a_resume() {
    let dir = job(CHECKPOINTS, "path = 'in', format = 'csv'", WRITE);
    let holds = |rows: usize| {
        wait_until("the rows are out", || dir.read("out.txt").lines().count() >= rows)
    };
    dir.write("in/a.csv", "shop;n\nx;1\n");
    let running = start(&dir);
    holds(1);
    dir.write("in/b.csv", "n,shop\n2,y\n");
    holds(2);
    stop(running);
    append(&dir, "in/a.csv", "z;3\n");
    let running = start(&dir);
    holds(3);
    stop(running);
    let rows = [r#"{"shop":"x","n":"1"}"#, r#"{"n":"2","shop":"y"}"#, r#"{"shop":"z","n":"3"}"#];
    assert!(dir.read("out.txt").lines().eq(rows), "{}", dir.read("out.txt"));
}

#[test]
fn a_window_fires_at_any_parallelism() {
    let count = "{ id = 'n', key_by = { constant = 'k' }, reduce = 'count', window = { tumbling = '10s' } }";
    let dir = job(
        "parallelism = 4",
        "path = 'in.jsonl', event_time = { field = 'ts' }",
        &format!("{count}, {PRINT}"),
    );
    dir.write("in.jsonl", "{\"ts\":1000}\n{\"ts\":11000}\n");
    gives(&mut start(&dir), "k\t1\n");
}

#[test]
fn an_overlong_line_fails_alone_and_names_its_line_after_a_resume() {
    let errors = "{ id = 'bad', input = 'in.errors', sink = 'file', path = 'errors.txt' }";
    let dir = job(
        &format!("max_record = 100\n{CHECKPOINTS}"),
        "path = 'app.log'",
        &format!("{WRITE}, {errors}"),
    );
    append(&dir, "app.log", "a\nb\n");
    let running = start(&dir);
    wait_until("it has read", || dir.read("out.txt") == "a\nb\n");
    stop(running);
    append(&dir, "app.log", format!("{}\nc\n", "x".repeat(1 << 20)));
    let running = start(&dir);
    wait_until("it goes on", || dir.read("out.txt") == "a\nb\nc\n");
    stop(running);
    let errors = dir.read("errors.txt");
    assert!(
        errors.contains("max_record") && errors.contains(r#""source":"app.log","line":3"#),
        "{errors}"
    );
}

#[test]
fn kills_among_appends_and_rotations_lose_and_repeat_nothing() {
    let dir = job(CHECKPOINTS, "path = 'logs/app.log*'", WRITE);
    fs::create_dir(dir.path("logs")).unwrap();
    let (mut rng, mut written, mut rotated) = (Rng::with_seed(seed()), 0, 0);
    let mut change = |rng: &mut Rng| {
        let lines = rng.usize(1..200);
        append(
            &dir,
            "logs/app.log",
            (written..written + lines).map(|n| format!("{n}\n")).collect::<String>(),
        );
        written += lines;
        let (log, old) = (dir.path("logs/app.log"), dir.path(&format!("logs/app.log.{rotated}")));
        match rng.u8(..8) {
            0 => fs::rename(log, old).unwrap(),
            1 => fs::copy(&log, old).and_then(|_| fs::write(&log, "")).unwrap(),
            _ => return written,
        }
        rotated += 1;
        written
    };
    let mut total = 0;
    for _ in 0..12 {
        let running = start(&dir);
        for _ in 0..rng.usize(1..8) {
            change(&mut rng);
            std::thread::sleep(std::time::Duration::from_millis(rng.u64(..60)));
        }
        kill(running);
        total = change(&mut rng);
    }
    let running = start(&dir);
    wait_until("all is out", || dir.read("out.txt").lines().count() >= total);
    // A signal that came before the job ran would end it at once.
    wait_until("it runs", || dir.command(&["status", "job"]).output().unwrap().status.success());
    stop(running);
    let mut numbers: Vec<usize> = dir.read("out.txt").lines().map(|n| n.parse().unwrap()).collect();
    numbers.sort();
    assert!(numbers.into_iter().eq(0..total));
}

#[test]
fn the_jobs_own_output_is_not_followed() {
    let dir = job("", "path = 'logs'", "{ sink = 'file', path = 'logs/out.txt' }");
    dir.write("logs/a.txt", "a\n");
    let running = start(&dir);
    wait_until("one is out", || dir.read("logs/out.txt") == "a\n");
    append(&dir, "logs/a.txt", "b\n");
    wait_until("both are out", || dir.read("logs/out.txt").contains('b'));
    stop(running);
    assert_eq!(dir.read("logs/out.txt"), "a\nb\n");
}
