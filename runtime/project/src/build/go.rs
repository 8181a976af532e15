use std::path::{Path, PathBuf};

use super::Project;
use crate::{Error, tool};

/// From this version on, Go fetches the version that go.mod asks for.
const OLDEST: (u32, u32) = (1, 21);

fn install() -> String {
    if cfg!(target_os = "macos") {
        return "brew install go".to_owned();
    }
    // Distributions' packages are often too old.
    let arch = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
    format!(
        "mkdir -p ~/.local && curl -fL https://go.dev/dl/go1.26.8.linux-{arch}.tar.gz | \
         tar -xzC ~/.local && export PATH=~/.local/go/bin:$PATH"
    )
}

pub(super) fn build(project: &Project) -> Result<PathBuf, Error> {
    let program = tool::require("go", &install())?;
    let go = || project.command(&program);
    if let Some((major, minor)) = tool::version(go().arg("version")).filter(|it| *it < OLDEST) {
        let problem = format!("this project needs a newer Go than {major}.{minor}");
        return Err(Error::missing(problem, install()));
    }

    let mut build = go();
    // Go refuses to build under a go.work that does not list the module.
    let modules = tool::ask(go().args(["list", "-m", "-f", "{{.Dir}}"])).unwrap_or_default();
    if !modules.lines().any(|dir| Path::new(dir) == project.dir) {
        build.env("GOWORK", "off");
    }
    build.env("GOOS", "wasip1").env("GOARCH", "wasm");
    build.args(["build", "-buildmode=c-shared", "-trimpath", "-buildvcs=false", "-o"]);
    tool::run(build.arg(&project.scratch).arg("."))?;
    Ok(project.scratch.clone())
}
