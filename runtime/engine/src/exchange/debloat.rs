//! Buffer debloating: a task lets its producers send only what it gets through in a short time, so
//! that a barrier never waits long behind records.

use std::time::{Duration, Instant};

use super::Throughput;
use super::channel::Window;
use super::overhead::Overhead;
use super::pool::SEGMENT_SIZE;
use crate::graph::Graphs;

/// How much work should wait in all the channels between a source and a sink.
const TARGET: Duration = Duration::from_millis(200);
/// The least that one task gets of that. With less, any delay of a thread would leave it idle.
const MIN_SPAN: Duration = Duration::from_millis(40);
/// A window is cut into this many buffers, so that some are on their way while others are read.
const BUFFERS: usize = 4;

/// Sizes the windows of one task's channels, and its batches.
pub struct Debloater {
    span: Duration,
    /// Only a keyed task has any to speak of.
    overhead: Option<Overhead>,
    /// In bytes.
    throughput: Throughput,
    /// The time that all batches have taken, with their waits for room downstream.
    busy: Duration,
    channels: Vec<Channel>,
    /// The channels that the present batch is from.
    sources: Vec<usize>,
    /// When that batch began, and whether all of its time counts as overhead.
    batch: Option<(Instant, bool)>,
    /// Whether its records were only set aside.
    is_set_aside: bool,
}

#[derive(Clone, Default)]
struct Channel {
    /// The bytes of its finished batches, and of the present one.
    finished: u64,
    taken: usize,
    /// How many bytes it may have in flight.
    size: usize,
    announced: Window,
    /// Whether it has filled a buffer of the present batch, and so could use a larger window.
    wants_more: bool,
    /// The busy time until which it counts as competing for the task.
    competes_until: Duration,
}

impl Debloater {
    /// For a subtask of the chain that begins with the node `head`.
    pub fn new(graphs: &Graphs, head: usize, channels: usize) -> Self {
        let span = (TARGET / exchanges(graphs)).max(MIN_SPAN);
        Self::with_span(span, graphs.stream.nodes[head].kind.is_keyed(), channels)
    }

    fn with_span(span: Duration, is_keyed: bool, channels: usize) -> Self {
        Debloater {
            span,
            overhead: is_keyed.then(Overhead::default),
            throughput: Throughput::default(),
            busy: Duration::ZERO,
            channels: vec![Channel::default(); channels],
            sources: Vec::new(),
            batch: None,
            is_set_aside: false,
        }
    }

    /// The size from which a batch takes no further buffer. It leaves half of the windows unread,
    /// or else producers would stand still for a whole batch, and starve their other consumers.
    pub fn batch_limit(&self) -> usize {
        self.throughput.amount() / 5 * 2
    }

    /// Adds a buffer of `len` bytes to the next batch.
    pub fn take(&mut self, index: usize, len: usize) {
        let channel = &mut self.channels[index];
        if channel.taken == 0 {
            self.sources.push(index);
        }
        channel.taken += len;
        channel.wants_more |= 2 * len >= channel.announced.buffer_size as usize;
    }

    /// Starts on the buffers that were taken. A lone record's time counts as overhead, so that the
    /// next batches are larger and show whether it was.
    pub fn start_batch(&mut self, now: Instant, is_lone_record: bool) {
        self.batch = (!self.sources.is_empty()).then_some((now, is_lone_record));
    }

    /// Says that the batch's time went to other work than its records.
    pub fn count_as_overhead(&mut self) {
        if let Some((_, is_overhead)) = &mut self.batch {
            *is_overhead = true;
        }
    }

    /// Says that the task has not got through the batch's records, and has only set them aside.
    pub fn count_as_set_aside(&mut self) {
        self.is_set_aside = self.batch.is_some();
    }

    /// Ends the batch, if there is one, and gives `announce` the channels' new windows.
    pub fn finish_batch(&mut self, now: Instant, mut announce: impl FnMut(usize, Window)) {
        let Some((start, is_overhead)) = self.batch.take() else { return };
        let took = now - start;
        let bytes = self.sources.iter().map(|index| self.channels[*index].taken).sum();
        let overhead =
            self.overhead.as_mut().map_or(Duration::ZERO, |it| it.record(bytes, is_overhead, took));
        // This leaves at least as much of a batch's time to its records as to the overhead.
        let span = self.span + overhead * 5 / 2;
        let done = if std::mem::take(&mut self.is_set_aside) { 0 } else { bytes };
        self.throughput.record(done, took - overhead, span);
        self.busy += took;
        for &index in &self.sources {
            let channel = &mut self.channels[index];
            if channel.wants_more {
                channel.competes_until = self.busy + span;
            }
        }
        let competing = self.channels.iter().filter(|it| it.competes_until > self.busy).count();
        let share = self.throughput.amount() / competing.max(1);
        for index in self.sources.drain(..) {
            if let Some(window) = self.channels[index].resize(share) {
                announce(index, window);
            }
        }
    }
}

