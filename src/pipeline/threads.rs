//! The threads that compile.

use std::sync::mpsc;
use std::thread;

use hlo::{Error, Result};
use rayon::{ThreadBuilder, ThreadPoolBuilder};
use runtime::Pool;
use runtime::process::{in_default_float_mode, threads};

use crate::options::Options;

/// Enough for the deepest nesting of regions, in a debug build.
const STACK_BYTES: usize = 64 << 20;

/// Runs `work` in a pool of as many of the wanted threads as the system grants. They have all ended
/// when this returns.
pub fn on_threads<T: Send>(
    options: &Options,
    work: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    let start = |builder: thread::Builder| {
        let (seat, job) = mpsc::channel::<ThreadBuilder>();
        let serve = move || job.recv().map(|job| in_default_float_mode(|| job.run()));
        builder.spawn(serve).map(|thread| (seat, thread))
    };
    let first = threads::start_needed(STACK_BYTES, start)?;
    let more = threads::affordable(Pool::shared(options.threads)?.threads() - 1, STACK_BYTES);
    let others = (0..more).map_while(|_| start(threads::builder(STACK_BYTES)).ok());
    let (seats, threads): (Vec<_>, Vec<_>) = [first].into_iter().chain(others).unzip();
    let pool = ThreadPoolBuilder::new().num_threads(seats.len()).spawn_handler(move |job| {
        seats[job.index()].send(job).map_err(|_| std::io::ErrorKind::BrokenPipe.into())
    });
    let outcome = pool
        .build()
        .map_err(|error| Error::new(format!("cannot start a thread: {error}")))?
        .install(work);
    threads.into_iter().for_each(|thread| drop(thread.join()));
    outcome
}
