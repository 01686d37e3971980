//! Runs what the quantizer needs run: the work on the weights, calibration, and the comparison of
//! the printed model with the float one.

use std::path::PathBuf;

use frontend::source::Dim;
use hlo::ops::Binary;
use hlo::{Builder, ElementType, Function, Listing, Literal};
use quantizer::{Outline, Plan, Quantized, Range, Request, Treatment};
use runtime::{Parameter, Pool};

use super::Model;
use crate::binding;
use crate::samples::{self, Sample};
use crate::{Options, Result, Tensor, Type};

/// A model's layers, for arguments of certain types.
pub(crate) struct Layers<'m> {
    model: &'m Model,
    options: &'m Options,
    pub outline: Outline,
    parameters: Vec<Parameter>,
    /// The first values of the variables that the model assigns, and the seed. They follow the arguments.
    state: Vec<Tensor>,
    /// Its position among the arguments and those.
    seed: Option<usize>,
    names: Vec<String>,
    donations: Vec<(usize, usize)>,
    /// Of the weights that are used, and of the constants.
    pub bytes: usize,
}

/// RMS differences from float, relative to the RMS of the float values. There is none where both
/// are zero.
pub(crate) struct Errors {
    pub results: Vec<Option<f64>>,
    pub layers: Vec<Option<f64>>,
}

impl Model {
    pub(crate) fn read_samples(&self, paths: &[PathBuf]) -> Result<Vec<Sample>> {
        self.placed(samples::read(paths, self.entry.inputs(), &self.weights))
    }

    /// The types of the arguments, with the sizes that are open taken from a stack of samples.
    pub(crate) fn sample_types(&self, stack: &Sample) -> Vec<Type> {
        let ty = |(number, stack): (usize, &Tensor)| {
            let (declared, mut ty) = (&self.entry.inputs()[number].ty.dims, stack.ty().clone());
            let Some(declared) = declared else { return ty };
            ty.dims.drain(..ty.rank().saturating_sub(declared.len()));
            if let (Some(size), Some(&Dim::Known(batch))) = (ty.dims.first_mut(), declared.first())
            {
                *size = batch;
            }
            ty
        };
        binding::free(&self.weights).zip(&stack.arguments).map(ty).collect()
    }

    /// With `keeps_statistics`, the ranges that `quantfork.stats` states stay in the function.
    pub(crate) fn layers<'m>(
        &'m self,
        arguments: &[Type],
        options: &'m Options,
        keeps_statistics: bool,
    ) -> Result<Layers<'m>> {
        let mut parameters = self.parameters(arguments)?;
        let treatment =
            frontend::Treatment { keeps_statistics, is_printed: true, ..Default::default() };
        let lowered = self.lowered(&parameters, options, treatment)?;
        let mut names: Vec<_> =
            self.declared_arguments().into_iter().map(|(name, _)| name).collect();
        let (mut state, mut seed) = (Vec::new(), None);
        for variable in lowered.variables {
            if variable.is_assigned || variable.is_seed() {
                seed = seed.or(variable.is_seed().then_some(names.len()));
                parameters.push(Parameter::Argument(variable.value.ty().into()));
                names.push(variable.name.to_string());
                state.push(variable.first_value(options.seed).into());
            } else {
                parameters.push(Parameter::Weight(variable.value.into()));
            }
        }
        let (function, fixed) = (lowered.function, fixed(&parameters));
        let renumbered = |&(parameter, result): &(usize, usize)| {
            let argument = fixed[..parameter].iter().filter(|&&is_fixed| !is_fixed).count();
            (!fixed[parameter]).then_some((argument, result))
        };
        let donations = lowered.donations.iter().filter_map(renumbered).collect();
        let uses = function.use_counts();
        let weights = function.parameters().iter().zip(&fixed);
        let used = weights.filter(|&(weight, &is_fixed)| is_fixed && uses[weight.index()] > 0);
        let bytes = used.map(|(&weight, _)| function.ty(weight).bytes().number()).sum::<usize>()
            + quantizer::constant_bytes(&function);
        let outline = self.placed(Outline::new(&function, &fixed))?;
        Ok(Layers {
            model: self,
            options,
            outline,
            parameters,
            state,
            seed,
            names,
            donations,
            bytes,
        })
    }
}

