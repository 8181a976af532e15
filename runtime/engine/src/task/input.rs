//! Where a task's next batch comes from.

use std::sync::Arc;
use std::task::Waker;
use std::time::Instant;

use wasmill_abi::{Frames, Parts, ValueType, attr};

use super::{InputTracker, OperatorChain, SourceInput};
use crate::Result;
use crate::checkpoint::shared::SharedState;
use crate::element::{StreamElement, is_data};
use crate::exchange::{
    Arrival, Barrier, BufferOrEvent, Charge, Debloater, RecordWriter, UnionInputGate,
};
use crate::fields::{FieldCheck, SAMPLE_TAG};
use crate::graph::Graphs;
use crate::state::Chunk;
use crate::time::valve::StatusWatermarkValve;

/// Buffers that are waiting are joined up to this size: a larger batch has fewer keys per record.
const BATCH: usize = 80 << 10;

/// What an input had.
pub enum Emitted {
    /// The chain may have something to do.
    Batch,
    /// Nothing, until the task is woken or this time comes.
    Nothing(Option<Instant>),
    /// A source must wait for memory, until the task is woken.
    Backpressured,
    Barrier(Barrier),
    /// No more records will come.
    End,
}

pub enum StreamTaskInput {
    Source(SourceInput),
    Network(NetworkInput),
}

impl StreamTaskInput {
    /// Gives the next batch to `chain`, which must be drained.
    pub(super) fn emit_next(
        &mut self,
        chain: &mut OperatorChain,
        waker: &Waker,
        now: Instant,
    ) -> Result<Emitted> {
        match self {
            StreamTaskInput::Source(source) => source.emit_next(chain, waker, now),
            StreamTaskInput::Network(network) => network.emit_next(chain, now),
        }
    }
}

pub struct NetworkInput {
    gates: UnionInputGate,
    /// For each gate, the type of its values and the union input to mark its records with.
    edges: Vec<(ValueType, u32)>,
    valve: StatusWatermarkValve,
    debloater: Box<Debloater>,
    tracker: Option<Box<InputTracker>>,
    /// Whether it has taken anything that waited for the buffer timeout upstream.
    overdue: bool,
    /// Those of the batch that the chain is working on.
    charges: Vec<Charge>,
    /// For a keyed step, until its fields have been found.
    pub check: Option<Box<FieldCheck>>,
    /// A barrier that came in one batch with the check's failure.
    deferred: Option<Barrier>,
    /// In the one subtask that saves it, a keyed step's node and its restored shared state.
    pub shared: Option<(usize, Arc<SharedState>)>,
}

impl NetworkInput {
    /// For a subtask of the chain that begins with the node `head`.
    pub fn new(
        gates: UnionInputGate,
        edges: Vec<(ValueType, u32)>,
        graphs: &Graphs,
        head: usize,
    ) -> Self {
        let two = graphs.two_inputs(head);
        let sides = gates.gate_of_each_channel().map(|gate| edges[gate].1 as usize);
        NetworkInput {
            tracker: two.map(|settings| Box::new(InputTracker::new(settings, sides))),
            valve: StatusWatermarkValve::new(gates.channels()),
            debloater: Box::new(Debloater::new(graphs, head, gates.channels())),
            gates,
            edges,
            overdue: false,
            charges: Vec::new(),
            check: None,
            deferred: None,
            shared: None,
        }
    }

    /// The keyed step's node and shared state, if this subtask has any to save.
    pub(super) fn snapshot(&self) -> Option<(usize, Vec<Chunk>)> {
        let (node, restored) = self.shared.as_ref()?;
        let sample = self.check.as_ref().map(|check| check.snapshot());
        let shared = SharedState { sample, v1_keys: restored.v1_keys.clone() };
        Some((*node, vec![shared.to_chunk()?]))
    }

    fn emit_next(&mut self, chain: &mut OperatorChain, now: Instant) -> Result<Emitted> {
        self.charges.clear();
        // The task reads ahead for a barrier. If that passed for speed, each would bring in more.
        if chain.has_full_lookup() {
            self.debloater.count_as_set_aside();
        }
        // Timers that have fallen behind get a whole round for each batch, however small that is.
        if chain.wakeup().is_some_and(|at| at <= chain.clock().epoch_micros() / 1000) {
            self.debloater.count_as_overhead();
        }
        self.debloater.finish_batch(now, |channel, window| self.gates.set_window(channel, window));
        if let Some(barrier) = self.deferred.take() {
            return Ok(Emitted::Barrier(barrier));
        }
        let emitted = self.read(chain, now);
        let Some(check) = &mut self.check else { return Ok(emitted) };
        let flush = matches!(emitted, Emitted::Barrier(_) | Emitted::End);
        let is_due = check.wakeup().is_some_and(|at| at <= now);
        let mut admitted = Ok(());
        // A keyed step's operator does not ask for the type.
        chain.feed(self.edges[0].0, |frames| admitted = check.admit(frames, flush, now));
        if let (Err(_), Emitted::Barrier(barrier)) = (&admitted, &emitted) {
            self.deferred = Some(*barrier);
        }
        let wakeup = check.wakeup();
        self.check.take_if(|check| check.has_passed());
        admitted.map(|()| match emitted {
            Emitted::Nothing(_) if is_due => Emitted::Batch,
            Emitted::Nothing(until) => Emitted::Nothing(until.into_iter().chain(wakeup).min()),
            other => other,
        })
    }

