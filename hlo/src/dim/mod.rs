//! Sizes that may be open: numbers, or polynomials over symbols that each call gives values.
//!
//! A [`Dim`] is in a normal form, so `==` proves two sizes equal. `!=` proves nothing, and there is
//! no `<`: ask [`Dim::is_at_least`] for a proof, or compare [`Dim::hint`]s for a heuristic.

mod arithmetic;
mod bounds;
mod evaluation;
mod polynomial;
mod store;

use std::fmt;

use smallvec::SmallVec;

pub use evaluation::{Arithmetic, Checked, Evaluated};
use store::{Form, Node};

/// The sizes of a value's axes, outermost first.
pub type Sizes = SmallVec<[Dim; 4]>;

/// A size that is not known until the call.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Symbol {
    /// Its place among the values of a call's symbols.
    pub number: usize,
    pub name: String,
    pub least: usize,
    pub greatest: usize,
    /// The value within those bounds that heuristics take it to have.
    pub hint: usize,
    pub origin: Origin,
}

/// Where a symbol gets its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    /// From the shapes of the call's arguments.
    Argument,
    /// From a value that the call computes: see [`crate::Builder::define`].
    Data,
    /// From the runtime, as the most that sizes from data with no bound of their own may be. A call
    /// that needs more is made again with more.
    Room,
}

impl Symbol {
    /// The greatest value of a symbol with no bound of its own.
    pub const LIMIT: usize = i32::MAX as usize;
}

/// An integer, which may be negative and may depend on symbols. Arithmetic on numbers saturates.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Dim(i64);

/// Below this, a [`Dim`] is the number of a node in its high half, plus an i32 in its low half. Most
/// sizes in a kernel differ only by a constant, and so share a node.
const LEAST_NUMBER: i64 = i64::MIN / 2;

/// What heuristics take a size from data to be, if it may be so much.
const FOUND_HINT: usize = 128;

impl Dim {
    pub const ZERO: Self = Self(0);
    pub const ONE: Self = Self(1);

    pub fn symbol(symbol: Symbol) -> Self {
        match symbol.least == symbol.greatest {
            true => symbol.least.into(),
            false => store::intern(Form::Symbol(symbol)),
        }
    }

    /// A size from data, which is in `least..=last`.
    pub fn found(number: usize, name: String, least: usize, last: Self) -> Self {
        let greatest = last.greatest().max(0) as usize;
        let hint = if last.as_room().is_some() { greatest } else { last.hint() }.min(FOUND_HINT);
        store::intern(Form::Found(
            Symbol {
                number,
                name,
                least: least.min(greatest),
                greatest,
                hint: hint.max(least).min(greatest),
                origin: Origin::Data,
            },
            last,
        ))
    }

    /// This size, which the caller knows to be in `0..=last`.
    pub(crate) fn bounded_by(self, last: Self) -> Self {
        if self.depends_on_data() { store::intern(Form::Bounded(self, last)) } else { self }
    }

    /// The symbol of a size from data, and the most that it can be.
    pub fn as_found(self) -> Option<(&'static Symbol, Self)> {
        if let Form::Found(symbol, last) = self.form()? { Some((symbol, *last)) } else { None }
    }

