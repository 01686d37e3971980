//! Arithmetic on sizes that is written in floats, as `int(height * 0.5)` is in PyTorch's exports.
//! It is exact for sizes under 2^24, and so can be done on the sizes themselves.

use hlo::ops::{Binary, Unary};
use hlo::{Dim, ElementType, Op, Tensor};

use crate::limits;

/// How many ops a search looks at.
const MOST_STEPS: usize = 256;
/// A constant may have so many binary places.
const MOST_PLACES: u32 = 8;
const MOST_DENOMINATOR: i64 = 1 << 20;

#[derive(Clone, Copy)]
struct Fraction {
    above: Dim,
    /// Positive.
    below: i64,
}

impl Fraction {
    fn whole(above: Dim) -> Self {
        Self { above, below: 1 }
    }

    fn new(above: Dim, below: i64) -> Option<Self> {
        let common = above.gcd(below.abs().into()).integer()?.max(1);
        let (above, below) = (above / common * below.signum(), below.abs() / common);
        (1..=MOST_DENOMINATOR).contains(&below).then_some(Self { above, below })
    }

    fn of_constant(value: f64) -> Option<Self> {
        let scaled = value * f64::from(1 << MOST_PLACES);
        let is_short = scaled.fract() == 0.0 && value.abs() < MOST_DENOMINATOR as f64;
        is_short.then(|| Self::new((scaled as i64).into(), 1 << MOST_PLACES))?
    }

    /// Any other is rounded, so that only its nearest integers can be told.
    fn is_exact(self) -> bool {
        self.below.count_ones() == 1
    }

    fn truncated(self) -> Dim {
        self.above.positive_part() / self.below - (-self.above).positive_part() / self.below
    }
}

/// Converts to integers, by way of the sizes if `x` follows from open ones.
pub fn to_integers(x: Tensor, element: ElementType) -> Tensor {
    let is_few = x.count().fixed().is_some_and(|count| (1..=limits::RANK).contains(&count));
    let applies = is_few && x.rank() <= 1 && matches!(element, ElementType::I32 | ElementType::I64);
    let size = |position| fraction(x, position, &mut { MOST_STEPS }).map(Fraction::truncated);
    match applies.then(|| (0..x.len()).map(size).collect::<Option<Vec<_>>>()).flatten() {
        Some(sizes) => x.builder.sizes(element, &sizes).reshape(&x.sizes()),
        None => x.convert(element),
    }
}

/// An element of a scalar or a vector.
fn fraction(x: Tensor, mut position: usize, budget: &mut usize) -> Option<Fraction> {
    *budget = budget.checked_sub(1)?;
    x.count().fixed().filter(|_| x.rank() <= 1)?;
    if x.element().is_integer() {
        return Some(Fraction::whole(*x.builder.evaluate_sizes(x)?.get(position)?));
    }
    if !matches!(x.element(), ElementType::F32 | ElementType::F64) {
        return None;
    }
    let operands = x.operands();
    let mut of = |operand: usize, position| fraction(operands[operand], position, budget);
    match x.op()? {
        Op::Constant(constant) => Fraction::of_constant(constant.0.f64(position)),
        Op::Convert(_) | Op::Reshape(_) => of(0, position),
        Op::Broadcast(_) => of(0, if operands[0].count() == 1 { 0 } else { position }),
        Op::Slice(op) => of(0, op.starts.first()?.fixed()? + position * op.strides[0]),
        Op::Concatenate(_) => {
            let part = operands.iter().position(|part| {
                position.checked_sub(part.len()).map(|rest| position = rest).is_none()
            })?;
            of(part, position)
        }
        Op::Unary(op @ (Unary::Floor | Unary::Ceil)) => {
            let Fraction { above, below } = of(0, position)?;
            Some(Fraction::whole(if op == Unary::Floor {
                above / below
            } else {
                above.div_ceil(below)
            }))
        }
        Op::Binary(op) => {
            let a = of(0, position).filter(|a| a.is_exact())?;
            let b = of(1, position).filter(|b| b.is_exact())?;
            let (left, right, below) = (a.above * b.below, b.above * a.below, a.below * b.below);
            match op {
                Binary::Add => Fraction::new(left + right, below),
                Binary::Subtract => Fraction::new(left - right, below),
                Binary::Maximum => Fraction::new(left.max(right), below),
                Binary::Minimum => Fraction::new(left.min(right), below),
                Binary::Multiply => Fraction::new(a.above * b.above, below),
                Binary::Divide => Fraction::new(left, right.integer()?),
                _ => None,
            }
        }
        _ => None,
    }
}
