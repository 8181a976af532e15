//! `run --until-caught-up` on followed files.

use std::ops::Range;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use wasmill_tests::Finished;

use super::rig::*;
use crate::checkpoints::rig::{kill, newest_id, numbers, seed, sorted};
use crate::formats::compress;

const CATCH_UP: &[&str] = &["run", "job.toml", "--until-caught-up"];
const COUNT: &str =
    "id = 'n', key_by = { constant = 'k' }, reduce = 'count', window = { tumbling = '10s' }";

#[track_caller]
fn catch_up(dir: &Scratch) -> Finished {
    dir.wasmill(CATCH_UP).ok()
}

fn copying(path: &str) -> Scratch {
    printing(CHECKPOINT, &followed(path), "")
}

/// Counts the records of every 10 s.
fn counting(time: &str) -> Scratch {
    let source = format!("{}, event_time = {{ field = 't'{time} }}", followed("*.jsonl*"));
    let steps = format!("{{ id = 'in', {source} }}, {{ {COUNT} }}, {PRINT}");
    Scratch::with_job(&[], &format!("{CHECKPOINT}\nstep = [{steps}]"))
}

fn events(seconds: impl IntoIterator<Item = u64>) -> String {
    let event = |second| format!("{{\"t\":{}}}\n", 1_772_618_400_000 + 1000 * second);
    seconds.into_iter().map(event).collect()
}

#[track_caller]
fn assert_counts(dir: &Scratch, expected: &[u32]) {
    let run = catch_up(dir);
    let count = |line: &&str| line.rsplit('\t').next().unwrap().parse::<u32>().unwrap();
    assert_eq!(Vec::from_iter(run.lines().iter().map(count)), expected, "{}", run.stderr);
}

/// Starts a run that cannot get far before its output is read, and does `meanwhile` once it has begun.
fn while_stalled(dir: &Scratch, meanwhile: impl FnOnce()) -> String {
    let (before, (output, input)) = (newest_id(dir), std::io::pipe().unwrap());
    let job = Running::spawn_into(dir.command(CATCH_UP), input);
    wait_until("the run has begun", || newest_id(dir) > before);
    meanwhile();
    let printed = std::io::read_to_string(output).unwrap();
    job.wait().ok();
    printed
}

#[test]
fn each_run_reads_what_is_new() {
    let dir = copying("in/*.log");
    assert_eq!(catch_up(&dir).says(&["has no file yet"]).stdout, "");
    fs::create_dir(dir.path("in")).unwrap();
    assert_eq!(catch_up(&dir).stdout, "");
    dir.write("in/a.log", "1\n2\n");
    assert_eq!(catch_up(&dir).lines(), ["1", "2"]);
    assert_eq!(catch_up(&dir).stdout, "");
    append(&dir, "in/a.log", "3\n");
    dir.write("in/b.log", "4\n");
    assert_eq!(catch_up(&dir).sorted(), ["3", "4"]);
}

#[test]
fn what_is_written_after_the_start_waits_for_the_next_run() {
    let (dir, backlog) = (copying("*.log*"), numbers(600_000));
    dir.write("app.log", &backlog);
    let printed = while_stalled(&dir, || {
        append(&dir, "app.log", "appended\n");
        rename(&dir, "app.log", "app.log.1");
        dir.write("app.log", "rotated\n");
    });
    assert!(printed == backlog, "{} bytes for {}", printed.len(), backlog.len());
    assert_eq!(catch_up(&dir).lines(), ["appended", "rotated"]);
}

#[test]
fn an_archive_that_grows_does_not_keep_the_run_going() {
    let (dir, backlog) = (copying("*.log*"), numbers(600_000));
    dir.write("app.log.gz", compress("gzip", &backlog));
    let mut printed = while_stalled(&dir, || {
        append(&dir, "app.log.gz", compress("gzip", &backlog));
    });
    assert!((backlog.len()..2 * backlog.len()).contains(&printed.len()), "{}", printed.len());
    printed += &catch_up(&dir).stdout;
    assert!(printed == backlog.repeat(2));
}

#[test]
fn rotations_between_runs_lose_and_repeat_nothing() {
    let dir = copying("app.log*");
    dir.write("app.log", "1\n");
    assert_eq!(catch_up(&dir).lines(), ["1"]);
    append(&dir, "app.log", "2\n");
    copy_and_truncate(&dir, "app.log", "app.log.1");
    append(&dir, "app.log", "3\n");
    assert_eq!(catch_up(&dir).lines(), ["2", "3"]);
    dir.write("app.log.2.gz", compress("gzip", "1\n2\n"));
    append(&dir, "app.log", "4\n");
    rename(&dir, "app.log", "app.log.1");
    dir.write("app.log", "5\n");
    assert_eq!(catch_up(&dir).lines(), ["4", "5"]);
    assert_eq!(catch_up(&dir).stdout, "");
}

