//! A job's end of its control socket. Each connection has a thread, since a swap takes a while.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use wasmill_engine::job::Tap;

use super::registry::{Claim, Registry};
use super::{Request, Response};
use crate::{Error, ErrorKind, JobControl, Swap};

const MAX_REQUEST: u64 = 1 << 20;
/// How often a quiet tap finds out whether its reader is still there.
const TAP_PROBE: Duration = Duration::from_millis(500);

pub struct Server {
    claim: Claim,
    shared: Arc<Shared>,
    /// Disconnects when no request is being answered.
    answered: mpsc::Receiver<()>,
}

struct Shared {
    name: String,
    job: JobControl,
    /// Those who asked the job to stop, and wait for its end, with whether they asked for a drain.
    waiting: Mutex<Vec<(UnixStream, bool)>>,
    /// Each request holds a clone of this. It is taken away when the job has ended.
    answering: Mutex<Option<mpsc::Sender<()>>>,
}

impl Server {
    /// Serves `job` under its name or, if a running job has that, under `NAME-2` and so on.
    pub fn start(job: JobControl) -> io::Result<Self> {
        let (registry, own) = (Registry::open()?, job.engine.graphs().plan.name.clone());
        let mut names = std::iter::once(own.clone()).chain((2..).map(|n| format!("{own}-{n}")));
        let (name, (claim, listener)) = loop {
            let name = names.next().unwrap_or_default();
            if let Some(claimed) = registry.claim(&name)? {
                break (name, claimed);
            }
        };
        if name != own {
            tracing::warn!(
                "a job called `{own}` is running already, so commands know this one as `{name}`"
            );
        }
        let (answering, answered) = mpsc::channel();
        let shared = Arc::new(Shared {
            name,
            job,
            waiting: Mutex::default(),
            answering: Mutex::new(Some(answering)),
        });
        let accepting = shared.clone();
        thread::Builder::new()
            .name("control".into())
            .spawn(move || accept(&listener, &accepting))?;
        Ok(Server { claim, shared, answered })
    }

    /// Frees the name, and tells those who wait how the job ended.
    pub fn finish(self, outcome: &Result<(), Error>) {
        drop(self.claim);
        drop(self.shared.answering.lock().take());
        // So that a tap gets its last records, and a swap its answer, before the process ends.
        let _ = self.answered.recv_timeout(Duration::from_millis(500));
        for (stream, drain) in self.shared.waiting.lock().drain(..) {
            let response = match outcome {
                Err(error) => failed(error),
                Ok(()) if drain && !self.shared.job.engine.is_drained() => Response::Failed {
                    message: "the job was stopping already, and has left its windows open\n\
                              help: run it again, and then drain it"
                        .into(),
                    invalid: false,
                },
                Ok(()) => Response::Done,
            };
            let _ = respond(&stream, &response);
        }
    }
}

fn accept(listener: &UnixListener, shared: &Arc<Shared>) {
    for stream in listener.incoming() {
        let shared = shared.clone();
        // A client that goes away concerns nobody else.
        let serving =
            stream.and_then(|stream| thread::Builder::new().spawn(move || serve(stream, &shared)));
        if serving.is_err() {
            // Out of files or threads, which may pass.
            thread::sleep(Duration::from_millis(100));
        }
    }
}

fn failed(error: &Error) -> Response {
    Response::Failed { message: error.to_string(), invalid: error.kind() == ErrorKind::Invalid }
}

fn respond(mut stream: &UnixStream, response: &Response) -> io::Result<()> {
    stream.write_all((serde_json::to_string(response)? + "\n").as_bytes())
}

fn serve(stream: UnixStream, shared: &Shared) -> io::Result<()> {
    let mut line = String::new();
    stream.set_read_timeout(Some(Duration::from_secs(10)))?;
    BufReader::new((&stream).take(MAX_REQUEST)).read_line(&mut line)?;
    let _answering = shared.answering.lock().clone();
    let job = &shared.job;
    let outcome = match serde_json::from_str(&line) {
        Err(_) => Err(Error::invalid(
            "the job does not know this request; is it run by another version of Wasmill?",
        )),
        Ok(Request::Status) => {
            let mut status = job.status();
            status.name.clone_from(&shared.name);
            return respond(&stream, &Response::Status(Box::new(status)));
        }
        Ok(Request::Stop { drain }) => {
            shared.waiting.lock().push((stream, drain));
            job.engine.stop(drain);
            return Ok(());
        }
        Ok(Request::Savepoint { dir }) => job.savepoint(dir),
        Ok(Request::Swap { module, path, config, files }) => {
            job.swap(Swap::new(&module, path).with(config, files))
        }
        Ok(Request::Describe) => {
            let file = job.files().job.as_ref().map(|file| file.path.clone()).unwrap_or_default();
            respond(&stream, &Response::Job { file })?;
            return (&stream).write_all(&job.engine.graphs().to_bytes());
        }
        Ok(Request::Rollback { module, rewind: false }) => job.rollback(&module),
        Ok(Request::Rollback { module, rewind: true }) => job.rewind(&module),
        Ok(Request::Apply { path, parallelism, drop_state, dry_run }) => {
            match job.plan_apply_at(&path, &drop_state, parallelism) {
                Ok(planned) => {
                    respond(&stream, &Response::Changes(planned.changes().to_vec()))?;
                    if dry_run { Ok(()) } else { planned.commit() }
                }
                Err(error) => Err(error),
            }
        }
        Ok(Request::Tap { step }) => match job.engine.tap(&step) {
            Ok(tap) => return relay(&tap, &stream),
            Err(error) => Err(Error::engine(error)),
        },
    };
    respond(&stream, &outcome.as_ref().map_or_else(failed, |()| Response::Done))
}

fn relay(tap: &Tap, mut stream: &UnixStream) -> io::Result<()> {
    respond(stream, &Response::Tapping(tap.value_type))?;
    while let Some(frames) = tap.next(TAP_PROBE) {
        stream
            .write_all([tap.dropped(), frames.len() as u64].map(u64::to_le_bytes).as_flattened())?;
        stream.write_all(&frames)?;
    }
    Ok(())
}
