//! `wasmill check`.

use std::sync::Arc;

use wasmill_connectors::s3::S3;
use wasmill_engine::job::Resumption;

use super::args::ResumeArgs;
use super::print;
use crate::{Error, Start};

pub fn check(args: ResumeArgs) -> anyhow::Result<()> {
    let job = args.load(false)?;
    let graphs = &job.checked.graphs;
    if graphs.plan.checkpoints.is_some() {
        graphs.replay_warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
    }
    let (steps, tasks) = (graphs.plan.steps.len(), graphs.execution.subtasks.len());
    let plural = if tasks == 1 { "" } else { "s" };
    let summary =
        format!("{}: ok, {steps} steps in {tasks} task{plural}\n", args.job.file.display());

    let start = args.restore.map_or(Start::Resume, Start::Restore);
    let resumption = match job.checked.try_resume(&start, &job.loader, Arc::new(S3)) {
        Ok(None) => String::new(),
        Ok(Some(Resumption { file, is_running: false })) => {
            format!("it would resume from {}\n", file.display())
        }
        Ok(Some(Resumption { file, is_running: true })) => format!(
            "it would resume from {}; a job is running with that folder, so its files were not checked\n",
            file.display()
        ),
        Err(finished @ wasmill_engine::Error::Finished(_)) => {
            format!("{finished}; `run` needs `--fresh`\n")
        }
        Err(error) => return Err(Error::engine(error).into()),
    };
    print(&(summary + &resumption))
}
