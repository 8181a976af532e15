//! Reading a record's time from a field.

use serde_json::{Value, json};
use wasmill_tests::Scratch;

use super::{PRINT_JSON, events, int, lines, steps, windows};

/// 2026-03-04T10:00:00Z.
const TEN: i64 = 1_772_618_400_000;
const HOUR: i64 = 3_600_000;

fn job(keys: &str) -> Scratch {
    let source = format!("source = 'stdin', format = 'jsonl', event_time = {{ {keys} }}");
    Scratch::with_job(&[], &steps(&[&source, PRINT_JSON]))
}

#[track_caller]
fn assert_times(keys: &str, cases: &[(Value, i64)]) {
    let input = lines(cases.iter().map(|(ts, _)| json!({ "ts": ts })));
    let records = job(&format!("field = 'ts', {keys}")).run(input).ok().json();
    let found: Vec<_> =
        records.iter().map(|r| (r["value"]["ts"].clone(), int(&r["time"]))).collect();
    assert_eq!(found, cases);
}

#[test]
fn numbers_and_rfc_3339_need_no_setting() {
    assert_times(
        "out_of_order = '0s'",
        &[
            (json!(TEN), TEN),
            (json!(TEN.to_string()), TEN),
            (json!(format!(" {TEN} ")), TEN),
            (json!("1.7726184e12"), TEN),
            (json!(-0.5), -1),
            (json!("2026-03-04T10:00:00Z"), TEN),
            (json!("2026-03-04t10:00:00z"), TEN),
            (json!("2026-03-04T10:00:00"), TEN),
            (json!("2026-03-04 10:00:00"), TEN),
            (json!("2026-03-04 10:00"), TEN),
            (json!("2026-03-04T10:00:00.25Z"), TEN + 250),
            (json!("2026-03-04 10:00:00,123456789"), TEN + 123),
            (json!("2026-03-04T15:30:00+05:30"), TEN),
            (json!("2026-03-04T05:00:00-0500"), TEN),
            (json!("2026-03-04 11:00:00+01"), TEN),
            (json!("2026-03-04T11:00:00[Europe/Paris]"), TEN),
            (json!("2026-03-04"), TEN - 10 * HOUR),
            (json!("1969-12-31T23:59:59.9995Z"), -1),
        ],
    );
}

#[test]
fn a_zone_may_stand_apart_as_databases_write_it() {
    assert_times(
        "zone = 'Asia/Tokyo'",
        &[
            (json!("2026-03-04 10:00:00 UTC"), TEN),
            (json!("2026-03-04 10:00:00.5 GMT"), TEN + 500),
            (json!("2026-03-04 11:00:00 +0100"), TEN),
            (json!("2026-03-04 05:00:00 -05:00"), TEN),
        ],
    );
    job("field = 'ts'").run("{\"ts\":\"2026-03-04 10:00:00 CST\"}").fails(1, &["`format`"]);
}

#[test]
fn unit_says_what_a_number_counts() {
    let seconds = [(json!(TEN / 1000), TEN), (json!("1772618400.123"), TEN + 123)];
    assert_times("unit = 's'", &seconds);
    assert_times("unit = 'ms'", &[(json!(TEN), TEN)]);
    assert_times("unit = 'us'", &[(json!(TEN * 1000 + 999), TEN)]);
    assert_times("unit = 'ns'", &[(json!(TEN * 1_000_000 + 999_999), TEN)]);
}

#[test]
fn zone_is_for_times_that_name_none() {
    assert_times(
        "zone = 'Europe/Paris'",
        &[
            (json!("2026-03-04 11:00:00"), TEN),
            (json!("2026-03-04"), TEN - 11 * HOUR),
            (json!("2026-03-04T10:00:00Z"), TEN),
            (json!(TEN), TEN),
            // The clocks skip 02:30 on the first day, and show it twice on the second.
            (json!("2026-03-29 02:30:00"), 1_774_747_800_000),
            (json!("2026-10-25 02:30:00"), 1_792_888_200_000),
        ],
    );
}

