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

use super::messages::{self, Assignment, WorkerCommand, WorkerEvent};
use super::place;
use super::spec::ModuleCache;
use super::uplink::{Locator, Uplink, UplinkMessage};
use crate::connector::Connectors;
use crate::exchange::{Barrier, Mesh, Network, Secret};
use crate::fault::Origins;
use crate::job::{Deployment, DeploymentSpec, Environment, TaskExecutor, TaskGateway};
use crate::task::Tap;
use crate::{Error, Result, metrics};

/// Takes commands from the socket that is standard input, and returns when the parent has gone. The
/// process should then exit, whatever its threads are doing.
pub fn serve_worker(loader: Loader) -> io::Result<()> {
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    socket.peer_addr().map_err(|_| io::Error::other("only `wasmill run` starts a worker"))?;
    let uplink = Uplink::spawn(socket.try_clone()?)?;
    let ((commands, queued), (locations, located)) = (mpsc::channel(), mpsc::channel());
    let (origins, up) =
        (Origins::elsewhere(Locator::new(uplink.clone(), located).shared()), uplink.clone());
    let line = socket.try_clone()?;
    let serve = move || {
        let worker = Worker {
            modules: ModuleCache { loader, loaded: BTreeMap::new() },
            uplink: up,
            origins,
            executor: TaskExecutor::default(),
            ready: None,
            _network: None,
        };
        let _ = catch_unwind(AssertUnwindSafe(|| worker.serve(&queued)));
        // After a panic this ends the worker, whose parent would else wait for an answer for ever.
        line.shutdown(Shutdown::Both)
    };
    thread::Builder::new().name("commands".into()).stack_size(Limits::THREAD_STACK).spawn(serve)?;
    // This thread does nothing slow, so it sees the parent go.
    let mut socket = BufReader::new(socket);
    while let Ok((request_id, command)) = messages::read(&mut socket) {
        match command {
            WorkerCommand::Heartbeat(every) => uplink.send(UplinkMessage::Heartbeat(every)),
            WorkerCommand::Located(location) => drop(locations.send(location)),
            WorkerCommand::CollectMetrics => uplink.send(UplinkMessage::CollectMetrics(request_id)),
            command => drop(commands.send((request_id, command))),
        }
    }
    Ok(())
}

struct Worker {
    modules: ModuleCache,
    uplink: Uplink,
    origins: Origins,
    executor: TaskExecutor,
    /// The tasks until they start, and the worker's number.
    ready: Option<(Deployment, TcpListener, Secret, usize)>,
    _network: Option<Network>,
}

impl Worker {
    fn serve(mut self, commands: &Receiver<(u64, WorkerCommand)>) {
        for (request_id, command) in commands {
            if let Some(outcome) = self.carry_out(request_id, command) {
                self.uplink.emit(WorkerEvent::Done(request_id, outcome));
            }
        }
    }

    /// Returns the answer, if the command has one.
    fn carry_out(&mut self, request_id: u64, command: WorkerCommand) -> Option<Result> {
        match command {
            WorkerCommand::Deploy(assignment) => return Some(self.deploy(&assignment)),
            WorkerCommand::Start(ports) => {
                if let Err(error) = self.start(ports) {
                    self.uplink.emit(WorkerEvent::Broken(error.to_string()));
                }
            }
            WorkerCommand::Task(command) => self.executor.send(command),
            WorkerCommand::Stage(swap, job, module) => {
                let graphs = self.modules.build(&job);
                return Some(graphs.and_then(|graphs| self.executor.stage(swap, &graphs, &module)));
            }
            WorkerCommand::Tap(outputs) => {
                let (sender, tap) = Tap::new(ValueType::Bytes);
                self.uplink.send(UplinkMessage::Tap(request_id, tap));
                self.executor.attach(&outputs, &sender);
                return Some(Ok(()));
            }
            WorkerCommand::Untap(id) => self.uplink.send(UplinkMessage::Untap(id)),
            WorkerCommand::Heartbeat(_)
            | WorkerCommand::CollectMetrics
            | WorkerCommand::Located(_) => {}
        }
        None
    }

    fn deploy(&mut self, assignment: &Assignment) -> Result {
        let (graphs, here) = (self.modules.build(&assignment.job)?, assignment.here);
        let (places, metrics) =
            (place(&graphs, assignment.workers), Arc::new(metrics::for_job(&graphs)));
        let states: Vec<_> = (0..metrics.len()).map(|node| assignment.state(node)).collect();
        let states: Vec<_> = states.iter().map(Option::as_ref).collect();
        let (reports, losses) = (self.uplink.clone(), self.uplink.clone());
        let (loader, mirror) = (self.modules.loader.clone(), assignment.mirror.clone());
        let spec = DeploymentSpec {
            graphs: &graphs,
            states: &states,
            // Only sources send the first barrier, and a worker has none.
            first: Barrier { id: 0, snapshot: false, last: false, savepoint: false, swap: None },
            ended: false,
            rewinds: false,
            connectors: &Connectors::new(),
            retained: None,
            metrics: metrics.clone(),
            origins: self.origins.clone(),
            environment: &Environment::of_worker(&graphs.plan, loader, mirror.map(Into::into)),
            report: Arc::new(move |task, report| reports.emit(WorkerEvent::Report(task, report))),
            report_loss: Arc::new(move |why| losses.emit(WorkerEvent::Broken(why))),
        };
        let deployment = Deployment::new(spec, &places, here)?;
        self.executor = deployment.executor.clone();

        for (task, subtask) in graphs.execution.subtasks.iter().enumerate() {
            for &node in
                graphs.job.vertices[subtask.vertex].nodes.iter().filter(|_| places[task] == here)
            {
                let metrics = metrics[node][subtask.index].clone();
                self.uplink.send(UplinkMessage::Watch {
                    task,
                    node,
                    subtask: subtask.index,
                    metrics,
                });
            }
        }
        let listening = Mesh::listen().and_then(|socket| Ok((socket.local_addr()?, socket)));
        let (address, listener) = listening.map_err(Error::io("a worker cannot listen"))?;
        self.uplink.emit(WorkerEvent::Listening(address.port()));
        self.ready = Some((deployment, listener, assignment.secret, here));
        Ok(())
    }

    fn start(&mut self, ports: Vec<u16>) -> Result {
        let Some((mut deployment, listener, secret, here)) = self.ready.take() else {
            return Err(Error::Internal("a worker was started before it had tasks".into()));
        };
        let (mesh, uplink) =
            (Mesh { here, secret, listener: Some(listener), ports }, self.uplink.clone());
        let on_failure =
            move |why| uplink.emit(WorkerEvent::Broken(format!("in worker {here}, {why}")));
        self._network = Some(mesh.start(std::mem::take(&mut deployment.links), on_failure)?);
        deployment.spawn()
    }
}
