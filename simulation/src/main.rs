//! A deterministic simulation of the engine.
//!
//! Each seed makes a random job and runs it twice on one thread, with the real coordinator, tasks,
//! exchange, operators and checkpoint store: once undisturbed, and once under faults. The clock,
//! the disk, the scheduler and the connectors are simulated. Both runs must give the same output.

mod account;
mod change;
mod clock;
mod cluster;
mod disk;
mod driver;
mod faults;
mod job;
mod lookup;
mod resources;
mod sink;
mod source;
mod world;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

use account::Account;
use clap::Parser;
use fastrand::Rng;
use faults::Faults;
use job::{Job, Modules};
use wasmill_sandbox::Limits;

/// Runs random jobs under faults, and compares each one's output with an undisturbed run's.
#[derive(Parser)]
struct Args {
    /// The folder with equal-a.wasm and equal-b.wasm.
    modules: PathBuf,
    /// The first run's seed. Each further run has the next.
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// How many runs to make.
    #[arg(long, default_value_t = 1000)]
    runs: u64,
}

fn main() -> ExitCode {
    let args = Args::parse();
    let modules = match Modules::load(&args.modules) {
        Ok(modules) => modules,
        Err(why) => {
            eprintln!("error: {why}");
            return ExitCode::from(2);
        }
    };
    match simulate_all(&args, &modules) {
        Ok(account) => {
            println!("{} runs from seed {}, all exact\n{account}", args.runs, args.seed);
            ExitCode::SUCCESS
        }
        Err((seed, why)) => {
            println!(
                "seed {seed} failed: {why}\nrepeat it with `make simulate SEED={seed} RUNS=1`"
            );
            ExitCode::FAILURE
        }
    }
}

/// Shares the seeds out among the cores. The failure is that of the first seed that has one.
fn simulate_all(args: &Args, modules: &Modules) -> Result<Account, (u64, String)> {
    let (next, end) = (AtomicU64::new(0), AtomicU64::new(args.runs));
    let work = || {
        let mut account = Account::default();
        loop {
            let run = next.fetch_add(1, Relaxed);
            if run >= end.load(Relaxed) {
                return Ok(account);
            }
            let seed = args.seed.wrapping_add(run);
            account.merge(&simulate(seed, modules, args.runs == 1).map_err(|why| {
                end.fetch_min(run, Relaxed);
                (seed, why)
            })?);
        }
    };
    let outcomes: Vec<_> = thread::scope(|scope| {
        let spawn =
            |_| thread::Builder::new().stack_size(Limits::THREAD_STACK).spawn_scoped(scope, work);
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let threads: Vec<_> = (0..cores).map(spawn).collect();
        threads.into_iter().map(|it| it.expect("a thread").join().expect("no panic")).collect()
    });
    let mut total = Account::default();
    outcomes.iter().flatten().for_each(|account| total.merge(account));
    outcomes.into_iter().filter_map(Result::err).min().map_or(Ok(total), Err)
}

fn simulate(seed: u64, modules: &Modules, is_verbose: bool) -> Result<Account, String> {
    let run = || {
        let mut rng = Rng::with_seed(seed);
        let job = Job::random(&mut rng, modules);
        if is_verbose {
            println!("{job}");
        }
        let (expected, _) = driver::run(&job, Faults::NONE, rng.fork(), false)
            .map_err(|why| format!("in the undisturbed run, {why}"))?;
        let (found, account) = driver::run(&job, Faults::random(&mut rng), rng, is_verbose)?;
        job.compare(&expected, &found).map(|()| account)
    };
    // The panic's own message is on standard error.
    catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|_| Err("an assertion failed".into()))
}
