//! Replaces a module in a running job. All that is slow happens here, on the caller's thread: the
//! tasks pause only to migrate state and to vote.

use std::sync::Arc;
use std::time::Duration;

use wasmill_sandbox::Limits;

use super::control::{LISTED_CHANGES, PendingRequest, Work};
use super::{Control, Replacement, Version};
use crate::checkpoint::SwappedModule;
use crate::coordinator::Request;
use crate::graph::Graphs;
use crate::status::SwapStatus;
use crate::task::{TaskCommand, Verdict};
use crate::{Error, Result};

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

/// A swap whose operators the tasks have.
pub struct StagedSwap {
    /// The job that it was worked out from.
    pub base: Arc<Graphs>,
    pub module: String,
    pub version: Version,
    pub is_rollback: bool,
}

/// A swap that the job is working on.
pub struct PendingSwap {
    control: Control,
    status: SwapStatus,
    restore_point: Option<PendingRequest>,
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
        let pending = self.begin_swap(name, change)?;
        pending.conclude(pending.request.recv())
    }

    /// The same, without waiting for the barrier. No other swap may begin before its outcome.
    pub fn begin_swap(&self, name: &str, change: Change) -> Result<PendingSwap> {
        let current = self.live().version.clone();
        let from = current.module(name)?.hash().to_owned();
        let is_rollback = matches!(change, Change::Rollback { .. });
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
        let next = next.and_then(|next| current.check_fit(&next).map(|()| next));
        let staged = next.map_err(Error::Refused).and_then(|version| {
            let (base, module) = (current.graphs.clone(), name.to_owned());
            self.stage(&current, StagedSwap { base, module, version, is_rollback })
        });
        let (restore_point, request) =
            staged.unwrap_or_else(|error| (None, PendingRequest::failed(error)));
        let status = SwapStatus::new(name.to_owned(), from, to);
        Ok(PendingSwap { control: self.clone(), status, restore_point, request })
    }

    /// Gives the tasks their new operators, and asks the coordinator for a restore point and the barrier.
    fn stage(
        &self,
        current: &Version,
        swap: StagedSwap,
    ) -> Result<(Option<PendingRequest>, PendingRequest)> {
        let (id, graphs, name) = (self.next_request(), &*swap.version.graphs, &swap.module);
        let (attempt, gateways) = {
            let live = self.live();
            (live.attempt, live.gateways.clone())
        };
        if let Err(error) = gateways.iter().try_for_each(|it| it.stage(id, graphs, name)) {
            gateways
                .iter()
                .for_each(|gateway| gateway.send(TaskCommand::Verdict(id, Verdict::Refused)));
            return Err(error);
        }
        let tasks = 0..graphs.execution.subtasks.len();
        let voters =
            tasks.filter(|task| graphs.nodes_calling(*task, name).next().is_some()).count();
        let is_on_probation = !swap.is_rollback && current.can_fall_back_from(&swap.version);
        let probation = if is_on_probation { graphs.plan.probation } else { Duration::ZERO };
        let restore_point =
            (!swap.is_rollback && graphs.rewind_obstacles().is_empty()).then(|| {
                self.request(Request::Savepoint, Work::RestorePoint(current.as_swapped(name)))
            });
        let request = Request::Swap { attempt, voters, probation };
        Ok((restore_point, self.request_as(id, request, Work::Swap(Box::new(swap)))))
    }

    pub(super) fn list_swap(&self, status: SwapStatus) {
        let time = self.environment.clock.epoch_micros() / 1000;
        let swaps = &mut self.live().swaps;
        swaps.truncate(LISTED_CHANGES - 1);
        swaps.push_front(SwapStatus { time, ..status });
    }

    /// `version` with a module that a checkpoint holds.
    pub(super) fn with_swapped(
        &self,
        version: &Version,
        swapped: &SwappedModule,
    ) -> Result<Version, String> {
        let name = &swapped.name;
        let limits = version.module(name).map_err(|error| error.to_string())?.limits().clone();
        let module = (self.environment.load_module)(swapped.wasm.to_vec(), limits)
            .map_err(|error| format!("the module swapped in for `{name}` {error}"))?;
        let next = version.apply(&module, swapped.clone());
        next.map_err(|why| format!("the module swapped in for `{name}` no longer fits: {why}"))
    }
}

impl PendingSwap {
    /// Takes the outcome, if there is one yet.
    pub fn poll(&self) -> Option<Result> {
        self.request.poll().map(|outcome| self.conclude(outcome))
    }

    /// Lists the swap in the job's status, and words its outcome.
    fn conclude(&self, outcome: Result) -> Result {
        let SwapStatus { module, from, to, .. } = &self.status;
        let refused = outcome.as_ref().err().map(Error::to_string);
        self.control.list_swap(SwapStatus { refused, ..self.status.clone() });
        outcome
            .map_err(|error| error.left_unchanged(format!("module `{module}` was not swapped")))?;
        tracing::info!("swapped module `{module}` from {from:.12} to {to:.12}");
        if let Some(Err(error)) = self.restore_point.as_ref().and_then(PendingRequest::poll) {
            tracing::warn!("that swap has no restore point, and cannot be rewound: {error}");
        }
        Ok(())
    }
}
