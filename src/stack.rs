//! Readers and passes recurse on the nesting of regions. Its limit needs more stack than a
//! caller's thread can be trusted to have. Nor can that thread's floating-point mode be trusted.

use std::cell::Cell;
use std::thread;

use runtime::fork;
use runtime::process::{in_default_float_mode, threads};

use crate::Result;

/// Only the pages that get touched take memory.
const STACK_BYTES: usize = 128 << 20;

thread_local! {
    static HAS_LARGE_STACK: Cell<bool> = const { Cell::new(false) };
    static POSTPONES_FORKS: Cell<bool> = const { Cell::new(false) };
}

/// For the compiler's own work. A fork waits for its end.
pub fn on_large_stack<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    if POSTPONES_FORKS.get() {
        return work();
    }
    fork::postponed(|| {
        on_large_stack_for_long(|| {
            POSTPONES_FORKS.set(true);
            let outcome = work();
            POSTPONES_FORKS.set(false);
            outcome
        })
    })
}

/// For work that a fork cannot wait for, since it runs a model or a user's code.
pub fn on_large_stack_for_long<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    if HAS_LARGE_STACK.get() {
        return work();
    }
    thread::scope(|scope| {
        let thread = threads::start_needed(STACK_BYTES, |builder| {
            builder.spawn_scoped(scope, || {
                HAS_LARGE_STACK.set(true);
                in_default_float_mode(work)
            })
        })?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
