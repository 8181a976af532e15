//! A keyed `process` function, with its state and timers.
//!
//! The operator takes one event at a time, in the order that the semantics prescribe: every timer
//! that is due, then the next record. For speed it has the guest run a [`SpeculativeBatch`] of the coming
//! events in one call. An event that it did not predict, such as a timer that was set and came due
//! within the batch, is run in a call of its own, and so are that key's later ones.

mod speculation;
mod store;

use std::collections::HashMap;

use speculation::{Event, Outcome, SpeculativeBatch};
use store::KeyedStore;
use wasmill_abi::{Clock, Frame, Frames, Op, Parts, Tag};
use wasmill_sandbox::{Fault, Function};

use super::guest::Inheritance;
use super::{Context, Flow, Keyed, NO_KEY, OnSnapshot, Operator, Signal};
use crate::Result;
use crate::element::StreamElement;
use crate::state::named::{self, NamedEntry};
use crate::state::{KeyTimer, Progress, Store, Ttl};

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
    pub fn new(
        function: Function,
        inheritance: Inheritance,
        store: Store,
        ttl: Option<Ttl>,
    ) -> Self {
        KeyedProcessOperator {
            function,
            store: KeyedStore::new(store, ttl),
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

    fn due_timer(&self) -> Option<&KeyTimer> {
        let is_due = |timer: &&KeyTimer| self.draining || is_due(timer, self.watermark, self.now);
        let due = |clock| self.store.timers(clock).first().filter(is_due);
        due(Clock::Event).or_else(|| due(Clock::Processing))
    }

    /// Predicts the events from here on, were the function to leave its timers alone.
    fn look_ahead(&mut self, input: &[u8], cx: &Context) -> Result {
        self.speculation.clear();
        let (budget, clock, draining) = (self.function.budget(), self.now, self.draining);
        let (mut watermark, mut seen) = (self.watermark, self.seen);
        let (queues, values, store) = self.store.split();
        let mut timers = queues.each_ref().map(|it| (it.front().iter().peekable(), it.has_more()));
        let mut frames = Frames::new(input);
        // A timer that is still on disk might be next.
        while !self.speculation.is_full(budget)
            && timers.iter_mut().all(|(front, has_more)| front.peek().is_some() || !*has_more)
        {
            let is_due = |timer: &&KeyTimer| draining || is_due(timer, watermark, clock);
            let timer = timers.iter_mut().find_map(|(front, _)| front.next_if(is_due));
            let (key, frame) = match (timer, timer.map_or_else(|| frames.next(), |_| None)) {
                (Some(timer), _) => (&*timer.key, &[][..]),
                (None, None) => break,
                (None, Some(frame)) => match (StreamElement::decode(frame), frame.key()) {
                    (StreamElement::Record(_), Some(key)) => (key, frame.bytes()),
                    (StreamElement::Watermark(next), _) => {
                        watermark = watermark.max(next);
                        continue;
                    }
                    _ => continue,
                },
            };
            seen = watermark_at(timer, seen, watermark);
            if !self.speculation.add(Event { key, timer, frame, watermark: seen }, values, store)? {
                break;
            }
        }
        self.speculation.run(&mut self.function, store, clock, cx.step())
    }

    /// The watermark that no coming event is behind.
    fn settled(&self) -> i64 {
        if self.due_timer().is_some() { self.seen } else { self.watermark }
    }

    /// Takes events until it has made a call or filled its output. Returns how much of `input` it
    /// took, and whether any event is left.
    fn advance(&mut self, input: &[u8], cx: &mut Context) -> Result<(usize, Flow)> {
        if self.speculation.is_spent() {
            if !self.clock_held {
                self.now = self.now.max(cx.time.now);
            }
            let watermark = self.settled();
            self.store.values.sweep(watermark, self.now, &mut self.store.store)?;
            self.store.keep_to_budget()?;
        }
        let (mut taken, mut called) = (0, false);
        while !cx.is_full() {
            let rest = &input[taken..];
            let timer = self.due_timer().cloned();
            let store = &self.store;
            self.speculation.skip_timers(|speculation| {
                Some(speculation) != timer.as_ref()
                    && !store.timers(speculation.clock).front().contains(speculation)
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
        let (event, id) =
            (Event { key, timer, frame, watermark: self.seen }, self.store.load(key)?);
        if let Some(timer) = timer {
            self.store.remove_timer(id, timer)?;
            self.clock_held |= timer.clock == Clock::Processing;
            cx.watermark(subject.time.map_or(self.watermark, |time| time.saturating_sub(1)));
        }
        let alone = !self.speculation.take(event);
        let outcome = match alone {
            false => self.speculation.outcome(),
            true if self.run_alone(event, cx)? => self.single.outcome(),
            true => {
                let fault = Fault::new("the function put its only input off");
                return self.fail(id, event, subject, fault, cx).map(|()| true);
            }
        };
        let Outcome { answer, journal, event: number } = outcome;
        let answer = match answer {
            Ok(answer) => answer,
            Err(fault) => return self.fail(id, event, subject, fault, cx).map(|()| alone),
        };
        let (store, most) = (&mut self.store, self.function.module().limits().max_timers);
        if let Err(fault) = check_progress(&mut self.setbacks, timer, answer, most)
            .and(check_timers(store, id, answer, most)?)
        {
            // The guest went on from the state that it had given for this event.
            self.speculation.void(key);
            store.values.release(id, &mut store.store)?;
            return cx.fail(subject, on_timer(fault, timer)).map(|()| alone);
        }
        let now = store.values.now(subject.time, self.seen);
        if journal.apply(number, &mut store.store)? {
            store.values.touch(id, now, &mut store.store)?;
        }
        for frame in Frames::new(answer) {
            match (frame.tag(), || KeyTimer::parse(key, frame)) {
                (Tag::STATE, _) => store.values.set(id, frame.value(), now, &mut store.store)?,
                (Tag::UNSAVED, _) => {}
                (Tag::TIMER, _) if self.draining => {}
                (Tag::TIMER, timer) => timer().map_or(Ok(()), |it| store.set_timer(id, it))?,
                (Tag::CANCEL, timer) => timer().map_or(Ok(()), |it| store.remove_timer(id, &it))?,
                _ => self.inheritance.emit(frame, &subject, cx),
            }
        }
        store.values.release(id, &mut store.store)?;
        Ok(alone)
    }

    /// Runs an event in a call of its own. Returns whether that has an outcome.
    fn run_alone(&mut self, event: Event<'_>, cx: &Context) -> Result<bool> {
        let (_, values, store) = self.store.split();
        self.single.clear();
        while self.single.is_spent() {
            self.single.add(event, values, store)?;
            self.single.run(&mut self.function, store, self.now, cx.step())?;
        }
        Ok(self.single.take(event))
    }

    #[cold]
    fn fail(
        &mut self,
        id: u32,
        event: Event<'_>,
        subject: Parts<'_>,
        fault: Fault,
        cx: &mut Context,
    ) -> Result {
        let (_, values, store) = self.store.split();
        let call = |most| {
            let mut single = SpeculativeBatch::default();
            single.add(event, values, store)?;
            let states = named::export(store, event.key, [None], most)?;
            Ok(states.map(|states| [states, single.frames(self.now)].concat()))
        };
        let failed = cx.fail_with_states(
            self.function.opened(),
            Op::Apply,
            call,
            subject,
            on_timer(fault, event.timer),
        );
        values.release(id, store)?;
        failed
    }
}

fn is_due(timer: &KeyTimer, watermark: i64, clock: i64) -> bool {
    timer.time <= if timer.clock == Clock::Event { watermark } else { clock }
}

fn on_timer(mut fault: Fault, timer: Option<&KeyTimer>) -> Fault {
    if let Some(timer) = timer {
        fault.message = format!("on the timer for {}: {}", timer.time, fault.message);
    }
    fault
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

fn check_timers(
    store: &KeyedStore,
    id: u32,
    answer: &[u8],
    most: usize,
) -> Result<Result<(), Fault>> {
    let set = Frames::new(answer).filter(|frame| frame.tag() == Tag::TIMER).count();
    // The first test is quick, and takes every timer that is set for a new one.
    if set > 0 && store.timers_of(id) + set > most && store.timers_after(id, answer)? > most {
        return Ok(Err(Fault::new(format!("the key would pass the `max_timers` limit of {most}"))));
    }
    Ok(Ok(()))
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
        let next = self.store.timers(Clock::Processing).first().map(|timer| timer.time);
        let due = self.due_timer().map(|_| i64::MIN);
        [due, next, self.store.values.sweep_at(self.settled())].into_iter().flatten().min()
    }

    fn keyed(&mut self) -> Option<&mut dyn Keyed> {
        Some(self)
    }

    fn function(&mut self) -> Option<&mut Function> {
        Some(&mut self.function)
    }
}

impl Keyed for KeyedProcessOperator {
    fn store(&mut self) -> &mut Store {
        &mut self.store.store
    }

    fn snapshot(&mut self, done: OnSnapshot) -> Result {
        Ok(self.store.snapshot(done)?)
    }

    fn progress(&self) -> Progress {
        Progress::at(self.watermark)
    }

    fn resume(&mut self, progress: Progress) {
        self.watermark = self.watermark.max(progress.watermark);
    }

    fn restore(&mut self, entry: Frame<'_>) -> Result<bool> {
        let Some(key) = entry.key() else { return Ok(false) };
        let (_, values, store) = self.store.split();
        let id = values.restore_key(key, store)?;
        match (entry.tag(), NamedEntry::parse(entry), KeyTimer::parse(key, entry)) {
            (Tag::STATE, None, _) => {
                values.set(id, entry.value(), store.written(entry, values.ttl), store)?
            }
            (Tag::STATE, Some(_), _) => {
                let written =
                    named::restore(store, entry, &self.function.info().states, values.ttl)?;
                values.touch(id, written, store)?;
            }
            (Tag::TIMER, _, Some(timer)) => self.store.set_timer(id, timer)?,
            _ => return Ok(false),
        }
        self.store.values.release(id, &mut self.store.store)?;
        self.store.keep_to_budget()?;
        Ok(true)
    }

    fn entries(&self) -> usize {
        self.store.len()
    }
}
