//! Files, standard streams and their formats.

use std::io::{BufRead, BufReader};

use serde_json::json;
use wasmill_tests::{Running, Scratch};

use super::{count_words, random_text, sum_counts};

fn copy(source: &str, sink: &str) -> Scratch {
    Scratch::with_job(&[], &format!("step = [{{ id = \"in\", {source} }}, {{ {sink} }}]"))
}

const STDOUT: &str = r#"sink = "stdout""#;

#[test]
fn a_big_file_is_split_and_every_line_read_once() {
    let toml = r#"step = [
        { source = "file", path = "big.txt" },
        { flat_map = "wordcount.split" },
        { id = "count", reduce = "sum", window = { tumbling = "1000d" } },
        { sink = "stdout" },
    ]"#;
    let scratch = Scratch::with_job(&["wordcount"], toml);
    // Lines of 16 bytes put a line's start on every cut. The long one spans a whole split.
    let regular: String = (0..1 << 20).map(|line| format!("{:015}\n", line % 1000)).collect();
    let ragged = random_text(4, 5000).repeat(10)
        + &"x".repeat(9 << 20)
        + "\n"
        + &random_text(5, 5000).repeat(10)
        + "end";
    for text in [regular, ragged] {
        scratch.write("big.txt", &text);
        let expected = count_words(&text);
        for parallelism in ["2", "7"] {
            let run = scratch.wasmill(&["run", "job.toml", "-p", parallelism]).ok();
            assert!(sum_counts(&run.stdout) == expected);
        }
    }
}

