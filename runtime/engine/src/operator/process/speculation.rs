//! A batch of events that is run ahead of time, on the guess that no timer gets in between.

use std::ops::Range;

use wasmill_abi::{Clock, Frame, Frames, Op, Parts, Tag, Timer};
use wasmill_sandbox::{Fault, Function, Slot};

use crate::Result;
use crate::element::{StreamElement, WATERMARK_LEN};
use crate::operator::guest::{Called, call_with};
use crate::operator::runs::{Layout, Runs, free_if_large};
use crate::state::KeyTimer;
use crate::state::named::{Journal, Subject, Transaction};
use crate::state::{self, KeyTable, Store, Values};

/// A timer that is due, or else the next record.
#[derive(Clone, Copy)]
pub struct Event<'a> {
    pub key: &'a [u8],
    pub timer: Option<&'a KeyTimer>,
    /// The record.
    pub frame: &'a [u8],
    /// The watermark that the function sees.
    pub watermark: i64,
}

impl Event<'_> {
    pub fn timestamp(&self) -> Option<i64> {
        match self.timer {
            Some(timer) => (timer.clock == Clock::Event).then_some(timer.time),
            None => Frame::parse(self.frame)?.time(),
        }
    }
}

struct Planned {
    run: u32,
    timer: Option<KeyTimer>,
    watermark: i64,
    /// The time of its writes, if there is a `ttl`.
    now: Option<i64>,
    /// Its frames in the reply.
    answer: Range<usize>,
}

#[derive(Default)]
struct Run {
    watermark: Option<i64>,
    /// From this time on, some of the key's state may have expired.
    until: i64,
    /// How many timers the key had.
    timers: usize,
    /// The first event whose answer does not hold, since an earlier one has turned out other than guessed.
    void_from: Option<usize>,
}

impl Run {
    fn void(&mut self, from: usize) {
        self.void_from = Some(self.void_from.map_or(from, |earlier| earlier.min(from)));
    }
}

/// What an event comes to.
pub struct Outcome<'a> {
    pub answer: Result<&'a [u8], Fault>,
    /// Its writes to named states are next in here, under the number `event`.
    pub journal: &'a mut Journal,
    pub event: u32,
}

#[derive(Default)]
pub struct SpeculativeBatch {
    events: Vec<Planned>,
    next: usize,
    /// A key's id here is the number of its run.
    keys: KeyTable<Run>,
    runs: Runs,
    frames: Vec<u8>,
    layout: Layout,
    reply: Vec<u8>,
    journal: Journal,
    blamed: Option<Fault>,
}

impl SpeculativeBatch {
    pub fn clear(&mut self) {
        self.events.clear();
        self.keys.clear();
        self.runs.clear();
        self.frames.clear();
        (self.next, self.blamed, self.journal) = (0, None, Journal::default());
    }

    pub fn is_spent(&self) -> bool {
        self.next == self.events.len()
    }

    /// Frees what a large record has left, once all events have had their effect.
    pub fn trim(&mut self) {
        if self.is_spent() {
            self.layout.trim();
            free_if_large(&mut self.frames);
            free_if_large(&mut self.reply);
        }
    }

    pub fn is_full(&self, budget: usize) -> bool {
        self.runs.is_full(budget)
    }

    /// Adds an event, unless some of its key's state may expire between an earlier one and it.
    pub fn add(
        &mut self,
        event: Event<'_>,
        values: &mut Values,
        store: &mut Store,
    ) -> state::Result<bool> {
        let Event { key, timer, frame, watermark } = event;
        let now = values.ttl.and_then(|_| values.now(event.timestamp(), watermark));
        let run = self.keys.intern(key);
        if run as usize == self.runs.runs.len() {
            let id = values.cache.load(key.into(), store)?;
            let until = now.map_or(Ok(i64::MAX), |now| values.expire(id, now, store))?;
            let cell = values.cell(id);
            self.keys[run] = Run { until, timers: cell.count as usize, ..Run::default() };
            self.runs.open(0, key, cell.acc.as_deref());
        } else if let Some((now, ttl)) = now.zip(values.ttl) {
            let until = &mut self.keys[run].until;
            if now >= *until {
                return Ok(false);
            }
            *until = ttl.expiry(now).min(*until);
        }
        let mut start = self.frames.len();
        if self.keys[run].watermark.replace(watermark) != Some(watermark) {
            StreamElement::Watermark(watermark).encode(&mut self.frames);
            self.runs.push_as(run, start..start + WATERMARK_LEN, Slot::PASSIVE);
            start += WATERMARK_LEN;
        }
        match timer {
            Some(timer) => timer.write(&mut self.frames),
            None => wasmill_abi::append(&mut self.frames, frame),
        }
        self.runs.push(run, start..self.frames.len());
        self.runs.records += 1;
        self.events.push(Planned { run, timer: timer.cloned(), watermark, now, answer: 0..0 });
        Ok(true)
    }

    fn lay_out(&mut self, clock: i64) {
        // With a `ttl` the host must know which records have written.
        let may_defer_state = matches!(self.events[..], [Planned { now: None, .. }, _, ..]);
        self.reply.clear();
        let value = &[1][..usize::from(may_defer_state)];
        Parts::new(Tag::CLOCK, value).with_time(clock).write(&mut self.reply);
        self.layout.fill(&self.runs, &self.frames, &self.reply);
    }

    /// The input of the call that [`Self::run`] would make.
    pub fn frames(&mut self, clock: i64) -> Vec<u8> {
        self.lay_out(clock);
        self.layout.request(Op::Apply, &self.runs).frames.to_vec()
    }

