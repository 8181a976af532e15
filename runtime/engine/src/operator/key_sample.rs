//! Records with the keys that a key function gave them. State stays under those keys, so a function
//! that takes over from it, in a swap or at a resume, must give the same ones.

use std::borrow::Cow;
use std::collections::{BTreeMap, VecDeque};

use wasmill_abi::{Frame, Frames, Op, Parts, Tag};
use wasmill_sandbox::{Fault, Function, Opened, escape_controls};
use xxhash_rust::xxh3::Xxh3;

use super::flat_map::selected_key;
use super::{Context, call_alone};
use crate::graph::{Calculation, Graphs, NodeKind};
use crate::plan::{KeyBy, Operation};
use crate::state::{Chunk, key_sample_part};

/// The most records, and about the most bytes, in each half of a sample.
const MAX_RECORDS: usize = 1000;
const MAX_BYTES: usize = 128 << 10;
const MAX_RECORD_LEN: usize = 256 << 10;
/// Once a sample is full it takes only this many records of each call, which keeps it cheap.
const RECORDS_A_CALL: usize = 8;
/// A check ends after this many traps, since each may cost a whole timeout.
const MAX_TRAPS: usize = 3;
/// How often a record with another key is tried again, to tell whether that was chance.
const REPEATS: usize = 32;

/// Each entry is a `STATE` frame with the key, and then the record.
#[derive(Default)]
pub struct KeySample {
    /// The keyed node.
    owner: usize,
    /// The part of its chunks there.
    part: u32,
    /// The first record of each of the first keys.
    first: BTreeMap<Box<[u8]>, Vec<u8>>,
    first_bytes: usize,
    latest: VecDeque<Vec<u8>>,
    latest_bytes: usize,
}

impl KeySample {
    /// For `node`, if it calls a function that has a part in its step's keys.
    pub fn of(graphs: &Graphs, node: usize) -> Option<Self> {
        let (nodes, step) = (&graphs.stream.nodes, graphs.stream.nodes[node].step);
        let makes_keys = |at: &usize| {
            match nodes[*at].kind {
            _ if nodes[*at].step != step => false,
            NodeKind::KeyFunction(_) => true,
            NodeKind::Call(..) => graphs.stream.any_downstream(*at, |to| {
                to.step == step && matches!(&to.kind, NodeKind::Calculate(it) if matches!(it.code, Calculation::Key { .. }))
            }),
            _ => false,
        }
        };
        let owner = nodes.iter().position(|it| it.step == step && it.kind.is_keyed());
        let owner = owner.filter(|_| makes_keys(&node))?;
        // The inputs of a union all have the one function.
        let number = match &graphs.plan.steps[step].operation {
            Operation::Keyed { key_by: KeyBy::Function(_), .. } => 0,
            _ => (0..node).filter(makes_keys).count(),
        };
        Some(KeySample { owner, part: key_sample_part(number), ..KeySample::default() })
    }

    /// `index` is the record's place in its call.
    #[inline]
    pub fn note(&mut self, index: usize, record: Frame<'_>, key: &[u8]) {
        if record.bytes().len() + key.len() > MAX_RECORD_LEN {
            return;
        }
        if has_room(self.first.len(), self.first_bytes) && !self.first.contains_key(key) {
            let entry = entry(record, key);
            self.first_bytes += entry.len();
            self.first.insert(key.into(), entry);
        } else if index < RECORDS_A_CALL || has_room(self.latest.len(), self.latest_bytes) {
            while !has_room(self.latest.len(), self.latest_bytes) {
                self.latest_bytes -= self.latest.pop_front().map_or(0, |oldest| oldest.len());
            }
            let entry = entry(record, key);
            self.latest_bytes += entry.len();
            self.latest.push_back(entry);
        }
    }

    /// `function` is the one that gave its keys.
    fn encode(&self, function: &Opened) -> Vec<u8> {
        let mut chunk = fingerprint(function).to_le_bytes().to_vec();
        for entry in self.first.values().chain(&self.latest) {
            chunk.extend_from_slice(entry);
        }
        chunk
    }
}

impl Context {
    /// For a key function's operator, the keyed node whose state holds its sample, and its part there.
    pub(crate) fn key_sample_owner(&self) -> Option<(usize, u32)> {
        self.key_sample.as_ref().map(|sample| (sample.owner, sample.part))
    }

