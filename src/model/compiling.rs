//! The ways on from a model: to callable code, to an object, to text, or through the interpreter.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use frontend::{Lowered, Treatment, Variable};
use hlo::passes::without_checks;
use hlo::{Listing, Literal, Op};
use runtime::{Parameter, Pool};

use super::Model;
use crate::compiled::Unloaded;
use crate::pipeline::{self, Signature};
use crate::stack::{on_large_stack, on_large_stack_for_long};
use crate::{Compiled, Error, Library, Object, Options, Result, Stage, Tensor, Type, binding};

impl Model {
    /// Compiles a model whose arguments have static shapes.
    pub fn compile(&self, options: &Options) -> Result<Compiled> {
        self.compile_for(&self.argument_types(&[] as &[&Path])?, options)
    }

    /// Compiles the model for arguments of these types, which settle the sizes that it leaves open.
    pub fn compile_for(&self, arguments: &[Type], options: &Options) -> Result<Compiled> {
        self.generate(arguments, options)?.load(&options.library)
    }

    pub(crate) fn generate(&self, arguments: &[Type], options: &Options) -> Result<Unloaded> {
        let (mut parameters, pool) = (self.parameters(arguments)?, Pool::shared(options.threads)?);
        let pool = if options.profile { pool.recording() } else { pool };
        let ((program, kernels, wanted), signature) = on_large_stack(|| {
            let (function, signature, variables) = self.specialize(&parameters, options)?;
            self.check_custom_calls(&function, &options.library)?;
            parameters.extend(stored(variables, options.seed));
            let weights = (&self.prepared, &parameters[..]);
            let program = pipeline::compile_sharing(&function, &signature, weights, options);
            Ok::<_, Error>((self.placed(program)?, signature))
        })?;
        let mut argument_numbers = vec![0; self.weights.len()];
        binding::free(&self.weights).enumerate().for_each(|(n, input)| argument_numbers[input] = n);
        let donations = signature.donations.iter();
        let donations =
            donations.filter_map(|&(input, result)| Some((*argument_numbers.get(input)?, result)));
        let document = Arc::clone(&self.document);
        Ok(Unloaded {
            program,
            kernels,
            prepared: (self.prepared.clone(), wanted),
            parameters,
            pool,
            document,
            donations: donations.collect(),
            result_names: self.result_names(),
        })
    }

    /// Compiles the model ahead of time, for arguments of these types. `name` is a C identifier,
    /// which starts each of the object's symbols.
    pub fn compile_object(
        &self,
        name: &str,
        arguments: &[Type],
        options: &Options,
    ) -> Result<Object> {
        crate::object::check_name(name)?;
        let mut parameters = self.parameters(arguments)?;
        on_large_stack(|| {
            let (function, signature, variables) = self.specialize(&parameters, options)?;
            parameters.extend(stored(variables, options.seed));
            let names =
                self.entry.inputs().iter().map(|input| input.name.as_deref().map(Into::into));
            let contents = codegen::Contents {
                name,
                parameters: &parameters,
                donations: &signature.donations,
                parameter_names: names.collect(),
                result_names: self.result_names(),
                library: &options.library,
                place: &|location| self.document.origin(location),
            };
            let file = pipeline::compile_object(&function, &signature, &contents, options);
            Ok(Object { file: self.placed(file)?, sources: self.sources.clone() })
        })
    }

    /// The text of the model at one stage of compiling it for arguments of these types.
    pub fn lower(&self, arguments: &[Type], stage: Stage, options: &Options) -> Result<String> {
        on_large_stack(|| {
            let parameters = self.parameters(arguments)?;
            match stage {
                Stage::Stablehlo => {
                    // A program that is printed keeps its signature.
                    let treatment =
                        Treatment { outlines: true, is_printed: true, ..Treatment::default() };
                    let Lowered { function, decompositions, variables, .. } =
                        &self.lowered(&parameters, options, treatment)?;
                    let seed = variables.iter().position(Variable::is_seed);
                    let listing = Listing {
                        decompositions,
                        result_names: &self.result_names(),
                        seed: seed.map(|number| parameters.len() + number),
                        ..Listing::of(function)
                    };
                    Ok(listing.to_string())
                }
                Stage::Outlined => Ok(self.layers(arguments, options, false)?.outline.to_string()),
                _ => {
                    let (function, signature, _) = self.specialize(&parameters, options)?;
                    self.placed(pipeline::dump(&function, &signature, options, stage))
                }
            }
        })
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

    pub(super) fn parameters(&self, arguments: &[Type]) -> Result<Vec<Parameter>> {
        let (expected, found) = (binding::free(&self.weights).count(), arguments.len());
        hlo::require!(expected == found, "expected {expected} arguments, found {found}");
        let mut arguments = arguments.iter().cloned().map(Parameter::Argument);
        let parameter = |weight: &Option<Tensor>| {
            weight.clone().map(Parameter::Weight).or_else(|| arguments.next())
        };
        Ok(self.weights.iter().filter_map(parameter).collect())
    }

    pub(super) fn lowered(
        &self,
        parameters: &[Parameter],
        options: &Options,
        treatment: Treatment,
    ) -> Result<Lowered> {
        let types: Vec<_> = parameters.iter().map(|parameter| parameter.ty().clone()).collect();
        let has_kernel = |name: &str| options.library.knows(name);
        let treatment = Treatment { has_kernel: Some(&has_kernel), ..treatment };
        let mut lowered = self.placed(self.entry.lower(&self.module, &types, treatment))?;
        if options.unchecked {
            lowered.function = without_checks(&lowered.function)?;
            for decomposition in &mut lowered.decompositions {
                decomposition.body = without_checks(&decomposition.body)?.into();
            }
        }
        Ok(lowered)
    }

    pub(super) fn specialize(
        &self,
        parameters: &[Parameter],
        options: &Options,
    ) -> Result<(hlo::Function, Signature, Vec<Variable>)> {
        let Lowered { function, mut donations, variables, .. } =
            self.lowered(parameters, options, Treatment::default())?;
        let unassigned = variables.iter().map(|variable| !variable.is_assigned);
        let fixed: Vec<_> = self.weights.iter().map(Option::is_some).chain(unassigned).collect();
        donations.retain(|&(input, _)| !fixed[input]);
        Ok((function, Signature { fixed, donations }, variables))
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

pub(super) fn stored(
    variables: Vec<Variable>,
    seed: Option<u64>,
) -> impl Iterator<Item = Parameter> {
    variables.into_iter().map(move |variable| match variable.is_assigned {
        true => Parameter::Variable(variable.name.to_string(), variable.first_value(seed).into()),
        false => Parameter::Weight(variable.value.into()),
    })
}
