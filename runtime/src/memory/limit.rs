//! The most memory that this process can hope to use.

#![allow(unsafe_code)]

use std::sync::LazyLock;

use hlo::{Result, require};

/// Any machine has this much, so smaller requests need not ask the system.
const ALWAYS_AVAILABLE: usize = 16 << 20;

/// Where a container sees its limit, under cgroups v2 and v1.
const CONTAINER_LIMITS: [&str; 2] =
    ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];

static LIMIT: LazyLock<usize> = LazyLock::new(|| {
    let physical = system_value(libc::_SC_PHYS_PAGES).saturating_mul(page_bytes());
    let limit = |path: &&str| std::fs::read_to_string(path).ok()?.trim().parse().ok();
    CONTAINER_LIMITS.iter().filter_map(limit).fold(physical, usize::min)
});

/// Refuses a need that exceeds the machine's memory. The system would grant it and then kill the
/// process once the pages are touched.
pub fn check_memory(bytes: usize, purpose: impl std::fmt::Display) -> Result<()> {
    require!(
        bytes <= ALWAYS_AVAILABLE || bytes <= *LIMIT,
        "{purpose} needs {} of memory, which exceeds this machine's limit of {}",
        size(bytes),
        size(*LIMIT)
    );
    Ok(())
}

pub(super) fn page_bytes() -> usize {
    system_value(libc::_SC_PAGESIZE)
}

fn system_value(name: libc::c_int) -> usize {
    // SAFETY: `sysconf` only reads its argument.
    unsafe { libc::sysconf(name) as usize }
}

pub(super) fn size(bytes: usize) -> String {
    const UNITS: [&str; 7] = ["bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    match bytes.max(1).ilog2() as usize / 10 {
        0 => format!("{bytes} bytes"),
        unit => format!("{:.1} {}", bytes as f64 / (1u64 << (10 * unit)) as f64, UNITS[unit]),
    }
}