#[test]
fn half_an_archive_is_named_and_finished_by_the_next_run() {
    let (dir, lines) = (copying("*.gz"), numbers(50_000));
    let archive = compress("gzip", &lines);
    let (head, tail) = archive.split_at(archive.len() / 2);
    dir.write("a.gz", head);
    let first = catch_up(&dir).says(&["a.gz is not whole yet"]).stdout;
    append(&dir, "a.gz", tail);
    assert!(first + &catch_up(&dir).stdout == lines);
}

#[cfg(target_os = "linux")]
#[test]
fn a_run_waits_for_a_last_line_and_a_seeming_copy_but_not_for_a_writer() {
    let dir = copying("*.log");
    dir.write("closed.log", "whole");
    dir.write("a.log", "same\n");
    dir.write("a-2.log", "same\n");
    let mut open = File::create(dir.path("open.log")).unwrap();
    open.write_all(b"first\nhal").unwrap();
    let run = catch_up(&dir).says(&["open.log ends in an unfinished line"]);
    assert_eq!(run.sorted(), ["first", "same", "same", "whole"]);
    open.write_all(b"ves\n").unwrap();
    assert_eq!(catch_up(&dir).lines(), ["halves"]);
}

#[test]
fn a_file_that_cannot_be_read_fails_the_run() {
    let dir = copying("*.log");
    dir.write("a.log", "1\n");
    let set_mode = |mode| fs::set_permissions(dir.path("a.log"), PermissionsExt::from_mode(mode));
    set_mode(0o000).unwrap();
    let mut job = dir.command(CATCH_UP);
    if File::open(dir.path("a.log")).is_ok() {
        // Root reads any file, unless it gives that right up.
        let mut limited = Command::new("setpriv");
        limited.arg("--bounding-set=-dac_override,-dac_read_search").arg(job.get_program());
        limited.args(CATCH_UP).current_dir(dir.path("")).env("WASMILL_HOME", dir.path("home"));
        job = limited;
    }
    Running::spawn(job).wait().fails(1, &["cannot read a.log", "narrow `path`"]);
    set_mode(0o600).unwrap();
    assert_eq!(catch_up(&dir).lines(), ["1"]);
}

