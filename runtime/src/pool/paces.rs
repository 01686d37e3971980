//! How long the tasks of each kernel have taken, and so how many threads they repay. No result depends on it.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::abi::Kernel;

/// A smaller pool gives every kernel all its threads.
pub const LEAST_THREADS: usize = 5;
/// With less work, a thread's share would take no longer than handing it over.
const LEAST_SHARE_PICOSECONDS: u64 = 3_000_000;
const TIME_BITS: u32 = 40;
const LONGEST: u64 = (1 << TIME_BITS) - 1;

/// Each entry has a tag of its kernel, above the picoseconds of a task.
pub struct Paces(Box<[AtomicU64; 1 << 12]>);

#[derive(Clone, Copy)]
pub struct Pace<'p> {
    entry: &'p AtomicU64,
    tag: u64,
}

impl Default for Paces {
    fn default() -> Self {
        Self(Box::new([const { AtomicU64::new(0) }; _]))
    }
}

impl Paces {
    pub fn of(&self, kernel: Kernel) -> Pace<'_> {
        let hash = (kernel as usize as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        Pace { entry: &self.0[(hash >> 28) as usize % self.0.len()], tag: hash >> TIME_BITS | 1 }
    }
}

impl Pace<'_> {
    fn picoseconds(&self) -> Option<u64> {
        Some(self.entry.load(Relaxed))
            .filter(|entry| entry >> TIME_BITS == self.tag)
            .map(|entry| entry & LONGEST)
    }

    /// A power of two, so that kernels of like cost divide their tensors alike. Two keep it being timed.
    pub fn threads_for(&self, tasks: usize) -> usize {
        let repaid = |time: u64| {
            (time.saturating_mul(tasks as u64) / LEAST_SHARE_PICOSECONDS)
                .clamp(2, 1 << 16)
                .next_power_of_two()
        };
        self.picoseconds().map_or(tasks, |time| tasks.min(repaid(time) as usize))
    }

    /// It believes a longer time at once, since open sizes may have grown, and a shorter one slowly.
    pub fn note(&self, time: Duration, tasks: usize) {
        let each = (time.as_nanos() * 1000 / tasks as u128).min(LONGEST.into()) as u64;
        let each = self.picoseconds().map_or(each, |before| each.max(before - before / 4));
        self.entry.store(self.tag << TIME_BITS | each, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_follow_the_work() {
        unsafe extern "C" fn kernel(_: *const *mut u8, _: usize, _: usize) {}
        let paces = Paces::default();
        let pace = paces.of(kernel);
        assert_eq!(pace.threads_for(500), 500);
        pace.note(Duration::from_micros(1), 10);
        assert_eq!([4, 200, 3000].map(|tasks| pace.threads_for(tasks)), [2, 8, 128]);
        pace.note(Duration::from_millis(1), 10);
        assert_eq!(pace.threads_for(200), 200);
    }
}
