//! Whether any process has a file open for writing.

use std::fs::File;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writers {
    None,
    Some,
    /// The system does not tell: the file is another user's or remote, or this is not Linux.
    Unknown,
}

/// Asks for a read lease, which Linux grants only if there is no writer, and gives it back at once.
/// Unlike `/proc`, that sees into other containers.
#[cfg(target_os = "linux")]
pub fn writers(file: &File) -> Writers {
    use std::os::fd::AsRawFd;

    /// From `asm-generic/fcntl.h`.
    const F_SETSIG: libc::c_int = 10;
    /// These refuse a lease that their server has not granted, whether there is a writer or not.
    const REMOTE: [u32; 3] = [0x6969, 0xff53_4d42, 0xfe53_4d42];

    let fcntl = |command, argument: libc::c_int| {
        // SAFETY: the descriptor is open, and these commands take an integer.
        match unsafe { libc::fcntl(file.as_raw_fd(), command, argument) } {
            -1 => Err(std::io::Error::last_os_error().kind()),
            _ => Ok(()),
        }
    };
    let is_local =
        || rustix::fs::fstatfs(file).is_ok_and(|fs| !REMOTE.contains(&(fs.f_type as u32)));
    // A writer that comes meanwhile raises a signal. SIGIO would end the process; SIGURG is ignored.
    let lease = fcntl(F_SETSIG, libc::SIGURG)
        .and_then(|()| fcntl(libc::F_SETLEASE, libc::F_RDLCK))
        .and_then(|()| fcntl(libc::F_SETLEASE, libc::F_UNLCK));
    match lease {
        Ok(()) => Writers::None,
        Err(std::io::ErrorKind::WouldBlock) if is_local() => Writers::Some,
        Err(_) => Writers::Unknown,
    }
}

#[cfg(not(target_os = "linux"))]
pub fn writers(_: &File) -> Writers {
    Writers::Unknown
}
