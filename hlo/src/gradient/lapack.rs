//! The calls of LAPACK that exporters write for linear algebra.

use super::elementwise::over;
use super::indexing::along;
use super::linalg::{self, LOWER, depths, folded, transposed};
use super::rules::no_rule;
use super::{Cotangents, Step, or_zeros};
use crate::ops::{CustomCall, Gather, Padding, Setting, Transposition, TriangularSolve};
use crate::{Dim, Result, Tensor};

pub fn any<'b>(call: &CustomCall, step: &Step<'_, 'b>) -> Result<Cotangents<'b>> {
    let routine =
        call.target.strip_prefix("lapack_").and_then(|rest| rest.strip_suffix("_ffi")?.get(1..));
    let is = |name: &str, letter: u8| match &call.config {
        Setting::Dictionary(options) => options.get(name) == Some(&Setting::Integer(letter.into())),
        _ => false,
    };
    let Step { x, y, g, .. } = step;
    let (a, unknown) = (x[0], || no_rule(&format!("the custom call {:?}", call.target)));
    let is_square = a.rank() >= 2 && a.size(a.rank() - 2) == a.size(a.rank() - 1);
    let is_alike = |own: Tensor| own.ty() == a.ty();
    let by_a = match (routine.filter(|_| a.rank() > 0).ok_or_else(unknown)?, &x[..], &y[..], &g[..])
    {
        ("potrf", [_], &[factor, _], &[Some(g), _]) if is_square && is_alike(factor) => {
            linalg::cholesky(is("uplo", b'L'), factor, g)
        }
        ("trsm", [_, _], &[solution], &[Some(g)]) if is_square && solution.rank() == a.rank() => {
            let transposition = match (is("trans_x", b'T'), is("trans_x", b'C')) {
                (true, _) => Transposition::Transpose,
                (_, true) => Transposition::Adjoint,
                _ => Transposition::None,
            };
            let op = TriangularSolve {
                left_side: is("side", b'L'),
                lower: is("uplo", b'L'),
                unit_diagonal: is("diag", b'U'),
                transposition,
            };
            return Ok(linalg::triangular_solve(op, a, solution, g));
        }
        ("getrf", [_], &[packed, swaps, _], &[Some(g), ..])
            if is_square && is_alike(packed) && swaps.rank() + 1 == a.rank() =>
        {
            elimination(packed, swaps, g)?
        }
        ("gtsv", [_, _, _, b], [_, _, _, _, _], &[None, None, None, Some(g), _])
            if b.rank() == a.rank() + 1 && g.ty() == b.ty() =>
        {
            return tridiagonal(call, step, g);
        }
        ("syevd" | "heevd", [_], &[vectors, values, _], &[by_vectors, by_values, _])
            if is_square && is_alike(vectors) && values.rank() + 1 == a.rank() =>
        {
            let vectors = if is("mode", b'V') {
                vectors
            } else {
                a.builder.try_add(in_mode(call, b'V'), x)?[0]
            };
            let whole = eigenvectors(vectors, values, by_vectors, or_zeros(by_values, values));
            if is("uplo", b'L') { folded(whole) } else { transposed(folded(transposed(whole))) }
        }
        ("gesdd" | "gesvd", [_], &[_, values, ..], &[None, by_values, by_left, by_right, _])
            if a.rank() >= 2 && values.rank() + 1 == a.rank() =>
        {
            let is_thin = is("mode", b'S') || is("mode", b'A') && is_square;
            if (by_left.is_some() || by_right.is_some()) && (!is_thin || a.element().is_complex()) {
                return Err(no_rule(
                    "singular vectors that are complex, or more than the singular values",
                ));
            }
            let (mut thin, last) = (in_mode(call, b'S'), a.rank() - 1);
            thin.results[2..4].fill(a.fixed_ty());
            (thin.results[2].dims[last], thin.results[3].dims[last - 1]) =
                (values.dim(last - 1), values.dim(last - 1));
            let factors = if is_thin { y.clone() } else { a.builder.try_add(thin, x)?.into_vec() };
            singular_vectors([factors[2], factors[1], factors[3]], [by_left, by_values, by_right])
        }
        _ => return Err(unknown()),
    };
    Ok(vec![Some(by_a)])
}

fn in_mode(call: &CustomCall, letter: u8) -> CustomCall {
    let mut call = call.clone();
    if let Setting::Dictionary(options) = &mut call.config {
        options.insert("mode".into(), Setting::Integer(letter.into()));
    }
    call
}

/// Matrices like `a`, in which element `[i, j]` is `vector[j]`.
fn by_columns<'b>(vector: Tensor<'b>, a: Tensor<'b>) -> Tensor<'b> {
    vector.convert(a.element()).unreduce(&a.sizes(), &[a.rank() - 2])
}

