//! What a model is made from. It is kept, so that a pickle needs none of the model's files.

use std::collections::BTreeMap;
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
    grad: Vec<String>,
    cotangents: Vec<String>,
    threads: Option<usize>,
    fast_math: bool,
    exact_contractions: bool,
    unchecked: bool,
    seed: Option<u64>,
}

impl Settings {
    fn selection(&self) -> Selection {
        let (Self { entry, feeds, fetches, libraries, .. }, mut selection) =
            (self.clone(), Selection::default());
        (selection.entry, selection.libraries) = (entry, libraries);
        (selection.feeds, selection.fetches) = (feeds, fetches);
        selection
    }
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
    /// Those that have changed, and the model's private ones.
    variables: [Vec<(String, Stored<'py>)>; 2],
    /// Another signature of the file, whose files and variables this one shares.
    #[pyo3(default)]
    pub sibling: Option<Bound<'py, super::model::Model>>,
}

pub type Values = BTreeMap<String, Tensor>;

impl Data<'_> {
    pub fn variables(&self) -> PyResult<[Values; 2]> {
        let [shared, private] = self.variables.each_ref().map(|all| {
            all.iter().map(|(name, x)| Ok((name.clone(), x.copy()?))).collect::<PyResult<_>>()
        });
        Ok([shared?, private?])
    }
}

pub struct Origin {
    settings: Settings,
    shelf: Shelf,
    weights: Vec<(usize, Tensor)>,
}

impl Origin {
    pub fn load(python: Python, settings: Settings, data: &Data) -> PyResult<(Self, Model)> {
        let files = data
            .files
            .iter()
            .map(|(path, contents)| Ok((path.clone(), arrays::bytes_of(contents)?)));
        let shelf = match &data.sibling {
            Some(sibling) => sibling.get().origin.shelf.clone(),
            None => Shelf::of(files.collect::<PyResult<Vec<_>>>()?).map_err(refusal)?,
        };
        let (path, selection) = (&settings.path, settings.selection());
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
        let (weights, Settings { grad, cotangents, .. }) = (model.bound_weights(), &settings);
        if !grad.is_empty() || !cotangents.is_empty() {
            python
                .detach(|| model.differentiate_with(grad, cotangents).map(drop))
                .map_err(refusal)?;
        }
        Ok((Self { settings, shelf, weights }, model))
    }

    /// The model as its file and its weights make it.
    pub fn plain(&self) -> hlolift::Result<Model> {
        let mut model = Model::load_through(
            &self.shelf,
            self.settings.path.as_ref(),
            &self.settings.selection(),
        )?;
        self.weights
            .iter()
            .try_for_each(|(number, weight)| model.bind_at(*number, weight.clone()))?;
        Ok(model)
    }

    /// Whether this is a signature as the file has it, or else one of a kind.
    pub fn is_plain(&self) -> bool {
        self.settings.grad.is_empty() && self.settings.fetches.is_empty() && self.weights.is_empty()
    }

    pub fn entry(&self) -> Option<&str> {
        self.settings.entry.as_deref()
    }

    pub fn settings_of(&self, signature: String) -> Settings {
        let (feeds, fetches, donate, grad, cotangents) = Default::default();
        Settings {
            entry: Some(signature),
            feeds,
            fetches,
            donate,
            grad,
            cotangents,
            ..self.settings.clone()
        }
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
        variables: &[Values; 2],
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
        let named = |all: &Values| {
            all.iter()
                .map(|(name, x)| Ok((name.clone(), Stored::new(python, x)?)))
                .collect::<PyResult<Vec<_>>>()
        };
        data.set_item("variables", [named(&variables[0])?, named(&variables[1])?])?;
        Ok((self.settings.clone(), data))
    }
}
