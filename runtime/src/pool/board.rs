//! How a team shares a job.
//!
//! The tasks are dealt out as one contiguous share for each thread, so that consecutive kernels find their
//! data in the same core's cache. A thread takes half of what is left of its share from the front until
//! it is empty, and then does the same from the back to the others, nearest first.
//!
//! The caller waits for tasks, never for threads: a worker that is asleep or has no core just loses
//! its share. A share's description is read only by a thread that holds unfinished tasks of it, and
//! written only when no task is unfinished, so jobs need no generation numbers. A thread that comes so
//! late that a share belongs to another job helps with that one.

use std::cell::UnsafeCell;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::Line;
use super::paces::Pace;
use crate::abi::Kernel;
use crate::timeline::{Activity, Timeline, noted};

/// How long a waiting thread keeps its core to itself, and when it stops polling. Waking a sleeper
/// takes some 50 µs, which the gaps between one model's kernels should not pay.
const SPIN: Duration = Duration::from_micros(40);
const WORKER_PATIENCE: Duration = Duration::from_micros(400);
const CALLER_PATIENCE: Duration = Duration::from_millis(2);
const CALLER_NAP: Duration = Duration::from_micros(50);

/// A share is cut into at most this many units, which halving takes in five chunks.
const UNITS: usize = 16;

pub struct Board {
    seats: Box<[Seat]>,
    closed: AtomicBool,
    timeline: Option<Arc<Timeline>>,
}

#[derive(Default)]
struct Seat {
    share: Line<Share>,
    /// These two are the caller's, if this worker is the first of its team.
    lead: Line<Share>,
    unfinished: Line<AtomicUsize>,
    asleep: AtomicBool,
    thread: OnceLock<Thread>,
}

#[derive(Default)]
struct Share {
    /// The units that nobody has taken: the first in the low half, the end in the high half.
    untaken: AtomicU32,
    /// Its workers, in the same form.
    team: AtomicU32,
    work: UnsafeCell<Option<Work>>,
}

// SAFETY: `work` follows the rule in the module's description, and its pointer is only passed on to
// a kernel whose caller is waiting.
unsafe impl Sync for Share {}
// SAFETY: as above.
unsafe impl Send for Share {}

#[derive(Clone, Copy)]
struct Work {
    kernel: Kernel,
    arguments: *const *mut u8,
    begin: usize,
    end: usize,
    unit: usize,
    /// The first worker of the team.
    first: usize,
}

impl Board {
    pub fn new(workers: usize, timeline: Option<Arc<Timeline>>) -> Self {
        Self {
            seats: (0..workers).map(|_| Seat::default()).collect(),
            closed: false.into(),
            timeline,
        }
    }

    pub fn workers(&self) -> usize {
        self.seats.len()
    }

    pub fn close(&self) {
        self.closed.store(true, SeqCst);
    }

    /// The caller has the rank 0.
    fn share(&self, team: &Range<usize>, rank: usize) -> &Share {
        match rank {
            0 => &self.seats[team.start].lead.0,
            _ => &self.seats[team.start + rank - 1].share.0,
        }
    }

    /// # Safety
    /// As for [`super::Pool::parallel_for`], and the caller must have reserved the team.
    pub unsafe fn run(
        &self,
        kernel: Kernel,
        arguments: *const *mut u8,
        tasks: Range<usize>,
        team: Range<usize>,
        pace: Option<Pace>,
    ) {
        let shares = tasks.len().min(team.len() + 1);
        let (team, size, larger) =
            (team.start..team.start + shares - 1, tasks.len() / shares, tasks.len() % shares);
        let (start, unfinished) = (
            |rank: usize| tasks.start + rank * size + rank.min(larger),
            &self.seats[team.start].unfinished.0,
        );
        unfinished.store(tasks.len(), Relaxed);
        // Backwards, so that a worker who sees its share also sees those of the workers it wakes.
        for rank in (0..shares).rev() {
            let (begin, end, share) = (start(rank), start(rank + 1), self.share(&team, rank));
            let unit = (end - begin).div_ceil(UNITS);
            // SAFETY: the last job is finished and this share is empty, so nobody reads `work`.
            unsafe {
                *share.work.get() =
                    Some(Work { kernel, arguments, begin, end, unit, first: team.start })
            };
            share.team.store((team.start | team.end << 16) as u32, Relaxed);
            share.untaken.store(((end - begin).div_ceil(unit) as u32) << 16, Release);
        }
        std::sync::atomic::fence(SeqCst);
        self.take_part(&team, 0, pace);
        // Sleeping frees a core for a worker that lost its own in the middle of a chunk.
        if !poll(CALLER_PATIENCE, || unfinished.load(Acquire) == 0) {
            while unfinished.load(Acquire) != 0 {
                thread::sleep(CALLER_NAP);
            }
        }
    }

