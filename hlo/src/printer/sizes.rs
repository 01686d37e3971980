//! Open sizes as values of the text. They are read from the arguments, and computed where they are
//! first needed by the ops that StableHLO's refinement of shapes evaluates.

use std::fmt;

use super::attributes::{list, quoted};
use super::declared::Shown;
use super::{Listing, Named, Printer, names, types};
use crate::dim::{Arithmetic, Evaluated};
use crate::open::{Condition, Sizing};
use crate::ops::Check;
use crate::{Dim, ElementType, Shape, Symbol};

const SCALAR: &str = "tensor<i64>";
const FLAG: &str = "tensor<i1>";

/// The names of those that are in scope.
#[derive(Clone, Default)]
pub(super) struct Sizes {
    scalars: Evaluated<Text>,
    symbols: std::collections::BTreeMap<usize, Text>,
    vectors: rustc_hash::FxHashMap<Vec<Dim>, Named>,
}

impl Sizes {
    pub fn define(&mut self, symbol: &Symbol, name: &str) {
        self.symbols.insert(symbol.number, Ok(name.into()));
    }
}

/// The name of a value, if it could be written.
type Text = Result<String, fmt::Error>;

/// A size that stands for its only symbol, which has been made a multiple, is that symbol.
fn plain(size: Dim) -> Dim {
    match Vec::from_iter(size.symbols())[..] {
        [symbol] if !size.divisors().is_empty() && size.substituted(&|_| size) == size => {
            Dim::symbol(symbol.clone())
        }
        _ => size,
    }
}

/// Those of a parameter.
pub(super) fn attributes(ty: &Shape) -> Vec<String> {
    let mut symbols = Vec::from_iter(ty.dims.iter().flat_map(|size| size.symbols()));
    symbols.sort_by_key(|symbol| symbol.number);
    symbols.dedup();
    if symbols.is_empty() {
        return Vec::new();
    }
    let bounds = symbols.iter().map(|Symbol { name, least, greatest, .. }| {
        format!("{} = [{least}, {greatest}]", quoted(name.as_bytes()))
    });
    let sizes = ty.dims.iter().map(|&size| quoted(plain(size).to_string().as_bytes()));
    vec![
        format!("{} = {{{}}}", Listing::BOUNDS, list(bounds)),
        format!("{} = [{}]", Listing::SIZES, list(sizes)),
    ]
}

impl Printer<'_, '_> {
    /// Prints an op with one result.
    pub(super) fn value(&mut self, op: &str) -> Text {
        let name = format!("%{}", self.values);
        self.values += 1;
        self.start_line(0)?;
        writeln!(self.out, "{name} = stablehlo.{op}").and(Ok(name))
    }

    fn binary(&mut self, op: &str, a: Text, b: Text) -> Text {
        self.value(&format!("{op} {}, {} : {SCALAR}", a?, b?))
    }

    fn compare(&mut self, direction: &str, a: Text, b: Text) -> Text {
        self.value(&format!("compare {direction}, {}, {} : ({SCALAR}, {SCALAR}) -> {FLAG}", a?, b?))
    }

    pub(super) fn size(&mut self, size: Dim) -> Text {
        let mut known = std::mem::take(&mut self.sizes.scalars);
        let name = size.evaluate(self, &mut known);
        self.sizes.scalars.extend(known);
        name
    }

    /// Joins i64 scalars.
    pub(super) fn vector(&mut self, scalars: Vec<Text>) -> Result<Named, fmt::Error> {
        let mut parts = Vec::new();
        for scalar in scalars {
            parts.push(self.value(&format!("reshape {} : ({SCALAR}) -> tensor<1xi64>", scalar?))?);
        }
        let (ty, each) = (
            Shape::new(ElementType::I64, &[parts.len()]),
            list(parts.iter().map(|_| "tensor<1xi64>")),
        );
        let name = match &parts[..] {
            [only] => only.clone(),
            _ => {
                self.value(&format!("concatenate {}, dim = 0 : ({each}) -> {ty}", list(&parts)))?
            }
        };
        Ok(integers(name, ty))
    }

    pub(super) fn sizes(
        &mut self,
        sizes: impl IntoIterator<Item = impl Into<Dim>>,
    ) -> Result<Named, fmt::Error> {
        let sizes = Vec::from_iter(sizes.into_iter().map(Into::into));
        if let Some(known) = self.sizes.vectors.get(&sizes) {
            return Ok(known.clone());
        }
        let vector = if sizes.iter().any(|size| size.is_open()) {
            let scalars = sizes.iter().map(|&size| self.size(size)).collect();
            self.vector(scalars)?
        } else {
            let ty = Shape::new(ElementType::I64, &[sizes.len()]);
            integers(self.value(&format!("constant dense<[{}]> : {ty}", list(&sizes)))?, ty)
        };
        self.sizes.vectors.insert(sizes, vector.clone());
        Ok(vector)
    }

