//! Runs the tutorial and the how-to pages as a reader would.
//!
//! A block with `title="PATH"` is saved as that file, and one with `append="PATH"` is added to it. In a
//! `console` block, each `$` line is typed into a shell. Its output must have the lines below it, in
//! order, where `...` matches any text. It must fail exactly if one of those begins with `error`.
//! A page that names `$DATABASE_URL` gets an empty PostgreSQL database there.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use wasmill_tests::s3::Prefix;
use wasmill_tests::{Scratch, repo};

use crate::project::with_rust;

/// These change nothing, so they are repeated until a job in the background has caught up.
const READ_ONLY: [&str; 5] = ["cat ", "tail ", "curl ", "wasmill status ", "wasmill ps"];
const TIMEOUT: Duration = Duration::from_secs(90);

struct Shell {
    bash: Child,
    statuses: BufReader<ChildStdout>,
    scratch: Scratch,
    commands: usize,
}

impl Shell {
    fn start() -> Self {
        let (scratch, mut bash) = (Scratch::default(), Command::new("bash"));
        for (name, value) in scratch.command(&[]).get_envs() {
            match value {
                Some(value) => bash.env(name, value),
                None => bash.env_remove(name),
            };
        }
        bash.env("WASMILL_LOG", "info");
        with_rust(&mut bash).current_dir(scratch.path("")).env("BIN", repo("target/release"));
        let mut bash = bash.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let statuses = BufReader::new(bash.stdout.take().unwrap());
        let mut shell = Shell { bash, statuses, scratch, commands: 0 };
        shell.run("PATH=$BIN:$PATH no_proxy=127.0.0.1; export no_proxy; trap 'kill -9 $(jobs -p) 2>/dev/null' EXIT");
        shell
    }

    /// Returns whether the command succeeded, and its output.
    fn run(&mut self, command: &str) -> (bool, String) {
        self.commands += 1;
        let name = format!(".output-{}", self.commands);
        let (input, file) = (self.bash.stdin.as_mut().unwrap(), self.scratch.path(&name));
        writeln!(input, "{{ {command}\n}} </dev/null >{file:?} 2>&1; echo $?").unwrap();
        let mut status = String::new();
        self.statuses.read_line(&mut status).unwrap();
        (status == "0\n", self.scratch.read(&name))
    }

    fn check(&mut self, command: &str, expected: &[&str]) {
        let (start, should_fail) =
            (Instant::now(), expected.iter().any(|it| it.starts_with("error")));
        loop {
            let (succeeded, output) = self.run(command);
            let mut lines = output.lines();
            if succeeded != should_fail
                && expected.iter().all(|pattern| lines.any(|line| matches(pattern, line)))
            {
                return;
            }
            let may_repeat = READ_ONLY.iter().any(|start| command.starts_with(start));
            assert!(
                may_repeat && start.elapsed() < TIMEOUT,
                "$ {command}\n{output}\nexpected {expected:#?}"
            );
            std::thread::sleep(Duration::from_millis(50));
        }
    }
}

/// The end of its input makes the shell end its jobs.
impl Drop for Shell {
    fn drop(&mut self) {
        let _ = self.bash.wait();
    }
}

fn matches(pattern: &str, line: &str) -> bool {
    let Some((head, tail)) = pattern.split_once("...") else { return pattern == line };
    let Some(rest) = line.strip_prefix(head) else { return false };
    (0..=rest.len()).any(|skip| rest.get(skip..).is_some_and(|rest| matches(tail, rest)))
}

/// Gives a page that names the reader's bucket a part of the tests' own. `None` skips the page.
fn with_bucket(text: String, shell: &mut Shell) -> Option<String> {
    const BUCKET: &str = "s3://my-bucket/";
    if !text.contains(BUCKET) {
        return Some(text);
    }
    let s3 = Prefix::or_skip()?;
    for (name, value) in s3.server.variables() {
        shell.run(&format!("export {name}={value}"));
    }
    Some(text.replace(BUCKET, &s3.url("")))
}

fn follow(page: &str) {
    follow_with(page, &[]);
}

/// For a page that needs servers, whose addresses it takes from `variables`.
pub fn follow_with(page: &str, variables: &[(&str, &str)]) {
    let (text, mut shell) = (fs::read_to_string(repo("docs").join(page)).unwrap(), Shell::start());
    if text.contains("$DATABASE_URL") {
        let Some(db) = wasmill_tests::postgres::database() else { return };
        let programs = db.program("").get_program().to_owned();
        shell.run(&format!("export DATABASE_URL={} PATH=$PATH:{programs:?}", db.url));
    }
    let Some(text) = with_bucket(text, &mut shell) else { return };
    for (name, value) in variables {
        shell.run(&format!("export {name}='{value}'"));
    }
    let mut typed = 0;
    for block in text.split("```").skip(1).step_by(2) {
        let (info, body) = block.split_once('\n').unwrap();
        for (attribute, redirect) in [(" title=", ">"), (" append=", ">>")] {
            if let Some((_, path)) = info.split_once(attribute) {
                shell.check(&format!("command cat {redirect}{path} <<'END'\n{body}END"), &[]);
            }
        }
        if info == "console" {
            for exchange in format!("\n{body}").split("\n$ ").skip(1) {
                let lines: Vec<_> = exchange.lines().collect();
                shell.check(lines[0], &lines[1..]);
                typed += 1;
            }
        }
    }
    assert!(typed > 0, "{page} has no commands");
}

#[test]
fn the_tutorial_works() {
    follow("tutorial.md");
}

#[test]
fn each_how_to_page_works() {
    for entry in fs::read_dir(repo("docs/how-to")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        // `scripts/check-install` runs the first one's commands, and `kafka::schemas` the second's.
        if !["install.md", "use-avro-and-protobuf.md"].contains(&&*name) {
            follow(&format!("how-to/{name}"));
        }
    }
}

#[test]
fn a_pattern_matches_whole_lines() {
    assert!(matches("a...c...", "abcd") && matches("a...", "a"));
    assert!(!matches("a...c", "abcd") && !matches("a", "ab"));
}
