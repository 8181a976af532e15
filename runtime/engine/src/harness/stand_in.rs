//! What takes the place of a job's sources and sinks in a test.

use std::sync::Arc;
use std::task::{Wake, Waker};
use std::thread::{self, Thread};

use wasmill_abi::ValueType;

use crate::connector::{
    InputStatus, OpenContext, Sink, SinkWriter, Source, SourceOutput, SourceReader, Traits,
};
use crate::fault::{Origins, Reporter};
use crate::graph::Output;
use crate::operator::Context;
use crate::{Error, Result};

/// A source or a sink that completes a graph, and is never opened.
pub struct StandIn(pub ValueType);

fn traits() -> Traits {
    Traits { kind: "test", ..Traits::default() }
}

fn cannot_open<T>() -> Result<T> {
    Err(Error::Invalid("a harness's steps cannot run as a job".into()))
}

impl Source for StandIn {
    fn traits(&self) -> Traits {
        traits()
    }

    fn value_type(&self) -> ValueType {
        self.0
    }

    fn open(&self, _: &OpenContext<'_>) -> Result<Vec<Box<dyn SourceReader>>> {
        cannot_open()
    }
}

impl Sink for StandIn {
    fn traits(&self) -> Traits {
        traits()
    }

    fn open(&self, _: &OpenContext<'_>) -> Result<Vec<Box<dyn SinkWriter>>> {
        cannot_open()
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Reads `source` to its end on this thread, and gives `each` its frames as they come.
pub fn read_source<E: From<Error>>(
    source: &dyn Source,
    max_record: usize,
    origins: &Origins,
    mut each: impl FnMut(&[u8]) -> Result<(), E>,
) -> Result<(), E> {
    let step = "input";
    source.check(&[]).map_err(|(_, why)| Error::Invalid(why))?;
    let readers = source.open(&OpenContext {
        step,
        parallelism: 1,
        max_record,
        checkpointing: false,
        restored: Vec::new(),
        ended: false,
        ordered: true,
        idle: None,
        zone: None,
        outputs: &[],
        origins,
    })?;
    let reporter = Reporter::bare(step, source.value_type(), origins.clone());
    let mut cx = Context::new(0, &[Output::Main], reporter, Arc::default());
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    for mut reader in readers {
        loop {
            let mut out = SourceOutput { cx: &mut cx, allowance: usize::MAX, has_status: false };
            let status = reader.poll(&waker, &mut out);
            let mut batch = Vec::new();
            cx.drain(|_, frames| batch.append(frames));
            each(&batch)?;
            match status? {
                InputStatus::EndOfInput => break,
                InputStatus::NothingAvailable if batch.is_empty() => thread::park(),
                _ => {}
            }
        }
    }
    Ok(())
}
