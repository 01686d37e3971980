//! The C interface of an object, as its header declares it.

use crate::abi::Services;

/// What follows a model's name in each of its exported symbols.
pub mod suffix {
    /// A [`Call`](super::Call), or with open sizes an [`OpenCall`](super::OpenCall).
    pub const CALL: &str = "_call";
    /// JSON, and then a zero byte.
    pub const DESCRIPTION: &str = "_description";
    /// The first values of the variables.
    pub const START: &str = "_start";
    pub const INITIAL: &str = "_initial";
    /// From the values of the open sizes to the scratch bytes, followed by the length and the
    /// sizes of each argument and result.
    pub const MEASURE: &str = "_measure";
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

/// As [`Call`], where `sizes` are the values of the description's symbols.
pub type OpenCall = unsafe extern "C" fn(
    sizes: *const usize,
    inputs: *const *mut u8,
    outputs: *const *mut u8,
    scratch: *mut u8,
    scratch_bytes: usize,
    host: *const Services,
) -> i32;

/// An object's `NAME_call`.
#[derive(Clone, Copy)]
pub enum AnyCall {
    Fixed(Call),
    Open(OpenCall),
}
