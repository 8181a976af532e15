//! A guest's requests in one call. They see the store and their own writes, and change nothing.

use wasmill_abi::state::{Action, MAX_MAP_KEY, Request, ScanFrom, write_item};
use wasmill_abi::{NamedState, StateKind};
use wasmill_sandbox::{NamedStates, Opened, Size, check_value};

use super::collection::Collection;
use super::journal::{Journal, View};
use super::{map_key, subkey};
use crate::state::{Result, StateError, Store};

/// An answer takes no further item once it has this many bytes.
const ANSWER_BYTES: usize = 64 << 10;

/// Whose states an input frame reaches.
#[derive(Clone, Copy, Default)]
pub struct Subject<'a> {
    pub key: &'a [u8],
    /// As in a [`NamedEntry`](super::NamedEntry).
    pub scope: Option<i64>,
    /// For a `MERGE` frame, the scope of the accumulator that it brings.
    pub merged: Option<i64>,
    /// The time of its writes, if there is a `ttl`.
    pub now: Option<i64>,
    /// What its writes are filed under in the [`Journal`]. `None` if it may only read.
    pub event: Option<u32>,
}

/// Answers the requests of one call. `subject` tells whose states the input frame with an index reaches.
pub struct Transaction<'a, F> {
    view: View<'a>,
    function: &'a Opened,
    states: &'a [NamedState],
    subject: F,
    last_input: u16,
    /// The store's failure, which is no record's fault.
    failure: Option<Box<StateError>>,
}

/// Why a request has no answer.
enum Refusal {
    Guest(String),
    Store(Box<StateError>),
}

impl From<Box<StateError>> for Refusal {
    fn from(error: Box<StateError>) -> Self {
        Refusal::Store(error)
    }
}

impl From<&str> for Refusal {
    fn from(why: &str) -> Self {
        Refusal::Guest(why.to_owned())
    }
}

impl<'a, 's, F: Fn(usize) -> Option<Subject<'s>>> Transaction<'a, F> {
    pub fn new(store: &'a Store, function: &'a Opened, subject: F) -> Self {
        let (view, states) = (View::new(store), &function.info().states);
        Transaction { view, function, states, subject, last_input: 0, failure: None }
    }

    /// Ends the call.
    pub fn finish(self) -> Result<Journal> {
        self.failure.map_or(Ok(self.view.into_journal()), Err)
    }

    fn carry_out(&mut self, request: Request<'_>, out: &mut Vec<u8>) -> Result<(), Refusal> {
        let Request { input, state, is_merged, action } = request;
        let state = self.states.get(usize::from(state)).ok_or("it has no such named state")?;
        let subject =
            (self.subject)(input.into()).ok_or("it used a named state outside a record")?;
        if input < std::mem::replace(&mut self.last_input, input) {
            return Err("it went back to an earlier record, whose writes would count twice".into());
        }
        let scope = match is_merged {
            true => Some(subject.merged.ok_or("it read a merged state outside a merge")?),
            false => subject.scope,
        };
        self.check(state, action)
            .map_err(|why| Refusal::Guest(format!("`{}`: {why}", state.name)))?;
        if !matches!(action, Action::Get(_) | Action::Count | Action::Range(..) | Action::Scan(..))
        {
            let event = subject.event.filter(|_| !is_merged);
            let event = event.ok_or("it wrote to a named state that it can only read here")?;
            self.view.begin_writing(event, &state.name);
        }
        let collection = Collection::new(subject.key, scope, &state.name);
        perform(action, &collection, state, subject.now, &mut self.view, out)?;
        let most = self.function.module.limits().max_output;
        if self.view.written() > most {
            let why = format!(
                "its writes to named states passed the `max_output` limit of {}",
                Size(most)
            );
            return Err(Refusal::Guest(why));
        }
        Ok(())
    }

    /// Whether `action` fits the kind and the types of `state`.
    fn check(&self, state: &NamedState, action: Action<'_>) -> Result<(), String> {
        use StateKind::{List, Map, Value};
        let (key, value) = match (action, state.kind) {
            (Action::Get(key) | Action::Remove(key), Value | Map) => (Some(key), None),
            (Action::Put(key, value), Value | Map) => (Some(key), Some(value)),
            (Action::Scan(ScanFrom::At(key) | ScanFrom::After(key), _), Map) => (Some(key), None),
            (Action::Append(item), List) => (None, Some(item)),
            (Action::Range(..) | Action::Trim(..), List)
            | (Action::Scan(..), Map)
            | (Action::Count | Action::Clear, _) => (None, None),
            _ => return Err(format!("a {state} does not take that request")),
        };
        let most = self.function.module.limits().max_state;
        match (key, value) {
            (Some(key), _) if key.len() > MAX_MAP_KEY => {
                Err(format!("a map's key is longer than {}", Size(MAX_MAP_KEY)))
            }
            (Some(key), _) if !state.key.map_or(key.is_empty(), |it| check_value(it, key)) => {
                Err(format!("a key does not fit a {state}"))
            }
            (_, Some(value)) if value.len() > most => {
                Err(format!("a value passed the `max_state` limit of {}", Size(most)))
            }
            (_, Some(value)) if !check_value(state.value_type, value) => {
                Err(format!("a value does not fit a {state}"))
            }
            _ => Ok(()),
        }
    }
}

pub(super) fn perform(
    action: Action<'_>,
    collection: &Collection<'_>,
    state: &NamedState,
    now: Option<i64>,
    view: &mut View<'_>,
    out: &mut Vec<u8>,
) -> Result {
    let subkey = |key| subkey(state.key, key);
    let (range, mut left) = match action {
        Action::Get(key) => {
            return collection.get(view, &subkey(key), |value| {
                out.push(1);
                out.extend_from_slice(value);
            });
        }
        Action::Put(key, value) => return collection.put(view, &subkey(key), value, now),
        Action::Remove(key) => {
            return collection.remove(view, &subkey(key)).map(|was| out.extend(was.then_some(1)));
        }
        Action::Count => {
            return collection.count(view).map(|count| out.extend(count.to_le_bytes()));
        }
        Action::Clear => return collection.clear(view),
        Action::Append(item) => return collection.append(view, item, now),
        Action::Trim(start, end) => return collection.trim(view, start..end),
        Action::Range(_, 0) | Action::Scan(_, 0) => return Ok(()),
        Action::Range(start, most) => (collection.items_from(view, start)?, most),
        Action::Scan(ScanFrom::Start, most) => (collection.entries_from(&[]), most),
        Action::Scan(ScanFrom::At(key), most) => (collection.entries_from(&subkey(key)), most),
        Action::Scan(ScanFrom::After(key), most) => {
            (collection.entries_from(&subkey(key).next()), most)
        }
    };
    collection.read(view, &range, |subkey, value| {
        if state.kind == StateKind::Map {
            write_item(&map_key(state.key, subkey), out);
        }
        write_item(value, out);
        left -= 1;
        left > 0 && out.len() < ANSWER_BYTES
    })
}

impl<'s, F: Fn(usize) -> Option<Subject<'s>>> NamedStates for Transaction<'_, F> {
    fn answer(&mut self, request: &[u8], answer: &mut Vec<u8>) -> Result<(), String> {
        let request = Request::parse(request).ok_or("its request on a named state is malformed")?;
        self.carry_out(request, answer).map_err(|refusal| match refusal {
            Refusal::Guest(why) => why,
            Refusal::Store(error) => self.failure.insert(error).to_string(),
        })
    }
}
