//! Finds and runs other programs. Nothing here goes through a shell.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf, absolute};
use std::process::{Command, ExitStatus, Stdio};
use std::{env, io};

use crate::Error;

pub(crate) fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|meta| meta.is_file() && meta.permissions().mode() & 0o111 != 0)
}

/// A program on the `PATH`, by a path that holds in any working directory.
pub(crate) fn find(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    let found = env::split_paths(&path).map(|dir| dir.join(name)).find(|path| is_program(path));
    absolute(found?).ok()
}

/// The same, or an error with the command that installs it.
pub(crate) fn require(name: &str, install: &str) -> Result<PathBuf, Error> {
    find(name).ok_or_else(|| {
        Error::missing(format!("this project needs `{name}`, which is not on the PATH"), install)
    })
}

/// The command that installs a system package.
pub(crate) fn system_package(apt: &str, brew: &str) -> String {
    if cfg!(target_os = "macos") {
        format!("brew install {brew}")
    } else {
        format!("sudo apt-get install {apt}")
    }
}

/// What a command prints, if it succeeds.
pub(crate) fn ask(command: &mut Command) -> Option<String> {
    let output = command.stdin(Stdio::null()).output().ok().filter(|it| it.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// The major and minor number of the first version in what a command prints.
pub(crate) fn version(command: &mut Command) -> Option<(u32, u32)> {
    parse_version(&ask(command)?)
}

pub(crate) fn parse_version(text: &str) -> Option<(u32, u32)> {
    let mut numbers = text.split(|c: char| !c.is_ascii_digit()).filter(|part| !part.is_empty());
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}

/// Runs a command with all its output on standard error, where a log belongs.
pub(crate) fn run(command: &mut Command) -> Result<(), Error> {
    tracing::debug!("running {command:?}");
    let status = command.stdout(io::stderr()).status();
    check(command, status)
}

/// Runs a command, and returns its standard output. Its standard error is passed through.
pub(crate) fn read(command: &mut Command) -> Result<String, Error> {
    tracing::debug!("running {command:?}");
    let output = command.stderr(Stdio::inherit()).output();
    let text = output.as_ref().map(|it| String::from_utf8_lossy(&it.stdout).into_owned());
    let text = text.unwrap_or_default();
    check(command, output.map(|it| it.status)).map(|()| text)
}

fn check(command: &Command, status: io::Result<ExitStatus>) -> Result<(), Error> {
    let program = Path::new(command.get_program());
    let status = status.map_err(Error::cannot("run", program))?;
    if status.success() {
        return Ok(());
    }
    let name = program.file_name().unwrap_or_default().display();
    Err(Error::Failed(format!("the build failed: `{name}` ended with {status}")))
}
