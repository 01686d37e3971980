//! The value of a size in any kind of number: an integer, another size, or a value of generated code.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::store::Form;
use super::{Dim, Origin, Symbol};

pub trait Arithmetic {
    type Number: Clone;

    fn number(&mut self, number: i64) -> Self::Number;
    fn symbol(&mut self, symbol: &Symbol) -> Self::Number;
    /// A size from data, which is at most `last`.
    fn found(&mut self, symbol: &Symbol, _last: Dim) -> Self::Number {
        self.symbol(symbol)
    }
    fn bounded(&mut self, value: Self::Number, _last: Dim) -> Self::Number {
        value
    }
    fn counter(&mut self, _number: usize) -> Self::Number {
        unreachable!("only kernels have counters")
    }
    fn add(&mut self, a: Self::Number, b: Self::Number) -> Self::Number;
    fn multiply(&mut self, a: Self::Number, b: Self::Number) -> Self::Number;
    fn max(&mut self, a: Self::Number, b: Self::Number) -> Self::Number;
    /// Rounds down. `b` is at least 1, and `sizes` are what the two stand for.
    fn divide(&mut self, a: Self::Number, b: Self::Number, sizes: [Dim; 2]) -> Self::Number;
}

/// The sizes that have been evaluated so far. They share their parts.
pub type Evaluated<N> = FxHashMap<Dim, N>;

impl Dim {
    pub fn evaluate<A: Arithmetic>(
        self,
        with: &mut A,
        known: &mut Evaluated<A::Number>,
    ) -> A::Number {
        let Some(node) = self.node() else { return with.number(self.0) };
        if let (base, offset) = self.apart()
            && offset != 0
        {
            let (base, offset) = (base.evaluate(with, known), with.number(offset));
            return with.add(base, offset);
        }
        if let Some(value) = known.get(&self) {
            return value.clone();
        }
        let value = match node.form {
            Form::Symbol(ref symbol) => return with.symbol(symbol),
            Form::Found(ref symbol, last) => return with.found(symbol, last),
            Form::Bounded(a, last) => {
                let a = a.evaluate(with, known);
                with.bounded(a, last)
            }
            Form::Counter(number, _) => return with.counter(number),
            Form::Positive(a) => {
                let (a, zero) = (a.evaluate(with, known), with.number(0));
                with.max(a, zero)
            }
            Form::Product(a, b) => {
                let (a, b) = (a.evaluate(with, known), b.evaluate(with, known));
                with.multiply(a, b)
            }
            Form::Quotient(a, b) => {
                let (numerator, mut divisor) = (a.evaluate(with, known), b.evaluate(with, known));
                if b.least() < 1 {
                    let one = with.number(1);
                    divisor = with.max(divisor, one);
                }
                with.divide(numerator, divisor, [a, b])
            }
            Form::Sum(ref sum) => {
                let mut total = None;
                for (atoms, factor) in &sum.terms {
                    let mut values: SmallVec<[_; 4]> =
                        atoms.iter().rev().map(|atom| atom.evaluate(with, known)).collect();
                    values.extend((*factor != 1 || atoms.is_empty()).then(|| with.number(*factor)));
                    let term = values.into_iter().reduce(|a, b| with.multiply(a, b));
                    total = total.into_iter().chain(term).reduce(|a, b| with.add(a, b));
                }
                total.expect("a sum has terms")
            }
        };
        known.insert(self, value.clone());
        value
    }

    /// The value for these values of the symbols, unless it or a part of it overflows.
    pub fn at(self, symbols: &[usize]) -> Option<i64> {
        self.integer().or_else(|| self.evaluate(&mut Checked(symbols), &mut Evaluated::default()))
    }

    /// A size that is known before the call computes anything, and is never less than this one.
    pub fn ceiling(self) -> Self {
        if !self.symbols().any(|symbol| symbol.origin == Origin::Data) {
            return self;
        }
        // Most sizes rise with the data's. Intervals take each use of one apart, and so are loose.
        let same = |symbol: &Symbol| Self::symbol(symbol.clone());
        let greatest = self.evaluate(
            &mut Substitution { replacement: &same, takes_bounds: true },
            &mut Evaluated::default(),
        );
        if self.is_at_most(greatest) {
            greatest
        } else {
            self.evaluate(&mut Intervals, &mut Evaluated::default()).1
        }
    }

    /// The size with another in the place of each symbol.
    pub fn substituted(self, replacement: &dyn Fn(&Symbol) -> Self) -> Self {
        match self.is_open() {
            true => self.evaluate(
                &mut Substitution { replacement, takes_bounds: false },
                &mut Evaluated::default(),
            ),
            false => self,
        }
    }
}

