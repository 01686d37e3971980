//! The LAPACK calls that JAX emits for CPUs, and the two QR calls that it emits for other platforms.
//!
//! Tensors keep their logical meaning, whatever layouts the call asks for. `info` is an i32 for
//! each matrix, zero on success. A failure also makes that matrix's results NaN. Results that
//! LAPACK uses as scratch are zero.

use hlo::ElementType::{self, I32};
use hlo::ops::{Transposition, TriangularSolve};
use hlo::{Result, Type, require};
use linalg::schur::{self, Schur};
use linalg::spectral::{self, Vectors};
use linalg::{Double, Matrix, Scalar, elimination, hermitian, householder, tridiagonal};
use num_complex::Complex64;

use super::batched::{Batch, by_scalar};
use super::item::Item;
use super::options::size;
use super::{BuiltIn, Function, stablehlo};
use crate::LibraryCall;

const TRIANGLES: &[(&str, bool)] = &[("L", true), ("U", false)];
const WANTED: &[(&str, bool)] = &[("V", true), ("N", false)];

pub(super) fn find(target: &str) -> Option<BuiltIn> {
    let routine = match target {
        "Qr" => "geqrf",
        "tridiagonal_solve_perturbed_ffi" => return Some(by_scalar!(perturbed_gtsv)),
        "ProductOfElementaryHouseholderReflectors" => "orgqr",
        _ => target
            .strip_prefix("lapack_")?
            .strip_suffix("_ffi")?
            .strip_prefix(['s', 'd', 'c', 'z'])?,
    };
    Some(match routine {
        "potrf" => by_scalar!(potrf, f32),
        "getrf" => by_scalar!(getrf, f32),
        "trsm" => by_scalar!(trsm, f32),
        "gtsv" => by_scalar!(gtsv),
        "geqrf" => by_scalar!(geqrf, f32),
        "geqp3" => by_scalar!(geqp3),
        "orgqr" | "ungqr" => by_scalar!(orgqr, f32),
        "ormqr" | "unmqr" => by_scalar!(ormqr, f32),
        "gehrd" => by_scalar!(gehrd),
        "sytrd" | "hetrd" => by_scalar!(sytrd),
        "syevd" | "heevd" => by_scalar!(syevd, f32),
        "gesdd" | "gesvd" => by_scalar!(gesdd, f32),
        "geev" => by_scalar!(geev),
        "gees" => by_scalar!(gees),
        _ => return None,
    })
}

/// The batch of a call whose first operand holds m×n matrices.
fn matrices(site: &LibraryCall) -> Result<(Batch<'_>, usize, usize)> {
    let batch = Batch::new(site, 2)?;
    let (m, n) = (batch.core[0], batch.core[1]);
    Ok((batch, m, n))
}

fn squares(site: &LibraryCall) -> Result<(Batch<'_>, usize, [Type; 1])> {
    let (batch, n, _) = matrices(site)?;
    let square = batch.like(&[n, n]);
    Ok((batch, n, [square]))
}

impl Batch<'_> {
    fn info(&self) -> Type {
        self.of(I32, &[])
    }

    fn reals(&self, n: usize) -> Type {
        self.of(self.element.real(), &[n])
    }

    /// Complex eigenvalues, which for a real matrix come as two real vectors.
    fn eigenvalues(&self, n: usize) -> Vec<Type> {
        vec![self.like(&[n]); if self.element.is_complex() { 1 } else { 2 }]
    }
}

impl Item<'_, '_, '_> {
    fn vector<T: Scalar>(&self, operand: usize) -> Vec<T> {
        self.turned(operand, true).column(0).to_vec()
    }

    fn set_vector<T: Scalar>(&mut self, result: usize, vector: &[T]) {
        self.set(result, |_, j| vector[j]);
    }

    /// LAPACK counts from 1.
    fn set_positions(&mut self, result: usize, positions: &[usize]) {
        self.set(result, |_, j| (positions[j] + 1) as f64);
    }

    /// Returns the number of the next result.
    fn set_eigenvalues<T: Scalar>(&mut self, result: usize, values: &[Complex64]) -> usize {
        self.set_vector(result, values);
        if T::IS_COMPLEX {
            return result + 1;
        }
        self.set(result + 1, |_, j| values[j].im);
        result + 2
    }
}

