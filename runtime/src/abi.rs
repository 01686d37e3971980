//! The contract between compiled code and whoever runs it.

use std::cell::Cell;
use std::ffi::c_void;

use hlo::ops::Check;

/// Computes the tasks `begin..end` of a kernel over the buffers in `arguments`.
pub type Kernel = unsafe extern "C" fn(arguments: *const *mut u8, begin: usize, end: usize);

/// A compiled function. It returns a [`Status`].
pub type Entry = unsafe extern "C" fn(context: *const Context) -> i32;

/// Runs each of `0..tasks` exactly once, in ranges of any size, and waits for them.
pub type ParallelFor =
    unsafe extern "C" fn(pool: *const c_void, Kernel, arguments: *const *mut u8, tasks: usize);

/// Makes the numbered library call on its operands, followed by its results, which are aligned for
/// their elements and overlap nothing. 0 is success.
pub type LibraryCall =
    unsafe extern "C" fn(library: *const c_void, call: usize, buffers: *const *mut u8) -> i32;

/// What a host does for compiled code. This is `hlolift_host` in objects' headers, where each member
/// may be null.
#[repr(C)]
pub struct Services {
    pub parallel_for: Option<ParallelFor>,
    pub pool: *const c_void,
    pub library_call: Option<LibraryCall>,
    pub library: *const c_void,
    /// A copy of an object's weights, to be read in their place.
    pub weights: *const u8,
}

/// All that compiled code knows of its surroundings.
#[repr(C)]
pub struct Context {
    /// Scratch memory, aligned to [`ALIGNMENT`].
    pub arena: *mut u8,
    /// The parameters, then the results, then the constants. They need no alignment.
    pub buffers: *const *mut u8,
    /// Both functions are set if the code may call them.
    pub services: Services,
    /// A hint that the numbered buffer will not be read again soon.
    pub release: unsafe extern "C" fn(*const Context, buffer: usize),
    /// Called when the fuel is used up. It refills that, and returns a [`Status`] to stop with.
    pub poll: unsafe extern "C" fn(*const Context) -> i32,
    /// How many more operations may be done before the next poll.
    pub fuel: Cell<i64>,
    /// The values of the open sizes' symbols, by their numbers. The caller has checked them, and the code
    /// writes those that depend on the data.
    pub symbols: *mut usize,
}

/// The operations between two polls: a millisecond of a product, or some tens of scalar code.
pub const FUEL: u64 = 1 << 26;

/// How a call ends. Those that an object can return are `hlolift_status`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Ok = 0,
    UnsupportedCpu = 1,
    NoLibrary = 2,
    CallFailed = 3,
    CheckFailed = 4,
    BadSizes = 5,
    SizeExceeded = 6,
    NoWeights = 7,
    Cancelled = -1,
}

/// What a failed check leaves at the start of the arena. Objects' headers rely on this layout.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Failure {
    pub check: u64,
    /// The bits of the values that it shows.
    pub shown: [u64; Check::MOST_SHOWN],
}

pub const ALIGNMENT: usize = 64;

/// The most stack that a kernel uses.
pub const KERNEL_STACK_BYTES: usize = 512 << 10;