/// Integers, for these values of the symbols. What overflows is `None`.
pub struct Checked<'s>(pub &'s [usize]);

impl Arithmetic for Checked<'_> {
    type Number = Option<i64>;

    fn number(&mut self, number: i64) -> Option<i64> {
        Some(number)
    }

    fn symbol(&mut self, symbol: &Symbol) -> Option<i64> {
        i64::try_from(self.0[symbol.number]).ok()
    }

    fn add(&mut self, a: Option<i64>, b: Option<i64>) -> Option<i64> {
        a?.checked_add(b?)
    }

    fn multiply(&mut self, a: Option<i64>, b: Option<i64>) -> Option<i64> {
        a?.checked_mul(b?)
    }

    fn max(&mut self, a: Option<i64>, b: Option<i64>) -> Option<i64> {
        Some(a?.max(b?))
    }

    fn divide(&mut self, a: Option<i64>, b: Option<i64>, _: [Dim; 2]) -> Option<i64> {
        Some(a?.div_euclid(b?))
    }
}

struct Substitution<'r> {
    replacement: &'r dyn Fn(&Symbol) -> Dim,
    /// Whether each size from data becomes the most that it can be.
    takes_bounds: bool,
}

impl Arithmetic for Substitution<'_> {
    type Number = Dim;

    fn number(&mut self, number: i64) -> Dim {
        number.into()
    }

    fn symbol(&mut self, symbol: &Symbol) -> Dim {
        (self.replacement)(symbol)
    }

    fn found(&mut self, symbol: &Symbol, last: Dim) -> Dim {
        if self.takes_bounds {
            return last.ceiling();
        }
        Dim::found(
            symbol.number,
            symbol.name.clone(),
            symbol.least,
            last.substituted(self.replacement),
        )
    }

    fn bounded(&mut self, value: Dim, last: Dim) -> Dim {
        if self.takes_bounds {
            return last.ceiling();
        }
        value.bounded_by(last.substituted(self.replacement))
    }

    fn add(&mut self, a: Dim, b: Dim) -> Dim {
        a + b
    }

    fn multiply(&mut self, a: Dim, b: Dim) -> Dim {
        a * b
    }

    fn max(&mut self, a: Dim, b: Dim) -> Dim {
        b.max(a)
    }

    fn divide(&mut self, a: Dim, b: Dim, _: [Dim; 2]) -> Dim {
        a / if self.takes_bounds { b.max(1) } else { b }
    }
}

/// The least and greatest value, over all that the data can make it.
struct Intervals;

impl Arithmetic for Intervals {
    type Number = (Dim, Dim);

    fn number(&mut self, number: i64) -> (Dim, Dim) {
        (number.into(), number.into())
    }

    fn symbol(&mut self, symbol: &Symbol) -> (Dim, Dim) {
        (Dim::symbol(symbol.clone()), Dim::symbol(symbol.clone()))
    }

    fn found(&mut self, _: &Symbol, last: Dim) -> (Dim, Dim) {
        (Dim::ZERO, last.ceiling().positive_part())
    }

    fn bounded(&mut self, _: (Dim, Dim), last: Dim) -> (Dim, Dim) {
        (Dim::ZERO, last.ceiling())
    }

    fn add(&mut self, a: (Dim, Dim), b: (Dim, Dim)) -> (Dim, Dim) {
        (a.0 + b.0, a.1 + b.1)
    }

    fn multiply(&mut self, a: (Dim, Dim), b: (Dim, Dim)) -> (Dim, Dim) {
        if a.0.is_at_least(0) && b.0.is_at_least(0) {
            return (a.0 * b.0, a.1 * b.1);
        }
        let corners = [a.0 * b.1, a.1 * b.0, a.1 * b.1].into_iter();
        corners.fold((a.0 * b.0, a.0 * b.0), |(low, high), x| (low.min(x), high.max(x)))
    }

    fn max(&mut self, a: (Dim, Dim), b: (Dim, Dim)) -> (Dim, Dim) {
        (b.0.max(a.0), b.1.max(a.1))
    }

    fn divide(&mut self, a: (Dim, Dim), b: (Dim, Dim), _: [Dim; 2]) -> (Dim, Dim) {
        let (small, large) = (b.0.max(1), b.1.max(1));
        ((a.0 / small).min(a.0 / large), (a.1 / small).max(a.1 / large))
    }
}
