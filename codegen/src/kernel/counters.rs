//! Integers that follow a loop's counter. Knowing their range decides tests on them and spares
//! their clamps, which are most of the work in a loop that indexes an array.

use hlo::Dim;
use indices::Terms;

use super::{Binary, Cast, Condition, Index, KernelBuilder, Ty, Val};

impl KernelBuilder {
    /// From here on, `value` is a uniform integer in `least..=greatest`.
    pub fn count_with(&mut self, value: Val, least: i64, greatest: i64) {
        if least >= 0 && i32::try_from(greatest).is_ok() {
            let index = self.cast(Cast::ToIndex, value, Ty::Index);
            let index = self.bounded(index, least.into(), greatest.into());
            self.counted.insert(value, index);
        }
    }

    fn as_counted(&self, value: Val) -> Option<Index> {
        match (self.as_constant(value), self.ty(value)) {
            (Some(bits), Ty::I32) => Some(i64::from(bits as i32).into()),
            (Some(bits), Ty::I64) => Some(i64::from(i32::try_from(bits as i64).ok()?).into()),
            _ => self.counted.get(&value).cloned(),
        }
    }

    fn counted_pair(&self, x: Val, y: Val) -> Option<(Index, Index)> {
        (self.counted.contains_key(&x) || self.counted.contains_key(&y)).then_some(())?;
        self.as_counted(x).zip(self.as_counted(y))
    }

    pub(super) fn note_binary(&mut self, value: Val, op: Binary, x: Val, y: Val) {
        let Some((x, y)) = self.counted_pair(x, y) else { return };
        let index = match (op, y.as_constant()) {
            (Binary::Add, _) => x + &y,
            (Binary::Sub, _) => x - &y,
            (Binary::Mul, Some(factor)) => &x * factor,
            _ => return,
        };
        let (least, greatest) = self.range(&index);
        if least.is_at_least(i32::MIN) && greatest.is_at_most(i32::MAX) {
            self.counted.insert(value, index);
        }
    }

    pub(super) fn note_cast(&mut self, value: Val, cast: Cast, x: Val) {
        if let (Cast::SignExtend | Cast::Narrow | Cast::ToIndex, Some(index)) =
            (cast, self.counted.get(&x))
        {
            self.counted.insert(value, index.clone());
        }
    }

    /// The outcome of a comparison, if the ranges decide it.
    pub(super) fn decide(&self, condition: Condition, x: Val, y: Val) -> Option<bool> {
        let (x, y) = self.counted_pair(x, y)?;
        let are_natural = self.range(&x).0.is_at_least(0) && self.range(&y).0.is_at_least(0);
        let (least, greatest) = self.range(&(x - &y));
        let limit = match condition {
            Condition::Lt => 0,
            Condition::Le => 1,
            Condition::LtUnsigned if are_natural => 0,
            Condition::LeUnsigned if are_natural => 1,
            _ => return None,
        };
        (greatest.is_below(limit) || least.is_at_least(limit)).then_some(greatest.is_below(limit))
    }

    /// An index value as a linear form, if it cannot leave `least..=greatest`.
    pub(super) fn counted_within(&self, value: Val, least: Dim, greatest: Dim) -> Option<Index> {
        let index = self.counted.get(&value)?;
        let (low, high) = self.range(index);
        (low.is_at_least(least) && high.is_at_most(greatest)).then(|| index.clone())
    }
}
