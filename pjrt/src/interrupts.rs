//! Ctrl-C during a call. Python runs the handlers of signals only when its main thread asks, so a
//! long call there asks now and then, and ends if a handler raises.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::time::{Duration, Instant};

use pyo3::prelude::*;

/// Asking takes the GIL, which a busy thread holds for 5 ms at a time.
const BETWEEN_ASKS: Duration = Duration::from_millis(100);

thread_local! {
    static LAST_ASKED: Cell<Option<Instant>> = const { Cell::new(None) };
    /// The process in which this thread was found not to be the main one. A fork makes it so.
    static NOT_MAIN_IN: Cell<Option<u32>> = const { Cell::new(None) };
    static RAISED: Cell<Option<PyErr>> = const { Cell::new(None) };
}

/// Whether a signal's handler has raised. [`take`] or [`raise_soon`] then has the exception.
pub fn has_raised() -> bool {
    if LAST_ASKED.get().is_some_and(|then| then.elapsed() < BETWEEN_ASKS) {
        return false;
    }
    LAST_ASKED.set(Some(Instant::now()));
    let process = Some(std::process::id());
    if NOT_MAIN_IN.get() == process {
        return false;
    }
    let ask = |python: Python| {
        python.check_signals()?;
        let threading = python.import("threading")?;
        let main = threading.call_method0("main_thread")?.getattr("ident")?;
        if main.ne(threading.call_method0("get_ident")?)? {
            NOT_MAIN_IN.set(process);
        }
        Ok(())
    };
    let Some(Err(raised)) = Python::try_attach(ask) else { return false };
    RAISED.set(Some(raised));
    true
}

pub fn take() -> Option<PyErr> {
    RAISED.take()
}

/// Has the interpreter raise the exception as soon as it runs again, if there is one. JAX would turn
/// an error of the plugin into an exception of its own.
pub fn raise_soon() -> bool {
    extern "C" fn raise(_: *mut c_void) -> c_int {
        let Some(raised) = take() else { return 0 };
        Python::attach(|python| raised.restore(python));
        -1
    }
    let Some(raised) = take() else { return false };
    RAISED.set(Some(raised));
    // SAFETY: any thread may add a call, without the GIL. It runs on the main thread, which this is.
    let is_added = unsafe { pyo3::ffi::Py_AddPendingCall(Some(raise), std::ptr::null_mut()) } == 0;
    if !is_added {
        take();
    }
    is_added
}
