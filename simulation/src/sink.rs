//! A sink with the file sink's protocol: lines are staged in a checkpoint with their offset, and are
//! appended once that is durable.

use std::io::Write;
use std::sync::Arc;
use std::task::{Poll, Waker};

use wasmill_abi::{Frame, Frames, ValueType};
use wasmill_engine::connector::{
    OpenContext, Sink, SinkSnapshot, SinkSpec, SinkWriter, TwoPhaseCommit,
};
use wasmill_engine::storage::{Handle, SharedFiles, Storage};
use wasmill_engine::{Error, Result};

use crate::disk::File;
use crate::world::{Actor, World};

/// One sink's target.
#[derive(Default)]
pub struct Output {
    pub file: File,
    /// How many appends and syncs its writer has yet to do.
    pub pending_writes: usize,
    waker: Option<Waker>,
}

pub struct SimulatedSink {
    pub world: Arc<World>,
    pub output: usize,
    /// Whether it cuts its file back to the restored checkpoint, as a user would for a savepoint.
    pub is_cut_by_user: bool,
}

struct Writer {
    world: Arc<World>,
    output: usize,
    storage: Arc<dyn Storage>,
    /// `None` without checkpoints.
    files: Option<SharedFiles>,
    /// Where the staged bytes belong.
    offset: usize,
    /// The bytes since the last snapshot, and those before it.
    staged: Vec<u8>,
    in_snapshot: Vec<Handle>,
    /// What the file lacks of the restored checkpoint.
    missing: Vec<u8>,
}

impl Sink for SimulatedSink {
    fn spec(&self) -> SinkSpec {
        SinkSpec {
            single: true,
            exactly_once: true,
            rewinds: true,
            ..SinkSpec::new("simulated", "")
        }
    }

    fn rewind(&self, cx: &OpenContext<'_>, is_trial: bool) -> Result {
        let (offset, staged) = restored(cx);
        if !is_trial && self.world.survives_write() {
            let mut outputs = self.world.outputs.lock();
            let file = &mut outputs.entry(self.output).or_default().file;
            file.bytes.truncate(offset + staged.len());
            file.sync();
        }
        Ok(())
    }

    fn open(&self, cx: &OpenContext<'_>) -> Result<Vec<Box<dyn SinkWriter>>> {
        let (offset, staged) = restored(cx);
        let mut outputs = self.world.outputs.lock();
        let Output { file, pending_writes, .. } = outputs.entry(self.output).or_default();
        // What a dead process had queued is gone.
        *pending_writes = 0;
        if self.is_cut_by_user && !self.world.is_dead() {
            file.bytes.truncate(offset);
            file.sync();
        }
        let Some(missing) = file.bytes.get(offset..).and_then(|there| staged.strip_prefix(there))
        else {
            return Err(Error::Internal(format!(
                "`{}` has {} bytes, which do not fit the checkpoint's {offset} and {} staged",
                cx.step,
                file.bytes.len(),
                staged.len()
            )));
        };
        Ok(vec![Box::new(Writer {
            world: self.world.clone(),
            output: self.output,
            storage: cx.storage.clone(),
            files: cx.files.cloned(),
            offset: offset + staged.len(),
            staged: Vec::new(),
            in_snapshot: Vec::new(),
            missing: missing.to_vec(),
        })])
    }
}

/// Where the restored checkpoint's staged bytes belong, and those bytes.
fn restored(cx: &OpenContext<'_>) -> (usize, Vec<u8>) {
    let decode = |state: &&[u8]| postcard::from_bytes(state).expect("a sink's state");
    let staged = load(cx.restored_output.first().copied().unwrap_or_default(), cx.storage);
    (cx.restored.first().map(decode).unwrap_or_default(), staged)
}

fn load(handles: &[Handle], storage: &Arc<dyn Storage>) -> Vec<u8> {
    handles.iter().flat_map(|it| it.load(storage).expect("staged output is kept")).collect()
}

