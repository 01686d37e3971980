//! hlolift as a PJRT plugin, on which every call has finished when it returns.
//!
//! `api` fills the table of C functions, `ffi` adapts them to Rust, and the other modules hold one
//! kind of PJRT object each. With the `python` feature the same library is a Python module too.

mod api;
mod buffer;
mod client;
mod devices;
mod error;
mod event;
mod executable;
mod ffi;
mod handlers;
mod host;
#[cfg(feature = "python")]
mod interrupts;
mod layouts;
mod profiler;
#[cfg(feature = "python")]
mod python;
mod scratch;
mod transfers;
mod turns;

/// Another host has its own ways with signals.
#[cfg(not(feature = "python"))]
mod interrupts {
    pub fn has_raised() -> bool {
        false
    }

    pub use has_raised as raise_soon;
}

use hlolift::{Compiled, Instance};

/// The instance that `slot` keeps, which the first call makes, as one of `compiled`.
fn instance_in<'s>(
    slot: &'s mut Option<Instance>,
    compiled: &Compiled,
) -> hlolift::Result<&'s mut Instance> {
    match slot {
        Some(instance) => instance.switch_to(compiled).map(|()| instance),
        empty => {
            let instance = empty.insert(compiled.instance()?);
            instance.cancel_when(devices::running::is_cancelled);
            Ok(instance)
        }
    }
}
