//! What follows a worker's death: all tasks go, and new ones begin at the last checkpoint.

use std::sync::mpsc::Receiver;

use super::{Command, Coordinator, Event, Phase, Round, TaskState};
use crate::checkpoint::{restore, store};
use crate::exchange::Barrier;
use crate::task::{Mail, Report};
use crate::{Error, Result};

impl Coordinator {
    pub(super) fn on_lost(&mut self, inbox: &Receiver<Event>) {
        // The news may be of an earlier crew.
        let crew = self.launcher.crew.clone();
        let Some((why, crew)) = crew.and_then(|crew| Some((crew.loss()?, crew))) else { return };
        crew.dismiss();
        for (_, state) in self.tasks.iter_mut().filter(|(task, _)| !task.is_local()) {
            *state = TaskState::Exited;
        }
        let mut commands = Vec::new();
        let outcome = match self.phase {
            // The sinks have all their records by then.
            Phase::Closing(_) => Ok(()),
            Phase::Settling(_) => Err(Error::Cancelled),
            Phase::Running => {
                self.give_up(|_| true, &why);
                self.round = None;
                self.launcher
                    .forgive(&why)
                    .and_then(|()| self.end_tasks(inbox, &mut commands))
                    .and_then(|()| self.relaunch())
            }
        };
        if let Err(error) = outcome {
            self.cancel(error);
        }
        commands.into_iter().for_each(|command| self.on_command(command));
    }

    /// Waits until no task is left, so that none writes beside its successor.
    fn end_tasks(&mut self, inbox: &Receiver<Event>, commands: &mut Vec<Command>) -> Result {
        // Behind their other mail, since they must hear of the checkpoint that the job goes back to.
        self.send(|_| true, || Mail::Cancel);
        let mut outcome = Ok(());
        loop {
            let is_done = self.all(|_, state| state == TaskState::Exited);
            match if is_done { inbox.try_recv().ok() } else { inbox.recv().ok() } {
                None => return outcome,
                Some(Event::Command(command)) => commands.push(command),
                Some(Event::Report(task, Report::Exited(result))) => {
                    self.tasks[task].1 = TaskState::Exited;
                    if !matches!(result, Err(Error::Cancelled)) {
                        outcome = outcome.and(result);
                    }
                }
                Some(Event::Report(_, Report::Failed(error))) => outcome = outcome.and(Err(error)),
                Some(_) => {}
            }
        }
    }

    fn relaunch(&mut self) -> Result {
        let (graphs, file) = (self.control.graphs(), self.checkpointing.as_ref());
        let file = file.and_then(|checkpointing| checkpointing.last.as_deref());
        let checkpoint = file.map(store::latest).transpose()?.flatten().map(|(found, _)| found);
        let states = match &checkpoint {
            Some(checkpoint) => restore::assign(&graphs, checkpoint).map_err(Error::Refused)?,
            None => vec![None; graphs.stream.nodes.len()],
        };
        let ended = checkpoint.as_ref().is_some_and(|checkpoint| checkpoint.terminal);
        self.last_id += 1;
        let first = Barrier { id: self.last_id, snapshot: !ended, last: false };
        self.control
            .metrics
            .iter()
            .flatten()
            .for_each(|metrics| metrics.mirror(Default::default()));

        let deployment = self.launcher.deploy(&states, first, ended)?;
        // What the old tasks were told, before the new ones can read a record.
        for task in &deployment.handles {
            self.stop.iter().for_each(|&drain| task.put(Mail::Stop { drain }));
            self.taps
                .iter()
                .for_each(|(ports, tap)| task.put(Mail::Tap(ports.clone(), tap.clone())));
        }
        for (crew, (ports, tap)) in self.launcher.crew.iter().cycle().zip(&self.taps) {
            crew.tap(ports, tap.clone());
        }
        let tasks = self.launcher.start(deployment)?;
        self.tasks = tasks.into_iter().map(|task| (task, TaskState::Running)).collect();
        (self.round, self.first_id) = (Some(Round::new(first, None)), first.id);
        graphs.sink_warnings().for_each(|warning| tracing::warn!("{warning}"));
        Ok(())
    }
}
