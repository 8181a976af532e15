//! Groups a batch by key for a keyed call: each key's state, followed by its frames.

use std::ops::Range;

use wasmill_abi::{Frame, HEADER_LEN, Op, Parts, Tag, flag, header};
use wasmill_sandbox::{Request, Slot};

use super::guest::CALL_BYTES;
use crate::state::Blob;

/// Leaves room under the ABI's limit for one more record in the most windows that a job may have.
const MAX_FRAMES: usize = 16 << 10;

/// Encoding a state of this size costs more than a call does.
const LARGE_STATE: usize = 1 << 10;
/// A call has room for this many bytes of those, beside its records.
const MAX_LARGE_STATES: usize = 8 << 20;

pub struct Run {
    /// The operator's own name for whatever the run folds into.
    pub owner: u64,
    head: Range<u32>,
    /// How many frames follow the state, and their size.
    pub frames: u32,
    bytes: u32,
}

/// One frame of a run.
#[derive(Clone, Copy)]
pub struct Item {
    pub run: u32,
    /// Where the frame is in the bytes that the items were taken from.
    pub start: u32,
    len: u32,
    pub slot: Slot,
}

impl Item {
    pub fn at(&self) -> Range<usize> {
        self.start as usize..(self.start + self.len) as usize
    }
}

/// The plan of a keyed call. Items stay in the order that they were added.
#[derive(Default)]
pub struct Runs {
    pub runs: Vec<Run>,
    pub items: Vec<Item>,
    /// The runs' `STATE` frames.
    heads: Vec<u8>,
    /// How many of the stream's records, or timers, the items stand for.
    pub records: usize,
    bytes: usize,
    longest_key: usize,
    large_states: usize,
}

impl Runs {
    pub fn clear(&mut self) {
        self.runs.clear();
        self.items.clear();
        self.heads.clear();
        (self.records, self.bytes, self.longest_key, self.large_states) = (0, 0, 0, 0);
    }

    /// How many bytes the call has.
    #[inline]
    pub fn size(&self) -> usize {
        self.bytes + self.heads.len()
    }

    /// How many of them are keys and states.
    pub fn state_bytes(&self) -> usize {
        self.heads.len()
    }

    #[inline(always)]
    pub fn has_enough_bytes(&self) -> bool {
        self.size() >= CALL_BYTES + self.large_states
    }

    #[inline]
    pub fn is_full(&self, budget: usize) -> bool {
        self.records >= budget
            || self.has_enough_bytes()
            || self.items.len() + self.runs.len() >= MAX_FRAMES
    }

    /// Whether `run` is one that `owner` opened in this plan. An owner can thus keep the number of
    /// its last run for ever, and nothing has to be cleared between plans.
    #[inline(always)]
    pub fn belongs(&self, run: u32, owner: u64) -> bool {
        self.runs.get(run as usize).is_some_and(|run| run.owner == owner)
    }

    pub fn open(&mut self, owner: u64, key: &[u8], state: Option<&[u8]>) -> u32 {
        let start = self.heads.len();
        if let Some(state) = state.filter(|state| state.len() >= LARGE_STATE) {
            // Were it counted, a call would have one record, and each would pay for all of the state.
            self.large_states =
                (self.large_states + state.len()).min(MAX_LARGE_STATES.max(state.len()));
        }
        Parts { value: state, ..Parts::new(Tag::STATE, &[]).with_key(key) }.write(&mut self.heads);
        self.add_run(owner, key.len(), start)
    }

    /// The same for a key and a state as a table holds them. Short ones are copied with their
    /// padding, which takes no branch on their lengths.
    #[inline(always)]
    pub fn open_stored(&mut self, owner: u64, key: &Blob, state: Option<&Blob>) -> u32 {
        let (Blob::Inline(key_len, key), Some(Blob::Inline(state_len, state))) = (key, state)
        else {
            return self.open(owner, key, state.map(|state| &**state));
        };
        let (start, key_len, state_len) =
            (self.heads.len(), usize::from(*key_len), usize::from(*state_len));
        self.heads.extend_from_slice(&[0; 64]);
        let head = &mut self.heads[start..][..64];
        head[..HEADER_LEN]
            .copy_from_slice(header(Tag::STATE, flag::KEY, 0, key_len, state_len).as_flattened());
        head[HEADER_LEN..][..key.len()].copy_from_slice(key);
        head[HEADER_LEN + key_len..][..state.len()].copy_from_slice(state);
        self.heads.truncate(start + HEADER_LEN + key_len + state_len);
        self.add_run(owner, key_len, start)
    }

    #[inline(always)]
    fn add_run(&mut self, owner: u64, key_len: usize, head: usize) -> u32 {
        self.longest_key = self.longest_key.max(key_len);
        let head = head as u32..self.heads.len() as u32;
        self.runs.push(Run { owner, head, frames: 0, bytes: 0 });
        self.runs.len() as u32 - 1
    }