#[test]
fn a_file_that_is_behind_holds_the_watermark_from_run_to_run() {
    let dir = counting("");
    dir.write("web1.jsonl", events([1, 11, 21, 31]));
    dir.write("web2.jsonl", events([2, 12]));
    assert_counts(&dir, &[2]);
    append(&dir, "web1.jsonl", events([41]));
    assert_counts(&dir, &[]);
    append(&dir, "web1.jsonl", events([42]));
    append(&dir, "web2.jsonl", events([13, 14, 45]));
    assert_counts(&dir, &[4, 1, 1]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_new_file_closes_the_windows_of_the_last_even_with_one_record() {
    let dir = counting("");
    dir.write("monday.jsonl", events([1, 2, 11]));
    assert_counts(&dir, &[2]);
    dir.write("tuesday.jsonl", events([86_400]));
    assert_counts(&dir, &[1]);
    append(&dir, "tuesday.jsonl", events([86_401, 86_402, 86_410]));
    assert_counts(&dir, &[3]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_log_that_has_just_been_rotated_holds_the_watermark_at_its_last_record() {
    let dir = counting("");
    dir.write("a.jsonl.1", events([1, 11]));
    dir.write("a.jsonl", "");
    dir.write("b.jsonl", events([2, 12, 22]));
    assert_counts(&dir, &[2]);
    append(&dir, "a.jsonl", events([13, 23]));
    append(&dir, "b.jsonl", events([24]));
    assert_counts(&dir, &[3]);
}

#[test]
fn a_short_idle_is_waited_out() {
    let dir = counting(", idle = '100ms'");
    dir.write("web1.jsonl", events([1, 11, 21]));
    dir.write("web2.jsonl", events([2]));
    assert_counts(&dir, &[2, 1]);
}

fn enriching(table: &str) -> Scratch {
    let job = format!(
        "{CHECKPOINT}
        step = [
            {{ id = 'sales', {}, format = 'jsonl' }},
            {{ id = 'shops', source = 'file', path = 'shops.csv'{table} }},
            {{ id = 'j', join = 'left', as_of = true, input = ['sales', 'shops'], key_by = {{ field = 'shop' }} }},
            {{ select = 'shops.town' }},
            {PRINT},
        ]",
        followed("sales.jsonl")
    );
    let dir = Scratch::with_job(&[], &job);
    dir.write("shops.csv", "shop,town\n1,Oslo\n2,Bern\n");
    dir
}

#[test]
fn a_table_that_ends_serves_every_run_and_can_be_read_anew() {
    let dir = enriching("");
    let town_of = |shop: u8, flags: &[&str]| {
        append(&dir, "sales.jsonl", format!("{{\"shop\":{shop}}}\n"));
        dir.wasmill(&[CATCH_UP, flags].concat()).ok().json()[0]["town"].clone()
    };
    assert_eq!(town_of(1, &[]), "Oslo");
    assert_eq!(town_of(2, &["-p", "3"]), "Bern");
    dir.write("shops.csv", "shop,town\n1,Oslo\n2,Riga\n");
    assert_eq!(town_of(2, &["--drop-state", "shops"]), "Riga");
}

#[test]
fn a_job_that_cannot_go_on_in_a_later_run_is_refused() {
    let refuses = |dir: Scratch, words: &[&str]| {
        dir.write("a.txt", "1\n");
        dir.wasmill(CATCH_UP).fails(2, words);
        assert!(!dir.path("state").exists());
    };
    let reading = |source| printing(CHECKPOINT, source, "");
    refuses(following("a.txt"), &["takes no checkpoints", "add `[checkpoint]`"]);
    refuses(reading("source = 'socket', listen = 0"), &["`in` reads a socket", "help:"]);
    refuses(reading("source = 'stdin'"), &["`in` reads a pipe", "help:"]);
    refuses(
        reading("source = 'file', path = 'a.txt'"),
        &["for good", "`follow = true` on step `in`"],
    );
    refuses(enriching(", follow = true"), &["step `shops` has no end", "--drop-state shops"]);
}

#[cfg(target_os = "linux")]
#[test]
fn runs_that_are_killed_give_the_output_of_one_long_run() {
    const DAY: u64 = 3000;
    let job = |source: &str| {
        let steps = format!(
            "{{ id = 'in', {source}, format = 'jsonl', event_time = {{ field = 't' }} }},
            {{ id = 'n', key_by = {{ field = 'k' }}, reduce = 'count', window = {{ tumbling = '7s' }} }},
            {{ id = 'out', sink = 'file', path = 'out.csv' }}"
        );
        let top = "checkpoint = { dir = 'state', every = '5ms' }";
        Scratch::with_job(&[], &format!("{top}\nstep = [{steps}]"))
    };
    let lines = |seconds: Range<u64>| -> String {
        let line = |n| format!("{{\"k\":{},\"t\":{}}}\n", n % 5, 1_772_618_400_000 + 1000 * n);
        seconds.map(line).collect()
    };
    let (dir, mut random) =
        (job(&format!("{}, rate = 20000", followed("*.log*"))), fastrand::Rng::with_seed(seed()));
    let days = 5;
    for day in 0..days {
        let text = lines(day * DAY..(day + 1) * DAY);
        match day % 2 {
            0 => dir.write(&format!("2026-03-1{day}.log"), text),
            _ => dir.write(&format!("2026-03-1{day}.log.gz"), compress("gzip", text)),
        }
        for is_last in [false, false, false, true] {
            let (parallelism, before) = (random.u8(1..5).to_string(), newest_id(&dir));
            let workers: &[&str] = if random.bool() { &["--workers", "2"] } else { &[] };
            let mut run = dir.spawn(&[CATCH_UP, &["-p", &parallelism], workers].concat());
            if is_last {
                run.wait().ok();
                break;
            }
            let checkpoints = random.u64(..5);
            wait_until("it has got on", || {
                newest_id(&dir) >= before + checkpoints || run.has_ended()
            });
            std::thread::sleep(Duration::from_millis(random.u64(..30)));
            let run = if run.has_ended() { run.wait() } else { kill(run) };
            assert!(matches!(run.code, None | Some(0)), "seed {}: {}", seed(), run.stderr);
        }
    }
    // This record closes all windows but its own.
    let end = lines(days * DAY + 7..days * DAY + 8);
    dir.write(&format!("2026-03-1{days}.log"), end);
    catch_up(&dir);

    let whole = job("source = 'file', path = 'all'");
    whole.write("all", lines(0..days * DAY));
    whole.wasmill(RUN).ok();
    let (found, expected) = (dir.read("out.csv"), whole.read("out.csv"));
    let (found, expected) = (sorted(&found), sorted(&expected));
    assert!(found == expected, "seed {}: {} rows for {}", seed(), found.len(), expected.len());
}
