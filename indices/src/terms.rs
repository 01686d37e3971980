//! What is known of the terms of indices, and the divisions and clamps that this spares.

use hlo::Dim;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::{Index, Term};

#[derive(Default)]
pub struct Ledger {
    /// The least and greatest value of each term.
    bounds: FxHashMap<Term, (Dim, Dim)>,
    /// The numerator and divisor of each quotient.
    quotients: FxHashMap<Term, (Index, Dim)>,
    /// How many lanes count, if the vectors are masked.
    pub active_lanes: Option<Dim>,
}

impl Ledger {
    /// The index of a term that the caller knows to lie in `least..=greatest`.
    pub fn bounded(&mut self, term: Term, least: Dim, greatest: Dim) -> Index {
        debug_assert!(!least.is_below(0));
        if least == greatest {
            return least.into();
        }
        self.bounds.insert(term, (least, greatest));
        Index { terms: smallvec![(term, Dim::ONE)], ..Index::zero() }
    }
}

/// Makes the terms that no linear form can say. Equal requests must give equal terms.
pub trait Terms {
    fn ledger(&self) -> &Ledger;

    fn ledger_mut(&mut self) -> &mut Ledger;

    /// The floor of a uniform index of at most `greatest`, over `divisor`.
    fn quotient(&mut self, numerator: &Index, divisor: Dim, greatest: Dim) -> Term;

    /// As [`Self::clamp`], for an index that may well lie outside.
    fn clamped(&mut self, index: &Index, least: Dim, greatest: Dim) -> Index;

    /// Bounds on an index over its first `lanes` lanes.
    fn range_over(&self, index: &Index, lanes: usize) -> (Dim, Dim) {
        let ledger = self.ledger();
        let lanes = ledger.active_lanes.filter(|_| lanes > 1).unwrap_or(lanes.into());
        let terms = index.terms.iter().map(|(value, factor)| (ledger.bounds[value], *factor));
        let start = (index.constant, index.constant);
        terms.chain([((Dim::ZERO, lanes - 1), index.lane)]).fold(
            start,
            |(low, high), ((least, greatest), factor)| {
                let (a, b) = (least * factor, greatest * factor);
                match factor {
                    _ if factor.least() >= 0 => (low + a, high + b),
                    _ if factor.greatest() <= 0 => (low + b, high + a),
                    _ => (low + a.min(b), high + a.max(b)),
                }
            },
        )
    }

    fn range(&self, index: &Index) -> (Dim, Dim) {
        self.range_over(index, 1)
    }

    /// Floor division of a non-negative index, or `None` if its first `lanes` lanes would no longer
    /// be evenly spaced.
    fn divide(&mut self, index: &Index, divisor: impl Into<Dim>, lanes: usize) -> Option<Index> {
        let divisor = divisor.into();
        if divisor == 1 {
            return Some(index.clone());
        }
        let (least, greatest) = self.range_over(index, lanes);
        let first = least.long_division(divisor).0;
        if least.is_at_least(first * divisor) && greatest.is_below((first + 1) * divisor) {
            return Some(first.into());
        }
        let parted =
            |by: Dim| (index.map(|x| x.long_division(by).0), index.map(|x| x.long_division(by).1));
        let (whole, rest) = parted(divisor);
        if whole != Index::zero() && self.range_over(&rest, lanes).0.is_at_least(0) {
            return Some(whole + &self.divide(&rest, divisor, lanes)?);
        }
        // (g * a + b) / (g * d) = a / d wherever 0 <= b < g.
        let offset = Some(index.constant.split_constant().1).filter(|&offset| offset != 0);
        let mut factors: SmallVec<[Dim; 4]> =
            index.terms.iter().map(|term| term.1).chain(offset).collect();
        factors.sort_by_key(|factor| std::cmp::Reverse(factor.signed_hint()));
        let mut common = divisor;
        for factor in factors {
            common = common.gcd(factor);
            let (whole, rest) = parted(common);
            let (least, greatest) = self.range_over(&rest, lanes);
            if common != 1 && least.is_at_least(0) && greatest.is_below(common) {
                return self.divide(&whole, divisor / common, lanes);
            }
        }
        if index.lane != 0 && lanes > 1 {
            return None;
        }
        let index = index.at_lane(0);
        // (x / a + y) / d = (x + a * y) / (a * d)
        let nested = index.terms.iter().find_map(|&(value, factor)| {
            self.ledger()
                .quotients
                .get(&value)
                .filter(|_| factor == 1)
                .map(|inner| (value, inner.clone()))
        });
        if let Some((value, (numerator, inner))) = nested {
            let mut rest = index.clone();
            rest.terms.retain(|term| term.0 != value);
            return self.divide(&numerator.plus(&rest, inner), inner * divisor, 1);
        }
        let quotient = self.quotient(&index, divisor, greatest);
        self.ledger_mut().quotients.insert(quotient, (index, divisor));
        let least = Dim::from(least.least().max(0)) / divisor.greatest();
        Some(self.ledger_mut().bounded(quotient, least, greatest / divisor))
    }

    /// The indices of a row-major position, or `None` as for [`Self::divide`].
    fn delinearize(&mut self, position: &Index, dims: &[Dim], lanes: usize) -> Option<Vec<Index>> {
        let mut indices = Vec::with_capacity(dims.len());

        let mut outer = Index::zero();
        for (axis, &dim) in dims.iter().enumerate() {
            if dim == 1 {
                indices.push(Index::zero());
                continue;
            }
            let stride: Dim = dims[axis + 1..].iter().product();
            let quotient = self.divide(position, stride, lanes)?;
            indices.push(quotient.clone().plus(&outer, -dim));
            outer = quotient;
        }
        Some(indices)
    }

    /// Forces a uniform index into `least..=greatest`.
    fn clamp(&mut self, index: &Index, least: Dim, greatest: Dim) -> Index {
        let (low, high) = self.range(index);
        if low.is_at_least(least) && high.is_at_most(greatest) {
            return index.clone();
        }
        self.clamped(index, least, greatest)
    }
}
