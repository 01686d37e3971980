//! What the surrounding process may do to us: change the floating-point mode, send signals, and
//! ration threads.

mod float_mode;
mod heap;
#[cfg_attr(windows, path = "no_signals.rs")]
mod signals;
pub mod threads;

pub(crate) use float_mode::as_foreign_code;
pub use float_mode::in_default_float_mode;
pub use signals::Deferral;

pub use heap::trim_heap;
