//! A model that has been read, and the weights that are bound to it.

pub(crate) mod bounding;
mod compiling;
mod entries;
pub(crate) mod examining;
mod gradients;
pub(crate) mod opening;
pub(crate) mod ports;
mod printing;
mod probing;
pub(crate) mod quantizing;
mod signature;
pub(crate) mod state;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use frontend::source::Module;
use frontend::{Entry, Input};
use hlo::Dims;

pub(crate) use self::compiling::stored;
pub(crate) use self::signature::FixedArguments;
use crate::binding::{self, Binder, Slots};
use crate::document::Document;
use crate::pipeline::Store;
use crate::shelf::Shelf;
use crate::sources::Sources;
use crate::stack::on_large_stack;
use crate::{Error, Result, Selection, Tensor, Type};

/// One function of a model file, and the weights bound to it so far.
///
/// The function's inputs are its parameters, with tuples flattened. Those that are not bound as
/// weights are the *arguments*, which each call passes in their order.
///
/// A model owns what it has read: nothing done to its files afterwards reaches it.
#[derive(Clone)]
pub struct Model {
    document: Arc<Document>,
    module: Arc<Module>,
    entry: Entry,
    weights: Slots,
    /// What some inputs are unless a call gives them.
    starts: BTreeMap<usize, Tensor>,
    /// Of the composites.
    libraries: Vec<std::path::PathBuf>,
    /// The least and the greatest value of some open sizes, by their names.
    bounds: BTreeMap<String, (usize, usize)>,
    /// The most that sizes from data may be.
    limits: BTreeMap<String, usize>,
    prepared: Store,
    sources: Sources,
}

