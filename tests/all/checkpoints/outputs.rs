//! The exactly-once file sink.

use std::fs;

use wasmill_tests::Scratch;

use super::rig::*;

fn with_mode(mode: &str) -> Scratch {
    fed_job(NEVER, &[SUM, &OUT.replace(" }", &format!(", mode = \"{mode}\" }}"))])
}

#[test]
fn output_waits_for_its_checkpoint() {
    let dir = fed_job(NEVER, &[OUT]);
    kill(feed(&dir, RUN, &[("a", 1, 0)]));
    assert_eq!(dir.read("out.txt"), "");
    dir.run(events(&[("a", 2, 0)])).ok();
    assert_eq!(dir.read("out.txt"), "a\t2\n");
}

#[test]
fn mode_applies_to_a_fresh_start_only() {
    for (mode, kept) in [("overwrite", ""), ("append", "older\n")] {
        let dir = with_mode(mode);
        dir.write("out.txt", "older\n");
        feed_and_stop(&dir, &[("a", 1, 0)]);
        feed_and_stop(&dir, &[("a", 2, 0)]);
        assert_eq!(dir.read("out.txt"), format!("{kept}a\t1\na\t3\n"));
    }
    let dir = with_mode("create");
    dir.write("out.txt", "older\n");
    dir.run("").fails(1, &["out.txt exists already", "mode"]);
    assert_eq!((dir.read("out.txt"), checkpoints(&dir)), ("older\n".into(), Vec::new()));
}

#[test]
fn a_job_with_no_results_leaves_an_empty_file() {
    let dir = with_mode("create");
    dir.run("").ok();
    assert_eq!(fs::read(dir.path("out.txt")).unwrap(), b"");
}

#[test]
fn recovery_writes_only_the_missing_tail() {
    let start = with_mode("create");
    feed_and_stop(&start, &[("a", 1, 0)]);
    feed_and_stop(&start, &[("a", 2, 0), ("a", 3, 0)]);
    let whole = "a\t1\na\t3\na\t6\n";
    for length in 4..=whole.len() {
        let dir = Scratch::default();
        copy_folder(&start.path(""), &dir.path(""));
        dir.write("out.txt", &whole[..length]);
        dir.run("").ok();
        assert_eq!(dir.read("out.txt"), whole, "from {length} bytes");
    }
}

#[test]
fn a_file_that_is_not_as_the_job_left_it_is_refused_whatever_the_mode() {
    let dir = with_mode("overwrite");
    feed_and_stop(&dir, &[("a", 1, 0)]);
    feed_and_stop(&dir, &[("a", 2, 0)]);
    for (content, why) in [
        ("a\t1\na\t3\nmore\n", "would repeat"),
        ("a\t", "is 2 bytes long"),
        ("a\t1\nb\t3\n", "does not end with"),
    ] {
        dir.write("out.txt", content);
        dir.run("").fails(1, &["step `out`", "out.txt", why]);
        assert_eq!(dir.read("out.txt"), content);
    }
    fs::remove_file(dir.path("out.txt")).unwrap();
    dir.run("").fails(1, &["out.txt is 0 bytes long"]);
    assert!(!dir.path("out.txt").exists());
}

#[test]
fn a_pipe_gets_nothing_twice_after_a_clean_stop() {
    let pipe = r#"{ id = "out", sink = "file", path = "/dev/stdout" }"#;
    let dir = job(NEVER, &[r#"{ source = "stdin", format = "jsonl" }"#, PARSE, SUM, pipe]);
    dir.wasmill(&["check", "job.toml"]).ok().says(&["step `out`: file cannot take output back"]);
    assert_eq!(feed_and_stop(&dir, &[("a", 1, 0)]).stdout, "a\t1\n");
    assert_eq!(dir.run(events(&[("a", 2, 0)])).ok().stdout, "a\t3\n");
}

#[test]
fn a_new_path_first_completes_the_old_file() {
    let dir = with_mode("create");
    feed_and_stop(&dir, &[("a", 1, 0), ("a", 2, 0)]);
    // As if the last commit had been cut short.
    dir.write("out.txt", "a\t1\na");
    write_fed_job(&dir, NEVER, &[SUM, &OUT.replace("out.txt", "new.txt")]);
    dir.run(events(&[("a", 3, 0)])).ok();
    assert_eq!([dir.read("out.txt"), dir.read("new.txt")], ["a\t1\na\t3\n", "a\t6\n"]);
}

#[test]
fn another_spelling_of_the_path_goes_on_in_the_same_file() {
    let dir = with_mode("overwrite");
    feed_and_stop(&dir, &[("a", 1, 0)]);
    dir.write("job.toml", dir.read("job.toml").replace("out.txt", "./state/../out.txt"));
    dir.run(events(&[("a", 2, 0)])).ok();
    assert_eq!(dir.read("out.txt"), "a\t1\na\t3\n");
}
