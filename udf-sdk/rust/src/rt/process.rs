//! Runs of a `process` function.

use wasmill_abi::{Clock, Frame, Frames, Parts, Tag, Timer};

use super::Reply;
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
    let mut deferred = false;
    // The state is read when it is first needed, and again after an error has spoiled it.
    let mut state: Option<State<T>> = None;
    let (mut given, mut replied): (Option<&[u8]>, Option<usize>) = (None, None);

    for (index, frame) in Frames::new(input).enumerate() {
        let event = match frame.tag() {
            Tag::STATE => {
                (key, given, replied, state) = (frame.key(), frame.value(), None, None);
                (changes, deferred) = (TimerChanges::NONE, false);
                None
            }
            Tag::WATERMARK => {
                watermark = frame.time();
                None
            }
            Tag::CLOCK => {
                now = frame.time();
                None
            }
            Tag::RECORD => Some(Event::Record(frame.value())),
            Tag::TIMER => Timer::parse(frame).map(Event::Timer),
            _ => None,
        };
        let Some(event) = event.filter(|_| !deferred) else { continue };
        let mut context = Context::of(frame);
        (context.key, context.watermark, context.now) = (key, watermark, now);
        if changes.outdate(frame, &context) {
            Parts::new(Tag::DEFER, &[]).answering(index as u16).write(&mut reply.main.frames);
            deferred = true;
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
            if std::mem::take(&mut state.changed) {
                replied = Some(reply.state(state.get()));
            }
            changes.note(&timers.frames);
            wasmill_abi::append(&mut reply.main.frames, &timers.frames);
            Ok(())
        });
        timers.frames.clear();
        if !succeeded {
            state = None;
        }
    }
}
