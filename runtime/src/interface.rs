//! The C interface of an object, as its header declares it.

use crate::abi::Services;

/// What follows a model's name in each of its exported symbols.
pub mod suffix {
    /// A [`Call`](super::Call), or with open sizes an [`OpenCall`](super::OpenCall).
    pub const CALL: &str = "_call";
    /// JSON, and then a zero byte.
    pub const DESCRIPTION: &str = "_description";
    /// The stored values of the weights that have become arguments.
    pub const START: &str = "_start";
    /// Only with code for several processors: which of it runs here, counted from the least, or -1.
    pub const CPU: &str = "_cpu";
    /// The first values of the variables.
    pub const INITIAL: &str = "_initial";
    /// From the values of the open sizes to the scratch bytes, followed by the length and the
    /// sizes of each argument and result.
    pub const MEASURE: &str = "_measure";
    /// The prepared weights and the constants.
    pub const WEIGHTS: &str = "_weights";
}

/// A file of weights starts with these bytes, and then eight that its object checks.
pub const WEIGHTS_MAGIC: &[u8; 16] = b"hlolift weights\n";
pub const WEIGHTS_HEADING_BYTES: usize = 64;
/// That of the file, which otherwise has the name of its object.
pub const WEIGHTS_EXTENSION: &str = "weights";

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
