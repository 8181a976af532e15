//! One worker process, as its parent knows it.

use std::collections::HashMap;
use std::io::{self, BufReader};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, JoinHandle};

use wasmill_abi::attr::Position;

use super::crew::{Shared, lock};
use super::messages::{self, News, Order};
use crate::Result;
use crate::job::coordinator::Event;

pub struct Worker {
    pub pid: u32,
    pub line: Arc<Line>,
    socket: UnixStream,
    keeper: Mutex<Option<JoinHandle<()>>>,
}

/// The talk with one worker.
pub struct Line {
    /// A thread writes these, so that a worker which is stuck blocks nobody.
    orders: Sender<(u64, Order)>,
    /// Who waits for the answer to each ticket. `None` once the worker has gone.
    waiting: Mutex<Option<HashMap<u64, Sender<Result>>>>,
    pub port: OnceLock<u16>,
}

impl Line {
    /// A worker that has gone takes no orders, and `answer` is dropped.
    pub fn send(&self, ticket: u64, order: Order, answer: Option<Sender<Result>>) {
        if let Some(waiting) = &mut *lock(&self.waiting) {
            waiting.extend(answer.map(|answer| (ticket, answer)));
            let _ = self.orders.send((ticket, order));
        }
    }

    fn hear(&self, news: News, shared: &Shared) {
        match news {
            News::Done(ticket, outcome) => {
                let asker = lock(&self.waiting).as_mut().and_then(|all| all.remove(&ticket));
                // It may have tired of waiting.
                let _ = asker.map(|asker| asker.send(outcome));
            }
            News::Listening(port) => drop(self.port.set(port)),
            News::Report(task, report) => shared.notify(Event::Report(task, report)),
            News::Prepared => shared.notify(Event::Prepared),
            News::Tapped(ticket, frames, dropped) => {
                if let Some(tap) = lock(&shared.taps).get(&ticket) {
                    tap.count_dropped(dropped);
                    tap.offer(&frames);
                }
            }
            News::Figures(all) => {
                for (node, subtask, figures) in all {
                    shared.metrics[node][subtask].mirror(figures);
                }
            }
            News::Locate(origin, offset) => {
                let location = shared.origins.find(Position { origin, offset });
                self.send(0, Order::Located(location), None);
            }
            News::Broken(why) => shared.lose(why),
        }
    }
}

impl Worker {
    pub fn spawn(number: usize, command: Command, shared: Arc<Shared>) -> io::Result<Self> {
        let ((socket, theirs), (orders, queued)) = (UnixStream::pair()?, mpsc::channel());
        let (writing, mut reading) = (socket.try_clone()?, BufReader::new(socket.try_clone()?));
        let write = move || queued.iter().try_for_each(|order| messages::write(&writing, &order));
        thread::Builder::new().name(format!("tell {number}")).spawn(write)?;

        let line =
            Line { orders, waiting: Mutex::new(Some(HashMap::new())), port: OnceLock::new() };
        let (line, (started, start)) = (Arc::new(line), mpsc::channel());
        let own = line.clone();
        // This thread starts the process too, since Linux ends that when the thread ends.
        let keep = move || {
            let mut child = match start_process(command, theirs) {
                Ok(child) => child,
                Err(error) => return drop(started.send(Err(error))),
            };
            let _ = started.send(Ok(child.id()));
            while let Ok(news) = messages::read(&mut reading) {
                own.hear(news, &shared);
            }
            // If it has ended by itself, this leaves its status as it is.
            let _ = child.kill();
            let how = child.wait().map_or_else(|error| error.to_string(), |end| end.to_string());
            shared.lose(format!("worker {number} (pid {}) died with {how}", child.id()));
            *lock(&own.waiting) = None;
        };
        let keeper = thread::Builder::new().name(format!("worker {number}")).spawn(keep)?;
        let pid = start.recv().map_err(io::Error::other)??;
        Ok(Worker { pid, line, socket, keeper: Mutex::new(Some(keeper)) })
    }

    /// Begins to end the process.
    pub fn hang_up(&self) {
        // It fails only if the worker has gone already.
        let _ = self.socket.shutdown(Shutdown::Both);
    }

    /// Waits until the process is gone, and all that it said has been passed on.
    pub fn join(&self) {
        let _ = lock(&self.keeper).take().map(JoinHandle::join);
    }
}

fn start_process(mut command: Command, socket: UnixStream) -> io::Result<Child> {
    let bind_to_parent = || {
        // SAFETY: these are plain system calls, which a forked child may make before `exec`.
        unsafe {
            // A terminal or a service manager signals all of a job's processes, and the parent
            // needs its workers for a clean stop.
            libc::signal(libc::SIGINT, libc::SIG_IGN);
            libc::signal(libc::SIGTERM, libc::SIG_IGN);
            // A worker ends when its socket closes. This also ends one that is stopped.
            #[cfg(target_os = "linux")]
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
        }
        Ok(())
    };
    // SAFETY: the closure takes no lock and allocates nothing.
    unsafe { command.pre_exec(bind_to_parent) };
    command.stdin(OwnedFd::from(socket)).stdout(Stdio::null()).spawn()
}
