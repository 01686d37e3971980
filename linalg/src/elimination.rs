//! Triangular systems and the factorizations that lead to them.
//!
//! Each halves a large problem, which leaves most of the work to matrix products.

use crate::matrix::subtract_multiple;
use crate::{Matrix, Scalar};

/// The order up to which plain loops beat halving.
const SMALL: usize = 24;

/// Replaces `b` by the solution of `a x = b`. Only the chosen triangle of `a` is read.
pub fn solve_triangular<T: Scalar>(
    a: Matrix<T>,
    lower: bool,
    unit_diagonal: bool,
    mut b: Matrix<T>,
) -> Matrix<T> {
    if !lower {
        return solve_triangular(a.reversed(), true, unit_diagonal, b.reversed()).reversed();
    }
    let (n, width) = (b.rows(), b.columns());
    if n <= SMALL {
        for j in 0..width {
            let x = b.column_mut(j);
            for k in 0..n {
                if !unit_diagonal {
                    x[k] = x[k].over(a[(k, k)]);
                }
                let (known, rest) = x.split_at_mut(k + 1);
                subtract_multiple(rest, known[k], &a.column(k)[k + 1..]);
            }
        }
        return b;
    }
    let half = n / 2;
    let top = solve_triangular(
        a.block(0..half, 0..half),
        true,
        unit_diagonal,
        b.block(0..half, 0..width),
    );
    let mut bottom = b.block(half..n, 0..width);
    bottom.add_product(-1.0, &a.block(half..n, 0..half), &top);
    b.set_block(0, 0, &top);
    b.set_block(half, 0, &solve_triangular(a.block(half..n, half..n), true, unit_diagonal, bottom));
    b
}

/// The lower factor of the matrix whose lower triangle is given, with zeros above it, or the order
/// of the first leading minor that is not positive.
pub fn cholesky<T: Scalar>(mut a: Matrix<T>) -> Result<Matrix<T>, usize> {
    let n = a.rows();
    if n <= SMALL {
        for j in 0..n {
            for k in 0..j {
                let (known, column) = a.column_pair(k, j);
                subtract_multiple(&mut column[j..], known[j].conj(), &known[j..]);
            }
            let column = a.column_mut(j);
            let root = Some(column[j].re()).filter(|&pivot| pivot > 0.0).ok_or(j + 1)?.sqrt();
            column[..j].fill(T::zero());
            column[j] = root.into();
            column[j + 1..].iter_mut().for_each(|x| *x = *x / root);
        }
        return Ok(a);
    }
    let half = n / 2;
    let first = cholesky(a.block(0..half, 0..half))?;
    a.set_block(0, 0, &first);
    let beside = solve_triangular(first, true, false, a.block(half..n, 0..half).adjoint());
    let below = beside.adjoint();
    let mut rest = a.block(half..n, half..n);
    rest.add_product(-1.0, &below, &beside);
    a.set_block(half, 0, &below);
    a.set_block(0, half, &Matrix::filled(half, n - half, T::zero()));
    a.set_block(half, half, &cholesky(rest).map_err(|order| half + order)?);
    Ok(a)
}

/// Replaces `a` by its packed LU factors, and returns the row that each row was swapped with. A
/// singular matrix leaves a zero on the diagonal.
pub fn lu<T: Scalar>(a: &mut Matrix<T>) -> Vec<usize> {
    let (m, n) = (a.rows(), a.columns());
    if m.min(n) <= SMALL {
        return (0..m.min(n)).map(|k| eliminate(a, k)).collect();
    }
    let half = m.min(n) / 2;
    let (mut left, mut right) = (a.block(0..m, 0..half), a.block(0..m, half..n));
    let mut swaps = lu(&mut left);
    swap_rows(&mut right, 0, &swaps);
    let top = solve_triangular(
        left.block(0..half, 0..half),
        true,
        true,
        right.block(0..half, 0..n - half),
    );
    let mut rest = right.block(half..m, 0..n - half);
    rest.add_product(-1.0, &left.block(half..m, 0..half), &top);
    swaps.extend(lu(&mut rest).into_iter().map(|row| half + row));
    swap_rows(&mut left, half, &swaps[half..]);
    a.set_block(0, 0, &left);
    a.set_block(0, half, &top);
    a.set_block(half, half, &rest);
    swaps
}

