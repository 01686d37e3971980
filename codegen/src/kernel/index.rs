//! Indices as values of a kernel.

use hlo::Dim;
use indices::{Ledger, Terms};
use smallvec::SmallVec;

use super::{Binary, Cast, Condition, Index, Inst, KernelBuilder, Storage, Ty, Val};

impl Terms for KernelBuilder {
    fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    fn ledger_mut(&mut self) -> &mut Ledger {
        &mut self.ledger
    }

    fn quotient(&mut self, numerator: &Index, divisor: Dim, greatest: Dim) -> Val {
        let (numerator, divisor) = (self.evaluate(numerator), self.size(divisor.max(1)));
        self.divide_natural(numerator, divisor, greatest.greatest())
    }

    fn clamped(&mut self, index: &Index, least: Dim, greatest: Dim) -> Index {
        let value = self.evaluate(index);
        self.clamp_value(value, least, greatest)
    }
}

impl KernelBuilder {
    /// The quotient of a value in `0..=greatest`. A loop has no division: at most its reciprocal does.
    pub(super) fn divide_natural(&mut self, numerator: Val, divisor: Val, greatest: i64) -> Val {
        let Some(divisor) = self.as_constant(divisor) else {
            let was_evaluating = std::mem::replace(&mut self.sizes.is_evaluating, true);
            let ones = self.integer(Ty::Index, -1);
            let reciprocal = self.binary(Binary::DivUnsigned, ones, divisor);
            self.sizes.is_evaluating = was_evaluating;
            // This is the quotient, or one less.
            let estimate = self.binary(Binary::MulHighUnsigned, numerator, reciprocal);
            let next = self.with_constant(Binary::Add, estimate, 1);
            let covered = self.binary(Binary::Mul, next, divisor);
            let rest = self.binary(Binary::Sub, numerator, covered);
            let is_over = self.with_constant(Binary::ShiftRightUnsigned, rest, 63);
            return self.binary(Binary::Sub, next, is_over);
        };
        // Granlund and Montgomery's round-up method. The short product stays below 2^63.
        let log = divisor.next_power_of_two().ilog2();
        let multiplier = |bits: u32| (1u128 << (bits + log)).div_ceil(divisor.into()) as i64;
        let (product, shift) = match greatest < 1 << 31 && log < 31 {
            _ if divisor == 1 << log => (numerator, log),
            true => (self.with_constant(Binary::Mul, numerator, multiplier(31)), 31 + log),
            false => {
                (self.with_constant(Binary::MulHighUnsigned, numerator, multiplier(63)), log - 1)
            }
        };
        self.with_constant(Binary::ShiftRightUnsigned, product, shift.into())
    }

    /// Makes a term of a value that the caller knows to lie in `least..=greatest`.
    pub fn bounded(&mut self, value: Val, least: Dim, greatest: Dim) -> Index {
        match self.as_constant(value) {
            Some(bits) => (bits as i64).into(),
            None => self.ledger.bounded(value, least, greatest),
        }
    }

    pub fn with_size(&mut self, op: Binary, x: Val, size: Dim) -> Val {
        let size = self.size(size);
        self.binary(op, x, size)
    }

    pub fn with_constant(&mut self, op: Binary, x: Val, constant: i64) -> Val {
        let constant = self.integer(self.ty(x), constant);
        self.binary(op, x, constant)
    }

    /// Forces any index value into `least..=greatest`.
    pub fn clamp_value(&mut self, value: Val, least: Dim, greatest: Dim) -> Index {
        if let Some(bits) = self.as_constant(value) {
            return Dim::from(bits as i64).max(least).min(greatest).into();
        }
        if let Some(index) = self.counted_within(value, least, greatest) {
            return index;
        }
        if let Inst::Load(_, Storage { bytes: bytes @ ..=2, signed: false }, _) = *self.inst(value)
            && least.is_at_most(0)
            && greatest.is_at_least((1 << (8 * bytes)) - 1)
        {
            return self.bounded(value, least, greatest);
        }
        let value = self.with_size(Binary::MaxSigned, value, least);
        let value = self.with_size(Binary::MinSigned, value, greatest);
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
        if !least.is_at_least(i32::MIN) || !greatest.is_at_most(i32::MAX) {
            difference = self.with_constant(Binary::MaxSigned, difference, -1);
            difference = self.with_constant(Binary::MinSigned, difference, 1);
        }
        let (difference, zero) =
            (self.cast(Cast::FromIndex, difference, Ty::I32), self.integer(Ty::I32, 0));
        self.compare(Condition::Eq, difference, zero)
    }

    /// Adds terms to `start`, outermost first, so that partial sums rise out of loops.
    pub(super) fn sum(&mut self, start: Option<Val>, terms: &[(Val, Dim)]) -> Option<Val> {
        let mut terms = SmallVec::<[_; 4]>::from(terms);
        terms.sort_by_key(|&(value, _)| self.depth(value));
        terms.into_iter().fold(start, |sum, (value, factor)| {
            let term = if factor == 1 { value } else { self.with_size(Binary::Mul, value, factor) };
            Some(sum.map_or(term, |sum| self.binary(Binary::Add, sum, term)))
        })
    }

    /// The terms of an index with the open part of its constant as one more, and the rest of that.
    pub(super) fn summands(&mut self, index: &Index) -> (SmallVec<[(Val, Dim); 4]>, i64) {
        let (number, open) = index.constant.split_constant();
        let open = (open != 0).then(|| (self.size(open), Dim::ONE));
        (index.terms.iter().copied().chain(open).collect(), number)
    }

    /// The value of an index in its first lane.
    pub fn evaluate(&mut self, index: &Index) -> Val {
        let (terms, constant) = self.summands(index);
        match self.sum(None, &terms) {
            None => self.integer(Ty::Index, constant),
            Some(sum) if constant == 0 => sum,
            Some(sum) => self.with_constant(Binary::Add, sum, constant),
        }
    }

    /// An index as integer lanes.
    pub fn index_lanes(&mut self, index: &Index, ty: Ty) -> Val {
        let (terms, constant) = self.summands(index);
        let step = index.lane.integer();
        let mut offsets =
            self.lane_constants(ty, |lane| constant + step.unwrap_or(0) * lane as i64);
        if step.is_none() {
            let (step, numbers) =
                (self.size(index.lane), self.lane_constants(ty, |lane| lane as i64));
            let step = self.cast(Cast::FromIndex, step, ty);
            offsets = self.mul_add(numbers, step, offsets);
        }
        let Some(sum) = self.sum(None, &terms) else { return offsets };
        let uniform = self.cast(Cast::FromIndex, sum, ty);
        if self.as_constant(offsets) == Some(0) {
            uniform
        } else {
            self.binary(Binary::Add, uniform, offsets)
        }
    }
}
