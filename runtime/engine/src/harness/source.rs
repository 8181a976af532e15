//! Reads a source outside any job, for a test's input.

use std::sync::Arc;
use std::task::{Wake, Waker};
use std::thread::{self, Thread};

use crate::connector::{InputStatus, OpenContext, Source, SourceOutput};
use crate::fault::{Origins, Reporter};
use crate::graph::Output;
use crate::operator::Context;
use crate::storage::FileSystem;
use crate::{Error, Result};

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
        restored_output: Vec::new(),
        storage: &(Arc::new(FileSystem) as _),
        files: None,
        resumed: false,
        state_dropped: false,
        ended: false,
        until_caught_up: false,
        ordered: true,
        by_partition: false,
        needed: None,
        idle: None,
        zone: None,
        sources: Vec::new(),
        quotients: Vec::new(),
        check_row: None,
        fields: Vec::new(),
        outputs: &[],
        origins,
    })?;
    let reporter = Reporter::bare(step, source.spec().value_type, origins.clone());
    let mut cx = Context::new(0, &[Output::Main], reporter, Arc::default());
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    for mut reader in readers {
        loop {
            let status = reader.poll(&waker, &mut SourceOutput::new(&mut cx, usize::MAX, None));
            let mut batch = Vec::new();
            cx.drain(|_, frames| batch.append(frames));
            each(&batch)?;
            match status? {
                InputStatus::EndOfInput => break,
                InputStatus::NothingAvailable | InputStatus::Backpressured if batch.is_empty() => {
                    thread::park()
                }
                _ => {}
            }
        }
    }
    Ok(())
}
