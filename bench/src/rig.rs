//! Runs processes, measures them, and prints rows.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::Once;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

/// Each figure is the median of this many runs, taken in turn with its peer's.
pub const RUNS: usize = 5;
/// Divides the longest groups' inputs, for work on the benchmarks themselves.
const SHRINK: &str = "WASMILL_BENCH_SHRINK";

/// A scratch folder, with the built binary and modules at hand.
pub struct Rig {
    dir: tempfile::TempDir,
    target: PathBuf,
    pub shrink: usize,
}

/// What one process used, start-up included.
#[derive(Clone, Copy)]
pub struct Usage {
    pub wall: f64,
    pub cpu: f64,
    pub peak_bytes: f64,
}

/// The runs of one command.
pub struct Runs(pub Vec<Usage>);

impl Runs {
    pub fn of(&self, figure: impl Fn(&Usage) -> f64) -> Figure {
        Figure::new(self.0.iter().map(figure).collect())
    }

    pub fn peak_mib(&self) -> Figure {
        self.of(|usage| usage.peak_bytes / f64::from(1 << 20))
    }
}

/// A median, with the least and the greatest value.
#[derive(Clone, Copy)]
pub struct Figure {
    pub median: f64,
    pub range: (f64, f64),
}

impl Figure {
    pub fn new(mut values: Vec<f64>) -> Self {
        values.sort_by(f64::total_cmp);
        Figure { median: values[values.len() / 2], range: (values[0], values[values.len() - 1]) }
    }

    /// How many decimals it is shown with.
    pub fn places(self) -> usize {
        usize::from(self.median < 20.0) + usize::from(self.median < 1.0)
    }

    pub fn show(self, unit: &str) -> String {
        let places = self.places();
        format!(
            "{:.places$} {unit} ({:.places$} to {:.places$})",
            self.median, self.range.0, self.range.1
        )
    }
}

/// What a ratio should be.
#[derive(Clone, Copy)]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
    None,
}

pub fn row(what: &str, measured: impl Display, beside: impl Display, ratio: f64, target: Target) {
    let verdict = |met: bool| if met { "met" } else { "MISSED" };
    let target = match target {
        Target::AtMost(most) => format!("at most {most}: {}", verdict(ratio <= most)),
        Target::AtLeast(least) => format!("at least {least}: {}", verdict(ratio >= least)),
        Target::None => String::new(),
    };
    println!("| {what} | {measured} | {beside} | {ratio:.2} | {target} |");
}

/// A row for two figures of one unit.
pub fn compare(
    what: &str,
    measured: Figure,
    peer: &str,
    beside: Figure,
    unit: &str,
    target: Target,
) {
    let ratio = measured.median / beside.median;
    row(what, measured.show(unit), format!("{peer}: {}", beside.show(unit)), ratio, target);
}

/// Says why some rows are left out, which is a failure in CI.
pub fn skip(rows: &str, why: &str) -> Result<()> {
    ensure!(!std::env::var("CI").is_ok_and(|ci| ci == "true"), "{why}");
    eprintln!("skipped {rows}: {why}");
    Ok(())
}

impl Rig {
    pub fn new() -> Result<Self> {
        let target =
            std::env::current_exe()?.ancestors().nth(2).map(PathBuf::from).unwrap_or_default();
        let shrink = std::env::var(SHRINK).map_or(Ok(NonZeroUsize::MIN), |text| text.parse());
        let shrink =
            shrink.with_context(|| format!("{SHRINK} must be a whole number from 1"))?.get();
        // Beside the build, since a temporary folder may be in memory, where syncing is free.
        Ok(Rig { dir: tempfile::tempdir_in(&target)?, target, shrink })
    }

    /// `count`, unless the environment asks for less, which the table then says.
    pub fn shrunk(&self, count: usize) -> usize {
        static SAID: Once = Once::new();
        if self.shrink > 1 {
            let what = format!("{SHRINK}={}: inputs are that many times smaller", self.shrink);
            SAID.call_once(|| println!("| {what}, so these figures are no results | | | | |"));
        }
        count / self.shrink
    }

    /// A path in the build folder, for what outlasts the run.
    pub fn built(&self, name: &str) -> PathBuf {
        self.target.join(name)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn module(&self, name: &str) -> PathBuf {
        self.target.join(format!("wasm/rust/{name}.wasm"))
    }

    /// Writes a file of `count` lines, unless it is there.
    pub fn lines(
        &self,
        name: &str,
        count: usize,
        mut line: impl FnMut(usize) -> String,
    ) -> Result<()> {
        if !self.path(name).exists() {
            let mut file = BufWriter::new(File::create(self.path(name))?);
            (0..count).try_for_each(|index| writeln!(file, "{}", line(index)))?;
            file.into_inner()?.sync_all()?;
        }
        Ok(())
    }

    pub fn read(&self, name: &str) -> Result<String> {
        Ok(fs::read_to_string(self.path(name))?)
    }

    pub fn wasmill(&self, args: &[&str]) -> Command {
        let mut command = Command::new(self.target.join("release/wasmill"));
        command.args(args).current_dir(self.dir.path()).env("WASMILL_HOME", self.path("home"));
        command.env("WASM", self.target.join("wasm/rust"));
        command
    }

    /// Writes NAME.toml and checks it, which also compiles its modules into the cache.
    pub fn job(&self, name: &str, toml: &str) -> Result<Command> {
        let file = format!("{name}.toml");
        fs::write(self.path(&file), toml)?;
        let checked = self.wasmill(&["check", &file]).output()?;
        ensure!(checked.status.success(), "{}", String::from_utf8_lossy(&checked.stderr));
        Ok(self.wasmill(&["run", &file, "--fresh"]))
    }

    /// Runs the commands in turn, several times. The output of the nth goes to the file `out{n}`.
    pub fn race<const N: usize>(&self, mut commands: [Command; N]) -> Result<[Runs; N]> {
        let mut runs = [(); N].map(|()| Runs(Vec::new()));
        for _ in 0..RUNS {
            for (index, command) in commands.iter_mut().enumerate() {
                runs[index].0.push(self.run(command, &format!("out{index}"))?);
            }
        }
        Ok(runs)
    }

    /// Runs the command once, with its output going to the file `output`.
    pub fn run(&self, command: &mut Command, output: &str) -> Result<Usage> {
        command.stdout(File::create(self.path(output))?);
        let start = Instant::now();
        reap(command.spawn()?, start).with_context(|| format!("{command:?}"))
    }
}

fn reap(child: Child, start: Instant) -> Result<Usage> {
    let mut status = 0;
    // SAFETY: `rusage` is plain numbers, and `wait4` writes only to the two places that it is given.
    let (pid, usage) = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::wait4(child.id() as i32, &mut status, 0, &mut usage), usage)
    };
    ensure!(pid > 0 && status == 0, "a measured process failed with status {status}");
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    let rss_unit = if cfg!(target_os = "macos") { 1.0 } else { 1024.0 };
    Ok(Usage {
        wall: start.elapsed().as_secs_f64(),
        cpu: seconds(usage.ru_utime) + seconds(usage.ru_stime),
        peak_bytes: usage.ru_maxrss as f64 * rss_unit,
    })
}
