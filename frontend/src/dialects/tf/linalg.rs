//! Diagonals, decompositions, solvers and Fourier transforms. Leading axes are batch axes.
//!
//! TensorFlow raises an error for a singular matrix only where it eliminates. Its Cholesky,
//! triangular and tridiagonal routines give NaN or infinities instead.

use hlo::ElementType::{I32, I64};
use hlo::ops::{Cholesky, Fft, FftKind, Padding, Transposition};
use hlo::{Dim, Error, Result, Tensor, Type, require};

use super::arguments::{common_shape, last_axis, of_shape};
use super::{Lowering, one};
use crate::dialects::checks::is_below;
use crate::lower::Source;
use crate::math::diagonals::{self, Band};
use crate::math::linalg::{self, Lu, Vectors, adjoint};
use crate::math::loops::on_fixed_slices;

pub const DIAGONALS: &[Lowering] = &[
    formula!("Diag", |x| {
        let matrix = Band::MAIN.build(x.reshape(&[x.count()]), [None; 2], zero(x))?;
        matrix.reshape(&x.dims().repeat(2))
    }),
    formula!("DiagPart", |x| {
        let dims = &x.dims()[..x.rank() / 2];
        let size: usize = dims.iter().product();
        let matrix = of_shape(x, &dims.repeat(2), "the operand")?.reshape(&[size, size]);
        Band::MAIN.read(matrix, zero(x))?.reshape(dims)
    }),
    formula!("MatrixDiag", |x| Band::MAIN.build(x, [None; 2], zero(x))?),
    one("MatrixDiagV2", |op| build(op, "LEFT_LEFT")),
    one("MatrixDiagV3", |op| build(op, "RIGHT_LEFT")),
    formula!("MatrixDiagPart", |x| Band::MAIN.read(matrices(x)?, zero(x))?),
    formula!("MatrixDiagPartV2", |op, [x, k, fill]| band(op, k, "LEFT_LEFT")?
        .read(matrices(x)?, fill)?),
    formula!("MatrixDiagPartV3", |op, [x, k, fill]| band(op, k, "RIGHT_LEFT")?
        .read(matrices(x)?, fill)?),
    formula!("MatrixSetDiag", |x, new| Band::MAIN.write(matrices(x)?, new)?),
    formula!("MatrixSetDiagV2", |op, [x, new, k]| band(op, k, "LEFT_LEFT")?
        .write(matrices(x)?, new)?),
    formula!("MatrixSetDiagV3", |op, [x, new, k]| band(op, k, "RIGHT_LEFT")?
        .write(matrices(x)?, new)?),
    formula!("MatrixBandPart", |op, [x, below, above]| {
        for (count, &size) in [below, above].into_iter().zip(&matrices(x)?.sizes()[x.rank() - 2..])
        {
            let message = format!("{{}} diagonals on one side are out of range for {:#}", x.ty());
            op.check(is_below(count, size + 1), message, &[count]);
        }
        let offset = diagonals::offsets(matrices(x)?).convert(below.element());
        ((below.lt(0) | offset.ge(-below)) & (above.lt(0) | offset.le(above))).select(x, 0)
    }),
];

