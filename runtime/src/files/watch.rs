//! For a process that does one job and exits: large files are mapped where they are, which saves a
//! copy, and a change to one of them fails the job.

#![allow(unsafe_code)]

use std::fs::{self, File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use file_id::{FileId, get_file_id};
use hlo::{Error, Result};

/// What a write to a file changes.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Stamp(u64, Option<SystemTime>);

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        Self(metadata.len(), metadata.modified().ok())
    }

    /// What was read from a file, unless the file has been written to since this stamp.
    pub fn unchanged<T>(self, file: &File, read: io::Result<T>) -> io::Result<T> {
        if Self::of(&file.metadata()?) != self {
            return Err(io::Error::other("the file changed while it was being read"));
        }
        read
    }
}

struct Watched {
    path: PathBuf,
    id: Option<FileId>,
    stamp: Stamp,
}

static IS_ON: AtomicBool = AtomicBool::new(false);

fn watched() -> MutexGuard<'static, Vec<Watched>> {
    static WATCHED: Mutex<Vec<Watched>> = Mutex::new(Vec::new());
    WATCHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Maps files from now on. The caller must [`check_unchanged`] before it shows any result.
pub fn map_in_place() {
    // Windows lets nobody truncate a file that is mapped.
    #[cfg(unix)]
    report_truncations();
    IS_ON.store(true, Relaxed);
}

#[cfg(unix)]
fn report_truncations() {
    /// Reading past the end of a truncated file faults. The fault is in code that reads the
    /// mapping, which holds neither the list's lock nor the allocator's.
    extern "C" fn on_bus_error(signal: libc::c_int) {
        if let Err(error) = check_unchanged() {
            // The lock keeps other threads that fault from saying it again.
            let (_lock, line) = (watched(), format!("error: {error}\n"));
            // SAFETY: the pointer and the length are those of `line`.
            unsafe {
                libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), line.len());
                libc::_exit(1);
            }
        }
        // SAFETY: the signal then takes its usual course.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
    // SAFETY: the handler has the type that `signal` expects.
    unsafe { libc::signal(libc::SIGBUS, on_bus_error as *const () as libc::sighandler_t) };
}

pub(super) fn is_on() -> bool {
    IS_ON.load(Relaxed)
}

pub(super) fn add(path: &Path, metadata: &Metadata) {
    let (id, stamp) = (get_file_id(path).ok(), Stamp::of(metadata));
    watched().push(Watched { path: path.into(), id, stamp });
}

/// Fails if a file that is mapped in place has been written to. One that has been removed, or that
/// another has taken the name of, is still whole.
pub fn check_unchanged() -> Result<()> {
    let has_changed = |file: &&Watched| {
        let now = fs::metadata(&file.path);
        now.is_ok_and(|now| {
            get_file_id(&file.path).ok() == file.id && Stamp::of(&now) != file.stamp
        })
    };
    if is_on()
        && let Some(Watched { path, .. }) = watched().iter().find(has_changed)
    {
        return Err(Error::new(format!(
            "{}: the file changed while it was in use",
            path.display()
        )));
    }
    Ok(())
}