    /// Starts a function: names the symbols, and asserts all that is known of them.
    pub(super) fn read_symbols(
        &mut self,
        parameters: &[Named],
        conditions: &[Condition],
    ) -> fmt::Result {
        let mut found = std::collections::BTreeMap::new();
        for (number, Named { name, ty }) in parameters.iter().enumerate() {
            for axis in (0..ty.rank()).filter(|&axis| ty.dims[axis].is_open()) {
                let size = self.value(&format!(
                    "get_dimension_size {name}, dim = {axis} : ({ty}) -> tensor<i32>"
                ))?;
                found.insert(
                    (number, axis),
                    self.value(&format!("convert {size} : (tensor<i32>) -> {SCALAR}")),
                );
            }
        }
        let shape =
            |x: &Named| x.ty.with_dims(&Vec::from_iter(x.ty.dims.iter().copied().map(plain)));
        let readings = Sizing::readings(&Vec::from_iter(parameters.iter().map(shape)));
        for reading in &readings {
            let mut value = found[&(reading.argument, reading.axis)].clone();
            for (op, operand, neutral) in
                [("subtract", reading.rest, 0), ("divide", reading.factor.into(), 1)]
            {
                if operand != neutral {
                    let operand = self.size(operand);
                    value = self.binary(op, value, operand);
                }
            }
            let Symbol { number, ref name, least, greatest, .. } = reading.symbol;
            self.sizes.symbols.insert(number, value.clone());
            for (direction, word, bound, usual) in
                [("GE", "least", least, 0), ("LE", "most", greatest, Symbol::LIMIT)]
            {
                if bound != usual || least == bound && reading.rest != 0 {
                    let message =
                        format!("the size `{name}` must be at {word} {bound}, but is {{0}}");
                    self.assert(
                        direction,
                        value.clone(),
                        bound.into(),
                        &message,
                        vec![value.clone()],
                    )?;
                }
            }
        }
        for ((number, axis), size) in found {
            let expected = parameters[number].ty.dims[axis];
            let is_source = readings.iter().any(|own| (own.argument, own.axis) == (number, axis));
            if !is_source || plain(expected).as_symbol().is_none() {
                let message = format!(
                    "axis {axis} of argument {number} has the size {{0}}, but must be `{expected}`"
                );
                self.assert("EQ", size.clone(), expected, &message, vec![size])?;
            }
        }
        // A symbol that only one number fits is in no shape, and the types say all about it.
        let is_read =
            |symbol: &Symbol| readings.iter().any(|own| own.symbol.number == symbol.number);
        let mut stated =
            conditions.iter().filter(|condition| condition.slack.symbols().all(is_read));
        stated.try_for_each(|condition| self.condition(condition))
    }

    fn condition(
        &mut self,
        Condition { slack, is_exact, check, shown, .. }: &Condition,
    ) -> fmt::Result {
        let (slack, shown) =
            (self.size(*slack), shown.iter().map(|&size| self.size(size)).collect());
        self.assert(if *is_exact { "EQ" } else { "GE" }, slack, Dim::ZERO, &numbered(check), shown)
    }

    /// In the form that JAX gives its own assertions, which XLA checks and removes.
    fn assert(
        &mut self,
        direction: &str,
        size: Text,
        bound: Dim,
        message: &str,
        shown: Vec<Text>,
    ) -> fmt::Result {
        let bound = self.size(bound);
        let mut operands =
            vec![integers(self.compare(direction, size, bound)?, Shape::scalar(ElementType::Bool))];
        for size in shown {
            operands.push(integers(size?, Shape::scalar(ElementType::I64)));
        }
        self.start_line(0)?;
        writeln!(
            self.out,
            "stablehlo.custom_call @shape_assertion({}) {{api_version = 2 : i32, error_message = {}, has_side_effect = true}} : ({}) -> ()",
            names(&operands),
            quoted(message.as_bytes()),
            types(&operands)
        )
    }
}

pub(super) fn integers(name: String, ty: Shape) -> Named {
    Named { name, ty: Shown { ty, spelling: None, is_dynamic: false } }
}

/// The message with `{0}` for the first value that it shows.
fn numbered(check: &Check) -> String {
    let piece = |(number, piece): (usize, String)| match number.checked_sub(1) {
        Some(value) => format!("{{{value}}}{piece}"),
        None => piece,
    };
    check.pieces().into_iter().enumerate().map(piece).collect()
}

impl Arithmetic for Printer<'_, '_> {
    type Number = Text;

    fn number(&mut self, number: i64) -> Text {
        if let Some(known) = self.sizes.scalars.get(&number.into()) {
            return known.clone();
        }
        let name = self.value(&format!("constant dense<{number}> : {SCALAR}"));
        self.sizes.scalars.entry(number.into()).or_insert(name).clone()
    }

    fn symbol(&mut self, symbol: &Symbol) -> Text {
        self.sizes.symbols.get(&symbol.number).cloned().unwrap_or(Err(fmt::Error))
    }

    fn add(&mut self, a: Text, b: Text) -> Text {
        self.binary("add", a, b)
    }

    fn multiply(&mut self, a: Text, b: Text) -> Text {
        self.binary("multiply", a, b)
    }

    fn max(&mut self, a: Text, b: Text) -> Text {
        self.binary("maximum", a, b)
    }

    fn divide(&mut self, a: Text, b: Text, [numerator, _]: [Dim; 2]) -> Text {
        let quotient = self.binary("divide", a.clone(), b.clone());
        if numerator.least() >= 0 {
            return quotient;
        }
        // JAX's way to round down.
        let [zero, one] = [0, 1].map(|number| self.number(number));
        let [own, other] = [&a, &b].map(|x| self.value(&format!("sign {} : {SCALAR}", x.clone()?)));
        let (differ, rest) = (self.compare("NE", own, other)?, self.binary("remainder", a, b));
        let is_inexact = self.compare("NE", rest, zero)?;
        let corrects = self.value(&format!("and {differ}, {is_inexact} : {FLAG}"))?;
        let less = self.binary("subtract", quotient.clone(), one)?;
        self.value(&format!("select {corrects}, {less}, {} : {FLAG}, {SCALAR}", quotient?))
    }
}
