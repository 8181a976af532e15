//! What cannot work says why, and gives no credential away.

use std::net::TcpListener;

use wasmill_tests::s3::{Prefix, SECRET_KEY};

use super::job;
use super::proxy::Proxy;
use crate::control::rig::{IN, PRINT, RUN};

const SOURCE: &str = "{ source = 'file', path = 'S3/in.txt' }";

#[test]
fn errors_name_the_place_and_the_cause() {
    let Some(s3) = Prefix::or_skip() else { return };
    s3.put("in.txt", "x\n");
    let down = Proxy::start(&s3, 0);
    for (top, source, code) in [("", SOURCE, 2), ("checkpoint.dir = 'S3/state'", IN, 1)] {
        let dir = || job(&s3, top, &[source, PRINT]);
        let with = |name, value| dir().with_env([(name, value)]);
        let elsewhere = dir();
        elsewhere.write("job.toml", elsewhere.read("job.toml").replace("//tests/", "//absent/"));
        for (dir, cause) in [
            (elsewhere, "the bucket does not exist"),
            (with("AWS_SECRET_ACCESS_KEY", "hunter2"), "access is denied"),
            (with("AWS_SESSION_TOKEN", "hunter2\n"), "AWS_SESSION_TOKEN has a line break"),
            (with("AWS_ENDPOINT_URL", "http://me:hunter2@127.0.0.1"), "AWS_ENDPOINT_URL must be"),
            (with("AWS_ACCESS_KEY_ID", ""), "half of the credentials"),
            (
                with("AWS_ACCESS_KEY_ID", "").with_env([("AWS_SECRET_ACCESS_KEY", "")]),
                "there are no AWS credentials",
            ),
            (down.serve(dir()), "cannot be reached"),
        ] {
            let said = dir.wasmill(RUN).fails(code, &["s3://", cause]).stderr;
            assert!(!said.contains("hunter2") && !said.contains(SECRET_KEY), "{said}");
            assert!(!dir.path("s3:").exists());
        }
    }
    let dir = job(&s3, "", &[&SOURCE.replace("in.txt", "in"), PRINT]);
    dir.wasmill(RUN).fails(2, &["no object matches", &s3.url("in")]);
}

#[test]
fn a_servers_text_is_not_repeated() {
    use std::io::{BufRead, BufReader, Write};
    let Some(s3) = Prefix::or_skip() else { return };
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    // As Amazon's does, it quotes the request's headers when a signature is wrong.
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let request: String = lines.take_while(|line| !line.is_empty()).collect();
            let body = format!("<Error><Code>SignatureDoesNotMatch</Code>{request}</Error>");
            let _ = write!(client, "HTTP/1.0 403 Forbidden\r\n\r\n{body}");
        }
    });
    let dir = job(&s3, "", &[&SOURCE.replace("in.txt", "in/"), PRINT]);
    let dir = dir.with_env([("AWS_ENDPOINT_URL", &*endpoint), ("AWS_SESSION_TOKEN", "hunter2")]);
    let run = dir.with_env([("WASMILL_LOG", "trace")]).wasmill(RUN);
    assert!(!run.fails(2, &["SignatureDoesNotMatch"]).stderr.contains("hunter2"));
}

#[test]
fn what_needs_a_local_file_refuses_s3() {
    let Some(s3) = Prefix::or_skip() else { return };
    let follow = SOURCE.replace(" }", ", follow = true }");
    for (top, steps, why) in [
        ("", [&*follow, PRINT], "`follow` cannot watch S3"),
        ("state.dir = 'S3/state'", [IN, PRINT], "must be a local folder"),
        ("replay.dir = 'S3/replays'", [IN, PRINT], "must be a local folder"),
        ("checkpoint.dir = 'S3/../state'", [IN, PRINT], "`..`"),
        ("checkpoint.dir = 's3://'", [IN, PRINT], "names no bucket"),
    ] {
        let dir = job(&s3, top, &steps);
        dir.wasmill(RUN).fails(2, &[why]);
        assert!(!dir.path("s3:").exists());
    }
    let submit = ["submit", "job.toml", "--flink", &s3.server.address];
    job(&s3, "", &[SOURCE, PRINT]).wasmill(&submit).fails(2, &["S3 has no equal on Flink"]);
}
