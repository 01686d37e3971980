//! The one place that calls compiled code, and the functions that compiled code calls back.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::c_void;
use std::slice;
use std::sync::Arc;

use hlo::open::Solution;
use hlo::{Dim, ElementType, Error, Result, Shape, Type, require};

use crate::abi::{ALIGNMENT, Context, FUEL, Failure, Kernel, Services, Status};
use crate::interface::AnyCall;
use crate::library::{Library, Resolved};
use crate::memory::{self, Buffer};
use crate::process::{as_foreign_code, in_default_float_mode};
use crate::program::Shortage;
use crate::timeline::Activity;
use crate::{EntryPoint, Executable, Pool};

/// An executable whose library calls are resolved.
pub(crate) struct Routine {
    pub executable: Executable,
    /// The shapes of the results' buffers.
    ceilings: Vec<Shape>,
    calls: Vec<Resolved>,
    pool: Arc<Pool>,
}

/// What the pointers of the [`Services`] point to.
struct Host<'a> {
    routine: &'a Routine,
    failure: Cell<Option<Error>>,
    is_cancelled: Option<&'a Cancellation>,
}

/// Says whether a call should stop.
pub(crate) type Cancellation = dyn Fn() -> bool + Send + Sync;

impl Routine {
    pub fn new(executable: Executable, library: &Library, pool: Arc<Pool>) -> Result<Self> {
        let calls = executable.library_calls.iter().map(|call| library.resolve(call));
        let ceilings = executable.results.iter().map(Shape::ceiling).collect();
        Ok(Self { ceilings, calls: calls.collect::<Result<_>>()?, executable, pool })
    }

    /// The size of the arena, for symbols that the arguments have. It also finds the types of the results' buffers.
    pub fn measure(&self, solution: &mut Solution, results: &mut Vec<Type>) -> Result<usize> {
        let (Executable { extents, arena_bytes, .. }, shapes) = (&self.executable, &self.ceilings);
        let too_large =
            || Error::new("the sizes are too large: the limit is 2^58 elements in a tensor");
        let mut fitting = |size: Dim| {
            solution.value(size).and_then(|size| usize::try_from(size).ok()).ok_or_else(too_large)
        };
        for &extent in extents {
            require!(fitting(extent)? <= Type::MAX_ELEMENTS, "{}", too_large());
        }
        results.resize(shapes.len(), Type::scalar(ElementType::Bool));
        for (ty, shape) in results.iter_mut().zip(shapes) {
            ty.element = shape.element;
            ty.dims.clear();
            shape.dims.iter().try_for_each(|&size| fitting(size).map(|size| ty.dims.push(size)))?;
        }
        Ok(fitting(*arena_bytes)?.next_multiple_of(ALIGNMENT))
    }

    /// A table for [`Context::buffers`] in which only the constants are filled in.
    pub fn buffer_table(&self) -> Vec<*mut u8> {
        let Executable { parameters, results, constants, .. } = &self.executable;
        let mut table = vec![std::ptr::null_mut(); parameters.len() + results.len()];
        table.extend(constants.iter().map(|constant| constant.data().as_ptr().cast_mut()));
        table
    }