    pub fn serve(&self, worker: usize) {
        let seat = &self.seats[worker];
        seat.thread.get_or_init(thread::current);
        let needed = || seat.share.0.has_work() || self.closed.load(SeqCst);
        while !self.closed.load(Relaxed) {
            if !poll(WORKER_PATIENCE, needed) {
                seat.asleep.store(true, SeqCst);
                if !needed() {
                    thread::park();
                }
                seat.asleep.store(false, Relaxed);
            } else if let team @ 1.. = seat.share.0.team.load(Relaxed) as usize {
                let team = team & 0xffff..team >> 16;
                self.take_part(&team, worker + 1 - team.start, None);
            }
        }
    }

    fn take_part(&self, team: &Range<usize>, rank: usize, pace: Option<Pace>) {
        // Sleepers are woken along a binary tree, since each costs its waker a system call.
        self.seats[team.clone()].iter().skip(2 * rank).take(2).for_each(Seat::wake_if_needed);
        let (thread, began) = (
            if rank == 0 { 0 } else { team.start + rank },
            pace.map(|pace| (pace, Instant::now())),
        );
        let (mut job, mut finished) = (team.start, 0);
        let report = |job: usize, finished: usize| {
            if finished > 0 {
                self.seats[job].unfinished.0.fetch_sub(finished, Release);
            }
        };
        let others = (0..(team.len() + 1).next_power_of_two()).map(|distance| rank ^ distance);
        for other in others.filter(|&other| other <= team.len()) {
            while let Some((first, tasks)) =
                self.share(team, other).run_chunk(other == rank, self.timeline.as_deref(), thread)
            {
                if first != job {
                    report(std::mem::replace(&mut job, first), std::mem::take(&mut finished));
                }
                finished += tasks;
            }
            if let Some((pace, began)) = began.as_ref().filter(|_| other == rank && finished > 0) {
                pace.note(began.elapsed(), finished);
            }
        }
        report(job, finished);
    }
}

impl Seat {
    fn wake_if_needed(&self) {
        if self.asleep.load(SeqCst)
            && self.share.0.has_work()
            && self.asleep.swap(false, SeqCst)
            && let Some(thread) = self.thread.get()
        {
            thread.unpark();
        }
    }
}

impl Share {
    fn has_work(&self) -> bool {
        let untaken = self.untaken.load(SeqCst);
        untaken & 0xffff != untaken >> 16
    }

    /// Runs half of the untaken units, and returns their job and how many tasks that was.
    fn run_chunk(
        &self,
        from_front: bool,
        timeline: Option<&Timeline>,
        thread: usize,
    ) -> Option<(usize, usize)> {
        let mut taken = 0..0;
        let take = |untaken: u32| {
            let (front, back) = (untaken & 0xffff, untaken >> 16);
            let half = (back - front).div_ceil(2);
            let rest;
            (taken, rest) = match from_front {
                true => (front..front + half, untaken + half),
                false => (back - half..back, untaken - (half << 16)),
            };
            (half > 0).then_some(rest)
        };
        self.untaken.fetch_update(Acquire, Relaxed, take).ok()?;
        // SAFETY: we hold unfinished tasks, so nobody writes `work`.
        let work = unsafe { *self.work.get() }?;
        let task = |unit: u32| work.end.min(work.begin + unit as usize * work.unit);
        let (begin, end) = (task(taken.start), task(taken.end));
        noted(timeline, Activity::Kernel(work.kernel as usize), Some(thread), || {
            // SAFETY: the promise made to `parallel_for`, whose caller waits for these tasks.
            unsafe { (work.kernel)(work.arguments, begin, end) }
        });
        Some((work.first, end - begin))
    }
}

/// Waits for `ready` without sleeping, and says whether it came in time.
fn poll(patience: Duration, ready: impl Fn() -> bool) -> bool {
    let mut started = None;
    loop {
        for _ in 0..64 {
            if ready() {
                return true;
            }
            std::hint::spin_loop();
        }
        let waited = started.get_or_insert_with(Instant::now).elapsed();
        if waited > patience {
            return false;
        } else if waited > SPIN {
            thread::yield_now();
        }
    }
}
