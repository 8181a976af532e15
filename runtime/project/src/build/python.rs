//! The SDK's `build.py` gets the interpreter and the dependencies ready, and writes a plan. The
//! sandbox carries that out: it imports the project in Wasm and saves the memory.

use std::fs;
use std::path::{Path, PathBuf, absolute};

use super::Project;
use crate::pypi::Package;
use crate::{Error, tool};

const COMPONENTIZE_PY: Package =
    Package(include_str!("../../templates/python/sdk/requirements.txt").trim_ascii());

pub(super) fn build(project: &Project) -> Result<PathBuf, Error> {
    let script = project.sdk_file("build.py")?;
    let plan = project.scratch.with_extension("json");
    let cache = project.cache.and_then(|cache| absolute(cache).ok()).unwrap_or_default();
    let mut python = project.command(COMPONENTIZE_PY.python(project.cache)?);
    python.env("WASMILL_PLAN", &plan).env("WASMILL_CACHE", cache);
    tool::run(python.arg("-B").arg(script).arg(project.dir).arg(&project.scratch))?;
    // A script may also write the module itself.
    if plan.exists() {
        take_snapshot(&plan)?;
    }
    Ok(project.scratch.clone())
}

fn take_snapshot(plan: &Path) -> Result<(), Error> {
    let plan = fs::read(plan).map_err(Error::cannot("read", plan))?;
    wasmill_sandbox::take_snapshot(&plan)
        .map_err(|error| Error::Failed(format!("the build failed: {error:#}")))
}
