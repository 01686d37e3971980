//! Native code with its weights, and the state of one caller.

use std::borrow::Cow;
use std::ops::RangeInclusive;
use std::sync::{Arc, OnceLock};

use hlo::open::{Sizing, Solution};
use runtime::{Parameter, Pool, Program, SharedObject};

use crate::document::Document;
use crate::pipeline::{Store, Summaries, Wanted};
use crate::{Error, Library, Options, Result, Scratch, Tensor, Type};

/// Generated code whose weights are not prepared yet.
pub(crate) struct Unloaded {
    pub program: Program,
    /// Only for a profile.
    pub kernels: Summaries,
    pub prepared: (Store, Wanted),
    pub parameters: Vec<Parameter>,
    pub pool: Arc<Pool>,
    pub document: Arc<Document>,
    pub donations: Arc<[(usize, usize)]>,
    pub result_names: Vec<Option<String>>,
    /// Whether it takes all the sizes that its model does, unless it was made for fixed ones.
    pub is_general: bool,
    pub unassuming: Option<Unassuming>,
}

/// The version of a model that serves the calls for which its first one has assumed too much.
#[derive(Clone)]
pub(crate) struct Unassuming {
    compile: Arc<dyn Fn() -> Result<Compiled> + Send + Sync>,
    compiled: Arc<OnceLock<Result<Compiled>>>,
}

impl Unassuming {
    pub fn new(compile: impl Fn() -> Result<Compiled> + Send + Sync + 'static) -> Self {
        Self { compile: Arc::new(compile), compiled: Arc::default() }
    }

    /// Compiles it, unless a call has needed it before.
    fn prepare(&self) -> Result<()> {
        self.compiled.get_or_init(&*self.compile).as_ref().map(drop).map_err(Error::clone)
    }
}

/// Finds or compiles the version of a model for these types.
pub(crate) type Versions = Arc<dyn Fn(&[Type]) -> Result<Compiled> + Send + Sync>;

impl Unloaded {
    pub fn load(self, library: &Library) -> Result<Compiled> {
        let Self { program, parameters, pool, document, donations, result_names, .. } = self;
        let (store, wanted) = self.prepared;
        let complete = |made| store.complete(wanted, made);
        let model = runtime::Model::load_with(program, parameters, library, pool, complete);
        let model = model.map_err(|error| document.error(error))?;
        let result_names = one_for_each(&model, result_names);
        Ok(Compiled {
            model,
            document: Some(document),
            donations,
            result_names,
            versions: None,
            unassuming: self.unassuming,
        })
    }
}

/// A model as native code, with its weights prepared. It is immutable, `Send` and `Sync`. Clones
/// and instances share it, and dropping the last of them frees the code.
#[derive(Clone)]
pub struct Compiled {
    model: runtime::Model,
    /// A shared library has none.
    document: Option<Arc<Document>>,
    donations: Arc<[(usize, usize)]>,
    result_names: Arc<[Option<String>]>,
    /// For the sizes that this code does not take and its model may.
    versions: Option<Versions>,
    unassuming: Option<Unassuming>,
}

/// The last values of resources follow the results that a model declares, and have no names.
fn one_for_each(model: &runtime::Model, mut names: Vec<Option<String>>) -> Arc<[Option<String>]> {
    names.resize(model.results().len(), None);
    names.into()
}

impl Compiled {
    pub(crate) fn from_object(object: &SharedObject, options: &Options) -> Result<Self> {
        let model = object.load(&options.library, options.threads)?;
        let result_names = one_for_each(&model, object.description().result_names.clone());
        let donations = object.description().donations().collect();
        Ok(Self {
            model,
            document: None,
            donations,
            result_names,
            versions: None,
            unassuming: None,
        })
    }

    pub(crate) fn with_versions(self, versions: Versions) -> Self {
        Self { versions: Some(versions), ..self }
    }

    pub(crate) fn sizing(&self) -> &Sizing {
        self.model.sizing()
    }

