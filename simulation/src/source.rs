//! A source like a topic: partitions that are read in turns, each from its saved offset.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;

use wasmill_abi::attr::Position;
use wasmill_abi::{Parts, ValueType};
use wasmill_engine::Result;
use wasmill_engine::connector::{
    BarrierEvent, InputStatus, OpenContext, Passed, ReaderStatus, Source, SourceOutput,
    SourceReader, SourceSpec,
};
use wasmill_engine::element::{PartitionId, PartitionStatus, StreamStatus};
use wasmill_engine::fault::Partition;

use crate::world::{Actor, World};

/// The JSON records of each partition.
pub type Partitions = Arc<Vec<Vec<String>>>;

pub struct SimulatedSource {
    pub world: Arc<World>,
    pub partitions: Partitions,
    /// Whether it passes for files that end.
    pub is_bounded: bool,
    /// Whether it wants to hear that the sinks have all its output.
    pub acknowledges: bool,
}

struct Cursor {
    partition: usize,
    offset: usize,
    origin: u32,
}

struct Reader {
    world: Arc<World>,
    partitions: Partitions,
    /// The partitions that have records left.
    cursors: Vec<Cursor>,
    tells_status: bool,
    has_begun: bool,
    is_stopped: bool,
}

impl Source for SimulatedSource {
    fn spec(&self) -> SourceSpec {
        SourceSpec {
            replayable: true,
            partitioned: true,
            bounded_files: self.is_bounded,
            acknowledges: self.acknowledges,
            ..SourceSpec::new("simulated", "", ValueType::Json)
        }
    }

    fn open(&self, cx: &OpenContext<'_>) -> Result<Vec<Box<dyn SourceReader>>> {
        let decode =
            |state: &&[u8]| postcard::from_bytes::<Vec<(usize, usize)>>(state).expect("offsets");
        let mut offsets: Vec<_> = cx.restored.iter().flat_map(decode).collect();
        if !cx.resumed {
            offsets.extend((0..self.partitions.len()).map(|partition| (partition, 0)));
        }
        assert!(!cx.ended || offsets.is_empty(), "a terminal checkpoint has records left");
        let reader = |subtask: usize| {
            let own = offsets.iter().filter(|(partition, _)| partition % cx.parallelism == subtask);
            let cursor = |&(partition, offset): &(usize, usize)| {
                let name = Partition { topic: cx.step.into(), partition: partition as i32 };
                Cursor { partition, offset, origin: cx.origins.register_partition(name) }
            };
            Box::new(Reader {
                world: self.world.clone(),
                partitions: self.partitions.clone(),
                cursors: own.map(cursor).collect(),
                tells_status: cx.by_partition,
                has_begun: false,
                is_stopped: false,
            }) as _
        };
        Ok((0..cx.parallelism).map(reader).collect())
    }
}

impl Reader {
    fn tell(&self, cursor: &Cursor, status: PartitionStatus, out: &mut SourceOutput<'_>) {
        if self.tells_status {
            out.status(StreamStatus::Partition(PartitionId::whole(cursor.origin), status));
        }
    }
}

impl SourceReader for Reader {
    fn poll(&mut self, waker: &Waker, out: &mut SourceOutput<'_>) -> Result<InputStatus> {
        if !std::mem::replace(&mut self.has_begun, true) {
            self.cursors.iter().for_each(|cursor| self.tell(cursor, PartitionStatus::Opened, out));
        }
        if self.is_stopped || self.cursors.is_empty() {
            return Ok(InputStatus::EndOfInput);
        }
        let (turn, batch) =
            self.world.random(|rng| (rng.usize(..self.cursors.len()), rng.usize(..8)));
        let waits =
            self.world.is_input_slow.load(Relaxed) && self.world.random(|rng| rng.u8(..16) > 0);
        if batch == 0 || waits {
            let waker = waker.clone();
            self.world.enqueue(Actor::Input, move || waker.wake());
            return Ok(InputStatus::NothingAvailable);
        }
        let Cursor { partition, offset, origin } = &mut self.cursors[turn];
        let records = &self.partitions[*partition];
        for record in records.iter().skip(*offset).take(batch) {
            if !out.has_room() {
                break;
            }
            let attrs = Position { origin: *origin, offset: *offset as u64 }.encode();
            out.emit(Parts { attrs: &attrs, ..Parts::record(record.as_bytes()) });
            *offset += 1;
        }
        if *offset == records.len() {
            let ended = self.cursors.remove(turn);
            self.tell(&ended, PartitionStatus::Ended, out);
        }
        Ok(InputStatus::MoreAvailable)
    }

    fn stop(&mut self, _drain: bool) {
        self.is_stopped = true;
    }

    fn status(&self) -> ReaderStatus {
        ReaderStatus { is_empty: self.cursors.is_empty(), ..ReaderStatus::default() }
    }

    fn snapshot(&self) -> Option<Vec<u8>> {
        let offsets: Vec<_> = self.cursors.iter().map(|it| (it.partition, it.offset)).collect();
        postcard::to_stdvec(&offsets).ok()
    }

    fn notify(&mut self, event: BarrierEvent) -> Result {
        if event == BarrierEvent::Passed(Passed::Last) && !self.world.is_dead() {
            let is_written = self.world.outputs.lock().values().all(|it| it.pending_writes == 0);
            assert!(is_written, "a source heard of output that a sink has not written");
        }
        Ok(())
    }
}