impl Channel {
    /// Returns its new window, if that differs enough to be worth a message.
    fn resize(&mut self, share: usize) -> Option<Window> {
        let taken = std::mem::take(&mut self.taken);
        self.finished += taken as u64;
        // A trickle never waits for the steps further down, and so proves nothing about them.
        let growth = if std::mem::take(&mut self.wants_more) { taken } else { 0 };
        self.size = self.size.saturating_add(growth).min(share).max(1);
        let limit = self.finished + self.size as u64;
        // A producer that waits has reached the old limit, so this never leaves it waiting for good.
        if limit.abs_diff(self.announced.limit) < self.size as u64 / 8 {
            return None;
        }
        let buffer_size = (self.size / BUFFERS).min(SEGMENT_SIZE) as u32;
        self.announced = Window { limit, buffer_size };
        Some(self.announced)
    }
}

/// The most exchanges that a record passes on its way through the job, and at least one.
fn exchanges(Graphs { stream, job, .. }: &Graphs) -> u32 {
    let mut depths: Vec<u32> = Vec::new();
    for vertex in &job.vertices {
        let inputs = stream.inputs(vertex.nodes[0]);
        depths
            .push(inputs.map(|(_, edge)| depths[job.vertex_of[edge.from]] + 1).max().unwrap_or(0));
    }
    depths.into_iter().fold(1, u32::max)
}

#[cfg(test)]
mod tests {
    use super::*;

    const RECORD: usize = 40;
    const SPAN: Duration = Duration::from_millis(100);

    /// A task on a clock of its own, whose producers send all that their windows allow.
    struct Model {
        debloater: Debloater,
        now: Instant,
        /// For each channel, its window and the bytes that have been read from it.
        channels: Vec<(Window, u64)>,
        turn: usize,
    }

    impl Model {
        fn new(is_keyed: bool, channels: usize) -> Self {
            Model {
                debloater: Debloater::with_span(SPAN, is_keyed, channels),
                now: Instant::now(),
                channels: vec![Default::default(); channels],
                turn: 0,
            }
        }

        /// Runs batches from the first `active` channels, and returns the records of the last.
        fn run(&mut self, batches: usize, active: usize, millis: impl Fn(f64) -> f64) -> usize {
            let mut records = 0;
            for _ in 0..batches {
                let limit = self.debloater.batch_limit().clamp(1, 80 << 10);
                records = 0;
                while records * RECORD < limit && self.in_flight()[..active].iter().any(|n| *n > 0)
                {
                    self.turn = (self.turn + 1) % active;
                    let (window, read) = &mut self.channels[self.turn];
                    if *read < window.limit {
                        let count = (window.buffer_size as usize / RECORD).max(1);
                        *read += (count * RECORD) as u64;
                        self.debloater.take(self.turn, count * RECORD);
                        records += count;
                    }
                }
                assert!(records > 0, "every producer waits");
                self.finish(records, millis(records as f64));
            }
            records
        }

        fn finish(&mut self, records: usize, millis: f64) {
            self.debloater.start_batch(self.now, records == 1);
            self.now += Duration::from_secs_f64(millis / 1e3);
            self.debloater.finish_batch(self.now, |index, window| self.channels[index].0 = window);
        }

        /// The records that each channel may send.
        fn in_flight(&self) -> Vec<usize> {
            let room = |(window, read): &(Window, u64)| window.limit.saturating_sub(*read) as usize;
            self.channels.iter().map(|channel| room(channel).div_ceil(RECORD)).collect()
        }
    }

    #[test]
    fn a_slow_task_never_has_much_more_than_its_span_in_flight() {
        let mut model = Model::new(true, 1);
        for _ in 0..100 {
            model.run(1, 1, |records| 5.0 * records);
            assert!(model.in_flight()[0] <= 25, "{:?}", model.in_flight());
        }
        assert!(model.in_flight()[0] >= 17, "{:?}", model.in_flight());
    }

    #[test]
    fn a_fast_task_soon_gets_full_buffers_and_loses_them_when_it_turns_slow() {
        let mut model = Model::new(true, 2);
        assert!(model.run(40, 2, |records| records / 1e4) * RECORD >= 80 << 10);
        assert!(model.channels.iter().all(|it| it.0.buffer_size as usize == SEGMENT_SIZE));
        model.run(2, 2, |records| 5.0 * records);
        assert!(model.in_flight().iter().sum::<usize>() < 50, "{:?}", model.in_flight());
    }

    #[test]
    fn a_channel_that_starts_late_gets_an_equal_share() {
        let mut model = Model::new(false, 2);
        model.run(100, 1, |records| records / 2.0);
        assert!(model.in_flight()[0] > 170, "{:?}", model.in_flight());
        model.run(100, 2, |records| records / 2.0);
        assert!(model.in_flight().iter().all(|n| (80..120).contains(n)), "{:?}", model.in_flight());
    }

    #[test]
    fn a_trickle_earns_no_large_window() {
        let mut model = Model::new(false, 1);
        for _ in 0..1000 {
            model.channels[0].1 += RECORD as u64;
            model.debloater.take(0, RECORD);
            model.finish(1, 0.001);
        }
        assert!(model.in_flight()[0] <= 10, "{:?}", model.in_flight());
    }

    #[test]
    fn a_keyed_task_keeps_large_batches_where_small_ones_take_as_long() {
        let mut model = Model::new(true, 1);
        assert!(model.run(40, 1, |records| 400.0 + records / 50.0) > 1000);
        assert!(model.run(40, 1, |records| 2000.0 + records / 50.0) > 1000);
    }
}
