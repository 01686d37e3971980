//! Index arithmetic in a normal form: a constant plus multiples of bounded, non-negative terms.
//!
//! A remainder is written `x - d * (x / d)`, so that taking a position apart and putting it
//! together again cancels by addition alone.

use std::ops::{Add, Mul, Sub};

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
    pub constant: i64,
    /// Sorted by value, with no zero factor.
    pub terms: SmallVec<[(Term, i64); 3]>,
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
    pub(crate) fn map(&self, f: impl Fn(i64) -> i64) -> Self {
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
