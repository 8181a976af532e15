//! A keyed `process` function, with its state and timers.
//!
//! The operator takes one event at a time, in the order that the semantics prescribe: every timer
//! that is due, then the next record. For speed it has the guest run a [`SpeculativeBatch`] of the coming
//! events in one call. An event that it did not predict, such as a timer that was set and came due
//! within the batch, is run in a call of its own, and so are that key's later ones.

mod speculation;
mod store;

use std::collections::HashMap;

use speculation::SpeculativeBatch;
use store::{KeyTimer, KeyedStore};
use wasmill_abi::{Clock, Frame, Frames, Op, Parts, Tag};
use wasmill_sandbox::{Fault, Function};

use super::guest::Inheritance;
use super::{Context, Flow, Keyed, NO_KEY, Operator, Signal};
use crate::Result;
use crate::element::StreamElement;
use crate::state::KeyedSnapshot;

pub struct KeyedProcessOperator {
    function: Function,
    store: KeyedStore,
    inheritance: Inheritance,
    watermark: i64,
    /// The watermark that the function saw last. It passes through the time of each timer, so the
    /// function sees the same whichever watermarks were skipped on the way here.
    seen: i64,
    /// Processing time, which stands still while a speculative batch lasts.
    now: i64,
    /// Whether `now` has fired a timer, and so stands still for the rest of the batch too. Timers
    /// that come due faster than they run would otherwise keep every record out.
    clock_held: bool,
    /// Whether the input has ended: every timer is due, and none is set.
    draining: bool,
    /// How often, since the last record, each key's timers have set one that is no later.
    setbacks: HashMap<Vec<u8>, usize>,
    speculation: SpeculativeBatch,
    single: SpeculativeBatch,
}

impl KeyedProcessOperator {
    pub fn new(function: Function, inheritance: Inheritance) -> Self {
        KeyedProcessOperator {
            function,
            store: KeyedStore::default(),
            inheritance,
            watermark: i64::MIN,
            seen: i64::MIN,
            now: i64::MIN,
            clock_held: false,
            draining: false,
            setbacks: HashMap::new(),
            speculation: SpeculativeBatch::default(),
            single: SpeculativeBatch::default(),
        }
    }

    /// Whether `timer` is due at `watermark`.
    fn is_due(&self, timer: &KeyTimer, watermark: i64) -> bool {
        self.draining
            || timer.time <= if timer.clock == Clock::Event { watermark } else { self.now }
    }

    fn due_timer(&self) -> Option<&KeyTimer> {
        let due =
            |clock| self.store.timers(clock).first().filter(|t| self.is_due(t, self.watermark));
        due(Clock::Event).or_else(|| due(Clock::Processing))
    }

    /// Forecasts the events from here on, were the function to leave its timers alone.
    fn look_ahead(&mut self, input: &[u8], cx: &Context) -> Result {
        let mut speculation = std::mem::take(&mut self.speculation);
        speculation.clear();
        let budget = self.function.budget();
        let (mut watermark, mut seen) = (self.watermark, self.seen);
        let mut timers =
            [Clock::Event, Clock::Processing].map(|c| self.store.timers(c).iter().peekable());
        let mut frames = Frames::new(input);
        while !speculation.is_full(budget) {
            let due =
                timers.iter_mut().find_map(|timers| timers.next_if(|t| self.is_due(t, watermark)));
            if let Some(timer) = due {
                seen = watermark_at(Some(timer), seen, watermark);
                speculation.add(&self.store, &timer.key, due, &[], seen);
                continue;
            }
            match frames.next().map(StreamElement::decode) {
                Some(StreamElement::Record(record)) => {
                    if let Some(key) = record.key() {
                        seen = watermark_at(None, seen, watermark);
                        speculation.add(&self.store, key, None, record.bytes(), seen);
                    }
                }
                Some(StreamElement::Watermark(next)) => watermark = watermark.max(next),
                Some(_) => {}
                None => break,
            }
        }
        self.speculation = speculation;
        self.speculation.run(&mut self.function, self.now, cx.step())
    }

