//! The commands and their flags.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum};

/// Runs stream jobs whose functions are sandboxed WebAssembly.
#[derive(Parser)]
#[command(name = "wasmill", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Writes a word count project, with its SDK, a job and test cases.
    New(super::project::NewArgs),
    /// Builds a project's module with its language's toolchain.
    Build(super::project::BuildArgs),
    /// Runs a job. With checkpoints on, it resumes from the latest one.
    Run(RunArgs),
    /// Checks a job without running it, and says whether its checkpoint would restore.
    Check(ResumeArgs),
    /// Shows the graphs that a job is translated into.
    Plan {
        #[command(flatten)]
        job: JobArgs,
        /// Shows this layer alone.
        #[arg(long, value_enum)]
        layer: Option<LayerArg>,
        /// How to show it.
        #[arg(long, value_enum, default_value = "text")]
        format: PlanArg,
    },
    /// Shows a module's functions, types, imports and hash, or what a checkpoint holds.
    Inspect(InspectArgs),
    /// Runs one function over the lines of standard input.
    Call(CallArgs),
    /// Runs the cases in `*.test.toml` files.
    Test(TestArgs),
    /// Runs a record that failed in a job again.
    Replay(ReplayArgs),
    /// Lists the running jobs.
    Ps,
    /// Shows a running job's steps, rates, watermarks and modules.
    Status {
        /// The job's name.
        job: String,
        /// Prints everything, as JSON.
        #[arg(long)]
        json: bool,
    },
    /// Replaces a module in a running job, and keeps the job's state.
    Swap(SwapArgs),
    /// Runs a new version of a module beside the running one, and shows where they differ.
    Shadow(ShadowArgs),
    /// Undoes the last swap of a module.
    Rollback {
        /// The job's name.
        job: String,
        /// The module's name in the job.
        module: String,
        /// Also returns state, sources and output to the moment of the swap, and processes the input again.
        #[arg(long)]
        rewind: bool,
    },
    /// Changes a running job to a job file: its steps, modules, settings and parallelism.
    Apply(ApplyArgs),
    /// Prints a step's live output, without slowing the job.
    Tap {
        /// The job's name.
        job: String,
        /// A step's id, or STEP.errors, STEP.late or STEP.NAME.
        step: String,
        /// Passes the records through a module's flat_map function.
        #[arg(long, num_args = 2, value_names = ["FILE", "FUNCTION"], action = clap::ArgAction::Set)]
        through: Vec<String>,
        /// Sets a key of that function's config. A value that is not JSON is a string.
        #[arg(long, value_name = "KEY=VALUE", value_parser = setting, requires = "through")]
        config: Vec<(String, serde_json::Value)>,
        /// Prints JSON Lines, with times and windows.
        #[arg(long)]
        json: bool,
    },
    /// Takes a checkpoint to keep, for `run --restore`.
    Savepoint {
        /// The job's name.
        job: String,
        /// The folder to put it in.
        dir: PathBuf,
    },
    /// Ends a job with a last checkpoint, and waits for it.
    Stop {
        /// The job's name.
        job: String,
        /// Ends it as at the end of input: every open window fires.
        #[arg(long)]
        drain: bool,
    },
    /// Runs a job file on an Apache Flink cluster.
    Submit(super::submit::SubmitArgs),
    /// The child process that a module is compiled in.
    #[command(hide = true)]
    CompileModule {
        #[arg(long)]
        background: bool,
    },
    /// A worker process of `run --workers`.
    #[command(hide = true)]
    Worker,
}

#[derive(Args)]
pub struct JobArgs {
    /// The job file.
    pub file: PathBuf,
    /// Replaces the job's top-level parallelism.
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    pub parallelism: Option<u16>,
}

#[derive(Args)]
pub struct SwapArgs {
    /// The job's name.
    pub job: String,
    /// The module's name in the job.
    pub module: String,
    /// The new .wasm file.
    pub path: PathBuf,
    /// Sets a key of a step's config. A value that is not JSON is a string.
    #[arg(long, value_name = "STEP.KEY=VALUE", value_parser = config)]
    pub config: Vec<(String, String, serde_json::Value)>,
    /// Replaces or adds a named file.
    #[arg(long, value_name = "NAME=PATH", value_parser = named_file)]
    pub file: Vec<(String, PathBuf)>,
}

#[derive(Args)]
pub struct ShadowArgs {
    #[command(flatten)]
    pub swap: SwapArgs,
    /// How long to compare them.
    #[arg(long = "for", value_name = "TIME", default_value = "30s", value_parser = duration)]
    pub duration: Duration,
    /// Writes the differences to this test file, as cases that the running version passes.
    #[arg(long, value_name = "FILE")]
    pub save: Option<PathBuf>,
}

