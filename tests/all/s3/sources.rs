//! Objects as a job's input.

use std::process::Command;

use wasmill_tests::s3::Prefix;
use wasmill_tests::{Running, Scratch, wait_until};

use super::proxy::Proxy;
use super::{job, machine};
use crate::checkpoints::rig::{FRESH, RUN, sorted, stop};
use crate::control::rig::PRINT;

const OUT: &str = "{ id = 'out', sink = 'file', path = 'out.txt' }";

fn reading(s3: &Prefix, key: &str, more: &str) -> Scratch {
    job(s3, "", &[&format!("{{ source = 'file', path = 'S3/{key}'{more} }}"), PRINT])
}

/// `count` lines of 1,000 bytes, in order.
pub fn wide_lines(count: usize) -> String {
    (0..count).map(|n| format!("{n:0999}\n")).collect()
}

#[test]
fn a_path_is_an_object_a_prefix_or_a_glob() {
    let Some(s3) = Prefix::or_skip() else { return };
    let odd = "in/day=1/a b%20c+é#&.txt";
    for (key, text) in
        [("in/a.txt", "a"), ("in/b.log", "b"), (odd, "odd"), ("in/.c", "hidden"), ("inn/d", "d")]
    {
        s3.put(key, text);
    }
    s3.put("in/_SUCCESS", "");
    for (key, expected) in [
        ("in/a.txt", &["a"][..]),
        (odd, &["odd"]),
        ("in", &["a", "b", "odd"]),
        ("in/day=1/", &["odd"]),
        ("in/*.txt", &["a"]),
        ("**/*.txt", &["a", "odd"]),
        ("in/_SUCCESS", &[]),
    ] {
        assert_eq!(reading(&s3, key, "").wasmill(RUN).ok().sorted(), expected, "{key}");
    }
}

#[test]
fn a_listing_goes_on_past_its_first_page() {
    let Some(s3) = Prefix::or_skip() else { return };
    (0..1000).for_each(|n| s3.put(&format!("in/a{n}"), ""));
    s3.put("in/z", "last");
    assert_eq!(reading(&s3, "in", "").wasmill(RUN).ok().lines(), ["last"]);
}

#[test]
fn endings_give_the_format_and_compressed_objects_are_read() {
    let Some(s3) = Prefix::or_skip() else { return };
    let dir = machine(&s3);
    dir.write("b.csv", "city;n\nOslo;2\n");
    assert!(Command::new("gzip").arg(dir.path("b.csv")).status().unwrap().success());
    s3.put("in/a.csv", "city,n\nRome,1\n");
    s3.put("in/b.csv.gz", std::fs::read(dir.path("b.csv.gz")).unwrap());
    let rows = reading(&s3, "in/", ", parallelism = 1").wasmill(RUN).ok().json();
    assert_eq!(Vec::from_iter(rows.iter().map(|row| &row["city"])), ["Rome", "Oslo"]);
}

#[test]
fn parquet_is_read_in_ranges() {
    let Some(s3) = Prefix::or_skip() else { return };
    let code = "
        rows = 'select range as n, repeat(md5(range::text), 30) as pad from range(3000)'
        pq.write_table(sql(rows).to_arrow_table(), 'a.parquet', row_group_size=1000, compression='none')";
    let Some(made) = crate::parquet::made_by(code) else { return };
    s3.put("in/year=2026/a.parquet", std::fs::read(made.path("a.parquet")).unwrap());
    s3.put("in/_metadata", "no rows");
    let steps = [
        "{ source = 'file', path = 'S3/in' }",
        "{ select = 'n + year AS total' }",
        "{ sink = 'stdout', envelope = false }",
    ];
    let proxy = Proxy::start(&s3, 500_000);
    let rows = proxy.serve(job(&s3, "", &steps)).wasmill(RUN).ok().json();
    let sum: u64 = rows.iter().map(|row| row["total"].as_u64().unwrap()).sum();
    assert_eq!(sum, (2026..5026).sum::<u64>());
    assert!(proxy.connections() < 4, "it fetched the 3 MB of a column that it does not need");
}