#[test]
fn an_error_in_a_later_split_has_its_line_in_the_whole_file() {
    let scratch =
        copy(r#"source = "file", path = "big.txt""#, r#"input = "in.errors", sink = "stdout""#);
    let mut bytes = "fifteen letters\n".repeat(1 << 20).into_bytes();
    let bad_lines = [1, 524_289, 1_000_000];
    bad_lines.iter().for_each(|line| bytes[(line - 1) * 16] = 0xff);
    scratch.write("big.txt", bytes);
    let errors = scratch.wasmill(&["run", "job.toml", "-p", "4"]).ok().json();
    let mut lines: Vec<_> =
        errors.iter().map(|error| error["position"]["line"].as_u64().unwrap() as usize).collect();
    lines.sort_unstable();
    assert_eq!(lines, bad_lines);
}

#[test]
fn folders_and_globs_leave_out_hidden_files_and_the_jobs_own_output() {
    for (path, expected) in [
        ("in [1]", "a\nb\nc\n"),
        ("*/*.txt", "a\n"),
        ("**/*.log", "b\nc\n"),
        ("in*/**", "a\nb\nc\n"),
    ] {
        let scratch = copy(
            &format!(r#"source = "file", path = "{path}""#),
            r#"sink = "file", path = "in [1]/out.txt", mode = "overwrite""#,
        );
        for (name, text) in [
            ("a.txt", "a"),
            ("b.log", "b\n"),
            ("empty.txt", ""),
            ("sub/é.log", "c\n"),
            (".a.txt", "hidden\n"),
            ("out.txt", "old\n"),
        ] {
            scratch.write(&format!("in [1]/{name}"), text);
        }
        scratch.run("").ok();
        assert_eq!(scratch.read("in [1]/out.txt"), expected, "{path}");
    }
}

#[test]
fn paths_are_relative_to_the_job_file_and_read_the_environment() {
    let scratch = Scratch::default();
    scratch.write("jobs/job.toml", "\u{feff}[[step]]\r\nsource = \"file\"\r\npath = \"${NAME}.txt\"\r\n[[step]]\r\nsink = \"file\"\r\npath = \"out/o.txt\"\r\n");
    scratch.write("jobs/in.txt", "\u{feff}one\r\n\r\ntwo");
    let mut command = scratch.command(&["run", "jobs/job.toml"]);
    command.env("NAME", "in");
    Running::spawn(command).finish().ok();
    assert_eq!(scratch.read("jobs/out/o.txt"), "one\n\ntwo\n");
}

#[test]
fn a_file_sink_keeps_to_its_mode() {
    for (mode, expected) in [("create", "old"), ("overwrite", "new\n"), ("append", "old\nnew\n")] {
        let scratch = copy(
            r#"source = "stdin""#,
            &format!(r#"sink = "file", path = "out.txt", mode = "{mode}""#),
        );
        scratch.write("out.txt", "old");
        let run = scratch.run("new\n");
        if mode == "create" {
            run.fails(1, &["out.txt exists already", "overwrite"])
        } else {
            run.ok()
        };
        assert_eq!(scratch.read("out.txt"), expected);
    }
}

#[test]
fn a_job_that_cannot_connect_leaves_its_output_alone() {
    // The port stays this test's own, and nothing listens on it.
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let client = std::net::TcpStream::connect(server.local_addr().unwrap()).unwrap();
    let address = client.local_addr().unwrap().to_string();
    let scratch = copy(
        &format!(r#"source = "socket", address = "{address}""#),
        r#"sink = "file", path = "out.txt", mode = "overwrite""#,
    );
    scratch.write("out.txt", "kept");
    let run = scratch.run("").fails(1, &["cannot connect to", &address, "refused"]);
    assert_eq!((run.stderr.lines().count(), &*scratch.read("out.txt")), (1, "kept"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_fails_the_job_with_one_message() {
    let run = copy(r#"source = "stdin""#, r#"sink = "file", path = "/dev/full""#).run("line\n");
    assert_eq!(
        run.fails(1, &["cannot write /dev/full", "No space left"]).stderr.lines().count(),
        1
    );

    let scratch = copy(r#"source = "stdin""#, STDOUT);
    let mut job = Running::spawn_into(
        scratch.command(&["run", "job.toml"]),
        std::fs::File::create("/dev/full").unwrap(),
    );
    job.send("line\n");
    job.wait().fails(1, &["standard output", "No space left"]);
}

#[test]
fn a_closed_pipe_ends_the_job_quietly_while_its_input_is_open() {
    let scratch = copy(r#"source = "stdin""#, STDOUT);
    let (reader, writer) = std::io::pipe().unwrap();
    let mut job = Running::spawn_into(scratch.command(&["run", "job.toml"]), writer);
    job.send("first\n");
    assert_eq!(BufReader::new(reader).lines().next().unwrap().unwrap(), "first");
    wasmill_tests::wait_until("the job notices", || {
        job.send("more\n");
        job.has_ended()
    });
    assert_eq!(job.wait().ok().stderr, "");
}

#[test]
fn jsonl_output_has_typed_values_and_the_window() {
    let job = |step: &str, sink: &str| {
        let toml = format!(
            r#"step = [{{ source = "stdin" }}, {step} {{ sink = "stdout", format = "jsonl", {sink} }}]"#
        );
        Scratch::with_job(&["wordcount", "shapes"], &toml)
    };
    assert_eq!(
        job("", "envelope = true").run("say \"hi\"\n").ok().json(),
        [json!({ "value": "say \"hi\"" })]
    );
    let floats = job(r#"{ flat_map = "shapes.to_float" },"#, "envelope = false");
    assert_eq!(floats.run("1.5\nNaN\n").ok().lines(), ["1.5", "null"]);
    let bytes = job(r#"{ flat_map = "shapes.unescape" },"#, "envelope = true");
    assert_eq!(
        bytes.run("a\n?\n").ok().json(),
        [json!({ "value": "a" }), json!({ "value_base64": "/w==" })]
    );

    let steps = r#"{ flat_map = "wordcount.split" }, { id = "c", reduce = "sum", window = { tumbling = "1000d" } },"#;
    let [row] = &job(steps, "envelope = true").run("a a\n").ok().json()[..] else {
        panic!("one window")
    };
    let end = row["window_end"].as_i64().unwrap();
    let expected = json!({ "key": "a", "value": 2, "time": end - 1, "window_start": end - 86_400_000_000, "window_end": end });
    assert_eq!(*row, expected);
}

#[test]
fn in_text_output_one_record_is_one_line() {
    let toml =
        r#"step = [{ source = "stdin" }, { flat_map = "shapes.unescape" }, { sink = "stdout" }]"#;
    assert_eq!(Scratch::with_job(&["shapes"], toml).run("one\\ntwo\n").ok().stdout, "one\\ntwo\n");
}

#[test]
fn jsonl_input_skips_blank_lines_and_names_a_bad_one() {
    let scratch =
        copy(r#"source = "file", path = "in.JSONL""#, r#"sink = "stdout", format = "jsonl""#);
    scratch.write("in.JSONL", " {\"a\": 1.50} \n\n[2]\n{\"a\":\n");
    let run = scratch.run("").fails(1, &["is not JSON", "in.JSONL:4", "input = \"in.errors\""]);
    assert_eq!(run.lines(), [r#"{"value":{"a": 1.50}}"#, r#"{"value":[2]}"#]);
}

#[test]
fn a_closed_pipe_that_cuts_a_file_sink_short_is_a_failure() {
    let scratch =
        copy(r#"source = "stdin""#, r#"sink = "stdout" }, { sink = "file", path = "all.txt""#);
    let mut job =
        Running::spawn_into(scratch.command(&["run", "job.toml"]), std::io::pipe().unwrap().1);
    wasmill_tests::wait_until("the job notices", || {
        job.send("line\n");
        job.has_ended()
    });
    job.wait().fails(1, &["`file-sink` is incomplete"]);
}

#[test]
fn files_that_lines_of_utf8_would_misread_are_refused() {
    let job = |path: &str| {
        copy(
            &format!(r#"source = "file", path = "{path}""#),
            r#"input = ["in", "in.errors"], sink = "stdout""#,
        )
    };
    let files: [(&str, &[u8], i32, &str); 6] = [
        ("a.txt", b"a\0\n\0b\0\n\0", 1, "cannot read a.txt: it is UTF-16"),
        ("a.txt", b"\0a\0\n\0b\0\n", 1, "`encoding = \"utf-16be\"`"),
        ("a.txt", b"\xff\xfe\0\0a\0\0\0", 1, "UTF-32"),
        ("a.lz4", b"\x04\x22\x4d\x18\nb\n", 1, "not by gzip, xz, zstd or bzip2"),
        ("a.csv", b"PK\x03\x04\nb\n", 1, "save it as CSV"),
        ("in/a.jsonl", b"1\n", 2, "in/README and in/a.jsonl seem to differ"),
    ];
    for (name, bytes, code, message) in files {
        let scratch = job(name.split('/').next().unwrap());
        scratch.write(name, bytes);
        scratch.write("in/README", "about these files\n");
        assert_eq!(scratch.run("").fails(code, &[message]).stdout, "");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn odd_names_and_links_neither_lose_a_file_nor_read_it_twice() {
    use std::os::unix::ffi::OsStrExt;
    for (path, expected) in [("in", "1\nodd\n"), ("in/*/*.txt", "1\n"), ("in/.*", "hidden\n")] {
        let scratch = copy(&format!(r#"source = "file", path = "{path}""#), STDOUT);
        scratch.write("in/v1/a.txt", "1\n");
        scratch.write("in/.b", "hidden\n");
        std::fs::write(scratch.path("in").join(std::ffi::OsStr::from_bytes(b"z\xff")), "odd\n")
            .unwrap();
        std::os::unix::fs::symlink("v1", scratch.path("in/latest")).unwrap();
        assert_eq!(scratch.run("").ok().stdout, expected, "{path}");
    }
}

#[test]
fn a_link_to_nothing_is_skipped_in_a_folder_and_refused_by_name() {
    for path in ["in", "in/*.txt", "in/gone.txt"] {
        let scratch = copy(&format!(r#"source = "file", path = "{path}""#), STDOUT);
        scratch.write("in/a.txt", "a\n");
        std::os::unix::fs::symlink("nowhere", scratch.path("in/gone.txt")).unwrap();
        let run = scratch.run("").says(&["in/gone.txt", "a link to nothing"]);
        let expected = if path == "in/gone.txt" { (Some(2), "") } else { (Some(0), "a\n") };
        assert_eq!((run.code, &*run.stdout), expected, "{path}");
    }
}

#[test]
fn a_sink_does_not_write_the_jobs_own_files() {
    for (path, what) in
        [("./job.toml", "the job file"), ("m.wasm", "module `m`"), ("t", "module `m`")]
    {
        let toml = format!(
            "modules.m = {{ path = 'm.wasm', files.table = 't' }}
            step = [{{ source = 'stdin' }}, {{ sink = 'file', path = '{path}', mode = 'overwrite' }}]"
        );
        let scratch = Scratch::with_job(&[], &toml);
        std::fs::copy(wasmill_tests::wasm("wordcount"), scratch.path("m.wasm")).unwrap();
        scratch.write("t", "kept");
        let before = std::fs::read(scratch.path(path)).unwrap();
        scratch.run("new\n").fails(2, &["the sink would write", what]);
        assert!(std::fs::read(scratch.path(path)).unwrap() == before);
    }
}