#[test]
fn format_settles_other_spellings() {
    assert_times("format = '%d/%m/%Y'", &[(json!("04/03/2026"), TEN - 10 * HOUR)]);
    assert_times("format = '%Y%m%d'", &[(json!(20_260_304), TEN - 10 * HOUR)]);
    assert_times("format = '%d/%b/%Y:%T %z'", &[(json!("04/Mar/2026:12:00:00 +0200"), TEN)]);
    assert_times("format = '%F %R %Q'", &[(json!("2026-03-04 19:00 Asia/Tokyo"), TEN)]);
    let keys = "format = '%m/%d/%Y %I:%M %p', zone = 'America/New_York'";
    assert_times(keys, &[(json!("3/4/2026 5:00 AM"), TEN)]);
}

#[test]
fn a_time_that_cannot_be_read_names_the_cause() {
    for (keys, record, words) in [
        ("", r#"{"ts":"03/04/2026"}"#, ["03/04/2026", "set `format`"]),
        ("", r#"{"ts":"2026-02-30"}"#, ["2026-02-30", "`ts`"]),
        ("", r#"{"ts":1772618400000000}"#, ["year 9999", "`unit`"]),
        ("", r#"{"ts":1e30}"#, ["out of range", "`unit`"]),
        ("", r#"{"ts":null}"#, ["`ts`", "null"]),
        ("", r#"{"time":1}"#, ["`ts`", "missing"]),
        (", format = '%d/%m/%Y'", r#"{"ts":"12/31/2026"}"#, ["12/31/2026", "%d/%m/%Y"]),
    ] {
        job(&format!("field = 'ts'{keys}")).run(record).fails(1, &words);
    }
    job("").run("{}").fails(1, &["no timestamp", "`field`"]);
}

#[test]
fn epoch_seconds_get_one_warning_unless_the_unit_is_set() {
    let input = events("a", &[TEN / 1000, TEN / 1000 + 1]);
    assert_eq!(job("field = 'ts'").run(&input).ok().stderr.matches("unit = \"s\"").count(), 1);
    assert!(!job("field = 'ts', unit = 'ms'").run(&input).ok().stderr.contains("1970"));
}

#[test]
fn the_field_may_be_a_pointer() {
    let job = job("field = '/meta/times/1'").run(r#"{"meta":{"times":[5,7]}}"#).ok();
    assert_eq!(job.json()[0]["time"], 7);
}

#[test]
fn a_record_past_max_ahead_fails_and_makes_no_other_late() {
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
    let scratch = Scratch::with_job(
        &[],
        &steps(&[
            "id = 'in', source = 'stdin', format = 'jsonl', event_time = { field = 'ts', max_ahead = '1d' }",
            "id = 'n', key_by = { field = 'user' }, window = { session = '1s' }, reduce = 'count'",
            PRINT_JSON,
            "input = 'in.errors', sink = 'file', path = 'errors.txt'",
        ]),
    );
    let job = scratch.run(events("a", &[now + 365 * 24 * HOUR]) + &events("a", &[now + HOUR; 10]));
    assert_eq!(windows(&job.ok()), [[now + HOUR, now + HOUR + 1000, 10]]);
    let errors = scratch.read("errors.txt");
    assert!(errors.lines().count() == 1 && errors.contains("`max_ahead`"), "{errors}");
}

#[test]
fn wrong_settings_are_refused_before_the_job_starts() {
    job("field = 'ts', zone = 'Europe/Pariss'").run("").fails(2, &["`Europe/Paris`"]);
    job("field = 'ts', unit = 'days'").run("").fails(2, &["days"]);
    job("unit = 's'").run("").fails(2, &["`field`"]);
    job("field = 'ts', out_of_order = '-1s'").run("").fails(2, &["out_of_order"]);
}
