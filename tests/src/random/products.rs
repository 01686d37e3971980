//! Steps of linear algebra. Their operands are small integers, so that sums are exact.

use hlo::ops::{
    Cholesky, Convolution, Dot, Fft, FftKind, Transposition, TriangularSolve, inverse_permutation,
    pick,
};
use hlo::{Axes, Dims, ElementType, Tensor, Type};

use super::compare::Tolerance;
use super::generator::{Generator, Step, has_zero};
use super::reductions::window_axis;

pub const STEPS: &[(usize, Step)] = &[
    (8, dot),
    (5, convolution),
    (1, |g| if g.source.percent(50) { fft(g) } else { triangular(g) }),
];

/// The element type of a contraction's result.
fn accumulator(g: &Generator, operands: ElementType) -> ElementType {
    let widens = |to: ElementType| {
        to.includes(operands) && to.kind() == operands.kind()
            || to == ElementType::I32 && operands.is_integer()
    };
    match g.source.below(10) {
        0..6 => operands,
        6 if operands.is_float() => g.source.element_where(|to| to.is_float() && has_zero(to)),
        _ => g.source.element_where(widens),
    }
}

/// A sum of zeros has either sign, depending on how it starts, so the sign is dropped.
fn offer_sum<'b>(g: &Generator<'b>, sum: Tensor<'b>) -> Option<()> {
    g.offer(if sum.element().real().is_float() { sum + 0.0 } else { sum })
}

fn dot(g: &Generator) -> Option<()> {
    let lhs = g.tamed(g.any_where(has_zero));
    let order: Axes = if g.source.percent(50) {
        (0..lhs.rank()).collect()
    } else {
        g.source.permutation(lhs.rank())
    };
    let contracting = g.source.pick(&[0, 1, 1, 1, 1, 1, 2]).min(lhs.rank());
    let batch = g.source.pick(&[0, 0, 1, 2]).min(lhs.rank() - contracting);
    let (lhs_batch, lhs_contracting) =
        (Axes::from(&order[..batch]), Axes::from(&order[lhs.rank() - contracting..]));

    let mut dims = pick(&lhs.dims(), &[&lhs_batch[..], &lhs_contracting].concat());
    let depth: usize = dims[batch..].iter().product();
    let room = (g.limit / dims.iter().product::<usize>().max(lhs.len() / depth.max(1)).max(1))
        .min((1 << 22) / lhs.len().max(1));
    dims.extend(g.dims_within(g.source.pick(&[0, 1, 1, 1, 1, 2]), room));
    let order: Axes = if g.source.percent(50) {
        (0..dims.len()).collect()
    } else {
        g.source.permutation(dims.len())
    };
    let rhs = g.tamed(g.of_type(&lhs.fixed_ty().with_dims(&pick(&dims, &order))));
    let places = inverse_permutation(&order);
    let (rhs_batch, rhs_contracting) =
        (places[..batch].into(), places[batch..batch + contracting].into());
    let dot = Dot {
        lhs_batch,
        rhs_batch,
        lhs_contracting,
        rhs_contracting,
        element: accumulator(g, lhs.element()),
    };
    offer_sum(g, g.builder.add(dot, &[lhs, rhs]))
}

