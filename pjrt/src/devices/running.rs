//! The call that a thread is running, for the functions that compiled code calls back.

#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::AtomicI32;

use super::Device;
use super::exchange::Mail;

/// An object of the host's that handlers may ask for during one call.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct UserData {
    pub type_id: i64,
    pub data: *mut c_void,
}

// SAFETY: the host offers it to handlers on any thread.
unsafe impl Send for UserData {}
// SAFETY: as above.
unsafe impl Sync for UserData {}

/// What the devices of one call share.
pub struct Call {
    pub id: i64,
    pub mail: Option<Mail>,
    pub user_data: Vec<UserData>,
    /// That of the error that a handler has returned, or zero.
    pub code: AtomicI32,
}

thread_local!(static CURRENT: RefCell<Option<(Arc<Call>, &'static Device)>> = const { RefCell::new(None) });

/// A callback may make calls of its own.
pub fn within<T>(call: &Arc<Call>, device: &'static Device, work: impl FnOnce() -> T) -> T {
    let outer = CURRENT.replace(Some((call.clone(), device)));
    let outcome = work();
    CURRENT.set(outer);
    outcome
}

pub fn current() -> Option<Arc<Call>> {
    CURRENT.with_borrow(|current| Some(current.as_ref()?.0.clone()))
}

pub fn device() -> Option<&'static Device> {
    CURRENT.with_borrow(|current| Some(current.as_ref()?.1))
}

/// Whether another device has failed, or a signal's handler has raised.
pub fn is_cancelled() -> bool {
    current().is_some_and(|call| call.mail.as_ref().is_some_and(Mail::has_failed))
        || crate::interrupts::has_raised()
}
