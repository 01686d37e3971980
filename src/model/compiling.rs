//! The ways on from a model: to callable code, to an object, or through the interpreter.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use frontend::{Lowered, Treatment, Variable};
use hlo::open::{Sizing, Unknowns};
use hlo::{Literal, Op, Shape};
use runtime::{Parameter, Pool};

use super::Model;
use super::opening::{FOR_CALLS, Specialized, open_sizes};
use super::printing::strip_checks;
use crate::compiled::{Unassuming, Unloaded};
use crate::pipeline::{self, Signature};
use crate::stack::{on_large_stack, on_large_stack_for_long};
use crate::{Compiled, Library, Object, Options, Result, Tensor, Type, binding};

impl Model {
    /// Compiles the model for arguments of these types, which settle the sizes that it leaves open.
    pub fn compile_for(&self, arguments: &[Type], options: &Options) -> Result<Compiled> {
        self.generate(Sizing::fixed(arguments), None, options)?.load(&options.library)
    }

    /// Code for the `declared` sizes, or for as many as can stay open. Those include the `example`.
    pub(crate) fn generate(
        &self,
        declared: Sizing,
        example: Option<&[Type]>,
        options: &Options,
    ) -> Result<Unloaded> {
        self.generate_as(declared, example, options, FOR_CALLS)
    }

    fn generate_as(
        &self,
        declared: Sizing,
        example: Option<&[Type]>,
        options: &Options,
        treatment: Treatment,
    ) -> Result<Unloaded> {
        let pool = pool(options)?;
        let (mut unknowns, mut unknown_targets) =
            (self.placed(Unknowns::new(declared.clone(), example))?, Ok(()));
        let mut assumes = false;
        let generated = on_large_stack(|| {
            self.settle(&mut unknowns, options, treatment, |specialized| {
                let Specialized { function, signature, variables, mut parameters, sizing } =
                    specialized;
                unknown_targets = self.check_custom_calls(&function, &options.library);
                assumes = function.assumes();
                // A call that has overwritten its arguments or variables cannot be made again.
                if unknown_targets.is_err() || assumes && !signature.donations.is_empty() {
                    return Ok(None);
                }
                parameters.extend(stored(variables, options.seed));
                let weights = (&self.prepared, &parameters[..]);
                let (mut program, kernels, wanted) =
                    pipeline::compile_sharing(&function, &signature, weights, options)?;
                program.open = open_sizes(sizing, example, &program.main.executable.results);
                Ok(Some((program, kernels, wanted, parameters, signature)))
            })
        })?;
        unknown_targets?;
        let Some((program, kernels, wanted, parameters, signature)) = generated else {
            return self.generate_as(declared, example, options, Treatment::PLAIN);
        };
        let unassuming = assumes.then(|| {
            let (model, example, options) =
                (self.clone(), example.map(<[_]>::to_vec), options.clone());
            Unassuming::new(move || {
                model
                    .generate_as(declared.clone(), example.as_deref(), &options, Treatment::PLAIN)?
                    .load(&options.library)
            })
        });
        let mut argument_numbers = vec![0; self.weights.len()];
        binding::free(&self.weights).enumerate().for_each(|(n, input)| argument_numbers[input] = n);
        let donations = signature.donations.iter();
        let donations =
            donations.filter_map(|&(input, result)| Some((*argument_numbers.get(input)?, result)));

        Ok(Unloaded {
            program,
            kernels,
            prepared: (self.prepared.clone(), wanted),
            parameters,
            pool,
            document: Arc::clone(&self.document),
            donations: donations.collect(),
            result_names: self.result_names(),
            unassuming,
            is_general: !unknowns.assumes
                && example
                    .into_iter()
                    .flatten()
                    .flat_map(|ty| &ty.dims)
                    .all(|&size| size <= hlo::Symbol::LIMIT)
                && !self.names_may_lie()
                && binding::free(&self.weights).all(|n| self.is_typed(n)),
        })
    }

    /// Code for a function of fixed shapes that was made from this model's.
    pub(crate) fn generate_function(
        &self,
        function: &hlo::Function,
        signature: &Signature,
        parameters: Vec<Parameter>,
        options: &Options,
    ) -> Result<Unloaded> {
        let (program, kernels, wanted) = on_large_stack(|| {
            self.check_custom_calls(function, &options.library)?;
            self.placed(pipeline::compile_sharing(
                function,
                signature,
                (&self.prepared, &parameters),
                options,
            ))
        })?;
        let is_argument =
            |pair: &&(usize, usize)| matches!(parameters[pair.0], Parameter::Argument(_));
        Ok(Unloaded {
            program,
            kernels,
            prepared: (self.prepared.clone(), wanted),
            donations: signature.donations.iter().filter(is_argument).copied().collect(),
            parameters,
            pool: pool(options)?,
            document: Arc::clone(&self.document),
            result_names: Vec::new(),
            unassuming: None,
            is_general: false,
        })
    }

