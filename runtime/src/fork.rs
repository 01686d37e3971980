//! A forked child has only the thread that forked, so a lock that another thread held stays taken
//! for ever. Work that takes locks therefore makes `fork` wait. Calls of a model may never end, so
//! they do not: what they share is stamped with the [`generation`], and a child starts afresh.

#![allow(unsafe_code)]

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

/// How many threads make a fork wait, or [`FORKING`].
static HOLDS: AtomicUsize = AtomicUsize::new(0);
const FORKING: usize = usize::MAX;
static WAITING_FORKS: AtomicUsize = AtomicUsize::new(0);
static GENERATION: AtomicUsize = AtomicUsize::new(0);

/// A number that is greater in a child than in its parent.
pub fn generation() -> usize {
    watch_forks();
    GENERATION.load(Relaxed)
}

/// Runs long work, such as compiling, and makes any fork wait for its end. The work must not run a
/// user's code, nor call this function again.
pub fn postponed<T>(work: impl FnOnce() -> T) -> T {
    // Or threads that compile in turns would keep a fork waiting for ever.
    wait_until(|| WAITING_FORKS.load(SeqCst) == 0);
    let _hold = Hold::new();
    work()
}

/// A mutex for brief work, which a child never finds taken.
#[derive(Default)]
pub struct Lock<T>(Mutex<T>);

impl<T> Lock<T> {
    pub const fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        let _hold = Hold::new();
        work(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

struct Hold;

impl Hold {
    fn new() -> Self {
        watch_forks();
        let one_more = |holds| (holds != FORKING).then(|| holds + 1);
        wait_until(|| HOLDS.fetch_update(SeqCst, SeqCst, one_more).is_ok());
        Self
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        HOLDS.fetch_sub(1, SeqCst);
    }
}

/// Polls, since a queue of waiters would itself need mending in the child.
fn wait_until(is_done: impl Fn() -> bool) {
    while !is_done() {
        std::thread::sleep(Duration::from_micros(100));
    }
}

#[cfg(windows)]
fn watch_forks() {}

#[cfg(unix)]
fn watch_forks() {
    extern "C" fn before() {
        WAITING_FORKS.fetch_add(1, SeqCst);
        wait_until(|| HOLDS.compare_exchange(0, FORKING, SeqCst, SeqCst).is_ok());
    }
    extern "C" fn in_parent() {
        WAITING_FORKS.fetch_sub(1, SeqCst);
        HOLDS.store(0, SeqCst);
    }
    extern "C" fn in_child() {
        GENERATION.fetch_add(1, SeqCst);
        WAITING_FORKS.store(0, SeqCst);
        HOLDS.store(0, SeqCst);
    }
    use std::sync::atomic::AtomicBool;
    static IS_WATCHING: AtomicBool = AtomicBool::new(false);
    if !IS_WATCHING.load(Relaxed) && !IS_WATCHING.swap(true, SeqCst) {
        // SAFETY: the handlers use only atomics and sleep.
        unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
    }
}
