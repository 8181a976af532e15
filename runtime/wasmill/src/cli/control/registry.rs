//! The folder where running jobs have their sockets.

use std::env::var_os;
use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;

pub struct Registry {
    dir: PathBuf,
    handle: File,
}

/// A job's hold on its name. The lock, which dies with the process, is what counts: the socket of
/// a job that was killed is simply replaced.
pub struct Claim {
    socket: PathBuf,
    _lock: File,
}

/// A job's name may be long or have any character, and a socket's path may not.
fn stem(name: &str) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(name.as_bytes()))
}

impl Registry {
    pub fn open() -> io::Result<Self> {
        let user = rustix::process::geteuid().as_raw();
        // Not by XDG_RUNTIME_DIR or TMPDIR, which differ between a user's shell and their services.
        let dir = match var_os("WASMILL_HOME").filter(|home| !home.is_empty()) {
            Some(home) => std::path::absolute(home)?.join("run"),
            None => PathBuf::from(format!("/tmp/wasmill-{user}")),
        };
        let in_dir =
            |error: io::Error| io::Error::new(error.kind(), format!("{}: {error}", dir.display()));
        DirBuilder::new().recursive(true).mode(0o700).create(&dir).map_err(in_dir)?;
        let meta = fs::symlink_metadata(&dir).map_err(in_dir)?;
        if !meta.is_dir() || meta.uid() != user || meta.mode() & 0o077 != 0 {
            return Err(in_dir(io::Error::other(
                "it must be a folder that only this user can enter",
            )));
        }
        Ok(Registry { handle: File::open(&dir).map_err(in_dir)?, dir })
    }

    /// A path to a socket that fits the hundred bytes that one may have.
    fn address(&self, file: &str) -> PathBuf {
        let path = self.dir.join(file);
        if cfg!(target_os = "linux") && path.as_os_str().len() > 100 {
            return format!(
                "/proc/self/fd/{}/{file}",
                std::os::fd::AsRawFd::as_raw_fd(&self.handle)
            )
            .into();
        }
        path
    }

    /// Listens under `name`, unless a running job has that name.
    pub fn claim(&self, name: &str) -> io::Result<Option<(Claim, UnixListener)>> {
        let lock = File::create(self.dir.join(format!("{}.lock", stem(name))))?;
        match lock.try_lock() {
            Err(fs::TryLockError::WouldBlock) => return Ok(None),
            result => result?,
        }
        let file = format!("{}.sock", stem(name));
        let socket = self.dir.join(&file);
        let _ = fs::remove_file(&socket);
        let listener = UnixListener::bind(self.address(&file))?;
        fs::set_permissions(&socket, fs::Permissions::from_mode(0o600))?;
        Ok(Some((Claim { socket, _lock: lock }, listener)))
    }

    pub fn connect(&self, name: &str) -> io::Result<UnixStream> {
        UnixStream::connect(self.address(&format!("{}.sock", stem(name))))
    }

    /// A connection to each running job.
    pub fn connect_all(&self) -> io::Result<Vec<UnixStream>> {
        let files =
            fs::read_dir(&self.dir)?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
        let sockets = files.filter(|file| file.ends_with(".sock"));
        Ok(sockets.filter_map(|file| UnixStream::connect(self.address(&file)).ok()).collect())
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.socket);
    }
}
