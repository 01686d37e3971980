//! The most memory that this process can hope to use.

#![allow(unsafe_code)]

use std::fs::{read, read_to_string};
use std::time::{Duration, Instant};

use hlo::{Error, Result};

use super::cgroup_limit;
use crate::fork::Lock;

/// Any machine has this much, so smaller requests need not ask the system.
const ALWAYS_AVAILABLE: usize = 16 << 20;

/// A limit can change, and a process can move to another group, but asking takes a while.
const REMEMBERED_FOR: Duration = Duration::from_secs(1);

/// A number of bytes, and what messages call it.
type Limit = (usize, &'static str);

#[cfg(windows)]
macro_rules! resource_limit {
    ($resource:ident) => {
        None::<usize>
    };
}

/// The type differs between C libraries, so this cannot be a function.
#[cfg(unix)]
macro_rules! resource_limit {
    ($resource:ident) => {{
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
        // SAFETY: the call writes only to `limit`.
        unsafe { libc::getrlimit(libc::$resource, &mut limit) };
        (limit.rlim_cur != libc::RLIM_INFINITY).then_some(limit.rlim_cur as usize)
    }};
}

/// Refuses a need that exceeds the process's memory. The system may grant it and then kill the
/// process once the pages are touched.
pub fn check_memory(bytes: usize, purpose: impl std::fmt::Display) -> Result<()> {
    match (bytes > ALWAYS_AVAILABLE).then(limit) {
        Some((limit, name)) if bytes > limit => Err(Error::out_of_memory(format!(
            "{purpose} needs {} of memory, which exceeds {name} of {}",
            size(bytes),
            size(limit)
        ))),
        _ => Ok(()),
    }
}

pub fn memory_limit() -> usize {
    limit().0
}

fn limit() -> Limit {
    let resources = [
        (resource_limit!(RLIMIT_AS), "the `ulimit -v`"),
        (resource_limit!(RLIMIT_DATA), "the `ulimit -d`"),
    ];
    let resources = resources.into_iter().filter_map(|(bytes, name)| Some((bytes?, name)));
    resources.fold(machine_limit(), Limit::min)
}

fn machine_limit() -> Limit {
    static KNOWN: Lock<Option<(Instant, Limit)>> = Lock::new(None);
    let ask = || {
        let physical = physical_bytes();
        let [groups, mounts] = ["/proc/self/cgroup", "/proc/self/mountinfo"]
            .map(|path| String::from_utf8_lossy(&read(path).unwrap_or_default()).into_owned());
        match cgroup_limit(&groups, &mounts) {
            Some(bytes) if bytes < physical => (bytes, "the control group's limit"),
            _ => (physical, "this machine's limit"),
        }
    };
    KNOWN.with(|known| {
        known.take_if(|(time, _)| time.elapsed() > REMEMBERED_FOR);
        known.get_or_insert_with(|| (Instant::now(), ask())).1
    })
}

/// How much more the process may map, if `ulimit -v` or `ulimit -d` is set.
pub(crate) fn address_space_left() -> Option<usize> {
    // With the column of /proc/self/statm that counts against each.
    let limits = [(resource_limit!(RLIMIT_AS), 0), (resource_limit!(RLIMIT_DATA), 5)];
    let used_pages = |column| -> Option<usize> {
        read_to_string("/proc/self/statm").ok()?.split(' ').nth(column)?.parse().ok()
    };
    let left = |(limit, column): (Option<usize>, usize)| {
        Some(limit?.saturating_sub(used_pages(column).unwrap_or(0) * page_bytes()))
    };
    limits.into_iter().filter_map(left).min()
}

pub(super) fn file_size_limit() -> Option<usize> {
    resource_limit!(RLIMIT_FSIZE)
}

pub(super) fn page_bytes() -> usize {
    region::page::size()
}

#[cfg(unix)]
fn physical_bytes() -> usize {
    // SAFETY: `sysconf` only reads its argument.
    (unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) } as usize).saturating_mul(page_bytes())
}

#[cfg(windows)]
fn physical_bytes() -> usize {
    use windows_sys::Win32::System::SystemInformation::{GlobalMemoryStatusEx, MEMORYSTATUSEX};
    let mut status = MEMORYSTATUSEX {
        dwLength: size_of::<MEMORYSTATUSEX>() as u32,
        ullTotalPhys: u64::MAX,
        ..Default::default()
    };
    // SAFETY: the call writes only to `status`.
    unsafe { GlobalMemoryStatusEx(&mut status) };
    status.ullTotalPhys as usize
}

pub(crate) fn size(bytes: usize) -> String {
    const UNITS: [&str; 7] = ["bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    match bytes.max(1).ilog2() as usize / 10 {
        0 => format!("{bytes} bytes"),
        unit => format!("{:.1} {}", bytes as f64 / (1u64 << (10 * unit)) as f64, UNITS[unit]),
    }
}
