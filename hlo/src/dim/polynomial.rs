//! Sums of products of atoms. Arithmetic gives `None` where a factor would overflow or a sum grow
//! too long.

use std::cmp::Ordering;
use std::fmt;

use smallvec::{SmallVec, smallvec};

use super::Dim;
use super::store::{self, Form};

/// The sizes of a padded volume with its windows multiply out to fewer.
const MOST_TERMS: usize = 256;
const MOST_DEGREE: usize = 64;

/// A product of atoms, the greatest first. The empty one is 1.
pub type Monomial = SmallVec<[Dim; 3]>;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Polynomial {
    /// The greatest monomial first, and no factor of zero.
    pub terms: Vec<(Monomial, i64)>,
}

/// An atom is greater than those within it.
pub fn order(a: Dim, b: Dim) -> Ordering {
    let rank = |atom: Dim| atom.node().map(|node| node.rank);
    if a == b { Ordering::Equal } else { rank(a).cmp(&rank(b)).then(a.0.cmp(&b.0)) }
}

fn monomial_order(a: &[Dim], b: &[Dim]) -> Ordering {
    let by_atoms = || a.iter().zip(b).map(|(&a, &b)| order(a, b)).find(|order| order.is_ne());
    a.len().cmp(&b.len()).then_with(|| by_atoms().unwrap_or(Ordering::Equal))
}

/// `whole / part`
fn without(whole: &[Dim], part: &[Dim]) -> Option<Monomial> {
    let mut rest = Monomial::from(whole);
    for atom in part {
        rest.remove(rest.iter().position(|own| own == atom)?);
    }
    Some(rest)
}

impl From<Dim> for Polynomial {
    fn from(dim: Dim) -> Self {
        let (base, offset) = dim.apart();
        let mut sum = match base.form() {
            None => Self::default(),
            Some(Form::Sum(sum)) => sum.clone(),
            Some(_) => Self { terms: vec![(smallvec![base], 1)] },
        };
        sum.terms.extend((offset != 0).then(|| (Monomial::new(), offset)));
        sum
    }
}

impl From<Polynomial> for Dim {
    fn from(mut sum: Polynomial) -> Self {
        let is_alone = sum.terms.len() == 1;
        let offset = sum
            .terms
            .pop_if(|term| term.0.is_empty() && (is_alone || i32::try_from(term.1).is_ok()));
        let base = match &sum.terms[..] {
            [] => Self::ZERO,
            [(atoms, 1)] if atoms.len() == 1 => atoms[0],
            _ => store::intern(Form::Sum(sum)),
        };
        Self::joined(base, offset.map_or(0, |term| term.1)).expect("the offset has room")
    }
}

impl Polynomial {
    pub fn constant(number: i64) -> Self {
        Self { terms: Vec::from_iter((number != 0).then(|| (Monomial::new(), number))) }
    }

    fn collected(mut all: Vec<(Monomial, i64)>) -> Option<Self> {
        all.sort_by(|a, b| monomial_order(&b.0, &a.0));
        let mut terms: Vec<(Monomial, i64)> = Vec::with_capacity(all.len());
        for (atoms, factor) in all {
            match terms.last_mut() {
                Some(last) if last.0 == atoms => last.1 = last.1.checked_add(factor)?,
                _ => terms.push((atoms, factor)),
            }
        }
        terms.retain(|term| term.1 != 0);
        (terms.len() <= MOST_TERMS).then_some(Self { terms })
    }

    /// `self + other * factor`
    pub fn plus(mut self, other: &Self, factor: i64) -> Option<Self> {
        for (atoms, own) in &other.terms {
            self.terms.push((atoms.clone(), own.checked_mul(factor)?));
        }
        Self::collected(self.terms)
    }

    pub fn scaled(&self, factor: i64) -> Option<Self> {
        Self::default().plus(self, factor)
    }

    pub fn times(&self, other: &Self) -> Option<Self> {
        let mut all = Vec::with_capacity(self.terms.len() * other.terms.len());
        for (a, x) in &self.terms {
            for (b, y) in &other.terms {
                let mut atoms: Monomial = a.iter().chain(b).copied().collect();
                atoms.sort_by(|&a, &b| order(b, a));
                all.push((
                    Some(atoms).filter(|atoms| atoms.len() <= MOST_DEGREE)?,
                    x.checked_mul(*y)?,
                ));
            }
        }
        Self::collected(all)
    }

