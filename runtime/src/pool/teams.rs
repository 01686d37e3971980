//! Which workers each of several callers gets.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

pub struct Teams {
    workers: usize,
    /// Workers are reserved so many at a time, which makes the reservations one word.
    group: usize,
    reserved: AtomicU64,
    callers: AtomicUsize,
}

/// A thread that has a kernel to run.
pub struct Caller<'t>(&'t Teams);

pub struct Team<'t> {
    teams: &'t Teams,
    groups: Range<u32>,
}

fn bits(groups: &Range<u32>) -> u64 {
    u64::MAX >> (64 - groups.len()) << groups.start
}

impl Teams {
    pub fn new(workers: usize) -> Self {
        Self { workers, group: workers.div_ceil(64).max(1), reserved: 0.into(), callers: 0.into() }
    }

    pub fn enter(&self) -> Caller<'_> {
        self.callers.fetch_add(1, Relaxed);
        Caller(self)
    }
}

impl Caller<'_> {
    /// Up to so many workers in a row. The callers themselves count as threads, and all get equal parts.
    pub fn reserve(&self, wanted: usize) -> Option<Team<'_>> {
        let Teams { workers, group, reserved, callers } = self.0;
        let fair = ((workers + 1) / callers.load(Relaxed)).saturating_sub(1);
        let (count, all) =
            (wanted.min(fair).div_ceil(*group) as u32, workers.div_ceil(*group) as u32);
        let mut groups = 0..0;
        let take = |taken: u64| {
            let first = taken.trailing_ones();
            groups = first..all.min(first + count.min(taken.checked_shr(first)?.trailing_zeros()));
            (!groups.is_empty()).then(|| taken | bits(&groups))
        };
        reserved.fetch_update(Acquire, Relaxed, take).ok()?;
        Some(Team { teams: self.0, groups })
    }
}

impl Team<'_> {
    pub fn workers(&self) -> Range<usize> {
        let worker = |group: u32| self.teams.workers.min(group as usize * self.teams.group);
        worker(self.groups.start)..worker(self.groups.end)
    }
}

impl Drop for Caller<'_> {
    fn drop(&mut self) {
        self.0.callers.fetch_sub(1, Relaxed);
    }
}

impl Drop for Team<'_> {
    fn drop(&mut self) {
        self.teams.reserved.fetch_and(!bits(&self.groups), Release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn callers_get_equal_parts() {
        let teams = Teams::new(15);
        let (first, second) = (teams.enter(), teams.enter());
        let both = [first.reserve(100).unwrap(), second.reserve(3).unwrap()];
        assert_eq!(both.each_ref().map(Team::workers), [0..7, 7..10]);
        drop(both);
        drop(second);
        assert_eq!(first.reserve(100).unwrap().workers(), 0..15);
    }

    #[test]
    fn more_callers_than_cores_work_alone() {
        let teams = Teams::new(1);
        assert!([teams.enter(), teams.enter(), teams.enter()][0].reserve(1).is_none());
    }

    #[test]
    fn a_large_pool_can_be_taken_whole() {
        for workers in [63, 64, 65, 127, 1023] {
            let teams = Teams::new(workers);
            let caller = teams.enter();
            let team = caller.reserve(usize::MAX).unwrap();
            assert_eq!(team.workers(), 0..workers);
            assert!(caller.reserve(1).is_none());
        }
    }
}
