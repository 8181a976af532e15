//! `wasmill build`. Each toolchain has a file here, and a section in `docs/reference/sdk/`.

mod dwarf;
mod go;
mod maven;
mod node;
mod python;
mod rust;
mod zig;

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf, absolute};
use std::process::Command;

use crate::{Error, Language, MODULE};

/// What a toolchain is told. All paths are absolute.
struct Project<'a> {
    dir: &'a Path,
    /// A file in a temporary folder, for a toolchain that can be told where to write.
    scratch: PathBuf,
    /// Wasmill's cache folder, if the user has one.
    cache: Option<&'a Path>,
}

impl Project<'_> {
    fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.dir).env("PWD", self.dir);
        command
    }

    fn sdk_file(&self, name: &str) -> Result<PathBuf, Error> {
        let path = self.dir.join("sdk").join(name);
        if path.is_file() {
            return Ok(path);
        }
        let help = "help: copy the folder `sdk` from a project that `wasmill new` has written";
        Err(Error::Invalid(format!("{} is missing\n{help}", path.display())))
    }
}

/// Builds the project in `dir`, with its toolchain's output on standard error. `output` is replaced
/// by a rename, and only if the build succeeds. Tools that have to be fetched are kept in `cache`.
pub fn build(dir: &Path, output: &Path, cache: Option<&Path>) -> Result<(), Error> {
    let dir = fs::read_dir(dir)
        .and_then(|_| dir.canonicalize())
        .map_err(|error| Error::Invalid(format!("cannot build {}: {error}", dir.display())))?;
    let language = Language::of(&dir)?;
    // The rename would replace a device, such as /dev/null.
    if output.metadata().is_ok_and(|meta| !meta.is_file()) {
        return Err(Error::Invalid(format!("the output {} is not a file", output.display())));
    }

    let temp = tempfile::tempdir().map_err(Error::cannot("write to", &std::env::temp_dir()))?;
    let project = Project { dir: &dir, scratch: temp.path().join(MODULE), cache };
    let built = match language {
        Language::Rust => rust::build(&project),
        Language::C => zig::build_c(&project),
        Language::Zig => zig::build_zig(&project),
        Language::Go => go::build(&project),
        Language::Java | Language::Kotlin => maven::build(&project),
        Language::Python => python::build(&project),
        Language::AssemblyScript | Language::JavaScript | Language::TypeScript => {
            node::build(&project)
        }
    }?;
    let mut wasm =
        fs::read(&built).map_err(Error::cannot("read the toolchain's output", &built))?;
    if matches!(language, Language::C | Language::Zig) {
        wasm = dwarf::erase_folders(&wasm, &dir).map_err(|error| {
            Error::Failed(format!("cannot take this machine's paths out of the module: {error}"))
        })?;
    }
    replace(output, &wasm).map_err(Error::cannot("write", output))
}

/// By a rename, so that `run --watch` never reads half a module.
fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let path = absolute(path)?;
    let dir = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
    fs::create_dir_all(dir)?;
    let mut file =
        tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(dir)?;
    file.write_all(content)?;
    file.persist(&path)?;
    Ok(())
}
