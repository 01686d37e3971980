//! The processes of a job, and what their devices send each other through MPI.
//!
//! A process that fails or ends says so to all others, which then give up waiting for it. After a failure the
//! messages are out of step, so the job can do no more together.

#![allow(unsafe_code)]

use std::hash::BuildHasher;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use bytes::Bytes;
use hlolift::CallResult;

use super::Device;
use super::mpi::{Mpi, Request};
use super::running;

/// With these, the tags stay below the least limit that MPI allows.
pub const MOST_LOCAL_DEVICES: usize = 128;
const GREETING: usize = 0;
const FAREWELL: usize = 1;
const FIRST_DATA_TAG: usize = 2;
const MOST_MESSAGE_BYTES: usize = 1 << 30;

static WORLD: OnceLock<Result<World, String>> = OnceLock::new();

pub struct World {
    link: Mutex<Link>,
    /// MPI's rank for each process.
    ranks: Mutex<Vec<usize>>,
    /// Calls that span processes take turns, so that their messages do not mix.
    turn: Mutex<()>,
    /// A forked child is no part of the job.
    pid: u32,
}

struct Link {
    mpi: Mpi,
    /// Each with the rank that it goes to.
    sending: Vec<(Request, Bytes, usize)>,
    has_left: bool,
    has_failed: bool,
}

/// What a process tells the others of itself.
pub struct Member {
    pub devices: usize,
    pub shares_machine: bool,
}

pub fn get() -> CallResult<&'static World> {
    let world = WORLD
        .get()
        .and_then(|world| world.as_ref().ok())
        .filter(|world| world.pid == std::process::id());
    Ok(world.ok_or("this process is not one of the job's")?)
}

