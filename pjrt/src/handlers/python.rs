//! JAX's host callbacks, and the handlers that are registered with it.

#![allow(unsafe_code)]

use std::ffi::c_void;

use hlolift::hosting::Foreign;
use hlolift::{CallResult, Setting, View, ViewMut};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes, PyCapsule};

use super::Function;
use super::call::{Bundle, Deleter, Handler};
use crate::devices::running;
use crate::error::Code;
use crate::host;

const MODULE: &str = "hlolift._jax_calls";

/// jaxlib's own handlers for these need a state that only XLA can make.
const CALLBACK_TARGETS: [&str; 2] = ["xla_ffi_python_cpu_callback", Foreign::ON_BLOCKS];

/// XLA's `FfiLoadedHostCallbacks`, which is the only user data that JAX gives a call.
#[repr(C)]
struct Callbacks {
    functions: *const *mut pyo3::ffi::PyObject,
    count: u32,
}

/// `None` if the call is not one of a callback.
pub fn callback(call: &Foreign) -> CallResult<Option<Function>> {
    if !CALLBACK_TARGETS.contains(&&*call.target) {
        return Ok(None);
    }
    let index = if let Setting::Dictionary(entries) = &call.attributes {
        entries.get("index")
    } else {
        None
    };
    let Some(Setting::Tensor(index)) =
        index.filter(|own| matches!(own, Setting::Tensor(own) if own.ty().len() == 1))
    else {
        return Err("expected the `index` of a callback".into());
    };
    let (index, is_tensor) = (
        index.bits(0),
        call.shapes.each_ref().map(|side| Vec::from_iter(side.iter().map(Option::is_some))),
    );
    Ok(Some(Box::new(move |operands, results| {
        let call = running::current().ok_or("no call is running")?;
        let [data] = call.user_data[..] else {
            return Err("the host has passed no callbacks".into());
        };
        // SAFETY: the executable keeps its callbacks, and the call this list of them.
        let functions = unsafe {
            let Callbacks { functions, count } = *data.data.cast();
            crate::ffi::items(functions, count as usize)
        };
        let &function =
            functions.get(index as usize).ok_or("the host has passed too few callbacks")?;
        Python::attach(|python| {
            // SAFETY: as above.
            let function = unsafe { Bound::from_borrowed_ptr(python, function) };
            call_back(&function, &is_tensor, operands, results).map_err(|error| {
                call.code.store(Code::INTERNAL.0, std::sync::atomic::Ordering::Relaxed);
                let lines =
                    error.traceback(python).and_then(|own| own.format().ok()).unwrap_or_default();
                format!("CpuCallback error calling callback: {lines}{error}").into()
            })
        })
    })))
}

/// JAX's wrapper of the callback has checked the types of its results.
fn call_back(
    function: &Bound<PyAny>,
    is_tensor: &[Vec<bool>; 2],
    operands: &[View],
    results: &mut [ViewMut],
) -> PyResult<()> {
    let copy = |operand: &View| {
        let bytes = PyByteArray::new_with(function.py(), operand.bytes().len(), |bytes| {
            host::export(operand.ty().element, operand.bytes(), bytes);
            Ok(())
        });
        Ok((bytes?, host::describe(operand.ty().element).1, operand.ty().dims.to_vec()))
    };
    let operands: Vec<_> = operands.iter().map(copy).collect::<PyResult<_>>()?;
    let returned = function
        .py()
        .import(MODULE)?
        .call_method1("call_back", (function, operands, &is_tensor[0], &is_tensor[1]))?;
    for (result, bytes) in results.iter_mut().zip(returned.extract::<Vec<Bound<PyBytes>>>()?) {
        if bytes.as_bytes().len() != result.ty().bytes() {
            return Err(PyValueError::new_err(format!(
                "expected the callback to return {}",
                result.ty()
            )));
        }
        let fill = |target: &mut [u8]| target.copy_from_slice(bytes.as_bytes());
        let tensor = host::tensor(result.ty().clone(), fill)
            .map_err(|error| PyValueError::new_err(error.to_string()))?;
        result.bytes_mut().copy_from_slice(tensor.bytes());
    }
    Ok(())
}

/// Answers `jax.debug.inspect_array_sharding`, with an `OpSharding`.
pub fn tell_sharding(key: &Setting, sharding: &[u8]) -> CallResult {
    let Setting::Bytes(key) = key else { return Err("expected the key of a callback".into()) };
    let tell = |python: Python| {
        python.import(MODULE)?.call_method1("tell_sharding", (&key[..], sharding)).map(drop)
    };
    Python::try_attach(tell).transpose()?;
    Ok(())
}

fn pointer(capsule: &Bound<PyCapsule>) -> *mut c_void {
    // SAFETY: it is a capsule, and that is its name.
    unsafe {
        pyo3::ffi::PyCapsule_GetPointer(
            capsule.as_ptr(),
            pyo3::ffi::PyCapsule_GetName(capsule.as_ptr()),
        )
    }
}

pub fn find_handler(target: &str) -> CallResult<Option<Bundle>> {
    /// XLA's `XLA_FFI_TypeInfo`.
    type TypeInfo = crate::ffi::Struct<Option<Deleter>>;
    // Another host may have loaded this library, with no Python.
    let found = Python::try_attach(|python| {
        let module = python.import(MODULE)?;
        let Some(stages): Option<[Option<Bound<PyCapsule>>; 4]> =
            module.call_method1("find_handler", (target,))?.extract()?
        else {
            return PyResult::Ok(None);
        };
        let types: Vec<[Bound<PyCapsule>; 2]> = module.call_method0("state_types")?.extract()?;
        // SAFETY: JAX's functions for registering document what these capsules hold.
        unsafe {
            let deleter = |[id, info]: &[Bound<PyCapsule>; 2]| {
                Some((*pointer(id).cast::<i64>(), (*pointer(info).cast::<TypeInfo>()).fields?))
            };
            let stages = stages.map(|own| {
                own.map(|own| std::mem::transmute::<*mut c_void, Handler>(pointer(&own)))
            });
            Ok(Some(Bundle { stages, deleters: types.iter().filter_map(deleter).collect() }))
        }
    });
    Ok(found.transpose()?.flatten())
}
