//! The bounds of a value that has just been clamped, so that what follows need not clamp it again.

use super::{Binary, Inst, KernelBuilder, Ty, Unary, Val};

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
