//! One worker process, as its parent knows it.

use std::collections::HashMap;
use std::io::{self, BufReader};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};

use parking_lot::Mutex;
use wasmill_abi::attr::Position;

use super::Workers;
use super::heartbeat::HeartbeatMonitor;
use super::messages::{self, WorkerCommand, WorkerEvent};
use super::pool::Shared;
use crate::Result;

pub struct Worker {
    pub pid: u32,
    pub connection: Arc<Connection>,
    socket: UnixStream,
    reader: Mutex<Option<JoinHandle<()>>>,
}

/// The commands to one worker, and their answers.
pub struct Connection {
    /// A thread writes these, so that a worker which is stuck blocks nobody.
    commands: Sender<(u64, WorkerCommand)>,
    /// Who waits for the answer to each request. `None` once the worker has gone.
    waiting: Mutex<Option<HashMap<u64, Sender<Result>>>>,
    pub port: OnceLock<u16>,
}

impl Connection {
    /// A worker that has gone takes no commands, and `answer` is dropped.
    pub fn send(&self, request_id: u64, command: WorkerCommand, answer: Option<Sender<Result>>) {
        if let Some(waiting) = &mut *self.waiting.lock() {
            waiting.extend(answer.map(|answer| (request_id, answer)));
            let _ = self.commands.send((request_id, command));
        }
    }

    fn handle(&self, event: WorkerEvent, shared: &Shared) {
        match event {
            WorkerEvent::Done(request_id, outcome) => {
                let asker = self.waiting.lock().as_mut().and_then(|all| all.remove(&request_id));
                // It may have tired of waiting.
                let _ = asker.map(|asker| asker.send(outcome));
            }
            WorkerEvent::Heartbeat => {}
            WorkerEvent::Listening(port) => drop(self.port.set(port)),
            WorkerEvent::Report(task, report) => (shared.report)(task, report),
            WorkerEvent::Tapped(request_id, frames, dropped) => {
                if let Some(tap) = shared.taps.lock().get(&request_id) {
                    tap.count_dropped(dropped);
                    tap.offer(&frames);
                }
            }
            WorkerEvent::Metrics(all) => {
                for (node, subtask, metrics) in all {
                    shared.metrics[node][subtask].mirror(metrics);
                }
            }
            WorkerEvent::Locate(origin, offset) => {
                let location = shared.origins.find(Position { origin, offset });
                self.send(0, WorkerCommand::Located(location), None);
            }
            WorkerEvent::Broken(why) => shared.lose(why),
        }
    }
}

impl Worker {
    pub fn spawn(number: usize, workers: &Workers, shared: Arc<Shared>) -> io::Result<Self> {
        let ((socket, theirs), (commands, queued)) = (UnixStream::pair()?, mpsc::channel());
        let (command, timeout) = ((workers.command)(), workers.timeout);
        let monitor = HeartbeatMonitor::new(socket.try_clone()?, timeout)?;
        let _ = commands.send((0, WorkerCommand::Heartbeat(monitor.interval())));
        let (writing, mut reading) = (socket.try_clone()?, BufReader::new(monitor));
        let write =
            move || queued.iter().try_for_each(|command| messages::write(&writing, &command));
        thread::Builder::new().name(format!("tell {number}")).spawn(write)?;

        let connection = Connection {
            commands,
            waiting: Mutex::new(Some(HashMap::new())),
            port: OnceLock::new(),
        };
        let (connection, (started, start)) = (Arc::new(connection), mpsc::channel());
        let own = connection.clone();
        // This thread starts the process too, since Linux ends that when the thread ends.
        let keep = move || {
            let mut child = match start_process(command, theirs) {
                Ok(child) => child,
                Err(error) => return drop(started.send(Err(error))),
            };
            let _ = started.send(Ok(child.id()));
            let end = loop {
                match messages::read(&mut reading) {
                    Ok(event) => own.handle(event, &shared),
                    Err(error) => break error.kind(),
                }
            };
            // If it has ended by itself, this leaves its status as it is.
            let _ = child.kill();
            let worker = format!("worker {number} (pid {})", child.id());
            if end == io::ErrorKind::TimedOut {
                // A frozen process may end only once it thaws, and the job does not wait for that.
                let _ = thread::Builder::new().name("reaper".into()).spawn(move || child.wait());
                shared.lose(format!("{worker} was silent for {timeout:?} and was killed"));
            } else {
                let how =
                    child.wait().map_or_else(|error| error.to_string(), |end| end.to_string());
                shared.lose(format!("{worker} died with {how}"));
            }
            *own.waiting.lock() = None;
        };
        let reader = thread::Builder::new().name(format!("worker {number}")).spawn(keep)?;
        let pid = start.recv().map_err(io::Error::other)??;
        Ok(Worker { pid, connection, socket, reader: Mutex::new(Some(reader)) })
    }

    /// Begins to end the process.
    pub fn disconnect(&self) {
        // It fails only if the worker has gone already.
        let _ = self.socket.shutdown(Shutdown::Both);
    }

    /// Waits until the process can do nothing more, and all that it said has been passed on.
    pub fn join(&self) {
        let _ = self.reader.lock().take().map(JoinHandle::join);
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