    /// That node and the sample's chunk, unless the step hides its records.
    pub(crate) fn snapshot_key_sample(&self, function: &Function) -> Option<(usize, Vec<Chunk>)> {
        let sample = self.key_sample.as_ref().filter(|_| self.shows_input())?;
        let bytes = sample.encode(function.opened());
        Some((sample.owner, vec![Chunk::new(sample.part, bytes)]))
    }

    /// Takes the records of `chunks` back, once `function` has given them the same keys.
    pub(crate) fn restore_key_sample<'a>(
        &mut self,
        chunks: impl Iterator<Item = &'a [u8]>,
        function: &mut Function,
    ) -> Result<(), String> {
        for chunk in chunks {
            check(chunk, function, self)?;
            if let Some(sample) = &mut self.key_sample {
                entries(chunk).for_each(|(key, record)| sample.note(0, record, key));
            }
        }
        Ok(())
    }

    /// If `old` is a key function, whether `new` gives its sample the same keys.
    pub(crate) fn check_keys(&self, old: &Function, new: &mut Function) -> Result<(), String> {
        let Some(sample) = &self.key_sample else { return Ok(()) };
        check(&sample.encode(old.opened()), new, self)
    }
}

/// Whether `function` gives the records of a chunk the keys that they have there. A record that it
/// fails on gets no key, and so meets no other key's state.
fn check(chunk: &[u8], function: &mut Function, cx: &Context) -> Result<(), String> {
    if chunk.starts_with(&fingerprint(function.opened()).to_le_bytes()) {
        return Ok(());
    }
    let mut traps = 0;
    for (was, record) in entries(chunk) {
        match key_of(record, function, cx) {
            Ok(Some(is)) if is != was => {
                // One that spreads records at random has no keys to keep.
                let mut again = (0..REPEATS).filter_map(|_| key_of(record, function, cx).ok()?);
                let is_random = again.any(|other| other != is);
                return if is_random { Ok(()) } else { Err(mismatch(function, was, &is, cx)) };
            }
            Ok(_) => {}
            Err(fault) => traps += usize::from(!fault.returned),
        }
        if traps == MAX_TRAPS {
            break;
        }
    }
    Ok(())
}

fn key_of(
    record: Frame<'_>,
    function: &mut Function,
    cx: &Context,
) -> Result<Option<Vec<u8>>, Fault> {
    let reply = call_alone(function, Op::Apply, record.bytes())?;
    let key = selected_key(Frames::new(&reply), function.info().output, &cx.key_aliases);
    Ok(key.ok().map(Cow::into_owned))
}

fn mismatch(function: &Function, was: &[u8], is: &[u8], cx: &Context) -> String {
    let [was, is] = [was, is].map(|key| {
        if !cx.shows_input() {
            return "[hidden]".to_owned();
        }
        let key = function.opened().variables.conceal(&String::from_utf8_lossy(key));
        format!("`{:.60}`", escape_controls(&key))
    });
    format!(
        "step `{}`: the new `key_by` function `{}` gives other keys, which would split or mix their \
         state: {is} for a record whose key was {was}",
        cx.step(),
        function.info().name
    )
}

fn has_room(records: usize, bytes: usize) -> bool {
    records < MAX_RECORDS && bytes < MAX_BYTES
}

fn entry(record: Frame<'_>, key: &[u8]) -> Vec<u8> {
    let mut entry = Vec::new();
    Parts::new(Tag::STATE, &[]).with_key(key).write(&mut entry);
    entry.extend_from_slice(record.bytes());
    entry
}

/// The keys and records of a chunk.
fn entries(chunk: &[u8]) -> impl Iterator<Item = (&[u8], Frame<'_>)> {
    let mut frames = Frames::new(chunk.get(size_of::<u64>()..).unwrap_or_default());
    std::iter::from_fn(move || {
        Some((frames.next()?.key()?, frames.next().filter(Frame::is_record)?))
    })
}

/// A hash of all that decides a function's keys.
fn fingerprint(function: &Opened) -> u64 {
    let mut hash = Xxh3::new();
    for text in [function.module.hash(), &function.name, &function.config] {
        hash.update(text.as_bytes());
    }
    for (name, bytes) in function.module.files() {
        hash.update(name.as_bytes());
        hash.update(&(bytes.len() as u64).to_le_bytes());
        hash.update(bytes);
    }
    hash.digest()
}