    /// The next item, or else until when an input is held back.
    fn poll(&mut self, now: Instant) -> Result<Arrival, Option<Instant>> {
        if let Some(hold) = self.tracker.as_ref().and_then(|tracker| tracker.hold(now)) {
            let behind = self.gates.poll_except(|gate| self.edges[gate].1 as usize == hold.input);
            if behind.is_some() || hold.until.is_some() {
                return behind.ok_or(hold.until);
            }
        }
        self.gates.poll_next().ok_or(None)
    }

    /// Appends what has changed in the progress of two inputs.
    fn report(&mut self, now: Instant, out: &mut Vec<u8>) {
        if let Some(tracker) = &mut self.tracker {
            let mut second = (0..self.edges.len()).filter(|gate| self.edges[*gate].1 == 1);
            tracker.report(now, second.all(|gate| self.gates.is_drained(gate)), out);
        }
    }

    fn read(&mut self, chain: &mut OperatorChain, now: Instant) -> Emitted {
        let polled = self.poll(now);
        let Ok(first) = polled else {
            let mut has_news = false;
            chain.feed(self.edges[0].0, |out| {
                self.report(now, out);
                has_news = !out.is_empty();
            });
            if has_news {
                return Emitted::Batch;
            }
            // What came of it need not wait again at every shuffle.
            if std::mem::take(&mut self.overdue) {
                chain.writers().for_each(RecordWriter::flush);
            }
            let quiet_at = self.tracker.as_ref().and_then(|tracker| tracker.wakeup(now));
            return Emitted::Nothing(polled.err().flatten().into_iter().chain(quiet_at).min());
        };
        let (mut emitted, limit) = (Emitted::Batch, self.debloater.batch_limit().min(BATCH));
        chain.feed(self.edges[first.gate].0, |out| {
            emitted = self.take(first, now, out);
            // The gates of a union may differ in type, so their buffers stay apart.
            while matches!(emitted, Emitted::Batch)
                && out.len() < limit
                && self.edges.len() == 1
                && let Some(next) = self.gates.poll_next()
            {
                emitted = self.take(next, now, out);
            }
            self.debloater.start_batch(now, Frames::new(out).filter(is_data).take(2).count() == 1);
            self.report(now, out);
        });
        emitted
    }

    fn take(
        &mut self,
        Arrival { gate, channel, mut item }: Arrival,
        now: Instant,
        out: &mut Vec<u8>,
    ) -> Emitted {
        if let BufferOrEvent::Buffer(buffer) = &mut item {
            self.charges.extend(buffer.segment.charge.take());
            self.debloater.take(channel, buffer.segment.bytes.len());
        }
        let union_input = self.edges[gate].1;
        self.overdue |= !matches!(&item, BufferOrEvent::Buffer(buffer) if !buffer.flushed);
        match (&mut self.check, &item) {
            (Some(check), BufferOrEvent::Buffer(buffer)) if buffer.has_control => {
                check.read_samples(channel, &buffer.segment.bytes)
            }
            (Some(check), BufferOrEvent::EndOfData) => check.end_channel(channel),
            _ => {}
        }
        if let Some(tracker) = &mut self.tracker {
            tracker.note(channel, &item, now);
        }
        match item {
            BufferOrEvent::Buffer(buffer) if !buffer.has_control && union_input == 0 => {
                out.extend_from_slice(&buffer.segment.bytes);
            }
            BufferOrEvent::Buffer(buffer) => {
                merge_channel(&mut self.valve, channel, union_input, &buffer.segment.bytes, out)
            }
            BufferOrEvent::Watermark(watermark) => {
                self.valve.input_watermark(channel, watermark, out)
            }
            BufferOrEvent::Barrier(barrier) => return Emitted::Barrier(barrier),
            BufferOrEvent::EndOfData if self.valve.input_end(channel, out) => return Emitted::End,
            BufferOrEvent::EndOfData => {}
        }
        Emitted::Batch
    }
}

/// Appends a channel's frames to `out`, with the task's watermarks and status in place of its own.
pub fn merge_channel(
    valve: &mut StatusWatermarkValve,
    channel: usize,
    union_input: u32,
    frames: &[u8],
    out: &mut Vec<u8>,
) {
    let mut attrs = Vec::new();
    for frame in Frames::new(frames) {
        match StreamElement::decode(frame) {
            StreamElement::Watermark(watermark) => valve.input_watermark(channel, watermark, out),
            StreamElement::Status(_) if frame.tag() == SAMPLE_TAG => {}
            StreamElement::Status(status) => valve.input_status(channel, status, out),
            StreamElement::Record(record) if union_input > 0 => {
                attrs.clear();
                attr::write(&mut attrs, attr::UNION_INPUT, &union_input.to_le_bytes());
                attrs.extend_from_slice(record.attrs().rest());
                Parts { attrs: &attrs, ..record.into() }.write(out);
            }
            other => other.encode(out),
        }
    }
}
