//! A record of what ran when, for profiles and traces.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

/// A loop may start millions of kernels. Past this many, only the totals grow.
const MOST_EVENTS: usize = 200_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Activity {
    /// By the address of its code.
    Kernel(usize),
    /// By the address of its description, which no other model's call has.
    Library(usize),
}

impl Activity {
    pub fn of_call(site: &crate::LibraryCall) -> Self {
        Self::Library(std::ptr::from_ref(site).addr())
    }
}

pub struct Event {
    pub activity: Activity,
    /// The thread that did this part of it, or `None` for the whole as the caller saw it.
    pub thread: Option<usize>,
    /// The same, as the system knows it.
    pub thread_id: ThreadId,
    pub start: Instant,
    pub time: Duration,
}

#[derive(Default)]
pub struct Record {
    pub events: Vec<Event>,
    /// How often each activity ran, and for how long in all.
    pub totals: HashMap<Activity, (usize, Duration)>,
}

#[derive(Default)]
pub(crate) struct Timeline(Mutex<Record>);

impl Timeline {
    pub fn take(&self) -> Record {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

/// Does `work`, and notes it on the timeline if there is one.
pub(crate) fn noted<T>(
    timeline: Option<&Timeline>,
    activity: Activity,
    thread: Option<usize>,
    work: impl FnOnce() -> T,
) -> T {
    let Some(timeline) = timeline else { return work() };
    let (start, value) = (Instant::now(), work());
    let time = start.elapsed();
    let mut record = timeline.0.lock().unwrap_or_else(PoisonError::into_inner);
    if thread.is_none() {
        let total = record.totals.entry(activity).or_default();
        *total = (total.0 + 1, total.1 + time);
    }
    if record.events.len() < MOST_EVENTS {
        record.events.push(Event {
            activity,
            thread,
            thread_id: thread::current().id(),
            start,
            time,
        });
    }
    value
}
