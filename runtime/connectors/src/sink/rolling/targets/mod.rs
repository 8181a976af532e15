//! Where a rolling sink's files go.

mod disk;
mod s3;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::s3::{Location, is_url};
use crate::sink::file::resolved;

/// Writes a file's content.
pub type Content<'a> = &'a dyn Fn(&mut (dyn Write + Send)) -> io::Result<()>;

/// What to do about a file that has the name of a new one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfExists {
    Fail,
    /// It is that very file, from before a crash.
    Keep,
    Replace,
}

/// A folder. Names are relative to it, and have `/` between their parts. All methods may block.
pub trait Target: Send + Sync {
    /// A name as messages show it.
    fn show(&self, name: &str) -> String;

    /// Gives `visit` at least the files that lie `depth` folders down.
    fn list(&self, depth: usize, visit: &mut dyn FnMut(&str)) -> io::Result<()>;

    fn exists(&self, name: &str) -> io::Result<bool>;

    fn remove(&self, name: &str) -> io::Result<()>;

    /// Makes a file appear whole, or not at all.
    fn publish(&self, name: &str, if_exists: IfExists, content: Content<'_>) -> io::Result<()>;

    /// Makes it durable that these files were published or removed.
    fn sync(&self, _names: &[String]) -> io::Result<()> {
        Ok(())
    }

    /// A folder of this machine for rows that wait for no checkpoint.
    fn scratch_folder(&self) -> PathBuf {
        std::env::temp_dir()
    }
}

/// The folder `root`, which is relative to `base`. One that `syncs` outlasts a power cut.
pub fn open(base: &Path, root: &str, syncs: bool) -> io::Result<Box<dyn Target>> {
    if is_url(root) {
        return Ok(Box::new(s3::Prefix::open(root)?));
    }
    Ok(Box::new(disk::Folder { root: base.join(root), syncs }))
}

/// Finds what is wrong with a `root`, without looking there.
pub fn check(root: &str) -> Result<(), String> {
    if is_url(root) {
        Location::parse(root).map(drop)
    } else if root.contains("://") {
        Err("of all URLs, a file sink writes only `s3://`".into())
    } else {
        Ok(())
    }
}

/// One spelling for each file or folder.
pub fn real_path(base: &Path, path: &str) -> PathBuf {
    if is_url(path) { path.into() } else { resolved(&base.join(path)) }
}

fn name_is_taken() -> io::Error {
    let why =
        "another program has made a file of that name\nhelp: give each job a `path` of its own";
    io::Error::new(io::ErrorKind::AlreadyExists, why)
}
