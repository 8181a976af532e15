//! The changes that a user makes to a running job, one at a time.

use std::collections::BTreeSet;

use wasmill_engine::job::{Change, CheckedJob, Control, PendingRequest, PendingSwap, Replacement};
use wasmill_engine::{Error, Result};
use wasmill_sandbox::Module;

use crate::job::MODULE;
use crate::world::World;

pub fn module_hash(control: &Control) -> String {
    control.graphs().modules[MODULE].hash().to_owned()
}

pub enum Kind {
    Swap(Module),
    Rollback,
    Rewind,
    Apply(Box<CheckedJob>),
}

enum Answer {
    Swap(Box<PendingSwap>),
    Relaunch(PendingRequest),
}

/// A change that the job is working on.
pub struct PendingChange {
    answer: Answer,
    /// What the account calls it when it is made, and when it is refused.
    names: [&'static str; 2],
    /// The hash of the module before it, and the modules that were possible then.
    before: String,
    possible: BTreeSet<String>,
}

impl PendingChange {
    /// `None` if it is refused at once.
    pub fn begin(kind: Kind, control: &Control, possible: &BTreeSet<String>) -> Option<Self> {
        let before = module_hash(control);
        let swap = |change| control.begin_swap(MODULE, change).map(Box::new).map(Answer::Swap);
        let (answer, names) = match kind {
            Kind::Swap(module) => {
                let replacement = Replacement::new(module);
                (swap(Change::Swap(Box::new(replacement))), ["swaps made", "swaps refused"])
            }
            Kind::Rollback => (
                swap(Change::Rollback { named_hash: None }),
                ["rollbacks made", "rollbacks refused"],
            ),
            Kind::Rewind => (
                control.begin_rewind(MODULE, None).map(Answer::Relaunch),
                ["rewinds made", "rewinds refused"],
            ),
            Kind::Apply(job) => (
                control.plan_apply(*job).map(|apply| Answer::Relaunch(control.begin_apply(apply))),
                ["applies made", "applies refused"],
            ),
        };
        Some(PendingChange { answer: answer.ok()?, names, before, possible: possible.clone() })
    }

    pub fn is_swap(&self) -> bool {
        matches!(self.answer, Answer::Swap(_))
    }

    /// Returns whether it has its answer, which narrows down the modules that are `possible`.
    pub fn poll(
        &self,
        control: &Control,
        world: &World,
        possible: &mut BTreeSet<String>,
    ) -> Result<bool, String> {
        let outcome = match &self.answer {
            Answer::Swap(swap) => swap.poll(),
            Answer::Relaunch(request) => request.poll(),
        };
        let Some(outcome) = outcome else { return Ok(false) };
        world.note(self.names[usize::from(outcome.is_err())]);
        let now = module_hash(control);
        match outcome {
            Err(Error::InDoubt(_) | Error::Cancelled) => {}
            Err(_) if now != self.before => return Err("a refused change has taken place".into()),
            Err(_) => possible.clone_from(&self.possible),
            Ok(()) => *possible = BTreeSet::from([now]),
        }
        Ok(true)
    }
}