    /// # Safety
    /// `arena` and `buffers` must be as the two methods above have them for these `symbols`, with each
    /// parameter and result pointing to a buffer of its type that is shared and writable as
    /// [`Executable`] demands.
    pub unsafe fn run(
        &self,
        arena: &mut Buffer,
        buffers: &mut [*mut u8],
        symbols: &mut [usize],
        is_cancelled: Option<&Cancellation>,
    ) -> Result<Option<Shortage>> {
        let host = Host { routine: self, failure: Cell::new(None), is_cancelled };
        let Executable { parameters, constants, .. } = &self.executable;
        // An object writes the shapes that it finds to one more output, where the JIT has its first constant.
        if let (EntryPoint::Object { .. }, Some(first)) =
            (&self.executable.entry, self.executable.own_symbols.first())
        {
            buffers[parameters.len() + self.ceilings.len()] =
                symbols[first.number..].as_mut_ptr().cast();
        }
        let context = Context {
            arena: arena.pointer(),
            buffers: buffers.as_ptr(),
            services: Services {
                parallel_for: Some(parallel_for),
                pool: (&raw const host).cast(),
                library_call: Some(library_call),
                library: (&raw const host).cast(),
                weights: constants.first().map_or(std::ptr::null(), |first| first.data().as_ptr()),
            },
            release,
            poll,
            fuel: Cell::new(FUEL as i64),
            symbols: symbols.as_mut_ptr(),
        };
        let status = match &self.executable.entry {
            // SAFETY: the caller's promise, and `executable.code` keeps the entry alive.
            EntryPoint::Procedure(entry) => in_default_float_mode(|| unsafe { entry(&context) }),
            EntryPoint::Object { call, cpu } => {
                let Context { buffers: inputs, arena: scratch, ref services, .. } = context;
                let (outputs, bytes) = (buffers[parameters.len()..].as_ptr(), arena.as_ref().len());
                // SAFETY: as above.
                let status = in_default_float_mode(|| unsafe {
                    match call {
                        AnyCall::Fixed(call) => call(inputs, outputs, scratch, services),
                        AnyCall::Open(call) => {
                            call(symbols.as_ptr(), inputs, outputs, scratch, bytes, services)
                        }
                    }
                });
                require!(
                    status != Status::BadSizes as i32,
                    "the sizes are too large for the object"
                );
                require!(
                    status != Status::NoWeights as i32,
                    "the library's file of weights was written for another one"
                );
                require!(
                    status != Status::UnsupportedCpu as i32,
                    "this processor cannot run code for {cpu}"
                );
                status
            }
        };
        match status {
            0 => Ok(None),
            _ if status == Status::CheckFailed as i32 || status == Status::SizeExceeded as i32 => {
                // SAFETY: the check has left this there, and the arena is aligned.
                let failure = unsafe { arena.pointer().cast::<Failure>().read() };
                let site = &self.executable.checks[failure.check as usize];
                site.shortage(&failure).map(Some).ok_or_else(|| site.error(&failure))
            }
            _ => Err(host.failure.take().expect("the callback that failed has said why")),
        }
    }

    fn buffer_bytes(&self, buffer: usize) -> Option<usize> {
        let Executable { parameters, results, constants, .. } = &self.executable;
        let constant = || constants.get(buffer.checked_sub(parameters.len() + results.len())?);
        parameters
            .get(buffer)
            .map_or_else(|| Some(constant()?.ty().bytes()), |shape| shape.bytes().fixed())
    }
}

/// # Safety
/// `pointer` must come from the context that [`Routine::run`] is running with.
unsafe fn host<'a>(pointer: *const c_void) -> &'a Host<'a> {
    // SAFETY: `run` made it, and is still on the stack.
    unsafe { &*pointer.cast() }
}

unsafe extern "C" fn parallel_for(
    pool: *const c_void,
    kernel: Kernel,
    arguments: *const *mut u8,
    tasks: usize,
) {
    // SAFETY: compiled code passes what its context holds.
    let pool = &unsafe { host(pool) }.routine.pool;
    pool.noted(Activity::Kernel(kernel as usize), || {
        // SAFETY: compiled code passes a kernel whose tasks are independent.
        unsafe { pool.parallel_for(kernel, arguments, tasks) }
    });
}

unsafe extern "C" fn library_call(
    library: *const c_void,
    call: usize,
    arguments: *const *mut u8,
) -> i32 {
    // SAFETY: compiled code passes what its context holds.
    let host = unsafe { host(library) };
    let Routine { executable, calls, pool, .. } = host.routine;
    let failure = pool.noted(Activity::of_call(&executable.library_calls[call]), || {
        // SAFETY: compiled code passes buffers of the types that it declared for this call.
        unsafe { calls[call].call_on_buffers(&executable.library_calls[call], arguments, pool) }
            .err()
    });
    let status = failure.is_some().into();
    host.failure.set(failure);
    status
}

unsafe extern "C" fn poll(context: *const Context) -> i32 {
    // SAFETY: compiled code passes its context.
    let (host, fuel) = unsafe { (host((*context).services.library), &(*context).fuel) };
    fuel.set(FUEL as i64);
    let Some(is_cancelled) = host.is_cancelled else { return Status::Ok as i32 };
    let why = match as_foreign_code(is_cancelled) {
        Ok(false) => return Status::Ok as i32,
        Ok(true) => "the call was cancelled",
        Err(_) => "the call was cancelled, because the function given to `cancel_when` panicked",
    };
    host.failure.set(Some(Error::new(why)));
    Status::Cancelled as i32
}

unsafe extern "C" fn release(context: *const Context, buffer: usize) {
    // SAFETY: compiled code passes its context.
    let host = unsafe { host((*context).services.library) };
    if let Some(bytes) = host.routine.buffer_bytes(buffer) {
        // SAFETY: the table has this buffer, which holds so many bytes.
        memory::release(unsafe { slice::from_raw_parts(*(*context).buffers.add(buffer), bytes) });
    }
}

/// The memory that one caller needs.
pub(crate) fn working_bytes(arena_bytes: usize, results: &[Type]) -> usize {
    results.iter().map(Type::bytes).fold(arena_bytes, usize::saturating_add)
}
