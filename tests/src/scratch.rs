use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Finished, Running};

/// A path in the repository.
pub fn repo(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// A built module: an example, or a guest of `tests/guests`.
pub fn wasm(name: &str) -> PathBuf {
    let paths = ["rust", "test"].map(|dir| repo(&format!("target/wasm/{dir}/{name}.wasm")));
    let found = paths.into_iter().find(|path| path.exists());
    found.unwrap_or_else(|| panic!("{name}.wasm is not built; run `make build test-guests`"))
}

/// Makes a `WASMILL_HOME` in `dir`, with the compile cache that all tests share.
pub(crate) fn home(dir: &Path) -> PathBuf {
    let (home, cache) = (dir.join("home"), repo("target/test-cache"));
    fs::DirBuilder::new().recursive(true).create(&cache).unwrap();
    fs::set_permissions(&cache, std::os::unix::fs::PermissionsExt::from_mode(0o700)).unwrap();
    fs::create_dir_all(&home).unwrap();
    // It is there already from the second command on, or if the test made its own.
    let _ = std::os::unix::fs::symlink(cache, home.join("cache"));
    home
}

/// A temporary folder that the binary runs in.
pub struct Scratch(tempfile::TempDir, Vec<(OsString, OsString)>);

impl Default for Scratch {
    fn default() -> Self {
        Scratch(tempfile::tempdir().unwrap(), Vec::new())
    }
}

impl Scratch {
    /// A folder with `job.toml`, as [`Scratch::job`] writes it.
    pub fn with_job(modules: &[&str], toml: &str) -> Self {
        let scratch = Scratch::default();
        scratch.job(modules, toml);
        scratch
    }

    /// Gives each of its commands these further variables.
    pub fn with_env(
        mut self,
        variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Self {
        self.1.extend(variables.into_iter().map(|(name, value)| (name.into(), value.into())));
        self
    }

    /// Writes `job.toml`: `toml`, followed by a table for each of the built `modules`, under its name.
    pub fn job(&self, modules: &[&str], toml: &str) {
        let table = |name: &&str| format!("\n[modules.{name}]\npath = {:?}\n", wasm(name));
        self.write("job.toml", toml.to_owned() + &modules.iter().map(table).collect::<String>());
    }

    /// A path in the folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a file, and any folders above it.
    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    /// A file's text, which is empty if there is no such file.
    pub fn read(&self, name: &str) -> String {
        String::from_utf8(fs::read(self.path(name)).unwrap_or_default()).unwrap()
    }

    /// The binary with `args`, in this folder.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(repo("target/release/wasmill"));
        command.args(args).current_dir(self.0.path()).env_remove("WASMILL_LOG");
        command.env("WASMILL_HOME", home(self.0.path()));
        // No test may reach AWS with a developer's credentials, or ask the machine for its role.
        for (name, _) in std::env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"AWS_") {
                command.env_remove(name);
            }
        }
        command.env("AWS_EC2_METADATA_DISABLED", "true").envs(self.1.iter().cloned());
        command
    }

    /// Starts the binary, and leaves its standard input open.
    pub fn spawn(&self, args: &[&str]) -> Running {
        Running::spawn(self.command(args))
    }

    /// Runs the binary to its end, with nothing on standard input.
    pub fn wasmill(&self, args: &[&str]) -> Finished {
        self.spawn(args).finish()
    }

    /// Runs `job.toml` to its end on `stdin`.
    pub fn run(&self, stdin: impl AsRef<[u8]>) -> Finished {
        let mut job = self.spawn(&["run", "job.toml"]);
        job.send(stdin);
        job.finish()
    }
}
