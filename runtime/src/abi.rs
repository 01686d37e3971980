//! The contract between compiled code and whoever runs it.

/// Computes the tasks `begin..end` of a kernel over the buffers in `arguments`.
pub type Kernel = unsafe extern "C" fn(arguments: *const *mut u8, begin: usize, end: usize);

/// A compiled function. It returns 0, or the status of the library call that failed.
pub type Entry = unsafe extern "C" fn(context: *const Context) -> i32;

/// All that compiled code knows of its surroundings.
#[repr(C)]
pub struct Context {
    /// Scratch memory, aligned to [`ALIGNMENT`].
    pub arena: *mut u8,
    /// The parameters, then the results, then the constants. They need no alignment.
    pub buffers: *const *mut u8,
    /// Runs each of `0..tasks` exactly once, in ranges of any size, and waits for them.
    pub parallel_for:
        unsafe extern "C" fn(*const Context, Kernel, arguments: *const *mut u8, tasks: usize),
    /// Makes the numbered library call on its operands, followed by its results, which are aligned
    /// for their elements and overlap nothing. 0 is success.
    pub library_call:
        unsafe extern "C" fn(*const Context, call: usize, arguments: *const *mut u8) -> i32,
    /// A hint that the numbered buffer will not be read again soon.
    pub release: unsafe extern "C" fn(*const Context, buffer: usize),
    /// For the use of the three functions above.
    pub host: *const (),
}

pub const ALIGNMENT: usize = 64;

/// The most stack that a kernel uses.
pub const KERNEL_STACK_BYTES: usize = 512 << 10;