    /// Takes events until it has made a call or filled its output. Returns how much of `input` it
    /// took, and whether any event is left.
    fn advance(&mut self, input: &[u8], cx: &mut Context) -> Result<(usize, Flow)> {
        if self.speculation.is_spent() && !self.clock_held {
            self.now = self.now.max(cx.time.now);
        }
        let (mut taken, mut called) = (0, false);
        while !cx.is_full() {
            let rest = &input[taken..];
            let timer = self.due_timer().cloned();
            let store = &self.store;
            self.speculation.skip_timers(|speculation| {
                Some(speculation) != timer.as_ref()
                    && !store.timers(speculation.clock).contains(speculation)
            });
            let mut frame = &[][..];
            let subject = match (&timer, Frame::parse(rest)) {
                (Some(timer), _) => {
                    let time = (timer.clock == Clock::Event).then_some(timer.time);
                    Parts { value: None, time, ..Parts::record(&[]).with_key(&timer.key) }
                }
                (None, Some(next)) if next.is_record() && next.key().is_some() => {
                    cx.watermark(self.watermark);
                    frame = next.bytes();
                    next.into()
                }
                (None, next) => {
                    cx.watermark(self.watermark);
                    let Some(next) = next else { return Ok((taken, Flow::Done)) };
                    match StreamElement::decode(next) {
                        StreamElement::Record(_) => cx.fail(next.into(), Fault::new(NO_KEY))?,
                        StreamElement::Watermark(next) => self.watermark = self.watermark.max(next),
                        other => cx.forward(other),
                    }
                    taken += next.bytes().len();
                    continue;
                }
            };
            if self.speculation.is_spent() {
                if !std::mem::replace(&mut called, true) {
                    self.look_ahead(rest, cx)?;
                    continue;
                }
                break;
            }
            let called_alone = self.handle(subject, timer.as_ref(), frame, cx)?;
            taken += frame.len();
            if called_alone {
                break;
            }
        }
        Ok((taken, Flow::Paused))
    }

    /// Gives one event its effect. Returns whether that took a call of its own.
    fn handle(
        &mut self,
        subject: Parts<'_>,
        timer: Option<&KeyTimer>,
        frame: &[u8],
        cx: &mut Context,
    ) -> Result<bool> {
        let key = subject.key.unwrap_or_default();
        self.seen = watermark_at(timer, self.seen, self.watermark);
        if let Some(timer) = timer {
            self.store.remove_timer(timer);
            self.clock_held |= timer.clock == Clock::Processing;
            cx.watermark(subject.time.map_or(self.watermark, |time| time.saturating_sub(1)));
        }
        let foreseen = self.speculation.take(key, timer, self.seen);
        let alone = foreseen.is_none();
        let outcome = match foreseen {
            Some(outcome) => outcome,
            None => {
                self.single.clear();
                while self.single.is_spent() {
                    self.single.add(&self.store, key, timer, frame, self.seen);
                    self.single.run(&mut self.function, self.now, cx.step())?;
                }
                let deferred = || Err(Fault::new("the function deferred its only input"));
                self.single.take(key, timer, self.seen).unwrap_or_else(deferred)
            }
        };
        let most = self.function.module().limits().max_timers;
        let accepted_by_guest = outcome.is_ok();
        let checked = outcome.and_then(|answer| {
            check_progress(&mut self.setbacks, timer, answer, most)?;
            check_timers(&self.store, key, answer, most)
        });
        let answer = match checked {
            Ok(answer) => answer,
            Err(mut fault) => {
                if let Some(timer) = timer {
                    fault.message = format!("on the timer for {}: {}", timer.time, fault.message);
                }
                // The guest went on from the state that it had given for this event.
                if accepted_by_guest {
                    self.speculation.void(key);
                    return cx.fail(subject, fault).map(|()| alone);
                }
                let call = || {
                    let mut single = SpeculativeBatch::default();
                    single.add(&self.store, key, timer, frame, self.seen);
                    single.frames(self.now)
                };
                cx.fail_in(self.function.opened(), Op::Apply, call, subject, fault)?;
                return Ok(alone);
            }
        };
        for frame in Frames::new(answer) {
            match (frame.tag(), || KeyTimer::parse(key, frame)) {
                (Tag::STATE, _) => self.store.set_state(key, frame.value()),
                (Tag::TIMER, _) if self.draining => {}
                (Tag::TIMER, timer) => timer().into_iter().for_each(|t| self.store.set_timer(t)),
                (Tag::CANCEL, timer) => timer().iter().for_each(|t| self.store.remove_timer(t)),
                _ => self.inheritance.emit(frame, &subject, cx),
            }
        }
        Ok(alone)
    }
}

