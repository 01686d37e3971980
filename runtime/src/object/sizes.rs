//! The open sizes in an object's description.
//!
//! Sizes share their parts, so that their text could be exponentially long. They are written as
//! one table of steps, each of which reads only those before it.

use std::collections::HashMap;

use hlo::dim::{Arithmetic, Evaluated};
use hlo::open::{self, Sizing};
use hlo::ops::Check;
use hlo::{Dim, Error, Location, Result, Shape, Symbol, require};
use serde::{Deserialize, Serialize};

use super::description::placed;
use super::{Argument, Description, TensorType};

/// Evaluating a size recurses as deeply as it nests.
const MOST_DEPTH: usize = 512;

/// The symbols of an object, and how its shapes and its memory follow from them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sizes {
    /// In the order in which a call passes their values.
    pub symbols: Vec<OpenSize>,
    /// Each size below is a position in this table.
    steps: Vec<Step>,
    arguments: Vec<Vec<usize>>,
    results: Vec<Vec<usize>>,
    scratch_bytes: usize,
    extents: Vec<usize>,
    conditions: Vec<Condition>,
}

/// A size that each call chooses.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenSize {
    /// As the model spells it.
    pub name: String,
    /// The least value that it may have.
    pub min: usize,
    /// The greatest value that it may have.
    pub max: usize,
    /// The value for which the description shows its types.
    pub example: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Step {
    Number(i64),
    Symbol(usize),
    Add(usize, usize),
    Multiply(usize, usize),
    Max(usize, usize),
    Divide(usize, usize),
}

/// An [`open::Condition`], whose own fields are free to change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Condition {
    slack: usize,
    is_exact: bool,
    message: String,
    values: Vec<usize>,
}

/// The shapes and the memory of an object, in its symbols.
pub struct Formulas {
    pub sizing: Sizing,
    /// Without the variables.
    pub results: Vec<Shape>,
    pub scratch_bytes: Dim,
    /// As [`Executable::extents`](crate::Executable::extents).
    pub extents: Vec<Dim>,
}

impl Formulas {
    /// In the order in which a call passes their values.
    pub fn symbols(&self) -> Vec<&Symbol> {
        let mut symbols = Vec::from_iter(self.sizing.symbols());
        symbols.sort_by_key(|symbol| symbol.number);
        symbols
    }
}

struct Table<'s> {
    symbols: &'s [&'s Symbol],
    steps: Vec<Step>,
    positions: HashMap<Step, usize>,
}

impl Table<'_> {
    fn position(&mut self, step: Step) -> usize {
        *self.positions.entry(step).or_insert_with(|| {
            self.steps.push(step);
            self.steps.len() - 1
        })
    }
}

impl Arithmetic for Table<'_> {
    type Number = usize;

    fn number(&mut self, number: i64) -> usize {
        self.position(Step::Number(number))
    }

    fn symbol(&mut self, symbol: &Symbol) -> usize {
        self.position(Step::Symbol(self.symbols.partition_point(|own| own.number < symbol.number)))
    }

    fn add(&mut self, a: usize, b: usize) -> usize {
        self.position(Step::Add(a, b))
    }

    fn multiply(&mut self, a: usize, b: usize) -> usize {
        self.position(Step::Multiply(a, b))
    }

    fn max(&mut self, a: usize, b: usize) -> usize {
        self.position(Step::Max(a, b))
    }

    fn divide(&mut self, a: usize, b: usize, _: [Dim; 2]) -> usize {
        self.position(Step::Divide(a, b))
    }
}

impl Sizes {
    /// `example` has the symbols' values by their numbers.
    #[doc(hidden)]
    pub fn new(formulas: &Formulas, example: &[usize], place: impl Fn(Location) -> String) -> Self {
        let symbols = formulas.symbols();
        let mut table = Table { symbols: &symbols, steps: Vec::new(), positions: HashMap::new() };
        let mut known = Evaluated::default();
        let mut write = |sizes: &[Dim]| {
            Vec::from_iter(sizes.iter().map(|size| size.evaluate(&mut table, &mut known)))
        };
        let [arguments, results] = [&formulas.sizing.arguments, &formulas.results]
            .map(|shapes| shapes.iter().map(|shape| write(&shape.dims)).collect());
        let conditions = formulas.sizing.conditions.iter().map(|condition| Condition {
            slack: write(&[condition.slack])[0],
            is_exact: condition.is_exact,
            message: placed(&condition.check, &place(condition.location)),
            values: write(&condition.shown),
        });
        let conditions = conditions.collect();
        let (scratch_bytes, extents) =
            (write(&[formulas.scratch_bytes])[0], write(&formulas.extents));
        let described = |symbol: &&Symbol| OpenSize {
            name: symbol.name.clone(),
            min: symbol.least,
            max: symbol.greatest,
            example: example[symbol.number],
        };
        let symbols = symbols.iter().map(described).collect();
        Self { symbols, steps: table.steps, arguments, results, scratch_bytes, extents, conditions }
    }

