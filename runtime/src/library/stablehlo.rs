//! The StableHLO ops that are library calls: `fft`, `cholesky` and `triangular_solve`.

use bytemuck::Pod;
use hlo::ops::{Fft, FftKind, Infer, Setting, Transposition, TriangularSolve};
use hlo::{ElementType, Result};
use linalg::elimination::Triangle;
use linalg::fourier::{Real, Transform};
use linalg::{Scalar, Threads, elimination};
use num_complex::Complex;

use super::batched::{Batch, by_scalar, check_types};
use super::item::Item;
use super::options::size;
use super::{BuiltIn, Function};
use crate::{Element, LibraryCall, check_memory};

pub(super) fn find(target: &str) -> Option<BuiltIn> {
    Some(match target {
        "stablehlo.fft" => fft,
        "stablehlo.cholesky" => by_scalar!(cholesky, f32),
        "stablehlo.triangular_solve" => by_scalar!(triangular_solve, f32),
        _ => return None,
    })
}

fn fft(site: &LibraryCall) -> Result<Function> {
    use FftKind::{Forward, Inverse, RealForward, RealInverse};
    let kinds =
        [("FFT", Forward), ("IFFT", Inverse), ("RFFT", RealForward), ("IRFFT", RealInverse)];
    let lengths = site.option("lengths", "a list of sizes", |setting| match setting {
        Setting::List(lengths) => lengths.iter().map(size).collect(),
        _ => None,
    })?;
    let mut op = Fft { kind: site.choice("kind", &kinds)?, lengths };
    let operands = Vec::from_iter(site.operands.iter().map(hlo::Shape::from));
    let results =
        Vec::from_iter(op.infer(&Vec::from_iter(&operands))?.iter().map(hlo::Shape::to_type));
    check_types("results", &results, &site.call.results)?;
    let (operand, result) = (&site.operands[0], &results[0]);
    if result.is_empty() {
        return Ok(Box::new(|_, _, _| Ok(())));
    }
    if matches!(op.kind, Forward | Inverse) {
        op.lengths = operand.dims[operand.rank() - op.lengths.len()..].into();
    }
    // A prime length is planned as a convolution up to four times as long.
    let longest = op.lengths.iter().fold(0, |longest, &length| length.max(longest));
    check_memory(longest.saturating_mul(16 * operand.element.real().bytes()), "its plan")?;
    Ok(if operand.element.real() == ElementType::F32 { plan::<f32>(&op) } else { plan::<f64>(&op) })
}

fn plan<T: Real + Element>(op: &Fft) -> Function
where
    Complex<T>: Element,
{
    match op.kind {
        FftKind::RealForward => {
            let transform = Transform::<T, _>::from_real(&op.lengths);
            on_slices(move |input, output, threads| transform.apply(input, output, threads))
        }
        FftKind::RealInverse => {
            let transform = Transform::<T, _>::to_real(&op.lengths);
            on_slices(move |input, output, threads| transform.apply(input, output, threads))
        }
        kind => {
            let transform = Transform::<T, _>::complex(&op.lengths, kind == FftKind::Inverse);
            on_slices(move |input, output, threads| transform.apply(input, output, threads))
        }
    }
}

fn on_slices<A: Element, B: Element>(
    function: impl Fn(&[A], &mut [B], &dyn Threads) + Send + Sync + 'static,
) -> Function {
    Box::new(move |operands, results, threads| {
        function(operands[0].as_slice()?, results[0].as_mut_slice()?, threads);
        Ok(())
    })
}

/// As in XLA, a matrix that is not positive definite gives NaN throughout.
fn cholesky<T: Scalar + Pod>(site: &LibraryCall) -> Result<Function> {
    let (batch, lower) = (Batch::new(site, 2)?, site.flag("lower")?);
    let square = [batch.like(&[batch.core[0]; 2])];
    batch.routine(&square, &square, move |item| factor::<T>(item, lower))
}

pub(super) fn factor<T: Scalar + Pod>(item: &mut Item, lower: bool) {
    let threads = item.threads;
    if let Some(outcome) =
        item.in_place::<T>().and_then(|(_, a)| elimination::cholesky_in_place(a, lower, threads))
    {
        return outcome.unwrap_or_else(|order| item.fail(order));
    }
    match elimination::cholesky(item.turned::<T>(0, !lower), item.threads) {
        Ok(factor) => item.set_turned(0, &factor, !lower),
        Err(order) => item.fail(order),
    }
}

fn triangular_solve<T: Scalar + Pod>(site: &LibraryCall) -> Result<Function> {
    let transpositions = [
        ("NO_TRANSPOSE", Transposition::None),
        ("TRANSPOSE", Transposition::Transpose),
        ("ADJOINT", Transposition::Adjoint),
    ];
    let op = TriangularSolve {
        left_side: site.flag("left_side")?,
        lower: site.flag("lower")?,
        unit_diagonal: site.flag("unit_diagonal")?,
        transposition: site.choice("transpose_a", &transpositions)?,
    };
    solve::<T>(site, op)
}

pub(super) fn solve<T: Scalar + Pod>(site: &LibraryCall, op: TriangularSolve) -> Result<Function> {
    let batch = Batch::new(site, 2)?;
    let n = batch.core[0];
    let b = batch.like(&if op.left_side { [n, batch.dim(1, 1)] } else { [batch.dim(1, 2), n] });
    batch.routine(&[batch.like(&[n, n]), b.clone()], &[b], move |item| {
        // `x a = b` is `aᵀ xᵀ = bᵀ`.
        let transposes = (op.transposition != Transposition::None) == op.left_side;
        let (lower, threads) = (op.lower != transposes, item.threads);
        if let Some((elements, x)) = item
            .in_place::<T>()
            .filter(|_| !T::IS_COMPLEX || op.transposition != Transposition::Adjoint)
        {
            let triangle = Triangle {
                elements,
                order: n,
                stride: n,
                by_rows: !transposes,
                lower,
                unit_diagonal: op.unit_diagonal,
            };
            if elimination::solve_in_place(triangle, x, op.left_side, threads) {
                return;
            }
        }
        let (a, b) = (item.turned::<T>(0, transposes), item.turned(1, !op.left_side));
        let a = if op.transposition == Transposition::Adjoint { a.map(T::conj) } else { a };
        let x = elimination::solve_triangular(a, lower, op.unit_diagonal, b, item.threads);
        item.set_turned(0, &x, !op.left_side);
    })
}
