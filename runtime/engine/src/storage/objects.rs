//! An object store such as S3, which keeps the checkpoint folders that a URL names.

use std::io::{self, Read, Write};
use std::path::Path;

use bytes::Bytes;

/// Whether `path` is in an object store, and not on this machine.
pub fn is_remote(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().starts_with(b"s3://")
}

/// Objects that are written whole, and that every reader sees from then on. Each call may block for
/// long, and fails with [`io::ErrorKind::NotFound`] if it needs an object that is not there.
pub trait ObjectStore: Send + Sync {
    /// The names of the objects right below `folder`.
    fn list(&self, folder: &Path) -> io::Result<Vec<String>>;

    /// A small object's bytes, and a version that differs whenever those do.
    fn get(&self, url: &Path) -> io::Result<(Bytes, String)>;

    /// Writes a small object, and returns its version. It fails with
    /// [`io::ErrorKind::AlreadyExists`] unless the object has this `version`, or for `None` is absent.
    fn put_if(&self, url: &Path, version: Option<&str>, bytes: Bytes) -> io::Result<String>;

    /// Reads an object of any size.
    fn download(&self, url: &Path, to: &mut dyn Write) -> io::Result<()>;

    /// Writes an object of any size, in place of any other.
    fn upload(&self, url: &Path, from: &mut dyn Read) -> io::Result<()>;

    /// Removes an object, if there is one.
    fn delete(&self, url: &Path) -> io::Result<()>;
}
