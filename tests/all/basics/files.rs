//! Input files with links among them, that change while they are read, or that are standard input.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, symlink};

use wasmill_tests::{Finished, Running, Scratch, wait_until};

use crate::checkpoints::rig::{RUN, numbers, stop};

fn printing(source: &str) -> Scratch {
    let steps = format!("step = [{{ id = 'in', {source} }}, {{ sink = 'stdout' }}]");
    Scratch::with_job(&[], &steps)
}

#[test]
fn loops_of_links_end_and_each_file_is_read_once() {
    for path in ["d", "d/**", "d/**/*.txt", "d/**/**/*.txt", "d/*/"] {
        let dir = printing(&format!("source = 'file', path = '{path}'"));
        // Every folder links to every other, and to the one above.
        for from in 0..10 {
            dir.write(&format!("d/{from}/n.txt"), format!("{from}\n"));
            symlink("..", dir.path(&format!("d/{from}/up"))).unwrap();
            for to in 0..10 {
                symlink(format!("../{to}"), dir.path(&format!("d/{from}/to-{to}"))).unwrap();
            }
        }
        assert_eq!(dir.run("").ok().sorted().join("\n") + "\n", numbers(10), "{path}");
    }
}

#[test]
fn a_followed_glob_is_not_held_up_by_a_loop_of_links() {
    let dir = printing("source = 'file', path = 'd/**/*.txt', follow = true");
    dir.write("d/e/a.txt", "one\n");
    ["d/e/up", "d/e/again"].iter().for_each(|link| symlink("..", dir.path(link)).unwrap());
    let mut job = dir.spawn(RUN);
    job.wait_for(|output| output == "one\n");
    dir.write("d/b.txt", "two\n");
    job.wait_for(|output| output.ends_with("two\n"));
    assert_eq!(stop(job).stdout, "one\ntwo\n");
}

#[test]
fn each_hard_link_is_a_file_and_a_symbolic_link_is_a_name() {
    for path in ["in", "in/*.txt"] {
        let dir = printing(&format!("source = 'file', path = '{path}'"));
        dir.write("in/monday.txt", "same\n");
        fs::hard_link(dir.path("in/monday.txt"), dir.path("in/tuesday.txt")).unwrap();
        symlink("tuesday.txt", dir.path("in/latest.txt")).unwrap();
        assert_eq!(dir.run("").ok().stdout, "same\nsame\n", "{path}");
    }
}

/// More than a job can read ahead of a stalled reader.
fn long_text() -> String {
    (0..20_000).map(|n| format!("{n:099}\n")).collect()
}

/// Runs a job over `in/a.txt`, which has `text`, and `in/b.txt`. Calls `change` while the job is
/// stalled inside the first.
fn change_while_read(text: &str, change: impl FnOnce(&Scratch)) -> Finished {
    let dir = printing("source = 'file', path = 'in', parallelism = 1");
    dir.write("in/a.txt", text);
    dir.write("in/b.txt", "last\n");
    let (mut output, stdout) = std::io::pipe().unwrap();
    let job = Running::spawn_into(dir.command(RUN), stdout);
    let mut bytes = vec![0];
    output.read_exact(&mut bytes).unwrap();
    change(&dir);
    output.read_to_end(&mut bytes).unwrap();
    Finished { stdout: String::from_utf8(bytes).unwrap(), ..job.wait() }
}

fn append(dir: &Scratch, name: &str, text: &str) {
    let mut file = File::options().append(true).open(dir.path(name)).unwrap();
    file.write_all(text.as_bytes()).unwrap();
}