impl Model {
    /// Reads a file's public `main`, or else its only public function.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::load_selected(path, &Selection::default())
    }

    /// Reads a file's function, or a SavedModel's signature, of this name.
    pub fn load_entry(path: impl AsRef<Path>, name: &str) -> Result<Self> {
        Self::load_selected(path, &Selection { entry: Some(name.into()), ..Selection::default() })
    }

    /// Reads a part of a file, such as that of a GraphDef between some feeds and fetches.
    pub fn load_selected(path: impl AsRef<Path>, selection: &Selection) -> Result<Self> {
        Self::load_through(&Shelf::default(), path.as_ref(), selection)
    }

    /// As [`Self::load_selected`], with every file read through `shelf`.
    #[doc(hidden)]
    pub fn load_through(shelf: &Shelf, path: &Path, selection: &Selection) -> Result<Self> {
        let model = Self::parse(Document::read_through(shelf, path)?, selection)?;
        Ok(Self { sources: Sources::of_model(path, selection), ..model })
    }

    /// As [`Self::load`], for MLIR or HLO text.
    pub fn from_text(text: &str) -> Result<Self> {
        Self::parse(Document::from_bytes("<text>", text.to_owned().into())?, &Selection::default())
    }

    /// As [`Self::load`], for the contents of a file. Constants are used where they are in it.
    pub fn from_bytes(contents: impl AsRef<[u8]> + Send + 'static) -> Result<Self> {
        Self::parse(
            Document::from_bytes("<bytes>", bytes::Bytes::from_owner(contents))?,
            &Selection::default(),
        )
    }

    fn parse(document: impl Into<Arc<Document>>, selection: &Selection) -> Result<Self> {
        let document = document.into();
        let (module, entry) = on_large_stack(|| {
            let (module, position) = document.select(selection)?;
            let entry = Entry::new(&module, position).map_err(|errors| document.errors(errors))?;
            Ok::<_, Error>((module, entry))
        })?;
        Ok(Self {
            libraries: selection.libraries.clone(),
            ..Self::new(document, Arc::new(module), entry)
        })
    }

    pub(crate) fn new(document: Arc<Document>, module: Arc<Module>, entry: Entry) -> Self {
        let weights = vec![None; entry.inputs().len()];
        Self {
            document,
            module,
            weights,
            entry,
            starts: BTreeMap::new(),
            libraries: Vec::new(),
            bounds: BTreeMap::new(),
            limits: BTreeMap::new(),
            prepared: Store::default(),
            sources: Sources::default(),
        }
    }

    pub(crate) fn placed<T>(&self, result: hlo::Result<T>) -> Result<T> {
        result.map_err(|error| self.document.error(error))
    }

    /// Makes the input of this name, or the Nth for `argN`, a weight. Work that depends only on
    /// weights is done once, when the model is compiled.
    pub fn bind(&mut self, name: &str, weight: Tensor) -> Result<&mut Self> {
        let binder = Binder::new(self.entry.inputs());
        let number = self.placed(binder.number(name))?;
        self.weights[number] = Some(self.placed(binder.fit(number, weight))?);
        Ok(self)
    }

    /// Binds the tensors of a safetensors, npz or npy file as weights, or those of the shards that
    /// an `index.json` lists.
    pub fn bind_file(&mut self, path: impl AsRef<Path>) -> Result<&mut Self> {
        self.bind_files(&[path])
    }

    /// As [`Self::bind_file`] for the shards of a checkpoint, some of which the model may not use.
    pub fn bind_files(&mut self, paths: &[impl AsRef<Path>]) -> Result<&mut Self> {
        let (binder, mut slots) = (Binder::new(self.entry.inputs()), self.weights.clone());
        let files = binding::read_all_for(paths, &|name| binder.is_meant(name))?;
        self.placed(binder.fill_weights(&mut slots, files))?;
        self.weights = slots;
        self.sources.add(paths);
        Ok(self)
    }

    /// The weights that are bound, each with the N of its `argN`.
    #[doc(hidden)]
    pub fn bound_weights(&self) -> Vec<(usize, Tensor)> {
        let bound = |(number, weight): (_, &Option<_>)| Some((number, weight.clone()?));
        self.weights.iter().enumerate().filter_map(bound).collect()
    }

    /// Makes an entry of [`Self::bound_weights`] a weight again.
    #[doc(hidden)]
    pub fn bind_at(&mut self, number: usize, weight: Tensor) -> Result<()> {
        let count = self.weights.len();
        hlo::require!(number < count, "there is no arg{number}: the model has {count} inputs");
        self.weights[number] =
            Some(self.placed(Binder::new(self.entry.inputs()).fit(number, weight))?);
        Ok(())
    }

    fn filled(&self, paths: &[impl AsRef<Path>]) -> Result<Slots> {
        let (binder, mut slots) = (Binder::new(self.entry.inputs()), self.weights.clone());
        self.placed(binder.fill_arguments(&mut slots, binding::read_all(paths)?, &self.starts))?;
        Ok(slots)
    }

    /// Reads the arguments of a call from safetensors, npz or npy files.
    pub fn read_arguments(&self, paths: &[impl AsRef<Path>]) -> Result<Vec<Tensor>> {
        let mut slots = self.filled(paths)?;
        self.placed(Binder::new(self.entry.inputs()).check_filled(&slots))?;
        Ok(binding::free(&self.weights).filter_map(|number| slots[number].take()).collect())
    }

    /// The types of the arguments: as declared, or from the tensors of files where sizes are open.
    pub(crate) fn argument_types(&self, paths: &[impl AsRef<Path>]) -> Result<Vec<Type>> {
        self.types_with(paths, Input::default_dims)
    }

    fn types_with(
        &self,
        paths: &[impl AsRef<Path>],
        dims_of: impl Fn(&Input) -> Option<Dims>,
    ) -> Result<Vec<Type>> {
        let (slots, inputs) = (self.filled(paths)?, self.entry.inputs());
        let ty = |number: usize| match &slots[number] {
            Some(tensor) => Ok(tensor.ty().clone()),
            None if let Some(dims) = dims_of(&inputs[number]) => {
                let element = inputs[number].ty.storage();
                Ok(Type {
                    element: element.map_err(|error| error.at(inputs[number].location))?,
                    dims,
                })
            }
            None => {
                let mut error = Binder::new(inputs).missing("a shape", &[number]);
                error.message += "; its size is open, so give an example with --input";
                Err(error)
            }
        };
        self.placed(binding::free(&self.weights).map(ty).collect())
    }
}