    /// As [`Self::generate`], for the sizes that the model declares.
    pub(crate) fn generate_open(
        &self,
        example: Option<&[Type]>,
        options: &Options,
    ) -> Result<Unloaded> {
        self.generate(self.declared_sizing(example)?, example, options)
    }

    /// Compiles the model ahead of time, for arguments of these types. `name` is a C identifier,
    /// which starts each of the object's symbols.
    pub fn compile_object(
        &self,
        name: &str,
        arguments: &[Type],
        options: &Options,
    ) -> Result<Object> {
        let mut unknowns = self.placed(Unknowns::new(Sizing::fixed(arguments), None))?;
        self.object(name, &mut unknowns, options)
    }

    /// As [`Self::compile_object`], for all the sizes that the model leaves open, within those of
    /// [`Self::bound`]. It refuses a model with an op that needs one of them as a number.
    pub fn compile_open_object(&self, name: &str, options: &Options) -> Result<Object> {
        Ok(self.keeping_open(None, |unknowns| self.object(name, unknowns, options))?.0)
    }

    /// The object of `hlolift compile`, where these files are those of `--input`.
    pub(crate) fn object_like(
        &self,
        name: &str,
        inputs: &[impl AsRef<Path>],
        options: &Options,
    ) -> Result<Object> {
        match self.fixed_types(inputs)? {
            Some(types) => self.compile_object(name, &types, options),
            None => self.compile_open_object(name, options),
        }
    }

    fn object(&self, name: &str, unknowns: &mut Unknowns, options: &Options) -> Result<Object> {
        crate::object::check_name(name)?;
        let file = on_large_stack(|| {
            self.settle(
                unknowns,
                options,
                Treatment { is_ahead_of_time: true, assumes_equal_sizes: false, ..FOR_CALLS },
                |specialized| {
                    let Specialized { function, signature, variables, mut parameters, sizing } =
                        specialized;
                    parameters.extend(stored(variables, options.seed));
                    let results = function.types(function.results());
                    let found = Vec::from_iter(
                        (0..results.len()).filter(|&n| results[n].depends_on_data()),
                    );
                    let function = if found.is_empty() {
                        function
                    } else {
                        with_found_shapes(&function, &found)?
                    };
                    let names = self
                        .entry
                        .inputs()
                        .iter()
                        .map(|input| input.name.as_deref().map(Into::into));
                    let contents = codegen::Contents {
                        name,
                        parameters: &parameters,
                        open: open_sizes(sizing, None, &results),
                        found: &found,
                        donations: &signature.donations,
                        parameter_names: names.collect(),
                        starts: &self.starts,
                        result_names: self.result_names(),
                        library: &options.library,
                        keeps_weights_beside: options.weights_beside,
                        place: &|location| self.document.origin(location),
                    };
                    pipeline::compile_object(&function, &signature, &contents, options)
                },
            )
        })?;
        Ok(Object { file, sources: self.sources.clone() })
    }

    /// Runs the model op by op, as the specification describes it. This is slow, and shares no
    /// code with the compiler's optimizations: it is there to check them.
    pub fn interpret(&self, arguments: &[Tensor], library: &Library) -> Result<Vec<Tensor>> {
        self.interpret_with(arguments, &Options { library: library.clone(), ..Options::default() })
    }

    /// As [`Self::interpret`], with those of the options that change what a model means.
    pub fn interpret_with(&self, arguments: &[Tensor], options: &Options) -> Result<Vec<Tensor>> {
        let library = &options.library;
        let seed = options.seed.map_or_else(runtime::system_seed, Ok)?;
        let types: Vec<_> = arguments.iter().map(|argument| argument.ty().clone()).collect();
        on_large_stack_for_long(|| {
            let (function, _, variables) =
                on_large_stack(|| self.specialize(&self.parameters(&types)?, options))?;
            self.check_custom_calls(&function, library)?;
            let mut arguments = arguments.iter();
            let inputs = self
                .weights
                .iter()
                .filter_map(|weight| weight.as_ref().or_else(|| arguments.next()));
            let stored = variables.iter().map(|variable| variable.first_value(Some(seed)));
            let inputs: Vec<_> = inputs.map(Literal::from).chain(stored).collect();
            let results = hlo::interpret(&function, &inputs, &|call, operands| {
                library.evaluate(call, operands)
            });
            let assigned = variables.iter().filter(|variable| variable.is_assigned).count();
            let results =
                self.placed(results)?.into_iter().take(function.results().len() - assigned);
            Ok(results.map(Tensor::from).collect())
        })
    }

