//! Events. Work is finished when its call returns, so nearly all are one event that is always ready.
//! The exception tells the host when memory that it has lent is no longer in use.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use crate::error::{Error, Result};

/// No event fails: a failure is the error of the call itself.
#[derive(Default)]
pub struct Event {
    /// Who is waiting, until the event is ready.
    waiting: Mutex<Option<Vec<Callback>>>,
    changed: Condvar,
}

static READY: Event = Event { waiting: Mutex::new(None), changed: Condvar::new() };

#[repr(C)]
#[derive(Clone, Copy)]
struct Callback {
    function: unsafe extern "C" fn(Option<Box<Error>>, *mut c_void),
    argument: *mut c_void,
}

// SAFETY: the API lets a callback run on any thread.
unsafe impl Send for Callback {}

impl Callback {
    fn call(self) {
        // SAFETY: the host has asked for this one call.
        unsafe { (self.function)(None, self.argument) }
    }
}

/// The host's hold on an event.
#[repr(transparent)]
pub struct Handle(*const Event);

/// Makes its event ready when it is dropped.
pub struct Promise(Arc<Event>);

impl Handle {
    pub fn ready() -> Self {
        Self(&READY)
    }

    pub fn pending() -> (Self, Promise) {
        let event = Arc::new(Event { waiting: Some(Vec::new()).into(), ..Event::default() });
        (Self(Arc::into_raw(event.clone())), Promise(event))
    }

    pub fn destroy(&mut self) -> Result {
        if !self.0.is_null() && !std::ptr::eq(self.0, &READY) {
            // SAFETY: `pending` made the handle, and the host destroys it once.
            drop(unsafe { Arc::from_raw(self.0) });
        }
        Ok(())
    }
}

impl Drop for Promise {
    fn drop(&mut self) {
        let waiting = self.0.waiting().take();
        self.0.changed.notify_all();
        waiting.into_iter().flatten().for_each(Callback::call);
    }
}

impl Event {
    fn waiting(&self) -> MutexGuard<'_, Option<Vec<Callback>>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_ready(&self) -> Result<bool> {
        Ok(self.waiting().is_none())
    }

    pub fn wait(event: &mut &Self) -> Result {
        drop(event.changed.wait_while(event.waiting(), |waiting| waiting.is_some()));
        Ok(())
    }
}

#[repr(C)]
pub struct OnReady<'a> {
    event: &'a Event,
    callback: Callback,
}

impl OnReady<'_> {
    pub fn run(&mut self) -> Result {
        let deferred = self.event.waiting().as_mut().map(|waiting| waiting.push(self.callback));
        if deferred.is_none() {
            self.callback.call();
        }
        Ok(())
    }
}
