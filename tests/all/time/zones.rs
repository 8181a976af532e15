//! Local times, and windows on a zone's clock.

use wasmill_tests::{Finished, Scratch};

use super::{PRINT_JSON, int, lines, steps, windows};
use crate::checkpoints::rig::{fixture, stop};

const HOUR: i64 = 3_600_000;
/// 02:00 in Berlin on 25 October 2026, for the first time.
const AUTUMN: i64 = 1_792_886_400_000;
const PRINT_CSV: &str = "sink = 'stdout', format = 'csv'";

fn records(times: &[impl AsRef<str>]) -> String {
    lines(times.iter().map(|at| format!(r#"{{"at":"{}"}}"#, at.as_ref())))
}

fn source(from: &str, zone: &str) -> String {
    format!("{from}, format = 'jsonl', event_time = {{ field = 'at', zone = '{zone}' }}")
}

fn count(window: &str) -> String {
    format!("id = 'n', key_by = {{ constant = 'all' }}, window = {{ {window} }}, reduce = 'count'")
}

fn run(zone: &str, window: &str, sink: &str, times: &[impl AsRef<str>]) -> Finished {
    let job = steps(&[&source("source = 'stdin'", zone), &count(window), sink]);
    Scratch::with_job(&[], &job).run(records(times)).ok()
}

/// What Berlin's clocks show every so many minutes, from an hour before the repeated one to an hour after.
fn autumn_night(every: usize) -> Vec<String> {
    let show = |minute: usize| {
        let hour = [1, 2, 2, 3][minute / 60];
        format!("2026-10-25 {hour:02}:{:02}:00", minute % 60)
    };
    (0..240).step_by(every).map(show).collect()
}

#[test]
fn the_repeated_hour_is_told_by_the_order_of_the_records() {
    for every in [1, 5, 20, 30, 60] {
        let done = run("Europe/Berlin", "tumbling = '1h'", PRINT_JSON, &autumn_night(every));
        let hour = |n: i64| [AUTUMN + n * HOUR, AUTUMN + (n + 1) * HOUR, 60 / every as i64];
        assert_eq!(windows(&done), [-1, 0, 1, 2].map(hour));
    }
}

/// The minutes from the start of [`autumn_night`] that a file of `times` is read as.
fn minutes_in_file(times: &[String]) -> Vec<i64> {
    let job = steps(&[&source("source = 'file', path = 'in.jsonl'", "Europe/Berlin"), PRINT_JSON]);
    let scratch = Scratch::with_job(&[], &job);
    scratch.write("in.jsonl", records(times));
    let rows = scratch.run("").ok().json();
    rows.iter().map(|row| (int(&row["time"]) - AUTUMN + HOUR) / 60_000).collect()
}

#[test]
fn a_file_may_have_several_series_and_the_newest_record_first() {
    for (every, series) in [(20, 1), (60, 1), (15, 3), (60, 3), (45, 1)] {
        let mut night: Vec<_> =
            autumn_night(every).into_iter().flat_map(|at| vec![at; series]).collect();
        let mut minutes: Vec<_> = (0..240).step_by(every).flat_map(|n| vec![n; series]).collect();
        assert_eq!(minutes_in_file(&night), minutes);
        night.reverse();
        minutes.reverse();
        assert_eq!(minutes_in_file(&night), minutes);
    }
}

#[test]
fn slow_records_do_not_begin_the_second_pass() {
    for slow in [&[70, 130][..], &[5, 15, 25, 35, 45, 55, 65, 75, 85, 95, 105, 115, 125, 135]] {
        let (mut night, mut minutes) = (autumn_night(1), (0..240).collect::<Vec<_>>());
        for &at in slow {
            night[at..at + 8].rotate_left(1);
            minutes[at..at + 8].rotate_left(1);
        }
        assert_eq!(minutes_in_file(&night), minutes);
    }
}

#[test]
fn a_large_file_of_local_times_is_not_cut() {
    let source = source("source = 'file', path = 'in.jsonl'", "Europe/Berlin");
    let job = steps(&[&source, &count("tumbling = '1h'"), PRINT_JSON]);
    let scratch = Scratch::with_job(&[], &job);
    // Its middle is in the second pass.
    let padding = " ".repeat(80_000);
    scratch.write("in.jsonl", records(&autumn_night(1)[100..220]).replace('}', &(padding + "}")));
    let done = scratch.wasmill(&["run", "job.toml", "-p", "2"]).ok();
    assert_eq!(windows(&done).iter().map(|[.., n]| *n).collect::<Vec<_>>(), [20, 60, 40]);
}

#[test]
fn a_job_that_resumes_in_the_repeated_hour_knows_which_pass_it_is_in() {
    let job = steps(&[
        &source("source = 'stdin'", "Europe/Berlin"),
        &count("tumbling = '20m'"),
        PRINT_JSON,
    ]);
    let scratch = Scratch::with_job(&[], &format!("checkpoint.dir = 'state'\n{job}"));
    let night = autumn_night(20);
    let mut running = scratch.spawn(&["run", "job.toml"]);
    running.send(records(&night[..7]));
    running.wait_for(|out| out.lines().count() == 6);
    stop(running);
    let starts: Vec<_> =
        windows(&scratch.run(records(&night[7..])).ok()).iter().map(|w| w[0]).collect();
    assert_eq!(starts, (3..9).map(|n| AUTUMN + n * HOUR / 3).collect::<Vec<_>>());
}

#[test]
fn windows_of_any_length_follow_the_zone_of_their_event_time() {
    for (zone, window, at, bounds) in [
        (
            "Europe/Berlin",
            "tumbling = '1d'",
            "2026-07-01 00:30",
            "2026-07-01 00:00:00,2026-07-02 00:00:00",
        ),
        (
            "Europe/Berlin",
            "tumbling = '1d', zone = 'UTC'",
            "2026-07-01 00:30",
            "2026-06-30 00:00:00,2026-07-01 00:00:00",
        ),
        (
            "Asia/Kolkata",
            "tumbling = '1h'",
            "2026-07-01 10:10",
            "2026-07-01 10:00:00,2026-07-01 11:00:00",
        ),
        (
            "Europe/Berlin",
            "tumbling = '8h', offset = '6h'",
            "2026-01-10 06:30",
            "2026-01-10 06:00:00,2026-01-10 14:00:00",
        ),
        (
            "Europe/Berlin",
            "tumbling = '8h', offset = '6h'",
            "2026-10-25 05:30",
            "2026-10-24 22:00:00,2026-10-25 06:00:00",
        ),
        (
            "Europe/Berlin",
            "tumbling = '1h'",
            "2026-03-29 01:30",
            "2026-03-29 01:00:00,2026-03-29 03:00:00",
        ),
        (
            "America/New_York",
            "session = '1h'",
            "2026-07-01 10:10",
            "2026-07-01 10:10:00,2026-07-01 11:10:00",
        ),
    ] {
        assert_eq!(run(zone, window, PRINT_CSV, &[at]).lines()[1..], [format!("all,{bounds},1")]);
    }
}

#[test]
fn inputs_in_two_zones_need_one_for_the_window_where_it_matters() {
    let check = |window: &str| {
        let job = steps(&[
            &source("id = 'a', source = 'stdin'", "Europe/Berlin"),
            &source("id = 'b', source = 'socket', listen = 0", "Asia/Tokyo"),
            &format!("input = ['a', 'b'], {}", count(window)),
            PRINT_JSON,
        ]);
        Scratch::with_job(&[], &job).wasmill(&["check", "job.toml"])
    };
    check("tumbling = '1d'").fails(2, &["Europe/Berlin", "Asia/Tokyo", "`zone`"]);
    check("tumbling = '1d', zone = 'UTC'").ok();
    check("tumbling = '5m'").ok();
}

#[test]
fn the_windows_of_a_version_1_checkpoint_stay_in_utc() {
    for (window, flags) in [("", &[][..]), ("", &["--workers", "2"]), (", zone = 'UTC'", &[])] {
        let dir = fixture("v1-zone", &[]);
        let job = dir.read("job.toml").replace("\"1d\" }", &format!("\"1d\"{window} }}"));
        dir.write("job.toml", job);
        let args = [&["run", "job.toml"], flags].concat();
        // By way of a checkpoint of today's version.
        let running = dir.spawn(&args);
        wasmill_tests::wait_until("it has resumed", || running.stderr().contains("resuming"));
        assert_eq!(running.stderr().contains("windows in UTC"), window.is_empty());
        stop(running);

        let mut running = dir.spawn(&args);
        running.send(records(&["2026-07-02 01:30"]));
        assert_eq!(
            running.finish().ok().sorted()[..],
            [
                "all,2026-07-01 00:00:00,2026-07-02 00:00:00,3",
                "key,window_start,window_end,value",
                "visit,2026-07-01 10:00:00,2026-07-02 23:30:00,3"
            ]
        );
    }
}
