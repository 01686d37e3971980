//! Threads and library calls for an object that is linked into its program.

#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_void};
use std::sync::Arc;

use hlo::{Error, Result};

use super::Description;
use crate::abi::Kernel;
use crate::abi::Services;
use crate::library::Resolved;
use crate::{Library, LibraryCall, Pool};

thread_local!(pub(super) static LAST_ERROR: RefCell<CString> = RefCell::default());

/// The `hlolift_host` of one model: a thread pool, and the functions that its code calls. Any
/// number of calls may use it at once.
#[repr(C)]
pub struct Host {
    /// First, so that C can take a pointer to the whole for one to this.
    services: Services,
    _calls: Arc<Calls>,
}

/// A target that nobody has registered fails only when it is called, so that a C program can
/// answer for its own targets and pass on the others.
struct Calls {
    sites: Vec<(LibraryCall, Result<Resolved>)>,
    pool: Arc<Pool>,
}

// SAFETY: `services` points only to the pool and the calls, which are `Send` and `Sync`.
unsafe impl Send for Host {}
// SAFETY: as above.
unsafe impl Sync for Host {}

impl Host {
    /// Serves the model whose `NAME_description` this is, with that many threads or else one for
    /// each usable core.
    pub fn new(description: &CStr, library: &Library, threads: Option<usize>) -> Result<Self> {
        let resolve = |site: LibraryCall| match library.resolve(&site) {
            Err(error) if library.knows(&site.call.target) => Err(error),
            resolved => Ok((site, resolved)),
        };
        let sites = Description::parse(description.to_bytes())?.sites()?;
        let sites = sites.into_iter().map(resolve).collect::<Result<_>>()?;
        let calls = Arc::new(Calls { sites, pool: Pool::shared(threads)? });
        let services = Services {
            parallel_for: Some(parallel_for),
            pool: Arc::as_ptr(&calls.pool).cast(),
            library_call: Some(library_call),
            library: Arc::as_ptr(&calls).cast(),
            weights: std::ptr::null(),
        };
        Ok(Self { services, _calls: calls })
    }

    /// What `NAME_call` takes. It is valid until `self` is moved or dropped.
    pub fn as_ptr(&self) -> *const c_void {
        (&raw const self.services).cast()
    }

    /// Why a library call last failed on this thread.
    pub fn last_error() -> String {
        LAST_ERROR.with_borrow(|message| message.to_string_lossy().into())
    }
}

pub(super) fn remember(error: &Error) {
    LAST_ERROR.set(CString::new(error.message.replace('\0', "\\0")).unwrap_or_default());
}

unsafe extern "C" fn parallel_for(
    pool: *const c_void,
    kernel: Kernel,
    data: *const *mut u8,
    count: usize,
) {
    // SAFETY: the object passes the host's pool, and a kernel whose tasks are independent.
    unsafe { (*pool.cast::<Pool>()).parallel_for(kernel, data, count) }
}

unsafe extern "C" fn library_call(
    calls: *const c_void,
    number: usize,
    buffers: *const *mut u8,
) -> i32 {
    // SAFETY: the object passes the host's calls.
    let Calls { sites, pool } = unsafe { &*calls.cast() };
    let outcome = match sites.get(number) {
        // SAFETY: the object passes buffers of the types that it describes.
        Some((site, Ok(resolved))) => unsafe { resolved.call_on_buffers(site, buffers, pool) },
        Some((_, Err(unknown))) => Err(unknown.clone()),
        None => Err(Error::new("the host was made from the description of another model")),
    };
    outcome.inspect_err(remember).is_err().into()
}