    pub fn as_room(self) -> Option<&'static Symbol> {
        self.as_symbol().filter(|symbol| symbol.origin == Origin::Room)
    }

    /// Whether the shapes of the arguments do not settle it.
    pub fn depends_on_data(self) -> bool {
        self.symbols().any(|symbol| symbol.origin != Origin::Argument)
    }

    /// The counter of a loop, within which it is in `0..=last`. Only that loop's code can evaluate it.
    pub fn counter(number: usize, last: Self) -> Self {
        store::intern(Form::Counter(number, last))
    }

    /// The sizes of a list of numbers or sizes.
    pub fn all(sizes: &[impl Into<Self> + Copy]) -> Sizes {
        sizes.iter().map(|&size| size.into()).collect()
    }

    /// The numbers of a list, if none is open or negative.
    pub fn all_fixed(sizes: &[Self]) -> Option<SmallVec<[usize; 4]>> {
        sizes.iter().map(|size| size.fixed()).collect()
    }

    #[inline]
    pub fn is_open(self) -> bool {
        self.0 < LEAST_NUMBER
    }

    #[inline]
    pub fn integer(self) -> Option<i64> {
        (!self.is_open()).then_some(self.0)
    }

    /// The number, unless it is open or negative.
    #[inline]
    pub fn fixed(self) -> Option<usize> {
        usize::try_from(self.0).ok()
    }

    /// The number of a size that the caller knows to be fixed.
    #[track_caller]
    pub fn number(self) -> usize {
        self.fixed().expect("the size is fixed")
    }

    pub fn as_symbol(self) -> Option<&'static Symbol> {
        if let Form::Symbol(symbol) | Form::Found(symbol, _) = self.form()? {
            Some(symbol)
        } else {
            None
        }
    }

    #[inline]
    fn node(self) -> Option<&'static Node> {
        self.is_open().then(|| store::node(((self.0 - i64::MIN) >> 32) as usize))
    }

    fn of_node(number: usize) -> Self {
        Self(i64::MIN + ((number as i64) << 32))
    }

    /// The node of an open size alone, and what is added to it. A number is all offset.
    #[inline]
    fn apart(self) -> (Self, i64) {
        if self.is_open() {
            (Self(self.0 >> 32 << 32), (self.0 as i32).into())
        } else {
            (Self::ZERO, self.0)
        }
    }

    /// The inverse of [`Self::apart`], unless the constant has no room.
    #[inline]
    fn joined(base: Self, offset: i64) -> Option<Self> {
        match base.node() {
            None => Some(base.0.checked_add(offset)?.into()),
            Some(node) if node.has_constant => (offset == 0).then_some(base),
            Some(_) => Some(Self(base.0 | i64::from(i32::try_from(offset).ok()? as u32))),
        }
    }

    /// That of an open size with no offset.
    fn form(self) -> Option<&'static Form> {
        self.node().filter(|_| self.apart().1 == 0).map(|node| &node.form)
    }

    /// The value when each symbol has its hint.
    #[inline]
    pub fn signed_hint(self) -> i64 {
        self.node().map_or(self.0, |node| node.hint.saturating_add(self.apart().1))
    }

    /// As [`Self::signed_hint`], for a size. An open one is taken to have an element.
    #[inline]
    pub fn hint(self) -> usize {
        self.signed_hint().max(self.is_open().into()) as usize
    }

    /// A lower bound. `i64::MIN` is none.
    #[inline]
    pub fn least(self) -> i64 {
        self.node().map_or(self.0, |node| moved(node.bounds().0, self.apart().1))
    }

    /// An upper bound. `i64::MAX` is none.
    #[inline]
    pub fn greatest(self) -> i64 {
        self.node().map_or(self.0, |node| moved(node.bounds().1, self.apart().1))
    }

    /// Whether that is proved for all values of the symbols.
    #[inline]
    pub fn is_at_least(self, other: impl Into<Self>) -> bool {
        let other = other.into();
        match self.integer().zip(other.integer()) {
            Some((own, other)) => own >= other,
            None => (self - other).least() >= 0,
        }
    }

    /// Whether that is proved for all values of the symbols.
    #[inline]
    pub fn is_at_most(self, other: impl Into<Self>) -> bool {
        other.into().is_at_least(self)
    }

    /// Whether that is proved for all values of the symbols.
    #[inline]
    pub fn is_above(self, other: impl Into<Self>) -> bool {
        self.is_at_least(other.into() + 1)
    }

    /// Whether that is proved for all values of the symbols.
    #[inline]
    pub fn is_below(self, other: impl Into<Self>) -> bool {
        other.into().is_above(self)
    }

    /// Whether that is proved for all values of the symbols.
    pub fn is_multiple_of(self, other: impl Into<Self>) -> bool {
        self.exact_quotient(other.into()).is_some()
    }

    /// How deeply its operations nest.
    pub fn depth(self) -> usize {
        self.node().map_or(0, |node| node.depth)
    }

    /// The symbols that it depends on, in the order of their numbers.
    pub fn symbols(self) -> impl Iterator<Item = &'static Symbol> {
        let inner = self.node().into_iter().flat_map(|node| &node.symbols);
        inner.copied().chain([self.apart().0]).filter_map(Self::as_symbol)
    }
}

fn moved(bound: i64, offset: i64) -> i64 {
    if bound == i64::MIN || bound == i64::MAX { bound } else { bound.saturating_add(offset) }
}

impl From<i64> for Dim {
    #[inline]
    fn from(number: i64) -> Self {
        Self(number.max(LEAST_NUMBER))
    }
}

impl From<i32> for Dim {
    #[inline]
    fn from(number: i32) -> Self {
        Self(number.into())
    }
}

impl From<usize> for Dim {
    #[inline]
    fn from(number: usize) -> Self {
        Self(i64::try_from(number).unwrap_or(i64::MAX))
    }
}

impl From<&Dim> for Dim {
    #[inline]
    fn from(dim: &Self) -> Self {
        *dim
    }
}

macro_rules! equal_to_numbers {
    ($($number:ty)*) => {$(
        impl PartialEq<$number> for Dim {
            #[inline]
            fn eq(&self, other: &$number) -> bool {
                *self == Self::from(*other)
            }
        }
    )*};
}

equal_to_numbers!(i32 i64 usize);

impl fmt::Display for Dim {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        // Sizes share their parts, so the text of a deep one could be far longer than it is.
        const MOST_DEPTH: usize = 12;
        let Some(node) = self.node() else { return self.0.fmt(out) };
        match node.form {
            _ if node.depth > MOST_DEPTH => {
                let names = Vec::from_iter(self.symbols().map(|symbol| &*symbol.name));
                write!(out, "f({})", names.join(", "))
            }
            _ if self.form().is_none() => polynomial::Polynomial::from(*self).fmt(out),
            Form::Symbol(ref symbol) | Form::Found(ref symbol, _) => out.write_str(&symbol.name),
            Form::Sum(ref sum) => sum.fmt(out),
            Form::Quotient(a, b) => write!(out, "floordiv({a}, {b})"),
            Form::Counter(number, _) => write!(out, "i{number}"),
            Form::Bounded(a, _) => write!(out, "({a})"),
            Form::Positive(a) => write!(out, "max({a}, 0)"),
            Form::Product(a, b) => write!(out, "({a})*({b})"),
        }
    }
}

