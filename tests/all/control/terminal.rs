//! Progress and the summary, which only a terminal gets.

use std::ffi::CStr;
use std::fs::File;
use std::io::Read;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::process::Stdio;

use wasmill_tests::Scratch;

use super::rig::*;

/// A job that takes a second over its file, which is several drawings of the progress line.
fn file_job() -> Scratch {
    let source = "{ id = 'in', source = 'file', path = 'in.txt', rate = 1000 }";
    let dir = folder(OFF, &[source, STAMP, "{ id = 'out', sink = 'file', path = 'out.txt' }"]);
    dir.write("in.txt", keys(1000));
    dir
}

/// A pseudo-terminal: the end that shows what is written, and the end that a program writes to.
fn terminal() -> (File, File) {
    let open = |path: &str| {
        File::options().read(true).write(true).custom_flags(libc::O_NOCTTY).open(path).unwrap()
    };
    let screen = open("/dev/ptmx");
    let fd = screen.as_raw_fd();
    // SAFETY: `fd` is open, and only one test calls `ptsname`, whose text lasts until the next call.
    let name = unsafe {
        assert_eq!((libc::grantpt(fd), libc::unlockpt(fd)), (0, 0));
        let name = libc::ptsname(fd);
        assert!(!name.is_null());
        CStr::from_ptr(name)
    };
    (screen, open(name.to_str().unwrap()))
}

#[test]
fn a_terminal_shows_progress_and_then_a_summary() {
    let (dir, (mut screen, stderr)) = (file_job(), terminal());
    let mut run = dir.command(RUN).stdin(Stdio::null()).stderr(stderr).spawn().unwrap();
    let mut shown = Vec::new();
    // On Linux a terminal whose program has gone ends with an error.
    let _ = screen.read_to_end(&mut shown);
    let shown = String::from_utf8(shown).unwrap();
    assert!(run.wait().unwrap().success(), "{shown}");

    let (progress, summary) = shown.rsplit_once("\r\x1b[K").expect(&shown);
    assert!(progress.contains("% of 3.8kB") && progress.contains("records/s"), "{progress:?}");
    assert!(summary.starts_with("job finished after"), "{summary:?}");
    assert!(
        summary.lines().any(|row| row.split_whitespace().take(2).eq(["stamp", "1000"])),
        "{summary}"
    );
}

#[test]
fn a_pipe_gets_neither() {
    let dir = file_job();
    assert_eq!(dir.run("").ok().stderr, "");
    assert_eq!(dir.read("out.txt").lines().count(), 1000);
}
