//! The memory that the C library holds on to.

#![allow(unsafe_code)]

/// Gives the system back the free parts of the heap, which glibc keeps wherever anything lies above them.
pub fn trim_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it touches only free memory.
    unsafe {
        libc::malloc_trim(0)
    };
}
