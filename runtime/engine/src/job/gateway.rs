//! One interface to a job's tasks, in this process or in others.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use wasmill_sandbox::Limits;

use crate::fields::NeededMembers;
use crate::graph::Graphs;
use crate::operator::{BuildContext, build};
use crate::state::Backend;
use crate::status::WorkerStatus;
use crate::task::{
    Mail, NodeOutputs, PendingOperator, RequestId, TapSender, TaskCommand, TaskMailbox,
};
use crate::{Error, Result};

/// Reaches some of a job's tasks. Each task gets what is sent in the order that it was sent.
pub trait TaskGateway: Send + Sync {
    /// Passes a command on, without waiting. A task that has ended ignores it.
    fn send(&self, command: TaskCommand);

    /// Opens the operators of `graphs` that use `module`, and returns once their tasks have them.
    fn stage(&self, swap: RequestId, graphs: &Graphs, module: &str) -> Result;

    /// Returns once no later record of `outputs` can miss the tap.
    fn attach(&self, outputs: &NodeOutputs, tap: &TapSender);

    /// Brings the job's metrics up to date, as far as that can be done within `timeout`.
    fn collect_metrics(&self, _timeout: Duration) {}

    /// The worker processes behind it.
    fn workers(&self, _graphs: &Graphs) -> Vec<WorkerStatus> {
        Vec::new()
    }
}

/// The gateway to tasks of this process.
#[derive(Clone, Default)]
pub struct TaskExecutor {
    /// By its index, each task's mailbox and whether it has a source or a lookup.
    pub(super) tasks: BTreeMap<usize, (Arc<TaskMailbox<Mail>>, bool)>,
    /// For the operators that a swap makes.
    backend: Backend,
    /// Those of the sources, which a tap may widen.
    needed: Vec<Arc<NeededMembers>>,
}

impl TaskExecutor {
    pub(super) fn new(backend: Backend, needed: Vec<Arc<NeededMembers>>) -> Self {
        TaskExecutor { tasks: BTreeMap::new(), backend, needed }
    }

    /// The gateway to those of its tasks whose index is `wanted`.
    pub fn subset(&self, wanted: impl Fn(usize) -> bool) -> Self {
        let mut subset = self.clone();
        subset.tasks.retain(|task, _| wanted(*task));
        subset
    }
}

impl TaskGateway for TaskExecutor {
    fn send(&self, command: TaskCommand) {
        for (mailbox, controls_input) in self.tasks.values() {
            if command == TaskCommand::Cancel {
                mailbox.put_first(Mail::Command(command));
            } else if *controls_input || !command.is_for_sources() {
                mailbox.put(Mail::Command(command));
            }
        }
    }

    fn stage(&self, swap: RequestId, graphs: &Graphs, module: &str) -> Result {
        let stage_all = || {
            for (&task, (mailbox, _)) in &self.tasks {
                let (subtask, mut operators) = (graphs.execution.subtasks[task].index, Vec::new());
                for node in graphs.nodes_calling(task, module) {
                    let operator =
                        build(BuildContext { graphs, node, subtask, backend: &self.backend })?;
                    operators.extend(operator.map(|operator| PendingOperator::new(node, operator)));
                }
                if !operators.is_empty() {
                    mailbox.put(Mail::Stage(swap, operators));
                }
            }
            Ok(())
        };
        Limits::with_thread_stack(stage_all).map_err(Error::io("cannot start a thread"))?
    }

    fn attach(&self, outputs: &NodeOutputs, tap: &TapSender) {
        for &(node, output) in outputs.iter() {
            self.needed.iter().for_each(|needed| needed.tap(node, output));
        }
        for (mailbox, _) in self.tasks.values() {
            mailbox.put(Mail::Tap(outputs.clone(), tap.clone()));
        }
    }
}

impl Graphs {
    /// The nodes of `task` that call a function of `module`.
    pub(super) fn nodes_calling(&self, task: usize, module: &str) -> impl Iterator<Item = usize> {
        let nodes = &self.job.vertices[self.execution.subtasks[task].vertex].nodes;
        let calls = move |node: &usize| {
            self.stream.nodes[*node].kind.function().is_some_and(|it| it.module == module)
        };
        nodes.iter().copied().filter(calls)
    }
}
