//! Judges a keyed step's fields by its senders' samples, and holds its input back until then.

use std::time::{Duration, Instant};

use wasmill_abi::Frames;

use super::{SAMPLE_TAG, Sample, read_by_step};
use crate::Result;
use crate::element::is_data;
use crate::graph::Graphs;
use crate::value::Field;

/// How much input is held back at most, and on a stream for how long.
pub const MAX_HELD: usize = 4 << 20;
pub const HOLD_TIME: Duration = Duration::from_secs(1);
/// On a stream, how long a full sample waits for the senders that have had fewer records.
const QUIET_SENDER_TIME: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Default)]
struct Sender {
    records: u32,
    has_ended: bool,
}

pub struct FieldCheck {
    step: String,
    fields: Vec<Field>,
    /// Whether a message may quote the records' names.
    shows_input: bool,
    /// Whether a sender may stay quiet for ever.
    is_stream: bool,
    /// The names of all senders, and the number of records from before a restore.
    sample: Sample,
    senders: Vec<Sender>,
    held: Vec<u8>,
    hold_until: Option<Instant>,
    fail_at: Option<Instant>,
    has_failed: bool,
}

impl FieldCheck {
    /// For a subtask of `node` with so many input channels, if that is keyed and has fields to find.
    /// `earlier` is what the step had before a restore.
    pub fn new(graphs: &Graphs, node: usize, channels: usize, earlier: &Sample) -> Option<Self> {
        let fields = read_by_step(&graphs.stream, node);
        earlier.absent(&fields)?;
        let step = &graphs.plan.steps[graphs.stream.nodes[node].step];
        Some(FieldCheck {
            step: step.id.clone(),
            fields,
            shows_input: step.error_input,
            is_stream: graphs.stream.any_source_before(node, |source| !source.bounded_files),
            sample: earlier.clone(),
            senders: vec![Sender::default(); channels],
            held: Vec::new(),
            hold_until: None,
            fail_at: None,
            has_failed: false,
        })
    }

    /// Takes the samples among a channel's frames.
    pub fn read_samples(&mut self, channel: usize, frames: &[u8]) {
        for frame in Frames::new(frames).filter(|frame| frame.tag() == SAMPLE_TAG) {
            let Ok(sample) = serde_json::from_slice::<Sample>(frame.value().unwrap_or_default())
            else {
                continue;
            };
            self.senders[channel].records = sample.records;
            self.sample.found.extend(sample.found);
            self.sample.names.extend(sample.names);
            self.sample.hint = sample.hint.or(self.sample.hint.take());
        }
    }

    pub fn end_channel(&mut self, channel: usize) {
        self.senders[channel].has_ended = true;
    }

    /// Turns the next batch into the one that the step may have. With `flush` it holds nothing back.
    pub fn admit(&mut self, frames: &mut Vec<u8>, flush: bool, now: Instant) -> Result {
        if self.has_failed {
            frames.clear();
            return Ok(());
        }
        let is_complete = self.is_complete(now);
        let absent = self.sample.absent(&self.fields);
        if let Some(field) = absent.filter(|_| is_complete) {
            let error = self.snapshot().error(&self.step, field, self.shows_input);
            self.has_failed = true;
            self.held = Vec::new();
            frames.clear();
            return Err(error);
        }
        if self.held.is_empty() && (absent.is_none() || !Frames::new(frames).any(|it| is_data(&it)))
        {
            return Ok(());
        }
        self.held.append(frames);
        let is_overdue = self.is_stream && *self.hold_until.get_or_insert(now + HOLD_TIME) <= now;
        if absent.is_none() || flush || is_overdue || self.held.len() > MAX_HELD {
            std::mem::swap(frames, &mut self.held);
        }
        Ok(())
    }

    /// Whether every field has been found, so that the check has no more to do.
    pub fn has_passed(&self) -> bool {
        !self.has_failed && self.sample.absent(&self.fields).is_none()
    }

    /// When [`FieldCheck::admit`] has something to do without further input.
    pub fn wakeup(&self) -> Option<Instant> {
        let release_at = self.hold_until.filter(|_| !self.held.is_empty());
        release_at.into_iter().chain(self.fail_at).min().filter(|_| !self.has_failed)
    }

    /// What all senders have had, which a checkpoint keeps.
    pub fn snapshot(&self) -> Sample {
        Sample {
            records: self.sample.records.saturating_add(self.records()),
            ..self.sample.clone()
        }
    }

    fn records(&self) -> u32 {
        self.senders.iter().map(|sender| sender.records).sum()
    }

    /// Whether the step's first records have all been looked at. Senders have no order among them, so
    /// any one's first records may be the step's.
    fn is_complete(&mut self, now: Instant) -> bool {
        let size = self.sample.remainder();
        if self.is_stream && self.records() >= size {
            self.fail_at.get_or_insert(now + QUIET_SENDER_TIME);
        }
        let is_done = |sender: &Sender| sender.has_ended || sender.records >= size;
        let has_records = self.sample.records > 0 || self.records() > 0;
        has_records && self.senders.iter().all(is_done) || self.fail_at.is_some_and(|at| at <= now)
    }
}
