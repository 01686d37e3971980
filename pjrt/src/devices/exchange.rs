//! The one call behind all collectives. A device first sends all that it owes, which never blocks, and then
//! waits for its sources.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use bytes::Bytes;
use hlolift::hosting::Exchange;
use hlolift::{CallResult, Library, View, ViewMut};

use super::loan::{Loan, Piece};
use super::running;
use super::{Device, world};

/// A wait shorter than this would cost less than going to sleep.
const YIELDING: Duration = Duration::from_micros(200);
/// How often a device that waits looks for an interrupt or a deadlock.
const PATIENCE: Duration = Duration::from_millis(50);

pub fn register(library: &mut Library) {
    for target in Exchange::TARGETS {
        library.register_planned(target, |site| {
            let routes = Exchange::of_call(&site.call, &site.operands)
                .ok_or("its table does not fit its types")?;
            let mut takers = vec![Vec::new(); routes.sources.len()];
            for (taker, sources) in routes.sources.iter().enumerate() {
                sources
                    .iter()
                    .flatten()
                    .filter(|&&source| source != taker)
                    .for_each(|&source| takers[source].push(taker));
            }
            let tag = rustc_hash::FxBuildHasher.hash_one((&site.call, site.location));
            Ok(move |operands: &[View], results: &mut [ViewMut]| {
                let own = operands[1].as_slice::<u32>()?[0] as usize;
                let call = running::current().ok_or("it needs a program for several devices")?;
                let mail = call
                    .mail
                    .as_ref()
                    .filter(|mail| mail.devices.len() == takers.len() && own < takers.len());
                let mail = mail.ok_or("it is for another number of devices")?;
                let len = operands[0].bytes().len() / operands[0].ty().dims[0];
                let piece =
                    |taker: usize| &operands[0].bytes()[routes.pieces[taker] * len..][..len];
                let mut loans = Vec::new();
                for takers in takers[own].chunk_by(|&a, &b| routes.pieces[a] == routes.pieces[b]) {
                    let (bytes, mut copy) = (piece(takers[0]), None);
                    #[allow(unsafe_code)]
                    // SAFETY: the list is dropped when this call ends.
                    let loan = unsafe { Loan::new(bytes) };
                    for &taker in takers {
                        if mail.devices[taker].is_local {
                            mail.send(taker, Letter { source: own, tag, piece: loan.piece() });
                        } else {
                            let copy = copy.get_or_insert_with(|| Bytes::copy_from_slice(bytes));
                            world::get()?.send(
                                mail.devices[own],
                                mail.devices[taker],
                                copy.clone(),
                            )?;
                        }
                    }
                    loans.push(loan);
                }
                for (room, source) in
                    results[0].bytes_mut().chunks_mut(len.max(1)).zip(&routes.sources[own])
                {
                    match *source {
                        Some(source) if source != own => mail.receive(source, own, tag, room)?,
                        Some(_) => room.copy_from_slice(piece(own)),
                        None => room.fill(0),
                    }
                }
                Ok(())
            })
        });
    }
}

struct Letter {
    source: usize,
    /// Tells collectives apart.
    tag: u64,
    piece: Piece,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Status {
    #[default]
    Running,
    WaitingFor(usize),
    Ended,
}

#[derive(Default)]
struct Inbox {
    letters: VecDeque<Letter>,
    status: Status,
}

/// What the devices of one call send each other. They are numbered as in the program.
pub struct Mail {
    devices: Vec<&'static Device>,
    inboxes: Mutex<Vec<Inbox>>,
    arrivals: Vec<Condvar>,
    has_failed: AtomicBool,
}

impl Mail {
    pub fn new(devices: &[&'static Device]) -> Self {
        Self {
            devices: devices.into(),
            inboxes: Mutex::new(devices.iter().map(|_| Inbox::default()).collect()),
            arrivals: devices.iter().map(|_| Condvar::new()).collect(),
            has_failed: AtomicBool::new(false),
        }
    }

    fn inboxes(&self) -> MutexGuard<'_, Vec<Inbox>> {
        self.inboxes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn has_failed(&self) -> bool {
        self.has_failed.load(Relaxed)
    }

    /// Makes the other devices stop. Returns whether this is the first failure, and so the cause.
    pub fn fail(&self) -> bool {
        let _inboxes = self.inboxes();
        self.arrivals.iter().for_each(Condvar::notify_all);
        !self.has_failed.swap(true, Relaxed)
    }

    pub fn end(&self, device: usize) {
        self.inboxes()[device].status = Status::Ended;
    }

    fn send(&self, taker: usize, letter: Letter) {
        let (mut inboxes, source) = (self.inboxes(), letter.source);
        inboxes[taker].letters.push_back(letter);
        if inboxes[taker].status == Status::WaitingFor(source) {
            inboxes[taker].status = Status::Running;
            drop(inboxes);
            self.arrivals[taker].notify_one();
        }
    }

    fn receive(&self, source: usize, own: usize, tag: u64, room: &mut [u8]) -> CallResult {
        if !self.devices[source].is_local {
            return world::get()?.receive(self.devices[source], self.devices[own], room);
        }
        let start = Instant::now();
        let letter = loop {
            let mut inboxes = self.inboxes();
            let letters = &mut inboxes[own].letters;
            if let Some(letter) = letters
                .iter()
                .position(|letter| letter.source == source)
                .and_then(|place| letters.remove(place))
            {
                break letter;
            } else if start.elapsed() < YIELDING {
                drop(inboxes);
                std::thread::yield_now();
                continue;
            }
            inboxes[own].status = Status::WaitingFor(source);
            if is_stuck(&inboxes, own) {
                return Err(format!("device {source} does not take part in it").into());
            } else if !self.has_failed() {
                drop(self.arrivals[own].wait_timeout(inboxes, PATIENCE));
            } else {
                drop(inboxes);
            }
            if running::is_cancelled() {
                return Err("the call was cancelled".into());
            }
        };
        if letter.tag != tag || !letter.piece.copy_to(room) {
            return Err(format!("device {source} is at another collective").into());
        }

        Ok(())
    }
}

/// Whether the chain of waits from a device ends with one that has ended, or is a ring.
fn is_stuck(inboxes: &[Inbox], mut device: usize) -> bool {
    for _ in inboxes {
        match inboxes[device].status {
            Status::WaitingFor(source) => device = source,
            status => return status == Status::Ended,
        }
    }
    true
}