/// Meets the other processes, and returns all in their order.
pub fn join(
    libraries: &[&str],
    process: usize,
    processes: usize,
    devices: usize,
) -> CallResult<Vec<Member>> {
    let start = || {
        let mpi = Mpi::start(libraries).map_err(|error| error.to_string())?;
        // SAFETY: the function is ours, and this library is never unloaded.
        unsafe { libc::atexit(finalize) };
        let link = Link { mpi, sending: Vec::new(), has_left: false, has_failed: false }.into();
        Ok(World { link, ranks: Mutex::default(), turn: Mutex::default(), pid: std::process::id() })
    };
    let world = WORLD.get_or_init(start).as_ref().map_err(String::clone)?;
    let size = world.link().mpi.size;
    if size != processes {
        return Err(format!(
            "the job has {processes} processes, but MPI knows of {size}: start them with the `mpirun` or `srun` of the MPI that is loaded"
        ).into());
    }
    let name = gethostname::gethostname();
    let own = [process as u64, devices as u64, rustc_hash::FxBuildHasher.hash_one(name)];
    let greeting = Bytes::from_iter(own.into_iter().flat_map(u64::to_le_bytes));
    (0..size).for_each(|rank| world.link().post(greeting.clone(), rank, GREETING));
    let mut members = Vec::new();
    for rank in 0..size {
        let mut words = [[0; 8]; 3];
        world.fetch(rank, GREETING, words.as_flattened_mut())?;
        let [process, devices, machine] = words.map(u64::from_le_bytes);
        members.push((
            process as usize,
            rank,
            Member { devices: devices as usize, shares_machine: machine == own[2] },
        ));
    }
    world.flush()?;
    members.sort_by_key(|member| member.0);
    if !members.iter().map(|member| member.0).eq(0..processes) {
        return Err("two processes of the job have one number".into());
    }
    *locked(&world.ranks) = members.iter().map(|member| member.1).collect();
    Ok(members.into_iter().map(|member| member.2).collect())
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

extern "C" fn finalize() {
    let Ok(world) = get() else { return };
    world.leave(false);
    // Without this the launcher ends the job, which is right after a failure.
    if let mut link = world.link()
        && !link.has_failed
    {
        // SAFETY: the lock is never released.
        unsafe { link.mpi.finalize() };
        std::mem::forget(link);
    }
}

impl Link {
    fn post(&mut self, bytes: Bytes, rank: usize, tag: usize) {
        // SAFETY: the list keeps the bytes until the request is complete.
        self.sending.push((unsafe { self.mpi.send(&bytes, rank, tag) }, bytes, rank));
    }

    fn forget_sent(&mut self) {
        self.sending.retain_mut(|(request, ..)| self.mpi.test(request).is_none());
    }
}

impl World {
    fn link(&self) -> MutexGuard<'_, Link> {
        locked(&self.link)
    }

    pub fn take_turn(&self) -> CallResult<MutexGuard<'_, ()>> {
        let turn = locked(&self.turn);
        match self.link().has_left {
            true => Err(
                "an earlier call has failed, and the job's processes can no longer work together"
                    .into(),
            ),
            false => Ok(turn),
        }
    }

    /// Tells the other processes to wait for this one no more.
    pub fn leave(&self, has_failed: bool) {
        let mut link = self.link();
        link.has_failed |= has_failed;
        if !std::mem::replace(&mut link.has_left, true) {
            let (own, size) = (link.mpi.rank, link.mpi.size);
            (0..size)
                .filter(|&rank| rank != own)
                .for_each(|rank| link.post(Bytes::from_static(&[0]), rank, FAREWELL));
            link.forget_sent();
        }
    }

    fn tag(source: &Device, taker: &Device) -> usize {
        FIRST_DATA_TAG + source.number * MOST_LOCAL_DEVICES + taker.number
    }

    pub fn send(&self, source: &Device, taker: &Device, mut bytes: Bytes) -> CallResult {
        let (rank, mut link) = (locked(&self.ranks)[taker.process], self.link());
        link.forget_sent();
        while !bytes.is_empty() {
            link.post(
                bytes.split_to(bytes.len().min(MOST_MESSAGE_BYTES)),
                rank,
                Self::tag(source, taker),
            );
        }
        Ok(())
    }

    pub fn receive(&self, source: &Device, taker: &Device, room: &mut [u8]) -> CallResult {
        let rank = locked(&self.ranks)[source.process];
        room.chunks_mut(MOST_MESSAGE_BYTES)
            .try_for_each(|room| self.fetch(rank, Self::tag(source, taker), room))
    }

    fn fetch(&self, rank: usize, tag: usize, room: &mut [u8]) -> CallResult {
        // SAFETY: the request is complete before this returns.
        let (mut request, mut refusal) =
            (unsafe { self.link().mpi.receive(room, rank, tag) }, None);
        let received = wait_for(|| {
            let received = self.link().mpi.test(&mut request);
            if received.is_none() && refusal.is_none() {
                refusal = self.reason_to_stop(rank);
                refusal.iter().for_each(|_| self.link().mpi.cancel(&mut request));
            }
            received
        });
        match (received, refusal) {
            (Some(len), _) if len == room.len() => Ok(()),
            (None, Some(refusal)) => Err(refusal.into()),
            _ => Err(format!("the process of MPI rank {rank} is at another collective").into()),
        }
    }

    fn reason_to_stop(&self, rank: usize) -> Option<String> {
        let has_left = self.link().mpi.has_message(rank, FAREWELL);
        let left = has_left.then(|| format!("the process of MPI rank {rank} has failed or ended"));
        left.or_else(|| running::is_cancelled().then(|| "the call was cancelled".into()))
    }

    /// Waits until all is sent, since MPI moves nothing while nobody calls it.
    pub fn flush(&self) -> CallResult {
        /// A peer may end as soon as it has the bytes, before we hear that it does.
        const GRACE: Duration = Duration::from_secs(1);
        let mut stopping = None;
        wait_for(|| {
            self.link().forget_sent();
            let Some(rank) = self.link().sending.first().map(|sending| sending.2) else {
                return Some(Ok(()));
            };
            if stopping.is_none() {
                stopping = self.reason_to_stop(rank).map(|reason| (reason, Instant::now()));
            }
            stopping
                .take_if(|(_, since)| since.elapsed() > GRACE)
                .map(|(reason, _)| Err(reason.into()))
        })
    }
}

/// MPI can only be polled. A long wait leaves the processor to others.
fn wait_for<T>(mut poll: impl FnMut() -> Option<T>) -> T {
    const EAGER: Duration = Duration::from_millis(20);
    let start = Instant::now();
    loop {
        match poll() {
            Some(outcome) => return outcome,
            None if start.elapsed() < EAGER => std::thread::yield_now(),
            None => std::thread::sleep(Duration::from_micros(50)),
        }
    }
}
