//! The threads behind `parallel_for`.
//!
//! A job's tasks are dealt out as one contiguous share for each thread, so that consecutive kernels
//! find their data in the same core's cache. A thread takes half of what is left of its share from
//! the front until it is empty, and then does the same to the other shares from the back.
//!
//! The caller waits for tasks, never for threads: a worker that is asleep or has no core just loses
//! its share. A share's description is read only by a thread that holds unfinished tasks of it, and
//! written only when no task is unfinished, so jobs need no generation numbers.
//!
//! A forked child has none of the threads, and may find a job half done. It gets a new [`Crew`].

#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicUsize};
use std::sync::{Arc, OnceLock, Weak};
use std::thread::{self, JoinHandle, Thread};
use std::time::{Duration, Instant};

use hlo::{Result, require};

use crate::abi::{KERNEL_STACK_BYTES, Kernel};
use crate::fork::{self, Lock};
use crate::process::{in_default_float_mode, threads};
use crate::timeline::{Activity, Record, Timeline, noted};

pub const MAX_THREADS: usize = 1024;

/// How long a waiting thread keeps its core to itself, and when it stops polling. Waking a sleeper
/// takes some 50 µs, which the gaps between one model's kernels should not pay.
const SPIN: Duration = Duration::from_micros(40);
const WORKER_PATIENCE: Duration = Duration::from_micros(400);
const CALLER_PATIENCE: Duration = Duration::from_millis(2);
const CALLER_NAP: Duration = Duration::from_micros(50);

/// A share is cut into at most this many units, which halving takes in five chunks.
const UNITS: usize = 16;

/// A set of threads that start when they are first needed, and end when it is dropped.
pub struct Pool {
    threads: usize,
    timeline: Option<Arc<Timeline>>,
    /// From a box. Only dropping the pool frees it, and only in the process that made it.
    crew: AtomicPtr<Crew>,
}

/// What a pool has in one process.
struct Crew {
    generation: usize,
    board: Arc<Board>,
    /// Whether a caller has a job on the board.
    busy: Line<AtomicBool>,
    workers: OnceLock<Vec<JoinHandle<()>>>,
}

/// A cache line of its own, and the neighbour that is prefetched with it.
#[repr(align(128))]
#[derive(Default)]
struct Line<T>(T);

struct Board {
    /// The first seat is the caller's.
    seats: Box<[Seat]>,
    unfinished: Line<AtomicUsize>,
    closed: AtomicBool,
    timeline: Option<Arc<Timeline>>,
}

#[derive(Default)]
struct Seat {
    share: Line<Share>,
    asleep: AtomicBool,
    thread: OnceLock<Thread>,
}

#[derive(Default)]
struct Share {
    /// The units that nobody has taken: the first in the low half, the end in the high half.
    untaken: AtomicU32,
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
}

impl Pool {
    /// The process's pool of that many threads, the caller included. By default there is one for
    /// each core that the affinity mask and the container's quota allow.
    pub fn shared(threads: Option<usize>) -> Result<Arc<Self>> {
        static POOLS: Lock<Vec<Weak<Pool>>> = Lock::new(Vec::new());
        let available = || thread::available_parallelism().map_or(1, |n| n.get().min(MAX_THREADS));
        let threads = threads.unwrap_or_else(available);
        require!(
            (1..=MAX_THREADS).contains(&threads),
            "expected between 1 and {MAX_THREADS} threads, found {threads}"
        );
        Ok(POOLS.with(|pools| {
            pools.retain(|pool| pool.strong_count() > 0);
            let existing = pools.iter().filter_map(Weak::upgrade).find(|p| p.threads == threads);
            existing.unwrap_or_else(|| {
                let pool = Self::new(threads, None);
                pools.push(Arc::downgrade(&pool));
                pool
            })
        }))
    }

    fn new(threads: usize, timeline: Option<Arc<Timeline>>) -> Arc<Self> {
        let crew = Box::into_raw(Crew::new(threads, timeline.clone())).into();
        Arc::new(Self { threads, timeline, crew })
    }

    fn crew(&self) -> &Crew {
        loop {
            let pointer = self.crew.load(Acquire);
            // SAFETY: no crew that has been stored is freed while the pool lives.
            let crew = unsafe { &*pointer };
            if crew.generation == fork::generation() {
                return crew;
            }
            let new = Box::into_raw(Crew::new(self.threads, self.timeline.clone()));
            if self.crew.compare_exchange(pointer, new, Release, Relaxed).is_err() {
                // SAFETY: another thread was first, so nobody has seen this one.
                drop(unsafe { Box::from_raw(new) });
            }
        }
    }

    /// A separate pool of the same size, which notes all that it runs.
    pub fn recording(&self) -> Arc<Self> {
        Self::new(self.threads(), Some(Arc::default()))
    }

    /// What a recording pool has noted since it was last asked.
    pub fn take_record(&self) -> Record {
        self.timeline.as_deref().map(Timeline::take).unwrap_or_default()
    }

