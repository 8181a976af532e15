//! Joins of two keyed inputs. `docs/reference/joins.md` has their rules.
//!
//! Each record that may still find a match is a row, in the order of key, input and time. So its
//! partners are one range of rows. Timers say when rows are due, and work that may give any number of
//! results is a [`Task`], which pauses when the output is full.

mod as_of;
mod interval;
mod output;
mod rows;
mod tasks;
mod window;

use as_of::AsOf;
use interval::Interval;
use rows::Rows;
use tasks::{Joiner, Task};
use wasmill_abi::{Clock, Frame, Frames, Tag, attr};
use wasmill_sandbox::Fault;
use window::Windows;

use super::{Context, Flow, Keyed, NO_KEY, NO_TIME, OnSnapshot, Operator, Signal};
use crate::Result;
use crate::element::{InputProgress, StreamElement};
use crate::graph::{JoinRule, JoinSpec};
use crate::plan::Window;
use crate::state::{KeyTimer, Progress, Store};
use crate::time::MAX_TIME;

/// A record on its way in.
#[derive(Clone, Copy)]
struct Arrival<'a> {
    frame: Frame<'a>,
    key: &'a [u8],
    /// Its input: 0 or 1.
    side: usize,
    /// By the join's clock, or 0 if it has none.
    time: i64,
}

/// Which records match, and how long each is kept.
trait Rule: Send {
    fn arrive(&mut self, record: &Arrival<'_>, joiner: &mut Joiner, cx: &mut Context) -> Result;

    /// Up to when the timers of each queue are due.
    fn due(&self, joiner: &Joiner) -> [i64; 2] {
        [joiner.watermark, i64::MIN]
    }

    fn on_timer(&mut self, timer: &KeyTimer, joiner: &mut Joiner, cx: &mut Context) -> Result;

    /// The watermark of its output, if the rest is done up to `time`.
    fn output_watermark(&self, time: i64, joiner: &Joiner) -> i64;

    /// Is told the time, and has the chance to start tasks, whenever the inputs' progress may have
    /// changed.
    fn advance(&mut self, _: &mut Joiner, _: &mut Context) {}

    /// The processing time at which that, or a timer, has work.
    fn wakeup(&self, joiner: &Joiner) -> Option<i64> {
        joiner.next_by_the_clock()
    }
}

pub struct JoinOperator {
    rule: Box<dyn Rule>,
    joiner: Joiner,
}

impl JoinOperator {
    /// `heartbeat` says whether a later step waits for its processing-time watermarks.
    pub fn new(spec: &JoinSpec, window: Option<&Window>, heartbeat: bool, store: Store) -> Self {
        let rule: Box<dyn Rule> = match (spec.rule, window) {
            (_, Some(window)) => Box::new(Windows::new(window, heartbeat)),
            (JoinRule::Interval(least, most), _) => Box::new(Interval::new(Some([most, -least]))),
            (JoinRule::AsOf { ttl }, _) => Box::new(AsOf::new(ttl)),
            _ => Box::new(Interval::new(None)),
        };
        JoinOperator { rule, joiner: Joiner::new(spec, Rows::new(store)) }
    }

    /// Does the tasks and the timers that are due, until the output is full.
    #[inline]
    fn catch_up(&mut self, cx: &mut Context) -> Result<Flow> {
        let JoinOperator { rule, joiner } = self;
        loop {
            if joiner.work(cx)? == Flow::Paused {
                return Ok(Flow::Paused);
            }
            let due = if joiner.has_ended { [i64::MAX; 2] } else { rule.due(joiner) };
            let Some(timer) = joiner.rows.first_due(due).cloned() else {
                cx.watermark(rule.output_watermark(joiner.watermark, joiner));
                return Ok(Flow::Done);
            };
            cx.watermark(rule.output_watermark(timer.time - 1, joiner));
            joiner.rows.remove_timer(&timer)?;
            joiner.fired_until = joiner.fired_until.max(timer.time);
            rule.on_timer(&timer, joiner, cx)?;
            joiner.rows.keep_to_budget()?;
        }
    }

    fn tick(&mut self, cx: &mut Context) -> Result<Flow> {
        self.joiner.rows.keep_to_budget()?;
        if self.joiner.spec.clock == Some(Clock::Processing) {
            self.joiner.watermark = self.joiner.watermark.max(cx.time.now - 1);
        }
        self.rule.advance(&mut self.joiner, cx);
        self.catch_up(cx)
    }

