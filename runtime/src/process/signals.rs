//! Puts off the signals that would end the process while it has temporary files.
//!
//! Only a signal that the program neither handles nor ignores is touched, and only for that long.
//! It still ends the process, once the files have been dropped in the usual way.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::io;
use std::process::Child;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicU32};

use libc::{SIG_DFL, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ, sighandler_t};

use crate::fork::Lock;

const SIGNALS: [c_int; 5] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ];

static DEFERRALS: Lock<usize> = Lock::new(0);
/// The process that has deferrals, or 0. A forked child has none of its parent's.
static DEFERRING: AtomicU32 = AtomicU32::new(0);
static PENDING: AtomicI32 = AtomicI32::new(0);

/// Make one before a temporary file, and drop it after the file.
pub struct Deferral(());

impl Deferral {
    pub fn new() -> io::Result<Self> {
        DEFERRALS.with(|count| {
            if DEFERRING.load(SeqCst) != std::process::id() {
                *count = 0;
                PENDING.store(0, SeqCst);
                DEFERRING.store(std::process::id(), SeqCst);
                SIGNALS.into_iter().for_each(|signal| replace(signal, SIG_DFL, handler()));
            }
            *count += 1;
        });
        let deferral = Self(());
        deferral.check().map(|()| deferral)
    }

    /// Fails if a signal is waiting.
    fn check(&self) -> io::Result<()> {
        match PENDING.load(SeqCst) {
            0 => Ok(()),
            signal => Err(io::Error::other(format!("stopped by signal {signal}"))),
        }
    }

    /// Waits for a program, or passes a signal on to it and fails.
    pub fn wait_for(&self, child: &mut Child) -> io::Result<std::process::ExitStatus> {
        const POLL: std::time::Duration = std::time::Duration::from_millis(1);
        const POLLS_OF_GRACE: usize = 1000;
        while self.check().is_ok() {
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            }
            std::thread::sleep(POLL);
        }
        // SAFETY: the child has not been waited for, so the number is still its own.
        unsafe { libc::kill(child.id() as libc::pid_t, SIGTERM) };
        for _ in 0..POLLS_OF_GRACE {
            if child.try_wait()?.is_none() {
                std::thread::sleep(POLL);
            }
        }
        child.kill()?;
        self.check().and(child.wait())
    }
}

impl Drop for Deferral {
    fn drop(&mut self) {
        DEFERRALS.with(|count| {
            *count = count.saturating_sub(1);
            if *count == 0 {
                DEFERRING.store(0, SeqCst);
                SIGNALS.into_iter().for_each(|signal| replace(signal, handler(), SIG_DFL));
                deliver();
            }
        });
    }
}

fn handler() -> sighandler_t {
    extern "C" fn note(signal: c_int) {
        PENDING.store(signal, SeqCst);
        if DEFERRING.load(SeqCst) != std::process::id() {
            deliver();
        }
    }
    note as *const () as sighandler_t
}

fn deliver() {
    let signal = PENDING.swap(0, SeqCst);
    if signal != 0 {
        replace(signal, handler(), SIG_DFL);
        // SAFETY: neither call touches memory.
        unsafe { libc::kill(libc::getpid(), signal) };
    }
}

fn replace(signal: c_int, old: sighandler_t, new: sighandler_t) {
    // SAFETY: zeros are a valid action, and `note` makes only calls that a handler may make.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        if action.sa_sigaction == old {
            (action.sa_sigaction, action.sa_flags) = (new, libc::SA_RESTART | libc::SA_ONSTACK);
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}
