//! Records that come after their window has fired, and records that would make others do so.

use wasmill_tests::{Finished, Scratch};

use super::{PRINT, PRINT_JSON, events, steps, windows};

/// 2026-03-04T10:00:00Z.
const TEN: i64 = 1_772_618_400_000;
const DAY: i64 = 86_400_000;

fn now() -> i64 {
    std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64
}

fn job(event_time: &str, window: &str, rest: &[&str]) -> Scratch {
    let source =
        format!("source = 'stdin', format = 'jsonl', event_time = {{ field = 'ts'{event_time} }}");
    let count = format!(
        "id = 'n', key_by = {{ field = 'user' }}, window = {{ {window} }}, reduce = 'count'"
    );
    Scratch::with_job(&["timed"], &steps(&[&[&source, &count, PRINT_JSON], rest].concat()))
}

fn seconds(user: &str, after_ten: &[i64]) -> String {
    events(user, &after_ten.iter().map(|seconds| TEN + seconds * 1000).collect::<Vec<_>>())
}

fn counts(job: &Finished) -> Vec<i64> {
    windows(job).iter().map(|[.., count]| *count).collect()
}

#[test]
fn a_late_record_fails_the_job_and_says_how_late_it_was() {
    let errors = ["input = 'n.errors', sink = 'discard'"];
    for (flags, rest) in [(&[][..], &[][..]), (&["-p", "3"], &errors), (&["--workers", "2"], &[])] {
        let scratch = job("", "tumbling = '1m'", rest);
        let mut running = scratch.spawn(&[&["run", "job.toml"], flags].concat());
        running.send(seconds("a", &[1, 70, 2, 130]));
        let words = ["step `n`", "68s late", "1772618402000", "out_of_order = \"68s\"", "n.late"];
        assert_eq!(counts(&running.finish().fails(1, &words)), [1]);
    }
}

#[test]
fn a_job_that_allows_for_late_records_drops_them() {
    let input = seconds("a", &[1, 70, 2]);
    for (event_time, window) in [(", out_of_order = '0s'", ""), ("", ", lateness = '0s'")] {
        let done = job(event_time, &format!("tumbling = '1m'{window}"), &[]).run(&input).ok();
        assert_eq!(counts(&done.says(&["dropped 1 late record"])), [1, 1]);
    }
}

#[test]
fn disorder_within_open_windows_is_no_fault() {
    let input = seconds("a", &[5, 9, 1]) + &seconds("b", &[8, 2]);
    for window in ["tumbling = '1m'", "session = '1m'"] {
        assert_eq!(counts(&job("", window, &[]).run(&input).ok()).iter().sum::<i64>(), 5);
    }
}

#[test]
fn a_record_that_misses_some_of_its_sliding_windows_is_late() {
    job("", "sliding = '2m', every = '1m'", &[])
        .run(seconds("a", &[1, 70, 2]))
        .fails(1, &["68s late"]);
}

#[test]
fn a_record_that_would_split_a_session_is_late() {
    let fired = seconds("a", &[0]) + &seconds("b", &[40]);
    job("", "session = '30s'", &[])
        .run(fired.clone() + &seconds("a", &[20]))
        .fails(1, &["20s late"]);
    // No session of this key has fired.
    assert_eq!(
        counts(&job("", "session = '30s'", &[]).run(fired + &seconds("c", &[20])).ok()),
        [1; 3]
    );
}

#[test]
fn records_dated_far_ahead_make_no_other_late() {
    let (past, live) = (TEN - 2000 * DAY, now() / 60_000 * 60_000);
    for (start, stray, at, copies) in [
        (past, 4_070_908_800_000, 1, 1),
        (past, 4_070_908_800_000, 0, 1),
        (past, 4_070_908_800_000, 2, 5),
        (past, 4_070_908_800_000, 2, 50),
        (past, past + DAY / 24, 0, 1),
        (past, past + DAY / 24, 1, 1),
        (past, past + 365 * DAY, 2, 1),
        (past, past + DAY, 0, 1),
        (past, live, 1, 1),
        (live, live + DAY / 12, 1, 1),
    ] {
        let mut times = vec![start, start + 1000, start + 2000];
        times.splice(at..at, vec![stray; copies]);
        for event_time in ["", ", out_of_order = '5s'"] {
            let done = job(event_time, "tumbling = '1m'", &[]).run(events("a", &times)).ok();
            assert_eq!(counts(&done), [3, copies as i64], "{times:?}");
        }
    }
}

#[test]
fn time_moves_on_to_a_leap_that_is_borne_out_or_stands_alone() {
    let scratch = job("", "tumbling = '1m'", &[]);
    let mut running = scratch.spawn(&["run", "job.toml"]);
    running.send(events("a", &[TEN, TEN + 30 * DAY]));
    running.wait_for(|out| out.lines().count() == 1);
    // Ahead of the machine's clock, only a run of records will do.
    let next_year = now() / DAY * DAY + 365 * DAY;
    running.send(events("a", &(next_year..next_year + 20).collect::<Vec<_>>()));
    running.wait_for(|out| out.lines().count() == 2);
    running.send(events("a", &[TEN]));
    running.finish().fails(1, &["late"]);
}

#[test]
fn a_late_record_does_not_bring_the_number_of_its_input_along() {
    let job = steps(&[
        "id = 'in', source = 'stdin', format = 'jsonl', event_time = { field = 'ts' }",
        "id = 'n', input = ['in.errors', 'in'], key_by = { field = 'user' }, window = { tumbling = '1m' }, aggregate = 'timed.describe'",
        "sink = 'discard'",
        "input = 'n.late', flat_map = 'shapes.describe'",
        PRINT,
    ]);
    let done = Scratch::with_job(&["timed", "shapes"], &job).run(seconds("a", &[1, 70, 2])).ok();
    assert!(done.stdout.ends_with("} by input 0\n"), "{}", done.stdout);
}