fn potrf<T: Scalar + bytemuck::Pod>(site: &LibraryCall) -> Result<Function> {
    let ((batch, _, a), lower) = (squares(site)?, site.choice("uplo", TRIANGLES)?);
    batch
        .routine(&a, &[a[0].clone(), batch.info()], move |item| stablehlo::factor::<T>(item, lower))
}

fn getrf<T: Scalar>(site: &LibraryCall) -> Result<Function> {
    let (batch, m, n) = matrices(site)?;
    let results = [batch.like(&[m, n]), batch.of(I32, &[m.min(n)]), batch.info()];
    batch.routine(&results[..1], &results, |item| {
        let mut a = item.matrix::<T>(0);
        let swaps = elimination::lu(&mut a, item.threads);
        let zero_pivot = (0..swaps.len()).find(|&k| a[(k, k)].is_zero());
        item.set_matrix(0, &a);
        item.set_positions(1, &swaps);
        item.set_vector(2, &[zero_pivot.map_or(0.0, |k| (k + 1) as f64)]);
    })
}

fn trsm<T: Scalar + bytemuck::Pod>(site: &LibraryCall) -> Result<Function> {
    let transpositions = [
        ("N", Transposition::None),
        ("T", Transposition::Transpose),
        ("C", Transposition::Adjoint),
    ];
    let op = TriangularSolve {
        left_side: site.choice("side", &[("L", true), ("R", false)])?,
        lower: site.choice("uplo", TRIANGLES)?,
        unit_diagonal: site.choice("diag", &[("U", true), ("N", false)])?,
        transposition: site.choice("trans_x", &transpositions)?,
    };
    stablehlo::solve::<T>(site, op)
}

fn gtsv<T: Double>(site: &LibraryCall) -> Result<Function> {
    let batch = Batch::new(site, 1)?;
    let n = batch.core[0];
    let band = || batch.like(&[n]);
    let results = [band(), band(), band(), batch.like(&[n, batch.dim(3, 1)]), batch.info()];
    batch.routine(&results[..4], &results, move |item| {
        item.clear(0);
        match tridiagonal::solve(band_rows::<T>(item), item.matrix(3), None) {
            Ok(x) => item.set_matrix(3, &x),
            Err(position) => item.fail(position),
        }
    })
}

/// As `gtsv`, with only the solution as its result, which is finite for a singular matrix too.
fn perturbed_gtsv<T: Double>(site: &LibraryCall) -> Result<Function> {
    let batch = Batch::new(site, 1)?;
    let n = batch.core[0];
    let band = || batch.like(&[n]);
    let operands = [band(), band(), band(), batch.like(&[n, batch.dim(3, 1)])];
    let (epsilon, largest) = match operands[0].element.real() {
        ElementType::F64 => (f64::EPSILON, f64::MAX),
        _ => (f32::EPSILON.into(), f32::MAX.into()),
    };
    let perturbation = Some(tridiagonal::Perturbation { epsilon, largest });
    batch.routine(&operands, &operands[3..], move |item| {
        let x = tridiagonal::solve(band_rows::<T>(item), item.matrix(3), perturbation);
        item.set_matrix(0, &x.expect("no pivot is refused"));
    })
}

fn band_rows<T: Scalar>(item: &Item) -> Vec<[T; 3]> {
    let bands = [0, 1, 2].map(|operand| item.vector::<T>(operand));
    (0..bands[0].len()).map(|i| bands.each_ref().map(|band| band[i])).collect()
}

