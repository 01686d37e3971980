//! Custom calls through XLA's foreign function interface.

#![allow(unsafe_code)]

mod api;
mod attributes;
mod call;
#[cfg(feature = "python")]
pub mod python;

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::Mutex;

use call::{Bundle, Handler};
use hlolift::hosting::fork::Lock;
use hlolift::hosting::{Foreign, LibraryCall};
use hlolift::{CallResult, Library, View, ViewMut};

use crate::devices::running::UserData;
use crate::error::{Error, Result};
use crate::ffi::Slice;

pub type Function = Box<dyn Fn(&[View], &mut [ViewMut]) -> CallResult + Send + Sync>;

/// Those that the host has registered through PJRT.
static HANDLERS: Lock<BTreeMap<String, Bundle>> = Lock::new(BTreeMap::new());

pub fn register(library: &mut Library) {
    library.register_planned(Foreign::TARGET, |site| {
        let call =
            Foreign::of_call(&site.call).ok_or("its configuration is not one of hlolift's")?;
        plan(site, call)
    });
}

fn plan(site: &LibraryCall, call: Foreign) -> CallResult<Function> {
    let bundle = HANDLERS.with(|all| all.get(&call.target).cloned());
    #[cfg(feature = "python")]
    let bundle = match python::callback(&call)? {
        Some(function) => return Ok(function),
        None => bundle.map_or_else(|| python::find_handler(&call.target), |own| Ok(Some(own)))?,
    };
    let target = &call.target;
    let unknown = || {
        format!(
            "unknown custom call target {target:?}: No FFI handler registered for {target} on the CPU"
        )
    };
    call::plan(bundle.ok_or_else(unknown)?, site, call)
}

#[repr(C)]
pub struct Register {
    size: usize,
    name: Slice<u8>,
    handler: Handler,
}

impl Register {
    /// Its struct has no room for extensions.
    ///
    /// # Safety
    /// The host must pass that struct.
    pub unsafe extern "C" fn run(arguments: *mut c_void) -> Option<Box<Error>> {
        // SAFETY: the caller's promise.
        let Self { name, handler, .. } = unsafe { &*arguments.cast() };
        let name = String::from_utf8_lossy(name.get()).into();
        HANDLERS.with(|all| {
            all.insert(
                name,
                Bundle { stages: [None, None, None, Some(*handler)], deleters: Vec::new() },
            )
        });
        None
    }
}

#[derive(Default)]
pub struct Context(Mutex<Vec<UserData>>);

impl Context {
    pub fn user_data(&self) -> Vec<UserData> {
        self.0.lock().map(|all| all.clone()).unwrap_or_default()
    }
}

#[repr(C)]
pub struct AddUserData<'a> {
    context: &'a Context,
    data: UserData,
}

impl AddUserData<'_> {
    pub fn run(&mut self) -> Result {
        self.context.0.lock().map_err(Error::invalid)?.push(self.data);
        Ok(())
    }
}