#[test]
fn a_job_does_not_read_its_own_output_or_checkpoints() {
    let Some(s3) = Prefix::or_skip() else { return };
    s3.put("in.txt", "x\n");
    let sink = "{ sink = 'file', path = 'S3/out/{n}.txt', mode = 'append' }";
    let dir = job(&s3, "checkpoint.dir = 'S3/state'", &["{ source = 'file', path = 'S3/' }", sink]);
    for _ in 0..2 {
        dir.wasmill(FRESH).ok();
    }
    let written = s3.keys("out").into_iter().flat_map(|key| s3.get(&key).unwrap());
    assert_eq!(Vec::from_iter(written), b"x\nx\n");
}

#[test]
fn subtasks_share_an_object_whose_downloads_keep_breaking() {
    let Some(s3) = Prefix::or_skip() else { return };
    let (text, proxy) = (wide_lines(9000), Proxy::start(&s3, 300_000));
    s3.put("in.txt", &text);
    let run = proxy.serve(reading(&s3, "in.txt", ", parallelism = 2")).wasmill(RUN).ok();
    assert!(run.sorted() == sorted(&text) && run.stdout != text, "{}", run.lines().len());
    assert!(proxy.connections() >= 30);
}

#[test]
fn a_bad_record_is_named_by_its_object_and_line() {
    let Some(s3) = Prefix::or_skip() else { return };
    s3.put("in.jsonl", "{}\n{}\n{oops\n");
    reading(&s3, "in.jsonl", "").wasmill(RUN).fails(1, &[&s3.url("in.jsonl"), "3"]);
}

#[test]
fn a_resume_goes_on_inside_an_object_unless_that_has_changed() {
    let Some(s3) = Prefix::or_skip() else { return };
    let text = wide_lines(5000);
    s3.put("in.txt", &text);
    let source = "{ source = 'file', path = 'S3/in.txt', rate = 10.0 }";
    let dir = job(&s3, "checkpoint = { dir = 'state', every = '10ms' }", &[source, OUT]);
    let running = dir.spawn(RUN);
    wait_until("there is output", || !dir.read("out.txt").is_empty());
    stop(running);
    dir.write("job.toml", dir.read("job.toml").replace("10.0", "1e9"));

    s3.put("in.txt", text.replace("4999", "9999"));
    dir.wasmill(RUN).fails(1, &["in.txt has changed since the checkpoint"]);
    s3.put("in.txt", &text);
    dir.wasmill(RUN).ok().says(&["resuming"]);
    assert!(dir.read("out.txt") == text);
}

#[test]
fn an_object_that_changes_while_it_is_read_fails_the_job() {
    let Some(s3) = Prefix::or_skip() else { return };
    // The second is not asked for until the first has gone through the pipe.
    s3.put("in/a", wide_lines(5000));
    s3.put("in/b", "old\n");
    let (mut output, pipe) = std::io::pipe().unwrap();
    let dir = reading(&s3, "in", ", parallelism = 1");
    let running = Running::spawn_into(dir.command(RUN), pipe);
    std::io::Read::read_exact(&mut output, &mut [0]).unwrap();
    s3.put("in/b", "new\n");
    assert!(!std::io::read_to_string(output).unwrap().contains("new"));
    running.wait().fails(1, &[&s3.url("in/b"), "rewritten"]);
}

#[test]
fn a_job_on_s3_is_tested_without_a_request() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let endpoint = format!("http://{}", server.local_addr().unwrap());
    let dir = Scratch::with_job(
        &[],
        "checkpoint.dir = 's3://shop/state'
        step = [
            { source = 'file', path = 's3://shop/in/*.jsonl' },
            { filter = 'n > 1' },
            { sink = 'file', path = 's3://shop/out/{n}.jsonl' },
        ]",
    );
    let script = "[{ send = { value = { n = 2 } } }, { expect = [{ value = { n = 2 } }] }]";
    dir.write("a.test.toml", format!("job = 'job.toml'\n[[case]]\nname = 'a'\nscript = {script}"));
    let dir = dir.with_env([
        ("AWS_ENDPOINT_URL", &*endpoint),
        ("AWS_ACCESS_KEY_ID", "key"),
        ("AWS_SECRET_ACCESS_KEY", "secret"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
    ]);
    dir.wasmill(&["test"]).ok();
    assert!(server.accept().is_err());
}
