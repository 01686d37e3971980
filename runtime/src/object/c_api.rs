//! What this crate exports as a static library. Every object's header declares it.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};

use super::host::{Host, LAST_ERROR, remember};
use crate::Library;

/// # Safety
/// `description` must end in a zero byte.
#[unsafe(no_mangle)]
unsafe extern "C" fn hlolift_host_new(
    description: *const c_char,
    threads: usize,
) -> Option<Box<Host>> {
    // SAFETY: the caller's promise.
    let description = unsafe { CStr::from_ptr(description) };
    let host = Host::new(description, &Library::default(), (threads > 0).then_some(threads));
    host.inspect_err(remember).ok().map(Box::new)
}

#[unsafe(no_mangle)]
extern "C" fn hlolift_host_free(_: Option<Box<Host>>) {}

#[unsafe(no_mangle)]
extern "C" fn hlolift_error() -> *const c_char {
    LAST_ERROR.with_borrow(|message| message.as_ptr())
}
