//! The functions that a handler may call, in the order of version 0.5 of XLA's table.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_void};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use super::call::Invocation;
use crate::devices::crew;
use crate::error::Code;
use crate::ffi::{Out, Struct};

pub struct Failure {
    pub code: i32,
    pub message: CString,
}

type Outcome = Option<Box<Failure>>;
/// Two of them return nothing in C, and their callers ignore this.
type Function = unsafe extern "C" fn(*mut c_void) -> Outcome;

#[repr(C)]
pub struct Api {
    version: Struct<[i32; 2]>,
    _internal: usize,
    functions: [Function; 20],
}

fn failure(code: Code, message: &CStr) -> Outcome {
    Some(Box::new(Failure { code: code.0, message: message.into() }))
}

/// Declares a function's struct of arguments, and gives its body those.
macro_rules! function {
    (|$($field:ident: $ty:ty),*| $body:expr) => {{
        #[repr(C)]
        struct Arguments<'a> {
            $($field: $ty,)*
            _lifetime: std::marker::PhantomData<&'a ()>,
        }
        unsafe extern "C" fn function(arguments: *mut c_void) -> Outcome {
            // SAFETY: a handler passes the struct of this slot.
            let Arguments { $($field,)* .. } = unsafe { &mut (*arguments.cast::<Struct<Arguments>>()).fields };
            $body
        }
        function
    }};
}

extern "C" fn absent(_: *mut c_void) -> Outcome {
    failure(Code::UNIMPLEMENTED, c"hlolift does not offer this to handlers")
}

fn answer<T>(room: &mut Out<T>, value: Option<T>, missing: &CStr) -> Outcome {
    value.map_or_else(
        || failure(Code::NOT_FOUND, missing),
        |value| {
            room.write(value);
            None
        },
    )
}

/// The end of a handler's work, on whichever thread that comes.
#[derive(Default)]
pub struct Future {
    outcome: Mutex<Option<Outcome>>,
    is_set: Condvar,
}

impl Future {
    /// # Safety
    /// It must be one that the table has made, for this and for [`Self::finish`] once each.
    unsafe fn set(future: *const Self, outcome: Outcome) -> Outcome {
        // SAFETY: the caller's promise.
        let future = unsafe { Arc::from_raw(future) };
        *future.outcome.lock().unwrap_or_else(PoisonError::into_inner) = Some(outcome);
        future.is_set.notify_all();
        None
    }

    /// # Safety
    /// As for [`Self::set`], unless it is null.
    pub unsafe fn finish(future: *const Self) -> Outcome {
        // SAFETY: the caller's promise.
        let future = (!future.is_null()).then(|| unsafe { Arc::from_raw(future) })?;
        let outcome = future
            .outcome
            .lock()
            .and_then(|outcome| future.is_set.wait_while(outcome, |own| own.is_none()));
        outcome.unwrap_or_else(PoisonError::into_inner).take().flatten()
    }
}

fn cores() -> usize {
    static CORES: std::sync::OnceLock<usize> = std::sync::OnceLock::new();
    *CORES.get_or_init(|| std::thread::available_parallelism().map_or(1, usize::from))
}

/// A task runs at once on the caller, if every core has one already.
fn schedule(task: unsafe extern "C" fn(*mut c_void), data: usize) {
    static RUNNING: AtomicUsize = AtomicUsize::new(0);
    let run = move || {
        // SAFETY: the handler has asked for this one call, on any thread.
        unsafe { task(std::ptr::with_exposed_provenance_mut(data)) };
        RUNNING.fetch_sub(1, Relaxed);
    };
    if RUNNING.fetch_add(1, Relaxed) >= cores() || crew::start(run).is_err() {
        run();
    }
}

pub static API: Struct<Api> =
    Struct::new(Api { version: Struct::new([0, 5]), _internal: 0, functions: FUNCTIONS });