    /// The code for these arguments.
    fn version(&self, arguments: &[Tensor], solution: &mut Solution) -> Result<Cow<'_, Self>> {
        let types = arguments.iter().map(Tensor::ty);
        let version =
            match self.versions.as_ref().filter(|_| !self.model.admits(types.clone(), solution)) {
                Some(versions) => Cow::Owned(versions(&Vec::from_iter(types.cloned()))?),
                None => Cow::Borrowed(self),
            };
        let later =
            version.unassuming.as_ref().and_then(|own| own.compiled.get()?.as_ref().ok().cloned());
        Ok(later.map_or(version, Cow::Owned))
    }

    /// The error of a call with these arguments, unless the call is to be made again with other code.
    fn recover(&self, error: hlo::Error, arguments: &[Tensor]) -> Result<()> {
        if !error.was_assumed {
            return Err(placed(&self.document, error));
        }
        self.version(arguments, &mut Solution::default())?
            .unassuming
            .as_ref()
            .map_or(Ok(()), Unassuming::prepare)
    }

    /// The donations of the code for these arguments. None if it would refuse them.
    pub(crate) fn donations_for(&self, arguments: &[Tensor]) -> Arc<[(usize, usize)]> {
        let mut solution = Solution::default();
        let version = (!self.donations.is_empty())
            .then(|| self.version(arguments, &mut solution).ok())
            .flatten();
        let takes =
            |own: &Cow<Self>| own.model.admits(arguments.iter().map(Tensor::ty), &mut solution);
        version.filter(takes).map(|own| own.donations.clone()).unwrap_or_default()
    }

    /// Whether a call may need other code than this.
    fn has_versions(&self) -> bool {
        self.versions.is_some() || self.unassuming.is_some()
    }

    /// The types that each call's arguments must have. An open size shows one of its values: the
    /// one that the model was converted with, or else a small one.
    pub fn arguments(&self) -> &[Type] {
        self.model.arguments()
    }

    /// The names of the sizes that are open, each with the values that it may have.
    pub fn open_sizes(&self) -> Vec<(&str, RangeInclusive<usize>)> {
        self.sizing().symbols().map(|own| (&*own.name, own.least..=own.greatest)).collect()
    }

    /// The types of the results for [`Self::arguments`], with tuples flattened. A size that depends on the
    /// data shows one of its values: each result of a call has its real one.
    pub fn results(&self) -> &[Type] {
        self.model.results()
    }

    #[doc(hidden)]
    pub fn weights(&self) -> impl Iterator<Item = &Tensor> {
        self.model.weights()
    }

    /// What the model calls each result, if anything. No two names are equal.
    pub fn result_names(&self) -> &[Option<String>] {
        &self.result_names
    }

    /// Where the result of this name is among those of a call.
    pub fn result_position(&self, name: &str) -> Option<usize> {
        self.result_names.iter().position(|own| own.as_deref() == Some(name))
    }

    /// Pairs of an argument that the model donates and the result that takes its place.
    pub fn donations(&self) -> &[(usize, usize)] {
        &self.donations
    }

    /// Whether the model assigns variables or has stateful random ops, and so can be called only through an instance.
    pub fn is_stateful(&self) -> bool {
        self.model.is_stateful()
    }

    /// As [`Instance::call_donating`] on [`Scratch::arguments`], for a caller of many models: they
    /// share the scratch memory, and hold none between calls.
    pub fn call_in<'s>(
        &self,
        scratch: &'s mut Scratch,
    ) -> Result<impl Iterator<Item = Tensor> + use<'s>> {
        loop {
            let version = self.version(&scratch.arguments, &mut Solution::default())?;
            let Err(error) = version.model.run_in(scratch) else { return Ok(scratch.results()) };
            self.recover(error, &scratch.arguments).inspect_err(|_| scratch.arguments.clear())?;
        }
    }

    /// Allocates the memory for one caller at a time.
    pub fn instance(&self) -> Result<Instance> {
        Ok(Instance {
            inner: self.model.instance()?,
            compiled: self.clone(),
            solution: Solution::default(),
            given_up: Vec::new(),
        })
    }
}

