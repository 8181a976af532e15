//! A task's reading end. Only the task's own thread calls it.

use std::sync::Arc;
use std::task::Waker;

use super::channel::{BufferOrEvent, LocalInputChannel, ReadyChannels, ResultSubpartition, Window};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Reading {
    Open,
    /// It has delivered a barrier and waits for the others.
    Blocked,
    /// The same, and it has more to read.
    BlockedAndReady,
}

/// The channels of one edge, read in turn.
pub struct InputGate {
    channels: Vec<(LocalInputChannel, Reading)>,
    ready: Arc<ReadyChannels>,
}

impl InputGate {
    pub fn new(channels: usize, consumer: Waker) -> Self {
        let ready = ReadyChannels::new(consumer);
        let channel = |index| (LocalInputChannel::new(ready.clone(), index), Reading::Open);
        InputGate { channels: (0..channels).map(channel).collect(), ready }
    }

    /// The end of `channel` that its producer writes to.
    pub fn subpartition(&self, channel: usize) -> Arc<ResultSubpartition> {
        self.channels[channel].0.subpartition()
    }

    /// The next item and its channel. After `None`, the consumer is woken when there is one.
    fn poll_next(&mut self) -> Option<(usize, BufferOrEvent)> {
        loop {
            let index = self.ready.lock().pop_front()?;
            let (channel, reading) = &mut self.channels[index];
            if *reading != Reading::Open {
                *reading = Reading::BlockedAndReady;
            } else if let Some((item, more)) = channel.next() {
                if more {
                    self.ready.lock().push_back(index);
                }
                if matches!(item, BufferOrEvent::Barrier(_)) {
                    *reading = Reading::Blocked;
                }
                return Some((index, item));
            }
        }
    }

    fn unblock(&mut self) {
        for (index, (_, reading)) in self.channels.iter_mut().enumerate() {
            if std::mem::replace(reading, Reading::Open) == Reading::BlockedAndReady {
                self.ready.lock().push_back(index);
            }
        }
    }
}

/// All gates of a task, read in turn. It aligns barriers: one comes out when every channel has
/// delivered it, and until then no channel is read past it.
pub struct UnionInputGate {
    /// Each gate, and the number of its first channel among all.
    gates: Vec<(InputGate, usize)>,
    channels: usize,
    next: usize,
    barriers: usize,
}

/// An item and where it came from.
pub struct Arrival {
    pub gate: usize,
    /// The channel's number among those of all gates.
    pub channel: usize,
    pub item: BufferOrEvent,
}

impl UnionInputGate {
    pub fn new(gates: Vec<InputGate>) -> Self {
        let mut channels = 0;
        let number = |gate: InputGate| {
            let first = channels;
            channels += gate.channels.len();
            (gate, first)
        };
        let gates = gates.into_iter().map(number).collect();
        UnionInputGate { gates, channels, next: 0, barriers: 0 }
    }

    pub fn channels(&self) -> usize {
        self.channels
    }

    /// The gate of each channel.
    pub fn gate_of_each_channel(&self) -> impl Iterator<Item = usize> {
        let gates = self.gates.iter().enumerate();
        gates.flat_map(|(index, (gate, _))| std::iter::repeat_n(index, gate.channels.len()))
    }

    /// Tells the producer of `channel`, by its number among all, what it may send.
    pub fn set_window(&self, channel: usize, window: Window) {
        let (gate, first) = &self.gates[self.gates.partition_point(|it| it.1 <= channel) - 1];
        gate.channels[channel - first].0.set_window(window);
    }

    /// Whether a gate is known to have nothing: it may, while a barrier is being aligned.
    pub fn is_drained(&self, gate: usize) -> bool {
        self.barriers == 0 && self.gates[gate].0.ready.lock().is_empty()
    }

    /// The next item. After `None`, the consumer is woken when there is one.
    pub fn poll_next(&mut self) -> Option<Arrival> {
        self.poll_except(|_| false)
    }

    /// The same, but the gates that are `held` are read only to reach a barrier.
    pub fn poll_except(&mut self, held: impl Fn(usize) -> bool) -> Option<Arrival> {
        let mut empty = 0;
        while empty < self.gates.len() {
            let gate = self.next;
            self.next = (gate + 1) % self.gates.len();
            let is_read = self.barriers > 0 || !held(gate);
            let Some((channel, item)) = is_read.then(|| self.gates[gate].0.poll_next()).flatten()
            else {
                empty += 1;
                continue;
            };
            if matches!(item, BufferOrEvent::Barrier(_)) {
                self.barriers += 1;
                if self.barriers < self.channels {
                    empty = 0;
                    continue;
                }
                self.barriers = 0;
                self.gates.iter_mut().for_each(|(gate, _)| gate.unblock());
            }
            return Some(Arrival { gate, channel: self.gates[gate].1 + channel, item });
        }
        None
    }
}
