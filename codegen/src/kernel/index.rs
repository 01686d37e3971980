//! Index arithmetic in a normal form: a constant plus multiples of bounded, non-negative terms.
//!
//! A remainder is written `x - d * (x / d)`, so that taking a position apart and putting it
//! together again cancels by addition alone.

use std::ops::{Add, Mul, Sub};

use smallvec::SmallVec;

use super::{Binary, Cast, Condition, KernelBuilder, Ty, Val};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Index {
    pub constant: i64,
    /// Sorted by value, with no zero factor.
    pub terms: SmallVec<[(Val, i64); 3]>,
    /// The difference between neighbouring lanes.
    pub lane: i64,
}

impl Index {
    pub fn zero() -> Self {
        Self::default()
    }

    pub fn as_constant(&self) -> Option<i64> {
        (self.terms.is_empty() && self.lane == 0).then_some(self.constant)
    }

    /// The uniform index that one lane has.
    pub fn at_lane(&self, lane: usize) -> Self {
        Self {
            constant: self.constant + self.lane * lane as i64,
            terms: self.terms.clone(),
            lane: 0,
        }
    }

    /// `self + other * factor`
    pub fn plus(mut self, other: &Self, factor: i64) -> Self {
        self.constant += other.constant * factor;
        self.lane += other.lane * factor;
        for &(value, multiple) in &other.terms {
            match self.terms.binary_search_by_key(&value, |term| term.0) {
                Ok(at) => self.terms[at].1 += multiple * factor,
                Err(at) => self.terms.insert(at, (value, multiple * factor)),
            }
        }
        self.terms.retain(|term| term.1 != 0);
        self
    }

    /// The row-major position of `indices` in a tensor with these dimensions.
    pub fn linear(indices: &[Self], dims: &[usize]) -> Self {
        let mut stride = 1;
        indices.iter().zip(dims).rev().fold(Self::zero(), |sum, (index, &dim)| {
            let sum = sum.plus(index, stride);
            stride *= dim as i64;
            sum
        })
    }

    /// Applies `f` to the constant and to every factor.
    fn map(&self, f: impl Fn(i64) -> i64) -> Self {
        let terms =
            self.terms.iter().map(|&(value, factor)| (value, f(factor))).filter(|term| term.1 != 0);
        Self { constant: f(self.constant), terms: terms.collect(), lane: f(self.lane) }
    }
}

impl From<i64> for Index {
    fn from(constant: i64) -> Self {
        Self { constant, ..Self::zero() }
    }
}

impl From<usize> for Index {
    fn from(constant: usize) -> Self {
        Self::from(constant as i64)
    }
}

impl Add<&Index> for Index {
    type Output = Self;

    fn add(self, other: &Self) -> Self {
        self.plus(other, 1)
    }
}

impl Sub<&Index> for Index {
    type Output = Self;

    fn sub(self, other: &Self) -> Self {
        self.plus(other, -1)
    }
}

impl Add<i64> for Index {
    type Output = Self;

    fn add(self, constant: i64) -> Self {
        Self { constant: self.constant + constant, ..self }
    }
}

impl Mul<i64> for &Index {
    type Output = Index;

    fn mul(self, factor: i64) -> Index {
        self.map(|x| x * factor)
    }
}

fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}

impl KernelBuilder {
    /// Makes a term of a value that the caller knows to lie in `least..=greatest`.
    pub fn bounded(&mut self, value: Val, least: i64, greatest: i64) -> Index {
        debug_assert!(0 <= least && least <= greatest);
        if let Some(bits) = self.as_constant(value) {
            return (bits as i64).into();
        }
        if least == greatest {
            return least.into();
        }
        self.bounds.insert(value, (least, greatest));
        Index { terms: smallvec::smallvec![(value, 1)], ..Index::zero() }
    }

    /// Bounds on an index over its first `lanes` lanes.
    pub fn range_over(&self, index: &Index, lanes: usize) -> (i64, i64) {
        let terms = index.terms.iter().map(|(value, factor)| (self.bounds[value], *factor));
        let start = (index.constant, index.constant);
        terms.chain([((0, lanes as i64 - 1), index.lane)]).fold(
            start,
            |(low, high), ((least, greatest), factor)| {
                let (a, b) = (least.saturating_mul(factor), greatest.saturating_mul(factor));
                (low.saturating_add(a.min(b)), high.saturating_add(a.max(b)))
            },
        )
    }

    pub fn range(&self, index: &Index) -> (i64, i64) {
        self.range_over(index, 1)
    }

    /// Floor division of a non-negative index, or `None` if its first `lanes` lanes would no longer
    /// be evenly spaced.
    pub fn divide(&mut self, index: &Index, divisor: i64, lanes: usize) -> Option<Index> {
        if divisor == 1 {
            return Some(index.clone());
        }
        let (least, greatest) = self.range_over(index, lanes);
        if least.div_euclid(divisor) == greatest.div_euclid(divisor) {
            return Some(least.div_euclid(divisor).into());
        }
        let whole = index.map(|x| x.div_euclid(divisor));
        if whole != Index::zero() {
            return Some(
                whole + &self.divide(&index.map(|x| x.rem_euclid(divisor)), divisor, lanes)?,
            );
        }

        // (g * a + b) / (g * d) = a / d wherever 0 <= b < g.
        let mut factors: SmallVec<[i64; 4]> = index.terms.iter().map(|term| term.1).collect();
        factors.sort_unstable_by(|a, b| b.cmp(a));
        let mut common = divisor;
        for factor in factors {
            common = gcd(common, factor);
            if common > 1 && self.range_over(&index.map(|x| x % common), lanes).1 < common {
                return self.divide(&index.map(|x| x / common), divisor / common, lanes);
            }
        }
        if index.lane != 0 && lanes > 1 {
            return None;
        }
        let index = index.at_lane(0);

        // (x / a + y) / d = (x + a * y) / (a * d)
        let nested = index.terms.iter().find_map(|&(value, factor)| {
            self.quotients.get(&value).filter(|_| factor == 1).map(|inner| (value, inner.clone()))
        });
        if let Some((value, (numerator, inner))) = nested {
            let mut rest = index.clone();
            rest.terms.retain(|term| term.0 != value);
            return self.divide(&numerator.plus(&rest, inner), inner * divisor, 1);
        }
        let numerator = self.evaluate(&index);
        let quotient = self.divide_by_constant(numerator, divisor, greatest);
        self.quotients.insert(quotient, (index, divisor));
        Some(self.bounded(quotient, least / divisor, greatest / divisor))
    }

