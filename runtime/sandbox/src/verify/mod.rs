//! Tests a module against the ABI without knowing what its functions do: the same records must get
//! the same answers however a host lays out its calls.

mod probe;
mod samples;

use probe::{Answers, Call, NewStates, Probe};
use wasmill_abi::{FunctionInfo, Kind, MAX_FRAMES, Op, Parts, Tag, attr};

use crate::Module;

/// What was found out about one function.
pub struct Findings {
    /// The checks that it passed.
    pub passed: usize,
    /// The checks that it failed, each with how.
    pub failed: Vec<String>,
    /// What could not be checked, and why.
    pub notes: Vec<String>,
}

/// Verifies the function, opened with the JSON `config`. It needs [`crate::Limits::THREAD_STACK`].
pub fn verify(
    module: &Module,
    function: &FunctionInfo,
    config: &str,
    new_states: &NewStates<'_>,
) -> Findings {
    let mut findings = Findings { passed: 0, failed: Vec::new(), notes: Vec::new() };
    // An interpreter on a busy machine needs seconds for the largest calls.
    let mut module = module.clone();
    module.limits.timeout *= 10;
    let probe = Probe { module: &module, function, config, new_states };
    match probe.open(0) {
        Ok(_) if module.is_command() => {
            findings.passed += 1;
            findings.notes.push("it is a WASI command, so only its start was checked".into());
        }
        Ok(_) => findings.run(&probe),
        Err(fault) if fault.returned => {
            findings.notes.push(format!("it needs a `--config` or `--file` to be called: {fault}"));
        }
        Err(fault) => findings.failed.push(format!("OPEN: {fault}")),
    }
    findings
}

type Checked<T = ()> = Result<T, String>;

impl Findings {
    fn check(&mut self, what: &str, outcome: Checked) {
        match outcome {
            Ok(()) => self.passed += 1,
            Err(why) => self.failed.push(format!("{what}: {why}")),
        }
    }

    fn run(&mut self, probe: &Probe<'_>) {
        let function = probe.function;
        let op = if probe.is_fold() { Op::Scan } else { Op::Apply };
        self.check("a call with no record", probe.calls(0, &[probe.call(op, &[])]).map(drop));
        let (mut usable, mut traps) = (Vec::new(), Vec::new());
        for sample in samples::records(function.inputs.first().copied().unwrap_or(function.input)) {
            let call = probe.call(op, &[(None, vec![sample.clone()])]);
            match probe.calls(0, &[call]) {
                Ok(_) => usable.push(sample),
                Err(why) if why.starts_with(probe::BREACH) => {
                    return self.check("one record", Err(why));
                }
                Err(why) => traps.push(why),
            }
        }
        if let Some(why) = traps.first() {
            let (count, why) = (traps.len(), why.lines().next().unwrap_or_default());
            self.notes.push(format!(
                "it traps on {count} sample values, where an ERROR costs less: {why}"
            ));
        }
        // Each event goes on from the state that the one before it left.
        let (mut events, mut expected, mut state) = (Vec::new(), Vec::new(), None);
        for sample in usable {
            // Named states begin empty in each call, so the earlier events have to come along.
            let has_states = !function.states.is_empty();
            let run = match has_states {
                true => (None, [&events[..], std::slice::from_ref(&sample)].concat()),
                false => (state.clone(), vec![sample.clone()]),
            };
            let Ok(mut answers) = probe.calls(0, &[probe.call(op, &[run])]) else { continue };
            state = probe::last_state(&answers).unwrap_or(state);
            events.push(sample);
            expected.extend(answers.pop());
        }
        if expected.iter().all(probe::is_error) {
            self.notes.push("it fails every sample value, so only its errors were compared".into());
        }
        let batch = probe.call(op, &[(None, events.clone())]);
        let [first, second] = [0, 1].map(|seed| probe.calls(seed, std::slice::from_ref(&batch)));
        let varies = first.is_ok() && first != second;
        if varies {
            self.notes
                .push("it uses random numbers, so only the form of its answers was checked".into());
        }
        let same = |calls: &[Call], expected: &[Answers]| {
            probe
                .calls(0, calls)
                .and_then(|found| if varies { Ok(()) } else { probe::compare(expected, &found) })
        };
        let whole = same(std::slice::from_ref(&batch), &expected);
        if whole.is_err() {
            let whole =
                whole.map_err(|why| why + "; does the function keep something in a global?");
            return self.check("one call, against a fresh instance for each record", whole);
        }
        self.passed += 1;
        let twice = [&expected[..], &expected].concat();
        self.check("a second call to one instance", same(&[batch.clone(), batch.clone()], &twice));
        for (what, changed) in disguises(&batch) {
            let thrice = [&twice[..], &expected].concat();
            self.check(what, same(&[batch.clone(), changed, batch.clone()], &thrice));
        }
        if function.kind != Kind::FlatMap {
            let runs = probe.call(op, &[(None, events.clone()), (None, events.clone())]);
            self.check("two runs in one call", same(&[runs], &twice));
        }
        if probe.is_fold() && !varies {
            self.folds(probe, &events, &expected);
        }
        self.timers(probe, state, &expected);
        for &version in &function.migrates_from {
            self.check(&format!("MIGRATE from version {version}"), probe.migrate(version));
        }
    }