impl Writer {
    fn with_output<T>(&self, action: impl FnOnce(&mut Output) -> T) -> T {
        action(self.world.outputs.lock().entry(self.output).or_default())
    }

    /// Has the writing thread change the file.
    fn enqueue(&self, write: impl FnOnce(&mut File) + Send + 'static) {
        self.with_output(|output| output.pending_writes += 1);
        let (world, index) = (self.world.clone(), self.output);
        self.world.enqueue(Actor::Writer(index), move || {
            if world.survives_write() {
                let mut outputs = world.outputs.lock();
                let output = outputs.entry(index).or_default();
                write(&mut output.file);
                output.pending_writes -= 1;
                output.waker.take().into_iter().for_each(Waker::wake);
            }
        });
    }

    /// In two pieces, so that a kill can leave half a line.
    fn append(&self, mut bytes: Vec<u8>) {
        let rest = bytes.split_off(self.world.random(|rng| rng.usize(..=bytes.len())));
        for piece in [bytes, rest].into_iter().filter(|piece| !piece.is_empty()) {
            self.enqueue(move |file| file.bytes.extend(piece));
        }
        self.enqueue(File::sync);
    }

    fn release(&mut self, bytes: Vec<u8>) {
        if !bytes.is_empty() {
            self.offset += bytes.len();
            self.append(bytes);
        }
    }

    fn poll_below(&self, writes: usize, waker: &Waker) -> Poll<Result> {
        self.with_output(|output| {
            if output.pending_writes < writes {
                return Poll::Ready(Ok(()));
            }
            output.waker = Some(waker.clone());
            Poll::Pending
        })
    }
}

impl SinkWriter for Writer {
    fn start(&mut self) -> Result {
        let missing = std::mem::take(&mut self.missing);
        self.append(missing);
        Ok(())
    }

    fn poll_ready(&mut self, waker: &Waker) -> Poll<Result> {
        self.poll_below(4, waker)
    }

    /// Each line is `key`, `value` and `timestamp`, with tabs between them.
    fn write(&mut self, frames: &[u8], value_type: ValueType) -> Result {
        for record in Frames::new(frames).filter(Frame::is_record) {
            let key = String::from_utf8_lossy(record.key().unwrap_or_default());
            let value = match (value_type, record.value().unwrap_or_default()) {
                (ValueType::I64, bytes) => {
                    i64::from_le_bytes(bytes.try_into().expect("8 bytes")).to_string()
                }
                (_, text) => String::from_utf8_lossy(text).into_owned(),
            };
            writeln!(self.staged, "{key}\t{value}\t{:?}", record.time()).expect("room in memory");
        }
        if self.files.is_none() {
            let bytes = std::mem::take(&mut self.staged);
            self.release(bytes);
        }
        Ok(())
    }

    fn poll_flushed(&mut self, waker: &Waker) -> Poll<Result> {
        self.poll_below(1, waker)
    }

    fn two_phase(&mut self) -> Option<&mut dyn TwoPhaseCommit> {
        Some(self)
    }
}

impl TwoPhaseCommit for Writer {
    fn snapshot(&mut self) -> Result<SinkSnapshot> {
        if let Some(files) = &self.files {
            let mut writer = files.writer(100);
            let written =
                writer.write_all(&std::mem::take(&mut self.staged)).and_then(|()| writer.finish());
            self.in_snapshot.push(written.map_err(Error::io("cannot stage output"))?);
        }
        let state = postcard::to_stdvec(&self.offset).expect("room in memory");
        Ok(SinkSnapshot { state, output: self.in_snapshot.clone() })
    }

    fn commit(&mut self) -> Result {
        let bytes = load(&std::mem::take(&mut self.in_snapshot), &self.storage);
        self.release(bytes);
        Ok(())
    }
}

/// As the file sink does, it waits for its writing thread.
impl Drop for Writer {
    fn drop(&mut self) {
        self.world.drain(Actor::Writer(self.output));
    }
}