fn geqrf<T: Scalar>(site: &LibraryCall) -> Result<Function> {
    let (batch, m, n) = matrices(site)?;
    let results = [batch.like(&[m, n]), batch.like(&[m.min(n)])];
    batch.routine(&results[..1], &results, |item| {
        let mut a = item.matrix::<T>(0);
        item.set_vector(1, &householder::qr(&mut a, item.threads));
        item.set_matrix(0, &a);
    })
}

fn geqp3<T: Scalar>(site: &LibraryCall) -> Result<Function> {
    let (batch, m, n) = matrices(site)?;
    let results = [batch.like(&[m, n]), batch.of(I32, &[n]), batch.like(&[m.min(n)])];
    batch.routine(&results[..2], &results, |item| {
        let (mut a, leading) = (item.matrix::<T>(0), item.vector::<f64>(1));
        let (taus, order) = householder::pivoted_qr(&mut a, |j| leading[j] != 0.0);
        item.set_matrix(0, &a);
        item.set_positions(1, &order);
        item.set_vector(2, &taus);
    })
}

/// The operands that describe a product of reflectors.
fn reflectors(batch: &Batch) -> Result<[Type; 2]> {
    let (count, room) = (batch.dim(1, 1), batch.core[0].min(batch.core[1]));
    require!(count <= room, "expected at most {room} taus, found {count}");
    Ok([batch.like(batch.core), batch.like(&[count])])
}

fn orgqr<T: Scalar>(site: &LibraryCall) -> Result<Function> {
    let batch = Batch::new(site, 2)?;
    let operands = reflectors(&batch)?;
    batch.routine(&operands, &operands[..1], move |item| {
        let q = householder::q::<T>(&item.matrix(0), &item.vector(1), item.threads);
        item.set_matrix(0, &q);
    })
}

fn ormqr<T: Scalar>(site: &LibraryCall) -> Result<Function> {
    let (batch, m, _) = matrices(site)?;
    let (left, adjoint) = (site.flag("left")?, site.flag("transpose")?);
    let [packed, taus] = reflectors(&batch)?;
    let c = batch.like(&if left { [m, batch.dim(2, 1)] } else { [batch.dim(2, 2), m] });
    batch.routine(&[packed, taus, c.clone()], &[c], move |item| {
        // `c Q` is the adjoint of `Qᴴ cᴴ`.
        let turn = |c: Matrix<T>| if left { c } else { c.adjoint() };
        let c = turn(item.matrix(2));
        let product = householder::multiply_by_q(
            &item.matrix(0),
            &item.vector(1),
            adjoint == left,
            c,
            item.threads,
        );
        item.set_matrix(0, &turn(product));
    })
}

fn gehrd<T: Scalar>(site: &LibraryCall) -> Result<Function> {
    let (batch, n, a) = squares(site)?;
    let (low, high) = (site.option("low", "a row", size)?, site.option("high", "a row", size)?);
    require!(low >= 1 && high <= n, "expected rows from 1 to {n}, found {low} to {high}");
    let results = [a[0].clone(), batch.like(&[n.saturating_sub(1)]), batch.info()];
    batch.routine(&a, &results, move |item| {
        let mut a = item.matrix::<T>(0);
        item.set_vector(1, &householder::hessenberg(&mut a, low - 1..high));
        item.set_matrix(0, &a);
    })
}

fn sytrd<T: Scalar>(site: &LibraryCall) -> Result<Function> {
    let ((batch, n, a), lower) = (squares(site)?, site.choice("uplo", TRIANGLES)?);
    let short = n.saturating_sub(1);
    let results =
        [a[0].clone(), batch.reals(n), batch.reals(short), batch.like(&[short]), batch.info()];
    batch.routine(&a, &results, move |item| {
        // The upper triangle is reduced as the lower one is, starting from the other corner.
        let turn = |a: Matrix<T>| if lower { a } else { a.reversed() };
        let given = item.matrix::<T>(0);
        let mut a = turn(given.hermitian(lower));
        let taus = hermitian::tridiagonalize(&mut a);
        let a = turn(a).hermitian(lower);
        item.set(0, |i, j| if i == j || (i > j) == lower { a[(i, j)] } else { given[(i, j)] });
        item.set(1, |_, j| a[(j, j)]);
        item.set(2, |_, j| a[(j + 1, j)]);
        item.set(3, |_, j| taus[if lower { j } else { short - 1 - j }]);
    })
}

