//! Builds a model with its sizes as open as its ops allow.

use std::collections::BTreeMap;

use frontend::{Treatment, Variable};
use hlo::open::{Sizing, Solution, Unknowns};
use hlo::passes::without_checks;
use hlo::{Dim, Function, Shape, Symbol, Type};
use runtime::{OpenSizes, Parameter};

use super::Model;
use crate::binding;
use crate::error::Result;
use crate::options::Options;
use crate::pipeline::Signature;

/// How a model is lowered at first, for the JIT.
pub(super) const FOR_CALLS: Treatment =
    Treatment { assumes_whole_windows: true, assumes_equal_sizes: true, ..Treatment::PLAIN };

/// A model as HLO, for some shapes of its arguments.
pub(crate) struct Specialized {
    pub function: Function,
    pub signature: Signature,
    pub variables: Vec<Variable>,
    /// One for each input.
    pub parameters: Vec<Parameter>,
    pub sizing: Sizing,
}

impl Model {
    /// The sizes that the model declares for its arguments. One of unknown rank is as in `example`.
    pub(crate) fn declared_sizing(&self, example: Option<&[Type]>) -> Result<Sizing> {
        let (inputs, free) = (self.entry.inputs(), Vec::from_iter(binding::free(&self.weights)));
        let mut given =
            Vec::from_iter(self.weights.iter().map(|weight| Some(weight.as_ref()?.ty().clone())));
        if let Some(example) = example {
            let (expected, found) = (free.len(), example.len());
            hlo::require!(expected == found, "expected {expected} arguments, found {found}");
            for (&number, ty) in free.iter().zip(example) {
                let input = &inputs[number];
                self.placed(input.check(number, ty))?;
                let is_beyond =
                    self.bounds.is_empty() && ty.dims.iter().any(|&size| size > Symbol::LIMIT);
                given[number] = (!self.is_typed(number) || is_beyond).then(|| ty.clone());
            }
        }
        let mut shapes = self.bounded(self.placed(self.entry.declared_shapes(&given))?);
        if let Some(example) = example.filter(|_| self.names_may_lie()) {
            part_namesakes(&mut shapes, free.iter().copied().zip(example));
        }
        let (shapes, names) = free
            .iter()
            .map(|&number| (shapes[number].clone(), inputs[number].describe(number)))
            .unzip();
        self.placed(Sizing::new(shapes, names))
    }

    pub(super) fn names_may_lie(&self) -> bool {
        self.entry
            .inputs()
            .iter()
            .any(|input| input.names_may_lie && input.ty.static_dims().is_none())
    }

    /// The types that the model was converted with, if its file says and they are within the bounds.
    pub(crate) fn usual_types(&self) -> Option<Vec<Type>> {
        let types = self.argument_types(&[] as &[&std::path::Path]).ok()?;
        self.check_bounds(&types).is_ok().then_some(types)
    }

    /// What `build` makes of the most general function that it takes.
    pub(crate) fn settle<T>(
        &self,
        unknowns: &mut Unknowns,
        options: &Options,
        treatment: Treatment,
        mut build: impl FnMut(Specialized) -> hlo::Result<T>,
    ) -> Result<T> {
        let checked = Options { unchecked: false, ..options.clone() };
        self.placed(unknowns.settle(|unknowns| {
            let parameters = self.parameters(&unknowns.shapes())?;
            let lowered = self.lower_unplaced(&parameters, &checked, treatment)?;
            let (function, signature, variables) = self.with_signature(lowered);
            let (sized, has_raised) =
                (unknowns.sizing(&function)?, unknowns.raise_hints(&function));
            let Some((function, sizing)) = sized.filter(|_| !has_raised) else { return Ok(None) };
            let function = if options.unchecked { without_checks(&function)? } else { function };

            build(Specialized { function, signature, variables, parameters, sizing }).map(Some)
        }))
    }
}

/// Gives axes of one name a symbol for each size that they have in the examples, which come with the
/// numbers of their shapes.
fn part_namesakes<'t>(shapes: &mut [Shape], examples: impl Iterator<Item = (usize, &'t Type)>) {
    let symbols = shapes.iter().flat_map(|shape| &shape.dims).flat_map(|size| size.symbols());
    let mut numbers = symbols.map(|symbol| symbol.number + 1).max().unwrap_or(0)..;
    let mut met = BTreeMap::<usize, BTreeMap<usize, Dim>>::new();
    for (number, example) in examples {
        for (size, &value) in shapes[number].dims.iter_mut().zip(&example.dims) {
            let Some(symbol) = size.as_symbol() else { continue };
            let namesakes = met.entry(symbol.number).or_default();
            let count = namesakes.len();
            *size = *namesakes.entry(value).or_insert_with(|| {
                match numbers.by_ref().take(count.min(1)).next() {
                    Some(number) => Dim::symbol(Symbol {
                        number,
                        name: format!("{}_{}", symbol.name, count + 1),
                        ..symbol.clone()
                    }),
                    None => *size,
                }
            });
        }
    }
}

/// The sizes of a program, with values for which to show its types: those of `example` if it has them.
pub(crate) fn open_sizes(
    sizing: Sizing,
    example: Option<&[Type]>,
    results: &[Shape],
) -> Option<OpenSizes> {
    let mut solution = Solution::default();
    if !sizing.is_open() {
        return None;
    } else if example.is_some_and(|types| sizing.solve(types.iter(), &mut solution).is_ok()) {
        return Some(OpenSizes { sizing, example: solution.symbols });
    }
    let all = |size: usize| {
        let mut symbols = vec![0; sizing.symbol_count()];
        sizing.symbols().for_each(|own| symbols[own.number] = size.clamp(own.least, own.greatest));
        symbols
    };
    let has_types = |symbols: &Vec<usize>| {
        sizing
            .arguments
            .iter()
            .chain(results)
            .all(|shape| shape.depends_on_data() || shape.at(symbols).is_some())
    };
    let candidates = || (0..13).map(|bit| all(1 << bit)).filter(has_types);
    let meets = |symbols: &Vec<usize>| sizing.check(&mut Solution::new(symbols.clone())).is_ok();
    let example =
        candidates().find(meets).or_else(|| candidates().next()).unwrap_or_else(|| all(1));
    Some(OpenSizes { sizing, example })
}

/// What each `declared` symbol is in the `settled` shapes: itself, a number, or a size in the others.
pub(crate) fn learned<'d>(declared: &'d Sizing, settled: &[Shape]) -> Vec<(&'d Symbol, Dim)> {
    let mut values = vec![Dim::ZERO; declared.symbol_count()];
    for reading in &declared.readings {
        let rest = reading.rest.substituted(&|symbol| values[symbol.number]);
        let multiple = settled[reading.argument].dims[reading.axis] - rest;
        values[reading.symbol.number] = multiple * reading.factor.signum() / reading.factor.abs();
    }
    let mut learned = Vec::from_iter(declared.symbols().map(|own| (own, values[own.number])));
    learned.sort_by_key(|(symbol, _)| symbol.number);
    learned
}
