//! Hermitian eigenproblems and singular values. faer sees only finite matrices of moderate scale.
//!
//! It solves small problems whole. Larger ones are reduced to a band, which is then divided among threads.

use num_complex::ComplexFloat;

use crate::{Matrix, Scalar, Threads, bidiagonal, hermitian, householder};

/// Above this order, vectors come quicker by divide and conquer.
const LEAST_DIVIDED: usize = 48;

/// Which singular vectors to compute: all, as many as there are values, or none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vectors {
    Full,
    Thin,
    None,
}

/// `a = u diag(values) vᴴ`, with the values descending.
pub struct Svd<T> {
    pub values: Vec<f64>,
    pub u: Matrix<T>,
    pub v: Matrix<T>,
}

/// Ascending eigenvalues, and eigenvectors in columns.
pub type HermitianEigen<T> = (Vec<f64>, Matrix<T>);

/// Reads the lower triangle. None if an element there is not finite or the iteration does not converge.
pub fn hermitian_eigen<T: Scalar>(
    mut a: Matrix<T>,
    threads: &dyn Threads,
) -> Option<HermitianEigen<T>> {
    if a.rows() == 0 {
        return Some((Vec::new(), a));
    }
    for j in 0..a.columns() {
        a.column_mut(j)[..j].fill(T::zero());
        a[(j, j)] = T::real(a[(j, j)].re().into());
    }
    let scale = a.normalize()?;
    let (values, vectors) = match a.rows() {
        ..=LEAST_DIVIDED => (T::FAER.hermitian_eigen)(&a)?,
        _ => (T::FAER.divided_eigen)(a, threads),
    };
    Some((values.iter().map(|value| value * scale).collect(), vectors))
}

/// None as for [`hermitian_eigen`].
pub fn singular_values<T: Scalar>(
    mut a: Matrix<T>,
    vectors: Vectors,
    threads: &dyn Threads,
) -> Option<Svd<T>> {
    let scale = a.normalize()?;
    let svd = match vectors == Vectors::None || a.rows().min(a.columns()) <= LEAST_DIVIDED {
        true => (T::FAER.svd)(&a, vectors)?,
        false => (T::FAER.divided_svd)(a, vectors == Vectors::Full, threads),
    };
    Some(Svd { values: svd.values.iter().map(|value| value * scale).collect(), ..svd })
}

fn magnitude<T: Scalar>(x: T) -> f64 {
    x.to_complex().norm()
}

/// The factors of unit length that make a chain of numbers real: each is the last times the next number's.
fn phases<T: Scalar>(chain: impl Iterator<Item = T>) -> Vec<T> {
    let mut phase = T::one();
    let next = |x: T| {
        let x = (x.to_complex() / magnitude(x)) * phase.to_complex();
        phase = if x.is_finite() { T::from_complex(x / x.norm()) } else { T::one() };
        phase
    };
    [T::one()].into_iter().chain(chain.map(next)).collect()
}

/// An identity matrix whose corner has some columns of `vectors`, with each row times its phase.
fn in_phase<T: Scalar>(
    vectors: &Matrix<T::Part>,
    order: impl Iterator<Item = usize>,
    phases: &[T],
    [rows, columns]: [usize; 2],
) -> Matrix<T> {
    let mut turned = Matrix::identity(rows, columns);
    for (j, source) in order.enumerate() {
        for ((to, &x), &phase) in
            turned.column_mut(j).iter_mut().zip(vectors.column(source)).zip(phases)
        {
            *to = T::real(x.re().into()) * phase;
        }
    }
    turned
}

pub(crate) fn divided_eigen<T: Scalar>(
    mut a: Matrix<T>,
    threads: &dyn Threads,
) -> HermitianEigen<T> {
    let (n, taus) = (a.rows(), hermitian::tridiagonalize(&mut a));
    let band = |offset: usize| Vec::from_iter((offset..n).map(|i| a[(i, i - offset)].re().into()));
    let (values, vectors) = bidiagonal::tridiagonal_eigen(&band(0), &band(1), threads);
    let mut order = Vec::from_iter(0..n);
    order.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
    let vectors = in_phase(&vectors, order.iter().copied(), &vec![T::one(); n], [n, n]);
    // A column further right, the reflectors lie as those of a QR factorization do.
    a.elements.rotate_right(n);
    let taus = [&[T::zero()], &taus[..]].concat();
    let values = order.iter().map(|&j| values[j]).collect();
    (values, householder::multiply_by_q(&a, &taus, false, vectors, threads))
}

pub(crate) fn divided_svd<T: Scalar>(
    mut a: Matrix<T>,
    is_full: bool,
    threads: &dyn Threads,
) -> Svd<T> {
    let (m, n) = (a.rows(), a.columns());
    let shape = [m, if is_full { m } else { n }];
    if m < n {
        let Svd { values, u, v } = divided_svd(a.adjoint(), is_full, threads);
        return Svd { values, u: v, v: u };
    }
    // Most of a QR factorization is matrix products, and little of a bidiagonal one.
    if 2 * m > 3 * n {
        let taus = householder::qr(&mut a, threads);
        let r = Matrix::from_fn(n, n, |i, j| if i <= j { a[(i, j)] } else { T::zero() });
        let (svd, mut u) = (divided_svd(r, false, threads), Matrix::identity(shape[0], shape[1]));
        u.set_block(0, 0, &svd.u);
        return Svd { u: householder::multiply_by_q(&a, &taus, false, u, threads), ..svd };
    }
    let [left, right] = (T::FAER.bidiagonalize)(&mut a);
    let band = |offset: usize| Vec::from_iter((offset..n).map(|j| magnitude(a[(j - offset, j)])));
    let svd = bidiagonal::singular_values(&band(0), &band(1), true, threads);
    // The phases of columns and rows take turns.
    let zigzag = |k: usize| {
        if k.is_multiple_of(2) { a[(k / 2, k / 2)] } else { a[(k / 2, k / 2 + 1)].conj() }
    };
    let both = phases((0..2 * n - 1).map(zigzag));
    let side = |first: usize| Vec::from_iter(both[first..].iter().step_by(2).copied());
    let (mut u, mut v) =
        (in_phase(&svd.u, 0..n, &side(1), shape), in_phase(&svd.v, 0..n, &side(0), [n, n]));
    (T::FAER.reflect)(a.whole(), &left, u.whole_mut(), threads);
    let (basis, right) = (a.block(0..n - 1, 1..n).adjoint(), right.map(T::conj));
    (T::FAER.reflect)(basis.whole(), &right, v.whole_mut().with_rows(1..n), threads);
    Svd { values: svd.values, u, v }
}
