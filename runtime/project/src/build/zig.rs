//! C, C++ and Zig, which share a compiler.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use super::Project;
use crate::pypi::Package;
use crate::{Error, MODULE, tool};

const ZIGLANG: Package = Package("ziglang==0.17.1");

fn zig(project: &Project) -> Result<PathBuf, Error> {
    if let Some(zig) =
        tool::find("zig").filter(|zig| ZIGLANG.fits(Command::new(zig).arg("version")))
    {
        return Ok(zig);
    }
    let mut python = Command::new(ZIGLANG.python(project.cache)?);
    let folder = tool::read(python.args(["-c", "import ziglang; print(ziglang.__path__[0])"]))?;
    Ok(PathBuf::from(folder.trim_end()).join("zig"))
}

pub(super) fn build_zig(project: &Project) -> Result<PathBuf, Error> {
    let mut output = OsString::from("-femit-bin=");
    output.push(&project.scratch);
    tool::run(project.command(zig(project)?).args(["build-exe", "@build.args"]).arg(output))?;
    Ok(project.scratch.clone())
}

pub(super) fn build_c(project: &Project) -> Result<PathBuf, Error> {
    let mut make = project.command(tool::require("make", &tool::system_package("make", "make"))?);
    // Make hands its variables to a shell, so the compiler's path goes by the PATH.
    let mut folders = vec![zig(project)?.with_file_name("")];
    folders.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    let path = env::join_paths(folders).map_err(|error| Error::Failed(error.to_string()))?;
    make.env("PATH", path).env("OUT", &project.scratch).env_remove("MAKEFLAGS");
    tool::run(make.args(["--no-print-directory", "ZIG=zig", MODULE]))?;
    // A Makefile of the user's own may know nothing of OUT.
    Ok(if project.scratch.exists() { project.scratch.clone() } else { project.dir.join(MODULE) })
}