fn convolution(g: &Generator) -> Option<()> {
    let old = g
        .existing(|x| (2..=5).contains(&x.rank()) && has_zero(x.element()))
        .filter(|_| g.source.percent(50));
    let lhs = g.tamed(old.unwrap_or_else(|| {
        let dims = g.dims_within(g.source.pick(&[2, 3, 4, 4, 4, 5]), g.limit);
        g.of_type(&Type::new(g.source.element_where(has_zero), &dims))
    }));
    let rank = lhs.rank();
    // Features last, features first, or anything.
    let style = g.source.below(3);
    let layout = |features_first: Axes| match style {
        0 => (0..rank).collect(),
        1 => features_first,
        _ => g.source.permutation(rank),
    };
    let activation = || layout([0].into_iter().chain(2..rank).chain([1]).collect());
    let (input, kernel, output) =
        (activation(), layout((2..rank).chain([1, 0]).collect()), activation());

    let sizes = pick(&lhs.dims(), &input);
    let window: Vec<_> = sizes[1..rank - 1].iter().map(|&size| window_axis(g, size)).collect();
    let divisor = |size: usize| {
        g.source.pick(
            &(1..=size.max(1)).filter(|groups| size.is_multiple_of(*groups)).collect::<Vec<_>>(),
        )
    };
    let (feature_groups, batch_groups) = match g.source.below(10) {
        0 => (1, divisor(sizes[0])),
        1 | 2 => (divisor(sizes[rank - 1]), 1),
        3 => (sizes[rank - 1].max(1), 1),
        _ => (1, 1),
    };
    let (groups, taps) = (
        feature_groups * batch_groups,
        window.iter().map(|axis| axis.size.number()).product::<usize>(),
    );
    let room = (g.limit * sizes[rank - 1] / (lhs.len().max(1) * feature_groups))
        .min((1 << 22) / (lhs.len() * taps).max(1));
    let outputs = groups * g.size(room.min(70));
    let roles: Dims = window
        .iter()
        .map(|axis| axis.size.number())
        .chain([sizes[rank - 1] / feature_groups, outputs])
        .collect();
    g.fits(&roles)?;
    let rhs =
        g.tamed(g.of_type(&lhs.fixed_ty().with_dims(&pick(&roles, &inverse_permutation(&kernel)))));
    let op = Convolution {
        window,
        input,
        kernel,
        output,
        feature_groups,
        batch_groups,
        element: accumulator(g, lhs.element()),
    };
    offer_sum(g, g.builder.add(op, &[lhs, rhs]))
}

fn fft(g: &Generator) -> Option<()> {
    use FftKind::*;
    let kind = g.source.pick(&[Forward, Inverse, RealForward, RealInverse]);
    let z = Some(g.tamed(g.any_where(ElementType::is_complex)))
        .filter(|z| z.rank() > 0 && (1..2000).contains(&z.len()))?;
    let lengths = Dims::from(&z.dims()[z.rank() - g.source.size(1..=z.rank().min(3))..]);
    let transform = |kind, x| g.builder.add(Fft { kind, lengths: lengths.clone() }, &[x]);
    let result = match kind {
        Forward | Inverse => transform(kind, z),
        RealForward => transform(kind, z.real()),
        RealInverse => transform(kind, transform(RealForward, z.real())),
    };
    g.offer_within(result, Tolerance::OfLargest(32))
}

/// A factorization or a solve with a matrix whose diagonal dominates.
fn triangular(g: &Generator) -> Option<()> {
    use ElementType::*;
    let (element, n, batch) = (
        g.source.pick(&[F32, F64, C64, C128]),
        g.source.size(1..=5),
        g.dims_within(g.source.below(2), 4),
    );
    let ty = Type::new(element, &[&batch[..], &[n, n]].concat());
    let index = |axis: usize| g.builder.iota(ty.with_element(I32), batch.len() + axis);
    let a = index(0).eq(index(1)).select(4.0, g.small_input(&ty) * 0.0625);
    let flag = || g.source.percent(50);
    let result = if flag() {
        g.builder.add(Cholesky { lower: flag() }, &[a])
    } else {
        let transposition =
            g.source.pick(&[Transposition::None, Transposition::Transpose, Transposition::Adjoint]);
        let op = TriangularSolve {
            left_side: flag(),
            lower: flag(),
            unit_diagonal: flag(),
            transposition,
        };
        let sides = if op.left_side { [n, 3] } else { [3, n] };
        g.builder.add(op, &[a, g.small_input(&ty.with_dims(&[&batch[..], &sides].concat()))])
    };
    g.offer_within(result, Tolerance::OfLargest(32))
}
