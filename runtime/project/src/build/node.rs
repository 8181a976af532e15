//! JavaScript, TypeScript and AssemblyScript, whose compilers are among a project's npm packages.

use std::fs::File;
use std::path::PathBuf;
use std::process::Command;

use super::Project;
use crate::{Error, tool};

const OLDEST: u32 = 20;

/// Runs the SDK's build script, which takes the project's folder and the output's path.
pub(super) fn build(project: &Project) -> Result<PathBuf, Error> {
    let install = tool::system_package("nodejs npm", "node");
    let node = tool::require("node", &install)?;
    if let Some((major, _)) = tool::version(Command::new(&node).arg("--version"))
        && major < OLDEST
    {
        let problem = format!("this project needs Node.js {OLDEST} or later, and found {major}");
        return Err(Error::missing(problem, "sudo npx --yes n lts"));
    }
    let script = project.sdk_file("build.js")?;
    install_packages(project, tool::require("npm", &install)?)?;
    tool::run(project.command(node).arg(script).arg(project.dir).arg(&project.scratch))?;
    Ok(project.scratch.clone())
}

fn install_packages(project: &Project, npm: PathBuf) -> Result<(), Error> {
    // Two builds must not fill node_modules at once.
    let lock = File::open(project.dir)
        .and_then(|dir| dir.lock().map(|()| dir))
        .map_err(Error::cannot("lock", project.dir))?;
    // The compilers are development dependencies, which NODE_ENV=production would leave out.
    if tool::ask(project.command(&npm).args(["ls", "--include=dev"])).is_some() {
        return Ok(());
    }
    tracing::info!("fetching the packages of {}", project.dir.join("package.json").display());
    let mut install = project.command(&npm);
    install.args(["install", "--include=dev", "--no-save", "--no-audit", "--no-fund"]);
    let result = tool::run(&mut install);
    drop(lock);
    result.map_err(|_| {
        let problem = format!("npm cannot fetch the packages that {} needs", project.dir.display());
        Error::missing(problem, "npm install")
    })
}
