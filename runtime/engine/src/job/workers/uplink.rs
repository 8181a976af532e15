//! A worker's way to its parent. One thread writes, so the news arrives in the order that it was said.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use wasmill_abi::attr::Position;

use super::crew::lock;
use super::messages::{self, News};
use crate::fault::{Location, Place};
use crate::metrics::NodeMetrics;
use crate::task::{Report, Tap};

/// How often taps are emptied, while there are any.
const TAP_PAUSE: Duration = Duration::from_millis(10);
/// The most that is taken from a tap at once. It is more than a tap holds.
const TAP_BYTES: usize = 2 << 20;

pub enum Up {
    News(News),
    /// These are the metrics of one node of one of the worker's tasks.
    Watch {
        task: usize,
        node: usize,
        subtask: usize,
        metrics: Arc<NodeMetrics>,
    },
    Survey(u64),
    Tap(u64, Tap),
    Untap(u64),
}

#[derive(Clone)]
pub struct Uplink(Sender<Up>);

struct Writer {
    socket: UnixStream,
    /// Each task, node and subtask, and its metrics.
    watched: Vec<([usize; 3], Arc<NodeMetrics>)>,
    /// Each with the count of dropped records that the parent has.
    taps: BTreeMap<u64, (Tap, u64)>,
}

impl Uplink {
    pub fn spawn(socket: UnixStream) -> io::Result<Self> {
        let (sender, queued) = mpsc::channel();
        let writer = Writer { socket, watched: Vec::new(), taps: BTreeMap::new() };
        std::thread::Builder::new().name("uplink".into()).spawn(move || writer.run(&queued))?;
        Ok(Uplink(sender))
    }

    /// It fails only once the parent has gone, and then the process is ending.
    pub fn send(&self, up: Up) {
        let _ = self.0.send(up);
    }

    pub fn say(&self, news: News) {
        self.send(Up::News(news));
    }
}

impl Writer {
    fn run(mut self, queued: &Receiver<Up>) -> io::Result<()> {
        loop {
            let pause = if self.taps.is_empty() { Duration::MAX } else { TAP_PAUSE };
            let up = queued.recv_timeout(pause);
            // First, so that the parent has a task's last records before it hears of its end.
            self.empty_taps()?;
            match up {
                Ok(Up::News(news)) => {
                    if let News::Report(task, Report::Finished | Report::Exited(_)) = news {
                        self.send_figures(|of| of == task)?;
                    }
                    messages::write(&self.socket, &news)?;
                }
                Ok(Up::Watch { task, node, subtask, metrics }) => {
                    self.watched.push(([task, node, subtask], metrics));
                }
                Ok(Up::Survey(ticket)) => {
                    self.send_figures(|_| true)?;
                    messages::write(&self.socket, &News::Done(ticket, Ok(())))?;
                }
                Ok(Up::Tap(ticket, tap)) => drop(self.taps.insert(ticket, (tap, 0))),
                Ok(Up::Untap(ticket)) => drop(self.taps.remove(&ticket)),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
        }
    }

    fn send_figures(&self, wanted: impl Fn(usize) -> bool) -> io::Result<()> {
        let watched = self.watched.iter().filter(|([task, ..], _)| wanted(*task));
        let figures = watched.map(|([_, node, subtask], of)| (*node, *subtask, of.figures()));
        messages::write(&self.socket, &News::Figures(figures.collect()))
    }

    fn empty_taps(&mut self) -> io::Result<()> {
        for (ticket, (tap, told)) in &mut self.taps {
            let mut frames = Vec::new();
            while frames.len() < TAP_BYTES
                && let Some(batch) = tap.next(Duration::ZERO).filter(|batch| !batch.is_empty())
            {
                frames.extend_from_slice(&batch);
            }
            let dropped = tap.dropped() - *told;
            *told += dropped;
            if dropped > 0 || !frames.is_empty() {
                messages::write(&self.socket, &News::Tapped(*ticket, frames.into(), dropped))?;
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
        move |position| lock(&locator).find(position)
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
            _ => self.uplink.say(News::Locate(origin, offset)),
        }
        let location = self.answers.recv().ok()??;
        self.last.insert(origin, (offset, Instant::now(), location.clone()));
        Some(location)
    }
}
