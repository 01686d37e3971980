//! Steps that move elements to places known at compile time.

use hlo::ops::Padding;
use hlo::{Dims, Tensor, Type};

use super::compare::Tolerance;
use super::generator::{Generator, Step};

pub const STEPS: &[(usize, Step)] = &[
    (6, |g| moved(g, broadcast)),
    (7, |g| moved(g, reshape)),
    (6, |g| moved(g, |g, x| Some(x.transpose(&g.source.permutation(x.rank()))))),
    (6, |g| moved(g, slice)),
    (2, |g| moved(g, |g, x| Some(x.reverse(&g.source.axes(x.rank()))))),
    (4, |g| moved(g, pad)),
    (4, concatenate),
];

/// A move keeps each element's error, so it may take an approximate value.
fn moved<'b>(
    g: &Generator<'b>,
    step: impl Fn(&Generator<'b>, Tensor<'b>) -> Option<Tensor<'b>>,
) -> Option<()> {
    let latest = g
        .values
        .borrow()
        .last()
        .copied()
        .filter(|(_, tolerance)| matches!(tolerance, Tolerance::Ulps(_)));
    let (x, tolerance) = latest.unwrap_or_else(|| (g.any(), Tolerance::Exact));
    g.offer_within(step(g, x)?, tolerance)
}

fn broadcast<'b>(g: &Generator<'b>, x: Tensor<'b>) -> Option<Tensor<'b>> {
    let rank = x.rank() + g.source.size(0..=2);
    let mut axes = g.source.permutation(rank);
    axes.truncate(x.rank());
    if g.source.percent(80) {
        axes.sort_unstable();
    }
    let mut dims = g.dims_within(rank, g.limit / x.len().max(1));
    axes.iter()
        .zip(x.dims())
        .filter(|&(_, size)| size != 1)
        .for_each(|(&axis, size)| dims[axis] = size);
    Some(x.broadcast(&dims, &axes))
}

/// Merges and splits neighbouring axes, and adds axes of size 1.
fn reshape<'b>(g: &Generator<'b>, x: Tensor<'b>) -> Option<Tensor<'b>> {
    let mut dims = x.dims();
    for _ in 0..g.source.size(1..=3) {
        let axis = g.source.size(0..=dims.len());
        if axis + 1 < dims.len() && g.source.percent(60) {
            let merged = dims.remove(axis + 1);
            dims[axis] *= merged;
        } else if let Some(&size) = dims.get(axis).filter(|&&size| size > 1) {
            let factor =
                g.source.pick(&(1..=size).filter(|factor| size % factor == 0).collect::<Vec<_>>());
            dims[axis] /= factor;
            dims.insert(axis, factor);
        } else {
            dims.insert(axis, 1);
        }
    }
    Some(x.reshape(&dims))
}

fn slice<'b>(g: &Generator<'b>, x: Tensor<'b>) -> Option<Tensor<'b>> {
    let (mut starts, mut limits) = (Dims::from_elem(0, x.rank()), x.dims());
    let mut strides = Dims::from_elem(1, x.rank());
    for axis in g.source.axes(x.rank()) {
        starts[axis] = g.source.size(0..=limits[axis] / 2);
        let least = (starts[axis] + usize::from(g.source.percent(97))).min(limits[axis]);
        limits[axis] = g.source.size(least..=limits[axis]);
        strides[axis] = g.source.pick(&[1, 1, 1, 2, 3]);
    }
    Some(x.slice(&starts, &limits, &strides))
}

pub fn padding(g: &Generator) -> Padding {
    let edge = || g.source.pick(&[0, 0, 1, 1, 2, 3, -1, -2]);
    Padding {
        low: edge().into(),
        high: edge().into(),
        interior: g.source.pick(&[0, 0, 0, 0, 1, 2]),
    }
}

fn pad<'b>(g: &Generator<'b>, x: Tensor<'b>) -> Option<Tensor<'b>> {
    let axis = |size| {
        Some(padding(g))
            .filter(|padding| padding.padded_size(size).is_at_least(0) && g.source.percent(60))
            .unwrap_or_default()
    };
    let padding: Vec<_> = x.dims().into_iter().map(axis).collect();
    let value = if g.source.percent(50) {
        g.builder.integer(x.element(), 0)
    } else {
        g.of_type(&Type::scalar(x.element()))
    };
    Some(x.pad(value, &padding))
}

fn concatenate(g: &Generator) -> Option<()> {
    let x = Some(g.any()).filter(|x| x.rank() > 0)?;
    let (axis, mut parts) = (g.source.below(x.rank()), vec![x]);
    for _ in 0..g.source.pick(&[1, 1, 1, 2, 3, 9]) {
        let mut ty = x.fixed_ty();
        if g.source.percent(60) {
            ty.dims[axis] = g.size(ty.dims[axis]);
        }
        parts.insert(g.source.size(0..=parts.len()), g.of_type(&ty));
    }
    g.offer(g.builder.concatenate(&parts, axis))
}
