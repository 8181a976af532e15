//! What all formats share: encodings, line ends, compression, names and limits.

use std::io::Write;
use std::net::TcpListener;

use wasmill_tests::Scratch;

use super::*;

/// Each format, an ending for it, a clean file, and its records.
const CLEAN: [(&str, &str, &str, [&str; 2]); 3] = [
    ("text", "txt", "Köln\nBern\n", ["Köln", "Bern"]),
    (
        "jsonl",
        "ndjson",
        "{\"a\":\"Köln\"}\n{\"a\":\"Bern\"}\n",
        [r#"{"a":"Köln"}"#, r#"{"a":"Bern"}"#],
    ),
    ("csv", "csv", "a,b\nKöln,1\nBern,2\n", [r#"{"a":"Köln","b":"1"}"#, r#"{"a":"Bern","b":"2"}"#]),
];

fn latin1(text: &str) -> Vec<u8> {
    text.chars().map(|c| c as u8).collect()
}

/// Ways to save `text`, each with the source's keys that it needs.
fn forms(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    let (first, second) = text.as_bytes().split_at(5);
    vec![
        ("", text.into()),
        ("", format!("\u{feff}{text}").into()),
        ("", text.replace('\n', "\r\n").into()),
        ("", text.replace('\n', "\r").into()),
        ("", text.trim_end().into()),
        ("", marked_utf16(&text.replace('\n', "\r\n"))),
        ("", utf16(&format!("\u{feff}{text}"), u16::to_be_bytes)),
        ("", gzip(text)),
        ("", [gzip(first), gzip(second), vec![0; 9]].concat()),
        ("", gzip(marked_utf16(text))),
        ("encoding = 'UTF-16LE'", utf16(text, u16::to_le_bytes)),
        ("encoding = 'windows-1252'", latin1(text)),
        ("encoding = 'latin-1'", format!("\u{feff}{text}").into()),
    ]
}

#[test]
fn every_way_to_save_a_file_gives_the_clean_files_records() {
    for (_, ending, text, records) in CLEAN {
        for (keys, bytes) in forms(text) {
            let run = read(&format!("in.{ending}"), keys, &bytes).ok();
            assert_eq!(
                (run.lines(), &*run.stderr),
                (records.to_vec(), ""),
                "{}",
                bytes.escape_ascii()
            );
        }
        let name = format!("März 2026/Umsätze (2).{}.GZ", ending.to_uppercase());
        assert_eq!(read(&name, "", gzip(text)).ok().lines(), records);
        for empty in [vec![], "\u{feff}".into(), marked_utf16(""), gzip("")] {
            assert_eq!(read(&format!("in.{ending}"), "", empty).ok().stdout, "");
        }
    }
}

#[test]
fn standard_input_and_sockets_are_read_as_files_are() {
    for (format, _, text, records) in CLEAN {
        let bytes = gzip(marked_utf16(text));
        let stdin = Scratch::with_job(
            &[],
            &printing(&format!("source = 'stdin', format = '{format}'"), ""),
        );
        assert_eq!(stdin.run(&bytes).ok().lines(), records);

        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let source = format!(
            "source = 'socket', address = '{}', format = '{format}'",
            server.local_addr().unwrap()
        );
        let scratch = Scratch::with_job(&[], &printing(&source, ""));
        let job = scratch.spawn(&["run", "job.toml"]);
        let mut peer = server.accept().unwrap().0;
        peer.set_nodelay(true).unwrap();
        bytes.chunks(1).for_each(|byte| peer.write_all(byte).unwrap());
        drop(peer);
        assert_eq!(job.finish().ok().lines(), records);
    }
}

#[test]
fn a_record_of_an_open_stream_does_not_wait_for_the_next() {
    for (format, input, record) in [
        ("text", "a\n", "a"),
        ("jsonl", "[1]\n", "[1]"),
        ("jsonl", "[{\"a\":1}", r#"{"a":1}"#),
        ("csv", "a\nx\n", r#"{"a":"x"}"#),
        ("csv", "a,b,c\n,,5\n", r#"{"a":"","b":"","c":"5"}"#),
        ("csv", "a,b\nError: x,\n", r#"{"a":"Error: x","b":""}"#),
        ("csv", "Sales\n\na;b\r\n1;2\r", r#"{"a":"1","b":"2"}"#),
    ] {
        let scratch = Scratch::with_job(
            &[],
            &printing(&format!("source = 'stdin', format = '{format}'"), ""),
        );
        let mut job = scratch.spawn(&["run", "job.toml"]);
        job.send(input);
        assert_eq!(job.wait_for(|out| out.ends_with('\n')).trim_end(), record);
    }
}

#[test]
fn bytes_in_another_encoding_name_the_file_the_line_and_the_setting() {
    for (format, ending, text, _) in CLEAN {
        let place = format!("in.{ending}:{}", if format == "csv" { 2 } else { 1 });
        read(&format!("in.{ending}"), "", latin1(text))
            .fails(1, &[&place, "not UTF-8", "`encoding`"]);
    }
    read("in.csv", "", latin1("Größe,b\nx,1\n"))
        .fails(1, &["in.csv", "line 1 is not UTF-8", "`encoding`"]);
    let half_a_pair =
        [marked_utf16("a\n"), vec![0, 0xd8], utf16("\nb\n", u16::to_le_bytes)].concat();
    let (records, failures) = sift("in.txt", "", half_a_pair);
    assert_eq!(records, ["a", "b"]);
    assert_failures(&failures, &[(2, "not UTF-16LE")]);
}

#[test]
fn a_lone_cr_is_text_where_lines_end_in_lf() {
    assert_eq!(read("in.log", "", "10%\r99%\ndone\n").ok().lines(), ["10%\\r99%", "done"]);
}

#[test]
fn each_compression_is_read_with_all_its_members() {
    let rows: String = (0..30_000).map(|n| format!("{n}\n")).collect();
    let (first, second) = rows.split_at(100_001);
    for (program, ending) in COMPRESSORS {
        let members = ["n\n", "", first, second].map(|text| compress(program, text));
        let run = read(&format!("in.csv.{ending}"), "", members.concat()).ok();
        let expected = (0..30_000).map(|n| format!(r#"{{"n":"{n}"}}"#));
        assert!(run.lines().into_iter().eq(expected), "{program}");
    }
    assert_eq!(read("in.txt", "", "BZh9 is text\n").ok().lines(), ["BZh9 is text"]);
}

#[test]
fn broken_compression_fails_the_job_and_gives_no_half_record() {
    let text: String = (100_000..120_000).map(|n| format!("{n}\n")).collect();
    for (program, _) in COMPRESSORS {
        let whole = compress(program, &text);
        let mut flipped = whole.clone();
        flipped[whole.len() - 3] ^= 1;
        for (bytes, why) in [
            (whole[..whole.len() / 2].to_vec(), "cut short"),
            (whole[..whole.len() - 1].to_vec(), "cut short"),
            (flipped, "damaged"),
            ([&whole[..], b"some more text\n"].concat(), "damaged"),
        ] {
            let run = read("in.1", "", bytes).fails(1, &["in.1", program, why]);
            assert!(text.starts_with(&run.stdout));
        }
    }
}

#[test]
fn a_row_past_max_record_fails_alone() {
    let long = "x".repeat(300_000);
    for (name, text, line) in [
        ("in.txt", format!("1\n{long}\n2\n"), 2),
        ("in.jsonl", format!("1\n\"{long}\"\n2\n"), 2),
        ("in.json", format!("[\n1,\n[\"{long}\",\n7],\n2]"), 3),
        // No line inside the long cell may pass for a row.
        ("in.csv", format!("n\n1\n\"{long}\n7\n{long}\"\n2\n"), 3),
    ] {
        let (records, failures) = sift(name, "", text);
        assert_eq!(records.concat().replace(|c: char| !c.is_numeric(), ""), "12", "{name}");
        assert_failures(&failures, &[(line, "`max_record`")]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn an_endless_row_is_refused_at_once_and_not_held() {
    for (format, start) in [("text", ""), ("jsonl", "[{\"a\":\""), ("csv", "a,b\n1,2\n3,\"")] {
        let source = format!("id = 'in', source = 'stdin', format = '{format}'");
        let steps = format!("step = [{{ {source} }}, {{ input = 'in.errors', sink = 'stdout' }}]");
        let scratch = Scratch::with_job(&[], &format!("max_record = '1KiB'\n{steps}"));
        let mut job = scratch.spawn(&["run", "job.toml"]);
        let peak_kib = |id: u32| -> usize {
            let status = std::fs::read_to_string(format!("/proc/{id}/status")).unwrap();
            let line = status.lines().find(|line| line.starts_with("VmHWM")).unwrap();
            line.split_whitespace().nth(1).unwrap().parse().unwrap()
        };
        job.send(start.to_owned() + &"x".repeat(1 << 20));
        job.wait_for(|errors| errors.contains("`max_record`"));
        let before = peak_kib(job.id());
        job.send("x".repeat(24 << 20));
        // The peak can fall: Linux gives the present size if that is above the peak it last noted.
        let after = peak_kib(job.id());
        assert!(after < before + (8 << 10), "{format}: from {before} KiB to {after} KiB");
    }
}

#[test]
fn a_job_file_may_be_saved_in_the_same_ways() {
    let job = "# Köln\n[[step]]\nsource = '''\nstdin'''\n[[step]]\nsink = 'stdout'\n";
    let scratch = Scratch::default();
    for bytes in [
        marked_utf16(&job.replace('\n', "\r\n")),
        format!("\u{feff}{job}").replace('\n', "\r").into(),
    ] {
        scratch.write("job.toml", bytes);
        assert_eq!(scratch.run("a\n").ok().stdout, "a\n");
    }
    scratch.write("job.toml", marked_utf16(&job.replace("stdout", "stdot")));
    scratch.run("").fails(2, &["job.toml:6", "`stdout`"]);
    scratch.write("job.toml", utf16(job, u16::to_le_bytes));
    scratch.run("").fails(2, &["job.toml:1", "save the file as UTF-8"]);
}

#[test]
fn wrong_settings_are_refused_before_the_job_starts() {
    for (name, keys, words) in [
        ("in.csv", "encoding = 'ansi'", "windows-1252"),
        ("in.csv", "delimiter = ';;'", "one character"),
        ("in.csv", "delimiter = '\"'", "no quote"),
        ("in.csv", "decimal = ';'", "`decimal` must be"),
        ("in.csv", "header = false", "`columns` must name"),
        ("in.csv", "columns = ['a', 'a']", "none twice"),
        ("in.txt", "delimiter = ';'", "set `format = \"csv\"`"),
    ] {
        read(name, keys, "a\n").fails(2, &["job.toml:1", words]);
    }
}
