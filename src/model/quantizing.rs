//! Runs what the quantizer needs run: the work on the weights, calibration, and the comparison of
//! the printed model with the float one.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use std::path::PathBuf;

use frontend::source::Dim;
use hlo::open::{Sizing, Solution, Unknowns};
use hlo::ops::Binary;
use hlo::{Builder, ElementType, Function, Listing, Literal, Shape, Symbol};
use quantizer::{Blocking, Outline, Plan, Quantized, Range, Request, Treatment};
use runtime::Parameter;

use super::Model;
use super::printing::Printable;
use super::probing::{Probe, are_weights};
use crate::binding;
use crate::samples::{self, Sample};
use crate::{Options, Result, Tensor, Type};

/// A model's layers, for arguments of certain shapes.
pub(crate) struct Layers<'m> {
    model: &'m Model,
    options: &'m Options,
    pub outline: Outline,
    parameters: Vec<Parameter>,
    /// Of the arguments and the state.
    sizing: Sizing,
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

    /// The types of one call's arguments in a stack of samples, which gives the sizes that are open.
    pub(crate) fn sample_types(&self, stack: &Sample) -> Vec<Type> {
        let ty = |(number, stack): (usize, &Tensor)| {
            let Some(declared) = &self.entry.inputs()[number].ty.dims else {
                return stack.ty().clone();
            };
            let mut found = stack.dims().iter().rev().copied();
            let size = |dim: &Dim| dim.known().into_iter().chain(found.next()).next().unwrap_or(1);
            let dims = Vec::from_iter(declared.iter().rev().map(size));
            stack.ty().with_dims(&Vec::from_iter(dims.into_iter().rev()))
        };
        binding::free(&self.weights).zip(&stack.arguments).map(ty).collect()
    }

    /// With `keeps_statistics`, the ranges that `quantfork.stats` states stay in the function.
    pub(crate) fn layers<'m>(
        &'m self,
        unknowns: &mut Unknowns,
        options: &'m Options,
        keeps_statistics: bool,
    ) -> Result<Layers<'m>> {
        let treatment = frontend::Treatment { keeps_statistics, ..Default::default() };
        let Printable { lowered, mut parameters, mut sizing } =
            self.printable(unknowns, options, treatment)?;
        let mut names: Vec<_> =
            self.declared_arguments().into_iter().map(|(name, _)| name).collect();
        let (mut state, mut seed) = (Vec::new(), None);
        for variable in lowered.variables {
            if variable.is_assigned || variable.is_seed() {
                seed = seed.or(variable.is_seed().then_some(names.len()));
                parameters.push(Parameter::Argument(variable.value.ty().into()));
                sizing.arguments.push(variable.value.ty().into());
                names.push(variable.name.to_string());
                state.push(variable.first_value(options.seed).into());
            } else {
                parameters.push(Parameter::Weight(variable.value.into()));
            }
        }
        let (function, fixed) = (lowered.function, are_weights(&parameters));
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
            sizing,
            state,
            seed,
            names,
            donations,
            bytes,
        })
    }
}

