//! Checkpoints inside files that cannot be read from the middle, and the cutting of large files.

use rustix::process::Signal;
use wasmill_tests::{Scratch, wait_until};

use super::*;

const ROWS: usize = 3000;

fn write_job(scratch: &Scratch, source: &str, sink: &str) {
    let steps =
        format!("step = [{{ id = 'in', source = 'file', {source} }}, {{ id = 'out', {sink} }}]");
    scratch.job(&[], &format!("checkpoint = {{ dir = 'state', every = '5ms' }}\n{steps}"));
}

#[test]
fn a_killed_job_loses_and_repeats_nothing() {
    let rows: String = (0..ROWS).map(|n| format!("{n},\"é\n{n}\"\n")).collect();
    let objects: Vec<_> = (0..ROWS).map(|n| format!(r#"{{"n":"{n}","text":"é\n{n}"}}"#)).collect();
    let lines = objects.join("\n");
    for (name, bytes) in [
        ("in.csv", format!("Title\nn,text\n{rows}").into_bytes()),
        (
            "in.csv.gz",
            gzip(marked_utf16(&format!("# a\n# b\nn,text\n{rows}").replace("\"\n", "\"\r\n"))),
        ),
        ("in.jsonl.gz", gzip(&lines)),
        ("in.jsonl", marked_utf16(&lines)),
        ("in.ndjson", format!("\u{feff}{lines}").into()),
        ("in.json", format!("[{}]", objects.join(",")).into()),
        ("wrapped.json", format!(r#"{{"rows":[{}]}}"#, objects.join(",")).into()),
    ] {
        let source = if name == "wrapped.json" { "records = 'rows', path" } else { "path" };
        let (scratch, sink) = (Scratch::default(), "sink = 'file', path = 'out.csv'");
        scratch.write(name, bytes);
        write_job(&scratch, &format!("{source} = '{name}', rate = 100"), sink);
        let written = || scratch.path("out.csv").metadata().map_or(0, |meta| meta.len());
        for (signal, parallelism) in [(Signal::KILL, "1"), (Signal::TERM, "2"), (Signal::KILL, "3")]
        {
            let before = written();
            let mut job = scratch.spawn(&["run", "job.toml", "-p", parallelism]);
            wait_until("more is written", || written() > before + 100);
            job.signal(signal);
            job.wait();
        }
        write_job(&scratch, &format!("{source} = '{name}'"), sink);
        scratch.run("").ok().says(&["resuming"]);
        assert!(scratch.read("out.csv") == format!("\u{feff}n,text\n{rows}"), "{name}");
    }
}

#[test]
fn a_job_goes_on_once_it_is_told_what_a_row_of_totals_is() {
    let (scratch, sink) = (Scratch::default(), "sink = 'file', path = 'out.csv', bom = false");
    let rows: String = (0..200).map(|n| format!("a,{n}\n")).collect();
    scratch.write("in.csv", format!("shop,n\n{rows}Total,19900\n"));
    write_job(&scratch, "path = 'in.csv', rate = 1000", sink);
    scratch.run("").fails(1, &["`skip_totals"]);
    write_job(&scratch, "path = 'in.csv', skip_totals = true", sink);
    scratch.run("").ok().says(&["resuming"]);
    assert_eq!(scratch.read("out.csv"), format!("shop,n\n{rows}"));
}

#[test]
fn a_column_that_only_an_earlier_run_has_filled_is_no_error() {
    let scratch = Scratch::default();
    scratch.write("in.jsonl", "{\"a\":1,\"b\":2}\n".to_owned() + &"{\"a\":1}\n".repeat(ROWS));
    let sink = "sink = 'stdout', format = 'csv', columns = ['a', 'b']";
    write_job(&scratch, "path = 'in.jsonl', rate = 100", sink);
    let mut job = scratch.spawn(&["run", "job.toml"]);
    job.wait_for(|out| out.contains("1,2"));
    job.signal(Signal::TERM);
    job.wait().ok();
    write_job(&scratch, "path = 'in.jsonl'", sink);
    scratch.run("").ok().says(&["resuming"]);
}

#[test]
fn a_followed_file_that_has_grown_does_not_forget_how_its_numbers_were_read() {
    let scratch = Scratch::with_job(
        &[],
        "checkpoint = { dir = 'state', every = '5ms' }
        step = [
            { id = 'in', source = 'file', path = 'in.csv', follow = true },
            { id = 'sum', key_by = { field = 'shop' }, reduce = 'sum', field = 'n' },
            { id = 'out', sink = 'stdout' },
        ]",
    );
    scratch.write("in.csv", "shop,n\na,1.234\n");
    let mut job = scratch.spawn(&["run", "job.toml"]);
    job.wait_for(|out| out.contains("1.234"));
    job.signal(Signal::TERM);
    job.wait().ok();
    let mut file = std::fs::File::options().append(true).open(scratch.path("in.csv")).unwrap();
    std::io::Write::write_all(&mut file, b"a,\"12,50\"\n").unwrap();
    scratch.run("").fails(1, &["in.csv:3", "`decimal"]);
}

#[test]
fn a_job_goes_on_once_its_encoding_is_set() {
    let ascii: String = (0..200).map(|n| format!("{n}\n")).collect();
    for (name, top) in [("in.txt", ""), ("in.csv", "value\n")] {
        let (scratch, sink) = (Scratch::default(), "sink = 'file', path = 'out.csv', bom = false");
        scratch.write(name, [top.as_bytes(), ascii.as_bytes(), b"K\xf6ln\n"].concat());
        write_job(&scratch, &format!("path = '{name}', rate = 1000"), sink);
        scratch.run("").fails(1, &["`encoding`"]);
        write_job(&scratch, &format!("path = '{name}', encoding = 'windows-1252'"), sink);
        scratch.run("").ok().says(&["resuming"]);
        assert_eq!(scratch.read("out.csv"), format!("value\n{ascii}Köln\n"));
    }
}

#[test]
fn a_byte_order_mark_overrules_the_encoding_after_a_resume_too() {
    let (scratch, text) = (Scratch::default(), "Köln\n".repeat(ROWS));
    let (source, sink) =
        ("path = 'in.txt', encoding = 'latin1'", "sink = 'file', path = 'out.txt'");
    scratch.write("in.txt", format!("\u{feff}{text}"));
    write_job(&scratch, &format!("{source}, rate = 100"), sink);
    let mut job = scratch.spawn(&["run", "job.toml"]);
    wait_until("there is output", || !scratch.read("out.txt").is_empty());
    job.signal(Signal::TERM);
    job.wait().ok();
    write_job(&scratch, source, sink);
    scratch.run("").ok().says(&["resuming"]);
    assert!(scratch.read("out.txt") == text);
}

#[test]
fn a_large_file_is_not_cut_where_a_line_may_be_no_record() {
    const RECORDS: usize = 9000;
    let pad = "x".repeat(1000);
    for (name, bytes) in [
        ("in.csv", format!("a,b\n{}", format!("1,\"{pad}\n2, y\"\n").repeat(RECORDS)).into_bytes()),
        (
            "in.json",
            format!("[\n{}]", format!("{{\"a\":\n\"{pad}\"\n}},\n").repeat(RECORDS)).into(),
        ),
        ("in.txt", marked_utf16(&format!("{}\n", &pad[..500]).repeat(RECORDS))),
        ("in.log", format!("{pad}\r").repeat(RECORDS).into()),
    ] {
        let count = "id = 'n', key_by = { constant = 'all' }, reduce = 'count', window = { tumbling = '9000d' }";
        let job = format!(
            "step = [{{ source = 'file', path = '{name}' }}, {{ {count} }}, {{ sink = 'stdout' }}]"
        );
        let scratch = Scratch::with_job(&[], &job);
        assert!(bytes.len() > 8 << 20);
        scratch.write(name, bytes);
        assert_eq!(
            scratch.wasmill(&["run", "job.toml", "-p", "2"]).ok().stdout,
            format!("all\t{RECORDS}\n")
        );
    }
}
