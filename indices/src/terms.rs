//! What is known of the terms of indices, and the divisions and clamps that this spares.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::{Index, Term};

#[derive(Default)]
pub struct Ledger {
    /// The least and greatest value of each term.
    bounds: FxHashMap<Term, (i64, i64)>,
    /// The numerator and divisor of each quotient.
    quotients: FxHashMap<Term, (Index, i64)>,
}

impl Ledger {
    /// The index of a term that the caller knows to lie in `least..=greatest`.
    pub fn bounded(&mut self, term: Term, least: i64, greatest: i64) -> Index {
        debug_assert!(0 <= least && least <= greatest);
        if least == greatest {
            return least.into();
        }
        self.bounds.insert(term, (least, greatest));
        Index { terms: smallvec![(term, 1)], ..Index::zero() }
    }
}

/// Makes the terms that no linear form can say. Equal requests must give equal terms.
pub trait Terms {
    fn ledger(&self) -> &Ledger;

    fn ledger_mut(&mut self) -> &mut Ledger;

    /// The floor of a uniform index of at most `greatest`, over `divisor`.
    fn quotient(&mut self, numerator: &Index, divisor: i64, greatest: i64) -> Term;

    /// As [`Self::clamp`], for an index that may well lie outside.
    fn clamped(&mut self, index: &Index, least: i64, greatest: i64) -> Index;

    /// Bounds on an index over its first `lanes` lanes.
    fn range_over(&self, index: &Index, lanes: usize) -> (i64, i64) {
        let terms =
            index.terms.iter().map(|(value, factor)| (self.ledger().bounds[value], *factor));
        let start = (index.constant, index.constant);
        terms.chain([((0, lanes as i64 - 1), index.lane)]).fold(
            start,
            |(low, high), ((least, greatest), factor)| {
                let (a, b) = (least.saturating_mul(factor), greatest.saturating_mul(factor));
                (low.saturating_add(a.min(b)), high.saturating_add(a.max(b)))
            },
        )
    }

    fn range(&self, index: &Index) -> (i64, i64) {
        self.range_over(index, 1)
    }

    /// Floor division of a non-negative index, or `None` if its first `lanes` lanes would no longer
    /// be evenly spaced.
    fn divide(&mut self, index: &Index, divisor: i64, lanes: usize) -> Option<Index> {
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
        Some(self.ledger_mut().bounded(quotient, least / divisor, greatest / divisor))
    }

    /// The indices of a row-major position, or `None` as for [`Self::divide`].
    fn delinearize(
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

    /// Forces a uniform index into `least..=greatest`.
    fn clamp(&mut self, index: &Index, least: i64, greatest: i64) -> Index {
        let (low, high) = self.range(index);
        if least <= low && high <= greatest {
            return index.clone();
        }
        self.clamped(index, least, greatest)
    }
}

fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}
