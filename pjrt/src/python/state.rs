//! The base of `hlolift.State`.

use pyo3::prelude::*;
use pyo3::types::PyString;

use super::arrays;
use super::error::refusal;
use super::model::Model;
use crate::turns::Turns;

#[pyclass(frozen, subclass, module = "hlolift._native")]
pub struct State {
    pub turns: Turns<hlolift::State>,
    #[pyo3(get, name = "_names")]
    names: Vec<String>,
    elements: Vec<Option<hlolift::ElementType>>,
}

#[pymethods]
impl State {
    /// A blank one for a model, or a fork of another.
    #[new]
    fn new(source: &Bound<PyAny>) -> PyResult<Self> {
        let (state, elements) = match source.cast::<Self>().map(Bound::get) {
            Ok(other) => {
                (other.with(source.py(), |state| Ok(state.clone()))?, other.elements.clone())
            }
            Err(_) => source.cast::<Model>()?.get().blank_state()?,
        };
        Ok(Self {
            names: state.names().map(Into::into).collect(),
            elements,
            turns: Turns::new(state),
        })
    }

    fn _get<'py>(&self, python: Python<'py>, name: &str) -> PyResult<Bound<'py, PyAny>> {
        arrays::result(python, self.with(python, |state| Ok(state.get(name)?.detached()?))?)
    }

    /// The array is copied, so that no step ever writes to it.
    fn _set(&self, name: &Bound<PyString>, value: &Bound<PyAny>) -> PyResult<()> {
        let key = name.to_str()?;
        let element =
            self.names.iter().position(|own| own == key).and_then(|number| self.elements[number]);
        let copy = arrays::tensor(value, element, name)?.detached().map_err(refusal)?;
        self.with(name.py(), |state| state.set(key, copy))
    }
}

impl State {
    fn with<T: Send>(
        &self,
        python: Python,
        work: impl FnOnce(&mut hlolift::State) -> hlolift::Result<T> + Send,
    ) -> PyResult<T> {
        python.detach(|| self.turns.take(work)).map_err(refusal)
    }
}