    pub(super) fn example(&self) -> Vec<usize> {
        self.symbols.iter().map(|symbol| symbol.example).collect()
    }

    /// The size that each step stands for.
    fn values(&self) -> Option<Vec<Dim>> {
        let mut values: Vec<Dim> = Vec::new();
        for &step in &self.steps {
            let earlier = |position: usize| values.get(position).copied();
            let value = match step {
                Step::Number(number) => number.into(),
                Step::Symbol(number) => {
                    let &OpenSize { ref name, min, max, example } = self.symbols.get(number)?;
                    let is_valid = (min..=max).contains(&example) && max <= Symbol::LIMIT;
                    let name = is_valid.then(|| name.clone())?;
                    Dim::symbol(Symbol {
                        number,
                        name,
                        least: min,
                        greatest: max,
                        hint: example,
                        origin: hlo::dim::Origin::Argument,
                    })
                }
                Step::Add(a, b) => earlier(a)? + earlier(b)?,
                Step::Multiply(a, b) => earlier(a)? * earlier(b)?,
                Step::Max(a, b) => earlier(b)?.max(earlier(a)?),
                Step::Divide(a, b) => earlier(a)? / earlier(b)?,
            };
            values.push(Some(value).filter(|value| value.depth() <= MOST_DEPTH)?);
        }
        Some(values)
    }

    /// Nothing unless they are whole, and give the description's types for the example.
    fn read(
        &self,
        arguments: &[&TensorType],
        results: &[&TensorType],
        names: Vec<String>,
    ) -> Option<Formulas> {
        let (values, example) = (self.values()?, self.example());
        let size = |&step: &usize| values.get(step).copied();
        let sizes = |steps: &[usize]| steps.iter().map(size).collect::<Option<Vec<_>>>();
        let shapes = |types: &[&TensorType], steps: &[Vec<usize>]| -> Option<Vec<Shape>> {
            let shape = |(position, TensorType(ty)): (usize, &TensorType)| {
                Some(Shape::new(ty.element, &sizes(steps.get(position)?)?))
                    .filter(|shape| shape.at(&example).as_ref() == Some(ty))
            };
            types.iter().copied().enumerate().map(shape).collect()
        };
        let condition = |own: &Condition| {
            Some(open::Condition {
                slack: size(&own.slack)?,
                is_exact: own.is_exact,
                check: Check::new(own.message.clone()),
                shown: sizes(&own.values)?,
                location: Location::UNKNOWN,
            })
        };
        let mut sizing = Sizing::new(shapes(arguments, &self.arguments)?, names).ok()?;
        sizing.conditions = self.conditions.iter().map(condition).collect::<Option<_>>()?;
        (sizing.readings.len() == self.symbols.len()).then_some(Formulas {
            sizing,
            results: shapes(results, &self.results)?,
            scratch_bytes: size(&self.scratch_bytes)?,
            extents: sizes(&self.extents)?,
        })
    }
}

impl Description {
    /// A symbol's number is its position among [`Sizes::symbols`].
    #[doc(hidden)]
    pub fn formulas(&self) -> Result<Formulas> {
        let arguments = Vec::from_iter(self.arguments.iter().map(|argument| &argument.ty));
        let name = |Argument { position, name, .. }: &Argument| match name {
            Some(name) => format!("arg{position} (`{name}`)"),
            None => format!("arg{position}"),
        };
        let names = self.arguments.iter().map(name).collect();
        let Some(sizes) = &self.sizes else {
            return Ok(Formulas {
                sizing: Sizing::new(arguments.iter().map(|ty| (&ty.0).into()).collect(), names)?,
                results: self.results.iter().map(|ty| (&ty.0).into()).collect(),
                scratch_bytes: self.scratch_bytes.into(),
                extents: Vec::new(),
            });
        };
        require!(!sizes.symbols.is_empty(), "the model's description has sizes, but no symbol");
        let invalid =
            || Error::new("the sizes in the model's description are not valid, or nest too deeply");
        sizes.read(&arguments, &Vec::from_iter(&self.results), names).ok_or_else(invalid)
    }
}
