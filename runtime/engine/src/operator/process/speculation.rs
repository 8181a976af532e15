//! A batch of events that is run ahead of time, on the guess that no timer gets in between.

use std::ops::Range;

use wasmill_abi::{Frames, Op, Parts, Tag};
use wasmill_sandbox::{Fault, Function, Request, Slot};

use super::store::{KeyTimer, KeyedStore};
use crate::Result;
use crate::element::{StreamElement, WATERMARK_LEN};
use crate::operator::guest::{Called, call};
use crate::operator::runs::{Layout, Runs, free_if_large};
use crate::state::KeyTable;

struct Event {
    run: u32,
    /// `None` for the next record.
    timer: Option<KeyTimer>,
    watermark: i64,
    /// Its frames in the reply.
    answer: Range<usize>,
}

#[derive(Default)]
struct Run {
    watermark: Option<i64>,
    /// Whether the key's events have turned out other than guessed.
    void: bool,
}

#[derive(Default)]
pub struct SpeculativeBatch {
    events: Vec<Event>,
    next: usize,
    /// A key's id here is the number of its run.
    keys: KeyTable<Run>,
    runs: Runs,
    frames: Vec<u8>,
    layout: Layout,
    reply: Vec<u8>,
    blamed: Option<Fault>,
}

impl SpeculativeBatch {
    pub fn clear(&mut self) {
        self.events.clear();
        self.keys.clear();
        self.runs.clear();
        self.frames.clear();
        (self.next, self.blamed) = (0, None);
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

    /// Adds a timer, or else the record in `frame`.
    pub fn add(
        &mut self,
        store: &KeyedStore,
        key: &[u8],
        timer: Option<&KeyTimer>,
        frame: &[u8],
        watermark: i64,
    ) {
        let run = self.keys.intern(key);
        if run as usize == self.runs.runs.len() {
            self.runs.open(0, key, store.state(key));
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
        self.events.push(Event { run, timer: timer.cloned(), watermark, answer: 0..0 });
    }

    fn request(&mut self, now: i64) -> Request<'_> {
        self.reply.clear();
        Parts::new(Tag::CLOCK, &[]).with_time(now).write(&mut self.reply);
        self.layout.request(Op::Apply, &self.runs, &self.frames, &self.reply)
    }

    /// The input of the call that [`Self::run`] would make.
    pub fn frames(&mut self, now: i64) -> Vec<u8> {
        self.request(now).frames.to_vec()
    }

    /// Runs the events. After a trap that blames none of them, the batch is empty.
    pub fn run(&mut self, function: &mut Function, now: i64, step: &str) -> Result {
        let called = call(function, self.request(now), step)?;
        self.reply.clear();
        match called {
            Called::Retry => self.clear(),
            Called::Blamed(fault) => self.blamed = Some(fault),
            Called::Replied(reply) => self.reply.extend_from_slice(reply.frames),
        }
        let mut at = 0;
        for frame in Frames::new(&self.reply) {
            let item = self.runs.items[self.layout.items[frame.input()] as usize];
            let answer = &mut self.events[item.slot.ordinal().unwrap_or_default()].answer;
            let start = if answer.end == 0 { at } else { answer.start };
            at += frame.bytes().len();
            *answer = start..at;
        }
        Ok(())
    }

    /// Passes over the predicted timers that are not going to fire in their place.
    pub fn skip_timers(&mut self, gone: impl Fn(&KeyTimer) -> bool) {
        while let Some(Event { run, timer: Some(timer), .. }) = self.events.get(self.next)
            && gone(timer)
        {
            self.keys[*run].void = true;
            self.next += 1;
        }
    }

    /// Discards what is predicted for `key` from here on.
    pub fn void(&mut self, key: &[u8]) {
        if let Some(run) = self.keys.find(key) {
            self.keys[run].void = true;
        }
    }

    /// The outcome of the event that really comes next, if it was predicted rightly.
    pub fn take(
        &mut self,
        key: &[u8],
        timer: Option<&KeyTimer>,
        watermark: i64,
    ) -> Option<Result<&[u8], Fault>> {
        let Some(event) = self.events.get(self.next).filter(|event| event.timer.as_ref() == timer)
        else {
            self.void(key);
            return None;
        };
        self.next += 1;
        let answer = &self.reply[event.answer.clone()];
        let first = Frames::new(answer).next();
        let run = &mut self.keys[event.run];
        run.void |=
            event.watermark != watermark || first.is_some_and(|frame| frame.tag() == Tag::DEFER);
        let error = first.filter(|frame| frame.tag() == Tag::ERROR).map(Fault::from_guest);
        (!run.void).then(|| self.blamed.take().or(error).map_or(Ok(answer), Err))
    }
}
