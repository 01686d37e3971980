//! Decompositions of matrices on the last two axes, as calls of the library's LAPACK routines.

use hlo::ElementType::{C64, C128, F32, F64, I32};
use hlo::ops::{CustomCall, Padding, Setting, Transposition, TriangularSolve};
use hlo::{Axes, ElementType, Error, Result, Tensor, Type};

use super::diagonals::{self, Band};
use super::indexing::{exchanged_positions, gather, positions};
use super::special::conjugate;
use super::widened;

/// The library eliminates in f64, where a pivot that f32 would round to zero is left as noise. This
/// share of the terms that cancel lies far above that noise, and far below what f32 can resolve.
const PIVOT_NOISE: f64 = 1.0 / (1u64 << 40) as f64;

/// Calls a routine, whose options are letters.
fn call<'b>(
    routine: &str,
    options: &[(&str, u8)],
    operands: &[Tensor<'b>],
    results: &[Type],
) -> Result<Vec<Tensor<'b>>> {
    let precision = match operands[0].element() {
        F32 => 's',
        F64 => 'd',
        C64 => 'c',
        C128 => 'z',
        _ => {
            return Err(Error::new(format!(
                "expected float or complex elements, found {}",
                operands[0].ty()
            )));
        }
    };
    let option = |&(name, letter): &(&str, u8)| (name.to_owned(), Setting::Integer(letter.into()));
    let call = CustomCall {
        target: format!("lapack_{precision}{routine}_ffi"),
        config: Setting::Dictionary(options.iter().map(option).collect()),
        results: results.into(),
        has_side_effect: false,
    };
    Ok(operands[0].builder.try_add(call, operands)?.into_vec())
}

fn sizes(a: Tensor) -> (usize, usize) {
    (a.dim(a.rank() - 2), a.dim(a.rank() - 1))
}

/// A type with one item of the shape `dims` for each matrix of `a`.
fn each(a: Tensor, element: ElementType, dims: &[usize]) -> Type {
    Type::new(element, &[&a.dims()[..a.rank() - 2], dims].concat())
}

pub fn adjoint(a: Tensor) -> Tensor {
    let mut order: Axes = (0..a.rank()).collect();
    order[a.rank().saturating_sub(2)..].reverse();
    conjugate(a.transpose(&order))
}

/// Solves `a x = b`.
pub fn triangular(lower: bool) -> TriangularSolve {
    TriangularSolve {
        left_side: true,
        lower,
        unit_diagonal: false,
        transposition: Transposition::None,
    }
}

/// Gaussian elimination of square matrices, with partial pivoting.
pub struct Lu<'b> {
    /// Both factors. The lower one has ones on its diagonal.
    pub packed: Tensor<'b>,
    /// The row that each row in turn was exchanged with.
    swaps: Tensor<'b>,
}

impl<'b> Lu<'b> {
    pub fn of(a: Tensor<'b>) -> Result<Self> {
        let wide = widened(a);
        let results = call(
            "getrf",
            &[],
            &[wide],
            &[wide.fixed_ty(), each(a, I32, &[sizes(a).0]), each(a, I32, &[])],
        )?;
        Ok(Self { packed: results[0].convert(a.element()), swaps: results[1] - 1 })
    }

    fn last(&self) -> usize {
        self.packed.rank() - 2
    }

    /// The rows of the matrix, in the order that the factors' product has them.
    pub fn order(&self) -> Result<Tensor<'b>> {
        exchanged_positions(self.swaps)
    }

    pub fn solve(&self, b: Tensor<'b>) -> Result<Tensor<'b>> {
        let (builder, packed) = (b.builder, widened(self.packed));
        let ordered = gather(widened(b), self.order()?, self.last(), self.last())?;
        let half = builder
            .add(TriangularSolve { unit_diagonal: true, ..triangular(true) }, &[packed, ordered]);
        Ok(builder.add(triangular(false), &[packed, half]).convert(b.element()))
    }

    /// Numbers whose product is the determinant.
    fn pivots(&self) -> Result<Tensor<'b>> {
        let diagonal =
            Band::MAIN.read(self.packed, self.packed.builder.integer(self.packed.element(), 0))?;
        Ok(self.swaps.eq(positions(self.swaps, self.last())).select(diagonal, -diagonal))
    }

    /// For each pivot, whether it differs from zero. Only the first is also refused for being NaN.
    pub fn usable_pivots(&self) -> Result<Tensor<'b>> {
        let (sizes, factors) = (widened(self.pivots()?).abs(), widened(self.packed).abs());
        let is_usable = sizes.ne(0) & (positions(self.swaps, self.last()).gt(0) | !sizes.is_nan());
        if sizes.element() == F64 {
            return Ok(is_usable);
        }
        let terms = factors * (adjoint(factors) * PIVOT_NOISE);
        let noise = diagonals::offsets(terms).lt(0).select(terms, 0).sum(&[self.last() + 1]);
        Ok(is_usable & !sizes.lt(noise))
    }

    /// As [`Self::log_determinant`], in double precision, with the logarithm real.
    fn wide_log_determinant(&self) -> Result<[Tensor<'b>; 2]> {
        let wide = if self.packed.element().is_complex() { C128 } else { F64 };
        let (pivots, axes) = (self.pivots()?.convert(wide), [self.last()]);
        Ok([pivots.sign().product(&axes), pivots.abs().log().sum(&axes)])
    }

    /// A product of the pivots could overflow on its way to a result that does not.
    pub fn determinant(&self) -> Result<Tensor<'b>> {
        let [sign, log] = self.wide_log_determinant()?;
        Ok((sign * log.exp().convert(sign.element())).convert(self.packed.element()))
    }

    /// The sign, and the logarithm of the magnitude.
    pub fn log_determinant(&self) -> Result<[Tensor<'b>; 2]> {
        Ok(self.wide_log_determinant()?.map(|x| x.convert(self.packed.element())))
    }
}

