//! From the arguments of a call to the values of the symbols, or to an error that names them.

use super::Condition;
use crate::dim::{Checked, Evaluated};
use crate::{Dim, ElementType, Error, Literal, Location, Result, Shape, Symbol, Type, require};

/// Where a symbol is found: that axis has the size `factor * symbol + rest`.
#[derive(Clone, Debug)]
pub struct Reading {
    pub symbol: Symbol,
    pub argument: usize,
    pub axis: usize,
    pub factor: i64,
    /// Depends only on the symbols that are read before.
    pub rest: Dim,
    /// Of the ops that ask for its least and its greatest value.
    pub bounded_at: [Location; 2],
}

/// The sizes that a function takes.
#[derive(Clone, Debug, Default)]
pub struct Sizing {
    pub arguments: Vec<Shape>,
    /// What messages call each.
    pub names: Vec<String>,
    pub readings: Vec<Reading>,
    pub conditions: Vec<Condition>,
}

/// The symbols of one call. Using it again allocates nothing.
#[derive(Clone, Default)]
pub struct Solution {
    /// By their numbers.
    pub symbols: Vec<usize>,
    known: Evaluated<Option<i64>>,
}

impl Solution {
    pub fn new(symbols: Vec<usize>) -> Self {
        Self { symbols, known: Evaluated::default() }
    }

    /// The symbols, for a change.
    pub fn symbols_mut(&mut self) -> &mut Vec<usize> {
        self.known.clear();
        &mut self.symbols
    }

    /// As [`Dim::at`].
    pub fn value(&mut self, size: Dim) -> Option<i64> {
        size.evaluate(&mut Checked(&self.symbols), &mut self.known)
    }

    /// As [`Shape::at`].
    pub fn ty(&mut self, shape: &Shape) -> Option<Type> {
        let dims = shape.dims.iter().map(|&dim| usize::try_from(self.value(dim)?).ok());
        Some(Type { element: shape.element, dims: dims.collect::<Option<_>>()? })
    }
}

impl Sizing {
    /// Refuses shapes from which a symbol cannot be read.
    pub fn new(arguments: Vec<Shape>, names: Vec<String>) -> Result<Self> {
        let readings = Self::readings(&arguments);
        let mut symbols =
            arguments.iter().flat_map(|shape| &shape.dims).flat_map(|size| size.symbols());
        if let Some(symbol) =
            symbols.find(|own| readings.iter().all(|read| read.symbol.number != own.number))
        {
            return Err(Error::new(format!(
                "the size `{}` does not follow from the arguments' shapes",
                symbol.name
            )));
        }
        Ok(Self { arguments, names, readings, conditions: Vec::new() })
    }

    /// Of the symbols that can be read from arguments of these shapes.
    pub fn readings(arguments: &[Shape]) -> Vec<Reading> {
        let mut readings: Vec<Reading> = Vec::new();
        let axes = || {
            arguments.iter().enumerate().flat_map(|(argument, shape)| {
                shape.dims.iter().enumerate().map(move |(axis, &size)| (argument, axis, size))
            })
        };
        let mut is_read =
            vec![
                false;
                axes().flat_map(|axis| axis.2.symbols()).map(|s| s.number + 1).max().unwrap_or(0)
            ];
        let mut count = usize::MAX;
        while std::mem::replace(&mut count, readings.len()) != readings.len() {
            for (argument, axis, size) in axes() {
                let unread =
                    Vec::from_iter(size.symbols().filter(|symbol| !is_read[symbol.number]));
                if let [symbol] = unread[..]
                    && let Some((factor, rest)) = size.linear_in(symbol)
                {
                    is_read[symbol.number] = true;
                    readings.push(Reading {
                        symbol: symbol.clone(),
                        argument,
                        axis,
                        factor,
                        rest,
                        bounded_at: Default::default(),
                    });
                }
            }
        }
        readings
    }

    /// That of arguments with no open size.
    pub fn fixed(arguments: &[Type]) -> Self {
        Self { arguments: arguments.iter().map(Shape::from).collect(), ..Self::default() }
    }

    pub fn is_open(&self) -> bool {
        !self.readings.is_empty()
    }

    pub fn symbols(&self) -> impl Iterator<Item = &Symbol> {
        self.readings.iter().map(|reading| &reading.symbol)
    }

    /// One more than the greatest number of a symbol.
    pub fn symbol_count(&self) -> usize {
        self.symbols().map(|symbol| symbol.number + 1).max().unwrap_or(0)
    }

