//! What a guest returns: a manifest, or a reply. Whatever is accepted must be safe to rely on.

#![no_main]

use wasmill_abi::{Frames, FunctionInfo, Kind, NamedOutput, Op, Tag, Timer, ValueType};
use wasmill_fuzz::{Contract, Limits, Reply, Slot, parse_manifest};

const KINDS: [Kind; 4] = [Kind::FlatMap, Kind::Reduce, Kind::Aggregate, Kind::Process];
const OPS: [Op; 4] = [Op::Apply, Op::Scan, Op::Result, Op::Migrate];
const TYPES: [ValueType; 4] = [ValueType::Text, ValueType::Json, ValueType::I64, ValueType::Bytes];
const MAX_RECORD: usize = 48;
const MAX_STATE: usize = 64;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    match data {
        [b'{', ..] => manifest(data),
        [call, types, low, high, frames @ ..] => {
            reply(*call, *types, u16::from_le_bytes([*low, *high]), frames);
        }
        _ => {}
    }
});

fn manifest(json: &[u8]) {
    match parse_manifest(json) {
        Ok(manifest) => {
            assert_eq!(parse_manifest(&serde_json::to_vec(&manifest).unwrap()).unwrap(), manifest);
            for function in &manifest.functions {
                assert!(!function.name.contains(|c: char| c == '.' || c.is_control()));
                assert!(function.kind == Kind::FlatMap || function.state_type().is_some());
            }
        }
        Err(error) => assert!(!error.to_string().contains(char::is_control)),
    }
}

/// One of four choices, by the `n`th pair of bits.
fn pick<T: Copy>(choices: [T; 4], bits: impl Into<usize>, n: usize) -> T {
    choices[bits.into() >> (2 * n) & 3]
}

fn reply(call: u8, types: u8, shape: u16, bytes: &[u8]) {
    let (op, output) = (pick(OPS, call, 0), pick(TYPES, types, 0));
    let mut function = FunctionInfo::new("f", pick(KINDS, call, 1), output, output);
    function.state = Some(pick(TYPES, types, 1));
    function.outputs.push(NamedOutput { name: "side".into(), value_type: pick(TYPES, types, 2) });
    let slot = |n| pick([Slot::record(n), Slot::record(n), Slot::RUN, Slot::PASSIVE], shape, n);
    let slots: Vec<_> = (0..=usize::from(call >> 5)).map(slot).collect();
    let mut limits = Limits::default();
    (limits.max_output, limits.max_state) = (400, MAX_STATE);
    let contract = Contract::new(&function, &limits, MAX_RECORD);
    let longest_key = usize::from(types >> 6) * 20;
    match contract.check(op, &slots, bytes).and_then(|r| contract.check_growth(r, longest_key)) {
        Ok(reply) => rely_on(reply, &function, op, &slots),
        Err(violation) => assert!(!violation.message.is_empty()),
    }
}

/// What the operators take for granted of a checked reply.
fn rely_on(reply: Reply<'_>, function: &FunctionInfo, op: Op, slots: &[Slot]) {
    let frames: Vec<_> = Frames::new(reply.frames).collect();
    assert_eq!(frames.len(), reply.count);
    assert_eq!(frames.iter().map(|frame| frame.bytes().len()).sum::<usize>(), reply.frames.len());
    assert!(frames.is_sorted_by_key(|frame| frame.input()));
    for frame in &frames {
        assert!(slots[frame.input()].ordinal().is_some() && frame.is_consistent());
        assert!(reply.plain.is_none() || (frame.is_record() && frame.attrs().rest().is_empty()));
        match frame.tag() {
            Tag(0) => assert!(fits(frame.value(), function.output, MAX_RECORD)),
            Tag(1) => assert!(fits(frame.value(), function.outputs[0].value_type, MAX_RECORD)),
            Tag::STATE => assert!(fits(frame.value(), function.state_type().unwrap(), MAX_STATE)),
            Tag::TIMER | Tag::CANCEL => assert!(Timer::parse(*frame).is_some()),
            Tag::ERROR | Tag::DEFER => {
                assert_eq!(frames.iter().filter(|other| other.input() == frame.input()).count(), 1);
            }
            other => panic!("{other:?} was let through"),
        }
    }
    if !matches!(function.kind, Kind::Reduce | Kind::Aggregate) || op == Op::Result {
        return;
    }
    // No record of a fold is lost: it failed, or a state of its run covers it.
    let answered = |at, tag| frames.iter().any(|frame| frame.input() == at && frame.tag() == tag);
    for at in (0..slots.len()).filter(|at| slots[*at].ordinal().is_some()) {
        let reach = if op == Op::Apply { slots.len() } else { at + 1 };
        let mut run = (at..reach).take_while(|later| slots[*later] != Slot::RUN);
        assert!(answered(at, Tag::ERROR) || run.any(|later| answered(later, Tag::STATE)));
    }
}

fn fits(value: Option<&[u8]>, value_type: ValueType, most: usize) -> bool {
    let Some(value) = value else { return true };
    value.len() <= most
        && match value_type {
            ValueType::Text => str::from_utf8(value).is_ok(),
            ValueType::Json => {
                serde_json::from_slice::<&serde_json::value::RawValue>(value).is_ok()
            }
            ValueType::I64 | ValueType::F64 => value.len() == 8,
            ValueType::Bytes => true,
        }
}
