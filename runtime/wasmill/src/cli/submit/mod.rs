//! `wasmill submit`: makes a job file into a plan, and has a Flink cluster run that. The Java package
//! `wasmill.flink.job` is the other half, and `docs/reference/flink.md` describes both.

mod cluster;
mod connectors;
mod jar;
mod kafka;
mod plan;
mod refusals;
mod settings;
mod trouble;

use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use cluster::Cluster;
use plan::FlinkPlan;

use super::args::JobArgs;
use crate::jobfile::{self, Document, Purpose};

/// How long the JobManager may be away while a job is waited for, as when another takes over.
const MAX_AWAY: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub struct SubmitArgs {
    #[command(flatten)]
    job: JobArgs,
    /// The JobManager's REST endpoint, as HOST:PORT or http://HOST:PORT.
    #[arg(long, value_name = "ADDR")]
    flink: String,
    /// Ends once the cluster has the job, and does not wait for it.
    #[arg(long)]
    detach: bool,
    /// Takes the state from this savepoint or checkpoint of Flink's.
    #[arg(long, value_name = "SAVEPOINT")]
    restore: Option<String>,
}

pub fn submit(args: SubmitArgs) -> anyhow::Result<()> {
    let mut cluster = Cluster::at(&args.flink)?;
    let path = &args.job.file;
    let plan = Document::read(path)?.parse(|root| {
        let (mut pipeline, steps) = jobfile::outline(&root, path, Purpose::Flink)?;
        refusals::check_keys(&root, &steps)?;
        let plan = &mut pipeline.plan;
        plan.parallelism = args.job.parallelism.map_or(plan.parallelism, usize::from);
        for step in &mut plan.steps {
            step.combine = Some(false);
        }
        let job = jobfile::complete(pipeline, path, &root, &steps, &super::loader(false))?;
        FlinkPlan::new(
            &job.checked.graphs,
            jobfile::base(path),
            &root,
            &steps,
            args.restore.is_some(),
        )
    })?;
    let savepoint = args.restore.map(|path| connectors::uri("".as_ref(), &path)).transpose();
    let savepoint = savepoint.context("cannot find the savepoint")?;

    let jar = jar::pack(&plan).context("cannot pack the job")?;
    cluster.secrets = plan.secrets;
    let job = cluster.run(jar, plan.slots, savepoint.as_deref())?;
    super::print(&format!("{job}\n"))?;
    if args.detach {
        return Ok(());
    }
    tracing::info!("waiting for the job; Ctrl-C leaves it running");
    wait(&cluster, &job)
}

fn wait(cluster: &Cluster, job: &str) -> anyhow::Result<()> {
    let (mut heard, mut told) = (Instant::now(), None);
    loop {
        match cluster.progress(job) {
            Ok((state, failure)) => {
                heard = Instant::now();
                match (&*state, failure) {
                    ("FINISHED", _) => return Ok(()),
                    ("CANCELED", _) => bail!("the job was cancelled"),
                    ("FAILED", None) => bail!("the job failed, and Flink does not say why"),
                    ("FAILED", Some(failure)) => bail!("the job failed: {}", failure.cause),
                    ("FAILING", _) | (_, None) => {}
                    (_, Some(failure)) if told.replace(failure.time) != Some(failure.time) => {
                        tracing::warn!("Flink restarts the job: {}", failure.cause);
                    }
                    _ => {}
                }
            }
            Err(error) if heard.elapsed() > MAX_AWAY => {
                return Err(error.context("lost sight of the job, which may still be running"));
            }
            Err(_) => {}
        }
        std::thread::sleep(POLL);
    }
}