    /// Applies `f` to each factor.
    pub fn map(&self, f: impl Fn(i64) -> i64) -> Self {
        let terms = self.terms.iter().map(|(atoms, factor)| (atoms.clone(), f(*factor)));
        Self { terms: terms.filter(|term| term.1 != 0).collect() }
    }

    /// `(q, r)` such that this is `q * step + r`, where the constant of `r` is in `0..step`. Its other
    /// factors are the nearest to zero, so that none grows and might overflow.
    pub fn around_multiples(&self, step: i64) -> (Self, Self) {
        let (mut whole, mut rest) = (Self::default(), Self::default());
        for (atoms, factor) in &self.terms {
            let (times, left) = (factor.div_euclid(step), factor.rem_euclid(step));
            let is_above = !atoms.is_empty() && left > step / 2;
            let (times, left) = if is_above { (times + 1, left - step) } else { (times, left) };
            whole.terms.extend((times != 0).then(|| (atoms.clone(), times)));
            rest.terms.extend((left != 0).then(|| (atoms.clone(), left)));
        }
        (whole, rest)
    }

    /// Long division: the quotient, and a rest with no term that the divisor's first one divides.
    pub fn divided(mut self, divisor: &Self) -> Option<(Self, Self)> {
        let (lead, lead_factor) = divisor.terms.first()?;
        let (mut quotient, mut rest) = (Self::default(), Self::default());
        while let Some((atoms, factor)) = self.terms.first() {
            match without(atoms, lead).filter(|_| factor.checked_rem(*lead_factor) == Some(0)) {
                Some(atoms) => {
                    let step = Self { terms: vec![(atoms, factor / lead_factor)] };
                    self = self.plus(&step.times(divisor)?, -1)?;
                    quotient = quotient.plus(&step, 1)?;
                }
                None => rest.terms.push(self.terms.remove(0)),
            }
        }
        Some((quotient, rest))
    }

    /// `(a, b)` such that this is `a * atom + b`, if neither has the atom.
    pub fn linear_in(&self, atom: Dim) -> Option<(Self, Self)> {
        let (mut factor, mut rest) = (Self::default(), Self::default());
        for term in &self.terms {
            match without(&term.0, &[atom]) {
                Some(others) if others.contains(&atom) => return None,
                Some(others) => factor.terms.push((others, term.1)),
                None => rest.terms.push(term.clone()),
            }
        }
        Some((factor, rest))
    }

    pub fn atoms(&self) -> impl Iterator<Item = Dim> {
        self.terms.iter().flat_map(|term| &term.0).copied()
    }

    pub fn greatest_atom(&self) -> Option<Dim> {
        self.atoms().max_by(|&a, &b| order(a, b))
    }

    /// The greatest number that divides `start` and each factor, but for the constant's if not `whole`.
    pub fn common_factor(&self, start: i64, whole: bool) -> i64 {
        let terms = self.terms.iter().filter(|term| whole || !term.0.is_empty());
        terms.fold(start, |common, term| gcd(common, term.1))
    }

    pub fn hint(&self) -> i64 {
        let term = |(atoms, factor): &(Monomial, i64)| {
            atoms.iter().fold(*factor, |product, atom| product.saturating_mul(atom.signed_hint()))
        };
        self.terms.iter().map(term).fold(0, i64::saturating_add)
    }
}

pub fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a.saturating_abs() } else { gcd(b, a.wrapping_rem(b)) }
}

impl fmt::Display for Polynomial {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for (number, (atoms, factor)) in self.terms.iter().enumerate() {
            let sign = [["", "-"], [" + ", " - "]][number.min(1)][usize::from(*factor < 0)];
            let size = Some(factor.unsigned_abs()).filter(|&size| size != 1 || atoms.is_empty());
            let parts = size.map(|size| size.to_string()).into_iter();
            let parts = Vec::from_iter(parts.chain(atoms.iter().rev().map(Dim::to_string)));
            write!(out, "{sign}{}", parts.join("*"))?;
        }
        Ok(())
    }
}