/// If `is_full`, Q is square.
pub fn qr(a: Tensor, is_full: bool) -> Result<[Tensor; 2]> {
    let (wide, (m, n)) = (widened(a), sizes(a));
    let inner = if is_full { m } else { m.min(n) };
    let factors =
        call("geqrf", &[], &[wide], &[wide.fixed_ty(), each(a, wide.element(), &[m.min(n)])])?;
    let mut fit = vec![Padding::default(); a.rank()];
    fit[a.rank() - 1].high = hlo::Dim::from(inner) - n;
    let reflectors = factors[0].pad(0, &fit);
    let routine = if a.element().is_complex() { "ungqr" } else { "orgqr" };
    let q = call(routine, &[], &[reflectors, factors[1]], &[reflectors.fixed_ty()])?[0];
    let r = diagonals::offsets(a).ge(0).select(factors[0], 0).slice_axis(a.rank() - 2, 0..inner);
    Ok([q, r].map(|x| x.convert(a.element())))
}

/// The ascending eigenvalues and the eigenvectors of Hermitian matrices, from one triangle.
pub fn eigen(a: Tensor, is_lower: bool) -> Result<[Tensor; 2]> {
    let wide = widened(a);
    let routine = if a.element().is_complex() { "heevd" } else { "syevd" };
    let options = [("mode", b'V'), ("uplo", if is_lower { b'L' } else { b'U' })];
    let types = [wide.fixed_ty(), each(a, wide.element().real(), &[sizes(a).0]), each(a, I32, &[])];
    let results = call(routine, &options, &[wide], &types)?;
    Ok([results[1], results[0]].map(|x| x.convert(a.element())))
}

/// Which singular vectors are computed, by LAPACK's letter.
#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
pub enum Vectors {
    None = b'N',
    Thin = b'S',
    Full = b'A',
}

/// The descending singular values, U and V.
pub fn svd(a: Tensor, vectors: Vectors) -> Result<[Tensor; 3]> {
    let (wide, (m, n)) = (widened(a), sizes(a));
    let (element, k) = (wide.element(), m.min(n));
    let (left, right) = if vectors == Vectors::Thin { (k, k) } else { (m, n) };
    let types = [
        wide.fixed_ty(),
        each(a, element.real(), &[k]),
        each(a, element, &[m, left]),
        each(a, element, &[right, n]),
        each(a, I32, &[]),
    ];
    let results = call("gesdd", &[("mode", vectors as u8)], &[wide], &types)?;
    Ok([results[1], results[2], adjoint(results[3])].map(|x| x.convert(a.element())))
}

/// The bands are the lower, the main and the upper diagonal, each with an element for every row.
/// A singular matrix gives NaN, unless its pivots may be perturbed.
pub fn solve_tridiagonal<'b>(
    bands: [Tensor<'b>; 3],
    b: Tensor<'b>,
    perturbs: bool,
) -> Result<Tensor<'b>> {
    let operands = [bands[0], bands[1], bands[2], b].map(widened);
    let solution = if perturbs {
        let call = CustomCall {
            target: "tridiagonal_solve_perturbed_ffi".into(),
            config: Setting::Dictionary(Default::default()),
            results: vec![operands[3].fixed_ty()],
            has_side_effect: false,
        };
        b.builder.try_add(call, &operands)?[0]
    } else {
        let types: Vec<_> =
            operands.iter().map(|x| x.fixed_ty()).chain([each(b, I32, &[])]).collect();
        call("gtsv", &[], &operands, &types)?[3]
    };
    Ok(solution.convert(b.element()))
}
