//! A wrong job gets one message, with its line and the likely fix, and exit status 2.

use wasmill_tests::{Scratch, wasm};

const JOB: &str = r#"parallelism = 2

[[step]]
id = "lines"
source = "stdin"

[[step]]
id = "split"
flat_map = "wordcount.split"
config = { lowercase = true }

[[step]]
id = "count"
window = { tumbling = "5s", time = "processing" }
reduce = "wordcount.add"

[[step]]
sink = "stdout"
"#;

/// (text to replace, its replacement, the line of the mistake, what the message must have)
const MISTAKES: &[(&str, &str, usize, &str)] = &[
    ("parallelism = 2", "paralelism = 2", 1, "did you mean `parallelism`?"),
    ("parallelism = 2", "parallelism = 0", 1, "from 1 to 256"),
    ("parallelism = 2", "parallelism = 129", 1, "128 key groups"),
    ("parallelism = 2", "parallelism = -1", 1, "whole number"),
    ("parallelism = 2", "version = 2", 1, "version 1"),
    ("parallelism = 2", "max_record = \"lots\"", 1, "\"64MiB\""),
    ("id = \"lines\"", "id = lines", 4, "string"),
    ("id = \"lines\"", "id = \"${WASMILL_NO_SUCH}\"", 4, "`WASMILL_NO_SUCH` is not set"),
    ("\"stdin\"", "\"stdn\"", 5, "did you mean `stdin`?"),
    ("\"stdin\"", "\"socket\"", 3, "add `address = "),
    ("\"stdin\"", "\"socket\"\naddress = \"5555\"", 6, "HOST:PORT"),
    ("\"stdin\"", "\"file\"\npath = \"nowhere.txt\"", 6, "cannot read nowhere.txt: No such file"),
    ("\"stdin\"", "\"file\"\npath = \"*.none\"", 6, "no file matches"),
    ("\"stdin\"", "\"stdin\"\nrate = 0", 6, "above 0"),
    ("id = \"split\"", "id = \"lines\"", 8, "another step has this id"),
    ("id = \"split\"", "id = \"split\"\ninput = \"count\"", 9, "cycle: split -> count -> split"),
    ("id = \"split\"", "id = \"split\"\ninput = \"line\"", 9, "did you mean `lines`?"),
    ("id = \"split\"", "id = \"split\"\ninput = \"lines.error\"", 9, "did you mean `errors`?"),
    ("id = \"split\"", "id = \"split\"\npartition = \"forward\"", 9, "equal parallelism"),
    ("flat_map =", "flatmap =", 9, "did you mean `flat_map`?"),
    ("wordcount.split", "wordcount.splitt", 9, "did you mean `split`?"),
    ("wordcount.split", "wordcont.split", 9, "did you mean `wordcount`?"),
    ("wordcount.split", "wordcount.add", 9, "is a reduce function, not a flat_map"),
    ("lowercase = true", "lowercas = true", 10, "unknown field `lowercas`"),
    ("id = \"count\"\n", "\n", 15, "add `id = \"add\"`"),
    (
        "id = \"count\"",
        "id = \"count\"\ninput = \"lines\"",
        16,
        "`wordcount.add` reads i64, but `lines` gives text",
    ),
    ("\"5s\"", "5", 14, "in quotes: \"5s\""),
    ("\"5s\"", "\"0s\"", 14, "at least 1ms"),
    ("\"processing\"", "\"event\"", 14, "no step before it has `event_time`"),
    ("tumbling", "tumbeling", 14, "did you mean `tumbling`?"),
    ("\"wordcount.add\"", "\"summ\"", 15, "did you mean `sum`?"),
    ("sink = \"stdout\"", "sink = \"stdout\"\nreduce = \"sum\"", 19, "cannot have `reduce` too"),
    (
        "sink = \"stdout\"",
        "sink = \"stdout\"\npath = \"x\"",
        19,
        "unknown key `path` for a stdout sink",
    ),
];

