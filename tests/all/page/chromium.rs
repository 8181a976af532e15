//! Loads the page in headless Chromium, through a relay that lets a test act between its polls.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::mpsc::{self, Sender};
use std::thread;

use wasmill_tests::{Running, Scratch, wait_until};

use super::rig::Served;

const FLAGS: &[&str] = &[
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--enable-logging=stderr",
    // The page's clock stands still while it waits for a reply, so load changes nothing.
    "--virtual-time-budget=3500",
    "--dump-dom",
];

pub struct Chromium(String);

impl Chromium {
    /// The program that `CHROMIUM` names, or one on `PATH`. Without one the test is skipped.
    pub fn find() -> Option<Self> {
        let works = |program: &str| {
            Command::new(program).arg("--version").output().is_ok_and(|run| run.status.success())
        };
        if let Ok(program) = std::env::var("CHROMIUM") {
            assert!(works(&program), "CHROMIUM={program} does not run");
            return Some(Chromium(program));
        }
        let found =
            ["chromium", "chromium-browser", "google-chrome"].into_iter().find(|p| works(p));
        if found.is_none() {
            wasmill_tests::skip("it needs Chromium, on PATH or named by CHROMIUM");
        }
        found.map(|program| Chromium(program.to_owned()))
    }

    /// The page after a few polls. `before_poll` gets the number of each, from 1.
    pub fn watch(&self, served: &mut Served, before_poll: impl FnMut(&mut Served, u32)) -> Page {
        self.watch_at("/", served, before_poll)
    }

    /// The same for an address that ends in `path`.
    pub fn watch_at(
        &self,
        path: &str,
        served: &mut Served,
        mut before_poll: impl FnMut(&mut Served, u32),
    ) -> Page {
        let (profile, relay) = (Scratch::default(), TcpListener::bind("127.0.0.1:0").unwrap());
        relay.set_nonblocking(true).unwrap();
        let mut command = Command::new(&self.0);
        command.args(FLAGS).args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        command.arg(format!("--user-data-dir={}", profile.path("profile").display()));
        command.arg(format!("http://{}{path}", relay.local_addr().unwrap()));
        let mut browser = Running::spawn(command);

        let ((arrived, requests), mut polls) = (mpsc::channel(), 0);
        wait_until("Chromium ends", || {
            if let Ok((stream, _)) = relay.accept() {
                // Chromium opens connections that it may never use.
                let arrived = arrived.clone();
                thread::spawn(move || read_request(stream, &arrived));
            }
            for (request, mut stream) in requests.try_iter() {
                if request.starts_with("GET /status.json ") {
                    polls += 1;
                    before_poll(served, polls);
                }
                if !served.job.has_ended() {
                    let reply = served.send(&request);
                    let _ = write!(stream, "{}\r\n\r\n{}", reply.head, reply.body);
                }
            }
            browser.has_ended()
        });
        let run = browser.finish().ok();
        // Uncaught errors and breaches of the security policy go to the console.
        assert!(!run.stderr.contains(":CONSOLE"), "{}", run.stderr);
        assert!(polls >= 3, "the page asked {polls} times\n{}", run.stdout);
        Page(run.stdout)
    }
}

fn read_request(stream: TcpStream, arrived: &Sender<(String, TcpStream)>) -> io::Result<()> {
    stream.set_nonblocking(false)?;
    let (mut reader, mut request) = (BufReader::new(stream), String::new());
    while reader.read_line(&mut request)? > 0 {
        if request.ends_with("\r\n\r\n") {
            let _ = arrived.send((request, reader.into_inner()));
            break;
        }
    }
    Ok(())
}

/// The page's document, as HTML.
pub struct Page(pub String);

impl Page {
    /// The text between each `start` and the next `end`, with a space for each run of tags. What
    /// the browser holds as text is still escaped.
    pub fn texts(&self, start: &str, end: &str) -> Vec<String> {
        let text = |html: &str| {
            let pieces = html.split(end).next().unwrap().split('<');
            let pieces = pieces.map(|piece| piece.split_once('>').map_or(piece, |(_, text)| text));
            pieces.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
        };
        self.0.split(start).skip(1).map(text).collect()
    }

    /// The text of the element with this id and tag.
    #[track_caller]
    pub fn text(&self, tag: &str, id: &str) -> String {
        self.texts(&format!("<{tag} id=\"{id}\""), &format!("</{tag}>")).pop().expect(&self.0)
    }

    /// The text of a step in the graph.
    #[track_caller]
    pub fn step(&self, id: &str) -> String {
        self.texts(&format!("<span class=\"id\">{id}</span>"), "</dl>").pop().expect(&self.0)
    }
}
