//! The bounds that a user gives to open sizes, and the types that commands choose within them.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::path::Path;

use frontend::Treatment;
use hlo::open::{Sizing, Solution, Unknowns};
use hlo::{Dim, Shape, Symbol, require};

use super::Model;
use super::opening::{FOR_CALLS, Specialized, open_sizes};
use crate::stack::on_large_stack;
use crate::{ElementType, Error, Options, Result, Tensor, Type, binding};

impl Model {
    /// Narrows the values that an open size may have in [`Self::compile`] and
    /// [`Self::compile_open_object`]. A range of one value fixes it. Of a size that depends on the data,
    /// it sets only the greatest value, for any way to compile. `hlolift inspect` lists the names.
    ///
    /// ```
    /// use hlolift::{Model, Options};
    ///
    /// let mut model = Model::from_text(
    ///     "func.func @main(%x: tensor<?xi32>) -> tensor<?xi32> {
    ///        %y = stablehlo.negate %x : tensor<?xi32>
    ///        return %y : tensor<?xi32>
    ///      }",
    /// )?;
    /// model.bound("x_0", 1..=64)?;
    /// assert_eq!(model.compile(&Options::default())?.open_sizes(), [("x_0", 1..=64)]);
    /// # Ok::<(), hlolift::Error>(())
    /// ```
    pub fn bound(&mut self, name: &str, range: RangeInclusive<usize>) -> Result<&mut Self> {
        let symbols = self.declared_symbols()?;
        let Some(symbol) = symbols.iter().find(|symbol| symbol.name == name) else {
            // Without the ranks of its arguments a model cannot be lowered, and any name may be right.
            let found = self.data_size_names();
            if found
                .as_ref()
                .map_or(!binding::free(&self.weights).all(|n| self.is_typed(n)), |names| {
                    names.contains(name)
                })
            {
                self.limits.insert(name.into(), Symbol::LIMIT.min(*range.end()));
                return Ok(self);
            }
            let names = symbols.iter().map(|symbol| &symbol.name).chain(found.iter().flatten());
            let names = Vec::from_iter(names.map(|name| format!("{name:?}")));
            return Err(Error::new(match names.is_empty() {
                true => format!("unexpected size {name:?}: the model has no open size"),
                false => format!(
                    "unexpected size {name:?}: the model's open sizes are {}",
                    names.join(", ")
                ),
            }));
        };
        let (min, max) = range.into_inner();
        require!(min <= max, "the size `{name}` cannot be at least {min} and at most {max}");
        let (least, greatest) = self.bounds_of(symbol);
        require!(
            max >= least,
            "the size `{name}` must be at least {least}, but is given at most {max}"
        );
        require!(
            min <= greatest,
            "the size `{name}` must be at most {greatest}, but is given at least {min}"
        );
        self.bounds.insert(name.into(), (min.max(least), max.min(greatest)));
        Ok(self)
    }

    fn data_size_names(&self) -> Option<BTreeSet<String>> {
        let mut unknowns = Unknowns::new(self.declared_sizing(None).ok()?, None).ok()?;
        let names = |settled: Specialized| {
            Ok(settled.function.data_sizes().map(|own| own.0.name.clone()).collect())
        };
        on_large_stack(|| {
            self.settle(&mut unknowns, &Options::default(), Treatment::default(), names)
        })
        .ok()
    }

    fn bounds_of(&self, symbol: &Symbol) -> (usize, usize) {
        self.bounds.get(&symbol.name).copied().unwrap_or((symbol.least, symbol.greatest))
    }

    fn declared_symbols(&self) -> Result<Vec<Symbol>> {
        Ok(symbols(&self.unbounded_shapes()?).into_iter().cloned().collect())
    }

    /// One for each input, before any bounds. That of an argument of unknown rank has no sizes.
    pub(super) fn unbounded_shapes(&self) -> Result<Vec<Shape>> {
        let given = self.inputs().enumerate().map(|(number, (_, weight))| match weight {
            Some(weight) => Some(weight.ty().clone()),
            None => (!self.is_typed(number)).then(|| Type::scalar(ElementType::Bool)),
        });
        self.placed(self.entry.declared_shapes(&Vec::from_iter(given)))
    }

    /// Whether an input has a rank and an element type.
    pub(super) fn is_typed(&self, number: usize) -> bool {
        let ty = &self.entry.inputs()[number].ty;
        ty.dims.is_some() && ty.storage().is_ok()
    }

    /// These shapes with the bounds in their symbols, which are still numbered from zero.
    pub(super) fn bounded(&self, shapes: Vec<Shape>) -> Vec<Shape> {
        let mut open = symbols(&shapes);
        open.retain(
            |symbol| matches!(self.bounds_of(symbol), (least, greatest) if least < greatest),
        );
        let bounded = |symbol: &Symbol| {
            let (least, greatest) = self.bounds_of(symbol);
            let number = open.partition_point(|own| own.number < symbol.number);
            let (name, hint) = (symbol.name.clone(), symbol.hint.clamp(least, greatest));
            Dim::symbol(Symbol {
                number,
                name,
                least,
                greatest,
                hint,
                origin: hlo::dim::Origin::Argument,
            })
        };
        let shape = |Shape { element, dims }| Shape {
            element,
            dims: dims.iter().map(|size| size.substituted(&bounded)).collect(),
        };
        shapes.into_iter().map(shape).collect()
    }