    pub(crate) fn parameters(
        &self,
        arguments: &[impl Into<Shape> + Clone],
    ) -> hlo::Result<Vec<Parameter>> {
        let (expected, found) = (binding::free(&self.weights).count(), arguments.len());
        hlo::require!(expected == found, "expected {expected} arguments, found {found}");
        let mut arguments =
            arguments.iter().map(|argument| Parameter::Argument(argument.clone().into()));
        let parameter = |weight: &Option<Tensor>| {
            weight.clone().map(Parameter::Weight).or_else(|| arguments.next())
        };
        Ok(self.weights.iter().filter_map(parameter).collect())
    }

    pub(crate) fn lowered(
        &self,
        parameters: &[Parameter],
        options: &Options,
        treatment: Treatment,
    ) -> Result<Lowered> {
        self.placed(self.lower_unplaced(parameters, options, treatment))
    }

    pub(super) fn lower_unplaced(
        &self,
        parameters: &[Parameter],
        options: &Options,
        treatment: Treatment,
    ) -> hlo::Result<Lowered> {
        let types: Vec<_> = parameters.iter().map(Parameter::ty).collect();
        let has_kernel = |name: &str| options.library.knows(name);
        let treatment =
            Treatment { has_kernel: Some(&has_kernel), limits: Some(&self.limits), ..treatment };
        let mut lowered = self.entry.lower(&self.module, &types, treatment)?;
        if options.unchecked {
            strip_checks(&mut lowered)?;
        }
        Ok(lowered)
    }

    pub(super) fn specialize(
        &self,
        parameters: &[Parameter],
        options: &Options,
    ) -> Result<(hlo::Function, Signature, Vec<Variable>)> {
        Ok(self.with_signature(self.lowered(parameters, options, Treatment::default())?))
    }

    pub(crate) fn with_signature(
        &self,
        lowered: Lowered,
    ) -> (hlo::Function, Signature, Vec<Variable>) {
        let Lowered { function, mut donations, variables, .. } = lowered;
        let unassigned = variables.iter().map(|variable| !variable.is_assigned);
        let fixed: Vec<_> = self.weights.iter().map(Option::is_some).chain(unassigned).collect();
        donations.retain(|&(input, _)| !fixed[input]);
        (function, Signature { fixed, donations }, variables)
    }

    /// Reports every unknown target at once, before any time goes into compiling.
    pub(super) fn check_custom_calls(
        &self,
        function: &hlo::Function,
        library: &Library,
    ) -> Result<()> {
        let (mut targets, mut errors) = (BTreeSet::new(), Vec::new());
        for node in function.nested_nodes() {
            if let Op::CustomCall(call) = &node.op
                && let target = &call.target
                && targets.insert(target)
                && !library.knows(target)
            {
                let message = format!(
                    "unknown custom call target {target:?}: it is neither built in nor registered"
                );
                errors.push(hlo::Error::new(message).at(node.location));
            }
        }
        if errors.is_empty() { Ok(()) } else { Err(self.document.errors(errors)) }
    }
}

fn pool(options: &Options) -> hlo::Result<Arc<Pool>> {
    options.recording.clone().map_or_else(|| Pool::shared(options.threads), Ok)
}

pub(crate) fn stored(
    variables: Vec<Variable>,
    seed: Option<u64>,
) -> impl Iterator<Item = Parameter> {
    variables.into_iter().map(move |variable| match variable.is_assigned {
        true => Parameter::Variable(variable.name.to_string(), variable.first_value(seed).into()),
        false => Parameter::Weight(variable.value.into()),
    })
}

/// The function with one more result, which has the length and the sizes of each of those at `found`.
fn with_found_shapes(function: &hlo::Function, found: &[usize]) -> hlo::Result<hlo::Function> {
    hlo::Builder::try_function(&function.types(function.parameters()), |builder, parameters| {
        let mut results = builder.inline(function, parameters)?;
        let words = Vec::from_iter(found.iter().flat_map(|&number| results[number].ty().extent()));
        results.push(builder.sizes(hlo::ElementType::I64, &words));
        Ok(results)
    })
}
