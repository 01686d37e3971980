//! Long reductions go in stages. That gives threads work, and since the stages depend on the shape
//! alone, so does the result.

use hlo::ops::{Binary, Reduce};
use hlo::{Dim, Result, Sizes, Tensor};
use machine::tuning::reductions::{ROW_PIECE, SHORT_ROW_BYTES, SHORT_ROWS_IN_A_PIECE, STREAMS};

use super::views::Stored;

pub fn split<'b>(op: &Reduce, operands: &[Tensor<'b>]) -> Result<Vec<Tensor<'b>>> {
    let whole = operands[0].builder.try_add(op.clone(), operands)?;
    let (input, dims) = (operands[0], operands[0].sizes());
    let (Some(monoid), Some(&first), Some(&last)) =
        (op.body.as_monoid(), op.axes.first(), op.axes.last())
    else {
        return Ok(whole.into_vec());
    };
    let size = |dims: &[Dim]| dims.iter().product::<Dim>();
    let run = (first..=last)
        .rev()
        .take_while(|&axis| op.axes.contains(&axis) || dims[axis] == 1)
        .last()
        .unwrap_or(last);
    let shape = [size(&dims[..run]), size(&dims[run..=last]), size(&dims[last + 1..])];
    let Some(partial) = first_stage(input.reshape(&shape), monoid) else {
        return Ok(whole.into_vec());
    };

    let rest: Sizes = dims[..run].iter().copied().chain([partial.size(1), shape[2]]).collect();
    let axes = op.axes.iter().copied().filter(|&axis| axis < run).chain([run]).collect();
    let result =
        split(&Reduce { axes, body: op.body.clone() }, &[partial.reshape(&rest), operands[1]])?;
    Ok(vec![result[0].reshape(&whole[0].sizes())])
}

/// As [`Tensor::reduce`], in the stages of [`split`].
pub fn staged<'b>(input: Tensor<'b>, monoid: Binary, axes: &[usize]) -> Tensor<'b> {
    let whole = input.reduce(monoid, axes);
    let Some((op, operands)) = whole.as_op::<Reduce, 2>() else { return whole };
    split(&op, &operands).map_or_else(|error| input.builder.fail(error), |results| results[0])
}

/// Reduces pieces of the middle one of three axes, if it is long.
fn first_stage(input: Tensor, monoid: Binary) -> Option<Tensor> {
    let [outer, length, inner] = [0, 1, 2].map(|axis| input.size(axis));
    let (ideal, least_length) = match inner {
        Dim::ONE if outer.is_below(8) => (ROW_PIECE, 8 * ROW_PIECE),
        Dim::ONE => (ROW_PIECE, 32 * ROW_PIECE),
        _ if inner.hint() * input.element().bytes() <= SHORT_ROW_BYTES => {
            (SHORT_ROWS_IN_A_PIECE, 8 * SHORT_ROWS_IN_A_PIECE)
        }
        _ => (STREAMS, 16 * STREAMS),
    };
    // Without stages, a few long rows would be left to one thread. A first stage leaves few enough.
    let is_alone = inner == 1 && outer.is_below(8) && length.divisors().is_empty();
    let likely = if is_alone { length.greatest() as usize } else { length.hint() };
    if likely < least_length {
        return None;
    }
    let divisors = (ideal / 2..2 * ideal).filter(|&piece| length.is_multiple_of(piece));
    let piece = divisors.min_by_key(|piece| piece.abs_diff(ideal)).unwrap_or(ideal);
    let (count, covered) = (length / piece, length / piece * piece);
    let pieces = input
        .slice_axis(1, Dim::ZERO..covered)
        .reshape(&[outer, count, piece.into(), inner])
        .reduce(monoid, &[2]);
    if covered == length {
        return Some(pieces.stored());
    }
    let rest = input.slice_axis(1, covered..length).reduce(monoid, &[1]).insert_axis(1);
    Some(input.builder.concatenate(&[pieces, rest], 1).stored())
}