pub const DECOMPOSITIONS: &[Lowering] = &[
    formula!("Cholesky", |op, [a]| {
        let factor = op.add(Cholesky { lower: true }, &[a])?;
        diagonals::offsets(a).le(0).select(factor, 0)
    }),
    formulas!("Lu", |op, [a]| {
        let lu = invertible(op, squares(a)?)?;
        [lu.packed, lu.order()?.convert(op.stated_element("output_idx_type", 1)?.unwrap_or(I32))]
    }),
    formula!("MatrixDeterminant", |a| Lu::of(squares(a)?)?.determinant()?),
    formulas!("LogMatrixDeterminant", |op, [a]| Lu::of(squares(a)?)?.log_determinant()?),
    formula!("MatrixInverse", |op, [a]| {
        let identity = diagonals::offsets(squares(a)?).eq(0).convert(a.element());
        solve(op, a, identity.broadcast_to(&a.dims()))?
    }),
    formula!("MatrixSolve", |op, [a, b]| solve(op, a, b)?),
    formula!("MatrixTriangularSolve", |op, [a, b]| {
        let [a, b] = with_common_batch(a, b)?;
        let transposition = if op.flag_or("adjoint", false)? {
            Transposition::Adjoint
        } else {
            Transposition::None
        };
        let solve = linalg::triangular(op.flag_or("lower", true)?);
        op.add(hlo::ops::TriangularSolve { transposition, ..solve }, &[a, b])?
    }),
    formulas!("Qr", |op, [a]| linalg::qr(matrices(a)?, op.flag_or("full_matrices", false)?)?),
    formulas!("SelfAdjointEigV2", |op, [a]| {
        let [values, vectors] = linalg::eigen(squares(a)?, true)?;
        if a.dim(a.rank() - 1) > 1 {
            let is_usable = diagonals::offsets(a).gt(0) | !a.is_nan();
            op.check(is_usable, "the decomposition does not converge: the matrix has NaN", &[]);
        }
        [values, if op.flag_or("compute_v", true)? { vectors } else { nothing(a) }]
    }),
    formulas!("XlaSelfAdjointEig", |op, [a]| linalg::eigen(
        squares(a)?,
        op.flag_or("lower", true)?
    )?),
    formulas!("Svd", |op, [a]| {
        match (op.flag_or("compute_uv", true)?, op.flag_or("full_matrices", false)?) {
            (false, _) => [linalg::svd(matrices(a)?, Vectors::None)?[0], nothing(a), nothing(a)],
            (true, false) => linalg::svd(matrices(a)?, Vectors::Thin)?,
            (true, true) => linalg::svd(matrices(a)?, Vectors::Full)?,
        }
    }),
    formulas!("XlaSvd", |op, [a]| linalg::svd(matrices(a)?, Vectors::Full)?),
    one("TridiagonalSolve", solve_tridiagonal),
    one("TridiagonalMatMul", multiply_tridiagonal),
];

pub const FOURIER: &[Lowering] = &[
    one("FFT", |op| complex_transform(op, FftKind::Forward, 1)),
    one("FFT2D", |op| complex_transform(op, FftKind::Forward, 2)),
    one("FFT3D", |op| complex_transform(op, FftKind::Forward, 3)),
    one("IFFT", |op| complex_transform(op, FftKind::Inverse, 1)),
    one("IFFT2D", |op| complex_transform(op, FftKind::Inverse, 2)),
    one("IFFT3D", |op| complex_transform(op, FftKind::Inverse, 3)),
    one("RFFT", |op| real_transform(op, FftKind::RealForward, 1)),
    one("RFFT2D", |op| real_transform(op, FftKind::RealForward, 2)),
    one("RFFT3D", |op| real_transform(op, FftKind::RealForward, 3)),
    one("IRFFT", |op| real_transform(op, FftKind::RealInverse, 1)),
    one("IRFFT2D", |op| real_transform(op, FftKind::RealInverse, 2)),
    one("IRFFT3D", |op| real_transform(op, FftKind::RealInverse, 3)),
];

fn zero(like: Tensor) -> Tensor {
    like.builder.integer(like.element(), 0)
}

/// What stands for a result that was not asked for.
fn nothing(like: Tensor) -> Tensor {
    zero(like).broadcast_to(&[0])
}

fn matrices(a: Tensor) -> Result<Tensor> {
    require!(a.rank() >= 2, "expected matrices, found {}", a.ty());
    Ok(a)
}

fn squares(a: Tensor) -> Result<Tensor> {
    require!(
        matches!(a.dims()[..], [.., m, n] if m == n),
        "expected square matrices, found {}",
        a.ty()
    );
    Ok(a)
}

fn band(op: &Source, k: Tensor, alignment: &str) -> Result<Band> {
    let (low, high) = match op.const_integers(k, "k")?[..] {
        [only] => (only, only),
        [low, high] if low <= high => (low, high),
        ref k => {
            return Err(Error::new(format!(
                "expected one diagonal or an ascending pair, found {k:?}"
            )));
        }
    };
    require!(
        i32::try_from(low).is_ok() && i32::try_from(high).is_ok(),
        "expected k to fit 32 bits"
    );
    let (above, below) = match op.text_or("align", alignment)?.split_once('_') {
        Some((above @ ("LEFT" | "RIGHT"), below @ ("LEFT" | "RIGHT"))) => (above, below),
        _ => return Err(Error::new("`align` must be LEFT or RIGHT twice, as in RIGHT_LEFT")),
    };
    Ok(Band { low, high, is_right_aligned: [below, above].map(|side| side == "RIGHT") })
}

