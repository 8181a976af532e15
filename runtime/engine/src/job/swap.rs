//! Replaces a module in a running job. All that is slow happens here, on the caller's thread: the
//! tasks pause only to migrate state and to vote.

use std::sync::mpsc::{self, Sender};

use wasmill_sandbox::Limits;

use super::control::{Message, PendingRequest, Work};
use super::{Control, Replacement, Version};
use crate::checkpoint::SwappedModule;
use crate::coordinator::Request;
use crate::status::SwapStatus;
use crate::task::TaskCommand;
use crate::{Error, Result};

const LISTED_SWAPS: usize = 20;

/// What a swap puts in the place of a module.
pub enum Change {
    /// Another module.
    Swap(Box<Replacement>),
    /// The module from before the last swap that is not yet undone.
    Rollback {
        /// As in a [`Replacement`].
        named_hash: Option<String>,
    },
}

/// A swap that the job is working on.
pub struct PendingSwap {
    control: Control,
    status: SwapStatus,
    request: PendingRequest,
}

impl Control {
    /// The limits that a replacement for the module `name` must be loaded with.
    pub fn limits(&self, name: &str) -> Result<Limits> {
        self.live().version.module(name).map(|module| module.limits().clone())
    }

    /// Replaces the module `name` in every step that uses it, at one barrier. A refusal changes
    /// nothing.
    pub fn swap(&self, name: &str, change: Change) -> Result {
        let _one_at_a_time = self.swap_lock.lock();
        let PendingSwap { status, request, .. } = self.begin_swap(name, change)?;
        self.conclude_swap(status, request.wait())
    }

    /// The same, without waiting for the barrier. No other swap may begin before its outcome.
    pub fn begin_swap(&self, name: &str, change: Change) -> Result<PendingSwap> {
        let current = self.live().version.clone();
        let from = current.module(name)?.hash().to_owned();
        let (to, next) = match change {
            Change::Swap(replacement) => {
                let (swapped, module) = (current.record(name, &replacement)?, replacement.module);
                (module.hash().to_owned(), current.apply(&module, swapped))
            }
            Change::Rollback { named_hash } => {
                let to = current.before_swap(name)?.module(name)?.hash();
                (to.to_owned(), current.roll_back(name, named_hash))
            }
        };
        let (reply, outcome) = mpsc::channel();
        let next = next.and_then(|next| current.check_fit(&next).map(|()| next));
        if let Err(error) =
            next.map_err(Error::Refused).and_then(|next| self.stage(name, next, reply.clone()))
        {
            reply.send(Err(error)).expect("the receiver is here");
        }
        let status = SwapStatus { time: 0, module: name.to_owned(), from, to, refused: None };
        Ok(PendingSwap { control: self.clone(), status, request: PendingRequest(outcome) })
    }

    /// Gives the tasks their new operators, and asks the coordinator for the barrier.
    fn stage(&self, name: &str, next: Version, reply: Sender<Result>) -> Result {
        let (id, graphs) = (self.next_request(), &*next.graphs);
        let (attempt, gateways) = {
            let live = self.live();
            (live.attempt, live.gateways.clone())
        };
        if let Err(error) = gateways.iter().try_for_each(|it| it.stage(id, graphs, name)) {
            gateways.iter().for_each(|gateway| gateway.send(TaskCommand::Verdict(id, false)));
            return Err(error);
        }
        let tasks = 0..graphs.execution.subtasks.len();
        let voters =
            tasks.filter(|task| graphs.nodes_calling(*task, name).next().is_some()).count();
        let request = Request::Swap { attempt, voters };
        self.send(Message::Request { id, request, work: Work::Swap(next), reply });
        Ok(())
    }

    /// Lists a swap in the job's status, and words its outcome.
    fn conclude_swap(&self, mut status: SwapStatus, outcome: Result) -> Result {
        status.time = self.environment.clock.epoch_micros() / 1000;
        status.refused = outcome.as_ref().err().map(Error::to_string);
        let SwapStatus { module, from, to, .. } = &status;
        let outcome = match outcome {
            Ok(()) => {
                tracing::info!("swapped module `{module}` from {from:.12} to {to:.12}");
                Ok(())
            }
            Err(Error::Cancelled) => Err(Error::SwapInDoubt(module.clone())),
            Err(why) => Err(Error::Refused(format!(
                "module `{module}` was not swapped, and goes on as it was: {why}"
            ))),
        };
        let swaps = &mut self.live().swaps;
        swaps.truncate(LISTED_SWAPS - 1);
        swaps.push_front(status);
        outcome
    }

    /// Puts back the modules that a restored job had swapped in.
    pub(super) fn restore_swaps(&self, modules: &[SwappedModule]) -> Result<(), String> {
        for swapped in modules {
            let (current, name) = (self.live().version.clone(), &swapped.name);
            let Ok(named) = current.module(name) else { continue };
            if named.hash() != swapped.named_hash {
                tracing::warn!(
                    "module `{name}`: its file has changed since a swap replaced it, so the file is used"
                );
                continue;
            }
            let module =
                (self.environment.load_module)(swapped.wasm.to_vec(), named.limits().clone())
                    .map_err(|error| format!("the module swapped in for `{name}` {error}"))?;
            self.live().version = current.apply(&module, swapped.clone()).map_err(|why| {
                format!("the module swapped in for `{name}` no longer fits: {why}")
            })?;
            tracing::info!("module `{name}` is the one that was swapped in, {:.12}", module.hash());
        }
        Ok(())
    }
}

impl PendingSwap {
    /// Takes the outcome, if there is one yet.
    pub fn poll(&self) -> Option<Result> {
        let outcome = self.request.poll()?;
        Some(self.control.conclude_swap(self.status.clone(), outcome))
    }
}
