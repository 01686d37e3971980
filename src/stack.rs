//! Readers and passes recurse on the nesting of regions. Its limit needs more stack than a
//! caller's thread can be trusted to have.

use std::cell::Cell;
use std::thread;

/// Only the pages that get touched take memory.
const STACK_BYTES: usize = 128 << 20;

thread_local! {
    static HAS_LARGE_STACK: Cell<bool> = const { Cell::new(false) };
}

pub fn on_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    if HAS_LARGE_STACK.get() {
        return work();
    }
    thread::scope(|scope| {
        let builder = thread::Builder::new().name("hlolift".into()).stack_size(STACK_BYTES);
        let thread = builder.spawn_scoped(scope, || {
            HAS_LARGE_STACK.set(true);
            work()
        });
        let outcome = thread.expect("the system has no room for a thread").join();
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
