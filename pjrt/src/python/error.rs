//! `hlolift.Error`

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

pyo3::create_exception!(hlolift, Error, PyValueError, "A model or its arguments were refused.");

pub fn refusal(error: impl ToString) -> PyErr {
    Error::new_err(error.to_string())
}
