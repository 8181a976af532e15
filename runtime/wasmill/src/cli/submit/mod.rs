//! `wasmill submit`.

#[derive(clap::Args)]
pub struct SubmitArgs {
    #[command(flatten)]
    job: super::args::JobArgs,
    /// The address of the JobManager's REST endpoint.
    #[arg(long, value_name = "ADDR")]
    flink: String,
}

pub fn submit(args: SubmitArgs) -> anyhow::Result<()> {
    args.job.load()?;
    anyhow::bail!("cannot submit to {} yet", args.flink)
}
