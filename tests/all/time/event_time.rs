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
        ("", r#"{"ts":" "}"#, ["`ts`", "empty"]),
        (", format = '%d/%m/%Y'", r#"{"ts":"04/03/26"}"#, ["four digits", "%y"]),
        ("", r#"{"ts":null}"#, ["`ts`", "null"]),
        ("", r#"{"time":1}"#, ["`ts`", "missing"]),
        (", format = '%d/%m/%Y'", r#"{"ts":"12/31/2026"}"#, ["12/31/2026", "%d/%m/%Y"]),
    ] {
        job(&format!("field = 'ts'{keys}")).run(record).fails(1, &words);
    }
    job("").run("{}").fails(1, &["no timestamp", "`field`"]);
}

#[test]
fn numbers_that_look_like_other_times_need_a_unit() {
    for (times, word) in [
        (&[TEN / 1000][..], "unit = \"s\""),
        (&[TEN, TEN / 1000], "unit = \"s\""),
        (&[0, TEN / 1000], "unit = \"s\""),
        (&[2024], "\"%Y\""),
        (&[TEN, 1999], "\"%Y\""),
        (&[315_532_800], "unit = \"s\""),
        (&[1850], "\"%Y\""),
        (&[1_701_011_210], "unit = \"s\""),
        (&[202_603], "\"%Y%m\""),
        (&[20_260_304], "\"%Y%m%d\""),
        (&[2_026_030_410], "\"%Y%m%d%H\""),
        (&[20_260_304_100_000], "\"%Y%m%d%H%M%S\""),
        (&[46_085], "spreadsheet"),
    ] {
        job("field = 'ts'").run(events("a", times)).fails(1, &[word, "`unit`"]);
        job("field = 'ts', unit = 'ms'").run(events("a", times)).ok();
    }
    job("field = 'ts'").run("{\"ts\":46085.25}").fails(1, &["spreadsheet"]);
    // Milliseconds that begin near zero pass through those ranges.
    job("field = 'ts'").run(events("a", &[1000, 2000, 46_085, 20_260_304])).ok();
}

#[test]
fn format_reads_what_python_reads() {
    let zones = ["Z", "+0000", "+00:00", "+00", "-00:00:00", "UTC"];
    let cases = zones.map(|zone| (json!(format!("2026-03-04T10:00:00{zone}")), TEN));
    assert_times("format = '%Y-%m-%dT%H:%M:%S%z', zone = 'Asia/Tokyo'", &cases);
    let midnight = TEN - 10 * HOUR;
    for (keys, text, time) in [
        ("'%Y-%m-%dT%H:%M:%S.%f%z'", "2026-03-04T04:30:00.25-05:30", TEN + 250),
        ("'%a, %d %b %Y %H:%M:%S %Z'", "Wed, 04 Mar 2026 10:00:00 GMT", TEN),
        ("'%a %b %d %T %Z %Y', zone = 'America/Chicago'", "Wed Mar  4 04:00:00 CST 2026", TEN),
        ("'%F %R %Z', zone = 'Europe/Paris'", "2026-10-25 02:30 CET", 1_792_891_800_000),
        ("'%F %R %Z', zone = 'Europe/Paris'", "2026-10-25 02:30 CEST", 1_792_888_200_000),
        ("'%F %T %z (%Z)'", "2026-03-04 11:00:00 +0100 (CET)", TEN),
        ("'%FT%TZ', zone = 'Asia/Tokyo'", "2026-03-04T10:00:00Z", TEN),
        ("'%FT%T.%f+01:00'", "2026-03-04t11:00:00.0+01:00", TEN),
        ("'%a %b %d %T UTC %Y', zone = 'Asia/Tokyo'", "Wed Mar  4 10:00:00 utc 2026", TEN),
        ("'%b %d, %Y at %I:%M %p'", "MAR 4, 2026 AT 10:00\u{202f}am", TEN),
        ("'%Y-%m-01'", "2026-03-01", midnight - 72 * HOUR),
        ("'%c'", "Wed Mar  4 10:00:00 2026", TEN),
        ("'%x %X'", "03/04/26 10:00:00", TEN),
        ("'%Y-%m'", "2026-03", midnight - 72 * HOUR),
        ("'%B %Y'", "March 2026", midnight - 72 * HOUR),
        ("'%Y'", "1970", 0),
        ("'%Y-%j %H'", "2026-063 10", TEN),
        ("'%G-W%V'", "2026-W10", midnight - 48 * HOUR),
        ("'%Y %W %a'", "2026 09 Wed", midnight),
        ("'%Y-%W'", "1970-00", -72 * HOUR),
        ("'%Y %U %w'", "1969 52 5", 24 * HOUR),
        ("'%F %H:%M.%f'", "2026-03-04 10:00.25", TEN + 250),
        ("'%s'", "1772618400", TEN),
    ] {
        assert_times(&format!("format = {keys}"), &[(json!(text), time)]);
    }
    let ambiguous = "{\"ts\":\"2026-03-04 04:00 CST\"}";
    job("field = 'ts', format = '%F %R %Z'").run(ambiguous).fails(1, &["CST", "`zone`"]);
}

#[test]
fn a_time_without_a_year_is_of_the_last_twelve_months_and_goes_on_over_new_year() {
    let input =
        ["Dec 31 23:59:59", "Jan  1 00:00:00", "Dec 31 23:59:58"].map(|ts| json!({ "ts": ts }));
    let done = job("field = 'ts', format = '%b %d %H:%M:%S'").run(lines(input)).ok();
    let times: Vec<_> = done.json().iter().map(|record| int(&record["time"])).collect();
    assert_eq!(times[1..], [times[0] + 1000, times[0] - 1000]);
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
    assert!((now - 366 * 24 * HOUR..=now + 24 * HOUR).contains(&times[0]), "{times:?}");
}

#[test]
fn the_suggested_format_reads_the_whole_time() {
    for text in [
        "24/02/2026 11:00:00 +0100",
        "24.02.2026 05:00:00.000-05:00",
        "24/Feb/2026:12:00:00 +0200",
        "Tue, 24 Feb 2026 10:00:00 GMT",
        "Tue Feb 24 11:00:00 +0100 2026",
        "Tue Feb 24 19:00:00 JST 2026",
        "2/24/26 10:00 AM UTC",
        "24-02-2026T10:00:00Z",
        "February 24, 2026 7:00 PM",
        "February 24, 2026 at 7:00\u{202f}PM",
    ] {
        let refusal =
            job("field = 'ts'").run(json!({ "ts": text }).to_string()).fails(1, &[]).stderr;
        let pattern =
            refusal.split("format = \"").nth(1).expect(&refusal).split('"').next().unwrap();
        let keys = format!("format = '{pattern}', zone = 'Asia/Tokyo'");
        assert_times(&keys, &[(json!(text), TEN - 8 * 24 * HOUR)]);
    }
}

#[test]
fn no_format_is_suggested_that_would_misread_a_zone() {
    for text in ["2026-03-04+01:00", "2026-03-04-05:00", "04/03/2026 10 -05", "2026-Q1"] {
        let input = json!({ "ts": text }).to_string();
        job("field = 'ts'").run(input).fails(1, &["set `format` to its strptime pattern"]);
    }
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
    for pattern in ["%Y-%M-%d", "%Y-%m-%d %H:%m", "%Y-%M-%d %H:%M"] {
        job(&format!("field = 'ts', format = '{pattern}'")).run("").fails(2, &["%M the minute"]);
    }
    job("unit = 's'").run("").fails(2, &["`field`"]);
    job("field = 'ts', out_of_order = '-1s'").run("").fails(2, &["out_of_order"]);
}
