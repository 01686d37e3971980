//! Threads for jobs that may wait for each other, and so must all run at once. An idle one is used again.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use hlolift::hosting::fork::{self, Lock};

use crate::error::{Code, Error, Result};

type Job = Box<dyn FnOnce() + Send>;

/// A callback runs Python on it.
const STACK_BYTES: usize = 16 << 20;
const LONGEST_IDLE: Duration = Duration::from_secs(30);

struct Idle {
    jobs: Arc<Sender<Job>>,
    /// A forked child has none of its parent's threads.
    generation: usize,
}

static IDLE: Lock<Vec<Idle>> = Lock::new(Vec::new());

pub fn start(job: impl FnOnce() + Send + 'static) -> Result {
    let generation = fork::generation();
    if let Some(idle) = IDLE.with(|all| all.pop().filter(|idle| idle.generation == generation)) {
        idle.jobs.send(Box::new(job)).expect("a thread stays until it has left the list");
        return Ok(());
    }
    let serve = move || {
        job();
        let (sender, receiver) = mpsc::channel();
        let jobs = Arc::new(sender);
        let leaves = || {
            IDLE.with(|all| all.extract_if(.., |idle| Arc::ptr_eq(&idle.jobs, &jobs)).count() > 0)
        };
        loop {
            IDLE.with(|all| all.push(Idle { jobs: jobs.clone(), generation }));
            loop {
                match receiver.recv_timeout(LONGEST_IDLE) {
                    Ok(job) => break job(),
                    Err(RecvTimeoutError::Timeout) if !leaves() => {}
                    Err(_) => return,
                }
            }
        }
    };
    let started =
        thread::Builder::new().name("hlolift-device".into()).stack_size(STACK_BYTES).spawn(serve);
    started.map(drop).map_err(|error| {
        Error::new(Code::RESOURCE_EXHAUSTED, format!("cannot start a thread for a device: {error}"))
    })
}
