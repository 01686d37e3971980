//! Runs the functions that the quantizer derives from a model, on arguments of any sizes.

use hlo::open::{Sizing, Solution};
use hlo::{Function, Result};
use runtime::{Instance, Parameter, Pool};

use super::opening::open_sizes;
use crate::pipeline::{self, Signature};
use crate::{Options, Tensor};

pub(super) struct Probe {
    function: Function,
    parameters: Vec<Parameter>,
    sizing: Sizing,
    options: Options,
    /// With the symbols that it is for, unless it is for all.
    code: Option<(Instance, Option<Vec<usize>>)>,
}

impl Probe {
    pub fn new(
        function: Function,
        parameters: Vec<Parameter>,
        sizing: Sizing,
        options: &Options,
    ) -> Self {
        // Calibration must see NaN.
        let options = Options { fast_math: false, ..options.clone() };
        Self { function, parameters, sizing, options, code: None }
    }

    /// That of a function which has only arguments.
    pub fn of(function: Function, options: &Options) -> Result<Self> {
        let shapes = function.types(function.parameters());
        let parameters = shapes.iter().cloned().map(Parameter::Argument).collect();
        Ok(Self::new(function, parameters, Sizing::new(shapes, Vec::new())?, options))
    }

    pub fn call(&mut self, arguments: &[Tensor]) -> Result<Vec<Tensor>> {
        let mut solution = Solution::default();
        self.sizing.solve(arguments.iter().map(Tensor::ty), &mut solution)?;
        let (mut instance, symbols) = match self.code.take() {
            Some((instance, symbols)) if symbols.iter().all(|own| *own == solution.symbols) => {
                (instance, symbols)
            }
            Some(_) => self.specialized(solution.symbols)?,
            None => match self.load(&self.function, self.parameters.clone(), self.sizing.clone()) {
                Err(_) if self.sizing.is_open() => self.specialized(solution.symbols)?,
                loaded => (loaded?, None),
            },
        };
        let results = instance.call(arguments).map(|results| results.to_vec());
        self.code = Some((instance, symbols));
        results
    }

    /// For a function with an op whose code needs numbers.
    fn specialized(&self, symbols: Vec<usize>) -> Result<(Instance, Option<Vec<usize>>)> {
        let function = self.function.at(&symbols)?;
        let parameter = |(parameter, shape): (&Parameter, _)| match parameter {
            Parameter::Argument(_) => Parameter::Argument(shape),
            other => other.clone(),
        };
        let parameters = self.parameters.iter().zip(function.types(function.parameters()));
        Ok((
            self.load(&function, parameters.map(parameter).collect(), Sizing::default())?,
            Some(symbols),
        ))
    }

    fn load(
        &self,
        function: &Function,
        parameters: Vec<Parameter>,
        sizing: Sizing,
    ) -> Result<Instance> {
        let signature = Signature { fixed: are_weights(&parameters), donations: Vec::new() };
        let mut program = pipeline::compile(function, &signature, &self.options)?;
        program.open = open_sizes(sizing, None, &program.main.executable.results);
        let pool = Pool::shared(self.options.threads)?;
        runtime::Model::load(program, parameters, &self.options.library, pool)?.instance()
    }
}

pub(super) fn are_weights(parameters: &[Parameter]) -> Vec<bool> {
    parameters.iter().map(|parameter| matches!(parameter, Parameter::Weight(_))).collect()
}
