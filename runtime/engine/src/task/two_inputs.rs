//! Follows each input of a two-input operator by itself: to say how far it has come, and to read the
//! one that is behind in time first.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use wasmill_abi::Frames;

use crate::element::{InputProgress, StreamElement, StreamStatus};
use crate::exchange::BufferOrEvent;
use crate::fields::SAMPLE_TAG;
use crate::graph::TwoInputs;
use crate::time::valve::StatusWatermarkValve;

/// An input is held back for this long after the other last got further.
const MAX_HOLD: Duration = Duration::from_secs(1);
/// An as-of join's table is quiet once it has sent nothing for this long,
const QUIET_AFTER: Duration = Duration::from_secs(1);
/// and at the start for this much longer, since it may have to connect.
const START_ALLOWANCE: Duration = Duration::from_secs(2);

struct Input {
    valve: StatusWatermarkValve,
    progress: InputProgress,
    reported: InputProgress,
    /// When it last delivered anything.
    heard: Option<Instant>,
    /// Its watermark when that was last seen to move, and when that was.
    moved: Option<(i64, Instant)>,
}

pub struct InputTracker {
    settings: TwoInputs,
    inputs: [Input; 2],
    /// For each channel, its input and its number there.
    channels: Vec<(usize, usize)>,
    quiet_at: Option<Instant>,
    has_table_spoken: bool,
    /// Whether the table's sources are yet to say that they have caught up.
    has_backlog: bool,
    /// The table's channels whose sources say that they are loading.
    loading: BTreeSet<usize>,
    /// What the valves write, which nothing reads.
    scratch: Vec<u8>,
}

/// An input that is too far ahead.
pub struct Hold {
    pub input: usize,
    /// Until when the task may wait for the other.
    pub until: Option<Instant>,
}

impl InputTracker {
    /// `sides` has the input of each channel.
    pub fn new(settings: TwoInputs, sides: impl Iterator<Item = usize>) -> Self {
        let mut counts = [0; 2];
        let number = |side: usize| {
            counts[side] += 1;
            (side, counts[side] - 1)
        };
        let channels = sides.map(number).collect();
        let inputs = counts.map(|channels| Input {
            valve: StatusWatermarkValve::new(channels),
            progress: InputProgress::default(),
            reported: InputProgress::default(),
            heard: None,
            moved: None,
        });
        InputTracker {
            settings,
            inputs,
            channels,
            quiet_at: None,
            has_table_spoken: false,
            has_backlog: settings.table.is_some_and(|table| table.announces),
            loading: BTreeSet::new(),
            scratch: Vec::new(),
        }
    }

    /// Notes what a channel has delivered.
    pub fn note(&mut self, channel: usize, item: &BufferOrEvent, now: Instant) {
        let (side, own) = self.channels[channel];
        let input = &mut self.inputs[side];
        input.heard = Some(now);
        match item {
            BufferOrEvent::Buffer(buffer) => {
                let frames = &buffer.segment.bytes;
                if buffer.has_control {
                    self.note_frames(channel, frames);
                }
                if let Some(table) = self.settings.table.filter(|_| side == 1)
                    && Frames::new(frames).any(|frame| frame.is_record())
                {
                    // A table with no times has caught up once it sends less than it could.
                    let is_first = !std::mem::replace(&mut self.has_table_spoken, true);
                    if table.is_timed || !buffer.flushed || is_first {
                        self.quiet_at = Some(now + QUIET_AFTER);
                    }
                }
            }
            BufferOrEvent::Watermark(it) => {
                input.valve.input_watermark(own, *it, &mut self.scratch)
            }
            BufferOrEvent::EndOfData => {
                input.progress.has_ended = input.valve.input_end(own, &mut self.scratch)
            }
            BufferOrEvent::Barrier(_) => {}
        }
        self.scratch.clear();
        self.has_backlog &= !self.inputs[1].valve.is_idle();
    }

