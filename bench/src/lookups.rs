//! Lookups by one subtask against servers that take 10 ms, with default settings. Each is beside a
//! plain client that has as many connections, and one request at a time on each.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use wasmill_tests::postgres::{Database, Server};
use wasmill_tests::web::{WebServer, response};

use crate::rig::{Figure, RUNS, Rig, Target, compare, row, skip};

const RECORDS: usize = 50_000;
const DELAY: Duration = Duration::from_millis(10);
const GOAL: f64 = 5000.0;
const HTTP_CLIENTS: usize = 100;
/// What a lookup gets of PostgreSQL's default 100 connections.
const POSTGRES_CLIENTS: usize = 72;

pub fn rows(rig: &Rig) -> Result<()> {
    let records = rig.shrunk(RECORDS);
    rig.lines("ids.jsonl", records, |id| format!("{{\"id\":{id}}}"))?;
    let web = WebServer::start(|_, _| {
        thread::sleep(DELAY);
        response("200 OK", "{\"name\":\"Ann\"}\n")
    });
    let keys = format!("lookup = 'http', url = 'http://{}/{{}}'", web.address);
    measure(rig, "HTTP", &keys, "a thread for each connection", || plain_http(&web, records))?;

    let server = match Server::start("max_connections = 100") {
        Ok(server) => server,
        Err(why) => return skip("the PostgreSQL rows", &why),
    };
    let db = server.database();
    db.execute("CREATE TABLE users (id int PRIMARY KEY, name text)");
    db.execute(&format!("INSERT INTO users SELECT generate_series(0, {records}), 'Ann'; ANALYZE"));
    for (what, port, columns) in [
        ("PostgreSQL, 10 ms in the query", db.port, "name, pg_sleep(0.01)"),
        ("PostgreSQL, 10 ms away", delay_replies(db.port)?, "name"),
    ] {
        let url = db.url.replace(&format!(":{}/", db.port), &format!(":{port}/"));
        let query = format!("SELECT {columns} FROM users WHERE id = $1");
        let keys = format!("lookup = 'postgres', url = '{url}', query = '{query}'");
        measure(rig, what, &keys, "pgbench", || pgbench(rig, &db, &url, &query, records))?;
    }
    Ok(())
}

/// `keys` are those of the step, and `peer` makes as many requests as that.
fn measure(
    rig: &Rig,
    what: &str,
    keys: &str,
    name: &str,
    peer: impl Fn() -> Result<()>,
) -> Result<()> {
    let records = rig.shrunk(RECORDS);
    let steps = format!(
        "step = [{{ source = 'file', path = 'ids.jsonl' }}, {{ {keys}, args = ['id'] }}, {{ sink = 'stdout' }}]"
    );
    let (mut job, mut own, mut beside) = (rig.job("lookup", &steps)?, Vec::new(), Vec::new());
    for _ in 0..RUNS {
        own.push(records as f64 / rig.run(&mut job, "out")?.wall);
        ensure!(rig.read("out")?.matches("Ann").count() == records, "{what}: answers are missing");
        let start = Instant::now();
        peer()?;
        beside.push(records as f64 / start.elapsed().as_secs_f64());
    }
    let (own, what) = (Figure::new(own), format!("{what}: lookups a second"));
    row(&what, own.show(""), format!("the goal: {GOAL}"), own.median / GOAL, Target::AtLeast(1.0));
    compare(&what, own, name, Figure::new(beside), "", Target::None);
    Ok(())
}

fn plain_http(server: &WebServer, requests: usize) -> Result<()> {
    let client = || -> io::Result<()> {
        let mut stream = &TcpStream::connect(server.address)?;
        let mut lines = BufReader::new(stream).lines().map_while(io::Result::ok);
        for _ in 0..requests / HTTP_CLIENTS {
            stream.write_all(b"GET /1 HTTP/1.1\r\n\r\n")?;
            lines.find(|line| line.contains("Ann")).ok_or(io::ErrorKind::UnexpectedEof)?;
        }
        Ok(())
    };
    thread::scope(|scope| {
        let clients: Vec<_> = (0..HTTP_CLIENTS).map(|_| scope.spawn(client)).collect();
        clients.into_iter().try_for_each(|client| Ok(client.join().expect("it does not panic")?))
    })
}

fn pgbench(rig: &Rig, db: &Database, url: &str, query: &str, requests: usize) -> Result<()> {
    let script = format!("\\set id random(0, {requests})\n{}\n", query.replace("$1", ":id"));
    std::fs::write(rig.path("script.sql"), script)?;
    let each = requests.div_ceil(POSTGRES_CLIENTS);
    let flags = format!("-n -M prepared -j 8 -c {POSTGRES_CLIENTS} -t {each} -f");
    let mut command = db.program("pgbench");
    command.args(flags.split(' ')).arg(rig.path("script.sql")).arg(url);
    rig.run(&mut command, "pgbench.out").map(drop)
}

/// Returns a port that leads to `port`, from which all bytes come back [`DELAY`] later.
fn delay_replies(port: u16) -> Result<u16> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let own = listener.local_addr()?.port();
    let relay = move |client: TcpStream| -> io::Result<()> {
        let server = TcpStream::connect(("127.0.0.1", port))?;
        thread::scope(|scope| {
            scope.spawn(|| forward(&client, &server, Duration::ZERO));
            forward(&server, &client, DELAY)
        })
    };
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            thread::spawn(move || relay(client));
        }
    });
    Ok(own)
}

fn forward(mut from: &TcpStream, mut to: &TcpStream, delay: Duration) -> io::Result<()> {
    to.set_nodelay(true)?;
    let (sender, chunks) = mpsc::channel();
    thread::scope(|scope| {
        scope.spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(len @ 1..) = from.read(&mut buffer)
                && sender.send((Instant::now() + delay, buffer[..len].to_vec())).is_ok()
            {
            }
        });
        for (due, bytes) in chunks {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            to.write_all(&bytes)?;
        }
        to.shutdown(Shutdown::Both)
    })
}