#[test]
fn a_file_that_is_rewritten_while_it_is_read_fails_the_job() {
    let text = long_text();
    let other = text.replace('0', "x");
    let edit = |dir: &Scratch, offset: usize, bytes: &str| {
        let file = File::options().write(true).open(dir.path("in/a.txt")).unwrap();
        file.write_all_at(bytes.as_bytes(), offset as u64).unwrap();
        file
    };
    type Change<'a> = &'a dyn Fn(&Scratch);
    let changes: [(&str, Change<'_>); 6] = [
        ("a.txt: it was rewritten", &|dir| drop(edit(dir, 0, &other))),
        ("a.txt: it was rewritten", &|dir| drop(edit(dir, 0, &other.repeat(2)))),
        ("a.txt: it was rewritten", &|dir| drop(edit(dir, text.len() - 10_001, "x"))),
        ("a.txt: it was cut short", &|dir| dir.write("in/a.txt", "x\n")),
        ("b.txt: it was rewritten", &|dir| dir.write("in/b.txt", "next\nversion x\n")),
        ("b.txt: it was rewritten", &|dir| {
            let modified = dir.path("in/b.txt").metadata().unwrap().modified().unwrap();
            dir.write("in/b.txt", "next\n");
            File::open(dir.path("in/b.txt")).unwrap().set_modified(modified).unwrap();
        }),
    ];
    for (why, change) in changes {
        let run = change_while_read(&text, change).fails(1, &["step `in`", why]);
        assert!(text.starts_with(&run.stdout), "{why}");
    }
}

#[test]
fn a_file_that_grows_is_read_as_it_was_unless_that_ends_inside_a_line() {
    let text = long_text();
    let run = change_while_read(&text, |dir| append(dir, "in/a.txt", "more\n")).ok();
    assert!(run.stdout == format!("{text}last\n"));
    let run = change_while_read(&format!("{text}12"), |dir| append(dir, "in/a.txt", "34\n"));
    assert!(text.starts_with(&run.fails(1, &["a.txt", "still being written", "follow"]).stdout));
}

fn spawn_with(dir: &Scratch, args: &[&str], stdin: &str) -> Running {
    Running::spawn_from(dir.command(args), File::open(dir.path(stdin)).unwrap())
}

#[test]
fn a_file_on_standard_input_holds_the_watermark_until_its_end() {
    let toml = r#"step = [
        { source = "stdin", format = "jsonl", event_time = { field = "ts" } },
        { id = "n", key_by = { constant = "all" }, reduce = "count", window = { tumbling = "1s" } },
        { sink = "stdout" },
    ]"#;
    let dir = Scratch::with_job(&[], toml);
    dir.write("in", [0, 5000, 6000, 1, 5001, 2].map(|ts| format!("{{\"ts\":{ts}}}\n")).concat());
    for args in [RUN, &["run", "job.toml", "-p", "2", "--workers", "2"]] {
        assert_eq!(spawn_with(&dir, args, "in").wait().ok().stdout, "all\t3\nall\t2\nall\t1\n");
    }
}

#[test]
fn a_file_on_standard_input_is_read_from_its_offset_to_its_end() {
    let dir = printing("source = 'stdin'");
    dir.write("in", "title\none\ntwo\n");
    let mut file = File::open(dir.path("in")).unwrap();
    file.seek(SeekFrom::Start(6)).unwrap();
    let job = Running::spawn_from(dir.command(RUN), file.try_clone().unwrap());
    assert_eq!(job.wait().ok().stdout, "one\ntwo\n");
    assert_eq!(file.stream_position().unwrap(), 14);
}

#[test]
fn a_file_on_standard_input_is_resumed_where_it_was() {
    let toml = r#"checkpoint = { dir = "state", every = "5ms" }
        step = [{ id = "in", source = "stdin", rate = 50 }, { sink = "file", path = "out.txt" }]"#;
    let dir = Scratch::with_job(&[], toml);
    dir.write("in", numbers(10_000));
    dir.write("other", numbers(9_000));
    assert!(!spawn_with(&dir, &["check", "job.toml"], "in").wait().ok().stderr.contains("replay"));
    let job = spawn_with(&dir, RUN, "in");
    wait_until("there is output", || !dir.read("out.txt").is_empty());
    drop(job);

    dir.job(&[], &toml.replace(", rate = 50", ""));
    dir.run("0\n").fails(1, &["step `in`", "stdin was a file", "--fresh"]);
    spawn_with(&dir, RUN, "other").wait().fails(1, &["stdin has changed"]);
    spawn_with(&dir, RUN, "in").wait().ok();
    assert!(dir.read("out.txt") == numbers(10_000));
}
