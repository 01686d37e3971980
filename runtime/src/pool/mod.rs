//! The threads behind `parallel_for`.
//!
//! Each call reserves a team of neighbouring workers: as many as its work repays, and no more than its
//! part of the threads while others call too. The [`board`] then deals the tasks out to that team.
//!
//! A forked child has none of the threads, and may find a job half done. It gets a new [`Crew`].

#![allow(unsafe_code)]

mod board;
mod paces;
mod teams;

use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, OnceLock, Weak};
use std::thread::{self, JoinHandle};

use board::Board;
use hlo::{Result, require};
use paces::Paces;
use teams::Teams;

use crate::abi::{KERNEL_STACK_BYTES, Kernel};
use crate::fork::{self, Lock};
use crate::process::{in_default_float_mode, threads};
use crate::timeline::{Activity, Record, Timeline, noted};

pub const MAX_THREADS: usize = 1024;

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
    teams: Line<Teams>,
    paces: Paces,
    workers: OnceLock<Vec<JoinHandle<()>>>,
}

/// A cache line of its own, and the neighbour that is prefetched with it.
#[repr(align(128))]
#[derive(Default)]
struct Line<T>(T);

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

    pub fn is_recording(&self) -> bool {
        self.timeline.is_some()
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
        // SAFETY: the caller's promise.
        unsafe { self.share(kernel, arguments, tasks, self.threads >= paces::LEAST_THREADS) }
    }

    /// If it `is_paced`, earlier calls of the kernel tell how many threads its tasks repay.
    pub(crate) unsafe fn share(
        &self,
        kernel: Kernel,
        arguments: *const *mut u8,
        tasks: usize,
        is_paced: bool,
    ) {
        if tasks == 0 {
            return;
        } else if tasks == 1 || self.threads == 1 {
            // SAFETY: the caller's promise.
            return unsafe { kernel(arguments, 0, tasks) };
        }
        let crew = self.crew();
        let (caller, pace) = (crew.teams.0.enter(), is_paced.then(|| crew.paces.of(kernel)));
        let mut begin = 0;
        while begin < tasks {
            let wanted =
                pace.as_ref().map_or(tasks - begin, |pace| pace.threads_for(tasks - begin));
            if let Some(team) = caller.reserve(wanted - 1) {
                crew.workers.get_or_init(|| crew.start_workers());
                // SAFETY: the caller's promise, and the team is ours.
                return unsafe {
                    crew.board.run(kernel, arguments, begin..tasks, team.workers(), pace)
                };
            }
            // While other callers have the workers, get on with a piece and then ask again.
            let end = tasks.min(begin + tasks.div_ceil(PIECES));
            // SAFETY: the caller's promise.
            unsafe { kernel(arguments, begin, end) };
            begin = end;
        }
    }
}

/// A caller without a team asks for one so many times in a kernel.
const PIECES: usize = 8;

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
        Box::new(Self {
            generation: fork::generation(),
            board: Board::new(threads - 1, timeline).into(),
            teams: Line(Teams::new(threads - 1)),
            paces: Paces::default(),
            workers: OnceLock::new(),
        })
    }

    /// A thread that the system refuses is one that never comes for its share.
    fn start_workers(&self) -> Vec<JoinHandle<()>> {
        const STACK_BYTES: usize = 2 * KERNEL_STACK_BYTES;
        let start = |worker: usize| {
            let board = Arc::clone(&self.board);
            let builder = thread::Builder::new().name(format!("hlolift-{}", worker + 1));
            let serve = move || in_default_float_mode(|| board.serve(worker));
            builder.stack_size(STACK_BYTES).spawn(serve).ok()
        };
        (0..threads::affordable(self.board.workers(), STACK_BYTES)).map_while(start).collect()
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        self.board.close();
        let workers = self.workers.take().unwrap_or_default();
        workers.iter().for_each(|worker| worker.thread().unpark());
        workers.into_iter().for_each(|worker| drop(worker.join()));
    }
}
