//! Durable requests to the HTTP source, beside a hyper server that stores nothing.

use std::convert::Infallible;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStderr, Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinSet;

use crate::rig::{Figure, RUNS, Rig, Target, compare, row};

pub const PLAIN: &str = "plain-hyper";
const CLIENTS: usize = 100;
const REQUESTS: usize = 100_000;
const LONE_REQUESTS: usize = 500;
const BODY: &str =
    r#"{"id":"evt_000001","type":"order.paid","shop":"north","amount":12.5,"at":1798207824000}"#;
const ANSWER: &str = "{\"records\":1}\n";
const JOB: &str = r#"checkpoint = { dir = "state" }
step = [
    { id = "in", source = "http", listen = 0, format = "jsonl" },
    { id = "out", sink = "file", path = "out.jsonl", mode = "overwrite" },
]"#;

pub fn rows(rig: &Rig) -> Result<()> {
    let each = (rig.shrunk(REQUESTS) / CLIENTS).max(1);
    let lone = rig.shrunk(LONE_REQUESTS).max(1);
    let mut plain = Command::new(std::env::current_exe()?);
    let servers = [Server::start(&mut rig.job("http", JOB)?)?, Server::start(plain.arg(PLAIN))?];
    let (mut rates, mut delays, mut syncs) = ([vec![], vec![]], [vec![], vec![]], Vec::new());
    for _ in 0..RUNS {
        for (side, server) in servers.iter().enumerate() {
            let start = Instant::now();
            server.post(CLIENTS, each)?;
            rates[side].push((CLIENTS * each) as f64 / start.elapsed().as_secs_f64());
            delays[side].push(Figure::new(server.post(1, lone)?).median);
        }
        syncs.push(sync_millis(rig, lone)?);
    }
    ensure!(rig.wasmill(&["stop", "http"]).output()?.status.success(), "the job did not stop");
    let written = rig.read("out.jsonl")?.lines().count();
    ensure!(written == RUNS * (CLIENTS * each + lone), "the job wrote {written} records");

    let ([rate, plain_rate], [delay, plain_delay]) =
        (rates.map(Figure::new), delays.map(Figure::new));
    let (what, peer) = ("durable requests from 100 clients", "hyper, storing nothing");
    compare(what, rate, peer, plain_rate, "a second", Target::AtLeast(0.5));
    row("the same", rate.show("a second"), "20,000", rate.median / 20e3, Target::AtLeast(1.0));
    compare("a lone request: median", delay, peer, plain_delay, "ms", Target::None);
    compare("the same", delay, "an append and fsync", Figure::new(syncs), "ms", Target::None);
    Ok(())
}

/// The median time that this disk takes to make a body durable.
fn sync_millis(rig: &Rig, count: usize) -> Result<f64> {
    let mut file = File::create(rig.path("synced"))?;
    let append = |_| {
        let start = Instant::now();
        file.write_all(BODY.as_bytes())?;
        file.sync_all().map(|()| start.elapsed().as_secs_f64() * 1e3)
    };
    Ok(Figure::new((0..count).map(append).collect::<Result<_, _>>()?).median)
}

fn runtime() -> Result<Runtime> {
    Ok(Builder::new_current_thread().enable_all().build()?)
}

/// A process that is killed when this is dropped.
struct Server {
    process: Child,
    log: BufReader<ChildStderr>,
    address: String,
}

impl Server {
    fn start(command: &mut Command) -> Result<Self> {
        let mut process = command.env_remove("WASMILL_LOG").stderr(Stdio::piped()).spawn()?;
        let log = BufReader::new(process.stderr.take().context("no pipe")?);
        let mut server = Server { process, log, address: String::new() };
        let address = |line: String| Some(line.split_once("listening on ")?.1.to_owned());
        let found = (&mut server.log).lines().map_while(Result::ok).find_map(address);
        server.address = found.context("a server did not start")?;
        Ok(server)
    }

    /// Has each of `clients` send `count` requests on one connection. Returns their delays in ms.
    fn post(&self, clients: usize, count: usize) -> Result<Vec<f64>> {
        runtime()?.block_on(async {
            let clients = (0..clients).map(|_| client(self.address.clone(), count));
            let delays = JoinSet::from_iter(clients).join_all().await;
            Ok(delays.into_iter().collect::<Result<Vec<_>>>()?.concat())
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

async fn client(address: String, count: usize) -> Result<Vec<f64>> {
    let length = BODY.len();
    let request =
        format!("POST / HTTP/1.1\r\nHost: {address}\r\nContent-Length: {length}\r\n\r\n{BODY}");
    let mut socket = TcpStream::connect(address).await?;
    socket.set_nodelay(true)?;
    let (mut delays, mut answer) = (Vec::new(), Vec::with_capacity(1024));
    for _ in 0..count {
        let start = Instant::now();
        socket.write_all(request.as_bytes()).await?;
        answer.clear();
        while !answer.ends_with(b"}\n") {
            ensure!(socket.read_buf(&mut answer).await? > 0, "a server closed a connection");
        }
        ensure!(answer.ends_with(ANSWER.as_bytes()), "{}", String::from_utf8_lossy(&answer));
        delays.push(start.elapsed().as_secs_f64() * 1e3);
    }
    Ok(delays)
}

/// Reads each body and drops it, on one thread as the source does.
pub fn plain() -> Result<()> {
    let answer = service_fn(|request: Request<Incoming>| async {
        let _ = request.into_body().collect().await;
        Ok::<_, Infallible>(Response::new(ANSWER.to_owned()))
    });
    runtime()?.block_on(async {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        eprintln!("listening on {}", listener.local_addr()?);
        loop {
            let (socket, _) = listener.accept().await?;
            socket.set_nodelay(true)?;
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), answer));
        }
    })
}
