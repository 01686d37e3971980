//! Native code with its weights, and the state of one caller.

use std::sync::Arc;

use runtime::{Parameter, Pool, Program};

use crate::document::Document;
use crate::{Library, Result, Tensor, Type};

/// Generated code whose weights are not prepared yet.
pub(crate) struct Unloaded {
    pub program: Program,
    /// Only for a profile.
    pub kernels: Vec<codegen::KernelSummary>,
    pub parameters: Vec<Parameter>,
    pub pool: Arc<Pool>,
    pub document: Arc<Document>,
    pub donations: Arc<[(usize, usize)]>,
    pub variables: Variables,
}

/// The names and first values of the variables that a model assigns. To the code they are its last
/// arguments, donated to its last results.
pub(crate) type Variables = Arc<[(String, Tensor)]>;

fn without_last<T>(items: &[T], count: usize) -> &[T] {
    &items[..items.len() - count]
}

impl Unloaded {
    pub fn load(self, library: &Library) -> Result<Compiled> {
        let Self { program, parameters, pool, document, donations, variables, .. } = self;
        let model = runtime::Model::load(program, parameters, library, pool);
        let model = model.map_err(|error| document.error(error))?;
        Ok(Compiled { model, document, donations, variables })
    }
}

/// A model as native code, with its weights prepared. It is immutable, `Send` and `Sync`. Clones
/// and instances share it, and dropping the last of them frees the code.
#[derive(Clone)]
pub struct Compiled {
    model: runtime::Model,
    document: Arc<Document>,
    donations: Arc<[(usize, usize)]>,
    variables: Variables,
}

impl Compiled {
    /// The types that each call's arguments must have.
    pub fn arguments(&self) -> &[Type] {
        without_last(self.model.arguments(), self.variables.len())
    }

    /// The types of the results, with tuples flattened.
    pub fn results(&self) -> &[Type] {
        without_last(self.model.results(), self.variables.len())
    }

    /// Pairs of an argument that the model donates and the result that takes its place.
    pub fn donations(&self) -> &[(usize, usize)] {
        &self.donations
    }

    /// Allocates the memory for one caller at a time.
    pub fn instance(&self) -> Result<Instance> {
        let (inner, compiled) = (self.model.instance()?, self.clone());
        Ok(Instance { inner, compiled, has_run: false, passed: Vec::new() })
    }
}

/// One caller's scratch memory, variables and results. Once it is warm, its calls allocate nothing.
pub struct Instance {
    inner: runtime::Instance,
    compiled: Compiled,
    /// From then on the variables are among the results of `inner`.
    has_run: bool,
    /// Room for the arguments and the variables. Empty between calls.
    passed: Vec<Tensor>,
}

impl Instance {
    /// Checks the arguments and runs the model. Clone a result to keep it past the next call,
    /// which copies nothing.
    pub fn call(&mut self, arguments: &[Tensor]) -> Result<&[Tensor]> {
        if !self.compiled.variables.is_empty() {
            return self.call_donating(arguments.iter().cloned());
        }
        self.inner.call(arguments).map_err(|error| self.compiled.document.error(error))
    }

    /// As [`Self::call`], but an argument among [`Compiled::donations`] is updated in place if the
    /// caller keeps no clone of it.
    pub fn call_donating(
        &mut self,
        arguments: impl IntoIterator<Item = Tensor>,
    ) -> Result<&[Tensor]> {
        if self.compiled.variables.is_empty() {
            return self
                .inner
                .call_donating(arguments)
                .map_err(|e| self.compiled.document.error(e));
        }
        let mut passed = std::mem::take(&mut self.passed);
        passed.extend(arguments);
        let (expected, found) = (self.compiled.arguments().len(), passed.len());
        hlo::require!(expected == found, "expected {expected} arguments, found {found}");
        passed.extend(self.variables().map(|(_, value)| value.clone()));
        let results = self.inner.call_donating(passed.drain(..));
        self.passed = passed;
        let results = results.map_err(|error| self.compiled.document.error(error))?;
        self.has_run = true;
        Ok(without_last(results, self.compiled.variables.len()))
    }

    /// The names and present values of the variables that the model assigns. They start as the
    /// model stores them, and each call updates them in place.
    pub fn variables(&self) -> impl Iterator<Item = (&str, &Tensor)> {
        let updated = &self.inner.results()[self.compiled.results().len()..];
        let variables = self.compiled.variables.iter().zip(updated);
        variables.map(|((name, first), last)| (&name[..], if self.has_run { last } else { first }))
    }
}
