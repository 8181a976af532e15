//! Random steps that run no function of their own: expressions, lookups, statistics and joins.

use std::time::Duration;

use fastrand::Rng;
use wasmill_engine::plan::{Input, Join, KeyBy, KeyedFunction, LookupSpec, Operation, Window};

use super::{Invariant, Job, main_output, seconds};

fn random_window(rng: &mut Rng) -> Window {
    match rng.u8(..4) {
        0 => Window::tumbling(seconds(rng)),
        1 => Window::sliding(2 * seconds(rng), Duration::from_secs(1)),
        2 => Window::sliding(Duration::from_millis(rng.u64(800..3000)), Duration::from_millis(110)),
        _ => Window::session(Duration::from_millis(rng.u64(50..900))),
    }
}

fn counting() -> KeyedFunction {
    KeyedFunction::Statistics(vec![("count".into(), "count(*)".into())])
}

fn statistics(rng: &mut Rng) -> KeyedFunction {
    let mut members = vec![
        ("count", "count(*)"),
        ("large", "sum(amount) FILTER (WHERE amount > 500)"),
        ("range", "max(amount) - min(amount)"),
        ("about", "approx_distinct(amount % 20) + approx_percentile(amount, 0.9)"),
    ];
    if rng.bool() {
        members.extend([("kinds", "count(DISTINCT amount % 20)"), ("median", "median(amount)")]);
    }
    KeyedFunction::Statistics(members.iter().map(|&(name, it)| (name.into(), it.into())).collect())
}

impl Job {
    fn then(&mut self, operation: Operation, inputs: Vec<Input>) -> Input {
        main_output(&self.add_step(operation, inputs).id)
    }

    pub(super) fn add_lookup(&mut self, rng: &mut Rng, arg: &str, inputs: Vec<Input>) -> Input {
        let lookup = LookupSpec {
            args: vec![arg.to_owned()],
            concurrency: 1 << rng.u32(0..5),
            cache: rng.bool().then(|| Duration::from_millis(rng.u64(1..20))),
            ..LookupSpec::new("simulated", "")
        };
        let step = self.add_step(Operation::Lookup(lookup), inputs);
        step.chain = rng.bool();
        main_output(&step.id)
    }

    pub(super) fn add_native_steps(&mut self, rng: &mut Rng, events: Vec<Input>) {
        if rng.bool() {
            return self.add_join(rng, events);
        }
        let input = self.then(Operation::Select("user, amount, ts".into()), events);
        let key_by = match rng.bool() {
            true => KeyBy::Field("user".into()),
            false => KeyBy::Expr("guest.user(record_value()) AS user, amount % 2 AS odd".into()),
        };
        let (window, function, invariant) = match rng.u8(..6) {
            0 => (None, KeyedFunction::Dedupe(Duration::from_secs(3600)), Invariant::Count),
            1 => (None, counting(), Invariant::Values),
            2 => (
                Some(random_window(rng)),
                KeyedFunction::Top(3, "amount DESC".into()),
                Invariant::Lines,
            ),
            _ => (Some(random_window(rng)), statistics(rng), Invariant::Lines),
        };
        let mut results = self.then(Operation::Keyed { key_by, window, function }, vec![input]);
        if rng.bool() {
            results = self.add_lookup(rng, "record_value()", vec![results]);
        }
        self.sinks.push((results, invariant));
    }

    /// Its inputs are two sources, or two parts of one.
    fn add_join(&mut self, rng: &mut Rng, events: Vec<Input>) {
        let (first, last) = (events[0].clone(), events[events.len() - 1].clone());
        let first = self.then(Operation::Select("user, amount, ts".into()), vec![first]);
        let few = self.then(Operation::Filter("amount % 3 = 0".into()), vec![last]);
        // Versions with one time may come in any order, so they must be alike.
        let second = self.then(Operation::Select("user, ts".into()), vec![few]);

        let kinds = [Join::inner(), Join::left(), Join::right(), Join::full()];
        let (mut join, mut window) = (kinds[rng.usize(..4)], None);
        match rng.u8(..5) {
            0 => {}
            // From a stream, the table could be taken for quiet while a fault holds it up.
            1 if self.is_bounded => join = kinds[rng.usize(..2)].as_of(),
            1..=2 => {
                let least = rng.i64(-1500..500);
                join = join.between_millis(least, least + rng.i64(0..2000));
            }
            _ => window = Some(random_window(rng)),
        }
        let keys = ["user", "nullif(user, 'u1')"].map(|key| KeyBy::Expr(key.into()));
        let (key_by, function) = (KeyBy::Each(keys.into()), KeyedFunction::Join(join));
        let mut results =
            self.then(Operation::Keyed { key_by, window, function }, vec![first, second]);
        // A window after it would lose a result that came behind the join's watermark.
        if rng.bool() {
            let (key_by, window) = (KeyBy::Key, Some(Window::tumbling(seconds(rng))));
            results =
                self.then(Operation::Keyed { key_by, window, function: counting() }, vec![results]);
        }
        self.sinks.push((results, Invariant::Lines));
    }
}
