//! Index arithmetic in a normal form: a constant plus multiples of bounded, non-negative terms.
//!
//! A remainder is written `x - d * (x / d)`, so that taking a position apart and putting it
//! together again cancels by addition alone. The constant and the factors may be open sizes.

use std::ops::{Add, Mul, Sub};

use hlo::Dim;
use smallvec::SmallVec;

/// Something that varies, by its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Term(pub u32);

impl Term {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Index {
    pub constant: Dim,
    /// Sorted by value, with no zero factor.
    pub terms: SmallVec<[(Term, Dim); 3]>,
    /// The difference between neighbouring lanes.
    pub lane: Dim,
}

impl Index {
    pub fn zero() -> Self {
        Self::default()
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.constant.integer().filter(|_| self.terms.is_empty() && self.lane == 0)
    }

    /// The same index with consecutive lanes.
    pub fn with_lanes(self) -> Self {
        Self { lane: Dim::ONE, ..self }
    }

    /// The uniform index that one lane has.
    pub fn at_lane(&self, lane: impl Into<Dim>) -> Self {
        Self {
            constant: self.constant + self.lane * lane,
            terms: self.terms.clone(),
            lane: Dim::ZERO,
        }
    }

    /// `self + other * factor`
    pub fn plus(mut self, other: &Self, factor: impl Into<Dim>) -> Self {
        let factor = factor.into();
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
    pub fn linear(indices: &[Self], dims: &[Dim]) -> Self {
        let mut stride = Dim::ONE;
        indices.iter().zip(dims).rev().fold(Self::zero(), |sum, (index, &dim)| {
            let sum = sum.plus(index, stride);
            stride *= dim;
            sum
        })
    }

    /// Applies `f` to the constant and to every factor.
    pub(crate) fn map(&self, f: impl Fn(Dim) -> Dim) -> Self {
        let terms =
            self.terms.iter().map(|&(value, factor)| (value, f(factor))).filter(|term| term.1 != 0);
        Self { constant: f(self.constant), terms: terms.collect(), lane: f(self.lane) }
    }
}

impl<T: Into<Dim>> From<T> for Index {
    fn from(constant: T) -> Self {
        Self { constant: constant.into(), ..Self::zero() }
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

impl<T: Into<Dim>> Add<T> for Index {
    type Output = Self;

    fn add(self, constant: T) -> Self {
        Self { constant: self.constant + constant, ..self }
    }
}

impl<T: Into<Dim>> Mul<T> for &Index {
    type Output = Index;

    fn mul(self, factor: T) -> Index {
        let factor = factor.into();
        self.map(|x| x * factor)
    }
}
