//! hlolift as a PJRT plugin: one device, the host, on which every call has finished when it returns.
//!
//! `api` fills the table of C functions, `ffi` adapts them to Rust, and the other modules hold one
//! kind of PJRT object each. With the `python` feature the same library is a Python module too.

mod api;
mod buffer;
mod client;
mod error;
mod event;
mod executable;
mod ffi;
mod host;
#[cfg(feature = "python")]
mod interrupts;
#[cfg(feature = "python")]
mod python;
mod turns;

/// Another host has its own ways with signals.
#[cfg(not(feature = "python"))]
mod interrupts {
    pub fn has_raised() -> bool {
        false
    }

    pub use has_raised as raise_soon;
}

use std::cell::Cell;

use hlolift::{Compiled, Instance, Scratch};

/// Lends this thread's working memory. A call from within a host callback gets a fresh one.
fn with_scratch<T>(work: impl FnOnce(&mut Scratch) -> T) -> T {
    thread_local!(static SCRATCH: Cell<Option<Box<Scratch>>> = const { Cell::new(None) });
    let mut scratch = SCRATCH.take().unwrap_or_else(|| {
        let mut scratch = Box::<Scratch>::default();
        scratch.cancel_when(interrupts::has_raised);
        scratch
    });
    let outcome = work(&mut scratch);
    SCRATCH.set(Some(scratch));
    outcome
}

/// The instance that `slot` keeps, which the first call makes, as one of `compiled`.
fn instance_in<'s>(
    slot: &'s mut Option<Instance>,
    compiled: &Compiled,
) -> hlolift::Result<&'s mut Instance> {
    match slot {
        Some(instance) => instance.switch_to(compiled).map(|()| instance),
        empty => {
            let instance = empty.insert(compiled.instance()?);
            instance.cancel_when(interrupts::has_raised);
            Ok(instance)
        }
    }
}
