//! Indices as values of a kernel.

use indices::{Ledger, Terms};
use smallvec::SmallVec;

use super::{Binary, Cast, Condition, Index, KernelBuilder, Ty, Val};

impl Terms for KernelBuilder {
    fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    fn ledger_mut(&mut self) -> &mut Ledger {
        &mut self.ledger
    }

    fn quotient(&mut self, numerator: &Index, divisor: i64, greatest: i64) -> Val {
        let numerator = self.evaluate(numerator);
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

    fn clamped(&mut self, index: &Index, least: i64, greatest: i64) -> Index {
        let value = self.evaluate(index);
        self.clamp_value(value, least, greatest)
    }
}

impl KernelBuilder {
    /// Makes a term of a value that the caller knows to lie in `least..=greatest`.
    pub fn bounded(&mut self, value: Val, least: i64, greatest: i64) -> Index {
        match self.as_constant(value) {
            Some(bits) => (bits as i64).into(),
            None => self.ledger.bounded(value, least, greatest),
        }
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
