//! What only a program may decide, and no library: how the process meets its limits.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};

pub fn set_up() {
    runtime::files::map_in_place();
    #[cfg(unix)]
    // SAFETY: ignoring a signal runs no code. A write past `ulimit -f` is then an error.
    unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN)
    };
    runtime::process::threads::share_arenas();
}

/// The system's allocator, except that running out is a refusal and not an abort.
pub struct Allocator;

fn or_exit(pointer: *mut u8) -> *mut u8 {
    const STANDARD_ERROR: libc::c_int = 2;
    const MESSAGE: &str = "error: out of memory: the model needs more than the process may have; \
                           see `ulimit -v` and `ulimit -d`\n";
    if pointer.is_null() {
        // SAFETY: the pointer and the length are those of the message.
        unsafe {
            libc::write(STANDARD_ERROR, MESSAGE.as_ptr().cast(), MESSAGE.len() as _);
            libc::_exit(1);
        }
    }
    pointer
}

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises.
        or_exit(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises.
        or_exit(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promises.
        or_exit(unsafe { System.realloc(pointer, layout, size) })
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises.
        unsafe { System.dealloc(pointer, layout) }
    }
}
