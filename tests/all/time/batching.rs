//! Random jobs against the model, with their input cut into batches in several ways.
//! `TIME_SEEDS=100..2000` tries other cases.

use std::ops::Range;

use fastrand::Rng;
use serde_json::{Value, json};
use wasmill_tests::Scratch;

use super::model::{self, Event, FAILING, Fold, Outcome, Plan, Shape};
use super::{int, json_lines, lines, steps, text};

fn seeds(count: u64) -> Range<u64> {
    let Ok(range) = std::env::var("TIME_SEEDS") else { return 0..count };
    let (from, to) = range.split_once("..").expect("TIME_SEEDS is FROM..TO");
    from.parse().unwrap()..to.parse().unwrap()
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// Times are small and dense, so that records, bounds, timers and watermarks often coincide.
fn random_events(rng: &mut Rng) -> Vec<Event> {
    let (users, pace) = (pick(rng, &[1, 3, 12]), pick(rng, &[1, 4, 12]));
    let (disorder, faults) = (pick(rng, &[0, 10, 60]), rng.bool());
    let (mut now, mut plans) = (rng.i64(-300..100), Vec::<(String, Plan)>::new());
    let event = |_| {
        now += if rng.u8(..40) == 0 { 100 } else { rng.i64(0..=pace) };
        let (user, ts) = (format!("u{}", rng.u8(..users)), now - rng.i64(0..=disorder));
        let amount = match rng.u8(..60) {
            0..3 => 0,
            3..6 if faults => pick(rng, &[13, 13, 666]),
            _ => rng.i64(20..500),
        };
        let recent = plans.iter().rev().filter(|(owner, _)| *owner == user).take(3);
        let cancel = recent.filter(|_| rng.u8(..5) == 0).map(|(_, plan)| *plan).collect();
        let mut set = Vec::new();
        for _ in 0..rng.u8(..3) {
            let repeats = pick(rng, &[0, 0, 0, 1, 3, -1, if faults { -2 } else { -1 }]);
            let step = if repeats == 0 { 0 } else { pick(rng, &[-5, 0, 5, 20]) };
            set.push(((now + rng.i64(-20..80)) / 5 * 5, repeats, step));
        }
        plans.extend(set.iter().map(|plan| (user.clone(), *plan)));
        Event { user, amount, ts, set, cancel }
    };
    (0..200).map(event).collect()
}

/// One way to cut the input into batches.
#[derive(Debug)]
struct Batching {
    parallelism: usize,
    /// Records are padded by up to this many bytes. A buffer holds 32 KiB.
    padding: usize,
    /// Whether records are read a few at a time, and sent on at once.
    trickle: bool,
}

const BATCHINGS: [Batching; 4] = [
    Batching { parallelism: 1, padding: 0, trickle: false },
    Batching { parallelism: 1, padding: 40_000, trickle: false },
    Batching { parallelism: 1, padding: 0, trickle: true },
    Batching { parallelism: 3, padding: 3000, trickle: false },
];

struct Case {
    seed: u64,
    events: Vec<Event>,
    out_of_order: i64,
    /// The keys of the step under test.
    step: String,
    /// Whether that step reads what `events.parse` gives, or else the JSON.
    parsed: bool,
    /// Whether a result is a list whose order is not promised.
    unordered: bool,
}

impl Case {
    fn job(&self, batching: &Batching) -> String {
        let (timeout, rate) = if batching.trickle { (0, ", rate = 5000") } else { (10, "") };
        let time =
            format!("event_time = {{ field = 'ts', out_of_order = '{}ms' }}", self.out_of_order);
        let mut all = vec![format!("source = 'stdin', format = 'jsonl', {time}{rate}")];
        if self.parsed {
            all.push("flat_map = 'events.parse', parallelism = 1".into());
        }
        let key_by = if self.parsed { "" } else { "key_by = { field = 'user' }, " };
        all.push(format!("id = 'it', {key_by}{}", self.step));
        let mut outputs = vec!["it", "it.errors"];
        if self.step.contains("window") {
            outputs.push("it.late");
        }
        // A second window shows where the step's watermarks fall among its results.
        if !self.step.contains("count =") {
            let window = "window = { tumbling = '7ms', lateness = '3ms' }";
            all.push(format!("id = 'next', {window}, reduce = 'count'"));
            outputs.push("next");
        }
        let sink = |output| format!("input = '{output}', sink = 'file', path = '{output}.jsonl'");
        all.extend(outputs.iter().map(sink));
        format!("parallelism = {}\nbuffer_timeout = '{timeout}ms'\n", batching.parallelism)
            + &steps(&all.iter().map(String::as_str).collect::<Vec<_>>())
    }

    fn run(&self, batching: &Batching) -> Scratch {
        let module =
            if self.step.contains("timed.") { &["events", "timed"][..] } else { &["events"] };
        let scratch = Scratch::with_job(module, &self.job(batching));
        let mut rng = Rng::with_seed(self.seed);
        let line = |Event { user, amount, ts, set, cancel }: &Event| {
            let padding = "x".repeat(rng.usize(..=batching.padding));
            let [set, cancel] = [set, cancel].map(|plans| json!(plans));
            format!(
                r#"{{"user":"{user}","amount":{amount},"ts":{ts},"set":{set},"cancel":{cancel},"pad":"{padding}"}}"#
            )
        };
        scratch.run(lines(self.events.iter().map(line))).ok();
        scratch
    }

    /// Keys may interleave in any way, and each key's results are in order.
    fn by_key(&self, mut results: Vec<Value>) -> Vec<Value> {
        results.sort_by_key(|result| text(&result["key"]).to_owned());
        for result in results.iter_mut().filter(|_| self.unordered) {
            result["value"].as_array_mut().unwrap().sort_by_key(int);
        }
        // What time a part-filled count window gets depends on the subtask's other keys.
        for result in results.iter_mut().filter(|_| self.step.contains("count =")) {
            result.as_object_mut().unwrap().remove("time");
        }
        results
    }

    fn check(&self, mut expected: Outcome) {
        let results = self.by_key(expected.results);
        expected.late.sort();
        expected.errors.sort();
        let mut first = None;
        for batching in &BATCHINGS {
            let scratch = self.run(batching);
            let case = format!("seed {}, {batching:?}\n{}", self.seed, self.job(batching));
            let found = self.by_key(json_lines(&scratch.read("it.jsonl")));
            for index in 0..found.len().max(results.len()) {
                assert_eq!(found.get(index), results.get(index), "result {index} of {case}");
            }
            let side = |name: &str| {
                let key = |r: &Value| text(r.get("key").unwrap_or(&r["value"]["key"])).to_owned();
                let records = json_lines(&scratch.read(name));
                let mut side: Vec<_> = records.iter().map(|r| (key(r), int(&r["time"]))).collect();
                side.sort();
                side
            };
            assert_eq!(side("it.late.jsonl"), expected.late, "late records of {case}");
            assert_eq!(side("it.errors.jsonl"), expected.errors, "errors of {case}");
            // Along single channels even the order of keys, and what comes late downstream, is fixed.
            if batching.parallelism == 1 {
                let output = ["it.jsonl", "next.jsonl"].map(|name| scratch.read(name));
                assert_eq!(*first.get_or_insert_with(|| output.clone()), output, "{case}");
            }
        }
    }
}

fn sum(amounts: &[i64]) -> Value {
    amounts.iter().sum::<i64>().into()
}

fn mix(amounts: &[i64]) -> Value {
    json!(amounts.iter().copied().reduce(|total, next| (total * 31 + next) % 1_000_003))
}

/// Tries each kind of function in the windows that `window` draws, given a lateness.
fn check_folds(count: u64, window: fn(&mut Rng, i64) -> (Shape, String)) {
    for seed in seeds(count) {
        let rng = &mut Rng::with_seed(seed);
        let (out_of_order, lateness) = (pick(rng, &[0, 3, 25]), pick(rng, &[0, 1, 15, 70]));
        let (shape, window) = window(rng, lateness);
        let merges = matches!(shape, Shape::Session { .. });
        let (function, value): (_, fn(&[i64]) -> Value) = match seed % 6 {
            0 | 3 => ("aggregate = 'timed.amounts'", |amounts| json!(amounts)),
            1 if !merges => ("reduce = 'timed.mix'", mix),
            1 | 4 => ("reduce = 'events.add'", sum),
            2 => ("reduce = 'sum', field = 'amount'", sum),
            _ if rng.bool() => ("reduce = 'count'", |amounts| amounts.len().into()),
            _ => ("reduce = 'min', field = 'amount'", |amounts| json!(amounts.iter().min())),
        };
        let aggregates = function.starts_with("aggregate");
        let fold =
            Fold { shape, lateness, value, failing: if aggregates { &FAILING } else { &[] } };
        let case = Case {
            seed,
            events: random_events(rng),
            out_of_order,
            step: format!("{function}{window}"),
            parsed: !aggregates && function.contains('.'),
            unordered: aggregates && merges,
        };
        case.check(fold.run(&case.events, out_of_order));
    }
}

#[test]
fn tumbling_windows_equal_the_model() {
    check_folds(12, |rng, lateness| {
        let (size, offset) = (rng.i64(1..60), rng.i64(-70..70));
        let keys =
            format!("tumbling = '{size}ms', offset = '{offset}ms', lateness = '{lateness}ms'");
        (Shape::Sliding { size, slide: size, offset }, format!(", window = {{ {keys} }}"))
    });
}

#[test]
fn sliding_windows_equal_the_model() {
    check_folds(12, |rng, lateness| {
        let (size, slide, offset) = (rng.i64(1..50), rng.i64(3..30), rng.i64(-40..40));
        let keys = format!(
            "sliding = '{size}ms', every = '{slide}ms', offset = '{offset}ms', lateness = '{lateness}ms'"
        );
        (Shape::Sliding { size, slide, offset }, format!(", window = {{ {keys} }}"))
    });
}

#[test]
fn sessions_equal_the_model() {
    check_folds(18, |rng, lateness| {
        let gap = rng.i64(1..25);
        let keys = format!("session = '{gap}ms', lateness = '{lateness}ms'");
        (Shape::Session { gap }, format!(", window = {{ {keys} }}"))
    });
}

#[test]
fn count_windows_equal_the_model() {
    check_folds(6, |rng, _| {
        let size = rng.usize(1..9);
        (Shape::Count(size), format!(", window = {{ count = {size} }}"))
    });
}

#[test]
fn running_results_equal_the_model() {
    check_folds(6, |_, _| (Shape::Rolling, String::new()));
}

#[test]
fn state_and_timers_equal_the_model() {
    for seed in seeds(24) {
        let rng = &mut Rng::with_seed(seed);
        let (events, out_of_order) = (random_events(rng), pick(rng, &[0, 3, 25]));
        let step = "process = 'timed.script'".to_owned();
        let case = Case { seed, events, out_of_order, step, parsed: false, unordered: false };
        case.check(model::script(&case.events, out_of_order));
    }
}
