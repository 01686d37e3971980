//! Asks this machine what it is.

#![allow(unsafe_code)]

use super::Processor;

/// The best level, up to `most`, that this process can use.
#[cfg(target_arch = "x86_64")]
pub fn best(most: Processor) -> Option<Processor> {
    use std::sync::LazyLock;

    // `cpuid` takes many microseconds under a hypervisor.
    static LEVEL: LazyLock<Option<Processor>> = LazyLock::new(level);
    static MAY_USE_AMX: LazyLock<bool> = LazyLock::new(request_amx);
    LEVEL.map(|level| match level.min(most) {
        Processor::V4Amx if !*MAY_USE_AMX => Processor::V4Bf16,
        level => level,
    })
}

#[cfg(not(target_arch = "x86_64"))]
pub fn best(_: Processor) -> Option<Processor> {
    cfg!(target_arch = "aarch64").then_some(Processor::Arm)
}

#[cfg(target_arch = "x86_64")]
fn level() -> Option<Processor> {
    use std::arch::x86_64::{__cpuid_count, _xgetbv};
    use std::collections::BTreeMap;

    use super::{FEATURES, Word};

    let mut leaves = BTreeMap::new();
    let mut read = |word: Word| {
        let found = *leaves
            .entry((word.leaf, word.subleaf))
            .or_insert_with(|| __cpuid_count(word.leaf, word.subleaf));
        [found.eax, found.ebx, found.ecx, found.edx][word.register]
    };
    let mut is_usable = |level: Processor| {
        let saved = level.saved_registers();
        level.features().all(|f| f.word.leaf <= read(f.word.last_leaf()) && read(f.word) >> f.bit & 1 == 1)
            // SAFETY: a level that needs registers saved has the feature that `xgetbv` needs.
            && (saved == 0 || unsafe { _xgetbv(0) } as u32 & saved == saved)
    };
    FEATURES.iter().map(|feature| feature.level).take_while(|&level| is_usable(level)).last()
}

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
fn request_amx() -> bool {
    let [call, code, state] = super::AMX_REQUEST.map(libc::c_long::from);
    // SAFETY: the call takes no pointer, and only lets the process use more registers.
    unsafe { libc::syscall(call, code, state) == 0 }
}

#[cfg(all(target_arch = "x86_64", not(target_os = "linux")))]
fn request_amx() -> bool {
    false
}
