//! The whole of a worker process.

use std::collections::BTreeMap;
use std::io::{self, BufReader};
use std::net::{Shutdown, TcpListener};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::thread;

use wasmill_abi::ValueType;
use wasmill_sandbox::{Limits, Loader};

use super::blueprint::Workshop;
use super::messages::{self, Assignment, News, Order};
use super::place;
use super::uplink::{Locator, Up, Uplink};
use crate::exchange::{Barrier, Mesh, Network, Secret};
use crate::fault::Origins;
use crate::job::deploy::{Deployment, Site, TaskHandle};
use crate::job::swap::open_successors;
use crate::task::{Mail, Successor, Tap};
use crate::{Error, Result, metrics};

/// Takes orders from the socket that is standard input, and returns when the parent has gone. The
/// process should then exit, whatever its threads are doing.
pub fn serve_worker(loader: Loader) -> io::Result<()> {
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    socket.peer_addr().map_err(|_| io::Error::other("only `wasmill run` starts a worker"))?;
    let uplink = Uplink::spawn(socket.try_clone()?)?;
    let ((orders, queued), (locations, located)) = (mpsc::channel(), mpsc::channel());
    let (origins, up) =
        (Origins::elsewhere(Locator::new(uplink.clone(), located).shared()), uplink.clone());
    let line = socket.try_clone()?;
    let obey = move || {
        let worker = Worker {
            workshop: Workshop { loader, loaded: BTreeMap::new() },
            uplink: up,
            origins,
            own: Vec::new(),
            tasks: Vec::new(),
            ready: None,
            _network: None,
            opened: BTreeMap::new(),
        };
        let _ = catch_unwind(AssertUnwindSafe(|| worker.obey(&queued)));
        // After a panic this ends the worker, whose parent would else wait for an answer for ever.
        line.shutdown(Shutdown::Both)
    };
    thread::Builder::new().name("orders".into()).stack_size(Limits::THREAD_STACK).spawn(obey)?;
    // This thread does nothing slow, so it sees the parent go.
    let mut socket = BufReader::new(socket);
    while let Ok((ticket, order)) = messages::read(&mut socket) {
        match order {
            Order::Located(location) => drop(locations.send(location)),
            Order::Survey => uplink.send(Up::Survey(ticket)),
            order => drop(orders.send((ticket, order))),
        }
    }
    Ok(())
}

struct Worker {
    workshop: Workshop,
    uplink: Uplink,
    origins: Origins,
    /// For each subtask of the job, whether it runs here.
    own: Vec<bool>,
    tasks: Vec<TaskHandle>,
    /// The tasks until they start, and the worker's number.
    ready: Option<(Deployment, TcpListener, Secret, usize)>,
    _network: Option<Network>,
    /// A swap's operators, by task.
    opened: BTreeMap<usize, Vec<Successor>>,
}

impl Worker {
    fn obey(mut self, orders: &Receiver<(u64, Order)>) {
        for (ticket, order) in orders {
            if let Some(outcome) = self.carry_out(ticket, order) {
                self.uplink.say(News::Done(ticket, outcome));
            }
        }
    }

    /// Returns the answer, if the order has one.
    fn carry_out(&mut self, ticket: u64, order: Order) -> Option<Result> {
        match order {
            Order::Deploy(assignment) => return Some(self.deploy(&assignment)),
            Order::Start(ports) => {
                if let Err(error) = self.start(ports) {
                    self.uplink.say(News::Broken(error.to_string()));
                }
            }
            Order::Open(job, name) => {
                let graphs = self.workshop.build(&job);
                let opened =
                    graphs.and_then(|job| open_successors(&job, &name, |task| self.own[task]));
                return Some(opened.map(|opened| self.opened = opened));
            }
            Order::Prepare => {
                for (task, successors) in std::mem::take(&mut self.opened) {
                    self.tasks[task].put(Mail::Prepare(successors));
                }
                self.uplink.say(News::Prepared);
            }
            Order::Verdict(stands) => {
                self.opened.clear();
                self.tasks.iter().for_each(|task| task.put(Mail::Verdict(stands)));
            }
            Order::Tap(ports) => {
                let ports: Vec<_> = ports.into_iter().map(|(node, port)| (node, port.0)).collect();
                let (sender, tap) = Tap::new(ValueType::Bytes);
                self.uplink.send(Up::Tap(ticket, tap));
                self.tasks
                    .iter()
                    .for_each(|task| task.put(Mail::Tap(ports.clone(), sender.clone())));
                return Some(Ok(()));
            }
            Order::Untap(ticket) => self.uplink.send(Up::Untap(ticket)),
            Order::Close => self.tasks.iter().for_each(|task| task.put(Mail::Close)),
            Order::Cancel => self.tasks.iter().for_each(TaskHandle::cancel),
            Order::Survey | Order::Located(_) => {}
        }
        None
    }

    fn deploy(&mut self, assignment: &Assignment) -> Result {
        let (graphs, here) = (self.workshop.build(&assignment.job)?, assignment.here);
        let (places, metrics) = (place(&graphs, assignment.workers), metrics::for_job(&graphs));
        self.own = places.iter().map(|place| *place == here).collect();
        let states: Vec<_> = (0..metrics.len()).map(|node| assignment.state(node)).collect();
        let uplink = self.uplink.clone();
        let site = Site {
            graphs: &graphs,
            metrics: &metrics,
            origins: &self.origins,
            places: &places,
            here,
            report: Arc::new(move |task, report| uplink.say(News::Report(task, report))),
        };
        // Only sources send the first barrier, and a worker has none.
        let first = Barrier { id: 0, snapshot: false, last: false };
        let states: Vec<_> = states.iter().map(Option::as_ref).collect();
        let deployment = Deployment::new(&site, &states, first, false, None)?;
        self.tasks = deployment.handles.clone();

        for (task, subtask) in graphs.execution.subtasks.iter().enumerate() {
            for &node in graphs.job.vertices[subtask.vertex].nodes.iter().filter(|_| self.own[task])
            {
                let metrics = metrics[node][subtask.index].clone();
                self.uplink.send(Up::Watch { task, node, subtask: subtask.index, metrics });
            }
        }
        let listening = Mesh::listen().and_then(|socket| Ok((socket.local_addr()?, socket)));
        let (address, listener) = listening.map_err(Error::io("a worker cannot listen"))?;
        self.uplink.say(News::Listening(address.port()));
        self.ready = Some((deployment, listener, assignment.secret, here));
        Ok(())
    }

    fn start(&mut self, ports: Vec<u16>) -> Result {
        let Some((mut deployment, listener, secret, here)) = self.ready.take() else {
            return Err(Error::Internal("a worker was started before it had tasks".into()));
        };
        let (mesh, uplink) =
            (Mesh { here, secret, listener: Some(listener), ports }, self.uplink.clone());
        let on_failure = move |why| uplink.say(News::Broken(format!("in worker {here}, {why}")));
        self._network = Some(mesh.start(std::mem::take(&mut deployment.links), on_failure)?);
        deployment.spawn().map(drop)
    }
}
