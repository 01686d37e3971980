//! Ops that move elements to fixed places, and the sum of a value's cotangents.

use super::{Cotangents, Step};
use crate::ops::{Broadcast, Concatenate, Pad, Padding, Slice, inverse_permutation, other_axes};
use crate::{Axes, Dim, Dims, ElementType, Sizes, Tensor};

pub fn broadcast<'b>(op: &Broadcast, x: Tensor<'b>, g: Tensor<'b>) -> Tensor<'b> {
    let kept =
        Axes::from_iter((0..x.rank()).filter(|&axis| x.size(axis) != 1).map(|axis| op.axes[axis]));
    let mut order = Axes::from_iter(0..kept.len());
    order.sort_by_key(|&axis| kept[axis]);
    let summed = other_axes(g.rank(), &kept);
    let sum = if summed.is_empty() { g } else { g.sum(&summed) };
    sum.transpose(&inverse_permutation(&order)).reshape(&x.sizes())
}

/// The cotangent of `x`, which was broadcast as in NumPy.
pub fn summed_to<'b>(g: Tensor<'b>, x: Tensor<'b>) -> Tensor<'b> {
    let axes = (g.rank().saturating_sub(x.rank())..g.rank()).collect();
    if g.sizes() == x.sizes() { g } else { broadcast(&Broadcast { dims: g.sizes(), axes }, x, g) }
}

pub fn slice<'b>(op: &Slice, x: Tensor<'b>, g: Tensor<'b>) -> Tensor<'b> {
    let around = |axis: usize| {
        let padding =
            Padding { low: op.starts[axis], high: Dim::ZERO, interior: op.strides[axis] - 1 };
        Padding { high: x.size(axis) - padding.padded_size(g.size(axis)), ..padding }
    };
    g.pad(0, &Vec::from_iter((0..x.rank()).map(around)))
}

pub fn pad<'b>(op: &Pad, step: &Step<'_, 'b>) -> Cotangents<'b> {
    let (x, g) = (step.x[0], step.first());
    step.each(|number| match number {
        0 => {
            let cropped = g.pad(
                0,
                &Vec::from_iter(op.padding.iter().map(|own| Padding::edges(-own.low, -own.high))),
            );
            let strides = Dims::from_iter(op.padding.iter().map(|own| own.interior + 1));
            cropped.slice(&Sizes::from_elem(Dim::ZERO, x.rank()), &cropped.sizes(), &strides)
        }
        _ => {
            let is_padding =
                step.builder.zeros(x.ty().with_element(ElementType::Bool)).pad(true, &op.padding);
            is_padding.select(g, 0).sum(&other_axes(g.rank(), &[]))
        }
    })
}

pub fn concatenate<'b>(op: &Concatenate, parts: &[Tensor<'b>], g: Tensor<'b>) -> Cotangents<'b> {
    let mut end = Dim::ZERO;
    let cut = |part: &Tensor| {
        end += part.size(op.axis);
        Some(g.slice_axis(op.axis, end - part.size(op.axis)..end))
    };
    parts.iter().map(cut).collect()
}

/// A tensor that is zero but for a run of one axis.
#[derive(Clone, Copy)]
struct Piece<'b> {
    axis: usize,
    start: usize,
    end: usize,
    inside: Tensor<'b>,
}

fn as_piece(term: Tensor) -> Option<Piece> {
    let (Pad { padding }, [inside, value]) = term.as_op::<Pad, 2>()?;
    let mut padded = padding.iter().enumerate().filter(|own| !own.1.is_none());
    let (Some((axis, &Padding { low, high, interior: 0 })), None) = (padded.next(), padded.next())
    else {
        return None;
    };
    let start = low.fixed().filter(|_| high.is_at_least(0))?;
    (value.splat()?.bits(0) == 0).then_some(Piece {
        axis,
        start,
        end: start + inside.size(axis).fixed()?,
        inside,
    })
}

/// Pieces that do not overlap are joined, so that taking a tensor apart costs no more on the way back.
pub fn total<'b>(terms: &[Tensor<'b>]) -> Option<Tensor<'b>> {
    if terms.len() < 2 {
        return terms.first().copied();
    }
    let mut pieces = Vec::from_iter(terms.iter().map(|&term| (as_piece(term), term)));
    pieces.sort_by_key(|(piece, _)| piece.map(|piece| (piece.axis, piece.start)));
    let (mut sums, mut runs) = (Vec::new(), Vec::<Vec<Piece>>::new());
    for (piece, term) in pieces {
        let Some(piece) = piece else {
            sums.push(term);
            continue;
        };
        let has_room = |run: &&mut Vec<Piece>| {
            run.last().is_some_and(|last| last.axis == piece.axis && last.end <= piece.start)
        };
        match runs.iter_mut().find(has_room) {
            Some(run) => run.push(piece),
            None => runs.push(vec![piece]),
        }
    }
    sums.extend(runs.iter().map(|run| joined(run, terms[0].size(run[0].axis))));
    sums.into_iter().reduce(|sum, term| sum + term)
}

fn joined<'b>(run: &[Piece<'b>], size: Dim) -> Tensor<'b> {
    let padded = |x: Tensor<'b>, low: usize, high: Dim| {
        let mut padding = vec![Padding::default(); x.rank()];
        padding[run[0].axis] = Padding::edges(low, high);
        x.pad(0, &padding)
    };
    let later =
        run.windows(2).map(|pair| padded(pair[1].inside, pair[1].start - pair[0].end, Dim::ZERO));
    let parts = Vec::from_iter([run[0].inside].into_iter().chain(later));
    padded(
        parts[0].builder.concatenate(&parts, run[0].axis),
        run[0].start,
        size - run[run.len() - 1].end,
    )
}