impl Layers<'_> {
    /// Plans the treatments, and finds the ranges that they need.
    pub fn calibrate<'s>(
        &self,
        allowed: &[Treatment],
        samples: impl ExactSizeIterator<Item = &'s Sample>,
    ) -> Result<Plan<'_>> {
        self.model.placed(self.observe(allowed, samples))
    }

    fn observe<'s>(
        &self,
        allowed: &[Treatment],
        samples: impl ExactSizeIterator<Item = &'s Sample>,
    ) -> hlo::Result<Plan<'_>> {
        let mut plan = Plan::new(&self.outline, allowed, samples.len() > 0)?;
        let (values, layers): (Vec<_>, Vec<_>) =
            plan.observations().iter().map(|seen| (seen.value, seen.layer)).unzip();
        if samples.len() == 0 || values.is_empty() {
            plan.check_ranges("the range of `quantfork.stats`")?;
            return Ok(plan);
        }
        let observer = extremes(&self.outline.observing(&values)?)?;
        let mut observer = self.load(&observer, self.parameters.clone())?;
        for sample in samples {
            let results = observer.call(&self.arguments(sample))?;
            for ((&value, &layer), ends) in values.iter().zip(&layers).zip(results.chunks(2)) {
                let [min, max] = [0, 1].map(|end| Literal::from(&ends[end]).f64(0));
                let range = Range { min, max };
                if !range.is_valid() {
                    let fault = if min.is_nan() { "NaN" } else { "an infinity" };
                    let problem =
                        format!("{fault} reaches it when calibrating on {}", sample.origin);
                    return Err(self.outline.layers()[layer].error(problem));
                }
                plan.record(value, range);
            }
        }
        plan.check_ranges("all the calibration data")?;
        Ok(plan)
    }

    pub fn quantize(&self, plan: &Plan) -> Result<Quantized> {
        let weight = |parameter: &Parameter| match parameter {
            Parameter::Weight(weight) => Some(weight.into()),
            _ => None,
        };
        let weights: Vec<_> = self.parameters.iter().map(weight).collect();
        let evaluate = |function: &Function, inputs: &[Literal]| {
            let parameters = inputs.iter().map(|input| Parameter::Argument(input.ty().into()));
            let mut instance = self.load(function, parameters.collect())?;
            let inputs: Vec<_> = inputs.iter().cloned().map(Tensor::from).collect();
            Ok(instance.call(&inputs)?.iter().map(Literal::from).collect())
        };
        self.model.placed(quantizer::quantize(&Request {
            plan,
            weights: &weights,
            evaluate: &evaluate,
        }))
    }

    pub fn text(&self, quantized: &Quantized) -> String {
        let listing = Listing {
            names: &self.names,
            donations: &self.donations,
            result_names: &self.model.result_names(),
            seed: self.seed,
            ..Listing::of(&quantized.function)
        };
        format!("{}{listing}", quantized.aliases)
    }

    /// Reads the model back from its text, so that this measures what a user of the file gets.
    pub fn compare<'s>(
        &self,
        quantized: &Quantized,
        samples: impl Iterator<Item = &'s Sample>,
    ) -> Result<Errors> {
        let Quantized { aliases, probe, probed, .. } = quantized;
        let printed = Model::from_bytes(format!("{aliases}{probe}"))?;
        let mut rounded = printed.compile(self.options)?.instance()?;
        let float = self.outline.observing(&self.outline.results_and_outputs(probed));
        let float = float.and_then(|float| self.load(&float, self.parameters.clone()));
        let mut float = self.model.placed(float)?;
        let types = probe.types(probe.results());
        let both = types.iter().chain(&types).cloned().map(Parameter::Argument).collect();
        let mut comparer = self.load(&squares(&types)?, both)?;

        let mut sums = vec![0.0; 2 * types.len()];
        for sample in samples {
            let arguments = self.arguments(sample);
            let expected = self.model.placed(float.call(&arguments))?;
            let squares = comparer.call(&[rounded.call(&arguments)?, expected].concat())?;
            sums.iter_mut().zip(squares).for_each(|(sum, more)| *sum += Literal::from(more).f64(0));
        }
        let relative = |sums: &[f64]| quantizer::relative_error(sums[0], sums[1]);
        let mut results: Vec<_> = sums.chunks(2).map(relative).collect();
        let mut layers = vec![None; self.outline.layers().len()];
        let outputs = results.split_off(types.len() - probed.len());
        probed.iter().zip(outputs).for_each(|(&layer, error)| layers[layer] = error);
        Ok(Errors { results, layers })
    }

    fn arguments(&self, sample: &Sample) -> Vec<Tensor> {
        [&sample.arguments[..], &self.state].concat()
    }

    fn load(
        &self,
        function: &Function,
        parameters: Vec<Parameter>,
    ) -> hlo::Result<runtime::Instance> {
        let pool = Pool::shared(self.options.threads)?;
        let signature =
            crate::pipeline::Signature { fixed: fixed(&parameters), donations: Vec::new() };
        // Calibration must see NaN.
        let options = Options { fast_math: false, ..self.options.clone() };
        let program = crate::pipeline::compile(function, &signature, &options)?;
        runtime::Model::load(program, parameters, &self.options.library, pool)?.instance()
    }
}

fn fixed(parameters: &[Parameter]) -> Vec<bool> {
    parameters.iter().map(|parameter| matches!(parameter, Parameter::Weight(_))).collect()
}

/// The function with the least and the greatest element of each result in its place.
fn extremes(function: &Function) -> hlo::Result<Function> {
    Builder::try_function(&function.types(function.parameters()), |builder, parameters| {
        let results = builder.inline(function, parameters)?.into_iter();
        let flat = results.map(|x| x.reshape(&[x.len()]));
        Ok(flat
            .flat_map(|x| [Binary::Minimum, Binary::Maximum].map(|op| x.reduce(op, &[0])))
            .collect())
    })
}

/// Takes tensors of these types and then the expected ones. For each pair it gives the sums of the
/// squared differences and of the squared expected values. Infinities that agree count for nothing.
fn squares(types: &[hlo::Shape]) -> hlo::Result<Function> {
    Builder::function(&[types, types].concat(), |_, x| {
        let pairs = x.iter().zip(&x[types.len()..]);
        let sums = pairs.flat_map(|(&found, &expected)| {
            let wide =
                if found.element().is_complex() { ElementType::C128 } else { ElementType::F64 };
            let [found, expected] = [found, expected].map(|x| x.reshape(&[x.len()]).convert(wide));
            let (difference, size) = ((found - expected).abs(), expected.abs());
            let counted =
                [found.ne(expected).select(difference, 0), size.is_finite().select(size, 0)];
            counted.map(|x| (x * x).sum(&[0]))
        });
        sums.collect()
    })
}