fn syevd<T: Scalar>(site: &LibraryCall) -> Result<Function> {
    let ((batch, n, a), lower) = (squares(site)?, site.choice("uplo", TRIANGLES)?);
    batch.routine(&a, &[a[0].clone(), batch.reals(n), batch.info()], move |item| {
        let a = if lower { item.matrix::<T>(0) } else { item.turned(0, true).map(T::conj) };
        let Some((values, vectors)) = spectral::hermitian_eigen(a, item.threads) else {
            return item.fail(1);
        };
        item.set_matrix(0, &vectors);
        item.set_vector(1, &values);
    })
}

fn gesdd<T: Scalar>(site: &LibraryCall) -> Result<Function> {
    let (batch, m, n) = matrices(site)?;
    let vectors =
        site.choice("mode", &[("A", Vectors::Full), ("S", Vectors::Thin), ("N", Vectors::None)])?;
    let k = m.min(n);
    let thin = [batch.like(&[m, k]), batch.like(&[k, n])];
    // Vectors that are not computed may have either shape.
    let is_thin = vectors == Vectors::Thin
        || vectors == Vectors::None && site.call.results.get(2..4) == Some(&thin);
    let [u, v_adjoint] = if is_thin { thin } else { [batch.like(&[m, m]), batch.like(&[n, n])] };
    let results = [batch.like(&[m, n]), batch.reals(k), u, v_adjoint, batch.info()];
    batch.routine(&results[..1], &results, move |item| {
        let Some(svd) = spectral::singular_values(item.matrix::<T>(0), vectors, item.threads)
        else {
            return item.fail(1);
        };
        item.clear(0);
        item.set_vector(1, &svd.values);
        if vectors != Vectors::None {
            item.set_matrix(2, &svd.u);
            item.set_turned(3, &svd.v.map(T::conj), true);
        }
    })
}

fn geev<T: Double>(site: &LibraryCall) -> Result<Function> {
    let (batch, n, a) = squares(site)?;
    let (left, right) =
        (site.choice("compute_left", WANTED)?, site.choice("compute_right", WANTED)?);
    let complex =
        if batch.element.real() == ElementType::F64 { ElementType::C128 } else { ElementType::C64 };
    let mut results = batch.eigenvalues(n);
    results.extend([batch.of(complex, &[n, n]), batch.of(complex, &[n, n]), batch.info()]);
    batch.routine(&a, &results, move |item| {
        let Some(eigen) = schur::eigen(&item.matrix::<T>(0), left, right) else {
            return item.fail(1);
        };
        let next = item.set_eigenvalues::<T>(0, &eigen.values);
        for (result, vectors) in [(next, eigen.left), (next + 1, eigen.right)] {
            vectors.iter().for_each(|vectors| item.set_matrix(result, vectors));
        }
    })
}

fn gees<T: Double>(site: &LibraryCall) -> Result<Function> {
    let (batch, n, a) = squares(site)?;
    site.choice("sort", &[("N", ())])?;
    let results = [vec![a[0].clone(); 2], batch.eigenvalues(n), vec![batch.info(); 2]].concat();
    batch.routine(&a, &results, |item| {
        let Some(schur) = Schur::new(&item.matrix::<T>(0)) else { return item.fail(1) };
        item.set_matrix(0, &schur.t);
        item.set_matrix(1, &schur.z);
        item.set_eigenvalues::<T>(2, &schur.eigenvalues());
    })
}
