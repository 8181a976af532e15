//! The folds that expressions describe: named aggregates, and `top`.

mod accumulator;
mod ddsketch;
mod distinct;
mod hyperloglog;
mod members;
mod percentile;
mod statistics;
mod top;

use members::{Members, Undo};
pub use statistics::StatisticsFold;
pub use top::TopFold;
use wasmill_abi::{Frame, Parts, Tag};
use wasmill_sandbox::Fault;

use super::BatchPlan;
use super::aggregator::{Backing, Results, Span};
use crate::Result;
use crate::operator::Context;
use crate::state::entry::{SCOPE_ATTR, number};
use crate::state::{self, Store};

/// The first byte of what a fold gives: an accumulator,
const ACCUMULATOR: u8 = 0;
/// or just what one result needs of it. That is never stored.
const SUMMARY: u8 = 1;

/// Why a record was not added.
pub enum Failure {
    Record(String),
    State(Box<state::StateError>),
}

impl From<Box<state::StateError>> for Failure {
    fn from(error: Box<state::StateError>) -> Self {
        Failure::State(error)
    }
}

impl From<Box<crate::expr::Stop>> for Failure {
    fn from(stop: Box<crate::expr::Stop>) -> Self {
        Failure::Record(stop.message())
    }
}

/// A way to fold records into accumulators, which are decoded once for a whole batch.
pub trait Accumulate: Send {
    type Acc;

