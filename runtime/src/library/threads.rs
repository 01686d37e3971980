//! The pool, as the numerical routines use it.

#![allow(unsafe_code)]

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Mutex, PoisonError};

use linalg::Threads;

use crate::Pool;

pub(super) struct Pooled<'p>(pub &'p Pool);

struct Job<'t> {
    task: &'t (dyn Fn(usize) + Sync),
    /// It must not unwind through a kernel, so it goes on from the caller.
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl Threads for Pooled<'_> {
    fn run(&self, count: usize, task: &(dyn Fn(usize) + Sync)) {
        let job = Job { task, panic: Mutex::default() };
        // All routines have this one kernel, so its pace says nothing.
        // SAFETY: the kernel only shares the job, which is `Sync`.
        unsafe { self.0.share(kernel, (&raw const job).cast(), count, false) };
        if let Some(panic) = job.panic.into_inner().unwrap_or_else(PoisonError::into_inner) {
            resume_unwind(panic);
        }
    }
}

unsafe extern "C" fn kernel(job: *const *mut u8, begin: usize, end: usize) {
    // SAFETY: `run` passes its job, and waits.
    let job = unsafe { &*job.cast::<Job>() };
    if let Err(panic) = catch_unwind(AssertUnwindSafe(|| (begin..end).for_each(job.task))) {
        *job.panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(panic);
    }
}
