//! Output across kills, in one file and in many.

use rustix::process::Signal;
use wasmill_tests::wait_until;

use super::*;

const ROWS: usize = 20_000;

fn write_job(scratch: &Scratch, source: &str, sink: &str) {
    let steps = format!(
        "{{ id = 'in', source = 'file', path = 'in.jsonl', {source} }}, {{ id = 'out', sink = 'file', {sink} }},
        {{ id = 'seen', input = 'in', sink = 'file', path = 'seen.jsonl' }}"
    );
    scratch.job(&[], &format!("checkpoint = {{ dir = 'state', every = '5ms' }}\nstep = [{steps}]"));
}

/// Its last row makes `x` a fraction, and brings another member.
fn killed_often(sink: &str) -> Option<Scratch> {
    let scratch = made_by("")?;
    let rows =
        (1..ROWS).map(|n| format!("{{\"n\":{n},\"x\":1,\"y\":{}}}\n", 0.5 + (n % 3) as f64 / 4.0));
    scratch.write("in.jsonl", rows.collect::<String>() + r#"{"n":0,"x":1.5,"new":"z"}"#);
    write_job(&scratch, "rate = 200", sink);
    let seen = || scratch.path("seen.jsonl").metadata().map_or(0, |meta| meta.len());
    for round in 0..std::env::var("WASMILL_KILLS").map_or(4, |it| it.parse().unwrap()) {
        let before = seen();
        let mut job = scratch.spawn(&["run", "job.toml", "-p", &(round % 3 + 1).to_string()]);
        wait_until("more is committed", || seen() > before + 200);
        job.signal(if round == 1 { Signal::TERM } else { Signal::KILL });
        job.wait();
    }
    Some(scratch)
}

fn assert_complete(scratch: &Scratch, files: &str) {
    let query =
        format!("SELECT count(*), count(DISTINCT n), sum(x)::DOUBLE, max(new) FROM {files}");
    let found = python(scratch, &format!("\n print(*sql(\"{query}\").fetchall()[0])"));
    assert_eq!(found.trim(), format!("{ROWS} {ROWS} {ROWS}.5 z"));
}

#[test]
fn one_file_has_each_row_once_after_kills() {
    let sink = "path = 'o.parquet'";
    let Some(scratch) = killed_often(sink) else { return };
    let so_far = read(&scratch, "o.parquet").ok().json();
    assert!(!so_far.is_empty() && so_far.iter().zip(1..).all(|(row, n)| row["n"] == n));
    write_job(&scratch, "", &format!("{sink}, types = {{ x = 'DOUBLE' }}"));
    scratch.run("").says(&["another `schema` or other `types`"]);
    write_job(&scratch, "", sink);
    scratch.run("").ok().says(&["resuming"]);
    assert_complete(&scratch, "'o.parquet'");
}

#[test]
fn rolled_files_have_each_row_once_after_kills_and_keep_their_types() {
    let sink = "path = 'out/part-{n}.parquet', roll = { size = '64KiB' }";
    let Some(scratch) = killed_often(sink) else { return };
    write_job(&scratch, "", sink);
    scratch.run("").fails(1, &["`x` has 1.5, and its column is BIGINT in earlier files"]);
    write_job(&scratch, "", &format!("{sink}, types = {{ x = 'DOUBLE' }}"));
    let job = scratch.run("").ok().says(&["`x` is now DOUBLE, and BIGINT in earlier files"]);
    assert!(!job.stderr.contains("`y`"), "{job:?}");
    assert_complete(&scratch, "read_parquet('out/*', union_by_name = true)");
    assert_eq!(read(&scratch, "out").ok().lines().len(), ROWS);
}

#[test]
fn a_record_that_would_change_an_earlier_files_type_fails_alone() {
    let Some(scratch) = made_by("") else { return };
    let steps = "{ source = 'stdin', format = 'jsonl' },
        { id = 'o', sink = 'file', path = 'out/{n}.parquet', roll = { size = 1 } },
        { input = 'o.errors', select = 'error' }, { sink = 'stdout' }";
    scratch.job(&[], &format!("step = [{steps}]"));
    let mut job = scratch.spawn(&["run", "job.toml", "-p", "1"]);
    job.send("{\"n\":1,\"x\":0.5,\"o\":{\"a\":[1]},\"s\":\"a\",\"e\":{}}\n");
    wasmill_tests::wait_until("a file appears", || scratch.path("out/00000000.parquet").exists());
    let rest = [
        r#"{"n":1.5}"#,
        r#"{"o":{"a":[0.5]}}"#,
        r#"{"x":1e300}"#,
        r#"{"s":1}"#,
        r#"{"n":2.0,"x":0.30000000000000004,"o":{"a":[]},"s":"","e":{"k":1}}"#,
    ];
    job.send(rest.join("\n"));
    let errors: Vec<_> = job.finish().ok().lines().into_iter().map(String::from).collect();
    assert_errors(&errors, &["`n` has 1.5", "`o.a` has 0.5", "`x` has 1e300", "`s` has 1"]);
    assert_eq!(
        columns_of(&scratch, "out/*.parquet"),
        [
            "n | BIGINT | 1 | 2",
            "x | DECIMAL(38,18) | 0.500000000000000000 | 0.300000000000000040",
            "o | STRUCT(a BIGINT[]) | {'a': [1]} | {'a': []}",
            "s | VARCHAR | a | ",
            r#"e | JSON | {} | {"k":1}"#,
        ]
    );
}

#[test]
fn means_and_quotients_that_begin_whole_take_fractions_later() {
    let Some(scratch) = made_by("") else { return };
    let steps = "{ source = 'stdin', format = 'jsonl' },
        { id = 's', aggregate = { n = 'count(*)', mean = 'round(avg(x), 1)' } },
        { select = '*, 1 / n AS share' },
        { sink = 'file', path = 'out/{n}.parquet', roll = { size = 1 }, envelope = false }";
    scratch.job(&[], &format!("step = [{steps}]"));
    let mut job = scratch.spawn(&["run", "job.toml", "-p", "1"]);
    job.send("{\"x\":1}\n");
    wasmill_tests::wait_until("a file appears", || scratch.path("out/00000000.parquet").exists());
    job.send("{\"x\":2}\n");
    job.finish().ok();
    assert_eq!(
        columns_of(&scratch, "out/*.parquet"),
        ["n | BIGINT | 1 | 2", "mean | DOUBLE | 1.0 | 1.5", "share | DOUBLE | 1.0 | 0.5"]
    );
}
