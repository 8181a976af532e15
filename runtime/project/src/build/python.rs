use std::path::PathBuf;

use super::Project;
use crate::pypi::Package;
use crate::{Error, tool};

const COMPONENTIZE_PY: Package =
    Package(include_str!("../../templates/python/sdk/requirements.txt").trim_ascii());

pub(super) fn build(project: &Project) -> Result<PathBuf, Error> {
    let script = project.sdk_file("build.py")?;
    let mut python = project.command(COMPONENTIZE_PY.python(project.cache)?);
    tool::run(python.arg(script).arg(project.dir).arg(&project.scratch))?;
    Ok(project.scratch.clone())
}
