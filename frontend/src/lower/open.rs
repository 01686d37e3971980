//! The shapes that an entry declares, with a symbol for each open size.

use hlo::{Dim, Error, Result, Shape, Sizes, Symbol, require};

use super::{Entry, Input};
use crate::source;

/// What heuristics take a length, a height or a width to be.
const INNER_HINT: usize = 128;
/// A batch is taken to be as large as gives its argument so many elements.
const BATCH_ELEMENTS: usize = 4096;

impl Entry {
    /// One shape for each input: the type that is `given`, or else the declared one. The symbols
    /// are numbered from zero.
    pub fn declared_shapes(&self, given: &[Option<hlo::Type>]) -> Result<Vec<Shape>> {
        let (expected, found) = (self.inputs.len(), given.len());
        require!(expected == found, "expected {expected} arguments, found {found}");
        let mut symbols = Vec::new();
        let shape = |(number, (input, given)): (usize, (&Input, &Option<hlo::Type>))| match given {
            Some(ty) => Ok(ty.into()),
            None => declared(number, input, &mut symbols).map_err(|error| error.at(input.location)),
        };
        let shapes = self.inputs.iter().zip(given).enumerate().map(shape);
        let shapes: Vec<_> = shapes.collect::<Result<_>>()?;
        Ok(with_hints(&shapes, symbols))
    }
}

fn declared(number: usize, input: &Input, symbols: &mut Vec<Symbol>) -> Result<Shape> {
    let (Ok(element), Some(dims)) = (input.ty.storage(), &input.ty.dims) else {
        let (name, ty) = (input.describe(number), &input.ty);
        return Err(Error::new(format!(
            "{name} has the type {ty}: its rank and element type must be given"
        )));
    };
    let size = |(axis, dim): (usize, &source::Dim)| {
        let greatest = match *dim {
            source::Dim::Known(size) => return size.into(),
            source::Dim::AtMost(0) => return Dim::ZERO,
            source::Dim::AtMost(bound) => bound.min(Symbol::LIMIT),
            source::Dim::Unknown => Symbol::LIMIT,
        };
        let mut name = format!("{}_{axis}", identifier(number, input));
        while symbols.iter().any(|symbol| symbol.name == name) {
            name.push('_');
        }
        let hint = INNER_HINT.min(greatest);
        symbols.push(Symbol { number: symbols.len(), name, least: 0, greatest, hint });
        Dim::symbol(symbols[symbols.len() - 1].clone())
    };
    Ok(Shape { element, dims: dims.iter().enumerate().map(size).collect() })
}

fn identifier(number: usize, input: &Input) -> String {
    let name =
        input.name.as_deref().unwrap_or_default().split(|c: char| !c.is_ascii_alphanumeric());
    let name = Vec::from_iter(name.filter(|word| !word.is_empty())).join("_");
    if name.starts_with(char::is_alphabetic) { name } else { format!("arg{number}") }
}

fn with_hints(shapes: &[Shape], mut symbols: Vec<Symbol>) -> Vec<Shape> {
    for (first, rest) in shapes.iter().filter_map(|shape| shape.dims.split_first()) {
        let rows = BATCH_ELEMENTS / rest.iter().product::<Dim>().hint().max(1);
        for first in first.symbols() {
            let symbol = &mut symbols[first.number];
            let hint = rows.max(1).clamp(symbol.least, symbol.greatest);
            // The number marks those that have been met.
            let is_met = std::mem::replace(&mut symbol.number, usize::MAX) == usize::MAX;
            symbol.hint = if is_met { symbol.hint.min(hint) } else { hint };
        }
    }
    let hinted =
        |old: &Symbol| Dim::symbol(Symbol { hint: symbols[old.number].hint, ..old.clone() });
    let dims =
        |shape: &Shape| Sizes::from_iter(shape.dims.iter().map(|size| size.substituted(&hinted)));
    shapes.iter().map(|shape| shape.with_dims(&dims(shape))).collect()
}
