//! Products of bf16 for the instructions that take them in pairs. Those flush subnormal operands
//! and sums to zero, so each product carries a test of whether it could meet any.

use hlo::ElementType::{I32, U16};
use hlo::ops::Binary;
use hlo::{Axes, Op, Tensor};

use super::reduction;

const MANTISSA_BITS: i32 = 7;
const BIAS: i32 = 127;
/// With exponent fields that add up to this, a product is a whole multiple of the least normal f32.
/// So then is any sum of products, however it is rounded.
const LEAST_EXPONENT_SUM: i32 = 2 * (BIAS + MANTISSA_BITS) + 1 - BIAS;

/// A scalar that is true only if no element, product or partial sum is subnormal.
pub fn stays_normal(operands: [Tensor; 2]) -> Tensor {
    let [lhs, rhs] = operands.map(least_exponent);
    lhs.min(rhs).gt(0) & (lhs + rhs).ge(LEAST_EXPONENT_SUM)
}

/// A lower bound on the exponent fields of the elements that are not zero.
fn least_exponent(mut tensor: Tensor) -> Tensor {
    while let Some(Op::Reshape(_) | Op::Transpose(_) | Op::Window(_) | Op::Broadcast(_)) =
        tensor.op()
    {
        tensor = tensor.operands()[0];
    }
    // Both zeros wrap round to the greatest magnitude.
    let magnitudes = (tensor.bitcast(U16).convert(I32) - 1) & 0x7fff;
    reduction::staged(magnitudes, Binary::Minimum, &Axes::from_iter(0..tensor.rank()))
        >> MANTISSA_BITS
}
