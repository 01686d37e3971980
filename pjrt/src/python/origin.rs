//! What a model is made from. It is kept, so that a pickle needs none of the model's files.

use std::path::PathBuf;

use bytes::Bytes;
use hlolift::{Model, Options, Selection, Shelf, Tensor, Type};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use super::arrays;
use super::error::refusal;
use crate::host;

/// A tensor as the name of its dtype, its shape and its bytes, which needs no `ml_dtypes`.
#[derive(FromPyObject, IntoPyObject)]
struct Stored<'py>(String, Vec<usize>, Bound<'py, PyAny>);

impl<'py> Stored<'py> {
    fn new(python: Python<'py>, tensor: &Tensor) -> PyResult<Self> {
        struct Owner(Tensor);
        impl AsRef<[u8]> for Owner {
            fn as_ref(&self) -> &[u8] {
                self.0.bytes()
            }
        }
        let bytes = arrays::read_only(python, Bytes::from_owner(Owner(tensor.clone())))?;
        Ok(Self(host::describe(tensor.ty().element).1.into(), tensor.dims().into(), bytes))
    }

    fn copy(&self) -> PyResult<Tensor> {
        let ty = Type::new(arrays::element_named(&self.0)?, &self.1);
        let lent = Tensor::from_bytes(ty, arrays::bytes_of(&self.2)?);
        lent.and_then(|lent| lent.set_aside()).map_err(refusal)
    }
}

/// The arguments of `hlolift.load` that are not data.
#[derive(Clone, FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
pub struct Settings {
    /// Empty for a model in memory.
    path: std::ffi::OsString,
    entry: Option<String>,
    feeds: Vec<String>,
    fetches: Vec<String>,
    libraries: Vec<PathBuf>,
    donate: Vec<(String, String)>,
    threads: Option<usize>,
    fast_math: bool,
    exact_contractions: bool,
    unchecked: bool,
    seed: Option<u64>,
}

/// The rest of them, or the contents of a pickle.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Data<'py> {
    /// Contents that are read in place of the files with these paths.
    files: Vec<(PathBuf, Bound<'py, PyAny>)>,
    #[pyo3(default)]
    weight_files: Vec<PathBuf>,
    #[pyo3(default)]
    arrays: Vec<(Bound<'py, PyString>, Bound<'py, PyAny>)>,
    #[pyo3(default)]
    weights: Vec<(usize, Stored<'py>)>,
    #[pyo3(default)]
    variables: Vec<Stored<'py>>,
}

pub struct Origin {
    settings: Settings,
    shelf: Shelf,
    weights: Vec<(usize, Tensor)>,
    /// The values that the variables start with, if not those of the model's file.
    pub variables: Vec<Tensor>,
}

impl Origin {
    pub fn load(python: Python, settings: Settings, data: &Data) -> PyResult<(Self, Model)> {
        let files = data
            .files
            .iter()
            .map(|(path, contents)| Ok((path.clone(), arrays::bytes_of(contents)?)));
        let shelf = Shelf::of(files.collect::<PyResult<Vec<_>>>()?).map_err(refusal)?;
        let Settings { path, entry, feeds, fetches, libraries, .. } = settings.clone();
        let mut selection = Selection::default();
        (selection.entry, selection.libraries) = (entry, libraries);
        (selection.feeds, selection.fetches) = (feeds, fetches);
        let weight_files = &data.weight_files;
        let load = || {
            let mut model = Model::load_through(&shelf, path.as_ref(), &selection)?;
            model.bind_files(weight_files)?;
            Ok::<_, hlolift::Error>(model)
        };
        let mut model = python.detach(load).map_err(refusal)?;
        for (name, array) in &data.arrays {
            let copy = arrays::tensor(array, None, name)?.set_aside().map_err(refusal)?;
            model.bind(name.to_str()?, copy).map_err(refusal)?;
        }
        for (number, weight) in &data.weights {
            model.bind_at(*number, weight.copy()?).map_err(refusal)?;
        }
        for (argument, result) in &settings.donate {
            model.donate(argument, result).map_err(refusal)?;
        }
        let variables = data.variables.iter().map(Stored::copy).collect::<PyResult<_>>()?;
        Ok((Self { settings, shelf, weights: model.bound_weights(), variables }, model))
    }

    pub fn options(&self) -> Options {
        let mut options = Options::default();
        options.threads = self.settings.threads;
        options.fast_math = self.settings.fast_math;
        options.exact_contractions = self.settings.exact_contractions;
        options.unchecked = self.settings.unchecked;
        options.seed = self.settings.seed;
        options
    }

    /// The [`Settings`] and [`Data`] of a model whose variables start with these values.
    pub fn pickled<'py>(
        &self,
        python: Python<'py>,
        variables: &[Tensor],
    ) -> PyResult<(Settings, Bound<'py, PyDict>)> {
        let stored = |tensor| Stored::new(python, tensor);
        let file = |(path, contents): (PathBuf, _)| {
            Ok((path.into_os_string(), arrays::read_only(python, contents)?))
        };
        let weights = self.weights.iter().map(|(number, weight)| Ok((*number, stored(weight)?)));
        let data = PyDict::new(python);
        data.set_item(
            "files",
            self.shelf.files().into_iter().map(file).collect::<PyResult<Vec<_>>>()?,
        )?;
        data.set_item("weights", weights.collect::<PyResult<Vec<_>>>()?)?;
        data.set_item("variables", variables.iter().map(stored).collect::<PyResult<Vec<_>>>()?)?;
        Ok((self.settings.clone(), data))
    }
}
