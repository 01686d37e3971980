//! Threads cannot share the updates of a scatter, since any two may meet. So many updates to a small result
//! go to a few partial ones. Their number depends on the shapes alone, and so does the result.

use hlo::ops::{Binary, IndexAxes, Scatter, other_axes};
use hlo::{Axes, Dim, Literal, Tensor};
use machine::tuning::tasks::*;

pub fn in_parts<'b>(op: &Scatter, operands: &[Tensor<'b>], may_round: bool) -> Option<Tensor<'b>> {
    let (&[whole, indices, updates], combine, axes) = (operands, op.body.as_monoid()?, &op.axes)
    else {
        return None;
    };
    let (builder, element, work) = (whole.builder, whole.element(), updates.count().fixed()?);
    // Types of a few bits may have no negative zero and no infinity.
    (!element.is_float() || element.bits() >= 16).then_some(())?;
    let rounds = element.is_float() && matches!(combine, Binary::Add | Binary::Multiply);
    (work >= LEAST_PARTED_UPDATES && axes.operand_batching.is_empty() && (may_round || !rounds))
        .then_some(())?;
    // The first of the axes along which the updates follow each other.
    let (of_indices, of_updates) = (
        other_axes(indices.rank(), &[axes.index_vector]),
        other_axes(updates.rank(), &axes.window),
    );
    let (along, first) =
        of_indices.into_iter().zip(of_updates).find(|pair| updates.size(pair.1) != 1)?;
    let len =
        updates.size(first).fixed().filter(|_| (0..first).all(|axis| updates.size(axis) == 1))?;
    let repaid = work / UPDATES_FOR_AN_ELEMENT / whole.count().fixed()?.max(1);
    let parts = (repaid > 0 && len >= MOST_PARTIAL_SCATTERS)
        .then(|| 1usize << repaid.clamp(2, MOST_PARTIAL_SCATTERS).ilog2())?;

    let covered = len / parts * parts;
    let parted = |x: Tensor<'b>, axis: usize| {
        let dims = x.sizes();
        x.slice_axis(axis, 0..covered)
            .reshape(&[&dims[..axis], &Dim::all(&[parts, len / parts]), &dims[axis + 1..]].concat())
    };
    let shifted = |axes: &[usize], from: usize| {
        Axes::from_iter(axes.iter().map(|&axis| axis + usize::from(axis >= from)))
    };
    let batched = IndexAxes {
        window: shifted(&axes.window, first),
        collapsed: shifted(&axes.collapsed, 0),
        operand_batching: [0][..].into(),
        indices_batching: [along][..].into(),
        start_map: shifted(&axes.start_map, 0),
        index_vector: shifted(&[axes.index_vector], along)[0],
    };
    // A positive zero would turn the negative ones that no update reaches.
    let neutral = if combine == Binary::Add {
        element.encode_f64(-0.0)
    } else {
        combine.identity(element)?
    };
    let blank = builder
        .constant(Literal::from_bits(element, neutral))
        .broadcast(&[&[parts.into()], &whole.sizes()[..]].concat(), &[]);
    let partial = builder.add(
        Scatter { axes: batched, body: op.body.clone() },
        &[blank, parted(indices, along), parted(updates, first)],
    );
    let total =
        (0..parts).fold(whole, |total, part| total.binary(combine, partial.index_axis(0, part)));
    Some(match covered < len {
        true => builder.add(
            op.clone(),
            &[
                total,
                indices.slice_axis(along, covered..len),
                updates.slice_axis(first, covered..len),
            ],
        ),
        false => total,
    })
}
