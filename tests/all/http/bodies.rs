//! Each format and each way to send a body.

use super::rig::*;
use crate::checkpoints::rig::seed;
use crate::formats::compress;

const GZIP: &str = "Content-Encoding: gzip\r\n";

/// Posts each body on one connection, and checks its answer and all that the job prints.
#[track_caller]
fn check(keys: &str, steps: &str, exchanges: &[(&str, u16, &str)], printed: &[&str]) {
    let dir = job("", keys, steps);
    let (job, address) = start(&dir);
    let mut client = Client::connect(&address);
    exchanges.iter().for_each(|(body, status, words)| client.post(body).is(*status, words));
    assert_eq!(stop(job).lines(), printed);
}

#[test]
fn json_is_read_in_every_layout_and_a_bad_body_gives_no_record() {
    let exchanges = [
        (r#"{"n":1}"#, 200, r#"{"records":1}"#),
        ("{\n  \"n\": 2\n}\n", 200, r#"{"records":1}"#),
        (r#"[{"n":3}, {"n":4}]"#, 200, r#"{"records":2}"#),
        ("{\"n\":0}\n{\"n\":}\n{\"n\":0}\n", 400, "line 2: the line is not JSON"),
        (r#"[{"n":0}, {"n":0}"#, 400, "ends before the array"),
        ("[{\"n\":0} stray]", 400, "line 1 lacks"),
        ("{\"n\":5}\r\n\r\n{\"n\":6}", 200, r#"{"records":2}"#),
        ("{ \"n\":\n7 }", 200, r#"{"records":1}"#),
        ("[{\"n\":8},\n {\"n\":9}]", 200, r#"{"records":2}"#),
        ("[]", 200, r#"{"records":0}"#),
        ("", 200, r#"{"records":0}"#),
    ];
    let printed: Vec<_> = (1..=9).map(|n| format!("{{\"n\":{n}}}")).collect();
    check(", format = 'jsonl'", PRINT, &exchanges, &Vec::from_iter(printed.iter().map(|it| &**it)));
}

#[test]
fn records_picks_a_member() {
    let exchanges = [
        (r#"{"page": 1, "rows": [{"n": 1}, {"n": 2}]}"#, 200, r#"{"records":2}"#),
        (r#"{"lines": [{"n": 0}]}"#, 400, "`/rows`"),
        (r#"{"rows": [{"n": 0}]"#, 400, "ends before"),
    ];
    check(
        ", format = 'jsonl', records = '/rows'",
        PRINT,
        &exchanges,
        &[r#"{"n":1}"#, r#"{"n":2}"#],
    );
}

#[test]
fn each_csv_body_has_its_header_which_must_have_the_columns_that_steps_read() {
    let exchanges = [
        ("shop,sold\nnorth,1\n", 200, r#"{"records":1}"#),
        ("shop,sols\nnorth,100\n", 400, "missing from its header"),
        ("shop,sold\nnorth,100\nsouth,100,3\n", 400, "line 3"),
        ("sold;shop\n2;north", 200, r#"{"records":1}"#),
    ];
    let sum = "{ id = 'sum', key_by = { field = 'shop' }, reduce = 'sum', field = 'sold' }";
    check(", format = 'csv'", &format!("{sum}, {PRINT}"), &exchanges, &["1", "3"]);
}

#[test]
fn a_record_with_no_time_or_key_is_refused_and_the_job_goes_on() {
    let good = r#"{"at":"2026-03-04T10:00:00Z"}"#;
    for time in ["field = 'at'", "expr = 'lower(at)'"] {
        let exchanges = [
            (&*format!("{good}\n{{}}"), 400, "line 2: "),
            (r#"{"at":"soon"}"#, 400, "neither a number nor"),
            (r#"{"at":"9999-01-01"}"#, 400, "`max_ahead`"),
            ("5", 400, "line 1: "),
            (good, 200, r#"{"records":1}"#),
        ];
        let keys = format!(", format = 'jsonl', event_time = {{ {time}, max_ahead = '5200w' }}");
        check(&keys, PRINT, &exchanges, &[good]);
    }
    let count = format!("{{ id = 'n', key_by = {{ field = 'at' }}, reduce = 'count' }}, {PRINT}");
    check("", &count, &[("at=5", 400, "no key for step `n`"), (good, 200, "")], &["1"]);
}

#[test]
fn a_body_may_be_chunked_announced_or_compressed() {
    let dir = job("", "", PRINT);
    let (job, address) = start(&dir);
    let mut client = Client::connect(&address);
    client.send("POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n3\r\na\nb\r\n");
    client.send("1\r\nc\r\n0\r\n\r\n").answer().is(200, r#"{"records":2}"#);
    client.send("POST / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 1\r\n\r\n");
    client.answer().is(100, "Continue");
    client.send("d").answer().is(200, r#"{"records":1}"#);
    let packed = compress("gzip", "e\nf");
    post(&address, GZIP, &packed).is(200, r#"{"records":2}"#);
    post(&address, "Content-Encoding: zstd\r\n", compress("zstd", "g")).is(200, r#"{"records":1}"#);

    post(&address, GZIP, &packed[..packed.len() - 3]).is(400, "cut short");
    post(&address, GZIP, compress("gzip", &packed)).is(400, "compressed twice");
    post(&address, GZIP, "plain").is(400, "Content-Encoding");
    post(&address, "Content-Encoding: br\r\n", "x").is(415, "Accept-Encoding: gzip");
    post(&address, "", b"good\n\xff\n").is(400, "line 2: the line is not UTF-8");
    let mut cut = Client::connect(&address);
    cut.send("POST / HTTP/1.1\r\nContent-Length: 99\r\n\r\nhalf\n");
    cut.0.get_ref().shutdown(std::net::Shutdown::Write).unwrap();
    cut.answer().is(400, "cut short");
    assert_eq!(stop(job).lines(), ["a", "bc", "d", "e", "f", "g"]);
}

#[test]
fn random_bodies_give_as_many_records_as_their_answers_say() {
    let pieces: [&[u8]; 12] =
        [b"{", b"}", b"[", b"]", b"\"a\"", b"\"", b":", b",", b"1", b"\n", b"\xff", b"\x1f\x8b"];
    let mut rng = fastrand::Rng::with_seed(seed());
    for format in ["jsonl", "csv"] {
        let dir = job("", &format!(", format = '{format}'"), PRINT);
        let (job, address) = start(&dir);
        let (mut client, mut taken) = (Client::connect(&address), 0);
        for _ in 0..1000 {
            let body: Vec<_> = (0..rng.usize(..8)).map(|_| pieces[rng.usize(..12)]).collect();
            let answer = client.post(body.concat());
            match answer.text.split_once("{\"records\":") {
                Some((_, count)) => {
                    taken += count.trim_end_matches("}\n").parse::<usize>().unwrap()
                }
                None => answer.is(400, "error"),
            }
        }
        assert!(taken > 0);
        assert_eq!(stop(job).json().len(), taken);
    }
}