    /// Runs the events. After a trap that blames none of them, the batch is empty.
    pub fn run(
        &mut self,
        function: &mut Function,
        store: &Store,
        clock: i64,
        step: &str,
    ) -> Result {
        self.lay_out(clock);
        let (opened, request) =
            (function.opened().clone(), self.layout.request(Op::Apply, &self.runs));
        let subject = |input: usize| {
            let number = request.slots.get(input)?.ordinal()?;
            let Planned { run, now, .. } = self.events[number];
            Some(Subject {
                key: self.keys.key(run),
                now,
                event: Some(number as u32),
                ..Subject::default()
            })
        };
        let (called, journal) =
            call_with(function, request, Transaction::new(store, &opened, subject), step)?;
        self.reply.clear();
        self.journal = journal;
        match called {
            Called::Retry => self.clear(),
            Called::Blamed(fault) => self.blamed = Some(fault),
            Called::Replied(reply) => self.reply.extend_from_slice(reply.frames),
        }
        let (mut at, mut has_unsaved) = (0, false);
        for frame in Frames::new(&self.reply) {
            let item = self.runs.items[self.layout.items[frame.input()] as usize];
            let number = item.slot.ordinal().unwrap_or_default();
            let answer = &mut self.events[number].answer;
            let start = if answer.end == 0 { at } else { answer.start };
            at += frame.bytes().len();
            *answer = start..at;
            has_unsaved |= frame.tag() == Tag::UNSAVED;
            // The key's later events have seen writes that are undone.
            if frame.tag() == Tag::ERROR && self.journal.has_writes(number as u32) {
                self.keys[item.run].void(number + 1);
            }
        }
        if has_unsaved {
            self.void_broken_stretches(clock, opened.module.limits().max_timers);
        }
        Ok(())
    }

    /// Records whose state is `UNSAVED` count only together with the one that gives it. This voids
    /// each such stretch that anything might break, before any of it has had an effect.
    fn void_broken_stretches(&mut self, clock: i64, max_timers: usize) {
        #[derive(Clone)]
        struct SoFar {
            stretch: Option<usize>,
            earliest_timers: [i64; 2],
            timers_set: usize,
        }
        let none = SoFar { stretch: None, earliest_timers: [i64::MAX; 2], timers_set: 0 };
        let mut runs = vec![none; self.runs.runs.len()];
        for (number, event) in self.events.iter().enumerate() {
            let (so_far, run) = (&mut runs[event.run as usize], &mut self.keys[event.run]);
            let [by_event, by_clock] = so_far.earliest_timers;
            let follows_timer =
                so_far.timers_set > 0 && (by_event <= event.watermark || by_clock <= clock);
            let mut state = None;
            for frame in Frames::new(&self.reply[event.answer.clone()]) {
                match (frame.tag(), Timer::parse(frame)) {
                    (Tag::STATE | Tag::UNSAVED, _) => state = Some(frame.tag()),
                    (Tag::TIMER, Some(timer)) => {
                        let earliest = &mut so_far.earliest_timers[timer.clock as usize];
                        *earliest = timer.time.min(*earliest);
                        so_far.timers_set += 1;
                    }
                    _ => {}
                }
            }
            if state == Some(Tag::UNSAVED) {
                so_far.stretch.get_or_insert(number);
            }
            let may_fail = run.timers + so_far.timers_set > max_timers;
            let breaks = state.is_none() || event.timer.is_some() || follows_timer || may_fail;
            if let Some(start) = so_far.stretch.filter(|_| breaks) {
                run.void(start);
            }
            so_far.stretch.take_if(|_| state != Some(Tag::UNSAVED));
        }
        for (run, so_far) in (0..).zip(runs) {
            so_far.stretch.into_iter().for_each(|start| self.keys[run].void(start));
        }
    }

    /// Passes over the predicted timers that are not going to fire in their place.
    pub fn skip_timers(&mut self, gone: impl Fn(&KeyTimer) -> bool) {
        while let Some(Planned { run, timer: Some(timer), .. }) = self.events.get(self.next)
            && gone(timer)
        {
            self.keys[*run].void(0);
            self.next += 1;
        }
    }

    /// Discards what is predicted for `key` from here on.
    pub fn void(&mut self, key: &[u8]) {
        if let Some(run) = self.keys.find(key) {
            self.keys[run].void(0);
        }
    }

    /// Moves past the event that really comes next. Returns whether it was predicted rightly.
    pub fn take(&mut self, event: Event<'_>) -> bool {
        let Some(planned) =
            self.events.get(self.next).filter(|it| it.timer.as_ref() == event.timer)
        else {
            self.void(event.key);
            return false;
        };
        let (number, run) = (self.next, &mut self.keys[planned.run]);
        self.next += 1;
        let is_deferred = self.reply[planned.answer.clone()].first() == Some(&Tag::DEFER.0);
        if planned.watermark != event.watermark || is_deferred {
            run.void(0);
        }
        run.void_from.is_none_or(|from| number < from)
    }

    /// That of the event that has just been taken.
    pub fn outcome(&mut self) -> Outcome<'_> {
        let (event, answer) =
            (self.next as u32 - 1, &self.reply[self.events[self.next - 1].answer.clone()]);
        let error = Frame::parse(answer).filter(|frame| frame.tag() == Tag::ERROR);
        self.journal.skip_to(event);
        let answer = self.blamed.take().or(error.map(Fault::from_guest)).map_or(Ok(answer), Err);
        Outcome { answer, journal: &mut self.journal, event }
    }
}
