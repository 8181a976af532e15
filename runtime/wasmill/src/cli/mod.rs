//! The command line. `docs/reference/commands.md` describes it.

mod allocator;
mod apply;
mod args;
mod call;
mod check;
mod control;
mod http;
mod inspect;
mod inspect_checkpoint;
mod junit;
mod log;
mod progress;
mod project;
mod replay;
mod run;
mod shadow;
mod show;
mod submit;
mod tap;
mod test;
mod watch;
mod worker;

use std::io::{self, Write};
use std::path::{Path, PathBuf, absolute};
use std::process::ExitCode;

use args::{Cli, Command, JobArgs, OpenArgs, ResumeArgs, SwapArgs};
use clap::Parser;
use control::{Request, client};
use wasmill_engine::graph::{Layer, PlanFormat};
use wasmill_sandbox::{Limits, Loader, Module};

use crate::{Error, ErrorKind, Format, Job, jobfile};

impl JobArgs {
    fn load(&self) -> Result<Job, Error> {
        let job = jobfile::load(&self.file, self.parallelism.map(usize::from), &loader(false))?;
        Ok(Job { loader: loader(true), ..job })
    }
}

impl ResumeArgs {
    fn load(&self, is_fresh: bool) -> Result<Job, Error> {
        let mut job = self.job.load()?;
        if !is_fresh && self.restore.is_none() {
            job = job.into_last_applied()?;
        }
        Ok(self.drop_state.iter().fold(job, |job, id| job.drop_state(id)))
    }
}

impl OpenArgs {
    fn load(&self, path: &Path) -> Result<Module, Error> {
        let module = crate::module::load(&loader(false), path, Limits::default());
        let add = |module: Module, (name, path): &(String, PathBuf)| {
            let bytes = crate::module::read_named_file(path, module.limits())?;
            Ok(module.with_file(name, bytes))
        };
        module.and_then(|module| self.file.iter().try_fold(module, add)).map_err(Error::invalid)
    }
}

fn this_program() -> io::Result<PathBuf> {
    // On Linux this name holds even after an upgrade has replaced the file.
    let running = PathBuf::from("/proc/self/exe");
    if running.exists() { Ok(running) } else { std::env::current_exe() }
}

/// Compiles in a child process, which can be killed and whose memory is given back. In the
/// `background` it yields the CPU to a running job.
fn loader(background: bool) -> Loader {
    let Ok(program) = this_program() else { return crate::module::loader() };
    crate::module::loader().with_compiler(move || {
        let mut command = std::process::Command::new(&program);
        command.arg("compile-module").args(background.then_some("--background"));
        command
    })
}

/// Runs the command in this process's arguments.
pub fn main() -> ExitCode {
    allocator::return_large_blocks();
    let command = Cli::parse().command;
    log::init();
    let Err(error) = execute(command) else { return ExitCode::SUCCESS };
    let own = error.downcast_ref::<Error>();
    // Only an error with no context around it can be about a checkpoint.
    let text = match own.filter(|_| error.chain().count() == 1) {
        Some(own) => own.render("`--fresh`"),
        None => format!("{error:#}"),
    };
    let _ = writeln!(io::stderr(), "error: {text}");
    ExitCode::from(if own.is_some_and(|own| own.kind() == ErrorKind::Invalid) { 2 } else { 1 })
}

fn execute(command: Command) -> anyhow::Result<()> {
    match command {
        Command::New(args) => print(&project::new(args)?),
        Command::Build(args) => print(&project::build(args, &loader(false))?),
        Command::Run(args) => run::run(args),
        Command::Check(args) => check::check(args),
        Command::Plan { job, layer, format } => {
            let layers =
                layer.map_or(&Layer::ALL[..], |layer| &Layer::ALL[layer as usize..=layer as usize]);
            let format = [PlanFormat::Text, PlanFormat::Json, PlanFormat::Dot][format as usize];
            print(&job.load()?.checked.graphs.render(layers, format))
        }
        Command::Inspect(args) => inspect::inspect(args),
        Command::Call(args) => call::call(args),
        Command::Test(args) => test::test(args),
        Command::Replay(args) => replay::replay(args),
        Command::Ps => print(&show::jobs(&client::all()?)),
        Command::Status { job, json: false } => print(&show::status(&client::status(&job)?)),
        Command::Status { job, .. } => {
            print(&(serde_json::to_string_pretty(&client::status(&job)?)? + "\n"))
        }
        Command::Shadow(args) => shadow::shadow(args, &loader(false)),
        Command::Swap(SwapArgs { job, module, path, config, file: files }) => {
            let request =
                Request::Swap { module: module.clone(), path: absolute(path)?, config, files };
            replace(&job, &module, &request)
        }
        Command::Rollback { job, module, rewind } => {
            replace(&job, &module, &Request::Rollback { module: module.clone(), rewind })
        }
        Command::Apply(args) => apply::apply(args),
        Command::Tap { job, step, through, config, json } => {
            let through = through.first().zip(through.get(1)).map(|(file, function)| {
                (Path::new(file), &**function, config.into_iter().collect())
            });
            tap::tap(
                &job,
                step,
                through,
                if json { Format::Jsonl } else { Format::Text },
                &loader(true),
            )
        }
        Command::Savepoint { job, dir } => {
            let is_remote = wasmill_engine::storage::is_remote(&dir);
            let place = if is_remote { dir.clone() } else { absolute(&dir)? };
            client::ask(&job, &Request::Savepoint { dir: place })?;
            print(&format!(
                "saved; `wasmill run FILE --restore {}` starts from it\n",
                dir.display()
            ))
        }
        Command::Stop { job, drain } => client::ask(&job, &Request::Stop { drain }).map(drop),
        Command::Submit(args) => submit::submit(args),
        Command::Worker => worker::serve(),
        Command::CompileModule { background } => {
            if background {
                // At the usual priority it still compiles, only less politely.
                let _ = rustix::process::nice(19);
            }
            anyhow::ensure!(wasmill_sandbox::serve_compile()?, "the module did not compile");
            Ok(())
        }
    }
}

fn replace(job: &str, module: &str, request: &Request) -> anyhow::Result<()> {
    client::ask(job, request)?;
    // It has happened, even if the job has ended since.
    let now = client::status(job)
        .ok()
        .and_then(|status| status.modules.into_iter().find(|m| m.name == module));
    print(
        &now.map(|now| format!("module `{module}` is now {:.12}\n", now.hash)).unwrap_or_default(),
    )
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|e| e.kind() == io::ErrorKind::BrokenPipe)
}

fn print(text: &str) -> anyhow::Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(anyhow::Error::new(error).context("cannot write to standard output"))
        }
        _ => Ok(()),
    }
}