impl fmt::Debug for Dim {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn symbol(number: usize, least: usize, greatest: usize) -> Dim {
        let name = ["m", "n"][number].into();
        Dim::symbol(Symbol {
            number,
            name,
            least,
            greatest,
            hint: least.max(5),
            origin: Origin::Argument,
        })
    }

    #[test]
    fn equal_sizes_have_one_form() {
        let (m, n) = (symbol(0, 0, 99), symbol(1, 1, Symbol::LIMIT));
        assert_eq!((m + 2) * (n - 1), n * m - m + n * 2 - 2);
        assert_eq!(n.div_ceil(2).div_ceil(2), (n + 3) / 4);
        assert_eq!((m + 2) * (n + 2) * 8 / ((n + 2) * 2), m * 4 + 8);
        assert_eq!(m.min(n), n.min(m));
        assert_eq!(n.max(1), n);
        assert_eq!(m / 100, 0);
        assert_eq!(-(-n / 3), n.div_ceil(3));
        assert_eq!((m * n * 3 - n / 2 + 1).to_string(), "3*m*n - floordiv(n, 2) + 1");
    }

    #[test]
    fn bounds_see_through_remainders() {
        let (m, n) = (symbol(0, 1, Symbol::LIMIT), symbol(1, 0, Symbol::LIMIT));
        let rest = m * n % 6 % 4;
        assert_eq!((rest.least(), rest.greatest()), (0, 3));
        assert!((n / 6 * 6 + n % 6 / 4 * 4).is_at_most(n));
        let found = Dim::found(2, "found".into(), 0, m);
        assert!(found.is_at_most(m) && (found * 3 + (m - found) * n).ceiling().is_at_least(m * n));
        assert!((m * n).is_at_least(n) && !(m * n).is_at_least(m));
        assert!((m * 144 + (n - m * 144).min(144) / 6 * 6).is_at_most(n));
    }

    /// Builds random expressions beside their values at every point of a small grid.
    #[test]
    fn forms_and_bounds_agree_with_plain_arithmetic() {
        let points = Vec::from_iter((0..8).flat_map(|m| (1..14).map(move |n| [m, n])));
        let mut state = 1u64;
        let mut draw = |count: usize| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (state >> 33) as usize % count
        };
        for _ in 0..2000 {
            let dims = [symbol(0, 0, 7), symbol(1, 1, 13)].into_iter().enumerate();
            let mut known: Vec<(Dim, Vec<i64>)> =
                dims.map(|(i, dim)| (dim, points.iter().map(|p| p[i]).collect())).collect();
            known.extend([1i64, 2, 3, 6].map(|c| (c.into(), vec![c; points.len()])));
            for _ in 0..7 {
                let (kind, count) = (draw(7), known.len());
                let ((a, xs), (b, ys)) = (&known[count - 1 - draw(6)], &known[draw(count)]);
                if matches!(kind, 3 | 4) && ys.iter().any(|&y| y < 1) || a.greatest() > 1 << 20 {
                    continue;
                }
                let (dim, plain): (Dim, fn(i64, i64) -> i64) = match kind {
                    0 => (*a + b, |x, y| x + y),
                    1 => (*a - b, |x, y| x - y),
                    2 => (*a * b, |x, y| x * y),
                    3 => (*a / b, i64::div_euclid),
                    4 => (*a % b, i64::rem_euclid),
                    5 => (a.min(b), i64::min),
                    _ => (a.max(b), i64::max),
                };
                let values = Vec::from_iter(xs.iter().zip(ys).map(|(&x, &y)| plain(x, y)));
                for (point, &value) in points.iter().zip(&values) {
                    assert_eq!(
                        dim.at(&point.map(|x| x as usize)),
                        Some(value),
                        "{dim} at {point:?}"
                    );
                    assert!((dim.least()..=dim.greatest()).contains(&value), "{dim} at {point:?}");
                }
                known.push((dim, values));
            }
        }
    }

    #[test]
    fn a_large_divisor_causes_no_overflow() {
        let count = symbol(0, 0, Symbol::LIMIT) * symbol(1, 0, Symbol::LIMIT);
        assert_eq!(count.min(1i64 << 40).div_ceil(1 << 30).at(&[3, 7]), Some(1));
    }

    #[test]
    fn what_overflows_has_no_value() {
        let n = symbol(0, 0, Symbol::LIMIT);
        assert_eq!((n * n * n).at(&[1 << 22]), None);
        assert_eq!(((n - n * n) / (1i64 << 50)).at(&[1 << 20]), Some(-1));
        assert_eq!((n * i64::MAX * 4).at(&[1]), None);
        assert_eq!((n * i64::MAX + n * i64::MAX).at(&[0]), Some(0));
    }
}
