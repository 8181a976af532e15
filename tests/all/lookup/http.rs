//! What a lookup sends to a web server, and makes of its responses.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::*;
use crate::checkpoints::rig::{checkpoints, stop};
use crate::control::rig::{started, try_status};
use crate::live::rig::await_log;

#[test]
fn each_kind_of_place_takes_its_argument() {
    let server = echo();
    for (path, args) in [
        ("{}/x?$b={}", "['a', 'b']"),
        ("{2}/x?$b={1}", "['b', 'a']"),
        ("{0}/x?$b={1}", "['a', 'b']"),
        ("$1/x?$b=$2", "['a', 'b']"),
        ("{a}/x?$b={b}", "['b', 'a']"),
        ("{one}/x?$b={two}", "{ two = 'lower(b)', one = 'a + 0' }"),
    ] {
        let step = lookup(&server, "").replace("{}", path).replace("['id']", args);
        let run = job("", &[STDIN, &step, PRINT]).run(r#"{"a":7,"b":"x y"}"#).ok();
        assert_eq!(run.json()[0]["user"]["id"], "7/x?$b=x%20y", "{path}");
    }
}

#[test]
fn a_records_text_stays_text() {
    let server = echo();
    let ids = ["../admin", "a?b=c&d#e", "%2e%2e", "//host/\\", "é\r\nX: y", "..", ".", ""];
    let run =
        job("", &[STDIN, &lookup(&server, ""), PRINT]).run(records(ids) + "{\"id\":null}").ok();
    let asked: Value = run.json().iter().map(|record| record["user"]["id"].clone()).collect();
    let escaped = ["..%2Fadmin", "a%3Fb%3Dc%26d%23e", "%252e%252e", "%2F%2Fhost%2F%5C"];
    let [a, b, c, d] = escaped;
    assert_eq!(asked, json!([a, b, c, d, "%C3%A9%0D%0AX%3A%20y", null, null, null, null]));
    assert_eq!(server.targets().len(), 5);
}

#[test]
fn each_response_is_an_answer_or_its_records_failure() {
    let (elsewhere, attempts) = (echo(), AtomicUsize::new(0));
    let away = format!("302 Found\r\nLocation: http://{}/x", elsewhere.address);
    let server = WebServer::start(move |target, _| match &target[1..] {
        "pretty" => response("200 OK", "\u{feff}{\n \"a b\": [1.10, \"\\\\\", \"\\\" \"]\n}\n"),
        "moved" => response("301 Moved\r\nLocation: /pretty", ""),
        "flaky" if attempts.fetch_add(1, SeqCst) < 1 => response("500 Oops", ""),
        "flaky" => response("200 OK", "true"),
        "empty" => response("204 No Content", ""),
        "html" => response("200 OK\r\nContent-Type: text/html", "<p>"),
        "away" => response(&away, ""),
        "loop" => response("302 Found\r\nLocation: /loop", ""),
        "large" => response("200 OK", &"1".repeat(2000)),
        "endless" => format!("HTTP/1.1 200 OK\r\n\r\n{}", "1".repeat(2000)),
        "garbage" => "no HTTP\r\n\r\n".into(),
        status => response(&format!("{status} X"), "not JSON"),
    });
    let step = lookup(&server, ", retries = 1, max_answer = '1KiB'");
    let dir = job("", &[STDIN, &step, PRINT_ALL]);
    let good = ["pretty", "moved", "flaky", "empty", "404"];
    let bad = ["html", "away", "loop", "large", "endless", "garbage", "401", "403", "500"];
    let mut running = dir.spawn(RUN);
    running.send(records(good));
    let pretty = r#"{"a b":[1.10,"\\","\" "]}"#;
    let answers = good.iter().zip([pretty, pretty, "true", "null", "null"]);
    let answers = answers.map(|(id, user)| format!("{{\"id\":\"{id}\",\"user\":{user}}}\n"));
    assert_eq!(running.wait_for(|out| out.matches('\n').count() == 5), String::from_iter(answers));
    running.send(records(bad));
    let (redirect, large) = ("none to another server", "larger than `max_answer`, 1KiB");
    let (html, server_error) = ("not JSON (its type is text/html)", "Server Error (2 attempts)");
    let causes = [html, redirect, redirect, large, large, "failed", "401", "403", server_error];
    assert_errors(&running.finish().ok(), &causes);
    assert_eq!(server.targets().iter().filter(|it| *it == "/403").count(), 1);
    assert!(elsewhere.targets().is_empty());
}

#[test]
fn a_silent_server_fails_the_record_at_its_timeout() {
    let server = echo();
    server.hold(true);
    let dir = job("", &[STDIN, &lookup(&server, ", timeout = '500ms', retries = 1"), PRINT]);
    dir.run(records([1])).fails(1, &["no answer within `timeout`, 500ms (2 attempts)", "stdin:1"]);
}

#[test]
fn a_restart_of_the_server_costs_no_record() {
    let mut server = echo();
    server.hold(true);
    let dir = job("", &[STDIN, &lookup(&server, ", retries = 2"), PRINT]);
    let mut running = dir.spawn(RUN);
    running.send(records(0..300));
    await_requests(&server, 100);
    server.stop();
    await_log(&mut running, "trying again");
    server.hold(false);
    server.start_again();
    assert_eq!(running.finish().ok().stdout, answered(0..300));
}

#[test]
fn a_wrong_address_or_token_ends_the_job_even_if_errors_are_read() {
    let mut server = WebServer::start(|_, _| response("401 Unauthorized", ""));
    let dir = job("", &[STDIN, &lookup(&server, ""), PRINT_ALL]);
    assert_eq!(dir.run(records(0..3)).fails(1, &["step `user`", "401", "`headers`"]).stdout, "");
    server.stop();
    dir.wasmill(&["check", "job.toml"]).ok();
    dir.run("").fails(1, &[&format!("cannot connect to http://{}", server.address)]);
}

#[test]
fn secrets_reach_the_server_and_nothing_else() {
    let server = WebServer::start(|target, head| {
        let has_all = ["key=s3cret", "x-token: s3cret", "Basic YW5uOnMzY3JldA=="];
        let is_right = has_all.iter().all(|it| head.contains(it)) && !target.contains("/2");
        response(if is_right { "200 OK" } else { "400 Bad" }, if is_right { "1" } else { head })
    });
    let step = lookup(&server, ", headers = { x-token = 's3cret' }");
    let step = step.replace("://", "://ann:s3cret@").replace("{}", "{}?key=s3cret");
    let top = "checkpoint.dir = 'state'";
    let dir = job(top, &[STDIN, &step, PRINT_ALL]);
    let mut running = started(&dir, dir.spawn(&[RUN, &["--workers", "1"]].concat()));
    running.send(records([1, 2]));
    assert!(running.wait_for(|out| out.lines().count() == 2).contains(r#"{"id":1,"user":1}"#));
    server.hold(true);
    running.send(records([3]));
    await_requests(&server, 3);
    write(&dir, top, &[STDIN, &step.replace("s3cret", "s3cret2"), PRINT_ALL]);
    let applied = dir.wasmill(&["apply", "job", "job.toml"]).ok();
    let (status, run) = (try_status(&dir).unwrap(), stop(running));
    let plan = dir.wasmill(&["plan", "job.toml"]).ok().stdout;
    assert!(plan.contains(&format!("AsyncWaitOperator(http http://{})", server.address)), "{plan}");
    let saved = checkpoints(&dir).into_iter().flat_map(|file| std::fs::read(file).unwrap());
    let saved = String::from_utf8_lossy(&Vec::from_iter(saved)).into_owned();
    let shown = format!("{applied:?} {status} {run:?} {plan} {saved}");
    assert!(saved.contains(r#"{"id":3}"#) && !shown.contains("s3cret"), "{shown}");
}