    /// Adds the frame at `at` to a run, as part of the record that is being planned.
    #[inline(always)]
    pub fn push(&mut self, run: u32, at: Range<usize>) {
        self.push_as(run, at, Slot::record(self.records));
    }

    #[inline(always)]
    pub fn push_as(&mut self, run: u32, at: Range<usize>, slot: Slot) {
        let (start, len) = (at.start as u32, at.len() as u32);
        self.items.push(Item { run, start, len, slot });
        let run = &mut self.runs[run as usize];
        run.frames += 1;
        run.bytes += len;
        self.bytes += at.len();
    }

    /// A call of those runs that `wanted` accepts, each as far as the item `last`.
    #[cold]
    pub fn excerpt(
        &self,
        last: usize,
        wanted: impl Fn(u32) -> bool,
        frame: impl Fn(Range<usize>) -> Vec<u8>,
    ) -> Vec<u8> {
        let mut call = Vec::new();
        for (number, run) in (0..).zip(&self.runs).filter(|(number, _)| wanted(*number)) {
            call.extend_from_slice(&self.heads[run.head.start as usize..run.head.end as usize]);
            for item in self.items[..=last].iter().filter(|item| item.run == number) {
                call.extend(frame(item.at()));
            }
        }
        call
    }

    /// The state that a run starts from.
    pub fn state(&self, run: &Run) -> Option<&[u8]> {
        Frame::parse(&self.heads[run.head.start as usize..])?.value()
    }
}

/// A plan, laid out as a call's input.
#[derive(Default)]
pub struct Layout {
    /// Not shortened between ordinary calls, so that it need not be zeroed again.
    bytes: Vec<u8>,
    len: usize,
    slots: Vec<Slot>,
    /// For each frame of the call that is an item, which one.
    pub items: Vec<u32>,
    /// For each run, where its next frame goes: the byte and the frame's number.
    next: Vec<(u32, u32)>,
}

/// Frees a buffer that a large record has grown, since every subtask might keep one.
pub fn free_if_large(buffer: &mut Vec<u8>) {
    if buffer.capacity() > 8 * CALL_BYTES {
        *buffer = Vec::new();
    }
}

impl Layout {
    /// Ends a call.
    pub fn trim(&mut self) {
        free_if_large(&mut self.bytes);
    }

    /// A counting sort of the items, whose frames are in `source`. `preface` is a frame or nothing.
    pub fn fill(&mut self, runs: &Runs, source: &[u8], preface: &[u8]) {
        let len = preface.len() + runs.size();
        if self.bytes.len() < len {
            self.bytes = vec![0; len + len / 4];
        }
        let (mut at, mut frame) = (preface.len() as u32, u32::from(!preface.is_empty()));
        let frames = frame as usize + runs.runs.len() + runs.items.len();
        self.bytes[..preface.len()].copy_from_slice(preface);
        self.slots.clear();
        self.slots.resize(frames, Slot::PASSIVE);
        if Frame::parse(preface).is_some_and(|clock| clock.value() == Some(&[1])) {
            self.slots[0] = Slot::ALLOWS_UNSAVED;
        }
        self.items.resize(frames, 0);
        self.next.clear();
        for run in &runs.runs {
            let head = &runs.heads[run.head.start as usize..run.head.end as usize];
            copy(&mut self.bytes[at as usize..], head);
            self.slots[frame as usize] = Slot::RUN;
            (at, frame) = (at + head.len() as u32, frame + 1);
            self.next.push((at, frame));
            (at, frame) = (at + run.bytes, frame + run.frames);
        }
        for (index, item) in runs.items.iter().enumerate() {
            let (at, frame) = &mut self.next[item.run as usize];
            copy(
                &mut self.bytes[*at as usize..],
                &source[item.start as usize..][..item.len as usize],
            );
            self.slots[*frame as usize] = item.slot;
            self.items[*frame as usize] = index as u32;
            *at += item.len;
            *frame += 1;
        }
        self.len = len;
    }

    /// The call for the `runs` that it was last filled with.
    pub fn request(&self, op: Op, runs: &Runs) -> Request<'_> {
        Request {
            op,
            frames: &self.bytes[..self.len],
            slots: &self.slots,
            records: runs.records,
            longest_key: runs.longest_key,
            large_states: runs.large_states,
        }
    }
}

/// Most frames are 16 to 48 bytes, which three moves copy faster than a call does.
#[inline(always)]
fn copy(to: &mut [u8], from: &[u8]) {
    let (len, to) = (from.len(), &mut to[..from.len()]);
    if (16..=48).contains(&len) {
        for at in [0, len / 2 - 8, len - 16] {
            to[at..at + 16].copy_from_slice(&from[at..at + 16]);
        }
    } else {
        to.copy_from_slice(from);
    }
}
