//! The one place that calls compiled code, and the functions that compiled code calls back.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::slice;
use std::sync::Arc;

use hlo::{Error, Result, Type};
use smallvec::SmallVec;

use crate::abi::{ALIGNMENT, Context, Kernel};
use crate::library::{Library, Resolved};
use crate::memory::{self, Buffer};
use crate::timeline::Activity;
use crate::view::{View, ViewMut, is_aligned};
use crate::{Executable, Pool};

/// An executable whose library calls are resolved.
pub(crate) struct Routine {
    pub executable: Executable,
    calls: Vec<Resolved>,
    pool: Arc<Pool>,
}

/// What [`Context::host`] points to.
struct Host<'a> {
    routine: &'a Routine,
    failure: Cell<Option<Error>>,
}

impl Routine {
    pub fn new(executable: Executable, library: &Library, pool: Arc<Pool>) -> Result<Self> {
        let calls = executable.library_calls.iter().map(|call| library.resolve(call));
        Ok(Self { calls: calls.collect::<Result<_>>()?, executable, pool })
    }

    /// The memory that one caller needs: the arena and the results.
    pub fn working_bytes(&self) -> usize {
        let results = self.executable.results.iter().map(Type::bytes);
        results.fold(self.executable.arena_bytes, usize::saturating_add)
    }

    pub fn arena(&self) -> Result<Buffer> {
        Buffer::zeroed(self.executable.arena_bytes.next_multiple_of(ALIGNMENT))
    }

    /// A table for [`Context::buffers`] in which only the constants are filled in.
    pub fn buffer_table(&self) -> Vec<*mut u8> {
        let Executable { parameters, results, constants, .. } = &self.executable;
        let mut table = vec![std::ptr::null_mut(); parameters.len() + results.len()];
        table.extend(constants.iter().map(|constant| constant.data().as_ptr().cast_mut()));
        table
    }

    /// # Safety
    /// `arena` and `buffers` must come from the two methods above, with each parameter and result
    /// pointing to a buffer of its type that is shared and writable as [`Executable`] demands.
    pub unsafe fn run(&self, arena: &mut Buffer, buffers: &[*mut u8]) -> Result<()> {
        let host = Host { routine: self, failure: Cell::new(None) };
        let context = Context {
            arena: arena.pointer(),
            buffers: buffers.as_ptr(),
            parallel_for,
            library_call,
            release,
            host: (&raw const host).cast(),
        };
        // SAFETY: the caller's promise, and `executable.code` keeps the entry alive.
        match unsafe { (self.executable.entry)(&context) } {
            0 => Ok(()),
            _ => Err(host.failure.take().expect("only a library call can fail")),
        }
    }

    fn buffer_type(&self, buffer: usize) -> Option<&Type> {
        let Executable { parameters, results, constants, .. } = &self.executable;
        let constant = || constants.get(buffer.checked_sub(parameters.len() + results.len())?);
        parameters.get(buffer).or_else(|| Some(constant()?.ty()))
    }

    /// # Safety
    /// `arguments` must point to the call's operands and then its results, which are aligned for
    /// their elements and overlap nothing.
    unsafe fn call_library(&self, number: usize, arguments: *const *mut u8) -> Result<()> {
        let site = &self.executable.library_calls[number];
        let bytes = |position: usize, ty: &Type| match ty.bytes() {
            0 => std::ptr::slice_from_raw_parts_mut(std::ptr::dangling_mut::<u128>().cast(), 0),
            // SAFETY: there is a pointer for each operand and result.
            len => std::ptr::slice_from_raw_parts_mut(unsafe { *arguments.add(position) }, len),
        };
        let mut copies = Vec::new();
        let mut operands = SmallVec::<[View; 8]>::new();
        for (position, ty) in site.operands.iter().enumerate() {
            // SAFETY: the caller's promise.
            let mut bytes: &[u8] = unsafe { &*bytes(position, ty) };
            if !is_aligned(bytes.as_ptr(), ty) {
                let copy = Buffer::copy_of(bytes)?;
                // SAFETY: `copies` outlives `operands`, and moving a buffer leaves its bytes.
                bytes = unsafe { slice::from_raw_parts(copy.pointer(), bytes.len()) };
                copies.push(copy);
            }
            operands.push(View { ty, bytes });
        }
        let mut results = SmallVec::<[ViewMut; 8]>::new();
        for (position, ty) in site.call.results.iter().enumerate() {
            // SAFETY: the caller's promise.
            let bytes = unsafe { &mut *bytes(operands.len() + position, ty) };
            bytes.fill(0);
            results.push(ViewMut { ty, bytes });
        }
        self.pool
            .noted(Activity::Library(number), || self.calls[number].call(&operands, &mut results))
    }
}

/// # Safety
/// `context` must be the one that [`Routine::run`] is running with. So for the functions below.
unsafe fn host<'a>(context: *const Context) -> &'a Host<'a> {
    // SAFETY: `run` made both, and is still on the stack.
    unsafe { &*(*context).host.cast() }
}

unsafe extern "C" fn parallel_for(
    context: *const Context,
    kernel: Kernel,
    arguments: *const *mut u8,
    tasks: usize,
) {
    // SAFETY: compiled code passes its context.
    let pool = &unsafe { host(context) }.routine.pool;
    pool.noted(Activity::Kernel(kernel as usize), || {
        // SAFETY: compiled code passes a kernel whose tasks are independent.
        unsafe { pool.parallel_for(kernel, arguments, tasks) }
    });
}

unsafe extern "C" fn library_call(
    context: *const Context,
    call: usize,
    arguments: *const *mut u8,
) -> i32 {
    // SAFETY: compiled code passes its context.
    let host = unsafe { host(context) };
    // SAFETY: compiled code passes buffers of the types that it declared for this call.
    let failure = unsafe { host.routine.call_library(call, arguments) }.err();
    let status = failure.is_some().into();
    host.failure.set(failure);
    status
}

unsafe extern "C" fn release(context: *const Context, buffer: usize) {
    // SAFETY: compiled code passes its context.
    let host = unsafe { host(context) };
    if let Some(ty) = host.routine.buffer_type(buffer) {
        // SAFETY: the table has this buffer, which holds a value of that type.
        memory::release(unsafe {
            slice::from_raw_parts(*(*context).buffers.add(buffer), ty.bytes())
        });
    }
}
