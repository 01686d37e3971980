//! The floating-point mode of a thread. Libraries such as PyTorch set it to flush subnormals, and a
//! new thread inherits it.

#![allow(unsafe_code)]

use std::panic::{AssertUnwindSafe, catch_unwind};

/// Runs `work` with rounding to nearest, subnormals kept and no traps, and then gives the thread
/// its own mode back. If that is the default, this only reads a register.
#[inline]
pub fn in_default_float_mode<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(register::Bits);
    impl Drop for Restore {
        fn drop(&mut self) {
            register::write(self.0);
        }
    }
    let _restore = enter_default().map(Restore);
    work()
}

/// Runs a user's code in the middle of ours. It must not unwind into compiled code, and no
/// floating-point mode passes in or out.
pub(crate) fn as_foreign_code<T>(work: impl FnOnce() -> T) -> std::thread::Result<T> {
    in_default_float_mode(|| {
        let outcome = catch_unwind(AssertUnwindSafe(work));
        enter_default();
        outcome
    })
}

/// Returns the old state, if its mode was another. Writing the register stalls the processor.
#[inline]
fn enter_default() -> Option<register::Bits> {
    let old = register::read();
    (old & register::MODE != register::DEFAULT).then(|| {
        register::write(register::DEFAULT);
        old
    })
}

#[cfg(target_arch = "x86_64")]
mod register {
    use std::arch::asm;

    pub type Bits = u32;
    pub const DEFAULT: Bits = 0x1f80;
    /// The other bits of MXCSR record exceptions.
    pub const MODE: Bits = 0xffc0;

    #[inline]
    pub fn read() -> Bits {
        let mut bits = 0;
        // SAFETY: this writes four bytes to `bits`.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut bits, options(nostack, preserves_flags)) };
        bits
    }

    #[inline]
    pub fn write(bits: Bits) {
        // SAFETY: the value is the mode that Rust assumes, or the one that the caller came with.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const bits, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod register {
    use std::arch::asm;

    pub type Bits = u64;
    pub const DEFAULT: Bits = 0;
    pub const MODE: Bits = !0;

    #[inline]
    pub fn read() -> Bits {
        let bits;
        // SAFETY: any program may read FPCR.
        unsafe { asm!("mrs {}, fpcr", out(reg) bits, options(nostack, preserves_flags)) };
        bits
    }

    #[inline]
    pub fn write(bits: Bits) {
        // SAFETY: the value is the mode that Rust assumes, or the one that the caller came with.
        unsafe { asm!("msr fpcr, {}", in(reg) bits, options(nostack, preserves_flags)) };
    }
}
