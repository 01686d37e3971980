//! Native code with its weights, and the state of one caller.

use std::sync::Arc;

use runtime::{Parameter, Pool, Program};

use crate::document::Document;
use crate::{Library, Result, Tensor, Type};

/// Generated code whose weights are not prepared yet.
pub(crate) struct Unloaded {
    pub program: Program,
    pub parameters: Vec<Parameter>,
    pub pool: Arc<Pool>,
    pub document: Arc<Document>,
    pub donations: Arc<[(usize, usize)]>,
}

impl Unloaded {
    pub fn load(self, library: &Library) -> Result<Compiled> {
        let Self { program, parameters, pool, document, donations } = self;
        let model = runtime::Model::load(program, parameters, library, pool);
        Ok(Compiled { model: model.map_err(|error| document.error(error))?, document, donations })
    }
}

/// A model as native code, with its weights prepared. It is immutable, `Send` and `Sync`. Clones
/// and instances share it, and dropping the last of them frees the code.
#[derive(Clone)]
pub struct Compiled {
    model: runtime::Model,
    document: Arc<Document>,
    donations: Arc<[(usize, usize)]>,
}

impl Compiled {
    /// The types that each call's arguments must have.
    pub fn arguments(&self) -> &[Type] {
        self.model.arguments()
    }

    /// The types of the results, with tuples flattened.
    pub fn results(&self) -> &[Type] {
        self.model.results()
    }

    /// Pairs of an argument that the model donates and the result that takes its place.
    pub fn donations(&self) -> &[(usize, usize)] {
        &self.donations
    }

    /// Allocates the memory for one caller at a time.
    pub fn instance(&self) -> Result<Instance> {
        Ok(Instance { inner: self.model.instance()?, document: Arc::clone(&self.document) })
    }
}

/// One caller's scratch memory and results. Once it is warm, its calls allocate nothing.
pub struct Instance {
    inner: runtime::Instance,
    document: Arc<Document>,
}

impl Instance {
    /// Checks the arguments and runs the model. Clone a result to keep it past the next call,
    /// which copies nothing.
    pub fn call(&mut self, arguments: &[Tensor]) -> Result<&[Tensor]> {
        self.inner.call(arguments).map_err(|error| self.document.error(error))
    }

    /// As [`Self::call`], but an argument among [`Compiled::donations`] is updated in place if the
    /// caller keeps no clone of it.
    pub fn call_donating(
        &mut self,
        arguments: impl IntoIterator<Item = Tensor>,
    ) -> Result<&[Tensor]> {
        self.inner.call_donating(arguments).map_err(|error| self.document.error(error))
    }
}
