use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

/// Long enough for a loaded machine. It only bounds how long a failing test takes.
const PATIENCE: Duration = Duration::from_secs(90);

/// Polls until `done`. Panics, naming `what`, if that never comes.
#[track_caller]
pub fn wait_until(what: &str, mut done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(2));
    }
}

struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: Option<JoinHandle<()>>,
}

impl Capture {
    fn new(pipe: Option<impl Read + Send + 'static>) -> Self {
        let bytes = Arc::<Mutex<Vec<u8>>>::default();
        let shared = bytes.clone();
        let reader = pipe.map(|mut pipe| {
            thread::spawn(move || {
                let mut chunk = vec![0; 1 << 16];
                while let Ok(len @ 1..) = pipe.read(&mut chunk) {
                    shared.lock().unwrap().extend_from_slice(&chunk[..len]);
                }
            })
        });
        Capture { bytes, reader }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().unwrap()).into_owned()
    }

    fn finish(&mut self) -> String {
        self.reader.take().into_iter().for_each(|reader| reader.join().unwrap());
        self.text()
    }
}

/// A process whose output is being collected. It is killed when dropped.
pub struct Running {
    child: Child,
    stdout: Capture,
    stderr: Capture,
}

impl Running {
    /// Starts `command` with pipes for all three streams.
    pub fn spawn(command: Command) -> Self {
        Running::spawn_into(command, Stdio::piped())
    }

    /// The same, with standard output going to `stdout`.
    pub fn spawn_into(command: Command, stdout: impl Into<Stdio>) -> Self {
        Running::spawn_between(command, Stdio::piped(), stdout.into())
    }

    /// The same, with standard input coming from `stdin`.
    pub fn spawn_from(command: Command, stdin: impl Into<Stdio>) -> Self {
        Running::spawn_between(command, stdin.into(), Stdio::piped())
    }

    fn spawn_between(mut command: Command, stdin: Stdio, stdout: Stdio) -> Self {
        command.stdin(stdin).stdout(stdout).stderr(Stdio::piped());
        let mut child = command.spawn().expect("the binary is not built; run `make build`");
        let (stdout, stderr) =
            (Capture::new(child.stdout.take()), Capture::new(child.stderr.take()));
        Running { child, stdout, stderr }
    }

    /// The process's id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Writes to its standard input. A process that has ended takes nothing, and its status tells.
    pub fn send(&mut self, bytes: impl AsRef<[u8]>) {
        let _ = self.child.stdin.as_mut().unwrap().write_all(bytes.as_ref());
    }

    /// Its standard output so far.
    pub fn stdout(&self) -> String {
        self.stdout.text()
    }

    /// Its standard error so far.
    pub fn stderr(&self) -> String {
        self.stderr.text()
    }

    /// Waits until its standard output is `enough`, and returns it.
    #[track_caller]
    pub fn wait_for(&mut self, enough: impl Fn(&str) -> bool) -> String {
        let start = Instant::now();
        while !enough(&self.stdout()) {
            if self.has_ended() || start.elapsed() > PATIENCE {
                let _ = self.child.kill();
                let (stdout, stderr) = (self.stdout.finish(), self.stderr.finish());
                assert!(
                    enough(&stdout),
                    "the awaited output never came\n{stdout:.2000}\n{stderr:.2000}"
                );
            }
            thread::sleep(Duration::from_millis(2));
        }
        self.stdout()
    }

    /// Whether it has exited.
    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Sends it a signal, unless it has exited.
    pub fn signal(&mut self, signal: Signal) {
        if !self.has_ended() {
            kill_process(Pid::from_child(&self.child), signal).unwrap();
        }
    }

    /// Closes its standard input, and waits for it to end.
    #[track_caller]
    pub fn finish(mut self) -> Finished {
        drop(self.child.stdin.take());
        self.wait()
    }

    /// Waits for it to end, with its standard input still open.
    #[track_caller]
    pub fn wait(mut self) -> Finished {
        wait_until("the process ends", || self.has_ended());
        let code = self.child.wait().unwrap().code();
        // Whether a compile is slow enough to be logged depends on the machine's load.
        let is_progress = |line: &&str| {
            ["info: compiling ", "info: still compiling "].iter().any(|it| line.starts_with(it))
        };
        let stderr = self.stderr.finish();
        let stderr = stderr.split_inclusive('\n').filter(|line| !is_progress(line)).collect();
        Finished { code, stdout: self.stdout.finish(), stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// What a process left.
#[derive(Debug)]
pub struct Finished {
    /// Its exit status, or `None` if a signal ended it.
    pub code: Option<i32>,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Finished {
    /// Asserts that it succeeded.
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, Some(0), "{:.4000}", self.stderr);
        self
    }

    /// Asserts that it exited with `code`, and said all of `words`.
    #[track_caller]
    pub fn fails(self, code: i32, words: &[&str]) -> Self {
        assert_eq!(self.code, Some(code), "{:.4000}", self.stderr);
        self.says(words)
    }

    /// Asserts that its standard error has all of `words`.
    #[track_caller]
    pub fn says(self, words: &[&str]) -> Self {
        for word in words {
            assert!(self.stderr.contains(word), "no {word:?} in:\n{:.4000}", self.stderr);
        }
        self
    }

    /// The lines of its standard output.
    pub fn lines(&self) -> Vec<&str> {
        self.stdout.lines().collect()
    }

    /// The same, sorted.
    pub fn sorted(&self) -> Vec<&str> {
        let mut lines = self.lines();
        lines.sort_unstable();
        lines
    }

    /// The same, each read as JSON.
    #[track_caller]
    pub fn json(&self) -> Vec<serde_json::Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).expect(line)).collect()
    }
}
