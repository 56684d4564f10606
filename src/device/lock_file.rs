//! Advisory locks on empty files that all users share.
//!
//! They are POSIX record locks: unlike `flock`, those do not pass to a forked child, and their
//! holder can be asked for without taking them. They belong to the process, and closing any
//! descriptor of the file ends them, so a file that this process holds is never opened again.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::{fmt, io, process};

use parking_lot::Mutex;

use crate::error::{Error, Result};

/// By file name. Files are opened and closed only under this lock.
static HELD: Mutex<Vec<(PathBuf, File)>> = Mutex::new(Vec::new());

/// The process that has a [`Lease`](super::Lease).
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Holder {
    /// Its id, unless it is hidden from this process, as in another container.
    pub pid: Option<u32>,
    /// Its program's name, where the system tells.
    pub program: Option<String>,
}

impl Holder {
    fn new(pid: Option<u32>) -> Self {
        let program = pid.and_then(|pid| fs::read_to_string(format!("/proc/{pid}/comm")).ok());
        Self { pid, program: program.map(|name| name.trim_end().escape_debug().to_string()) }
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.pid, &self.program) {
            (Some(pid), Some(program)) => write!(f, "process {pid} ({program})"),
            (Some(pid), None) => write!(f, "process {pid}"),
            (None, _) => f.write_str("another process"),
        }
    }
}

pub(super) struct LockFile(PathBuf);

impl LockFile {
    /// One attempt, which gives the lock or its holder.
    pub fn take(path: &Path) -> Result<Result<Self, Holder>> {
        let mut held = HELD.lock();
        if is_ours(&held, path) {
            return Ok(Err(Holder::new(Some(process::id()))));
        }
        let outcome = system::take(path).map_err(|cause| failure(path, cause))?;
        Ok(outcome.map(|file| {
            held.push((path.into(), file));
            Self(path.into())
        }))
    }
}

impl Drop for LockFile {
    fn drop(&mut self) {
        HELD.lock().retain(|(path, _)| *path != self.0);
    }
}

pub(super) fn holder(path: &Path) -> Result<Option<Holder>> {
    let held = HELD.lock();
    if is_ours(&held, path) {
        return Ok(Some(Holder::new(Some(process::id()))));
    }
    system::holder(path).map_err(|cause| failure(path, cause))
}

fn is_ours(held: &[(PathBuf, File)], path: &Path) -> bool {
    held.iter().any(|(own, _)| own.file_name() == path.file_name())
}

fn failure(path: &Path, cause: io::Error) -> Error {
    Error::Lock { path: path.into(), cause }
}

#[cfg(unix)]
mod system {
    use std::fs::Permissions;
    use std::io::ErrorKind::{AlreadyExists, NotFound};
    use std::os::unix::fs::{MetadataExt, PermissionsExt};

    use rustix::fs::{FlockOperation, Mode, OFlags, Timespec, Timestamps, UTIME_NOW};
    use rustix::io::Errno;
    use rustix::process::{Flock, FlockType, fcntl_getlk};

    use super::*;

    pub fn take(path: &Path) -> io::Result<Result<File, Holder>> {
        loop {
            let Some(file) = open(path)? else {
                create(path)?;
                continue;
            };
            match rustix::fs::fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive) {
                // A file that was removed meanwhile locks nobody out.
                Ok(()) if file.metadata()?.nlink() == 0 => {}
                Ok(()) => {
                    keep_from_cleaners(&file);
                    return Ok(Ok(file));
                }
                Err(Errno::AGAIN | Errno::ACCESS) => {
                    if let Some(holder) = holder_of(&file)? {
                        return Ok(Err(holder));
                    }
                }
                Err(other) => return Err(other.into()),
            }
        }
    }

    pub fn holder(path: &Path) -> io::Result<Option<Holder>> {
        open(path)?.map_or(Ok(None), |file| holder_of(&file))
    }

    fn holder_of(file: &File) -> io::Result<Option<Holder>> {
        let lock = fcntl_getlk(file, &Flock::from(FlockType::WriteLock))?;
        Ok(lock.map(|lock| Holder::new(lock.pid.map(|pid| pid.as_raw_pid() as u32))))
    }

    /// Without `O_CREAT`, which Linux refuses for another user's file in `/tmp`.
    fn open(path: &Path) -> io::Result<Option<File>> {
        let flags = OFlags::RDWR | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = match rustix::fs::open(path, flags, Mode::empty()) {
            Err(Errno::NOENT) => return Ok(None),
            Err(Errno::LOOP) => return Err(io::Error::other("it is a symbolic link")),
            other => File::from(other?),
        };
        let facts = file.metadata()?;
        if !facts.is_file() || facts.len() > 0 {
            return Err(io::Error::other("it is not an empty plain file"));
        }
        Ok(Some(file))
    }

    /// The file is open to every user before it has its name.
    fn create(path: &Path) -> io::Result<()> {
        let file = tempfile::NamedTempFile::new_in(path.parent().ok_or(NotFound)?)?;
        file.as_file().set_permissions(Permissions::from_mode(0o666))?;
        match file.persist_noclobber(path) {
            Err(lost) if lost.error.kind() != AlreadyExists => Err(lost.error),
            _ => Ok(()),
        }
    }

    /// They remove files from `/tmp` by age.
    fn keep_from_cleaners(file: &File) {
        let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
        rustix::fs::futimens(file, &Timestamps { last_access: now, last_modification: now }).ok();
    }
}

#[cfg(not(unix))]
mod system {
    use super::*;

    pub fn take(_: &Path) -> io::Result<Result<File, Holder>> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "leases need a Unix system"))
    }

    pub fn holder(_: &Path) -> io::Result<Option<Holder>> {
        Ok(None)
    }
}
