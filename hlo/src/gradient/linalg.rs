//! Fourier transforms, Cholesky factors and triangular systems.

use super::Cotangents;
use crate::ops::{Fft, FftKind, Transposition, TriangularSolve};
use crate::{Axes, ElementType, Shape, Tensor};

pub fn fft<'b>(op: &Fft, g: Tensor<'b>) -> Tensor<'b> {
    let transformed =
        |kind, x: Tensor<'b>| x.builder.add(Fft { kind, lengths: op.lengths.clone() }, &[x]);
    let (length, count) =
        (op.lengths[op.lengths.len() - 1], op.lengths.iter().product::<usize>() as f64);
    // A frequency of half a spectrum stands for its mirror image too, unless that is itself.
    let counted = |spectrum: Tensor<'b>, [single, paired]: [f64; 2]| {
        let frequency = g.builder.iota(Shape::new(ElementType::I64, &[length / 2 + 1]), 0);
        let is_single = frequency.eq(0) | (frequency * 2).eq(length);
        let weight = is_single.select(g.builder.scalar(g.element().real(), single), paired);
        (spectrum.real() * weight).complex(-spectrum.imag() * weight)
    };
    match op.kind {
        FftKind::Forward | FftKind::Inverse => transformed(op.kind, g),
        FftKind::RealForward => transformed(FftKind::RealInverse, counted(g, [count, count / 2.0])),
        FftKind::RealInverse => {
            counted(transformed(FftKind::RealForward, g), [1.0 / count, 2.0 / count])
        }
    }
}

pub fn transposed(a: Tensor) -> Tensor {
    let mut order = Axes::from_iter(0..a.rank());
    order[a.rank() - 2..].reverse();
    a.transpose(&order)
}

/// For each element of some matrices, its row less its column.
pub fn depths(a: Tensor) -> Tensor {
    let [rows, columns] =
        [2, 1].map(|back| a.builder.iota(a.ty().with_element(ElementType::I32), a.rank() - back));
    rows - columns
}

/// The lower triangle, with half of the diagonal.
fn halved(a: Tensor) -> Tensor {
    depths(a).gt(0).select(a, depths(a).eq(0).select(a * 0.5, 0))
}

/// The cotangent of the lower triangle that a Hermitian matrix was read from.
pub fn folded(g: Tensor) -> Tensor {
    halved(g + transposed(g).conjugate())
}

pub const LOWER: TriangularSolve = TriangularSolve {
    left_side: true,
    lower: true,
    unit_diagonal: false,
    transposition: Transposition::None,
};

pub fn cholesky<'b>(is_lower: bool, factor: Tensor<'b>, g: Tensor<'b>) -> Tensor<'b> {
    if !is_lower {
        return transposed(cholesky(true, transposed(factor), transposed(g)));
    }
    let [factor, g] = [factor, g].map(|x| depths(x).ge(0).select(x, 0));
    let left = TriangularSolve { transposition: Transposition::Transpose, ..LOWER };
    let half = g.builder.add(left, &[factor, halved(transposed(factor).matmul(g))]);
    folded(
        g.builder.add(TriangularSolve { left_side: false, ..LOWER }, &[factor.conjugate(), half]),
    )
}

pub fn triangular_solve<'b>(
    op: TriangularSolve,
    a: Tensor<'b>,
    y: Tensor<'b>,
    g: Tensor<'b>,
) -> Cotangents<'b> {
    let solved = |transposition, a| g.builder.add(TriangularSolve { transposition, ..op }, &[a, g]);
    let by_b = match op.transposition {
        Transposition::None => solved(Transposition::Transpose, a),
        Transposition::Transpose => solved(Transposition::None, a),
        Transposition::Adjoint => solved(Transposition::None, a.conjugate()),
    };
    let by_system =
        -if op.left_side { by_b.matmul(transposed(y)) } else { transposed(y).matmul(by_b) };
    let by_a = match op.transposition {
        Transposition::None => by_system,
        Transposition::Transpose => transposed(by_system),
        Transposition::Adjoint => transposed(by_system).conjugate(),
    };
    let depths = if op.lower { depths(a) } else { -depths(a) };
    vec![Some(depths.ge(i32::from(op.unit_diagonal)).select(by_a, 0)), Some(by_b)]
}
