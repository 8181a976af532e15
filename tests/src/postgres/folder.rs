//! A server's folder, which goes with its server however the tests end.

use std::io::Write;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

/// Each line of its input is the server's process id, or is empty while there is no server.
const WATCHDOG: &str = r#"
trap '' INT TERM HUP
while read -r line; do server=$line; done
[ -z "$server" ] || kill -QUIT "$server"
rm -rf "$0" || { sleep 1; rm -rf "$0"; }
"#;

/// PostgreSQL refuses to run as root, so root runs it as `nobody`.
fn owner() -> Option<u32> {
    rustix::process::geteuid().is_root().then_some(65534)
}

pub struct Folder {
    pub path: PathBuf,
    watchdog: Child,
}

impl Folder {
    pub fn create() -> Self {
        let path = tempfile::Builder::new().prefix("postgres").tempdir().unwrap().keep();
        chown(&path, owner(), owner()).unwrap();
        let mut shell = Command::new("sh");
        shell.args(["-c", WATCHDOG]).arg(&path);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Folder { path, watchdog: shell.spawn().unwrap() }
    }

    /// Runs `program` here, as the folder's owner.
    pub fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.path).stdin(Stdio::null());
        if let Some(id) = owner() {
            command.uid(id).gid(id);
        }
        command
    }

    /// Writes a file that only the folder's owner can read.
    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.path.join(name);
        std::fs::write(&path, bytes).unwrap();
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o600)).unwrap();
        chown(&path, owner(), owner()).unwrap();
    }

    /// Says which process to end before the folder is removed.
    pub fn set_server(&mut self, server: Option<&Child>) {
        let id = server.map(|child| child.id().to_string()).unwrap_or_default();
        writeln!(self.watchdog.stdin.as_mut().unwrap(), "{id}").unwrap();
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // It closes the watchdog's standard input first.
        let _ = self.watchdog.wait();
    }
}