fn build<'b>(op: &Source<'b>, alignment: &str) -> Result<Tensor<'b>> {
    let [x, k, rows, columns, fill] = op.operands()?;
    // -1 leaves a size open.
    let size = |size, what| {
        op.open_integer(size, what).map(|size| Some(size).filter(|size| !size.is_below(0)))
    };
    band(op, k, alignment)?.build(x, [size(rows, "num_rows")?, size(columns, "num_cols")?], fill)
}

fn with_common_batch<'b>(a: Tensor<'b>, b: Tensor<'b>) -> Result<[Tensor<'b>; 2]> {
    let (a, b) = (squares(a)?, matrices(b)?);
    let batch = common_shape(&a.sizes()[..a.rank() - 2], &b.sizes()[..b.rank() - 2])?;
    require!(
        a.dim(a.rank() - 2) == b.dim(b.rank() - 2),
        "expected {} and {} to have as many rows",
        a.ty(),
        b.ty()
    );
    let both = [a, b].map(|x| x.broadcast_to(&[&batch[..], &x.sizes()[x.rank() - 2..]].concat()));
    a.builder.status().map(|()| both)
}

fn solve<'b>(op: &Source<'b>, a: Tensor<'b>, b: Tensor<'b>) -> Result<Tensor<'b>> {
    let [a, b] = with_common_batch(a, b)?;
    if b.is_empty() {
        return Ok(b);
    }
    invertible(op, if op.flag_or("adjoint", false)? { adjoint(a) } else { a })?.solve(b)
}

fn invertible<'b>(op: &Source<'b>, a: Tensor<'b>) -> Result<Lu<'b>> {
    let lu = Lu::of(a)?;
    op.check(lu.usable_pivots()?, "the matrix is singular, so it is not invertible", &[]);
    Ok(lu)
}

/// The rows of the first operand are the upper, the main and the lower diagonal.
fn solve_tridiagonal<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [bands, b] = op.operands()?;
    let rows = matrices(b)?.rank() - 2;
    let bands = of_shape(bands, &[&b.dims()[..rows], &[3, b.dim(rows)]].concat(), "the diagonals")?;
    let bands = [2, 1, 0].map(|band| bands.index_axis(rows, band));
    linalg::solve_tridiagonal(bands, b, op.flag_or("perturb_singular", false)?)
}

fn multiply_tridiagonal<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [upper, main, lower, b] = op.operands()?;
    let rows = matrices(b)?.rank() - 2;
    let (count, column) = (b.dim(rows), [&b.dims()[..=rows], &[1]].concat());
    // The element of a band that lies outside the matrix may be anything.
    let term = |band: Tensor<'b>, shift: i64| {
        let mut padding = vec![Padding::default(); b.rank()];
        padding[rows] = Padding::edges(-shift, shift);
        let source = op.builder.iota(Type::new(I64, &[count, 1]), 0) + shift;
        (source.ge(0) & source.lt(count)).select(band.reshape(&column), 0) * b.pad(0, &padding)
    };
    Ok(term(lower, -1) + term(main, 0) + term(upper, 1))
}

fn complex_transform<'b>(op: &Source<'b>, kind: FftKind, count: usize) -> Result<Tensor<'b>> {
    let [x] = op.operands()?;
    require!(x.rank() >= count, "expected at least {count} axes, found {}", x.ty());
    on_fixed_slices(x, count, |x| {
        Ok(x.builder.try_add(Fft { kind, lengths: x.dims()[x.rank() - count..].into() }, &[x])?[0])
    })
}

/// The operand is cropped, or padded with zeros, to what the lengths call for.
fn real_transform<'b>(op: &Source<'b>, kind: FftKind, count: usize) -> Result<Tensor<'b>> {
    let [x, lengths] = op.operands()?;
    let lengths = op.const_shape(of_shape(lengths, &[count], "fft_length")?)?;
    require!(x.rank() >= count, "expected at least {count} axes, found {}", x.ty());
    let mut dims = [&x.sizes()[..x.rank() - count], &Dim::all(&lengths)].concat();
    if kind == FftKind::RealInverse && lengths[count - 1] > 0 {
        dims[last_axis(x)?] = (lengths[count - 1] / 2 + 1).into();
    }
    on_fixed_slices(x.padded_to(&dims), count, |x| {
        Ok(x.builder.try_add(Fft { kind, lengths }, &[x.reshape(&x.dims())])?[0])
    })
}