/// The watermark that the function sees at a timer, or at a record.
fn watermark_at(timer: Option<&KeyTimer>, seen: i64, watermark: i64) -> i64 {
    seen.max(
        timer.filter(|timer| timer.clock == Clock::Event).map_or(watermark, |timer| timer.time),
    )
}

/// A timer that sets one which is no later is due again at once, and could keep all input out.
fn check_progress(
    setbacks: &mut HashMap<Vec<u8>, usize>,
    fired: Option<&KeyTimer>,
    answer: &[u8],
    most: usize,
) -> Result<(), Fault> {
    let Some(fired) = fired else {
        setbacks.clear();
        return Ok(());
    };
    let mut set = Frames::new(answer)
        .filter(|frame| frame.tag() == Tag::TIMER)
        .filter_map(wasmill_abi::Timer::parse);
    if set.any(|timer| timer.clock == fired.clock && timer.time <= fired.time) {
        let count = setbacks.entry(fired.key.to_vec()).or_default();
        *count += 1;
        if *count > most {
            return Err(Fault::new(format!(
                "its timers keep each other due, past the `max_timers` limit of {most}"
            )));
        }
    }
    Ok(())
}

fn check_timers<'a>(
    store: &KeyedStore,
    key: &[u8],
    answer: &'a [u8],
    most: usize,
) -> Result<&'a [u8], Fault> {
    let set = Frames::new(answer).filter(|frame| frame.tag() == Tag::TIMER).count();
    // The first test is quick, and takes every timer that is set for a new one.
    if set > 0 && store.timers_of(key) + set > most && store.timers_after(key, answer) > most {
        return Err(Fault::new(format!("the key would pass the `max_timers` limit of {most}")));
    }
    Ok(answer)
}

impl Operator for KeyedProcessOperator {
    fn process(&mut self, input: &[u8], cx: &mut Context) -> Result<usize> {
        let taken = self.advance(input, cx)?.0;
        self.clock_held &= taken < input.len();
        self.speculation.trim();
        self.single.trim();
        Ok(taken)
    }

    fn signal(&mut self, signal: Signal, cx: &mut Context) -> Result<Flow> {
        let flow = self.advance(&[], cx)?.1;
        self.clock_held &= flow == Flow::Paused;
        if flow == Flow::Done && signal == Signal::End && !self.draining {
            self.draining = true;
            return Ok(Flow::Paused);
        }
        Ok(flow)
    }

    fn wakeup(&self) -> Option<i64> {
        let next = || self.store.timers(Clock::Processing).first().map(|timer| timer.time);
        self.due_timer().map(|_| i64::MIN).or_else(next)
    }

    fn keyed(&mut self) -> Option<&mut dyn Keyed> {
        Some(self)
    }

    fn function(&mut self) -> Option<&mut Function> {
        Some(&mut self.function)
    }
}

impl Keyed for KeyedProcessOperator {
    fn snapshot(&self) -> KeyedSnapshot {
        let mut snapshot = KeyedSnapshot::new(self.watermark);
        self.store.save(&mut snapshot);
        snapshot
    }

    fn restore(&mut self, entry: Frame<'_>) -> Option<()> {
        match entry.tag() {
            Tag::WATERMARK => self.watermark = self.watermark.max(entry.time()?),
            Tag::STATE => self.store.set_state(entry.key()?, entry.value()),
            Tag::TIMER => self.store.set_timer(KeyTimer::parse(entry.key()?, entry)?),
            _ => return None,
        }
        Some(())
    }

    fn entries(&self) -> usize {
        self.store.len()
    }
}
