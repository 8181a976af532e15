//! The two sides that run in this process: Wasmill's sandbox, and the same functions as native code.

use std::hint::black_box;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use wasmill_abi::{Frames, Op, Parts};
use wasmill_sandbox::{Failure, Function, Limits, Loader, Request, Secrets, Setup, Slot};

use super::event::Event;
use super::turn::{Digest, Turn, Work};
use super::{BATCHES, Side};
use crate::rig::Rig;

/// The engine's bound on a call's input, and its default `max_record`.
const CALL_BYTES: usize = 128 << 10;
const MAX_RECORD: usize = 16 << 20;

/// Calls as the engine's `flat_map` does, with all default limits.
pub struct Sandbox {
    work: Work,
    function: Function,
    input: Vec<u8>,
}

impl Sandbox {
    pub fn new(rig: &Rig, work: Work, text: &str) -> Result<Self> {
        let path = rig.module(match work {
            Work::Identity => "../test/identity",
            Work::Split => "wordcount",
            Work::Parse => "events",
        });
        let module = Loader::default().load_file(&path, Limits::default());
        let module = module.with_context(|| format!("cannot load {}", path.display()))?;
        let setup = Setup {
            function: work.name().to_owned(),
            config: "{}".to_owned(),
            max_record: MAX_RECORD,
            logger: Arc::new(|_, line| eprintln!("{line}")),
            secrets: Secrets::default(),
        };
        let mut input = Vec::new();
        text.lines().for_each(|line| Parts::record(line.as_bytes()).write(&mut input));
        Ok(Sandbox { work, function: Function::open(&module, setup)?, input })
    }
}

impl Side for Sandbox {
    fn batches(&self) -> &[usize] {
        // The sandbox's own budget decides, as it does in a job.
        &[usize::MAX]
    }

    fn turn(&mut self, _: usize) -> Result<Turn> {
        let (mut rest, mut slots) = (&self.input[..], Vec::new());
        Turn::time(|digest| {
            while !rest.is_empty() {
                let (mut len, mut longest_key) = (0, 0);
                slots.clear();
                for frame in Frames::new(rest).take(self.function.budget()) {
                    if len >= CALL_BYTES {
                        break;
                    }
                    slots.push(Slot::record(slots.len()));
                    len += frame.bytes().len();
                    longest_key = longest_key.max(frame.key().map_or(0, <[u8]>::len));
                }
                let (frames, records) = (&rest[..len], slots.len());
                let request =
                    Request { longest_key, ..Request::new(Op::Apply, frames, &slots, records) };
                match self.function.call(request) {
                    Ok(reply) => read(self.work, reply.frames, digest)?,
                    Err(Failure::Retry) => continue,
                    Err(Failure::Blamed(fault) | Failure::Broken(fault)) => Err(fault)?,
                }
                rest = &rest[len..];
            }
            Ok(())
        })
    }
}

/// Takes text that is already checked, and writes frames as the SDK does, to a buffer that it keeps.
pub struct Native<'a> {
    work: Work,
    lines: Vec<&'a str>,
    out: Vec<u8>,
}

impl<'a> Native<'a> {
    pub fn new(work: Work, text: &'a str) -> Self {
        Native { work, lines: text.lines().collect(), out: Vec::new() }
    }
}

impl Side for Native<'_> {
    fn batches(&self) -> &[usize] {
        &BATCHES
    }

    fn turn(&mut self, batch: usize) -> Result<Turn> {
        Turn::time(|digest| {
            for lines in self.lines.chunks(batch) {
                self.out.clear();
                apply(self.work, lines, &mut self.out)?;
                read(self.work, black_box(&self.out), digest)?;
            }
            Ok(())
        })
    }
}

#[inline(never)]
fn apply(work: Work, lines: &[&str], out: &mut Vec<u8>) -> Result<()> {
    for line in lines {
        match work {
            Work::Identity => Parts::record(line.as_bytes()).write(out),
            Work::Split => {
                for word in line.split_ascii_whitespace() {
                    Parts::record(&1_i64.to_le_bytes()).with_key(word.as_bytes()).write(out);
                }
            }
            Work::Parse => {
                let Event { user, amount, ts } = serde_json::from_str(line)?;
                let amount = amount.to_le_bytes();
                Parts::record(&amount).with_key(user.as_bytes()).with_time(ts).write(out);
            }
        }
    }
    Ok(())
}

/// Both sides run this one copy, and a profile shows it apart.
#[inline(never)]
fn read(work: Work, frames: &[u8], digest: &mut Digest) -> Result<()> {
    let number = |value: &[u8]| value.try_into().ok().map(i64::from_le_bytes);
    let mut sum = *digest;
    let whole = Frames::new(frames).try_for_each(|frame| {
        let value = frame.value()?;
        match work {
            Work::Identity => sum.add(value, []),
            Work::Split => sum.add(frame.key()?, [number(value)?]),
            Work::Parse => sum.add(frame.key()?, [number(value)?, frame.time()?]),
        }
        Some(())
    });
    *digest = sum;
    whole.ok_or_else(|| anyhow!("an output of `{}` lacks a part", work.name()))
}