    fn record(&mut self, frame: Frame<'_>, cx: &mut Context) -> Result {
        let joiner = &mut self.joiner;
        let side = usize::from(frame.attrs().get(attr::UNION_INPUT).is_some());
        let time = match joiner.spec.clock {
            Some(Clock::Event) => frame.time().filter(|it| (-MAX_TIME..=MAX_TIME).contains(it)),
            Some(Clock::Processing) => Some(joiner.watermark + 1),
            None => Some(0),
        };
        match (frame.key(), time) {
            _ if joiner.closed[side] => Err(crate::Error::Refused(format!(
                "step `{}`: its input `{}` had ended before the job resumed, and now has more records, \
                 whose matches are gone\nhelp: run the job anew on all of its input",
                cx.step(),
                joiner.spec.inputs[side].name
            ))),
            (Some(key), Some(time)) => {
                self.rule.arrive(&Arrival { frame, key, side, time }, joiner, cx)
            }
            (None, _) => cx.fail(frame.into(), Fault::new(NO_KEY)),
            (_, None) => cx.fail(frame.into(), Fault::new(NO_TIME)),
        }
    }
}

impl Operator for JoinOperator {
    fn process(&mut self, input: &[u8], cx: &mut Context) -> Result<usize> {
        let (mut frames, mut flow) = (Frames::new(input), self.tick(cx)?);
        while flow == Flow::Done
            && let Some(frame) = frames.next()
        {
            if frame.is_record() {
                self.record(frame, cx)?;
            } else if let Some((side, progress)) = InputProgress::decode(frame) {
                self.joiner.inputs[side] = progress;
                self.rule.advance(&mut self.joiner, cx);
            } else {
                self.joiner.control(StreamElement::decode(frame), cx);
            }
            flow = self.catch_up(cx)?;
        }
        Ok(input.len() - frames.rest().len())
    }

    fn signal(&mut self, signal: Signal, cx: &mut Context) -> Result<Flow> {
        if self.tick(cx)? == Flow::Paused {
            return Ok(Flow::Paused);
        } else if signal != Signal::End {
            return Ok(Flow::Done);
        } else if !std::mem::replace(&mut self.joiner.has_ended, true) {
            return Ok(Flow::Paused);
        }
        // What is left has no timer, and has waited for a match until now.
        let joiner = &mut self.joiner;
        let [first, second] = joiner.spec.inputs.each_ref().map(|input| input.is_outer);
        let is_owed = second || first && matches!(joiner.spec.rule, JoinRule::Unbounded);
        if is_owed && joiner.closed != [true; 2] && joiner.rows.len() > 0 {
            joiner.closed = [true; 2];
            joiner.start(Task::drop_all([true; 2]));
        }
        joiner.work(cx)
    }

    fn wakeup(&self) -> Option<i64> {
        let due = self.joiner.rows.first_due(self.rule.due(&self.joiner));
        if self.joiner.is_busy() || due.is_some() {
            Some(i64::MIN)
        } else {
            self.rule.wakeup(&self.joiner)
        }
    }

    fn keyed(&mut self) -> Option<&mut dyn Keyed> {
        Some(self)
    }
}

impl Keyed for JoinOperator {
    fn store(&mut self) -> &mut Store {
        &mut self.joiner.rows.store
    }

    fn snapshot(&mut self, done: OnSnapshot) -> Result {
        Ok(self.joiner.rows.snapshot(done)?)
    }

    fn progress(&self) -> Progress {
        let Joiner { spec, watermark, fired_until, latest, closed, has_ended, .. } = &self.joiner;
        // One branch of a job may end before the rest, and get more input after a resume.
        let is_early = *has_ended && spec.clock == Some(Clock::Event);
        let watermark = if is_early { *watermark.max(fired_until) } else { *watermark };
        Progress { watermark, latest: *latest, closed: *closed }
    }

    fn resume(&mut self, progress: Progress) {
        let joiner = &mut self.joiner;
        joiner.watermark = joiner.watermark.max(progress.watermark);
        joiner.latest = joiner.latest.max(progress.latest);
        joiner.closed = [0, 1].map(|side| joiner.closed[side] || progress.closed[side]);
    }

    fn restore(&mut self, entry: Frame<'_>) -> Result<bool> {
        let rows = &mut self.joiner.rows;
        let is_own = match entry.key().and_then(|key| KeyTimer::parse(key, entry)) {
            Some(timer) if entry.tag() == Tag::TIMER => rows.add_timer(timer).map(|()| true)?,
            _ => rows.restore(entry)?,
        };
        Ok(rows.keep_to_budget().map(|()| is_own)?)
    }

    fn entries(&self) -> usize {
        self.joiner.rows.len()
    }
}
