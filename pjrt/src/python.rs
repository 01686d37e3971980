//! The native half of the Python package. Arrays cross as a type's name, a shape and bytes, so that
//! only the Python half knows NumPy.

#![allow(unsafe_code)]

use std::path::PathBuf;

use bytes::Bytes;
use hlolift::{Instance, Library, Options, Selection, Setting, ShapeCache, Tensor, Type};
use hlolift::{View, ViewMut};
use pyo3::buffer::PyBuffer;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes};

use crate::host::{self, ELEMENTS};
use crate::interrupts;
use crate::turns::Turns;

pyo3::create_exception!(hlolift, Error, PyValueError, "A model or its arguments were refused.");

fn refusal(error: impl ToString) -> PyErr {
    Error::new_err(error.to_string())
}

/// The name of a dtype, a shape, and the elements in row-major order.
#[derive(FromPyObject)]
struct Array(String, Vec<usize>, PyBuffer<u8>);

/// Keeps an array's memory where it is.
struct Exported(PyBuffer<u8>);

impl AsRef<[u8]> for Exported {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: the buffer is contiguous, and stays exported for as long as `self` lives. As with
        // NumPy's own functions, another thread must not write to it meanwhile.
        unsafe { crate::ffi::items(self.0.buf_ptr().cast(), self.0.len_bytes()) }
    }
}

impl Array {
    /// Copies only elements that are narrower than a byte.
    fn into_tensor(self) -> PyResult<Tensor> {
        let Self(name, dims, buffer) = self;
        let row = ELEMENTS.iter().find(|row| row.2 == name);
        let unknown = || PyTypeError::new_err(format!("hlolift has no element type {name}"));
        let ty = Type::new(row.ok_or_else(unknown)?.0, &dims);
        ty.check_limits().map_err(refusal)?;
        if !buffer.is_c_contiguous() || buffer.len_bytes() != ty.bytes() {
            return Err(refusal(format!("expected the contiguous bytes of {ty}")));
        }
        let exported = Exported(buffer);
        if ty.element.bits() < 8 {
            return host::tensor(ty, |bytes| bytes.copy_from_slice(exported.as_ref()))
                .map_err(refusal);
        }
        Tensor::from_bytes(ty, Bytes::from_owner(exported)).map_err(refusal)
    }
}

/// Owns the memory of a result, which nothing reads but the array that is made from it.
#[pyclass(frozen, module = "hlolift._native")]
struct Output(Tensor);

#[pymethods]
impl Output {
    /// The name of the dtype, the shape, the address and the number of bytes.
    fn describe(&self) -> (&'static str, &[usize], usize, usize) {
        let (name, bytes) = (host::describe(self.0.ty().element).1, self.0.bytes());
        (name, self.0.dims(), bytes.as_ptr().expose_provenance(), bytes.len())
    }
}

#[pyclass(frozen, module = "hlolift._native")]
struct Model {
    cache: ShapeCache,
    /// The name of each argument, and that of its dtype.
    #[pyo3(get)]
    arguments: Vec<(String, Option<&'static str>)>,
    /// The names of the first results.
    #[pyo3(get)]
    results: Vec<Option<String>>,
    /// Of a model that assigns variables.
    instance: Turns<Option<Instance>>,
}

/// The keyword arguments of `hlolift.load`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Settings {
    weight_files: Vec<PathBuf>,
    weights: Vec<(String, Array)>,
    entry: Option<String>,
    feeds: Vec<String>,
    fetches: Vec<String>,
    libraries: Vec<PathBuf>,
    threads: Option<usize>,
    fast_math: bool,
    exact_contractions: bool,
    unchecked: bool,
    seed: Option<u64>,
}

#[pymethods]
impl Model {
    #[new]
    fn new(python: Python, path: PathBuf, settings: Settings) -> PyResult<Self> {
        let Settings { weight_files, weights, entry, feeds, fetches, libraries, .. } = settings;
        let mut options = Options::default();
        options.threads = settings.threads;
        options.fast_math = settings.fast_math;
        options.exact_contractions = settings.exact_contractions;
        options.unchecked = settings.unchecked;
        options.seed = settings.seed;
        let load = || {
            let mut selection = Selection::default();
            (selection.entry, selection.libraries) = (entry, libraries);
            (selection.feeds, selection.fetches) = (feeds, fetches);
            let mut model = hlolift::Model::load_selected(path, &selection)?;
            model.bind_files(&weight_files)?;
            Ok::<_, hlolift::Error>(model)
        };
        let mut model = python.detach(load).map_err(refusal)?;
        for (name, array) in weights {
            let copy = array.into_tensor()?.set_aside().map_err(refusal)?;
            model.bind(&name, copy).map_err(refusal)?;
        }
        let named = |(name, element): (_, Option<_>)| (name, element.map(|e| host::describe(e).1));
        let arguments = model.declared_arguments().into_iter().map(named).collect();
        let results = model.result_names();
        Ok(Self {
            cache: ShapeCache::keeping_sizes_open(model, options, ShapeCache::DEFAULT_CAPACITY),
            arguments,
            results,
            instance: Turns::default(),
        })
    }

    fn call(&self, python: Python, arguments: Vec<Array>) -> PyResult<Vec<Output>> {
        let arguments: Vec<_> =
            arguments.into_iter().map(Array::into_tensor).collect::<PyResult<_>>()?;
        // The arrays are released here, since that needs the interpreter.
        let results = python.detach(|| self.run(&arguments));
        let results =
            results.map_err(|error| interrupts::take().unwrap_or_else(|| refusal(error)))?;
        Ok(results.into_iter().map(Output).collect())
    }
}

impl Model {
    fn run(&self, arguments: &[Tensor]) -> hlolift::Result<Vec<Tensor>> {
        let types: Vec<_> = arguments.iter().map(|argument| argument.ty().clone()).collect();
        let compiled = self.cache.get(&types)?;
        if !compiled.is_stateful() {
            return crate::with_scratch(|scratch| {
                scratch.arguments.extend_from_slice(arguments);
                Ok(compiled.call_in(scratch)?.collect())
            });
        }
        self.instance.take(|instance| {
            let instance = crate::instance_in(instance, &compiled)?;
            Ok(instance.call(arguments)?.to_vec())
        })
    }
}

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

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{Error, Model, Output};
}
