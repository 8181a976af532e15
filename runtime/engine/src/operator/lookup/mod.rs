//! Lookups, after Flink's `AsyncWaitOperator` in its ordered mode.
//!
//! All input joins one queue. Requests are made from its middle, and elements leave its front once
//! they have their answers. The operator never waits: its task asks how full it is, and
//! [decides](crate::task) when to read more and when a barrier may pass.

mod cache;
mod record;
mod request;
mod requests;
mod saved;

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Waker;

use record::Enricher;
pub use request::{Answer, LookupClient, LookupError, Request};
use request::{Load, Slot};
pub use requests::Requests;
use requests::Ticket;
pub use saved::{drop_if_empty, is_restored};
use wasmill_abi::Frame;
use wasmill_sandbox::Fault;

use super::{Context, Flow, Operator, Signal};
use crate::element::{StreamElement, is_data};
use crate::graph::{LookupCode, Program};
use crate::state::Chunk;
use crate::{Error, Result};

/// With this many bytes in the queue, the task reads more only to reach a barrier.
const FULL_BYTES: usize = 4 << 20;
/// With this many, nothing more gets in.
const MAX_BYTES: usize = 32 << 20;
/// No request is made while answers of this many bytes wait for earlier ones.
const MAX_HELD_ANSWERS: usize = 32 << 20;

pub struct AsyncWait {
    enricher: Enricher,
    requests: Arc<Requests>,
    concurrency: usize,
    load: Arc<Load>,
    /// The queue, from `front` on.
    frames: Vec<u8>,
    front: usize,
    /// Where the elements begin that have not been asked about.
    unasked: usize,
    /// One for each record between those two.
    tickets: VecDeque<Ticket>,
    /// The bytes of its own answers that it has emitted.
    delivered: usize,
    /// The last that it has emitted.
    watermark: i64,
    is_rescaled: bool,
}

impl AsyncWait {
    pub fn new(program: &Program<LookupCode>, requests: Arc<Requests>) -> Self {
        AsyncWait {
            enricher: Enricher::new(program.clone()),
            requests,
            concurrency: program.code.spec.concurrency,
            load: Arc::default(),
            frames: Vec::new(),
            front: 0,
            unasked: 0,
            tickets: VecDeque::new(),
            delivered: 0,
            watermark: i64::MIN,
            is_rescaled: false,
        }
    }

    /// Takes its share of the records that waited at a checkpoint, to ask about them again.
    pub fn restore(&mut self, chunks: &[Chunk], subtask: usize, parallelism: usize) -> Result {
        let share = saved::decode(chunks, subtask, parallelism)?;
        (self.frames, self.is_rescaled) = (share.frames, share.is_rescaled);
        Ok(())
    }

    pub fn snapshot(&self, subtask: usize) -> Chunk {
        saved::encode(subtask, self.watermark, &self.frames[self.front..])
    }

    /// How many records it has asked about, and not yet emitted.
    pub fn waiting(&self) -> usize {
        self.tickets.len()
    }

    pub fn is_empty(&self) -> bool {
        self.front == self.frames.len()
    }

    /// Whether more input would only wait.
    pub fn is_full(&self) -> bool {
        self.unasked < self.frames.len() || self.frames.len() - self.front >= FULL_BYTES
    }

    /// Whether it must be given no more.
    pub fn is_overflowing(&self) -> bool {
        self.frames.len() - self.front >= MAX_BYTES
    }

    /// Whether it has records from a checkpoint of another parallelism. Their successors may come
    /// by other subtasks, and only a barrier between the two keeps them in order.
    pub fn holds_barrier(&self) -> bool {
        self.is_rescaled
    }

    /// Whether a signal would get it further. If not, `waker` is woken when that changes.
    pub fn poll(&self, waker: &Waker) -> bool {
        self.load.watch(waker);
        let is_ready = |frame: Frame<'_>| !is_data(&frame) || self.tickets[0].slot.poll(waker);
        self.may_ask() || Frame::parse(&self.frames[self.front..self.unasked]).is_some_and(is_ready)
    }

    fn may_ask(&self) -> bool {
        // An answer can be emitted a moment before it is counted.
        let held = || self.load.received().saturating_sub(self.delivered);
        self.unasked < self.frames.len()
            && self.load.in_flight() < self.concurrency
            && held() < MAX_HELD_ANSWERS
    }

    fn ask(&mut self, now: i64) {
        while self.may_ask()
            && let Some(frame) = Frame::parse(&self.frames[self.unasked..])
        {
            self.unasked += frame.bytes().len();
            if is_data(&frame) {
                self.tickets.push_back(match self.enricher.arguments(frame, now) {
                    Ok(args) => self.requests.ask(args, now, &self.load),
                    Err(stop) => {
                        Ticket { slot: Slot::failed(stop.message()).into(), is_own: false }
                    }
                });
            }
        }
    }

    fn emit(&mut self, cx: &mut Context) -> Result {
        while !cx.is_full()
            && let Some(frame) = Frame::parse(&self.frames[self.front..self.unasked])
        {
            match StreamElement::decode(frame) {
                StreamElement::Record(record) => {
                    let Ticket { slot, is_own } = &self.tickets[0];
                    let emitted = match slot.get() {
                        None => break,
                        Some(Ok(answer)) => {
                            self.enricher.emit(record, answer, cx).map_err(|stop| stop.message())
                        }
                        Some(Err(LookupError::Record(why))) => Err(why.clone()),
                        Some(Err(LookupError::Job(why))) => {
                            let cause = std::io::Error::other(why.clone());
                            return Err(Error::io(format!("step `{}`", cx.step()))(cause));
                        }
                    };
                    emitted.or_else(|why| cx.fail(record.into(), Fault::new(why)))?;
                    self.delivered += if *is_own { slot.size() } else { 0 };
                    self.tickets.pop_front();
                }
                StreamElement::Watermark(watermark) => {
                    self.watermark = self.watermark.max(watermark);
                    cx.watermark(watermark);
                }
                other => cx.forward(other),
            }
            self.front += frame.bytes().len();
        }
        Ok(())
    }

    /// Asks and emits as far as it can.
    fn advance(&mut self, cx: &mut Context) -> Result<Flow> {
        self.ask(cx.time.now);
        self.emit(cx)?;
        self.is_rescaled &= !self.is_empty();
        if self.front > self.frames.len() / 2 {
            self.frames.drain(..self.front);
            self.frames.shrink_to(FULL_BYTES.max(2 * self.frames.len()));
            self.unasked -= std::mem::take(&mut self.front);
        }
        Ok(if cx.is_full() || self.may_ask() { Flow::Paused } else { Flow::Done })
    }
}

impl Operator for AsyncWait {
    fn process(&mut self, input: &[u8], cx: &mut Context) -> Result<usize> {
        self.frames.extend_from_slice(input);
        self.advance(cx).map(|_| input.len())
    }

    fn signal(&mut self, _: Signal, cx: &mut Context) -> Result<Flow> {
        self.advance(cx)
    }

    fn lookup(&self) -> Option<&AsyncWait> {
        Some(self)
    }
}