/// For square ones: by rows, and by columns.
fn spread<'b>(vector: Tensor<'b>, a: Tensor<'b>) -> [Tensor<'b>; 2] {
    [transposed(by_columns(vector, a)), by_columns(vector, a)]
}

/// The rows were swapped in turn with those of `swaps`, which count from 1.
fn elimination<'b>(packed: Tensor<'b>, swaps: Tensor<'b>, g: Tensor<'b>) -> Result<Tensor<'b>> {
    let (builder, axis, depths) = (g.builder, g.rank() - 2, depths(g));
    let is_lower = depths.gt(0);
    let lower = is_lower.select(packed, depths.eq(0).convert(g.element()));
    let inner = is_lower.select(
        transposed(lower).matmul(is_lower.select(g, 0)),
        is_lower.select(0, g).matmul(transposed(is_lower.select(0, packed))),
    );
    let op = TriangularSolve { transposition: Transposition::Transpose, ..LOWER };
    let half = builder.add(TriangularSolve { unit_diagonal: true, ..op }, &[packed, inner]);
    let swapped =
        builder.add(TriangularSolve { left_side: false, lower: false, ..op }, &[packed, half]);
    let first = builder.iota(swaps.ty(), axis);
    let places = builder.repeat(g.size(axis), &[first], &[swaps], |row, places, swaps| {
        let (mut starts, mut sizes) = (vec![row.full_like(0); axis + 1], swaps[0].sizes());
        (starts[axis], sizes[axis]) = (row, Dim::ONE);
        let (place, other) = (places[0], swaps[0].dynamic_slice(&starts, &sizes) - 1);
        let row = row.convert(place.element());
        Ok(vec![place.eq(row).select(other, place.eq(other).select(row, place))])
    })?;
    let op = Gather { axes: along(g.rank(), axis), sizes: Dim::all(&vec![1; g.rank()]) };
    Ok(builder.add(op, &[swapped, places[0].unreduce(&g.sizes(), &[axis + 1])]))
}

/// The operands are the lower, the main and the upper diagonal, and the right-hand sides.
fn tridiagonal<'b>(
    call: &CustomCall,
    step: &Step<'_, 'b>,
    g: Tensor<'b>,
) -> Result<Cotangents<'b>> {
    let (x, axis) = (&step.x, step.x[0].rank() - 1);
    let moved_down = |x: Tensor<'b>, rows: i32| {
        let mut padding = vec![Padding::default(); x.rank()];
        padding[axis] = Padding::edges(rows, -rows);
        x.pad(0, &padding)
    };
    let by_b = step
        .builder
        .try_add(call.clone(), &[moved_down(x[2], 1), x[1], moved_down(x[0], -1), g])?[3];
    let by_band = |rows| Some(-(by_b * moved_down(step.y[3], rows)).sum(&[axis + 1]));
    Ok(vec![by_band(1), by_band(0), by_band(-1), Some(by_b)])
}

fn eigenvectors<'b>(
    vectors: Tensor<'b>,
    values: Tensor<'b>,
    by_vectors: Option<Tensor<'b>>,
    by_values: Tensor<'b>,
) -> Tensor<'b> {
    let [by_row, by_column] = spread(values, vectors);
    let turning = by_vectors.map(|g| over(transposed(vectors).matmul(g), by_column - by_row));
    let inner =
        depths(vectors).eq(0).select(spread(by_values, vectors)[0], or_zeros(turning, vectors));
    vectors.conjugate().matmul(inner).matmul(transposed(vectors))
}

/// Of `left * diag(values) * right`, which are thin.
fn singular_vectors<'b>(
    [left, values, right]: [Tensor<'b>; 3],
    [by_left, by_values, by_right]: [Option<Tensor<'b>>; 3],
) -> Tensor<'b> {
    // What moves one side's vectors: turning among themselves, and out of their span.
    let moving = |own: Tensor<'b>, g: Tensor<'b>, other: Tensor<'b>| {
        let inner = transposed(own).matmul(g);
        let [by_row, by_column] = spread(values, inner);
        let turning = over(inner - transposed(inner), (by_column - by_row) * (by_column + by_row))
            * by_column;
        let within = own.matmul(turning);
        let is_square = own.size(own.rank() - 1) == own.size(own.rank() - 2);
        (if is_square {
            within
        } else {
            within + over(g - own.matmul(inner), by_columns(values, g))
        })
        .matmul(other)
    };
    let terms = [
        by_values.map(|g| (left * by_columns(g, left)).matmul(right).conjugate()),
        by_left.map(|g| moving(left, g, right)),
        by_right.map(|g| transposed(moving(transposed(right), transposed(g), transposed(left)))),
    ];
    terms.into_iter().flatten().reduce(|sum, term| sum + term).expect("a result has a cotangent")
}
