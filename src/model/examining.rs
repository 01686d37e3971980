//! What `inspect`, `run --verify` and `--random` need to know of a model.

use std::path::PathBuf;

use frontend::Input;
use hlo::{Function, Literal};
use runtime::{Parameter, Pool};

use super::Model;
use super::compiling::stored;
use crate::binding::{self, Slots};
use crate::pipeline::{self, Planned, Signature};
use crate::{Error, Options, Result, Stage, Tensor, Type};

/// A model for arguments of certain types, before any pass.
pub(crate) struct Specialized<'m> {
    pub model: &'m Model,
    pub function: Function,
    /// The inputs, and then the stored variables.
    pub parameters: Vec<Parameter>,
    signature: Signature,
    options: Options,
}

impl Model {
    pub(crate) fn inputs(&self) -> impl Iterator<Item = (&Input, Option<&Tensor>)> {
        self.entry.inputs().iter().zip(self.weights.iter().map(Option::as_ref))
    }

    /// For each argument, the tensor that these files have for it.
    pub(crate) fn given_arguments(&self, paths: &[PathBuf]) -> Result<Slots> {
        let mut slots = self.filled(paths)?;
        Ok(binding::free(&self.weights).map(|number| slots[number].take()).collect())
    }

    pub(crate) fn specialized(
        &self,
        arguments: &[Type],
        options: &Options,
    ) -> Result<Specialized<'_>> {
        let mut parameters = self.parameters(arguments)?;
        let (function, signature, variables) = self.specialize(&parameters, options)?;
        self.check_custom_calls(&function, &options.library)?;
        parameters.extend(stored(variables, options.seed));
        let options = options.clone();
        Ok(Specialized { model: self, function, parameters, signature, options })
    }

    /// An error at a place in this model.
    pub(crate) fn error(&self, error: hlo::Error) -> Error {
        self.document.error(error)
    }
}

impl Specialized<'_> {
    pub fn plan(&self) -> Result<Planned> {
        self.model.placed(pipeline::planned(&self.function, &self.signature, &self.options))
    }

    /// The function less what is computed once, from the weights alone.
    pub fn each_call(&self) -> Result<Function> {
        self.model
            .placed(plan::invariants::split(&self.function, &self.signature.fixed))
            .map(|x| x.late)
    }

    /// The function after one of the passes that come before fusion.
    pub fn after(&self, stage: Stage) -> Result<Function> {
        self.model.placed(pipeline::after(&self.function, &self.signature, &self.options, stage))
    }

    /// Makes a function of fused nodes callable.
    pub fn load_alone(&self, function: Function, options: &Options) -> Result<runtime::Model> {
        let parameters = function.types(function.parameters()).into_iter().map(Parameter::Argument);
        let program = self.model.placed(pipeline::compile_fused(function, &self.options))?;
        let pool = Pool::shared(options.threads)?;
        self.model.placed(runtime::Model::load(
            program,
            parameters.collect(),
            &options.library,
            pool,
        ))
    }

    /// The value of each parameter in a first call.
    pub fn values(&self, arguments: &[Tensor]) -> Vec<Literal> {
        let mut arguments = arguments.iter();
        let values = self.parameters.iter().filter_map(|parameter| match parameter {
            Parameter::Weight(value) | Parameter::Variable(_, value) => Some(value),
            Parameter::Argument(_) => arguments.next(),
        });
        values.map(Literal::from).collect()
    }

    /// The types of the results that a caller gets.
    pub fn results(&self) -> Vec<Type> {
        let variables = self.parameters.iter().filter(|p| matches!(p, Parameter::Variable(..)));
        let results = self.function.results();
        results[..results.len() - variables.count()]
            .iter()
            .map(|&x| self.function.ty(x).to_type())
            .collect()
    }
}
