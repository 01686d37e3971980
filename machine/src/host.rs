//! Asks this machine what it is.

#![allow(unsafe_code)]

use std::sync::LazyLock;

use crate::{Caches, Capabilities};

/// Whether this process can use these capabilities of x86-64. Asking for matrices asks the system
/// for them.
pub fn has(wanted: Capabilities) -> bool {
    // `cpuid` takes many microseconds under a hypervisor.
    static PRESENT: LazyLock<Capabilities> = LazyLock::new(present);
    static MAY_USE_AMX: LazyLock<bool> = LazyLock::new(request_amx);
    PRESENT.contains(wanted) && (!wanted.contains(Capabilities::MATRICES) || *MAY_USE_AMX)
}

#[cfg(target_arch = "x86_64")]
fn present() -> Capabilities {
    use std::arch::x86_64::{__cpuid_count, _xgetbv};
    use std::collections::BTreeMap;

    use crate::features::{Word, features, saved_registers};

    let mut leaves = BTreeMap::new();
    let mut read = |word: Word| {
        let found = *leaves
            .entry((word.leaf, word.subleaf))
            .or_insert_with(|| __cpuid_count(word.leaf, word.subleaf));
        [found.eax, found.ebx, found.ecx, found.edx][word.register]
    };
    let mut has_features = |wanted| {
        features(wanted)
            .all(|f| f.word.leaf <= read(f.word.last_leaf()) && read(f.word) >> f.bit & 1 == 1)
    };
    // SAFETY: the features of AVX2 include the one that `xgetbv` needs.
    let saved = if has_features(Capabilities::AVX2) { unsafe { _xgetbv(0) as u32 } } else { 0 };
    let x86 = Capabilities::all() - Capabilities::NEON;
    x86.iter().filter(|&one| has_features(one) && saved_registers(one) & !saved == 0).collect()
}

#[cfg(not(target_arch = "x86_64"))]
fn present() -> Capabilities {
    Capabilities::empty()
}

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
fn request_amx() -> bool {
    let [call, code, state] = crate::features::AMX_REQUEST.map(libc::c_long::from);
    // SAFETY: the call takes no pointer, and only lets the process use more registers.
    unsafe { libc::syscall(call, code, state) == 0 }
}

#[cfg(not(all(target_arch = "x86_64", target_os = "linux")))]
fn request_amx() -> bool {
    false
}

/// `None` where the C library does not say.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub fn caches() -> Option<Caches> {
    let size = |name| {
        // SAFETY: the call takes no pointer.
        let bytes = unsafe { libc::sysconf(name) };
        usize::try_from(bytes).ok().filter(|&bytes| bytes >= 16 << 10)
    };
    let (first, second) = (size(libc::_SC_LEVEL1_DCACHE_SIZE)?, size(libc::_SC_LEVEL2_CACHE_SIZE)?);
    Some(Caches { first, second })
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn caches() -> Option<Caches> {
    None
}
