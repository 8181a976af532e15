//! The records that have been accepted, until a checkpoint has their effect or, in a job without
//! checkpoints, until they are emitted.
//!
//! They are held in numbered groups. With a log, a group is all requests that came during the
//! sync of the one before. Without, each request is a group.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Poll, Waker};

use hyper::StatusCode;
use parking_lot::{Condvar, Mutex};
use tokio::sync::oneshot;

use super::refusal::Refusal;

/// The [records](super::records) of one or more requests.
pub type Group = Arc<[u8]>;

type Outcome = Result<(), Refusal>;

/// What a group counts towards the limit, so that tiny ones are bounded too.
pub fn cost(group: &Group) -> usize {
    group.len() + 64
}

pub struct Backlog {
    pub limit: usize,
    pub is_logged: bool,
    state: Mutex<State>,
    has_unlogged: Condvar,
}

#[derive(Default)]
struct State {
    /// The number of the first of `groups`.
    first: u64,
    groups: VecDeque<Group>,
    /// The cost of all groups.
    bytes: usize,
    /// The records of the next group, and who waits for them to be durable.
    unlogged: Vec<u8>,
    waiting: Vec<oneshot::Sender<Outcome>>,
    /// The length of the group that is being logged.
    logging: usize,
    is_closed: bool,
    reader: Option<Waker>,
}

impl State {
    fn push(&mut self, group: Group) {
        self.bytes += cost(&group);
        self.groups.push_back(group);
        self.wake_reader();
    }

    fn wake_reader(&mut self) {
        if let Some(reader) = self.reader.take() {
            reader.wake();
        }
    }

    fn check_room(&self, limit: usize) -> Outcome {
        if self.is_closed {
            Err(Refusal::stopping())
        } else if self.bytes + self.unlogged.len() + self.logging >= limit {
            let why = "the job is behind, and its backlog is full";
            Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, why))
        } else {
            Ok(())
        }
    }
}

impl Backlog {
    /// It begins with `groups`, of which the first has the number `first`.
    pub fn new(limit: usize, is_logged: bool, first: u64, groups: Vec<Group>) -> Self {
        let mut state = State { first, ..State::default() };
        groups.into_iter().for_each(|group| state.push(group));
        Backlog { limit, is_logged, state: Mutex::new(state), has_unlogged: Condvar::new() }
    }

    /// Whether it would take a request now, however large.
    pub fn check_room(&self) -> Outcome {
        self.state.lock().check_room(self.limit)
    }

    /// Adds a request's records, and waits until they are durable. Once it has been polled,
    /// dropping it does not take them back.
    pub async fn add(&self, records: Vec<u8>) -> Outcome {
        let logged = {
            let mut state = self.state.lock();
            state.check_room(self.limit)?;
            if records.is_empty() {
                return Ok(());
            } else if !self.is_logged {
                state.push(records.into());
                return Ok(());
            }
            let (sender, logged) = oneshot::channel();
            state.unlogged.extend(records);
            state.waiting.push(sender);
            logged
        };
        self.has_unlogged.notify_one();
        logged.await.unwrap_or_else(|_| Err(Refusal::stopping()))
    }

    /// Gives `append` one group after another to make durable, until the backlog is closed.
    pub fn log_with(&self, mut append: impl FnMut(&[u8]) -> Outcome) {
        while let Some((records, waiting)) = self.take_unlogged() {
            let outcome = append(&records);
            let group = outcome.is_ok().then(|| Group::from(records));
            let mut state = self.state.lock();
            state.logging = 0;
            match group {
                Some(group) => state.push(group),
                None => state.wake_reader(),
            }
            drop(state);
            for client in waiting {
                // It may have gone.
                let _ = client.send(outcome.clone());
            }
        }
    }

    fn take_unlogged(&self) -> Option<(Vec<u8>, Vec<oneshot::Sender<Outcome>>)> {
        let mut state = self.state.lock();
        self.has_unlogged.wait_while(&mut state, |it| it.unlogged.is_empty() && !it.is_closed);
        state.logging = state.unlogged.len();
        (state.logging > 0)
            .then(|| (std::mem::take(&mut state.unlogged), std::mem::take(&mut state.waiting)))
    }

    /// The group with this number, or `None` if it will never come.
    pub fn poll_group(&self, number: u64, waker: &Waker) -> Poll<Option<Group>> {
        let mut state = self.state.lock();
        let index = number.checked_sub(state.first).expect("no reader needs a released group");
        if let Some(group) = state.groups.get(index as usize) {
            return Poll::Ready(Some(group.clone()));
        } else if state.is_closed && state.unlogged.is_empty() && state.logging == 0 {
            return Poll::Ready(None);
        }
        state.reader = Some(waker.clone());
        Poll::Pending
    }

    /// Forgets the groups before this one.
    pub fn release(&self, number: u64) {
        let state = &mut *self.state.lock();
        let count = (number - state.first) as usize;
        state.bytes -= state.groups.drain(..count).map(|group| cost(&group)).sum::<usize>();
        state.first = number;
    }

    /// Refuses all further requests.
    pub fn close(&self) {
        let mut state = self.state.lock();
        state.is_closed = true;
        state.wake_reader();
        self.has_unlogged.notify_one();
    }
}
