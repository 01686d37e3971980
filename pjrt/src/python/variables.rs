//! The variables that the models of a file's signatures share.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use pyo3::prelude::*;
use pyo3::types::PyString;

use super::arrays;
use super::error::refusal;
use crate::turns::Turns;

#[pyclass(frozen, module = "hlolift._native")]
#[derive(Default)]
pub struct Variables {
    values: Turns<hlolift::Variables>,
    /// Until then, a signature that assigns none needs no turn.
    has_changed: AtomicBool,
}

impl Variables {
    pub fn has_changed(&self) -> bool {
        self.has_changed.load(SeqCst)
    }

    pub fn take<T>(
        &self,
        work: impl FnOnce(&mut hlolift::Variables) -> hlolift::Result<T>,
    ) -> hlolift::Result<T> {
        self.values.take(|values| {
            let outcome = work(values);
            self.has_changed.store(!values.changed().is_empty(), SeqCst);
            outcome
        })
    }

    pub fn with<T: Send>(
        &self,
        python: Python,
        work: impl FnOnce(&mut hlolift::Variables) -> hlolift::Result<T> + Send,
    ) -> PyResult<T> {
        python.detach(|| self.take(work)).map_err(refusal)
    }
}

#[pymethods]
impl Variables {
    fn names(&self, python: Python) -> PyResult<Vec<String>> {
        self.with(python, |all| Ok(all.iter().map(|own| own.0.into()).collect()))
    }

    fn get<'py>(&self, python: Python<'py>, name: &str) -> PyResult<Bound<'py, PyAny>> {
        arrays::result(python, self.with(python, |all| Ok(all.get(name)?.detached()?))?)
    }

    /// The array is copied, so that no call ever writes to it.
    fn set(&self, name: &Bound<PyString>, value: &Bound<PyAny>) -> PyResult<()> {
        let key = name.to_str()?;
        let element = self.with(name.py(), |all| Ok(all.get(key)?.ty().element))?;
        let copy = arrays::tensor(value, Some(element), name)?.detached().map_err(refusal)?;
        self.with(name.py(), |all| all.set(key, copy))
    }

    fn save(&self, python: Python, path: PathBuf) -> PyResult<()> {
        self.with(python, |all| all.save(path))
    }

    fn restore(&self, python: Python, path: PathBuf) -> PyResult<()> {
        self.with(python, |all| all.restore(path))
    }
}
