//! Runs of a `process` function.

use wasmill_abi::{Clock, Frame, Frames, HEADER_LEN, Tag, Timer};

use super::{LARGE_STATE, Reply};
use crate::{Context, Input, Output, Result, State, Timers};

/// What a `process` function is called for.
pub enum Event<'a> {
    /// A record, by its value.
    Record(Option<&'a [u8]>),
    /// A timer that is due.
    Timer(Timer<'a>),
}

/// What this run has done to its timers, which the host could not know when it made the call.
struct TimerChanges {
    earliest_set: [Option<i64>; 2],
    cancelled: bool,
}

impl TimerChanges {
    const NONE: Self = TimerChanges { earliest_set: [None; 2], cancelled: false };

    fn note(&mut self, frames: &[u8]) {
        for frame in Frames::new(frames) {
            match Timer::parse(frame) {
                Some(timer) if frame.tag() == Tag::TIMER => {
                    let earliest = &mut self.earliest_set[timer.clock as usize];
                    *earliest = Some(earliest.map_or(timer.time, |time| time.min(timer.time)));
                }
                _ => self.cancelled = true,
            }
        }
    }

    /// Whether `next` may no longer be the key's next event.
    fn outdate(&self, next: Frame<'_>, context: &Context<'_>) -> bool {
        let due = |clock: Clock, now: Option<i64>| {
            self.earliest_set[clock as usize].zip(now).is_some_and(|(time, now)| time <= now)
        };
        (self.cancelled && next.tag() == Tag::TIMER)
            || due(Clock::Event, context.watermark)
            || due(Clock::Processing, context.now)
    }

    /// Whether the run's next event in `rest` is a record that will not be deferred.
    fn admit_next_record(&self, rest: Frames<'_>, mut context: Context<'_>) -> bool {
        for frame in rest {
            match frame.tag() {
                Tag::RECORD => return !self.outdate(frame, &context),
                Tag::WATERMARK => context.watermark = frame.time(),
                Tag::STATE | Tag::TIMER | Tag::CLOCK => break,
                _ => {}
            }
        }
        false
    }
}

/// Runs `body` on every record and timer of `input`.
#[inline(always)]
pub fn process<'a, T>(
    input: &'a [u8],
    reply: &mut Reply,
    mut body: impl FnMut(Event<'a>, &Context<'a>, &mut State<T>, &mut Timers, &mut Reply) -> Result,
) where
    T: Output + for<'b> Input<'b>,
{
    let (mut key, mut watermark, mut now) = (None, None, None);
    let mut timers = Timers::default();
    let mut changes = TimerChanges::NONE;
    let (mut may_leave_unsaved, mut skips_run) = (false, false);
    // The state is read when it is first needed, and again after an error has spoiled it.
    let mut state: Option<State<T>> = None;
    let (mut given, mut replied): (Option<&[u8]>, Option<usize>) = (None, None);
    // The length of the state's last encoding, and whether the last answer was `UNSAVED`.
    let (mut encoded_len, mut is_unsaved) = (0, false);

    let mut frames = Frames::new(input);
    for index in 0.. {
        let Some(frame) = frames.next() else { break };
        let event = match frame.tag() {
            Tag::STATE => {
                (key, given, replied, state) = (frame.key(), frame.value(), None, None);
                (changes, skips_run) = (TimerChanges::NONE, false);
                (encoded_len, is_unsaved) = (given.map_or(0, <[u8]>::len), false);
                None
            }
            Tag::WATERMARK => {
                watermark = frame.time();
                None
            }
            Tag::CLOCK => {
                (now, may_leave_unsaved) = (frame.time(), frame.value() == Some(&[1]));
                None
            }
            Tag::RECORD => Some(Event::Record(frame.value())),
            Tag::TIMER => Timer::parse(frame).map(Event::Timer),
            _ => None,
        };
        let Some(event) = event.filter(|_| !skips_run) else { continue };
        let mut context = Context::of(frame);
        (context.key, context.watermark, context.now) = (key, watermark, now);
        if changes.outdate(frame, &context) {
            reply.begin(index);
            reply.mark(Tag::DEFER);
            skips_run = true;
            continue;
        }
        timers.input = index as u16;
        let succeeded = reply.attempt(index, |reply| {
            let state = match &mut state {
                Some(state) => state,
                None => {
                    let latest = replied.and_then(|at| Frame::parse(&reply.main.frames[at..]));
                    let value = latest.map_or(given, |frame| frame.value());
                    state.insert(State::new(Option::<T>::read(value)?))
                }
            };
            body(event, &context, state, &mut timers, reply)?;
            changes.note(&timers.frames);
            if std::mem::take(&mut state.changed) || is_unsaved {
                is_unsaved = encoded_len >= LARGE_STATE
                    && may_leave_unsaved
                    && frame.is_record()
                    && changes.admit_next_record(frames.clone(), context);
                if is_unsaved {
                    reply.mark(Tag::UNSAVED);
                } else {
                    let start = reply.state(state.get());
                    encoded_len = reply.main.frames.len() - start - HEADER_LEN;
                    replied = Some(start);
                }
            }
            wasmill_abi::append(&mut reply.main.frames, &timers.frames);
            Ok(())
        });
        timers.frames.clear();
        if !succeeded {
            // An unsaved state is lost, so the host runs the rest again.
            (state, skips_run) = (None, is_unsaved);
        }
    }
}