    fn name(&self, argument: usize) -> String {
        self.names.get(argument).cloned().unwrap_or_else(|| format!("argument {argument}"))
    }

    /// Checks the types of a call's arguments, and finds the symbols.
    pub fn solve<'t>(
        &self,
        found: impl ExactSizeIterator<Item = &'t Type> + Clone,
        solution: &mut Solution,
    ) -> Result<()> {
        let count = self.arguments.len();
        require!(found.len() == count, "expected {count} arguments, found {}", found.len());
        for (number, (expected, found)) in self.arguments.iter().zip(found.clone()).enumerate() {
            let fault = if found.element == expected.element { "shape" } else { "element type" };
            let agrees =
                |(expected, &found): (&Dim, &usize)| expected.is_open() || *expected == found;
            require!(
                found.element == expected.element
                    && found.rank() == expected.rank()
                    && expected.dims.iter().zip(&found.dims).all(agrees),
                "{} has the wrong {fault}: expected {expected}, found {found}",
                self.name(number)
            );
        }
        if !self.is_open() {
            return Ok(());
        }
        solution.known.clear();
        solution.symbols.resize(self.symbol_count().max(solution.symbols.len()), 0);
        for reading in &self.readings {
            let size = found.clone().nth(reading.argument).map_or(0, |ty| ty.dims[reading.axis]);
            solution.symbols[reading.symbol.number] = self.read(reading, size, solution)?;
        }
        for (number, (expected, found)) in self.arguments.iter().zip(found).enumerate() {
            for (axis, (&expected, &found)) in expected.dims.iter().zip(&found.dims).enumerate() {
                if solution.value(expected) != i64::try_from(found).ok() {
                    let (name, sources) = (self.name(number), self.sources(expected, solution));
                    return Err(Error::new(format!(
                        "axis {axis} of {name} has the size {found}, but must be `{expected}`, where {sources}"
                    )));
                }
            }
        }
        self.check(solution)
    }

    fn read(&self, reading: &Reading, size: usize, solution: &mut Solution) -> Result<usize> {
        let Reading { ref symbol, argument, axis, factor, rest, bounded_at } = *reading;
        let place = || format!("axis {axis} of {}", self.name(argument));
        let multiple = solution.value(rest).map(|rest| size as i128 - i128::from(rest));
        let Some(multiple) = multiple.filter(|multiple| multiple % i128::from(factor) == 0) else {
            let expected = self.arguments[argument].dims[axis];
            return Err(Error::new(format!(
                "{} has the size {size}, which is not `{expected}` for any `{}`",
                place(),
                symbol.name
            )));
        };
        let value = multiple / i128::from(factor);
        let (bound, word, location) = match value {
            _ if value < symbol.least as i128 => (symbol.least, "least", bounded_at[0]),
            _ if value > symbol.greatest as i128 => (symbol.greatest, "most", bounded_at[1]),
            _ => return Ok(value as usize),
        };
        Err(Error::new(format!(
            "the size `{}` must be at {word} {bound}, but is {value} on {}",
            symbol.name,
            place()
        ))
        .at(location))
    }

    /// Checks the conditions, for symbols within their bounds.
    pub fn check(&self, solution: &mut Solution) -> Result<()> {
        for condition in &self.conditions {
            if !solution.value(condition.slack).is_some_and(|slack| condition.admits(slack)) {
                let shown = |&size: &Dim| {
                    Literal::from_i128(
                        ElementType::I64,
                        solution.value(size).unwrap_or(i64::MAX).into(),
                    )
                };
                let failure =
                    condition.check.failure(&Vec::from_iter(condition.shown.iter().map(shown)));
                let sources = self.sources(condition.slack, solution);
                return Err(
                    Error::new(format!("{failure} (where {sources})")).at(condition.location)
                );
            }
        }
        Ok(())
    }

    /// The value of each symbol of a size, and where it was read.
    pub fn sources(&self, size: Dim, solution: &Solution) -> String {
        let used = self
            .readings
            .iter()
            .filter(|reading| size.symbols().any(|own| own.number == reading.symbol.number));
        let source = |Reading { symbol, argument, axis, .. }: &Reading| {
            format!(
                "`{}` is {} by axis {axis} of {}",
                symbol.name,
                solution.symbols[symbol.number],
                self.name(*argument)
            )
        };
        Vec::from_iter(used.map(source)).join(" and ")
    }
}
