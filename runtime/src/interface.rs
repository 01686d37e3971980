//! The C interface of an object, as its header declares it.

use std::ffi::c_void;

use crate::abi::Kernel;

/// What follows a model's name in each of its exported symbols.
pub mod suffix {
    /// A [`Call`](super::Call).
    pub const CALL: &str = "_call";
    /// JSON, and then a zero byte.
    pub const DESCRIPTION: &str = "_description";
    /// The first values of the variables.
    pub const INITIAL: &str = "_initial";
    /// The prepared weights and the constants.
    pub const WEIGHTS: &str = "_weights";
}

/// `inputs` are the arguments. `outputs` are the results and then the variables.
pub type Call = unsafe extern "C" fn(
    inputs: *const *mut u8,
    outputs: *const *mut u8,
    scratch: *mut u8,
    host: *const Services,
) -> i32;

pub type ParallelFor =
    unsafe extern "C" fn(pool: *const c_void, Kernel, data: *const *mut u8, count: usize);

pub type LibraryCall =
    unsafe extern "C" fn(library: *const c_void, call: usize, buffers: *const *mut u8) -> i32;

/// `hlolift_host`. Each member may be null.
#[repr(C)]
pub struct Services {
    pub parallel_for: Option<ParallelFor>,
    pub pool: *const c_void,
    pub library_call: Option<LibraryCall>,
    pub library: *const c_void,
    /// A copy of the object's weights, to be read in their place.
    pub weights: *const u8,
}