/// One caller's scratch memory, variables and results. Once it is warm, its calls allocate nothing.
///
/// ```
/// use hlolift::{Model, Options, Tensor};
///
/// let model = Model::from_text(
///     "func.func @main(%x: tensor<2xi32> {tf.aliasing_output = 0 : i32}) -> tensor<2xi32> {
///        %y = stablehlo.add %x, %x : tensor<2xi32>
///        return %y : tensor<2xi32>
///      }",
/// )?;
/// let mut instance = model.compile(&Options::default())?.instance()?;
/// let mut state = Tensor::from_slice(&[2], &[1, 3])?;
/// for _ in 0..4 {
///     state = instance.call_donating([state])?[0].clone();
/// }
/// assert_eq!(state.as_slice::<i32>()?, [16, 48]);
/// # Ok::<(), hlolift::Error>(())
/// ```
pub struct Instance {
    inner: runtime::Instance,
    compiled: Compiled,
    solution: Solution,
    /// Room for the arguments of [`Self::call_donating`]. Empty between calls.
    given_up: Vec<Tensor>,
}

impl Instance {
    /// Checks the arguments and runs the model. Clone a result to keep it past the next call,
    /// which copies nothing.
    pub fn call(&mut self, arguments: &[Tensor]) -> Result<&[Tensor]> {
        self.choose_version(arguments)?;
        while let Err(error) = self.inner.call(arguments) {
            self.compiled.recover(error, arguments)?;
            self.choose_version(arguments)?;
        }
        Ok(self.inner.last_results())
    }

    pub(crate) fn compiled(&self) -> &Compiled {
        &self.compiled
    }

    fn choose_version(&mut self, arguments: &[Tensor]) -> Result<()> {
        if self.compiled.has_versions() {
            self.inner.switch_to(&self.compiled.version(arguments, &mut self.solution)?.model)?;
        }
        Ok(())
    }

    /// As [`Self::call`], but an argument among [`Compiled::donations`] is updated in place if the
    /// caller keeps no clone of it.
    pub fn call_donating(
        &mut self,
        arguments: impl IntoIterator<Item = Tensor>,
    ) -> Result<&[Tensor]> {
        let mut given_up = std::mem::take(&mut self.given_up);
        given_up.extend(arguments);
        // Only a model with no donations assumes anything.
        if self.compiled.donations.is_empty() {
            let outcome = self.call(&given_up).map(drop);
            given_up.clear();
            self.given_up = given_up;
            return outcome.map(|()| self.inner.last_results());
        }
        self.choose_version(&given_up)?;
        let results = self.inner.call_donating(given_up.drain(..));
        self.given_up = given_up;
        results.map_err(|error| placed(&self.compiled.document, error))
    }

    /// Makes this an instance of another version of its model, such as one for other sizes. The
    /// variables keep their values.
    pub fn switch_to(&mut self, compiled: &Compiled) -> Result<()> {
        self.inner.switch_to(&compiled.model)?;
        self.compiled.clone_from(compiled);
        Ok(())
    }

    /// Has long calls ask `is_cancelled` every few milliseconds, between kernels and between the
    /// steps of loops, on the calling thread. If it says so, the call ends with an error.
    pub fn cancel_when(&mut self, is_cancelled: impl Fn() -> bool + Send + Sync + 'static) {
        self.inner.cancel_when(is_cancelled);
    }

    /// The names and present values of the variables that the model assigns. They start as the
    /// model stores them, and each call updates them in place.
    pub fn variables(&self) -> impl Iterator<Item = (&str, &Tensor)> {
        self.inner.variables()
    }

    pub(crate) fn variables_mut(&mut self) -> impl Iterator<Item = (&str, &mut Tensor)> {
        self.inner.variables_mut()
    }
}

fn placed(document: &Option<Arc<Document>>, error: hlo::Error) -> Error {
    match document {
        Some(document) => document.error(error),
        None => error.into(),
    }
}