    /// Works out all that `add` needs of a record.
    fn read(&mut self, record: Frame<'_>, now: i64) -> crate::expr::Result<()>;

    /// Adds the record that was read last.
    fn add(
        &mut self,
        acc: &mut Option<Self::Acc>,
        members: &mut Members<'_>,
    ) -> Result<(), Failure>;

    fn merge(
        &self,
        acc: &mut Self::Acc,
        other: Self::Acc,
        members: &mut Members<'_>,
    ) -> Result<(), Failure>;

    fn decode(&self, bytes: &[u8]) -> state::Result<Self::Acc>;

    fn encode(&self, acc: &Self::Acc, out: &mut Vec<u8>);

    /// Appends what the results are made from. `acc` may keep what makes that quicker next time.
    fn summarize(
        &self,
        acc: &mut Self::Acc,
        members: &Members<'_>,
        out: &mut Vec<u8>,
    ) -> state::Result;

    /// Emits the results for a record whose value is a summary.
    fn emit(&mut self, summary: Parts<'_>, cx: &mut Context) -> Result;
}

/// An [`Accumulate`], whatever its accumulators are.
pub trait NativeFold: Send {
    /// Fills `results`, which point into `bytes`. Returns whether a record that failed may have left
    /// a trace in an accumulator.
    fn fold(
        &mut self,
        plan: &BatchPlan,
        source: &[u8],
        now: i64,
        backing: Option<&mut Backing<'_>>,
        results: &mut Results,
        bytes: &mut Vec<u8>,
    ) -> Result<bool>;

    /// Takes back what the last fold wrote to the store.
    fn roll_back(&mut self, store: &mut Store) -> Result;

    /// Emits the results for a record whose value is an accumulator or a summary.
    fn finish(
        &mut self,
        record: Parts<'_>,
        scope: Option<i64>,
        store: &mut Store,
        cx: &mut Context,
    ) -> Result;
}

pub struct Native<A> {
    accumulate: A,
    undo: Vec<Undo>,
    summary: Vec<u8>,
}

impl<A: Accumulate> Native<A> {
    pub fn new(accumulate: A) -> Self {
        Native { accumulate, undo: Vec::new(), summary: Vec::new() }
    }

    fn decode(accumulate: &A, bytes: &[u8]) -> state::Result<A::Acc> {
        accumulate
            .decode(bytes.strip_prefix(&[ACCUMULATOR]).ok_or_else(state::StateError::damaged)?)
    }
}

impl<A: Accumulate> NativeFold for Native<A> {
    fn fold(
        &mut self,
        plan: &BatchPlan,
        source: &[u8],
        now: i64,
        mut backing: Option<&mut Backing<'_>>,
        results: &mut Results,
        bytes: &mut Vec<u8>,
    ) -> Result<bool> {
        let (Native { accumulate, undo, .. }, runs) = (self, &plan.runs);
        undo.clear();
        bytes.clear();
        bytes.push(0);
        let mut accs = Vec::with_capacity(runs.runs.len());
        for run in &runs.runs {
            accs.push(runs.state(run).map(|state| Self::decode(accumulate, state)).transpose()?);
        }
        let mut emits = plan.emits.iter().filter(|_| plan.scan).peekable();
        // A record in several windows is several items in a row, and is read once.
        let (mut read, mut has_left_trace) = ((u32::MAX, Ok(())), false);
        for (index, item) in runs.items.iter().enumerate() {
            let frame = Frame::parse(&source[item.at()]).expect("an item is a frame");
            let is_emitted = emits.next_if(|emitted| **emitted as usize == index).is_some();
            let owner = runs.runs[item.run as usize].owner;
            let mut members = Members {
                key: frame.key().unwrap_or_default(),
                scope: backing.as_ref().and_then(|it| (it.scope)(owner)),
                merged: None,
                store: backing.as_mut().map(|it| &mut *it.store),
                undo,
            };
            let acc = &mut accs[item.run as usize];
            let added = if frame.tag() == Tag::MERGE {
                let other = Self::decode(accumulate, frame.value().unwrap_or_default())?;
                members.merged = number(frame, SCOPE_ATTR);
                match acc {
                    Some(acc) => accumulate.merge(acc, other, &mut members),
                    None => {
                        *acc = Some(other);
                        Ok(())
                    }
                }
            } else {
                if read.0 != item.start {
                    read = (item.start, accumulate.read(frame, now).map_err(|it| it.message()));
                }
                if let Err(why) = &read.1 {
                    results.failed.push((index, Fault::new(why.clone())));
                    continue;
                }
                accumulate.add(acc, &mut members)
            };
            match (added, acc) {
                (Err(Failure::State(error)), _) => return Err(error.into()),
                (Err(Failure::Record(why)), _) => {
                    results.failed.push((index, Fault::new(why)));
                    has_left_trace = true;
                }
                (Ok(()), Some(acc)) if is_emitted => {
                    let start = begin(SUMMARY, bytes);
                    accumulate.summarize(acc, &members, bytes)?;
                    results.each[index] = span(start, bytes)?;
                }
                (Ok(()), _) => {}
            }
        }
        for (last, acc) in results.last.iter_mut().zip(&accs) {
            if let Some(acc) = acc {
                let start = begin(ACCUMULATOR, bytes);
                accumulate.encode(acc, bytes);
                *last = span(start, bytes)?;
            }
        }
        Ok(has_left_trace)
    }

    fn roll_back(&mut self, store: &mut Store) -> Result {
        Ok(self.undo.drain(..).rev().try_for_each(|undo| undo.apply(store))?)
    }

    fn finish(
        &mut self,
        record: Parts<'_>,
        scope: Option<i64>,
        store: &mut Store,
        cx: &mut Context,
    ) -> Result {
        let Native { accumulate, undo, summary } = self;
        let bytes = record.value.unwrap_or_default();
        if let [SUMMARY, summary @ ..] = bytes {
            return accumulate.emit(Parts { value: Some(summary), ..record }, cx);
        }
        let key = record.key.unwrap_or_default();
        let members = Members { key, scope, merged: None, store: Some(store), undo };
        summary.clear();
        accumulate.summarize(&mut Self::decode(accumulate, bytes)?, &members, summary)?;
        accumulate.emit(Parts { value: Some(summary), ..record }, cx)
    }
}

/// An accumulator as people and tests see it: a JSON array with an element for each aggregate
/// function, or with `is_top` for each record.
pub fn show_accumulator(acc: &[u8], is_top: bool) -> Vec<u8> {
    let (mut rest, mut json) = (acc.get(1..).unwrap_or_default(), Vec::new());
    if is_top {
        for entry in wasmill_abi::Frames::new(rest) {
            json.extend([b",", entry.value().unwrap_or_default()].concat());
        }
    } else if take::<bool>(&mut rest).is_ok() {
        while let Ok(acc) = take::<accumulator::Accumulator>(&mut rest) {
            json.push(b',');
            acc.shown().write_json(&mut json);
        }
    }
    [b"[", json.get(1..).unwrap_or_default(), b"]"].concat()
}

fn begin(tag: u8, bytes: &mut Vec<u8>) -> usize {
    bytes.push(tag);
    bytes.len() - 1
}

fn span(start: usize, bytes: &[u8]) -> Result<Span> {
    let too_large = |_| crate::Error::Refused("the results of one batch pass 4GiB".into());
    Ok((start as u32, u32::try_from(bytes.len()).map_err(too_large)?))
}

/// Appends `value` in the format of stored accumulators.
#[inline]
fn put(value: &impl serde::Serialize, out: &mut Vec<u8>) {
    *out = postcard::to_extend(value, std::mem::take(out)).expect("a vector takes all bytes");
}

/// Takes such a value from the start of `bytes`.
#[inline]
fn take<T: serde::de::DeserializeOwned>(bytes: &mut &[u8]) -> state::Result<T> {
    let (value, rest) =
        postcard::take_from_bytes(bytes).map_err(|_| state::StateError::damaged())?;
    *bytes = rest;
    Ok(value)
}
