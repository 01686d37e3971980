//! A product whose sum is far too long for the cache is a loop over pieces of that sum. Each piece is
//! packed on its own, so no operand is ever copied whole.

use hlo::ops::{Dot, Transpose};
use hlo::{Dim, Result, Shape, Tensor};
use machine::Machine;
use machine::tuning::packing::{LEAST_PIECE_SIDE, SUM_PIECE};
use machine::tuning::sums::MOST_SERIAL_TERMS;

use super::product::Product;

/// The result of a dot of two operands that are not fixed, if it is of that kind.
pub fn in_pieces<'b>(
    dot: &Dot,
    operands: [Tensor<'b>; 2],
    result: &Shape,
    machine: Machine,
) -> Result<Option<Tensor<'b>>> {
    let (&[left], &[right]) = (&dot.lhs_contracting[..], &dot.rhs_contracting[..]) else {
        return Ok(None);
    };
    let (axes, depth) = ([left, right], operands[0].size(left).fixed().unwrap_or(0));
    let batch: Dim = result.dims[..dot.lhs_batch.len()].iter().product();
    let is_reread = |x: &Tensor| x.count().hint() / batch.hint().max(1) >= LEAST_PIECE_SIDE * depth;
    if depth * 2 * machine.vector_bytes() <= machine.caches.panel_bytes().max(SUM_PIECE << 8)
        || dot.element.bits() < 32
        || !operands.iter().all(is_reread)
    {
        return Ok(None);
    }
    let ideal = SUM_PIECE.max(depth.div_ceil(MOST_SERIAL_TERMS)).next_multiple_of(4);
    let even = (ideal..2 * ideal).step_by(4).find(|&piece| depth.is_multiple_of(piece));
    let piece = even.unwrap_or(ideal);
    fn multiply<'r>(dot: &Dot, [lhs, rhs]: [Tensor<'r>; 2], machine: Machine) -> Tensor<'r> {
        Product::from_dot(dot, lhs, rhs).build([false; 2], machine)
    }
    let (builder, covered) = (operands[0].builder, depth / piece * piece);
    let rest = |side: usize| operands[side].slice_axis(axes[side], covered..depth);
    let first = if covered == depth {
        builder.zeros(result)
    } else {
        multiply(dot, [0, 1].map(rest), machine)
    };
    // What enters a loop is stored, so transposes go inside it.
    let moves = operands.map(|x| x.as_op::<Transpose, 1>());
    let sources =
        [0, 1].map(|side| moves[side].as_ref().map_or(operands[side], |found| found.1[0]));
    let sums = builder.repeat(depth / piece, &[first], &sources, |step, sums, whole| {
        let cut = |side: usize| {
            let order = moves[side].as_ref().map_or_else(
                || (0..whole[side].rank()).collect(),
                |found| found.0.permutation.clone(),
            );
            let (mut starts, mut sizes) =
                (vec![step.full_like(0); order.len()], whole[side].sizes());
            (starts[order[axes[side]]], sizes[order[axes[side]]]) = (step * piece, piece.into());
            whole[side].dynamic_slice(&starts, &sizes).transpose(&order)
        };
        Ok(vec![sums[0] + multiply(dot, [0, 1].map(cut), machine)])
    })?;
    Ok(Some(sums[0]))
}
