//! A worker's way to its parent. One thread writes, so events arrive in the order that they were sent.
//! It runs no function and compiles nothing, so its heartbeats go on however busy the worker is.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use wasmill_abi::attr::Position;

use super::messages::{self, WorkerEvent};
use crate::fault::{Location, Place};
use crate::metrics::NodeMetrics;
use crate::task::{Report, Tap};

/// How often taps are emptied, while there are any.
const TAP_PAUSE: Duration = Duration::from_millis(10);
/// The most that is taken from a tap at once. It is more than a tap holds.
const TAP_BYTES: usize = 2 << 20;

pub enum UplinkMessage {
    WorkerEvent(WorkerEvent),
    /// These are the metrics of one node of one of the worker's tasks.
    Watch {
        task: usize,
        node: usize,
        subtask: usize,
        metrics: Arc<NodeMetrics>,
    },
    Heartbeat(Duration),
    CollectMetrics(u64),
    Tap(u64, Tap),
    Untap(u64),
}

#[derive(Clone)]
pub struct Uplink(Sender<UplinkMessage>);

struct Writer {
    socket: UnixStream,
    /// Each task, node and subtask, and its metrics.
    watched: Vec<([usize; 3], Arc<NodeMetrics>)>,
    /// Each with the count of dropped records that the parent has.
    taps: BTreeMap<u64, (Tap, u64)>,
    /// The interval of heartbeats, and when the last was sent.
    heartbeat: (Duration, Instant),
}

impl Uplink {
    pub fn spawn(socket: UnixStream) -> io::Result<Self> {
        let (sender, queued) = mpsc::channel();
        let heartbeat = (Duration::MAX, Instant::now());
        let writer = Writer { socket, watched: Vec::new(), taps: BTreeMap::new(), heartbeat };
        std::thread::Builder::new().name("uplink".into()).spawn(move || writer.run(&queued))?;
        Ok(Uplink(sender))
    }

    /// It fails only once the parent has gone, and then the process is ending.
    pub fn send(&self, up: UplinkMessage) {
        let _ = self.0.send(up);
    }

    pub fn emit(&self, event: WorkerEvent) {
        self.send(UplinkMessage::WorkerEvent(event));
    }
}

impl Writer {
    fn run(mut self, queued: &Receiver<UplinkMessage>) -> io::Result<()> {
        loop {
            let pause = if self.taps.is_empty() { Duration::MAX } else { TAP_PAUSE };
            let up = queued.recv_timeout(pause.min(self.beat()?));
            // First, so that the parent has a task's last records before it hears of its end.
            self.empty_taps()?;
            match up {
                Ok(UplinkMessage::WorkerEvent(event)) => {
                    if let WorkerEvent::Report(task, Report::Finished | Report::Exited(_)) = event {
                        self.send_metrics(|of| of == task)?;
                    }
                    messages::write(&self.socket, &event)?;
                }
                Ok(UplinkMessage::Watch { task, node, subtask, metrics }) => {
                    self.watched.push(([task, node, subtask], metrics));
                }
                Ok(UplinkMessage::Heartbeat(every)) => self.heartbeat.0 = every,
                Ok(UplinkMessage::CollectMetrics(request_id)) => {
                    self.send_metrics(|_| true)?;
                    messages::write(&self.socket, &WorkerEvent::Done(request_id, Ok(())))?;
                }
                Ok(UplinkMessage::Tap(request_id, tap)) => {
                    drop(self.taps.insert(request_id, (tap, 0)))
                }
                Ok(UplinkMessage::Untap(request_id)) => drop(self.taps.remove(&request_id)),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
        }
    }

    /// Sends a heartbeat if one is due, and returns the time until the next.
    fn beat(&mut self) -> io::Result<Duration> {
        let (every, last) = &mut self.heartbeat;
        if last.elapsed() >= *every {
            messages::write(&self.socket, &WorkerEvent::Heartbeat)?;
            *last = Instant::now();
        }
        Ok(every.saturating_sub(last.elapsed()))
    }

    fn send_metrics(&self, wanted: impl Fn(usize) -> bool) -> io::Result<()> {
        let watched = self.watched.iter().filter(|([task, ..], _)| wanted(*task));
        let metrics = watched.map(|([_, node, subtask], of)| (*node, *subtask, of.snapshot()));
        messages::write(&self.socket, &WorkerEvent::Metrics(metrics.collect()))
    }

    fn empty_taps(&mut self) -> io::Result<()> {
        for (request_id, (tap, told)) in &mut self.taps {
            let mut frames = Vec::new();
            while frames.len() < TAP_BYTES
                && let Some(batch) = tap.next(Duration::ZERO).filter(|batch| !batch.is_empty())
            {
                frames.extend_from_slice(&batch);
            }
            let dropped = tap.dropped() - *told;
            *told += dropped;
            if dropped > 0 || !frames.is_empty() {
                messages::write(
                    &self.socket,
                    &WorkerEvent::Tapped(*request_id, frames.into(), dropped),
                )?;
            }
        }
        Ok(())
    }
}

/// Asks the parent, which has the sources, where a record came from.
pub struct Locator {
    uplink: Uplink,
    answers: Receiver<Option<Location>>,
    /// For each origin, the last offset that was asked about, when, and the answer.
    last: HashMap<u32, (u64, Instant, Location)>,
}

impl Locator {
    /// An answer serves for the lines around it for this long, so a flood of errors asks seldom.
    const FRESH: Duration = Duration::from_secs(1);

    pub fn new(uplink: Uplink, answers: Receiver<Option<Location>>) -> Self {
        Locator { uplink, answers, last: HashMap::new() }
    }

    pub fn shared(self) -> impl Fn(Position) -> Option<Location> + Send + Sync {
        let locator = Mutex::new(self);
        move |position| locator.lock().find(position)
    }

    fn find(&mut self, Position { origin, offset }: Position) -> Option<Location> {
        match self.last.get(&origin) {
            Some((.., partition @ Location::Partition(_))) => return Some(partition.clone()),
            Some((near, asked, Location::Line(Place { source, line })))
                if asked.elapsed() < Self::FRESH && near.abs_diff(offset) < u32::MAX.into() =>
            {
                let line = line.wrapping_add(offset.wrapping_sub(*near));
                return Some(Location::Line(Place { source: source.clone(), line }));
            }
            _ => self.uplink.emit(WorkerEvent::Locate(origin, offset)),
        }
        let location = self.answers.recv().ok()??;
        self.last.insert(origin, (offset, Instant::now(), location.clone()));
        Some(location)
    }
}
