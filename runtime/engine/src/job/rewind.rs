//! Takes a job back to the restore point of a module's last swap.

use std::sync::Arc;

use super::control::{PendingRequest, Work};
use super::{Control, Version};
use crate::checkpoint::store::{self, RestorePoint};
use crate::checkpoint::{Checkpoint, restore};
use crate::connector::{Connector, Connectors};
use crate::coordinator::Request;
use crate::graph::{Graphs, NodeKind};
use crate::plan::Operation;
use crate::status::SwapStatus;
use crate::{Error, Result};

/// A rewind that has passed the checks which need no pause.
#[derive(Clone)]
pub struct Rewind {
    pub(super) base: Arc<Graphs>,
    pub(super) point: Checkpoint,
    pub(super) version: Version,
}

impl Rewind {
    /// Output must not be taken back unless its input can be read again.
    pub(super) fn check_sources(&self, halted: &Checkpoint, connectors: &Connectors) -> Result {
        for node in &self.base.stream.nodes {
            if let (NodeKind::Source(_), Some(Connector::Source(source))) =
                (&node.kind, connectors.get(&node.step))
            {
                let [from, to] = [&self.point, halted].map(|checkpoint| {
                    let saved = checkpoint.steps.iter().filter(|saved| saved.id == node.id);
                    Vec::from_iter(saved.flat_map(|it| &it.chunks).map(|chunk| &*chunk.bytes))
                });
                source.check_replay(&node.name, &from, &to)?;
            }
        }
        Ok(())
    }
}

impl Graphs {
    /// The sources and sinks that rule a rewind out, each with why.
    pub(super) fn rewind_obstacles(&self) -> Vec<String> {
        let obstacle = |step: &crate::plan::Transformation| match &step.operation {
            Operation::Source(it) if !it.replayable || it.serves => {
                Some(format!("the source `{}` ({}) cannot replay its input", step.id, it.kind))
            }
            Operation::Sink(it) if !it.rewinds => {
                Some(format!("the sink `{}` ({}) cannot take its output back", step.id, it.kind))
            }
            _ => None,
        };
        self.plan.steps.iter().filter_map(obstacle).collect()
    }
}

impl Control {
    /// Puts back the module `name` from before its last swap, with the state, the read positions and
    /// the output of that moment. `named_hash` is as in a [`Replacement`](super::Replacement).
    pub fn rewind(&self, name: &str, named_hash: Option<String>) -> Result {
        let _one_at_a_time = self.swap_lock.lock();
        let from = self.live().version.module(name)?.hash().to_owned();
        let outcome = self.begin_rewind(name, named_hash).and_then(PendingRequest::wait);
        outcome
            .map_err(|error| error.left_unchanged(format!("module `{name}` was not rewound")))?;
        let to = self.live().version.module(name)?.hash().to_owned();
        tracing::info!("rewound to before module `{name}` was swapped; it is {to:.12} again");
        self.list_swap(SwapStatus { rewound: true, ..SwapStatus::new(name.to_owned(), from, to) });
        Ok(())
    }

    /// The same, without waiting. No other change may begin before its outcome.
    pub fn begin_rewind(&self, name: &str, named_hash: Option<String>) -> Result<PendingRequest> {
        let (current, dir) = {
            let live = self.live();
            (live.version.clone(), live.restore_points.clone())
        };
        let obstacles = current.graphs.rewind_obstacles();
        if !obstacles.is_empty() {
            let help = "without `--rewind`, a rollback keeps the state and the output";
            return Err(Error::Refused(format!("{}\nhelp: {help}", obstacles.join(", and "))));
        }
        let is_own = |point: &RestorePoint| point.is_of(name);
        let point = dir.map(|dir| store::restore_point(&self.environment.storage, &dir, is_own));
        let none = "it has no restore point: a swap makes one, and an apply or a rewind past it removes it";
        let point = point.transpose()?.flatten().ok_or_else(|| Error::Refused(none.into()))?;
        let version =
            self.version_at(&current, name, &point, named_hash).map_err(Error::Refused)?;
        restore::assign(&version.graphs, &point).map_err(Error::Refused)?;
        let rewind = Rewind { base: current.graphs, point, version };
        Ok(self.request(Request::Relaunch, Work::Rewind(Box::new(rewind))))
    }

    /// `current` with the module `name` as `point` has it.
    fn version_at(
        &self,
        current: &Version,
        name: &str,
        point: &Checkpoint,
        named_hash: Option<String>,
    ) -> Result<Version, String> {
        let swapped = point.modules.iter().find(|module| module.name == name);
        let swapped = swapped.ok_or("its restore point has no module")?;
        let earlier = self.with_swapped(&current.as_written(), swapped)?;
        current.return_to(name, &earlier, named_hash)
    }
}
