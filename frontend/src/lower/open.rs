//! The shapes that an entry declares, with a symbol for each open size.

use std::collections::BTreeMap;

use hlo::open::Sizing;
use hlo::{Builder, Dim, ElementType, Error, Result, Shape, Symbol, Tensor, require};

use super::{Entry, Input};
use crate::source::{self, Function, Parameter};

/// What heuristics take a length, a height or a width to be.
const INNER_HINT: usize = 128;
/// A batch is taken to be as large as gives its argument so many elements.
const BATCH_ELEMENTS: usize = 4096;

/// By their numbers.
#[derive(Default)]
struct Symbols(Vec<Symbol>);

impl Symbols {
    fn position(&self, name: &str) -> Option<usize> {
        self.0.iter().position(|symbol| symbol.name == name)
    }

    fn named(&mut self, name: &str, [least, greatest]: [usize; 2]) -> Dim {
        let number = self.position(name).unwrap_or(self.0.len());
        if number == self.0.len() {
            let hint = INNER_HINT.clamp(least, greatest);
            self.0.push(Symbol {
                number,
                name: name.into(),
                least,
                greatest,
                hint,
                origin: hlo::dim::Origin::Argument,
            });
        }
        Dim::symbol(self.0[number].clone())
    }

    fn fresh(&mut self, mut name: String, greatest: usize) -> Dim {
        while self.position(&name).is_some() {
            name.push('_');
        }
        self.named(&name, [0, greatest.min(Symbol::LIMIT)])
    }
}

/// For each input, its axes whose sizes have names.
type NamedAxes = Vec<BTreeMap<usize, Dim>>;

impl Entry {
    /// One shape for each input: the type that is `given`, or else the declared one. A name whose
    /// value follows from the given types is that number. The symbols are numbered from zero.
    pub fn declared_shapes(&self, given: &[Option<hlo::Type>]) -> Result<Vec<Shape>> {
        let (expected, found) = (self.inputs.len(), given.len());
        require!(expected == found, "expected {expected} arguments, found {found}");
        let mut symbols = Symbols::default();
        let named = self.named_axes(&mut symbols)?;
        let given = Vec::from_iter(given.iter().map(|ty| ty.as_ref().map(Shape::from)));
        let values = solved(&named, given.iter().map(Option::as_ref));
        let value = |symbol: &Symbol| {
            let is_possible =
                |x: &Dim| x.is_at_least(symbol.least) && x.is_at_most(symbol.greatest);
            values
                .get(&symbol.number)
                .copied()
                .filter(is_possible)
                .unwrap_or(Dim::symbol(symbol.clone()))
        };
        let mut shapes = Vec::new();
        for (number, (input, given)) in self.inputs.iter().zip(given).enumerate() {
            let size = |axis: usize, dim: source::Dim| {
                let name = || format!("{}_{axis}", input.identifier(number));
                match (dim, named[number].get(&axis)) {
                    (source::Dim::Known(size), _) => size.into(),
                    (_, Some(size)) => size.substituted(&value),
                    (source::Dim::AtMost(bound), _) => symbols.fresh(name(), bound),
                    (source::Dim::Unknown, _) => symbols.fresh(name(), Symbol::LIMIT),
                }
            };
            shapes.push(given.map_or_else(|| input.shape(number, size), Ok)?);
        }
        Ok(with_hints(&shapes))
    }

