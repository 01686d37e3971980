//! Asks this machine what it is.

#![allow(unsafe_code)]

use std::sync::LazyLock;

use crate::{Caches, Capabilities};

/// Whether this process can use the capabilities of a level. Asking for matrices asks the system for them.
pub fn has(wanted: Capabilities) -> bool {
    static MAY_USE_AMX: LazyLock<bool> = LazyLock::new(request_amx);
    is_present(wanted) && (!wanted.contains(Capabilities::MATRICES) || *MAY_USE_AMX)
}

#[cfg(target_arch = "x86_64")]
fn is_present(wanted: Capabilities) -> bool {
    use std::arch::x86_64::{__cpuid_count, _xgetbv, CpuidResult};
    use std::collections::BTreeMap;

    use crate::features::{Word, features, saved_registers};

    // `cpuid` takes many microseconds under a hypervisor.
    static LEAVES: LazyLock<BTreeMap<(u32, u32), CpuidResult>> = LazyLock::new(|| {
        let all = [Capabilities::all(), !Capabilities::AVX512].into_iter().flat_map(features);
        let words = all.flat_map(|feature| [feature.word, feature.word.last_leaf()]);
        let leaves =
            std::collections::BTreeSet::from_iter(words.map(|word| (word.leaf, word.subleaf)));
        leaves.into_iter().map(|own| (own, __cpuid_count(own.0, own.1))).collect()
    });
    let read = |word: Word| {
        let found = LEAVES[&(word.leaf, word.subleaf)];
        [found.eax, found.ebx, found.ecx, found.edx][word.register]
    };
    let saved = saved_registers(wanted);
    wanted.contains(Capabilities::SSE)
        && features(wanted).all(|f| f.word.leaf <= read(f.word.last_leaf()) && read(f.word) >> f.bit & 1 == 1)
        // SAFETY: the features of AVX2 include the one that `xgetbv` needs.
        && (saved == 0 || saved & !unsafe { _xgetbv(0) as u32 } == 0)
}

#[cfg(target_arch = "aarch64")]
fn is_present(wanted: Capabilities) -> bool {
    use std::arch::is_aarch64_feature_detected as has;
    let optional = [
        (Capabilities::DOT_BYTES, has!("dotprod")),
        (Capabilities::DOT_OCTETS, has!("i8mm")),
        (Capabilities::DOT_BFLOATS, has!("bf16")),
    ];
    wanted.contains(Capabilities::NEON)
        && optional.into_iter().all(|(one, is_present)| is_present || !wanted.contains(one))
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