#[derive(Args)]
pub struct ApplyArgs {
    /// The running job's name.
    pub job: String,
    #[command(flatten)]
    pub file: JobArgs,
    /// Goes on without the state of the step with this id.
    #[arg(long, value_name = "ID")]
    pub drop_state: Vec<String>,
    /// Only checks the file, and prints what would change.
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Args)]
pub struct ResumeArgs {
    #[command(flatten)]
    pub job: JobArgs,
    /// Takes the state from this checkpoint, or the latest in this folder.
    #[arg(long, value_name = "DIR")]
    pub restore: Option<PathBuf>,
    /// Resumes without the state of the step with this id.
    #[arg(long, value_name = "ID")]
    pub drop_state: Vec<String>,
}

#[derive(Args)]
pub struct RunArgs {
    #[command(flatten)]
    pub resume: ResumeArgs,
    /// Starts from nothing, and removes the job's earlier checkpoints.
    #[arg(long, conflicts_with_all = ["restore", "drop_state"])]
    pub fresh: bool,
    /// Reads what followed files and topics hold now, takes a checkpoint and exits. State and open
    /// windows wait for the next run.
    #[arg(long, conflicts_with = "watch")]
    pub until_caught_up: bool,
    /// Swaps a module whenever its file has been rebuilt, and applies the job file when it is edited.
    #[arg(long)]
    pub watch: bool,
    /// Serves a live page, status and metrics on PORT or HOST:PORT. The host is loopback by default.
    /// Beyond it, records are shown only with the token in WASMILL_HTTP_TOKEN.
    #[arg(long, value_name = "ADDR")]
    pub http: Option<String>,
    /// Runs the steps between sources and sinks in N worker processes.
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=64))]
    pub workers: Option<u16>,
}

/// What a function is opened with, outside a job.
#[derive(Args)]
pub struct OpenArgs {
    /// Sets a key of the config. A value that is not JSON is a string.
    #[arg(long, value_name = "KEY=VALUE", value_parser = setting)]
    pub config: Vec<(String, serde_json::Value)>,
    /// Gives the module a named file.
    #[arg(long, value_name = "NAME=PATH", value_parser = named_file)]
    pub file: Vec<(String, PathBuf)>,
}

#[derive(Args)]
pub struct InspectArgs {
    /// A .wasm file, a checkpoint, or a folder of checkpoints.
    pub path: PathBuf,
    /// Also tests a module's functions against the ABI.
    #[arg(long)]
    pub verify: bool,
    /// Prints the state that a checkpoint has for this key.
    #[arg(long, allow_hyphen_values = true, conflicts_with = "verify")]
    pub key: Option<String>,
    /// Looks only at this step of a checkpoint.
    #[arg(long, value_name = "ID", conflicts_with = "verify")]
    pub step: Option<String>,
    #[command(flatten)]
    pub open: OpenArgs,
}

#[derive(Args)]
pub struct CallArgs {
    /// A .wasm file.
    pub module: PathBuf,
    /// The function. One with state reads lines of KEY<TAB>VALUE.
    pub function: String,
    #[command(flatten)]
    pub open: OpenArgs,
    /// Writes a profile of the guest, for the Firefox Profiler.
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "profile.json")]
    pub profile: Option<PathBuf>,
}

#[derive(Args)]
pub struct TestArgs {
    /// Test files, or folders to search. By default, this folder.
    pub paths: Vec<PathBuf>,
    /// Runs only the cases whose name contains this.
    #[arg(long, value_name = "TEXT")]
    pub filter: Option<String>,
    /// Tests another file as the module NAME.
    #[arg(long, value_name = "NAME=PATH", value_parser = named_file)]
    pub module: Vec<(String, PathBuf)>,
    /// Writes each `expect_file` that differs from the output.
    #[arg(long)]
    pub update: bool,
    /// Also writes the results as JUnit XML.
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
}

#[derive(Args)]
pub struct ReplayArgs {
    /// The replay file that the record's error names.
    pub file: PathBuf,
    /// Runs this .wasm file in place of the recorded module.
    #[arg(long, value_name = "FILE")]
    pub module: Option<PathBuf>,
    /// Writes the record and its state as a case, in this new test file.
    #[arg(long, value_name = "FILE")]
    pub to_test: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum LayerArg {
    Transformations,
    Stream,
    Job,
    Execution,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum PlanArg {
    Text,
    Json,
    Dot,
}

fn setting(text: &str) -> Result<(String, serde_json::Value), &'static str> {
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
    Ok((key.into(), serde_json::from_str(value).unwrap_or_else(|_| value.into())))
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let millis =
        crate::jobfile::parse_millis(text).ok_or("expected a time such as `30s` or `5m`")?;
    Ok(Duration::from_millis(millis as u64))
}

fn config(text: &str) -> Result<(String, String, serde_json::Value), &'static str> {
    let parts = setting(text).ok().and_then(|(name, value)| {
        name.split_once('.').map(|(step, key)| (step.into(), key.into(), value))
    });
    parts.ok_or("expected STEP.KEY=VALUE")
}

fn named_file(text: &str) -> Result<(String, PathBuf), String> {
    let (name, path) = text.split_once('=').ok_or("expected NAME=PATH")?;
    Ok((name.into(), std::path::absolute(path).map_err(|error| error.to_string())?))
}