    fn folds(&mut self, probe: &Probe<'_>, events: &[Vec<u8>], scanned: &[Answers]) {
        let last = probe::last_state(scanned).flatten();
        let applied = probe.calls(0, &[probe.call(Op::Apply, &[(None, events.to_vec())])]);
        let agrees = |answers: Vec<Answers>| match probe::last_state(&answers).flatten() == last {
            true => Ok(()),
            false => Err("it ends with another accumulator".to_owned()),
        };
        self.check("APPLY, against SCAN", applied.and_then(agrees));
        let Some(last) = last else { return };
        let event = |tag| samples::frame(Parts::new(tag, &last).with_key(samples::KEY));
        if probe.function.kind == Kind::Reduce || probe.function.merge {
            let call = probe.call(Op::Scan, &[(Some(last.clone()), vec![event(Tag::MERGE)])]);
            self.check("MERGE", probe.lenient(call));
        }
        if probe.function.kind == Kind::Aggregate {
            self.check(
                "RESULT",
                probe.lenient(Call { op: Op::Result, frames: vec![event(Tag::RECORD)] }),
            );
        }
    }

    /// Fires a timer that the function has set, or one that an earlier version might have.
    fn timers(&mut self, probe: &Probe<'_>, state: Option<Vec<u8>>, answers: &[Answers]) {
        if probe.function.kind == Kind::Process {
            let set = answers.iter().flatten().find(|frame| frame[0] == Tag::TIMER.0).cloned();
            let timer =
                set.unwrap_or_else(|| samples::frame(Parts::new(Tag::TIMER, &[0]).with_time(1)));
            self.check(
                "a due timer",
                probe.lenient(probe.call(Op::Apply, &[(state, vec![timer])])),
            );
        }
    }
}

/// The same call in other forms that the ABI allows, now or in a later host.
fn disguises(call: &Call) -> [(&'static str, Call); 5] {
    let each = |change: &dyn Fn(Parts<'_>) -> Vec<Vec<u8>>| {
        let frames = call.frames.iter().filter_map(|frame| wasmill_abi::Frame::parse(frame));
        Call { op: call.op, frames: frames.flat_map(|frame| change(frame.into())).collect() }
    };
    let after = |padding: Vec<Vec<u8>>| Call {
        op: call.op,
        frames: [padding, call.frames.clone()].concat(),
    };
    let mut unknown = Vec::new();
    attr::write(&mut unknown, 200, b"from a later version");
    let strange =
        Parts { attrs: &unknown, ..Parts::new(Tag(120), b"value").with_key(b"key").with_time(7) };
    let status = samples::frame(Parts::new(Tag::STATUS, &[0]));
    let with_attribute = |frame: Parts<'_>| {
        vec![samples::frame(Parts { attrs: &[&unknown[..], frame.attrs].concat(), ..frame })]
    };
    [
        (
            "frames that it must skip and count",
            each(&|f| vec![samples::frame(f), samples::frame(strange), status.clone()]),
        ),
        ("an attribute that it does not know", each(&with_attribute)),
        (
            "an `input` field that is not zero",
            each(&|frame| vec![samples::frame(frame.answering(0xABCD))]),
        ),
        (
            "a call of 4 MiB",
            after(vec![samples::frame(Parts::new(Tag(120), &vec![0xAB; 4 << 20]))]),
        ),
        ("a call of 65,536 frames", after(vec![status.clone(); MAX_FRAMES - call.frames.len()])),
    ]
}
