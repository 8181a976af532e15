//! Jobs that serve HTTP, and a client that sends exactly what a test says.

use std::io::{self, BufRead, BufReader, Read};
use std::net::TcpStream;
use std::path::PathBuf;
use std::time::Duration;

pub use crate::checkpoints::rig::{FRESH, kill};
pub use crate::live::listen::listening;
pub use crate::live::rig::*;

pub const HTTP: &str = "source = 'http', listen = 0";
pub const OUT: &str = "{ id = 'out', sink = 'file', path = 'out.txt' }";

/// Writes a job with the settings `top`, whose source has the further `keys`.
pub fn write_job(dir: &Scratch, top: &str, keys: &str, steps: &str) {
    dir.job(&[], &format!("{top}\nstep = [{{ id = 'in', {HTTP} {keys} }}, {steps}]"));
}

pub fn job(top: &str, keys: &str, steps: &str) -> Scratch {
    let dir = Scratch::default();
    write_job(&dir, top, keys, steps);
    dir
}

pub fn start(dir: &Scratch) -> (Running, String) {
    listening(dir.spawn(RUN))
}

/// A job listens before it takes commands.
pub fn await_control(dir: &Scratch) {
    wait_until("it takes commands", || crate::control::rig::try_status(dir).is_some());
}

/// The files of the log, oldest first.
pub fn segments(dir: &Scratch) -> Vec<PathBuf> {
    let paths = fs::read_dir(dir.path("state")).unwrap().map(|entry| entry.unwrap().path());
    let mut paths: Vec<_> =
        paths.filter(|it| it.extension().is_some_and(|it| it == "wal")).collect();
    paths.sort();
    paths
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    /// Its head and its body.
    pub text: String,
}

impl Answer {
    #[track_caller]
    pub fn is(self, status: u16, words: &str) {
        assert!(self.status == status && self.text.contains(words), "{self:?}");
    }
}

pub struct Client(pub BufReader<TcpStream>);

impl Client {
    pub fn try_connect(address: &str) -> io::Result<Self> {
        let socket = TcpStream::connect(address)?;
        socket.set_read_timeout(Some(Duration::from_secs(90)))?;
        socket.set_nodelay(true)?;
        Ok(Client(BufReader::new(socket)))
    }

    pub fn connect(address: &str) -> Self {
        Client::try_connect(address).unwrap()
    }

    pub fn send(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.0.get_mut().write_all(bytes.as_ref()).unwrap();
        self
    }

    fn try_answer(&mut self) -> io::Result<Answer> {
        let mut text = String::new();
        while !text.ends_with("\r\n\r\n") {
            if self.0.read_line(&mut text)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        let length = text.lines().find_map(|line| line.strip_prefix("Content-Length: "));
        let length = length.map_or(0, |length| length.parse().unwrap());
        (&mut self.0).take(length).read_to_string(&mut text)?;
        Ok(Answer { status: text[9..12].parse().unwrap(), text })
    }

    #[track_caller]
    pub fn answer(&mut self) -> Answer {
        self.try_answer().unwrap()
    }

    /// Each of `headers` ends in CRLF.
    pub fn try_post(&mut self, headers: &str, body: &[u8]) -> io::Result<Answer> {
        let length = body.len();
        let head =
            format!("POST /any HTTP/1.1\r\nHost: h\r\n{headers}Content-Length: {length}\r\n\r\n");
        self.0.get_mut().write_all(&[head.as_bytes(), body].concat())?;
        self.try_answer()
    }

    #[track_caller]
    pub fn post(&mut self, body: impl AsRef<[u8]>) -> Answer {
        self.try_post("", body.as_ref()).unwrap()
    }
}

/// Sends one request on a connection of its own.
#[track_caller]
pub fn post(address: &str, headers: &str, body: impl AsRef<[u8]>) -> Answer {
    Client::connect(address).try_post(headers, body.as_ref()).unwrap()
}

/// Posts each of `bodies`, which must be taken.
#[track_caller]
pub fn post_all(address: &str, bodies: &[&str]) {
    let mut client = Client::connect(address);
    bodies.iter().for_each(|body| client.post(body).is(200, "records"));
}