#[test]
fn each_mistake_is_shown_on_its_line_with_its_fix() {
    let scratch = Scratch::with_job(&["wordcount"], JOB);
    assert_eq!(
        scratch.wasmill(&["check", "job.toml"]).ok().stdout,
        "job.toml: ok, 4 steps in 6 tasks\n"
    );
    for (old, new, line, fix) in MISTAKES {
        scratch.job(&["wordcount"], &JOB.replace(old, new));
        for command in ["check", "run"] {
            let run = scratch
                .wasmill(&[command, "job.toml"])
                .fails(2, &[&format!("job.toml:{line}:"), fix]);
            assert_eq!(
                (run.stderr.matches("error: ").count(), &*run.stdout),
                (1, ""),
                "{}",
                run.stderr
            );
        }
    }
}

#[test]
fn what_is_no_job_at_all_is_named() {
    let scratch = Scratch::default();
    scratch.wasmill(&["run", "job.toml"]).fails(2, &["cannot read job.toml"]);
    scratch.wasmill(&["run", wasm("wordcount").to_str().unwrap()]).fails(2, &["is a Wasm module"]);
    let files: [(&[u8], &str); 5] = [
        (b"", "has no steps"),
        (b"[step]\nsource = 'stdin'", "[[step]]"),
        (b"[[step]]\nsource = 'stdin'", "has no sink"),
        (b"name = 'a'\n# caf\xe9", "job.toml:2: this is not UTF-8"),
        (b"modules.m.path = 'm.wasm'\nstep = []", "the module m.wasm cannot be read"),
    ];
    for (bytes, message) in files {
        scratch.write("job.toml", bytes);
        scratch.wasmill(&["check", "job.toml"]).fails(2, &[message]);
    }
}

#[test]
fn a_job_does_not_write_the_file_that_it_reads() {
    let toml = r#"step = [{ source = "file", path = "a.txt" }, { sink = "file", path = "./a.txt", mode = "overwrite" }]"#;
    let scratch = Scratch::with_job(&[], toml);
    scratch.write("a.txt", "precious\n");
    scratch.run("").fails(2, &["would write a.txt while it reads it"]);
    scratch.job(&[], &toml.replacen("a.txt", "*.txt", 1));
    scratch.run("").fails(2, &["would write *.txt while it reads it"]);
    assert_eq!(scratch.read("a.txt"), "precious\n");
}

#[test]
fn a_step_that_nothing_reads_gets_a_warning() {
    let toml = r#"step = [{ id = "forgotten", source = "file", path = "job.toml" }, { source = "stdin" }, { sink = "stdout" }]"#;
    Scratch::with_job(&[], toml)
        .wasmill(&["check", "job.toml"])
        .ok()
        .says(&["nothing reads step `forgotten`"]);
}

#[test]
fn mangled_job_files_never_panic() {
    let scratch = Scratch::default();
    let job = JOB.replace(
        "flat_map = \"wordcount.split\"\nconfig = { lowercase = true }",
        "reduce = \"count\"\nkey_by = { constant = \"é\" }",
    );
    let job = job.replace("wordcount.add", "sum");
    let pieces = [
        "\"",
        "[",
        "]",
        "{",
        "}",
        ".",
        "-",
        "\n",
        "é",
        "${",
        "9999999999999999999",
        "0",
        "=",
        "'",
        ",",
        "\0",
    ];
    let (mut rng, mut accepted) = (fastrand::Rng::with_seed(8), 0);
    for _ in 0..3000 {
        let mut text = job.clone();
        for _ in 0..rng.usize(1..3) {
            let start = text.floor_char_boundary(rng.usize(0..text.len()));
            text.replace_range(
                start..text.ceil_char_boundary(start + rng.usize(0..4)),
                pieces[rng.usize(0..pieces.len())],
            );
        }
        scratch.write("job.toml", &text);
        match wasmill::Job::from_file(scratch.path("job.toml")) {
            Ok(_) => accepted += 1,
            Err(error) => assert_eq!(error.kind(), wasmill::ErrorKind::Invalid, "{text}"),
        }
    }
    assert!(accepted > 10, "too few reached the later checks");
}
