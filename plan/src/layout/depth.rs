//! Adds zero terms to an integer sum so that they go in pairs, or in fours if it is long.

use hlo::ElementType::{I16, I32};
use hlo::ops::{Padding, pick};
use hlo::{Dim, Op, Shape, Tensor};
use machine::tuning::packing::{
    LEAST_PADDED_MULTIPLICATIONS, MOST_PAIRED_DEPTH, READS_THAT_REPAY_PADDING,
};

/// The operands of a dot or convolution, padded where that pays.
pub fn evened<'b>(op: &Op, operands: [Tensor<'b>; 2], result: &Shape) -> [Tensor<'b>; 2] {
    let (rank, right) = (result.rank(), operands[1]);
    let (axes, depth) = match op {
        _ if result.element != I32 || !I16.includes(operands[0].element()) => return operands,
        Op::Dot(dot) if let [axis] = dot.rhs_contracting[..] => {
            let is_reread =
                |x: &Tensor| (x.count() / right.size(axis)).hint() >= READS_THAT_REPAY_PADDING;
            if !operands.iter().all(is_reread) {
                return operands;
            }
            ([dot.lhs_contracting[0], axis], right.size(axis))
        }
        Op::Convolution(op) if op.feature_groups == 1 => {
            let depth = pick(&right.sizes(), &op.kernel[..rank - 1]).iter().product::<Dim>();
            ([op.input[rank - 1], op.kernel[rank - 2]], depth)
        }
        _ => return operands,
    };
    let Some(len) = right.size(axes[1]).fixed() else { return operands };
    if len == 1 || (result.len() * depth).hint() < LEAST_PADDED_MULTIPLICATIONS {
        return operands;
    }
    let missing = len.next_multiple_of(if len > MOST_PAIRED_DEPTH { 4 } else { 2 }) - len;
    [0, 1].map(|side| {
        let mut padding = vec![Padding::default(); operands[side].rank()];
        padding[axes[side]].high = missing.into();
        operands[side].pad(0, &padding)
    })
}
