//! The rules of `docs/reference/time.md`, a record at a time, with no thought for speed.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

/// A timer of `timed.script`: its time, and the `repeats` and `step` of its tag.
pub type Plan = (i64, i64, i64);

#[derive(Clone, Debug)]
pub struct Event {
    pub user: String,
    pub amount: i64,
    pub ts: i64,
    pub set: Vec<Plan>,
    pub cancel: Vec<Plan>,
}

/// The amounts on which `timed.amounts` and `timed.script` return an error, and panic.
pub const FAILING: [i64; 2] = [13, 666];

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    Rolling,
    Count(usize),
    Sliding { size: i64, slide: i64, offset: i64 },
    Session { gap: i64 },
}

/// What a step emits, in order.
#[derive(Debug, Default)]
pub struct Outcome {
    /// As a `jsonl` sink writes them.
    pub results: Vec<Value>,
    /// The key and time of each.
    pub late: Vec<(String, i64)>,
    pub errors: Vec<(String, i64)>,
}

struct Window {
    user: String,
    start: i64,
    end: i64,
    amounts: Vec<i64>,
}

pub struct Fold {
    pub shape: Shape,
    pub lateness: i64,
    /// The result for a window's amounts.
    pub value: fn(&[i64]) -> Value,
    pub failing: &'static [i64],
}

impl Fold {
    pub fn run(&self, events: &[Event], out_of_order: i64) -> Outcome {
        match self.shape {
            Shape::Rolling | Shape::Count(_) => self.by_count(events),
            _ => self.by_time(events, out_of_order),
        }
    }

    fn by_count(&self, events: &[Event]) -> Outcome {
        let mut out = Outcome::default();
        let mut open = BTreeMap::<&str, Vec<i64>>::new();
        for Event { user, amount, ts, .. } in events {
            if self.failing.contains(amount) {
                out.errors.push((user.clone(), *ts));
                continue;
            }
            let amounts = open.entry(user).or_default();
            amounts.push(*amount);
            let result = json!({ "key": user, "value": (self.value)(amounts), "time": ts });
            match self.shape {
                Shape::Count(size) if amounts.len() < size => continue,
                Shape::Count(_) => drop(open.remove(user.as_str())),
                _ => {}
            }
            out.results.push(result);
        }
        if let Shape::Count(_) = self.shape {
            let result =
                |(user, all): (_, Vec<_>)| json!({ "key": user, "value": (self.value)(&all) });
            out.results.extend(open.into_iter().map(result));
        }
        out
    }

    fn by_time(&self, events: &[Event], out_of_order: i64) -> Outcome {
        let (mut out, mut open, mut watermark) = (Outcome::default(), Vec::new(), i64::MIN);
        for event in events {
            let mut bounds = self.bounds(event, &open);
            bounds.retain(|(_, end)| end - 1 + self.lateness > watermark);
            if bounds.is_empty() && event.ts + self.lateness <= watermark {
                out.late.push((event.user.clone(), event.ts));
            } else if !bounds.is_empty() && self.failing.contains(&event.amount) {
                out.errors.push((event.user.clone(), event.ts));
                bounds.clear();
            }
            for (start, end) in bounds {
                let inside =
                    |w: &mut Window| w.user == event.user && start <= w.start && w.end <= end;
                let earlier = open.extract_if(.., inside).flat_map(|window| window.amounts);
                let amounts = earlier.chain([event.amount]).collect();
                let window = Window { user: event.user.clone(), start, end, amounts };
                if end - 1 <= watermark {
                    out.results.push(self.result(&window));
                }
                open.push(window);
            }
            let next = watermark.max(event.ts - out_of_order - 1);
            self.advance(&mut open, watermark, next, &mut out);
            watermark = next;
        }
        self.advance(&mut open, watermark, i64::MAX, &mut out);
        out
    }

    /// The windows that `event` belongs in, after merging.
    fn bounds(&self, event: &Event, open: &[Window]) -> Vec<(i64, i64)> {
        let ts = event.ts;
        match self.shape {
            Shape::Sliding { size, slide, offset } => (ts - size + 1..=ts)
                .filter(|start| (start - offset) % slide == 0)
                .map(|start| (start, start + size))
                .collect(),
            Shape::Session { gap } => {
                let touches =
                    |w: &&Window| w.user == event.user && w.start <= ts + gap && ts <= w.end;
                let widen =
                    |(start, end): (i64, i64), w: &Window| (start.min(w.start), end.max(w.end));
                vec![open.iter().filter(touches).fold((ts, ts + gap), widen)]
            }
            _ => unreachable!(),
        }
    }

    fn advance(&self, open: &mut Vec<Window>, from: i64, to: i64, out: &mut Outcome) {
        open.sort_by_key(|window| window.end);
        let due = open.iter().filter(|window| from < window.end - 1 && window.end - 1 <= to);
        out.results.extend(due.map(|window| self.result(window)));
        open.retain(|window| window.end - 1 + self.lateness > to);
    }

    fn result(&self, Window { user, start, end, amounts }: &Window) -> Value {
        let value = (self.value)(amounts);
        json!({ "key": user, "value": value, "time": end - 1, "window_start": start, "window_end": end })
    }
}

/// `timed.script`, and the runtime around it.
#[derive(Default)]
struct Script {
    counts: BTreeMap<String, i64>,
    /// Time, user and tag, which is the order of firing; then `repeats` and `step`.
    timers: BTreeSet<(i64, String, String, i64, i64)>,
    watermark: i64,
    out: Outcome,
}

pub fn script(events: &[Event], out_of_order: i64) -> Outcome {
    let mut script = Script { watermark: i64::MIN, ..Script::default() };
    for event in events {
        script.record(event);
        script.advance(script.watermark.max(event.ts - out_of_order - 1));
    }
    script.advance(i64::MAX);
    script.out
}

fn timer(user: &str, (time, repeats, step): Plan) -> (i64, String, String, i64, i64) {
    (time, user.to_owned(), format!("{repeats} {step}"), repeats, step)
}

impl Script {
    fn report(&mut self, user: &str, time: i64, what: String) {
        let count = self.counts.entry(user.to_owned()).or_default();
        *count += 1;
        let value = format!("{what} is event {count} at {}", self.watermark);
        self.out.results.push(json!({ "key": user, "value": value, "time": time }));
    }

    fn record(&mut self, Event { user, amount, ts, set, cancel }: &Event) {
        if FAILING.contains(amount) {
            return self.out.errors.push((user.clone(), *ts));
        }
        self.report(user, *ts, format!("record {amount}"));
        for plan in cancel {
            self.timers.remove(&timer(user, *plan));
        }
        self.timers.extend(set.iter().map(|plan| timer(user, *plan)));
        if *amount == 0 {
            self.counts.remove(user);
        }
    }

    fn advance(&mut self, to: i64) {
        while self.timers.first().is_some_and(|timer| timer.0 <= to) {
            let (time, user, tag, repeats, step) = self.timers.pop_first().unwrap();
            self.watermark = self.watermark.max(time);
            if repeats < -1 {
                self.out.errors.push((user, time));
                continue;
            }
            self.report(&user, time, format!("timer {tag}"));
            if repeats > 0 && to < i64::MAX {
                self.timers.insert(timer(&user, (time + step, repeats - 1, step)));
            } else if repeats == -1 {
                self.timers.remove(&timer(&user, (time + step, 0, 0)));
            }
        }
        self.watermark = to;
    }
}
