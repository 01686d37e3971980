//! Threads in a process that may have few of them, or little address space for their stacks.

#![allow(unsafe_code)]

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use hlo::Error;

use crate::memory::{address_space_left, size};

/// What glibc reserves for the allocations of each thread. It maps twice as much to align that, and
/// a thread that cannot have it takes a page for each allocation.
const ARENA_BYTES: usize = 64 << 20;

static ARENAS_ARE_SHARED: AtomicBool = AtomicBool::new(!cfg!(all(unix, target_env = "gnu")));

/// Makes threads share their arenas if address space is limited. Only a program may decide that.
pub fn share_arenas() {
    #[cfg(all(unix, target_env = "gnu"))]
    if let Some(left) = address_space_left() {
        // SAFETY: this only sets a number.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, (left >> 30).clamp(1, 1024) as libc::c_int) };
    }
    ARENAS_ARE_SHARED.store(true, Relaxed);
}

/// How many of the wanted threads leave most of the address space to the model.
pub fn affordable(wanted: usize, stack_bytes: usize) -> usize {
    address_space_left().map_or(wanted, |left| wanted.min(left / 4 / (stack_bytes + ARENA_BYTES)))
}

/// Starts a thread that the work cannot do without.
pub fn start_needed<T>(
    stack_bytes: usize,
    start: impl FnOnce(std::thread::Builder) -> io::Result<T>,
) -> Result<T, Error> {
    /// A thread that gets its stack and then nothing more aborts the process.
    const SLACK_BYTES: usize = 8 << 20;
    let arena_bytes = if ARENAS_ARE_SHARED.load(Relaxed) { 0 } else { 2 * ARENA_BYTES };
    let needed = stack_bytes + SLACK_BYTES + arena_bytes;
    if let Some(left) = address_space_left().filter(|&left| left < needed) {
        return Err(Error::new(format!(
            "the compiler needs {} of address space for a thread, but the process's limit leaves \
             {}: raise `ulimit -v` or `ulimit -d`",
            size(needed),
            size(left)
        )));
    }
    start(builder(stack_bytes)).map_err(|error| {
        Error::new(format!(
            "the system refuses the compiler a thread: {error}; raise `ulimit -u`, or the \
             container's limit on processes"
        ))
    })
}

/// For a thread of the compiler.
pub fn builder(stack_bytes: usize) -> std::thread::Builder {
    std::thread::Builder::new().name("hlolift".into()).stack_size(stack_bytes)
}
