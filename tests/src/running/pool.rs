//! Every task runs exactly once, whoever else is calling and however few cores there are.

#![allow(unsafe_code)]

use std::collections::HashSet;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Barrier, Mutex};
use std::thread;
use std::time::Duration;

use runtime::Pool;
use runtime::abi::KERNEL_STACK_BYTES;

use super::assert_refused;
use crate::compiled::trials_of;

trials_of!(
    each_task_runs_once,
    callers_share_a_pool,
    callers_have_workers_at_once,
    sleeping_workers_wake_with_room_for_a_kernel,
    thread_counts_are_checked,
);

fn parallel_for(pool: &Pool, tasks: usize, task: &(dyn Fn(usize) + Sync)) {
    unsafe extern "C" fn kernel(arguments: *const *mut u8, begin: usize, end: usize) {
        // SAFETY: this is the reference that `parallel_for` passes below.
        (begin..end).for_each(unsafe { *arguments.cast::<&(dyn Fn(usize) + Sync)>() });
    }
    // SAFETY: the task is `Sync`.
    unsafe { pool.parallel_for(kernel, (&raw const task).cast(), tasks) }
}

fn count_runs(pool: &Pool, tasks: usize) {
    let runs: Vec<_> = (0..tasks).map(|_| AtomicU32::new(0)).collect();
    parallel_for(pool, tasks, &|task| _ = runs[task].fetch_add(1, Relaxed));
    assert!(runs.iter().all(|runs| runs.load(Relaxed) == 1), "{tasks} tasks");
}

fn each_task_runs_once() {
    for threads in [1, 2, 3, 16] {
        let pool = Pool::shared(Some(threads)).unwrap();
        (0..600).chain([100_003]).for_each(|tasks| count_runs(&pool, tasks));
    }
}

fn callers_share_a_pool() {
    for (threads, callers) in [(4, 6), (13, 3), (70, 4)] {
        let pool = Pool::shared(Some(threads)).unwrap();
        thread::scope(|scope| {
            for _ in 0..callers {
                scope.spawn(|| (0..2000).for_each(|round| count_runs(&pool, round % 97)));
            }
        });
    }
}

/// The barrier opens only if each caller has a worker.
fn callers_have_workers_at_once() {
    let (pool, barrier) = (Pool::shared(Some(9)).unwrap(), Barrier::new(4));
    thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| parallel_for(&pool, 2, &|_| _ = barrier.wait()));
        }
    });
}

/// The barrier opens only if every thread takes a task.
fn sleeping_workers_wake_with_room_for_a_kernel() {
    const THREADS: usize = 7;
    let pool = Pool::shared(Some(THREADS)).unwrap();
    for _ in 0..3 {
        let (barrier, seen) = (Barrier::new(THREADS), Mutex::new(HashSet::new()));
        parallel_for(&pool, THREADS, &|_| {
            std::hint::black_box(&mut [0u8; KERNEL_STACK_BYTES]);
            seen.lock().unwrap().insert(thread::current().id());
            barrier.wait();
        });
        assert_eq!(seen.into_inner().unwrap().len(), THREADS);
        thread::sleep(Duration::from_millis(20));
    }
}

fn thread_counts_are_checked() {
    assert_refused(Pool::shared(Some(0)), "between 1 and 1024 threads");
    assert_refused(Pool::shared(Some(1025)), "between 1 and 1024 threads");
    assert_eq!(
        Pool::shared(None).unwrap().threads(),
        thread::available_parallelism().unwrap().get()
    );
}
