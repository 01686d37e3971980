//! Sliding windows as views, and the reductions over them.

use hlo::ops::{Reduce, ReduceWindow, Window, WindowAxis};
use hlo::{Axes, Result, Tensor};

use super::views::Stored;
use crate::ops::Scan;

/// A view of every placement: their axes, and then the axes within the window. Padding is stored,
/// so that the loops over a window have no tests in them.
pub fn windows<'b>(
    input: Tensor<'b>,
    padding_value: Tensor<'b>,
    axes: &[WindowAxis],
) -> Tensor<'b> {
    placements(padded(input, padding_value, axes), axes)
}

pub fn padded<'b>(input: Tensor<'b>, value: Tensor<'b>, axes: &[WindowAxis]) -> Tensor<'b> {
    let padding: Vec<_> = axes.iter().map(|axis| axis.padding).collect();
    let is_padded = !padding.iter().all(|padding| padding.is_none());
    if is_padded { input.pad(value, &padding).stored() } else { input }
}

/// As [`windows`], for an input that is [`padded`] already.
pub fn placements<'b>(padded: Tensor<'b>, axes: &[WindowAxis]) -> Tensor<'b> {
    let each = |pick: fn(&WindowAxis) -> usize| axes.iter().map(pick).collect();
    let op = Window {
        sizes: axes.iter().map(|axis| axis.size).collect(),
        strides: each(|a| a.stride),
        dilations: each(|a| a.dilation),
    };
    padded.builder.add(op, &[padded])
}

pub fn lower<'b>(op: &ReduceWindow, operands: &[Tensor<'b>]) -> Result<Vec<Tensor<'b>>> {
    let (builder, rank) = (operands[0].builder, op.window.len());
    if let Some((axis, reverse)) = op.as_scan(operands)? {
        let scan = Scan { axis, reverse, body: op.body.clone() };
        return Ok(builder.try_add(scan, operands)?.into_vec());
    }
    // The window's axes come first, so that the placements fill the vectors.
    let order: Axes = (rank..2 * rank).chain(0..rank).collect();
    let (inputs, initial) = operands.split_at(operands.len() / 2);
    let views = inputs
        .iter()
        .zip(initial)
        .map(|(&input, &value)| windows(input, value, &op.window).transpose(&order));
    let operands: Vec<_> = views.chain(initial.iter().copied()).collect();
    Ok(builder
        .try_add(Reduce { axes: (0..rank).collect(), body: op.body.clone() }, &operands)?
        .into_vec())
}
