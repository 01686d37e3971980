//! JAX's host callbacks.

use hlolift::{Library, Setting, View, ViewMut};
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes};

use super::error::refusal;
use crate::host;

/// Makes the custom calls that `hlolift._jax_backend` emits for host callbacks call into Python. The
/// executable keeps each of its callbacks alive.
pub fn register_callbacks(library: &mut Library) {
    library.register_planned("hlolift.callback", |site| {
        let Setting::Bytes(key) = &site.call.config else { return Err("expected a key".into()) };
        let callback = Python::attach(|python| {
            let module = python.import("hlolift._jax_backend")?;
            module.call_method1("find_callback", (&key[..],)).map(Bound::unbind)
        })?;
        Ok(move |operands: &[View], results: &mut [ViewMut]| {
            Ok(Python::attach(|python| call_back(callback.bind(python), operands, results))?)
        })
    });
}

/// The callback takes and returns the bytes of each array, and has checked the types of its results.
fn call_back(callback: &Bound<PyAny>, operands: &[View], results: &mut [ViewMut]) -> PyResult<()> {
    let copy = |operand: &View| {
        PyByteArray::new_with(callback.py(), operand.bytes().len(), |bytes| {
            host::export(operand.ty().element, operand.bytes(), bytes);
            Ok(())
        })
    };
    let operands: Vec<_> = operands.iter().map(copy).collect::<PyResult<_>>()?;
    let returned: Vec<Bound<PyBytes>> = callback.call1((operands,))?.extract()?;
    for (result, bytes) in results.iter_mut().zip(returned) {
        let fill = |target: &mut [u8]| target.copy_from_slice(bytes.as_bytes());
        let tensor = host::tensor(result.ty().clone(), fill).map_err(refusal)?;
        result.bytes_mut().copy_from_slice(tensor.bytes());
    }
    Ok(())
}
