//! C, C++ and Zig, which share a compiler.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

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
    // Zig reads no argument after a file of arguments, so the output's name goes into a copy.
    let (own, copy) =
        (project.dir.join("build.args"), project.scratch.with_file_name("build.args"));
    let mut args = fs::read(&own).map_err(Error::cannot("read", &own))?;
    args.extend([b"\n\"-femit-bin=", project.scratch.as_os_str().as_bytes(), b"\"\n"].concat());
    fs::write(&copy, args).map_err(Error::cannot("write", &copy))?;
    let mut from_copy = OsString::from("@");
    from_copy.push(copy);
    tool::run(project.command(zig(project)?).arg("build-exe").arg(from_copy))?;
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