    pub(crate) fn noted<T>(&self, activity: Activity, work: impl FnOnce() -> T) -> T {
        noted(self.timeline.as_deref(), activity, None, work)
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Runs each of `0..tasks` exactly once and waits for them.
    ///
    /// # Safety
    /// `kernel` must be safe to call with `arguments` on disjoint ranges from several threads.
    pub unsafe fn parallel_for(&self, kernel: Kernel, arguments: *const *mut u8, tasks: usize) {
        let mut begin = 0;
        while begin < tasks {
            let alone = tasks - begin == 1 || self.threads() == 1;
            if !alone
                && let crew = self.crew()
                && !crew.busy.0.swap(true, Acquire)
            {
                crew.workers.get_or_init(|| crew.start_workers());
                crew.board.run(kernel, arguments, begin..tasks);
                return crew.busy.0.store(false, Release);
            }
            // While another caller has the workers, get on with a piece and then ask again.
            let piece = if alone { tasks } else { tasks.div_ceil(4 * self.threads()) };
            let end = begin + piece.min(tasks - begin);
            // SAFETY: the caller's promise.
            unsafe { kernel(arguments, begin, end) };
            begin = end;
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        let crew = *self.crew.get_mut();
        // SAFETY: the pointer is from a box, and nobody is using the pool.
        unsafe {
            if (*crew).generation == fork::generation() {
                drop(Box::from_raw(crew));
            }
        }
    }
}

impl Crew {
    fn new(threads: usize, timeline: Option<Arc<Timeline>>) -> Box<Self> {
        let seats = (0..threads).map(|_| Seat::default()).collect();
        let board = Board { seats, unfinished: Line::default(), closed: false.into(), timeline };
        let (busy, workers) = Default::default();
        Box::new(Self { generation: fork::generation(), board: board.into(), busy, workers })
    }

    /// A thread that the system refuses is one that never comes for its share.
    fn start_workers(&self) -> Vec<JoinHandle<()>> {
        const STACK_BYTES: usize = 2 * KERNEL_STACK_BYTES;
        let start = |seat: usize| {
            let board = Arc::clone(&self.board);
            let builder = thread::Builder::new().name(format!("hlolift-{seat}"));
            let serve = move || in_default_float_mode(|| board.serve(seat));
            builder.stack_size(STACK_BYTES).spawn(serve).ok()
        };
        let count = threads::affordable(self.board.seats.len() - 1, STACK_BYTES);
        (1..=count).map_while(start).collect()
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        self.board.closed.store(true, SeqCst);
        let workers = self.workers.take().unwrap_or_default();
        workers.iter().for_each(|worker| worker.thread().unpark());
        workers.into_iter().for_each(|worker| drop(worker.join()));
    }
}

impl Board {
    /// The caller must hold [`Crew::busy`].
    fn run(&self, kernel: Kernel, arguments: *const *mut u8, tasks: Range<usize>) {
        let shares = self.seats.len().min(tasks.len());
        let (size, larger) = (tasks.len() / shares, tasks.len() % shares);
        let start = |seat: usize| tasks.start + seat * size + seat.min(larger);
        self.unfinished.0.store(tasks.len(), Relaxed);
        // Backwards, so that a worker who sees its share also sees those of the workers it wakes.
        for seat in (0..shares).rev() {
            let (begin, end) = (start(seat), start(seat + 1));
            let unit = (end - begin).div_ceil(UNITS);
            let share = &self.seats[seat].share.0;
            // SAFETY: the last job is finished and this share is empty, so nobody reads `work`.
            unsafe { *share.work.get() = Some(Work { kernel, arguments, begin, end, unit }) };
            share.untaken.store(((end - begin).div_ceil(unit) as u32) << 16, Release);
        }
        std::sync::atomic::fence(SeqCst);
        self.take_part(0);
        // Sleeping frees a core for a worker that lost its own in the middle of a chunk.
        if !poll(CALLER_PATIENCE, || self.unfinished.0.load(Acquire) == 0) {
            while self.unfinished.0.load(Acquire) != 0 {
                thread::sleep(CALLER_NAP);
            }
        }
    }

    fn serve(&self, index: usize) {
        let seat = &self.seats[index];
        seat.thread.get_or_init(thread::current);
        let needed = || seat.share.0.has_work() || self.closed.load(SeqCst);
        while !self.closed.load(Relaxed) {
            if poll(WORKER_PATIENCE, needed) {
                self.take_part(index);
            } else {
                seat.asleep.store(true, SeqCst);
                if !needed() {
                    thread::park();
                }
                seat.asleep.store(false, Relaxed);
            }
        }
    }

    fn take_part(&self, index: usize) {
        // Sleepers are woken along a binary tree, since each costs its waker a system call.
        self.seats.iter().skip(2 * index + 1).take(2).for_each(Seat::wake_if_needed);
        let (before, after) = self.seats.split_at(index);
        let mut finished = 0;
        for (distance, seat) in after.iter().chain(before).enumerate() {
            while let Some(tasks) =
                seat.share.0.run_chunk(distance == 0, self.timeline.as_deref(), index)
            {
                finished += tasks;
            }
        }
        if finished > 0 {
            self.unfinished.0.fetch_sub(finished, Release);
        }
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

    /// Runs half of the untaken units, and returns how many tasks that was.
    fn run_chunk(
        &self,
        from_front: bool,
        timeline: Option<&Timeline>,
        thread: usize,
    ) -> Option<usize> {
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
        Some(end - begin)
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