/// One step of Gaussian elimination. Returns the pivot's row.
fn eliminate<T: Scalar>(a: &mut Matrix<T>, k: usize) -> usize {
    let size = |i: usize| a[(i, k)].l1_norm();
    let row = (k + 1..a.rows()).fold(k, |best, i| if size(i) > size(best) { i } else { best });
    swap_rows(a, k, &[row]);
    let pivot = a[(k, k)];
    if !pivot.is_zero() {
        a.column_mut(k)[k + 1..].iter_mut().for_each(|x| *x = x.over(pivot));
    }
    for j in k + 1..a.columns() {
        let (multipliers, column) = a.column_pair(k, j);
        let (above, below) = column.split_at_mut(k + 1);
        subtract_multiple(below, above[k], &multipliers[k + 1..]);
    }
    row
}

fn swap_rows<T: Scalar>(a: &mut Matrix<T>, first: usize, swaps: &[usize]) {
    for j in 0..a.columns() {
        let column = a.column_mut(j);
        swaps.iter().enumerate().for_each(|(i, &other)| column.swap(first + i, other));
    }
}

/// The format that a solution must stay finite in, even if the matrix is singular.
#[derive(Clone, Copy)]
pub struct Perturbation {
    pub epsilon: f64,
    pub largest: f64,
}

impl Perturbation {
    /// Replaces a pivot that would make the quotient overflow by one of about `epsilon * scale`.
    fn divide<T: Scalar>(self, dividend: T, mut pivot: T, scale: f64) -> T {
        let mut size = self.epsilon * if scale > 0.0 { scale } else { 1.0 };
        while (pivot.is_zero() || dividend.abs() > pivot.abs() * self.largest)
            && size <= self.largest
        {
            size = size.max(f64::MIN_POSITIVE);
            (pivot, size) = (<T as From<f64>>::from(size.copysign(pivot.re())), 2.0 * size);
        }
        dividend.over(pivot)
    }
}

/// Solves a tridiagonal system with partial pivoting, or gives the position, from 1, of a zero
/// pivot that it may not perturb. `bands` has a row for each equation: the elements before, on and after the diagonal.
pub fn solve_tridiagonal<T: Scalar>(
    mut bands: Vec<[T; 3]>,
    mut b: Matrix<T>,
    perturbation: Option<Perturbation>,
) -> Result<Matrix<T>, usize> {
    let n = bands.len();
    let Some(first) = bands.first_mut() else { return Ok(b) };
    // A finished row starts at the diagonal, and pivoting may fill its third place.
    *first = [first[1], first[2], T::zero()];
    for i in 1..n {
        if bands[i][0].l1_norm() > bands[i - 1][0].l1_norm() {
            bands.swap(i - 1, i);
            swap_rows(&mut b, i - 1, &[i]);
        }
        let (pivot, row) = (bands[i - 1], bands[i]);
        let factor = if pivot[0].is_zero() { T::zero() } else { row[0].over(pivot[0]) };
        bands[i] = [row[1] - factor * pivot[1], row[2] - factor * pivot[2], T::zero()];
        for j in 0..b.columns() {
            b[(i, j)] = b[(i, j)] - factor * b[(i - 1, j)];
        }
    }
    if let (Some(zero), None) = (bands.iter().position(|row| row[0].is_zero()), perturbation) {
        return Err(zero + 1);
    }
    let scale = bands.iter().flatten().fold(0.0, |most: f64, a| most.max(a.l1_norm()));
    for j in 0..b.columns() {
        let x = b.column_mut(j);
        for i in (0..n).rev() {
            let known = bands[i][1..].iter().zip(&x[i + 1..]);
            let (rest, pivot) = (known.fold(x[i], |rest, (&a, &x)| rest - a * x), bands[i][0]);
            x[i] = perturbation.map_or(rest.over(pivot), |p| p.divide(rest, pivot, scale));
        }
    }
    Ok(b)
}
