//! Makes calls for the verifier, and sorts their replies by the input that they answer.

use std::sync::Arc;

use wasmill_abi::{Frame, Frames, FunctionInfo, Kind, Op, Parts, Tag, ValueType};

use super::Checked;
use super::samples::{KEY, frame, values};
pub use crate::reply::BREACH;
use crate::{
    Conditions, Failure, Fault, Function, Module, NamedStates, Opened, Request, Secrets, Setup,
    Simulation, Slot,
};

/// The frames that answer one input, without their `input` field.
pub type Answers = Vec<Vec<u8>>;

/// A state, and the frames of the events that follow it.
pub type Run = (Option<Vec<u8>>, Vec<Vec<u8>>);

#[derive(Clone)]
pub struct Call {
    pub op: Op,
    pub frames: Vec<Vec<u8>>,
}

/// Makes empty named states for a call with these frames.
pub type NewStates<'a> = dyn Fn(&Arc<Opened>, &[u8]) -> Box<dyn NamedStates> + 'a;

pub struct Probe<'a> {
    pub module: &'a Module,
    pub function: &'a FunctionInfo,
    pub config: &'a str,
    pub new_states: &'a NewStates<'a>,
}

impl Probe<'_> {
    pub fn is_fold(&self) -> bool {
        matches!(self.function.kind, Kind::Reduce | Kind::Aggregate)
    }

    pub fn open(&self, seed: u32) -> Result<Function, Fault> {
        let conditions =
            Conditions { simulation: Some(Simulation::seeded(seed)), ..Conditions::default() };
        let setup = Setup {
            function: self.function.name.clone(),
            config: self.config.into(),
            secrets: Secrets::default(),
            max_record: 16 << 20,
            logger: Arc::new(|_, _| ()),
        };
        Function::open(&self.module.under(conditions), setup)
    }

    /// The call that gives this kind of function these runs.
    pub fn call(&self, op: Op, runs: &[Run]) -> Call {
        let is_process = self.function.kind == Kind::Process;
        let at = |tag, time| frame(Parts::new(tag, &[]).with_time(time));
        let mut frames = vec![if is_process { at(Tag::CLOCK, 0) } else { at(Tag::LATENCY, 0) }];
        for (state, events) in runs {
            let head =
                Parts { value: state.as_deref(), ..Parts::new(Tag::STATE, &[]).with_key(KEY) };
            frames.extend((self.function.kind != Kind::FlatMap).then(|| frame(head)));
            frames.extend(is_process.then(|| at(Tag::WATERMARK, i64::MIN)));
            frames.extend_from_slice(events);
        }
        Call { op, frames }
    }

    /// The answers to each event of `calls`, which all go to one new instance.
    pub fn calls(&self, seed: u32, calls: &[Call]) -> Checked<Vec<Answers>> {
        let mut function = self.open(seed).map_err(|fault| fault.to_string())?;
        let mut answers = Vec::new();
        for Call { op, frames } in calls {
            let (first, bytes) = (answers.len(), frames.concat());
            let slot = |frame: &Vec<u8>| match Tag(frame[0]) {
                Tag::STATE if *op != Op::Migrate => Slot::RUN,
                Tag::RECORD | Tag::MERGE | Tag::TIMER | Tag::STATE => {
                    answers.push(Answers::new());
                    Slot::record(answers.len() - 1 - first)
                }
                _ => Slot::PASSIVE,
            };
            let slots: Vec<_> = frames.iter().map(slot).collect();
            // As one record, so that a fault in a new instance comes back with its reason.
            let request =
                Request { longest_key: KEY.len(), ..Request::new(*op, &bytes, &slots, 1) };
            let opened = function.opened().clone();
            let states = || (self.new_states)(&opened, &bytes);
            let call = |function: &mut Function| {
                function.call_with(request, &mut *states()).map(|reply| reply.frames.to_vec())
            };
            let mut returned = call(&mut function);
            if function.wants_scan() {
                returned = call(&mut function);
            }
            let reply = match returned {
                Ok(reply) => reply,
                Err(Failure::Blamed(fault) | Failure::Broken(fault)) => {
                    return Err(fault.to_string());
                }
                Err(Failure::Retry) => {
                    return Err(match call(&mut function).err() {
                        Some(Failure::Blamed(fault)) => fault.to_string(),
                        _ => "it traps or breaks the ABI, but only after an earlier call".into(),
                    });
                }
            };
            for answer in Frames::new(&reply) {
                let event = first + slots[answer.input()].ordinal().unwrap_or_default();
                answers[event].push(normal(answer));
            }
        }
        Ok(answers)
    }

    /// For a call whose input the function may well refuse, even by a trap.
    pub fn lenient(&self, call: Call) -> Checked {
        self.calls(0, &[call])
            .map(drop)
            .or_else(|why| if why.starts_with(BREACH) { Err(why) } else { Ok(()) })
    }

    /// Nothing says what type an older state had, so this offers several.
    pub fn migrate(&self, version: u32) -> Checked {
        let version = frame(Parts::new(Tag::STATE_VERSION, &i64::from(version).to_le_bytes()));
        let olds = [ValueType::I64, ValueType::Json].into_iter().flat_map(values);
        olds.map(|old| frame(Parts::new(Tag::STATE, &old).with_key(KEY))).try_for_each(|state| {
            self.lenient(Call { op: Op::Migrate, frames: vec![version.clone(), state] })
        })
    }
}

/// An answer without what may differ between two calls that mean the same.
fn normal(answer: Frame<'_>) -> Vec<u8> {
    let mut attrs = Vec::new();
    answer.attrs().headers().for_each(|header| header.write(&mut attrs));
    match answer.tag() {
        Tag::ERROR => frame(Parts::new(Tag::ERROR, &[])),
        _ => frame(Parts { input: 0, attrs: &attrs, ..answer.into() }),
    }
}

pub fn is_error(answers: &Answers) -> bool {
    answers.iter().any(|frame| frame[0] == Tag::ERROR.0)
}

/// The state that the last answer to give one gave.
pub fn last_state(answers: &[Answers]) -> Option<Option<Vec<u8>>> {
    let frames = answers.iter().flatten().filter_map(|frame| Frame::parse(frame));
    frames.rev().find(|frame| frame.tag() == Tag::STATE).map(|state| state.value().map(Vec::from))
}

pub fn compare(expected: &[Answers], found: &[Answers]) -> Checked {
    let show = |answers: &Answers| {
        let frames = answers.iter().filter_map(|frame| Frame::parse(frame)).take(4).map(|frame| {
            let [key, value] = [frame.key(), frame.value()]
                .map(|bytes| bytes.unwrap_or_default().escape_ascii().to_string());
            format!("tag {} key `{key:.40}` value `{value:.60}`", frame.tag().0)
        });
        format!("[{}]", frames.collect::<Vec<_>>().join(", "))
    };
    // After a DEFER the host would call again.
    let is_deferred = |answers: &Answers| answers.iter().any(|frame| frame[0] == Tag::DEFER.0);
    let mut pairs = expected.iter().zip(found).take_while(|(_, found)| !is_deferred(found));
    pairs.find(|(expected, found)| expected != found).map_or(Ok(()), |(expected, found)| {
        Err(format!(
            "a record that alone is answered by {} is here answered by {}",
            show(expected),
            show(found)
        ))
    })
}