impl Layers<'_> {
    /// Refuses a sample whose sizes the model does not take.
    pub fn check(&self, sample: &Sample) -> Result<()> {
        let solved = self
            .sizing
            .solve(self.arguments(sample).iter().map(Tensor::ty), &mut Solution::default());
        self.model.placed(solved.map_err(|error| error.within(&sample.origin)))
    }

    /// Those of the quantized model's arguments.
    pub fn shapes(&self) -> &[Shape] {
        &self.sizing.arguments[..self.sizing.arguments.len() - self.state.len()]
    }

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
        let mut observer = self.probe(observer);
        for sample in samples {
            let results = observer.call(&self.arguments(sample))?;
            for ((&value, &layer), ends) in values.iter().zip(&layers).zip(results.chunks(2)) {
                let [min, max] = [0, 1].map(|end| Literal::from(&ends[end]).f64(0));
                // In this sample it has no elements.
                if min > max {
                    continue;
                }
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

    pub fn quantize(&self, plan: &Plan, blocking: Option<Blocking>) -> Result<Quantized> {
        let weight = |parameter: &Parameter| match parameter {
            Parameter::Weight(weight) => Some(weight.into()),
            _ => None,
        };
        let weights: Vec<_> = self.parameters.iter().map(weight).collect();
        let evaluate = |function: &Function, inputs: &[Literal]| {
            let mut instance = Probe::of(function.clone(), self.options)?;
            let inputs: Vec<_> = inputs.iter().cloned().map(Tensor::from).collect();
            Ok(instance.call(&inputs)?.iter().map(Literal::from).collect())
        };
        let quantized = quantizer::quantize(&Request {
            plan,
            weights: &weights,
            evaluate: &evaluate,
            blocking,
        });
        self.model.placed(quantized.and_then(|own| Listing::check_open(&own.function).and(Ok(own))))
    }

    pub fn text(&self, quantized: &Quantized) -> String {
        let listing = Listing {
            names: &self.names,
            donations: &self.donations,
            result_names: &self.model.result_names(),
            seed: self.seed,
            open: Some(&self.sizing.conditions),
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
        let listing = Listing { open: Some(&self.sizing.conditions), ..Listing::of(probe) };
        let printed = Model::from_bytes(format!("{aliases}{listing}"))?;
        let mut rounded: Option<crate::Instance> = None;
        let float = self.outline.observing(&self.outline.results_and_outputs(probed));
        let mut float = self.probe(self.model.placed(float)?);
        let (count, mut comparers) = (probe.results().len(), HashMap::new());

        let mut sums = vec![0.0; 2 * count];
        for sample in samples {
            let arguments = self.arguments(sample);
            let expected = self.model.placed(float.call(&arguments))?;
            let types = Vec::from_iter(arguments.iter().map(|x| x.ty().clone()));
            // Where an op needs a number, the code of the last sample refuses other sizes.
            let found =
                match rounded.as_mut().map(|code| code.call(&arguments).map(|all| all.to_vec())) {
                    Some(Ok(found)) => found,
                    _ => {
                        let code = printed
                            .generate_open(Some(&types), self.options)?
                            .load(&self.options.library)?;
                        rounded.insert(code.instance()?).call(&arguments)?.to_vec()
                    }
                };
            for (sums, (found, expected)) in sums.chunks_mut(2).zip(found.iter().zip(&expected)) {
                let comparer = match comparers.entry(found.ty().element) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(new) => {
                        new.insert(Probe::of(squares(found.ty().element)?, self.options)?)
                    }
                };
                let squares = comparer.call(&[flattened(found)?, flattened(expected)?])?;
                sums.iter_mut()
                    .zip(squares)
                    .for_each(|(sum, more)| *sum += Literal::from(&more).f64(0));
            }
        }
        let relative = |sums: &[f64]| quantizer::relative_error(sums[0], sums[1]);
        let mut results: Vec<_> = sums.chunks(2).map(relative).collect();
        let mut layers = vec![None; self.outline.layers().len()];
        let outputs = results.split_off(count - probed.len());
        probed.iter().zip(outputs).for_each(|(&layer, error)| layers[layer] = error);
        Ok(Errors { results, layers })
    }

    fn arguments(&self, sample: &Sample) -> Vec<Tensor> {
        [&sample.arguments[..], &self.state].concat()
    }

    fn probe(&self, function: Function) -> Probe {
        Probe::new(function, self.parameters.clone(), self.sizing.clone(), self.options)
    }
}

fn flattened(x: &Tensor) -> hlo::Result<Tensor> {
    Tensor::from_bytes(x.ty().with_dims(&[x.ty().len()]), Literal::from(x).into_data())
}

/// The function with the least and the greatest element of each result in its place.
fn extremes(function: &Function) -> hlo::Result<Function> {
    Builder::try_function(&function.types(function.parameters()), |builder, parameters| {
        let results = builder.inline(function, parameters)?.into_iter();
        let flat = results.map(|x| x.reshape(&[x.count()]));
        Ok(flat
            .flat_map(|x| [Binary::Minimum, Binary::Maximum].map(|op| x.reduce(op, &[0])))
            .collect())
    })
}

/// Takes a vector and the expected one. It gives the sums of the squared differences and of the
/// squared expected values. Infinities that agree count for nothing.
fn squares(element: ElementType) -> hlo::Result<Function> {
    let length = Symbol {
        origin: hlo::dim::Origin::Argument,
        number: 0,
        name: "length".into(),
        least: 0,
        greatest: Symbol::LIMIT,
        hint: 1 << 16,
    };
    let ty = Shape::new(element, &[hlo::Dim::symbol(length)]);
    Builder::function(&[&ty, &ty], |_, x| {
        let wide = if element.is_complex() { ElementType::C128 } else { ElementType::F64 };
        let [found, expected] = [x[0], x[1]].map(|x| x.convert(wide));
        let (difference, size) = ((found - expected).abs(), expected.abs());
        let counted = [found.ne(expected).select(difference, 0), size.is_finite().select(size, 0)];
        counted.map(|x| (x * x).sum(&[0])).into()
    })
}