const FUNCTIONS: [Function; 20] = [
    function!(|message: *const c_char, code: Code| {
        // SAFETY: the message ends in a zero byte.
        failure(*code, unsafe { CStr::from_ptr(*message) })
    }),
    // Before version 0.5 this struct has no room for the code.
    {
        unsafe extern "C" fn details(arguments: *mut c_void) -> Outcome {
            #[repr(C)]
            struct Details<'a>(&'a Failure, *const c_char, i32);
            let arguments = arguments.cast::<Struct<Details>>();
            // SAFETY: a handler passes this struct, as far as its size says.
            unsafe {
                (*arguments).fields.1 = (*arguments).fields.0.message.as_ptr();
                if (*arguments).size.next_multiple_of(8) >= size_of::<Struct<Details>>() {
                    (*arguments).fields.2 = (*arguments).fields.0.code;
                }
            }
            None
        }
        details
    },
    function!(|failure: Outcome| failure.take().and(None)),
    // To register a handler, to get a stream, and to register a type.
    absent,
    absent,
    absent,
    function!(|context: &'a Invocation<'a>, type_id: &'a i64, data: Out<*mut c_void>| {
        let found = context
            .call
            .iter()
            .flat_map(|call| &call.user_data)
            .find(|own| own.type_id == **type_id);
        answer(data, found.map(|own| own.data), c"the call has no user data of this type")
    }),
    function!(|context: &'a Invocation<'a>, stage: i32, type_id: &'a i64, state: *mut c_void| {
        context.states(*stage).add(*stage, **type_id, *state);
        None
    }),
    function!(|context: &'a Invocation<'a>,
               stage: i32,
               type_id: &'a i64,
               state: Out<*mut c_void>| {
        answer(
            state,
            context.states(*stage).find(*stage, **type_id),
            c"no earlier stage has made a state of this type",
        )
    }),
    function!(|_context: usize, size: usize, alignment: usize, data: *mut c_void| {
        *data = scratch::allocate((*size).max(1), (*alignment).max(64));
        failure(Code::RESOURCE_EXHAUSTED, c"cannot allocate a handler's scratch memory")
            .filter(|_| data.is_null())
    }),
    function!(|_context: usize, _size: usize, data: *mut c_void| {
        // SAFETY: the function above has allocated it.
        unsafe { scratch::free(*data) };
        None
    }),
    function!(|_context: usize, task: unsafe extern "C" fn(*mut c_void), data: *mut c_void| {
        schedule(*task, data.expose_provenance());
        None
    }),
    function!(|_context: usize, count: &'a mut Out<usize>| answer(count, Some(cores()), c"")),
    function!(|future: *const Future| {
        let own = Arc::new(Future::default());
        *future = Arc::into_raw(own.clone());
        std::mem::forget(own);
        None
    }),
    function!(|future: *const Future| {
        // SAFETY: a handler sets each future once.
        unsafe { Future::set(*future, None) }
    }),
    function!(|future: *const Future, failure: Outcome| {
        // SAFETY: as above.
        unsafe { Future::set(*future, failure.take()) }
    }),
    function!(|context: &'a Invocation<'a>, id: Out<i64>| answer(
        id,
        context.call.as_ref().map(|call| call.id),
        c"no call is running"
    )),
    function!(|context: &'a Invocation<'a>, device: Out<i32>| answer(
        device,
        Some(context.device as i32),
        c""
    )),
    // To find an extension, and to get custom options.
    absent,
    absent,
];

/// A handler gives memory back without its alignment, which Rust's allocator would need.
mod scratch {
    use std::ffi::c_void;

    #[cfg(windows)]
    pub use libc::aligned_free as free;
    #[cfg(unix)]
    pub use libc::free;

    pub fn allocate(size: usize, alignment: usize) -> *mut c_void {
        // SAFETY: the calls take only numbers, and return null for bad ones.
        unsafe {
            #[cfg(unix)]
            return libc::aligned_alloc(alignment, size.next_multiple_of(alignment));
            #[cfg(windows)]
            libc::aligned_malloc(size, alignment)
        }
    }
}
