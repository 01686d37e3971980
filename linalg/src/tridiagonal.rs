//! Tridiagonal systems.

use crate::elimination::swap_rows;
use crate::{Double, Matrix};

/// The format that a solution must stay finite in, even if the matrix is singular.
#[derive(Clone, Copy)]
pub struct Perturbation {
    pub epsilon: f64,
    pub largest: f64,
}

impl Perturbation {
    /// Replaces a pivot that would make the quotient overflow by one of about `epsilon * scale`.
    fn divide<T: Double>(self, dividend: T, mut pivot: T, scale: f64) -> T {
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
/// pivot that it may not perturb. `bands` has a row for each equation: the elements before, on and
/// after the diagonal.
pub fn solve<T: Double>(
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
            swap_rows(&mut b.whole_mut(), i - 1, &[i]);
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
