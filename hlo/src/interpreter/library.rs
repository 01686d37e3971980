//! Fourier transforms and triangular linear algebra, by their definitions, in complex f64.

use std::f64::consts::TAU;

use num_complex::Complex64 as Complex;

use super::complex::divide;
use super::reduction::lines;
use crate::ops::{Cholesky, Fft, FftKind, Transposition, TriangularSolve};
use crate::{Literal, Type};

fn decode(x: &Literal) -> Vec<Complex> {
    x.elements().map(|bits| x.ty().element.decode_complex(bits)).collect()
}

fn encode(ty: &Type, values: &[Complex]) -> Literal {
    Literal::from_elements(ty.clone(), values.iter().map(|&value| ty.element.encode_complex(value)))
}

/// Divides, keeping a real quotient real even where it is not finite.
fn quotient(z: Complex, w: Complex) -> Complex {
    if z.im == 0.0 && w.im == 0.0 { (z.re / w.re).into() } else { divide(z, w) }
}

/// Multiplies, keeping a real product real even where it is not finite.
fn product(z: Complex, w: Complex) -> Complex {
    if z.im == 0.0 && w.im == 0.0 { (z.re * w.re).into() } else { z * w }
}

pub(super) fn fft(op: &Fft, x: &Literal, ty: &Type) -> Literal {
    let inverse = matches!(op.kind, FftKind::Inverse | FftKind::RealInverse);
    let (mut values, last) = (decode(x), ty.rank() - 1);
    for axis in ty.rank() - op.lengths.len()..last {
        for line in lines(x.ty(), axis) {
            let spectrum = dft(&line.iter().map(|&i| values[i]).collect::<Vec<_>>(), inverse);
            line.into_iter().zip(spectrum).for_each(|(i, value)| values[i] = value);
        }
    }
    let (given, wanted) = (x.ty().dims[last], ty.dims[last]);
    let mut result = Vec::with_capacity(ty.len());
    for row in values.chunks(given) {
        // The spectrum of a real signal is given by half, and is its own mirror image's conjugate.
        let mirrored = (given..wanted).map(|k| row[wanted - k].conj());
        let row: Vec<_> = row.iter().copied().chain(mirrored).collect();
        result.extend_from_slice(&dft(&row, inverse)[..wanted]);
    }
    encode(ty, &result)
}

fn dft(x: &[Complex], inverse: bool) -> Vec<Complex> {
    let n = x.len();
    let (turn, scale) = if inverse { (TAU, n as f64) } else { (-TAU, 1.0) };
    // An angle's rounding error grows with it, so the second half turn is taken backwards.
    let steps = |k: usize| if 2 * k > n { k as f64 - n as f64 } else { k as f64 };
    let root = |k: usize| libm::sincos(turn * steps(k) / n as f64);
    let roots: Vec<_> = (0..n).map(root).map(|(im, re)| Complex::new(re, im)).collect();
    // A constant adds nothing but to the first bin. Left in, it would add the roots' rounding
    // errors to all the others alike.
    let total = pairwise_sum(x);
    let mean = if total.is_finite() { total / n as f64 } else { Complex::default() };
    let terms = |k: usize| (0..n).map(|j| (x[j] - mean) * roots[j * k % n]).collect::<Vec<_>>();
    (0..n).map(|k| if k == 0 { total } else { pairwise_sum(&terms(k)) } / scale).collect()
}

/// A running sum of many like terms would be less accurate than the transforms that it checks.
fn pairwise_sum(terms: &[Complex]) -> Complex {
    if terms.len() <= 2 {
        return terms.iter().sum();
    }
    let (first, second) = terms.split_at(terms.len() / 2);
    pairwise_sum(first) + pairwise_sum(second)
}

/// The other triangle is zero. A matrix that is not positive definite gives NaN throughout.
pub(super) fn cholesky(op: &Cholesky, a: &Literal) -> Literal {
    let n = a.ty().dims[a.ty().rank() - 1];
    // The upper factor is the lower one of the transpose, transposed.
    let at = |row: usize, column: usize| if op.lower { row * n + column } else { column * n + row };
    let mut values = decode(a);
    for matrix in values.chunks_mut(n * n) {
        for (i, j) in (0..n).flat_map(|i| (0..=i).map(move |j| (i, j))) {
            let known: Complex = (0..j).map(|k| matrix[at(i, k)] * matrix[at(j, k)].conj()).sum();
            let rest = matrix[at(i, j)] - known;
            matrix[at(j, i)] = Complex::ZERO;
            if i > j {
                matrix[at(i, j)] = rest / matrix[at(j, j)].re;
            } else if rest.re > 0.0 {
                matrix[at(i, i)] = rest.re.sqrt().into();
            } else {
                matrix.fill(Complex::new(f64::NAN, f64::NAN));
                break;
            }
        }
    }
    encode(a.ty(), &values)
}

pub(super) fn triangular_solve(op: &TriangularSolve, a: &Literal, b: &Literal) -> Literal {
    let rank = a.ty().rank();
    let (n, columns) = (a.ty().dims[rank - 1], b.ty().dims[rank - 1]);
    // `x a = b` is `aᵀ xᵀ = bᵀ`.
    let transposed = (op.transposition != Transposition::None) == op.left_side;
    let lower = op.lower != transposed;
    let order: Vec<_> = (0..n).map(|i| if lower { i } else { n - 1 - i }).collect();
    let (size, mut values) = (b.ty().dims[rank - 2] * columns, decode(b));
    for (a, x) in decode(a).chunks(n * n).zip(values.chunks_mut(size)) {
        let coefficient = |i: usize, j: usize| {
            let entry = a[if transposed { j * n + i } else { i * n + j }];
            if op.transposition == Transposition::Adjoint { entry.conj() } else { entry }
        };
        for system in 0..size / n {
            let at =
                |i: usize| if op.left_side { i * columns + system } else { system * columns + i };
            for (solved, &i) in order.iter().enumerate() {
                let known: Complex =
                    order[..solved].iter().map(|&j| product(coefficient(i, j), x[at(j)])).sum();
                let rest = x[at(i)] - known;
                x[at(i)] = if op.unit_diagonal { rest } else { quotient(rest, coefficient(i, i)) };
            }
        }
    }
    encode(b.ty(), &values)
}