    /// Notes the watermarks and statuses among a channel's frames.
    pub fn note_frames(&mut self, channel: usize, frames: &[u8]) {
        let ((side, own), out) = (self.channels[channel], &mut self.scratch);
        let valve = &mut self.inputs[side].valve;
        for frame in Frames::new(frames).filter(|frame| frame.tag() != SAMPLE_TAG) {
            match StreamElement::decode(frame) {
                StreamElement::Watermark(watermark) => valve.input_watermark(own, watermark, out),
                StreamElement::Status(StreamStatus::Loading) if side == 1 => {
                    self.loading.insert(own);
                }
                StreamElement::Status(StreamStatus::Loaded) if side == 1 => {
                    self.loading.remove(&own);
                }
                StreamElement::Status(status) => valve.input_status(own, status, out),
                _ => {}
            }
        }
        out.clear();
    }

    /// Brings the inputs' progress up to `now`, and appends what has changed. `is_table_drained` says
    /// that nothing of the second input waits to be read.
    pub fn report(&mut self, now: Instant, is_table_drained: bool, out: &mut Vec<u8>) {
        for (side, input) in self.inputs.iter_mut().enumerate() {
            input.heard.get_or_insert(now);
            let watermark = input.valve.watermark();
            if input.moved.is_none_or(|(before, _)| before < watermark) {
                if side == 1
                    && input.moved.is_some()
                    && self.settings.table.is_some_and(|it| it.is_timed)
                {
                    self.quiet_at = Some(now + QUIET_AFTER);
                }
                input.moved = Some((watermark, now));
            }
        }
        if self.settings.table.is_some_and(|table| !table.is_bounded) {
            let is_due = *self.quiet_at.get_or_insert(now + QUIET_AFTER + START_ALLOWANCE) <= now;
            let has_caught_up = !self.is_catching_up();
            let is_quiet = &mut self.inputs[1].progress.is_quiet;
            *is_quiet = is_due && has_caught_up && (is_table_drained || *is_quiet);
        }
        self.report_progress(out);
    }

    fn is_catching_up(&self) -> bool {
        self.has_backlog || !self.loading.is_empty()
    }

    /// The same for a test, which has no clock to wait by.
    pub fn report_in_test(&mut self, out: &mut Vec<u8>) {
        self.inputs[1].progress.is_quiet = self.settings.table.is_some_and(|table| !table.is_timed);
        self.report_progress(out);
    }

    fn report_progress(&mut self, out: &mut Vec<u8>) {
        for (side, Input { valve, progress, reported, .. }) in self.inputs.iter_mut().enumerate() {
            let announces = side == 1 && self.settings.table.is_some_and(|table| table.announces);
            progress.watermark = valve.watermark();
            progress.is_idle = valve.is_idle() && !announces;
            if self.settings.reports && std::mem::replace(reported, *progress) != *progress {
                progress.encode(side, out);
            }
        }
    }

    /// When the table will be quiet, unless it sends more.
    pub fn wakeup(&self, now: Instant) -> Option<Instant> {
        self.quiet_at.filter(|at| *at > now && !self.inputs[1].progress.has_ended)
    }

    pub fn hold(&self, now: Instant) -> Option<Hold> {
        let is_awaited = |side: usize| {
            let InputProgress { has_ended, is_idle, is_quiet, .. } = self.inputs[side].progress;
            !(has_ended || is_idle || is_quiet)
        };
        let watermark = |side: usize| self.inputs[side].progress.watermark;
        let (ahead, until) = match (self.settings.table, self.settings.lead) {
            // The table is loaded first. That is worth any wait if it is known to end.
            (Some(table), _) if is_awaited(1) && (!table.is_timed || watermark(1) == i64::MIN) => {
                let will_end = table.is_bounded || self.is_catching_up();
                (0, if will_end { Some(now + MAX_HOLD) } else { self.quiet_at })
            }
            (_, Some(lead)) => {
                let ahead = usize::from(watermark(1) > watermark(0));
                let gap = watermark(ahead).saturating_sub(watermark(1 - ahead));
                let (_, moved) =
                    self.inputs[1 - ahead].moved.filter(|_| gap > lead && is_awaited(1 - ahead))?;
                (ahead, Some(moved + MAX_HOLD))
            }
            _ => {
                let smaller = self.settings.smaller.filter(|side| is_awaited(*side))?;
                (1 - smaller, self.inputs[smaller].heard.map(|heard| heard + MAX_HOLD))
            }
        };
        let may_wait = self.settings.may_wait && !self.inputs[ahead].progress.has_ended;
        Some(Hold { input: ahead, until: until.filter(|until| may_wait && now < *until) })
    }
}
