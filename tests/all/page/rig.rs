//! A job that serves HTTP, and a client for it.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::Value;
use wasmill_tests::{Running, Scratch, wait_until, wasm};

/// Has a branch, a union, side outputs, event time, state and a checkpoint.
const BRANCHES: &str = r#"
    name = "<b>shop</b> \"a\\b\"\nc"
    parallelism = 2
    latency_markers = "20ms"
    checkpoint = { dir = "state", every = "50ms" }
    step = [
        { id = "lines", source = "stdin" },
        { id = "parse", flat_map = "events.parse", parallelism = 1, event_time = { out_of_order = "0s" } },
        { id = "total", window = { tumbling = "10s" }, reduce = "events.add" },
        { id = "visits", input = "parse", process = "counter-v1.count" },
        { id = "out", input = ["total", "visits"], sink = "stdout" },
        { id = "rejects", input = "parse.errors", sink = "discard" },
    ]
"#;

pub const MARKUP: &str = "<img src=x onerror=\"document.title='run'\">";

pub struct Served {
    pub job: Running,
    pub dir: Scratch,
    /// As the job logged it.
    pub address: String,
}

impl Served {
    pub fn start(dir: Scratch, address: &str) -> Self {
        Served::with_token(dir, address, "")
    }

    /// An empty token is none.
    pub fn with_token(dir: Scratch, address: &str, token: &str) -> Self {
        let mut command = dir.command(&["run", "job.toml", "--http", address]);
        command.env("WASMILL_HTTP_TOKEN", token);
        let mut job = Running::spawn(command);
        let mut logged = None;
        wait_until("the job logs its URL", || {
            assert!(!job.has_ended(), "{}", job.stderr());
            let log = job.stderr();
            let url = log.split_once("serving http://").and_then(|(_, url)| url.split_once("/\n"));
            logged = url.map(|(address, _)| address.to_owned());
            logged.is_some()
        });
        Served { job, dir, address: logged.unwrap() }
    }

    /// A job that copies its standard input.
    pub fn echo(address: &str) -> Self {
        Served::start(echo_job(), address)
    }

    /// A job whose function sleeps, and whose source waits for room.
    pub fn stalled() -> Self {
        let steps = r#"step = [
            { id = "lines", source = "file", path = "in.txt" },
            { id = "nap", flat_map = "faulty.misbehave", chain = false },
            { sink = "discard" },
        ]"#;
        let dir = Scratch::with_job(&["faulty"], steps);
        // The file's last table is the module's.
        dir.write("job.toml", dir.read("job.toml") + "timeout = \"2h\"\n");
        dir.write("in.txt", "sleep\n".repeat(1_000_000));
        let served = Served::start(dir, "0");
        served.wait_for("/steps/0/backpressure", |share| share.as_f64() > Some(0.999));
        served
    }

    /// [`BRANCHES`], at rest after three records on time, a late one and [`MARKUP`].
    pub fn branches() -> Self {
        let mut served = Served::start(Scratch::with_job(&["events", "counter-v1"], BRANCHES), "0");
        let event = |user, ts| format!("{{\"user\":\"{user}\",\"amount\":5,\"ts\":{ts}}}\n");
        served.job.send(event("ann", 1000) + &event("bob", 2000) + &event("ann", 60_001));
        served.wait_for("/steps/2/watermark", |watermark| watermark == 60_000);
        served.job.send(event("bob", 3000) + MARKUP + "\n");
        served.wait_for("/steps/2/late", |late| late == 1);
        served.wait_for("/steps/2/state_bytes", |bytes| bytes.as_u64() > Some(0));
        served.wait_for("/steps/4/records", |records| records == 6);
        served.wait_for("/steps/4/latency", Value::is_object);
        served.wait_for("/steps/5/records", |records| records == 1);
        served
    }

    /// Waits until the field of the status at `pointer` is `wanted`.
    #[track_caller]
    pub fn wait_for(&self, pointer: &str, wanted: impl Fn(&Value) -> bool) {
        wait_until(pointer, || self.status().pointer(pointer).is_some_and(&wanted));
    }

    pub fn status(&self) -> Value {
        serde_json::from_str(&self.get("/status").body).unwrap()
    }

    /// The hash of the module that the step `visits` runs.
    pub fn counter_hash(&self) -> String {
        self.status()["steps"][3]["module_hash"].as_str().unwrap().to_owned()
    }

    /// Tries to swap the module of `visits` for an example, and returns the exit status.
    pub fn swap_counter(&self, example: &str) -> Option<i32> {
        let (status, file) = (self.status(), wasm(example));
        let name = status["name"].as_str().unwrap();
        // The control socket opens after the port.
        wait_until("the job takes commands", || {
            self.dir.wasmill(&["status", name]).code == Some(0)
        });
        self.dir.wasmill(&["swap", name, "counter-v1", file.to_str().unwrap()]).code
    }

    pub fn connect(&self) -> TcpStream {
        // What listens on every interface is reached through loopback.
        let stream = TcpStream::connect(self.address.replace("0.0.0.0", "127.0.0.1")).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(90))).unwrap();
        stream
    }

    pub fn send(&self, request: &str) -> Reply {
        let mut stream = self.connect();
        stream.write_all(request.as_bytes()).unwrap();
        Reply::read(&stream)
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send(&format!("GET {path} HTTP/1.1\r\nHost: {}\r\n\r\n", self.address))
    }
}

pub fn echo_job() -> Scratch {
    let steps = r#"step = [{ id = "lines", source = "stdin" }, { id = "out", sink = "stdout" }]"#;
    Scratch::with_job(&[], steps)
}

pub struct Reply {
    pub code: u16,
    pub head: String,
    pub body: String,
}

impl Reply {
    pub fn read(mut stream: &TcpStream) -> Self {
        let mut text = String::new();
        stream.read_to_string(&mut text).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").expect(&text);
        let code = head.split(' ').nth(1).expect(head).parse().unwrap();
        Reply { code, head: head.to_owned(), body: body.to_owned() }
    }

    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        let value = |line| str::strip_prefix(line, name)?.strip_prefix(": ");
        self.head.lines().find_map(value).expect(&self.head)
    }
}
