//! The command line. `docs/commands.md` describes it.

mod inspect;
mod log;
mod run;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand, ValueEnum};
use wasmill_engine::graph::{Layer, PlanFormat};
use wasmill_sandbox::Loader;

use crate::{Error, ErrorKind, Job, Start, jobfile};

/// Runs stream jobs whose functions are sandboxed WebAssembly.
#[derive(Parser)]
#[command(name = "wasmill", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Runs a job. With checkpoints on, it resumes from the latest one.
    Run {
        #[command(flatten)]
        job: JobArgs,
        /// Takes the state from this checkpoint, or the latest in this folder.
        #[arg(long, value_name = "DIR", conflicts_with = "fresh")]
        restore: Option<PathBuf>,
        /// Starts from nothing, and removes the job's earlier checkpoints.
        #[arg(long)]
        fresh: bool,
    },
    /// Checks a job without running it.
    Check(JobArgs),
    /// Shows the graphs that a job is translated into.
    Plan {
        #[command(flatten)]
        job: JobArgs,
        /// Shows this layer alone.
        #[arg(long, value_enum)]
        layer: Option<LayerArg>,
        /// How to show it.
        #[arg(long, value_enum, default_value = "text")]
        format: FormatArg,
    },
    /// Shows a module's functions, types, imports and hash.
    Inspect {
        /// A .wasm file.
        module: PathBuf,
    },
    /// The child process that a module is compiled in.
    #[command(hide = true)]
    CompileModule,
}

#[derive(Args)]
struct JobArgs {
    /// The job file.
    file: PathBuf,
    /// Replaces the job's top-level parallelism.
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    parallelism: Option<u16>,
}

#[derive(Clone, Copy, ValueEnum)]
enum LayerArg {
    Transformations,
    Stream,
    Job,
    Execution,
}

#[derive(Clone, Copy, ValueEnum)]
enum FormatArg {
    Text,
    Json,
    Dot,
}

impl JobArgs {
    fn load(&self) -> Result<Job, Error> {
        jobfile::load(&self.file, self.parallelism.map(usize::from), &loader())
    }
}

/// Compiles in a child process, which can be killed and whose memory is given back.
fn loader() -> Loader {
    let Ok(program) = std::env::current_exe() else { return crate::module::loader() };
    crate::module::loader().with_compiler(move || {
        let mut command = std::process::Command::new(&program);
        command.arg("compile-module");
        command
    })
}

/// Runs the command in this process's arguments.
pub fn main() -> ExitCode {
    let command = Cli::parse().command;
    log::init();
    let Err(error) = execute(command) else { return ExitCode::SUCCESS };
    let _ = writeln!(io::stderr(), "error: {error:#}");
    let is_invalid =
        error.downcast_ref::<Error>().is_some_and(|error| error.kind() == ErrorKind::Invalid);
    ExitCode::from(if is_invalid { 2 } else { 1 })
}

fn execute(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Run { job, restore, fresh } => {
            let start =
                restore.map_or(if fresh { Start::Fresh } else { Start::Resume }, Start::Restore);
            run::run(job.load()?, start)
        }
        Command::Check(args) => {
            let graphs = args.load()?.graphs;
            if graphs.pipeline.checkpoints.is_some() {
                graphs.replay_warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
            }
            let (steps, tasks) =
                (graphs.pipeline.transformations.len(), graphs.execution.subtasks.len());
            let plural = if tasks == 1 { "" } else { "s" };
            print(&format!("{}: ok, {steps} steps in {tasks} task{plural}\n", args.file.display()))
        }
        Command::Plan { job, layer, format } => {
            let layers =
                layer.map_or(&Layer::ALL[..], |layer| &Layer::ALL[layer as usize..=layer as usize]);
            let format = [PlanFormat::Text, PlanFormat::Json, PlanFormat::Dot][format as usize];
            print(&job.load()?.graphs.plan(layers, format))
        }
        Command::Inspect { module } => print(&inspect::describe(&loader(), &module)?),
        Command::CompileModule => {
            anyhow::ensure!(wasmill_sandbox::serve_compile()?, "the module did not compile");
            Ok(())
        }
    }
}

fn print(text: &str) -> anyhow::Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(anyhow::Error::new(error).context("cannot write to standard output"))
        }
        _ => Ok(()),
    }
}
