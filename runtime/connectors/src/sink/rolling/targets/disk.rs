//! A folder of this machine.

use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use wasmill_engine::storage::sync_folders;

use super::{Content, IfExists, Target, name_is_taken};
use crate::sink::file::resolved;

pub struct Folder {
    pub root: PathBuf,
    pub syncs: bool,
}

impl Folder {
    /// Never empty, as the parent of a bare name is.
    fn path(&self, name: &str) -> PathBuf {
        Path::new(".").join(&self.root).join(name)
    }

    fn walk(&self, folder: &str, depth: usize, visit: &mut dyn FnMut(&str)) -> io::Result<()> {
        let entries = match fs::read_dir(self.path(folder)) {
            Ok(entries) => entries,
            Err(error) => {
                return match error.kind() {
                    ErrorKind::NotFound => Ok(()),
                    ErrorKind::NotADirectory | ErrorKind::PermissionDenied
                        if !folder.is_empty() =>
                    {
                        Ok(())
                    }
                    _ => Err(error),
                };
            }
        };
        for entry in entries {
            let Ok(name) = entry?.file_name().into_string() else { continue };
            match depth {
                0 => visit(&format!("{folder}{name}")),
                _ => self.walk(&format!("{folder}{name}/"), depth - 1, visit)?,
            }
        }
        Ok(())
    }

    fn fill(&self, mut file: &File, content: Content<'_>) -> io::Result<()> {
        content(&mut file)?;
        if self.syncs { file.sync_data() } else { Ok(()) }
    }

    fn write(&self, path: &Path, replaces: bool, content: Content<'_>) -> io::Result<()> {
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(ErrorKind::InvalidInput)?;
        fs::create_dir_all(folder)?;
        // The same each time, so that a resume clears away what a crash has left.
        let hidden = format!(".{}.tmp", name.display());
        let _ = fs::remove_file(folder.join(&hidden));
        let mut draft = tempfile::Builder::new();
        draft.prefix(&hidden).rand_bytes(0).permissions(Permissions::from_mode(0o666));
        if let Some(file) = unnamed::create(folder) {
            self.fill(&file, content)?;
            let linked = match replaces && path.exists() {
                true => draft
                    .make_in(folder, |draft| unnamed::link(&file, draft))
                    .and_then(|draft| Ok(draft.persist(path)?)),
                false => unnamed::link(&file, path),
            };
            // Some file systems have such files, and cannot link them.
            if linked.as_ref().err().is_none_or(|error| error.kind() == ErrorKind::AlreadyExists) {
                return linked;
            }
        }
        let draft = draft.tempfile_in(folder)?;
        self.fill(draft.as_file(), content)?;
        if replaces { draft.persist(path) } else { draft.persist_noclobber(path) }?;
        Ok(())
    }
}

impl Target for Folder {
    fn show(&self, name: &str) -> String {
        self.root.join(name).display().to_string()
    }

    fn list(&self, depth: usize, visit: &mut dyn FnMut(&str)) -> io::Result<()> {
        self.walk("", depth, visit)
    }

    fn exists(&self, name: &str) -> io::Result<bool> {
        self.path(name).try_exists()
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        match fs::remove_file(self.path(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            result => result,
        }
    }

    fn publish(&self, name: &str, if_exists: IfExists, content: Content<'_>) -> io::Result<()> {
        let path = self.path(name);
        match if_exists {
            IfExists::Keep if self.exists(name)? => Ok(()),
            // A link stays one, and its file is replaced.
            IfExists::Replace => self.write(&resolved(&path), true, content),
            _ => self.write(&path, false, content).map_err(|error| match error.kind() {
                ErrorKind::AlreadyExists if path.exists() => name_is_taken(),
                _ => error,
            }),
        }
    }

    fn sync(&self, names: &[String]) -> io::Result<()> {
        if !self.syncs || names.is_empty() {
            return Ok(());
        }
        let above = names.iter().flat_map(|name| name.match_indices('/').map(|it| &name[..it.0]));
        let synced = |result: io::Result<()>| match result {
            // A reader has taken the folder away already.
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            result => result,
        };
        for folder in above.collect::<BTreeSet<_>>() {
            synced(File::open(self.path(folder)).and_then(|folder| folder.sync_all()))?;
        }
        synced(sync_folders(&self.path("")))
    }

    /// On the disk that is to hold the files, since `/tmp` may be memory.
    fn scratch_folder(&self) -> PathBuf {
        let root = self.path("");
        root.ancestors().find(|folder| folder.is_dir()).unwrap_or(&root).to_owned()
    }
}

/// Files that get their name once they are whole. Globs find hidden files, but not these.
#[cfg(target_os = "linux")]
mod unnamed {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags};

    use super::{File, Path, io};

    pub fn create(folder: &Path) -> Option<File> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        rustix::fs::open(folder, flags, Mode::from_raw_mode(0o666)).ok().map(File::from)
    }

    pub fn link(file: &File, path: &Path) -> io::Result<()> {
        let own = format!("/proc/self/fd/{}", file.as_raw_fd());
        Ok(rustix::fs::linkat(CWD, own, CWD, path, AtFlags::SYMLINK_FOLLOW)?)
    }
}

#[cfg(not(target_os = "linux"))]
mod unnamed {
    use super::{ErrorKind, File, Path, io};

    pub fn create(_: &Path) -> Option<File> {
        None
    }

    pub fn link(_: &File, _: &Path) -> io::Result<()> {
        Err(ErrorKind::Unsupported.into())
    }
}
