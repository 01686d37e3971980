//! What `inspect`, `run --verify` and `--random` need to know of a model.

use std::path::Path;

use frontend::Input;
use hlo::open::{Sizing, Unknowns};
use hlo::{Dim, ElementType, Function, Literal, Shape, Symbol};
use runtime::{OpenSizes, Parameter, Pool};

use super::Model;
use super::compiling::stored;
use super::opening;
use crate::binding::{self, Slots};
use crate::pipeline::{self, Planned, Signature};
use crate::{Error, Options, Result, Stage, Tensor, Type};

/// A model for arguments of certain shapes, before any pass.
pub(crate) struct Specialized<'m> {
    pub model: &'m Model,
    pub function: Function,
    /// The inputs, and then the stored variables.
    pub parameters: Vec<Parameter>,
    pub sizing: Sizing,
    signature: Signature,
    options: Options,
}

impl Model {
    pub(crate) fn inputs(&self) -> impl Iterator<Item = (&Input, Option<&Tensor>)> {
        self.entry.inputs().iter().zip(self.weights.iter().map(Option::as_ref))
    }

    /// For each argument, the tensor that these files have for it.
    pub(crate) fn given_arguments(&self, paths: &[impl AsRef<Path>]) -> Result<Slots> {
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
        let (sizing, options) = (Sizing::fixed(arguments), options.clone());
        Ok(Specialized { model: self, function, parameters, sizing, signature, options })
    }

    /// The model as it is compiled with open sizes, and its plan.
    pub(crate) fn opened(
        &self,
        unknowns: &mut Unknowns,
        options: &Options,
    ) -> Result<(Specialized<'_>, Planned)> {
        self.settle(unknowns, options, opening::FOR_CALLS, |settled| {
            let opening::Specialized { function, signature, variables, mut parameters, sizing } =
                settled;
            let planned = pipeline::planned(&function, &signature, options)?;
            parameters.extend(stored(variables, options.seed));
            let options = options.clone();
            Ok((
                Specialized { model: self, function, parameters, sizing, signature, options },
                planned,
            ))
        })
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

    /// Makes a function of fused nodes callable, for these values of the symbols. It takes its own
    /// arguments and then the [`Self::witnesses`].
    pub fn load_alone(
        &self,
        function: Function,
        symbols: &[usize],
        options: &Options,
    ) -> Result<runtime::Model> {
        let mut shapes = function.types(function.parameters());
        let witness = |symbol: &Symbol| {
            Shape::new(ElementType::Bool, &[Dim::ZERO, Dim::symbol(symbol.clone())])
        };
        shapes.extend(self.sizing.symbols().map(witness));
        let sizing = Sizing::new(shapes.clone(), Vec::new())?;
        let mut program = self.model.placed(pipeline::compile_fused(function, &self.options))?;
        program.open = sizing.is_open().then(|| OpenSizes { sizing, example: symbols.to_vec() });
        let parameters = shapes.into_iter().map(Parameter::Argument).collect();
        let pool = Pool::shared(options.threads)?;
        self.model.placed(runtime::Model::load(program, parameters, &options.library, pool))
    }

    /// An empty tensor for each symbol, whose shape has its value. A node may use a symbol that its
    /// operands lack.
    pub fn witnesses(&self, symbols: &[usize]) -> Result<Vec<Tensor>> {
        let ty = |symbol: &Symbol| Type::new(ElementType::Bool, &[0, symbols[symbol.number]]);
        self.sizing.symbols().map(|symbol| Ok(Tensor::zeros(ty(symbol))?)).collect()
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

    /// The shapes of the results that a caller gets.
    pub fn results(&self) -> Vec<Shape> {
        let variables = self.parameters.iter().filter(|p| matches!(p, Parameter::Variable(..)));
        let results = self.function.results();
        self.function.types(&results[..results.len() - variables.count()])
    }
}
