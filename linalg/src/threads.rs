//! How a routine shares out its work. It cuts the pieces by shape alone, so that no result depends on
//! the number of threads.

use std::sync::{Mutex, PoisonError};

pub trait Threads: Sync {
    /// Runs `task` once for each number below `count`, and waits for them. A task may call this too.
    fn run(&self, count: usize, task: &(dyn Fn(usize) + Sync));
}

/// The calling thread alone.
pub struct OneThread;

impl Threads for OneThread {
    fn run(&self, count: usize, task: &(dyn Fn(usize) + Sync)) {
        (0..count).for_each(task);
    }
}

impl dyn Threads + '_ {
    pub fn each<P: Send>(&self, pieces: impl Iterator<Item = P>, work: &(dyn Fn(P) + Sync)) {
        let mut pieces = pieces.peekable();
        let Some(first) = pieces.next() else { return };
        if pieces.peek().is_none() {
            return work(first);
        }
        let slots: Vec<_> =
            [first].into_iter().chain(pieces).map(|piece| Mutex::new(Some(piece))).collect();
        self.run(slots.len(), &|number| {
            let piece = slots[number].lock().unwrap_or_else(PoisonError::into_inner).take();
            work(piece.expect("a task runs once"));
        });
    }
}
