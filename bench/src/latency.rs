//! From a socket to the sink at a steady rate, beside Flink at the same buffer timeout. Both are
//! timed from outside, from when a line was due and not from when it could be written.

use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use crate::jvm::Jvm;
use crate::rig::{Figure, RUNS, Rig, Target, compare, row};

/// 100,000 lines a second.
const GAP: Duration = Duration::from_micros(10);
const PAUSE: Duration = Duration::from_micros(250);
const WARM_UP: usize = 800_000;
const TURN: usize = 200_000;
/// Line n is the word `n % KEYS`, so that a word and its running count name their line.
const KEYS: usize = 10_000;

pub fn rows(rig: &Rig) -> Result<()> {
    let Some(jvm) = Jvm::new(rig)? else { return Ok(()) };
    // Flink waits for its buffers at each shuffle, so the first shape is its best.
    for (shape, splitters) in [("one shuffle", 1), ("two shuffles", 2)] {
        let [[median, p99], [flink_median, flink_p99]] = race(rig, &jvm, splitters)?;
        let what = format!("socket to sink at 100,000 records a second, {shape}: p99");
        compare(&what, p99, "Flink", flink_p99, "ms", Target::AtMost(1.0));
        row("the same", p99.show("ms"), "15 ms", p99.median / 15.0, Target::AtMost(1.0));
        compare("the same: median", median, "Flink", flink_median, "ms", Target::None);
    }
    Ok(())
}

/// The median and the p99 of Wasmill and of Flink. Both stay up, and one at a time gets lines.
fn race(rig: &Rig, jvm: &Jvm, splitters: usize) -> Result<[[Figure; 2]; 2]> {
    let toml = |port| {
        format!(
            r#"parallelism = 2
            modules.words.path = "${{WASM}}/wordcount.wasm"
            step = [
                {{ source = "socket", address = "127.0.0.1:{port}" }},
                {{ flat_map = "words.split", parallelism = {splitters} }},
                {{ id = "count", reduce = "words.add" }},
                {{ sink = "stdout" }},
            ]"#
        )
    };
    let peer =
        |port: u16| jvm.job(&["WordCount", "socket", &port.to_string(), &splitters.to_string()]);
    let mut jobs =
        [Fed::start(|port| rig.job("latency", &toml(port)))?, Fed::start(|port| Ok(peer(port)))?];
    // Whole rounds of the keys, so that no two lines of a word are near enough to change places.
    let lines = |count| rig.shrunk(count).next_multiple_of(KEYS);
    for job in &mut jobs {
        job.feed(lines(WARM_UP))?;
    }
    let mut figures = [(); 2].map(|()| [Vec::new(), Vec::new()]);
    for _ in 0..RUNS {
        for (job, [medians, tails]) in jobs.iter_mut().zip(&mut figures) {
            let mut delays = job.feed(lines(TURN))?;
            delays.sort();
            let percentile = |rank: usize| delays[delays.len() * rank / 100].as_secs_f64() * 1e3;
            medians.push(percentile(50));
            tails.push(percentile(99));
        }
    }
    jobs.into_iter().try_for_each(Fed::finish)?;
    Ok(figures.map(|side| side.map(Figure::new)))
}

/// A running job. It ends when its socket closes, so it never outlives this process.
struct Fed {
    process: Child,
    socket: TcpStream,
    results: BufReader<ChildStdout>,
    sent: usize,
}

impl Fed {
    /// `command` is given the port that the job is to read from.
    fn start(command: impl Fn(u16) -> Result<Command>) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        listener.set_nonblocking(true)?;
        let mut process = command(listener.local_addr()?.port())?.stdout(Stdio::piped()).spawn()?;
        let socket = loop {
            match listener.accept() {
                Ok((socket, _)) => break socket,
                Err(error) if error.kind() != ErrorKind::WouldBlock => bail!(error),
                Err(_) => ensure!(process.try_wait()?.is_none(), "a job ended before it connected"),
            }
            std::thread::sleep(Duration::from_millis(20));
        };
        socket.set_nonblocking(false)?;
        socket.set_nodelay(true)?;
        let results = BufReader::with_capacity(1 << 16, process.stdout.take().context("no pipe")?);
        Ok(Fed { process, socket, results, sent: 0 })
    }

    /// Sends `count` more lines, and returns how long after it was due each one's result came.
    fn feed(&mut self, count: usize) -> Result<Vec<Duration>> {
        let (socket, start) = (self.socket.try_clone()?, Instant::now());
        let sender = std::thread::spawn(move || send(socket, start, count));
        let (mut delays, mut line) = (vec![None; count], String::new());
        for _ in 0..count {
            line.clear();
            ensure!(self.results.read_line(&mut line)? > 0, "a job ended early");
            let index = line_of(&line).and_then(|index| index.checked_sub(self.sent));
            let index = index.filter(|index| *index < count);
            let index = index.with_context(|| format!("a wrong result: {line}"))?;
            delays[index] = Some((start + GAP * index as u32).elapsed());
        }
        sender.join().ok().context("the sender panicked")??;
        self.sent += count;
        delays.into_iter().collect::<Option<_>>().context("a result came twice")
    }

    fn finish(mut self) -> Result<()> {
        drop(self.socket);
        ensure!(self.results.fill_buf()?.is_empty(), "a job printed too much");
        ensure!(self.process.wait()?.success(), "a job failed");
        Ok(())
    }
}

/// Writes all lines that are due, again and again. A stall so counts against every line behind it.
fn send(mut socket: TcpStream, start: Instant, count: usize) -> Result<()> {
    let (mut next, mut text) = (0, Vec::new());
    while next < count {
        let due = count.min(start.elapsed().div_duration_f64(GAP) as usize + 1);
        text.clear();
        (next..due).try_for_each(|index| writeln!(text, "{}", index % KEYS))?;
        socket.write_all(&text)?;
        next = due;
        std::thread::sleep(PAUSE);
    }
    Ok(())
}

fn line_of(result: &str) -> Option<usize> {
    let (word, count) = result.trim_end().split_once('\t')?;
    Some(count.parse::<usize>().ok()?.checked_sub(1)? * KEYS + word.parse::<usize>().ok()?)
}