    pub(crate) fn check_bounds(&self, arguments: &[Type]) -> Result<()> {
        if self.bounds.is_empty() {
            return Ok(());
        }
        let sizing = self.declared_sizing(Some(arguments))?;
        self.placed(sizing.solve(arguments.iter(), &mut Solution::default()))
    }

    /// The types to compile an object for, unless sizes stay open. These files fix all sizes.
    /// So do the shapes that a model was converted with, unless a size has been bounded.
    pub(crate) fn fixed_types(&self, paths: &[impl AsRef<Path>]) -> Result<Option<Vec<Type>>> {
        let types = self.argument_types(paths);
        let can_stay_open =
            paths.is_empty() && binding::free(&self.weights).all(|n| self.is_typed(n));
        if can_stay_open && (types.is_err() || !self.bounds.is_empty()) {
            return Ok(None);
        }
        let types = types?;
        self.check_bounds(&types).map(|()| Some(types))
    }

    /// As [`Self::argument_types`], to try a model out: a size that stays open is 1, or else
    /// a small one that the model takes. Also says whether there is such a size.
    pub(crate) fn trial_types(&self, paths: &[impl AsRef<Path>]) -> Result<(Vec<Type>, bool)> {
        let ones = |input: &frontend::Input| {
            Some(input.ty.dims.as_ref()?.iter().map(|dim| dim.known().unwrap_or(1)).collect())
        };
        let wanted =
            self.types_with(paths, |input| input.default_dims().or_else(|| ones(input)))?;
        let (declared, given) =
            (self.declared_sizing(Some(&wanted))?, self.given_arguments(paths)?);
        let (types, assumes) =
            (completed(&declared, &wanted, &given)?, self.argument_types(paths).is_err());
        let fitting = (assumes || types != wanted).then(|| self.fitting(declared, &wanted, &given));
        Ok((fitting.flatten().unwrap_or(types), assumes))
    }

    /// As [`completed`], with sizes that the ops take too, such as equal ones or multiples.
    fn fitting(
        &self,
        declared: Sizing,
        wanted: &[Type],
        given: &[Option<Tensor>],
    ) -> Option<Vec<Type>> {
        let mut unknowns = Unknowns::new(declared, None).ok()?;
        let sizing = self
            .settle(&mut unknowns, &Options::default(), FOR_CALLS, |settled| Ok(settled.sizing));
        let sizing = sizing.ok().filter(|_| unknowns.forced.is_empty())?;
        let small =
            open_sizes(sizing.clone(), None, &[]).map(|open| open.example).unwrap_or_default();
        let small =
            sizing.arguments.iter().map(|shape| shape.at(&small)).collect::<Option<Vec<_>>>()?;
        let candidates = [wanted, &small].map(|wanted| completed(&sizing, wanted, given));
        candidates
            .into_iter()
            .flatten()
            .find(|types| sizing.solve(types.iter(), &mut Solution::default()).is_ok())
    }
}

/// In the order of their numbers.
fn symbols(shapes: &[Shape]) -> Vec<&'static Symbol> {
    let sizes = shapes.iter().flat_map(|shape| &shape.dims);
    let mut symbols = Vec::from_iter(sizes.flat_map(|size| size.symbols()));
    symbols.sort_by_key(|symbol| symbol.number);
    symbols.dedup();
    symbols
}

/// The types of the `given` arguments, and for the others those that agree with them and with the
/// bounds, and are otherwise as `wanted`.
pub(crate) fn completed(
    sizing: &Sizing,
    wanted: &[Type],
    given: &[Option<Tensor>],
) -> Result<Vec<Type>> {
    let mut values = vec![0; sizing.symbol_count()];
    for reading in &sizing.readings {
        let symbol = &reading.symbol;
        let found = sizing.arguments.iter().zip(given).find_map(|(shape, tensor)| {
            let mut axes = shape.dims.iter().zip(&tensor.as_ref()?.ty().dims);
            axes.find_map(|(size, &found)| {
                let (factor, rest) = size.linear_in(symbol)?;
                Some((found, factor, rest.integer()?))
            })
        });
        let (size, factor, rest) = found.unwrap_or_else(|| {
            let size = wanted[reading.argument].dims[reading.axis];
            (size, reading.factor, reading.rest.at(&values).unwrap_or(0))
        });
        let value = (size as i128 - i128::from(rest)) / i128::from(factor);
        values[symbol.number] = value.clamp(symbol.least as i128, symbol.greatest as i128) as usize;
    }
    let ty = |(shape, tensor): (&Shape, &Option<Tensor>)| {
        let ty = tensor.as_ref().map(|tensor| tensor.ty().clone()).or_else(|| shape.at(&values));
        let ty = ty.ok_or_else(|| {
            Error::new(format!("cannot choose the sizes of {shape}: give --input"))
        })?;
        Ok(ty.check_limits().map(|()| ty)?)
    };
    sizing.arguments.iter().zip(given).map(ty).collect()
}
