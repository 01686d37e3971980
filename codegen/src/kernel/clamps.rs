//! The bounds of a value that is narrow or has just been clamped, so that what follows need not clamp or wrap it.

use super::{Binary, Inst, KernelBuilder, Span, Ty, Unary, Val};

const MOST_STEPS: usize = 4;
/// The selects in an unrolled choice by position.
const MOST_CHOICES: usize = 12;

impl KernelBuilder {
    /// Bounds on the lanes that are not NaN.
    pub fn float_bounds(&self, value: Val) -> (f64, f64) {
        self.bounds_of(value, MOST_STEPS)
    }

    /// Bounds on an integer, taken as signed.
    pub fn integer_bounds(&self, value: Val) -> (i64, i64) {
        let (low, high) = self.bounds_of(value, MOST_STEPS);
        (low as i64, high as i64)
    }

    /// Whether one I32 is less than a constant, if that is the same for all its values.
    pub(super) fn is_always_less(&self, x: Val, y: Val) -> Option<bool> {
        let limit = f64::from(self.as_constant(y).filter(|_| self.ty(y) == Ty::I32)? as i32);
        let (low, high) = self.bounds_of(x, MOST_CHOICES);
        (high < limit || low >= limit).then_some(high < limit)
    }

    fn bounds_of(&self, value: Val, steps: usize) -> (f64, f64) {
        const ANY: (f64, f64) = (f64::NEG_INFINITY, f64::INFINITY);
        let of =
            |value: Val| steps.checked_sub(1).map_or(ANY, |steps| self.bounds_of(value, steps));
        // A pick gives its second operand if either is NaN, so a bound has to be the first.
        let is_constant = |value: Val| self.as_constant(value).is_some();
        match (self.inst(value), self.ty(value)) {
            (&Inst::Constant(bits), Ty::I32) => (f64::from(bits as i32), f64::from(bits as i32)),
            (&Inst::Constant(bits), Ty::F32) if !f32::from_bits(bits as u32).is_nan() => {
                (f32::from_bits(bits as u32).into(), f32::from_bits(bits as u32).into())
            }
            (
                &Inst::Unary(Unary::RoundToEven | Unary::Floor | Unary::Ceil | Unary::Truncate, x),
                _,
            ) => {
                let (low, high) = of(x);
                (low.floor(), high.ceil())
            }
            (&Inst::Unary(Unary::Abs, _), _) => (0.0, f64::INFINITY),
            (&Inst::Unary(Unary::Negate, x), _) => (-of(x).1, -of(x).0),
            (&Inst::Binary(Binary::Mul, x, y), Ty::F32 | Ty::F64) if x == y => (0.0, f64::INFINITY),
            (&Inst::Select(_, x, y), Ty::I32) if is_constant(y) => {
                let ((a, b), (c, d)) = (of(x), of(y));
                (a.min(c), b.max(d))
            }
            (&Inst::Load(_, storage, Span::Uniform | Span::First(_)), Ty::I32)
                if storage.bytes < 4 && !storage.signed =>
            {
                (0.0, f64::from((1 << (8 * storage.bytes)) - 1))
            }
            (&Inst::Binary(Binary::ShuffleBytes, _, order), _)
                if let Inst::LaneConstants(order) = self.inst(order) =>
            {
                let zeros = order
                    .iter()
                    .map(|&picks| (picks as u32 ^ 0x8080_8080).leading_zeros() / 8)
                    .min();
                match zeros {
                    Some(zeros @ 1..4) => (0.0, f64::from(u32::MAX >> (8 * zeros))),
                    _ => ANY,
                }
            }
            (
                &Inst::Binary(
                    op @ (Binary::Add | Binary::Mul | Binary::ShiftRightUnsigned | Binary::And),
                    x,
                    y,
                ),
                Ty::I32,
            ) if steps > 0 => {
                let [(a, b), (c, d)] = [x, y].map(|x| self.bounds_of(x, steps.min(MOST_STEPS) - 1));
                let greatest = match op {
                    Binary::And if c >= 0.0 => d,
                    _ if a < 0.0 || c < 0.0 => return ANY,
                    Binary::Add => b + d,
                    Binary::Mul if b * d >= 0.0 => b * d,
                    Binary::ShiftRightUnsigned if d < 32.0 => (b / c.exp2()).floor(),
                    _ => return ANY,
                };
                if greatest <= f64::from(i32::MAX) { (0.0, greatest) } else { ANY }
            }
            (&Inst::Constant(0), Ty::F64) => (0.0, 0.0),
            (&Inst::Binary(Binary::Add, x, y), Ty::F32) if self.as_constant(y) == Some(0) => of(x),
            (
                &Inst::Binary(
                    op @ (Binary::PickGreater
                    | Binary::MaxSigned
                    | Binary::PickLess
                    | Binary::MinSigned),
                    x,
                    y,
                ),
                ty,
            ) if ty == Ty::I32 || is_constant(x) && of(x) != ANY => {
                let ((a, b), (c, d)) = (of(x), of(y));
                match op {
                    Binary::PickGreater | Binary::MaxSigned => (a.max(c), b.max(d)),
                    _ => (a.min(c), b.min(d)),
                }
            }
            _ => ANY,
        }
    }
}