    fn divide_by_constant(&mut self, numerator: Val, divisor: i64, greatest: i64) -> Val {
        let log = (divisor as u64).next_power_of_two().ilog2();
        let (product, shift) = if divisor == 1 << log {
            (numerator, log)
        } else if greatest < 1 << 31 && log < 31 {
            // Granlund and Montgomery's round-up method. The product stays below 2^63.
            let multiplier = (1u64 << (31 + log)).div_ceil(divisor as u64);
            (self.with_constant(Binary::Mul, numerator, multiplier as i64), 31 + log)
        } else {
            return self.with_constant(Binary::DivUnsigned, numerator, divisor);
        };
        self.with_constant(Binary::ShiftRightUnsigned, product, shift.into())
    }

    /// The indices of a row-major position, or `None` as for [`Self::divide`].
    pub fn delinearize(
        &mut self,
        position: &Index,
        dims: &[usize],
        lanes: usize,
    ) -> Option<Vec<Index>> {
        let mut indices = Vec::with_capacity(dims.len());
        let mut stride: i64 = dims.iter().product::<usize>() as i64;
        let mut outer = Index::zero();
        for &dim in dims {
            if dim == 1 {
                indices.push(Index::zero());
                continue;
            }
            stride /= dim as i64;
            let quotient = self.divide(position, stride, lanes)?;
            indices.push(quotient.clone().plus(&outer, -(dim as i64)));
            outer = quotient;
        }
        Some(indices)
    }

    pub fn with_constant(&mut self, op: Binary, x: Val, constant: i64) -> Val {
        let constant = self.integer(self.ty(x), constant);
        self.binary(op, x, constant)
    }

    /// Forces any index value into `least..=greatest`.
    pub fn clamp_value(&mut self, value: Val, least: i64, greatest: i64) -> Index {
        if let Some(bits) = self.as_constant(value) {
            return (bits as i64).clamp(least, greatest).into();
        }
        if let Some(index) = self.counted_within(value, least, greatest) {
            return index;
        }
        let value = self.with_constant(Binary::MaxSigned, value, least);
        let value = self.with_constant(Binary::MinSigned, value, greatest);
        self.bounded(value, least, greatest)
    }

    /// Forces a uniform index into `least..=greatest`.
    pub fn clamp(&mut self, index: &Index, least: i64, greatest: i64) -> Index {
        let (low, high) = self.range(index);
        if least <= low && high <= greatest {
            return index.clone();
        }
        let value = self.evaluate(index);
        self.clamp_value(value, least, greatest)
    }

    /// A uniform mask: whether two uniform indices are equal.
    pub fn indices_equal(&mut self, a: &Index, b: &Index) -> Val {
        let difference = a.clone() - b;
        if let Some(difference) = difference.as_constant() {
            return self.integer(Ty::Mask32, -i64::from(difference == 0));
        }
        let (least, greatest) = self.range(&difference);
        let mut difference = self.evaluate(&difference);
        if i32::try_from(least).is_err() || i32::try_from(greatest).is_err() {
            difference = self.with_constant(Binary::MaxSigned, difference, -1);
            difference = self.with_constant(Binary::MinSigned, difference, 1);
        }
        let (difference, zero) =
            (self.cast(Cast::FromIndex, difference, Ty::I32), self.integer(Ty::I32, 0));
        self.compare(Condition::Eq, difference, zero)
    }

    /// Adds terms to `start`, outermost first, so that partial sums rise out of loops.
    pub(super) fn sum(&mut self, start: Option<Val>, terms: &[(Val, i64)]) -> Option<Val> {
        let mut terms = SmallVec::<[_; 4]>::from(terms);
        terms.sort_by_key(|&(value, _)| self.depth(value));
        terms.into_iter().fold(start, |sum, (value, factor)| {
            let term =
                if factor == 1 { value } else { self.with_constant(Binary::Mul, value, factor) };
            Some(sum.map_or(term, |sum| self.binary(Binary::Add, sum, term)))
        })
    }

    /// The value of an index in its first lane.
    pub fn evaluate(&mut self, index: &Index) -> Val {
        match self.sum(None, &index.terms) {
            None => self.integer(Ty::Index, index.constant),
            Some(sum) if index.constant == 0 => sum,
            Some(sum) => self.with_constant(Binary::Add, sum, index.constant),
        }
    }

    /// An index as integer lanes.
    pub fn index_lanes(&mut self, index: &Index, ty: Ty) -> Val {
        let offsets = self.lane_constants(ty, |lane| index.at_lane(lane).constant);
        let Some(sum) = self.sum(None, &index.terms) else { return offsets };
        let uniform = self.cast(Cast::FromIndex, sum, ty);
        if self.as_constant(offsets) == Some(0) {
            uniform
        } else {
            self.binary(Binary::Add, uniform, offsets)
        }
    }
}