    /// The values of [`Function::size_parameters`], for arguments of these shapes.
    pub(super) fn size_arguments<'b>(
        &self,
        builder: &'b Builder,
        function: &Function,
        arguments: &[Shape],
    ) -> Result<Vec<Tensor<'b>>> {
        let (parameters, mut symbols) = (function.size_parameters(), Symbols::default());
        if parameters.is_empty() {
            return Ok(Vec::new());
        }
        let values = solved(&self.named_axes(&mut symbols)?, arguments.iter().map(Some));
        let value = |parameter: &Parameter| {
            let name = parameter.size_name().unwrap_or_default();
            let Some(symbol) = symbols.position(name).map(|number| symbols.0[number].clone())
            else {
                return Err(Error::new(format!("there is no size `{name}`")).at(parameter.location));
            };
            let size = values
                .get(&symbol.number)
                .copied()
                .or(Some(Dim::symbol(symbol)).filter(|size| !size.is_open()));
            let message = format!("the size `{name}` does not follow from the arguments' shapes");
            let size = size.ok_or_else(|| Error::new(message).at(parameter.location))?;
            let element = parameter.ty.as_tensor().and_then(|ty| ty.storage().ok());
            Ok(builder.size(element.unwrap_or(ElementType::I64), size))
        };
        parameters.iter().map(value).collect()
    }

    fn named_axes(&self, symbols: &mut Symbols) -> Result<NamedAxes> {
        let mut all = vec![BTreeMap::new(); self.inputs.len()];
        for (input, axes) in self.inputs.iter().zip(&mut all) {
            for (axis, size) in input.sizes.iter().enumerate() {
                let Some(size) = size else { continue };
                let size = size.read(&mut |name, bounds| symbols.named(name, bounds));
                axes.insert(axis, size.map_err(|error| error.at(input.location))?);
            }
        }
        Ok(all)
    }
}

impl Input {
    fn shape(
        &self,
        number: usize,
        mut size: impl FnMut(usize, source::Dim) -> Dim,
    ) -> Result<Shape> {
        let (Ok(element), Some(dims)) = (self.ty.storage(), &self.ty.dims) else {
            let (name, ty) = (self.describe(number), &self.ty);
            let message =
                format!("{name} has the type {ty}: its rank and element type must be given");
            return Err(Error::new(message).at(self.location));
        };
        Ok(Shape {
            element,
            dims: dims.iter().enumerate().map(|(axis, &dim)| size(axis, dim)).collect(),
        })
    }

    /// Its name, as one of C.
    fn identifier(&self, number: usize) -> String {
        let words =
            self.name.as_deref().unwrap_or_default().split(|c: char| !c.is_ascii_alphanumeric());
        let name = Vec::from_iter(words.filter(|word| !word.is_empty())).join("_");
        if name.starts_with(char::is_alphabetic) { name } else { format!("arg{number}") }
    }
}

/// The values of the symbols, by their numbers, that follow from the shapes at hand.
fn solved<'s>(
    named: &NamedAxes,
    shapes: impl Iterator<Item = Option<&'s Shape>>,
) -> BTreeMap<usize, Dim> {
    let pairs = named.iter().zip(shapes).flat_map(|(axes, shape)| {
        axes.iter().filter_map(move |(&axis, &size)| Some((size, *shape?.dims.get(axis)?)))
    });
    let (declared, found): (Vec<_>, Vec<_>) = pairs.unzip();
    let mut values = BTreeMap::new();
    for reading in Sizing::readings(&[Shape::new(ElementType::Bool, &declared)]) {
        let rest = reading.rest.substituted(&|symbol| values[&symbol.number]);
        let multiple = (found[reading.axis] - rest) * reading.factor.signum();
        values.insert(reading.symbol.number, multiple / reading.factor.saturating_abs());
    }
    values
}

/// The shapes with a hint for each symbol, and no gaps between their numbers.
fn with_hints(shapes: &[Shape]) -> Vec<Shape> {
    let mut hints = BTreeMap::new();
    for symbol in shapes.iter().flat_map(|shape| &shape.dims).flat_map(|size| size.symbols()) {
        hints.insert(symbol.number, None::<usize>);
    }
    for (first, rest) in shapes.iter().filter_map(|shape| shape.dims.split_first()) {
        let rows = (BATCH_ELEMENTS / rest.iter().product::<Dim>().hint().max(1)).max(1);
        for symbol in first.symbols() {
            let hint = hints.entry(symbol.number).or_default();
            *hint = Some(hint.map_or(rows, |other| other.min(rows)));
        }
    }
    let hinted = |old: &Symbol| {
        let hint = hints[&old.number].unwrap_or(old.hint).clamp(old.least, old.greatest);
        Dim::symbol(Symbol { number: hints.range(..old.number).count(), hint, ..old.clone() })
    };
    let shape = |shape: &Shape| Shape {
        element: shape.element,
        dims: shape.dims.iter().map(|size| size.substituted(&hinted)).collect(),
    };
    shapes.iter().map(shape).collect()
}
