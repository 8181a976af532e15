//! The thread that owns one opened function.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::{self, JoinHandle};

use parking_lot::{Mutex, MutexGuard};
use wasmill_abi::Op;
use wasmill_sandbox::{Failure, Fault, Function, Limits, Request, Secrets, Setup, Slot};

use crate::Result;
use crate::modules::{Lease, Settings};

pub const PANICKED: &str = "Wasmill's native library panicked, which is a bug; see standard error";

pub struct Call {
    pub op: Op,
    pub frames: Vec<u8>,
    pub slots: Vec<Slot>,
    pub records: usize,
    pub longest_key: usize,
}

/// The Java class `Guest` has the same numbers.
#[derive(Clone, Copy)]
pub enum Status {
    /// The bytes are a checked reply.
    Replied = 0,
    Retry = 1,
    /// The bytes describe the fault of the call's one record.
    Blamed = 2,
}

pub struct Answer {
    pub status: Status,
    pub bytes: Vec<u8>,
    pub budget: usize,
}

/// Lines with their levels. `log_rate` and `timeout` bound how many one call can leave here.
#[derive(Clone, Default)]
pub struct Logs(Arc<Mutex<Vec<(u32, String)>>>);

impl Logs {
    fn lines(&self) -> MutexGuard<'_, Vec<(u32, String)>> {
        self.0.lock()
    }

    pub fn take(&self) -> Vec<(u32, String)> {
        std::mem::take(&mut self.lines())
    }
}

pub struct Worker {
    calls: Sender<Call>,
    answers: Receiver<Result<Answer>>,
    thread: JoinHandle<()>,
    logs: Logs,
}

impl Worker {
    /// Returns once the function has opened.
    pub fn start(lease: Lease, settings: Settings) -> Result<Self> {
        let logs = Logs::default();
        let sink = logs.clone();
        let setup = Setup {
            function: settings.function,
            config: settings.config,
            max_record: settings.max_record,
            logger: Arc::new(move |level, text| sink.lines().push((level as u32, text.to_owned()))),
            secrets: Secrets::default(),
        };
        let ((calls, incoming), (outgoing, answers)) = (channel(), channel());
        let (opened, opening) = channel();
        let thread = thread::Builder::new().name("wasmill".into()).stack_size(Limits::THREAD_STACK);
        // A send fails only where nobody waits for it any more.
        let thread = thread.spawn(move || {
            let lease = lease;
            match Function::open(&lease.module, setup) {
                Ok(function) if !function.info().states.is_empty() => drop(
                    opened.send(Err(Fault::new("it has named states, which Flink does not keep"))),
                ),
                Err(fault) => drop(opened.send(Err(fault))),
                Ok(mut function) => {
                    let _ = opened.send(Ok(()));
                    for call in incoming {
                        let _ = outgoing.send(answer(&mut function, call));
                    }
                }
            }
        })?;
        opening.recv().map_err(|_| PANICKED)??;
        Ok(Worker { calls, answers, thread, logs })
    }

    pub fn call(&mut self, call: Call) -> Result<Answer> {
        self.calls.send(call).map_err(|_| PANICKED)?;
        self.answers.recv().map_err(|_| PANICKED)?
    }

    pub fn logs(&self) -> &Logs {
        &self.logs
    }

    pub fn has_logs(&self) -> bool {
        !self.logs.lines().is_empty()
    }

    /// Frees the instance, which may log a last time.
    pub fn stop(self) -> Logs {
        drop(self.calls);
        // A panic was reported by the call that met it.
        let _ = self.thread.join();
        self.logs
    }
}

fn answer(function: &mut Function, call: Call) -> Result<Answer> {
    let Call { op, records, longest_key, .. } = call;
    let request = Request { longest_key, ..Request::new(op, &call.frames, &call.slots, records) };
    let (status, bytes) = match function.call(request) {
        Ok(reply) => (Status::Replied, reply.frames.to_vec()),
        Err(Failure::Retry) => (Status::Retry, Vec::new()),
        Err(Failure::Blamed(fault)) => (Status::Blamed, describe(fault)),
        Err(Failure::Broken(fault)) => return Err(fault.into()),
    };
    Ok(Answer { status, bytes, budget: function.budget() })
}

/// A fault as the JSON that the Java class `Fault` reads.
pub fn describe(Fault { message, backtrace, .. }: Fault) -> Vec<u8> {
    serde_json::json!({ "message": message, "backtrace": backtrace }).to_string().into_bytes()
}
