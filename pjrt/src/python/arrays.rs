//! Tensors as NumPy arrays and back, in the same memory.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::ptr::null_mut;

use bytes::Bytes;
use hlolift::ElementType::{self, *};
use hlolift::{Tensor, Type};
use numpy::npyffi::{self, NPY_ARRAY_WRITEABLE, NpyTypes, PY_ARRAY_API};
use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use super::error::refusal;
use crate::host::{self, ELEMENTS};

/// For each of [`ELEMENTS`] that has been needed. Some need `ml_dtypes`, which may be absent.
static DTYPES: [PyOnceLock<Py<PyArrayDescr>>; ELEMENTS.len()] =
    [const { PyOnceLock::new() }; ELEMENTS.len()];

fn dtype(python: Python<'_>, element: ElementType) -> PyResult<&Bound<'_, PyArrayDescr>> {
    let row = ELEMENTS.iter().position(|row| row.0 == element).expect("every type has a row");
    let find = || {
        let dtype = python.import("hlolift._arrays")?.call_method1("dtype", (ELEMENTS[row].2,))?;
        PyResult::Ok(dtype.cast_into()?.unbind())
    };
    Ok(DTYPES[row].get_or_try_init(python, find)?.bind(python))
}

pub fn element_named(name: &str) -> PyResult<ElementType> {
    let row = ELEMENTS.iter().find(|row| row.2 == name);
    row.map(|row| row.0)
        .ok_or_else(|| PyTypeError::new_err(format!("hlolift has no element type {name}")))
}

fn element_of(own: &Bound<PyArrayDescr>) -> PyResult<ElementType> {
    let is_numpys = own.num() < npyffi::NPY_TYPES::NPY_USERDEF as c_int;
    Ok(match (is_numpys.then(|| own.kind()), own.itemsize()) {
        (Some(b'b'), 1) => Bool,
        (Some(b'i'), 1) => I8,
        (Some(b'i'), 2) => I16,
        (Some(b'i'), 4) => I32,
        (Some(b'i'), 8) => I64,
        (Some(b'u'), 1) => U8,
        (Some(b'u'), 2) => U16,
        (Some(b'u'), 4) => U32,
        (Some(b'u'), 8) => U64,
        (Some(b'f'), 2) => F16,
        (Some(b'f'), 4) => F32,
        (Some(b'f'), 8) => F64,
        (Some(b'c'), 8) => C64,
        (Some(b'c'), 16) => C128,
        _ => {
            // NumPy works a dtype's name out in Python, which takes microseconds.
            let is_own =
                |known: &PyOnceLock<_>| known.get(own.py()).is_some_and(|known| own.is(known));
            match DTYPES.iter().position(is_own) {
                Some(row) => ELEMENTS[row].0,
                None => {
                    let element = element_named(own.getattr("name")?.extract()?)?;
                    dtype(own.py(), element).map(|_| element)?
                }
            }
        }
    })
}

/// Keeps an array's memory where it is.
struct Lent {
    _array: Py<PyUntypedArray>,
    bytes: &'static [u8],
}

impl AsRef<[u8]> for Lent {
    fn as_ref(&self) -> &[u8] {
        self.bytes
    }
}

/// The elements of a contiguous array.
fn lend(array: &Bound<PyUntypedArray>, element: ElementType) -> Bytes {
    // SAFETY: the array has these bytes, and NumPy refuses to resize one that is referred to. As
    // with NumPy's own functions, another thread must not write to it meanwhile.
    let bytes = unsafe {
        let fields = npyffi::_PyArray_GET_ITEM_DATA(array.as_array_ptr());
        crate::ffi::items((*fields).data.cast_const().cast(), array.len() * element.bytes())
    };
    Bytes::from_owner(Lent { _array: array.clone().unbind(), bytes })
}

/// The value as it is, if it is a dense array of the `wanted` type, or of any if none is.
fn as_tensor(value: &Bound<PyAny>, wanted: Option<ElementType>) -> PyResult<Option<Tensor>> {
    let Ok(array) = value.cast::<PyUntypedArray>() else { return Ok(None) };
    let own = array.dtype();
    let element = element_of(&own)?;
    let is_dense = array.is_c_contiguous() && own.is_native_byteorder() != Some(false);
    if !is_dense || wanted.is_some_and(|wanted| wanted != element) {
        return Ok(None);
    }
    let (ty, bytes) = (Type::new(element, array.shape()), lend(array, element));
    ty.check_limits().map_err(refusal)?;
    let has_stray_bits = element.bits() < 8 && bytes.iter().any(|byte| byte >> 1 != 0);
    let tensor = match has_stray_bits {
        true => host::tensor(ty, |own| own.copy_from_slice(&bytes)).map_err(refusal)?,
        false => Tensor::from_bytes(ty, bytes).map_err(refusal)?,
    };
    Ok(Some(tensor))
}

/// The argument or weight of this name. Whether its type is right is for the model to say.
pub fn tensor(
    value: &Bound<PyAny>,
    wanted: Option<ElementType>,
    name: &Bound<PyAny>,
) -> PyResult<Tensor> {
    static CONFORMED: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    if let Some(tensor) = as_tensor(value, wanted)? {
        return Ok(tensor);
    }
    let conformed = CONFORMED.import(value.py(), "hlolift._arrays", "conformed")?;
    let array = conformed.call1((value, wanted.map(|wanted| host::describe(wanted).1), name))?;
    as_tensor(&array, None)?
        .ok_or_else(|| refusal(format!("`{name}` cannot be made a dense array")))
}

/// Owns the memory of the array whose base it is.
#[pyclass(frozen, module = "hlolift._native")]
struct Memory(Tensor);

/// Nothing but the array may read the result from now on.
pub fn result(python: Python, tensor: Tensor) -> PyResult<Bound<PyAny>> {
    array(python, tensor, NPY_ARRAY_WRITEABLE)
}

/// Bytes that others may share, as an array that cannot be written.
pub fn read_only(python: Python, bytes: Bytes) -> PyResult<Bound<PyAny>> {
    array(python, Tensor::from_bytes(Type::new(U8, &[bytes.len()]), bytes).map_err(refusal)?, 0)
}

/// The bytes of anything that has Python's buffer protocol.
pub fn bytes_of(value: &Bound<PyAny>) -> PyResult<Bytes> {
    let array = value.py().import("numpy")?.call_method1("frombuffer", (value, "uint8"))?;
    Ok(lend(array.cast()?, U8))
}

fn array(python: Python, tensor: Tensor, flags: c_int) -> PyResult<Bound<PyAny>> {
    let dtype = dtype(python, tensor.ty().element)?.clone();
    let memory = Bound::new(python, Memory(tensor))?;
    let (dims, data) = (memory.get().0.dims(), memory.get().0.bytes().as_ptr());
    // SAFETY: the data has this type and these sizes, which fit `npy_intp` and which NumPy only
    // reads. The array takes over the dtype and its base, which keeps the data where it is.
    unsafe {
        let array = PY_ARRAY_API.PyArray_NewFromDescr(
            python,
            npyffi::get_type_object(python, NpyTypes::PyArray_Type),
            dtype.into_dtype_ptr(),
            dims.len() as c_int,
            dims.as_ptr().cast_mut().cast(),
            null_mut(),
            data.cast_mut().cast(),
            flags,
            null_mut(),
        );
        let array = Bound::from_owned_ptr_or_err(python, array)?;
        match PY_ARRAY_API.PyArray_SetBaseObject(python, array.as_ptr().cast(), memory.into_ptr()) {
            0 => Ok(array),
            _ => Err(PyErr::fetch(python)),
        }
    }
}
