//! The variables of a model, which its callers use one at a time.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Mutex, PoisonError};

use hlolift::{Result, TensorError};

#[derive(Default)]
pub struct Turns<T> {
    /// The number of the process in the high half, and how many of its threads have or await a
    /// turn in the low half. Those of a parent never finish in a forked child.
    callers: AtomicU64,
    state: Mutex<T>,
}

struct Caller<'t>(&'t AtomicU64);

impl Drop for Caller<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}

impl<T> Turns<T> {
    #[cfg(feature = "python")]
    pub fn new(state: T) -> Self {
        Self { callers: AtomicU64::new(0), state: state.into() }
    }
    pub fn take<R>(&self, work: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        let process = u64::from(std::process::id());
        let join = |callers: u64| match callers as u32 {
            0 => Some(process << 32 | 1),
            _ => (callers >> 32 == process).then_some(callers + 1),
        };
        self.callers.fetch_update(SeqCst, SeqCst, join).map_err(|_| {
            TensorError::new(
                "the process was forked while another thread was updating this model's \
                 variables, which may be half written: load the model again",
            )
        })?;
        let _caller = Caller(&self.callers);
        work(&mut self.state.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
