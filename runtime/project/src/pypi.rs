//! Tools from PyPI: taken from the user's Python if it has them, and otherwise fetched once into a
//! virtual environment in the cache folder.

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

use crate::{Error, tool};

/// `NAME==VERSION`. That version is fetched, and any with the same major and minor number fits.
pub(crate) struct Package(pub &'static str);

impl Package {
    /// Whether `command` prints a version that fits.
    pub fn fits(&self, command: &mut Command) -> bool {
        tool::version(command).is_some_and(|found| tool::parse_version(self.0) == Some(found))
    }

    /// A Python that can import this package.
    pub fn python(&self, cache: Option<&Path>) -> Result<PathBuf, Error> {
        let pythons = pythons();
        if let Some(python) = pythons.iter().find(|python| self.is_in(python)) {
            return Ok(python.clone());
        }
        let tools = tools_dir(cache).map_err(|why| self.unfetched(&why))?;

        let name = self.0.replace("==", "-");
        let lock = tools.join(format!("{name}.lock"));
        let lock = lock_file(&lock).map_err(Error::cannot("lock", &lock))?;
        let venv = tools.join(name);
        let (python, complete) = (venv.join("bin/python3"), venv.join("complete"));
        // An upgrade of the Python that it was made from can break a complete one.
        if !complete.exists() || !self.is_in(&python) {
            self.fetch(pythons.first(), &venv, &lock)?;
            fs::write(&complete, "").map_err(Error::cannot("write", &complete))?;
        }
        Ok(python)
    }

    fn is_in(&self, python: &Path) -> bool {
        let script = "import importlib.metadata as m, sys; print(m.version(sys.argv[1]))";
        self.fits(Command::new(python).args(["-c", script]).args(self.0.split("==").next()))
    }

    fn fetch(&self, python: Option<&PathBuf>, venv: &Path, lock: &File) -> Result<(), Error> {
        let no_python = |problem: &str| {
            let python = tool::system_package("python3 python3-venv", "python");
            let problem = format!("this project needs {}, and {problem}", self.0);
            Error::missing(problem, python)
        };
        let python = python.ok_or_else(|| no_python("`python3` to fetch it is not on the PATH"))?;
        tracing::info!("fetching {} into {}", self.0, venv.display());
        if venv.exists() {
            fs::remove_dir_all(venv).map_err(Error::cannot("remove", venv))?;
        }
        // The children hold the lock too, as their input, in case they outlive this process.
        let held = || lock.try_clone().map_err(Error::cannot("lock", venv));
        tool::run(Command::new(python).args(["-m", "venv"]).arg(venv).stdin(held()?))
            .map_err(|_| no_python("Python's `venv` module to fetch it does not work"))?;
        let mut pip = Command::new(venv.join("bin/python3"));
        pip.args(["-m", "pip", "install", "--quiet", "--no-input", "--disable-pip-version-check"]);
        // A `user = true` in pip's settings would make it refuse a virtual environment.
        pip.args(["--no-user", "--only-binary=:all:", self.0]);
        tool::run(pip.stdin(held()?)).map_err(|_| self.unfetched("pip failed"))
    }

    fn unfetched(&self, why: &str) -> Error {
        Error::missing(
            format!("this project needs {}, which cannot be fetched: {why}", self.0),
            format!("python3 -m pip install {}", self.0),
        )
    }
}

/// The Python of the virtual environment that Wasmill's wheel is in, even if that is not activated,
/// and then the one on the `PATH`.
fn pythons() -> Vec<PathBuf> {
    let beside = env::current_exe().and_then(fs::canonicalize).ok();
    let beside = beside.map(|program| program.with_file_name("python3"));
    beside
        .filter(|python| tool::is_program(python))
        .into_iter()
        .chain(tool::find("python3"))
        .collect()
}

/// The folder that fetched tools are kept in, or why there is none.
pub(crate) fn tools_dir(cache: Option<&Path>) -> Result<PathBuf, String> {
    let cache = cache.ok_or("neither WASMILL_HOME nor HOME is set")?;
    private_dir(&cache.join("tools")).map_err(|error| format!("{}: {error}", cache.display()))
}

/// What is in the folder gets run, so nobody else may write to it or to the cache folder above it.
fn private_dir(dir: &Path) -> io::Result<PathBuf> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
    for dir in dir.ancestors().take(2) {
        let meta = dir.metadata()?;
        if meta.uid() != rustix::process::geteuid().as_raw() || meta.mode() & 0o022 != 0 {
            return Err(io::Error::other("other users can write to it"));
        }
    }
    // A virtual environment remembers the path that it was made at.
    dir.canonicalize()
}

fn lock_file(path: &Path) -> io::Result<File> {
    let file = File::options().read(true).append(true).create(true).open(path)?;
    file.lock()?;
    Ok(file)
}
