//! The Schur form of a general matrix by Francis's double-shift iteration, and its eigenvectors.

use std::ops::Range;

use num_complex::Complex64;

use crate::householder::{Reflector, hessenberg, multiply_by_q};
use crate::matrix::{norm, subtract_multiple};
use crate::{Double, Matrix, OneThread, Scalar};

/// An eigenvalue takes two or three sweeps, so this many means that it will not come.
const MAX_SWEEPS: usize = 300;

/// `a = z t zᴴ`, with `z` unitary and `t` triangular. For each pair of complex eigenvalues a real
/// `t` has a 2×2 block whose diagonal elements are equal.
pub struct Schur<T> {
    pub t: Matrix<T>,
    pub z: Matrix<T>,
}

/// Eigenvectors are columns of unit length whose largest element is real.
pub struct Eigen {
    pub values: Vec<Complex64>,
    pub left: Option<Matrix<Complex64>>,
    pub right: Option<Matrix<Complex64>>,
}

impl<T: Double> Schur<T> {
    /// None if an element is not finite or the iteration does not converge.
    pub fn new(a: &Matrix<T>) -> Option<Self> {
        Self::iterated(a, true)
    }

    /// Unless it is whole, `z` is empty and only the blocks on the diagonal of `t` are right.
    fn iterated(a: &Matrix<T>, is_whole: bool) -> Option<Self> {
        let n = a.rows();
        let mut t = a.clone();
        let scale = t.normalize()?;
        let taus = hessenberg(&mut t, 0..n);
        let mut z = Matrix::identity(if is_whole { n } else { 0 }, n);
        if n > 1 && is_whole {
            let inner = Matrix::identity(n - 1, n - 1);
            z.set_block(
                1,
                1,
                &multiply_by_q(&t.block(1..n, 0..n - 1), &taus, false, inner, &OneThread),
            );
        }
        (0..n).for_each(|j| t.column_mut(j)[n.min(j + 2)..].fill(T::zero()));

        let mut schur = Self { t, z };
        let (mut end, mut sweeps) = (n, 0);
        while end > 0 {
            let start = schur.deflate(end, sweeps);
            if end - start <= 2 {
                schur.split_block(start);
                (end, sweeps) = (start, 0);
            } else if sweeps == MAX_SWEEPS {
                return None;
            } else {
                sweeps += 1;
                schur.sweep(start, end, sweeps % 10 == 0);
            }
        }
        Some(Self { t: schur.t.map(|x| x * scale), z: schur.z })
    }

    /// In the order of the diagonal. Of a pair, the one with a positive imaginary part is first.
    pub fn eigenvalues(&self) -> Vec<Complex64> {
        let t = &self.t;
        let mut values: Vec<_> = (0..t.rows()).map(|i| t[(i, i)].to_complex()).collect();
        for i in (1..t.rows()).filter(|&i| !t[(i, i - 1)].is_zero()) {
            values[i - 1].im = t[(i, i - 1)].abs().sqrt() * t[(i - 1, i)].abs().sqrt();
            values[i].im = -values[i - 1].im;
        }
        values
    }

    /// Zeros the last negligible subdiagonal element before row `end`, and returns its row.
    fn deflate(&mut self, end: usize, sweeps: usize) -> usize {
        let t = &mut self.t;
        // Once progress stalls, small beside the whole matrix is small enough.
        let floor = if sweeps < 30 { f64::MIN_POSITIVE / f64::EPSILON } else { f64::EPSILON };
        let is_negligible = |&i: &usize| {
            let neighbours = t[(i - 1, i - 1)].l1_norm() + t[(i, i)].l1_norm();
            t[(i, i - 1)].l1_norm() <= floor.max(f64::EPSILON * neighbours)
        };
        let start = (1..end).rev().find(is_negligible);
        start.inspect(|&i| t[(i, i - 1)] = T::zero()).unwrap_or(0)
    }

    /// The similarity that takes `direction`, which starts at row `first` of an active block, to that axis.
    fn reflect(&mut self, first: usize, direction: &mut [T], active: Range<usize>) {
        let (n, is_whole) = (self.t.rows(), self.z.rows() > 0);
        let reach = if is_whole { 0..n } else { active.clone() };
        let reflector = Reflector::onto_axis(direction);
        reflector.apply_left(true, &mut self.t, first, first..reach.end);
        reflector.apply_right(&mut self.t, first, reach.start..active.end.min(first + 4));
        if is_whole {
            reflector.apply_right(&mut self.z, first, 0..n);
        }
    }

    fn block_at(&self, i: usize) -> [T; 4] {
        [(i, i), (i, i + 1), (i + 1, i), (i + 1, i + 1)].map(|at| self.t[at])
    }

    /// Shifts by the eigenvalues of the last 2×2 block, or by others to break a cycle.
    fn sweep(&mut self, start: usize, end: usize, exceptional: bool) {
        let [mut a, mut b, mut c, mut d] = self.block_at(end - 2);
        if exceptional {
            let size = c.l1_norm() + self.t[(end - 2, end - 3)].l1_norm();
            d = d + (0.75 * size).into();
            (a, b, c) = (d, (-0.4375 * size).into(), size.into());
        }
        // The first column of the product of the two shifted matrices, over a safe scale.
        let [p, q, r, s] = self.block_at(start);
        let scale = (p - d).l1_norm() + r.l1_norm() + c.l1_norm();
        let (r, below) = (r / scale, self.t[(start + 2, start + 1)]);
        let top = (p - a) * ((p - d) / scale) - b * (c / scale) + q * r;
        self.reflect(start, &mut [top, r * (p - a + (s - d)), r * below], start..end);
        for first in start + 1..end - 1 {
            let bulge = &mut [T::zero(); 3][..3.min(end - first)];
            bulge.copy_from_slice(&self.t.column(first - 1)[first..][..3.min(end - first)]);
            self.reflect(first, bulge, start..end);
            bulge[1..].fill(T::zero());
            self.t.column_mut(first - 1)[first..][..bulge.len()].copy_from_slice(bulge);
        }
    }

    /// Makes the 2×2 block at `i`, if there is one, triangular. If its eigenvalues lie outside the
    /// real numbers, makes its diagonal elements equal instead.
    fn split_block(&mut self, i: usize) {
        while i + 1 < self.t.rows() && !self.t[(i + 1, i)].is_zero() {
            let block = self.block_at(i);
            let [a, b, c, d] = block.map(|x| x / norm(&block));
            let half_gap = (a - d) * 0.5;
            let discriminant = half_gap * half_gap + b * c;
            if T::IS_COMPLEX || discriminant.re() >= 0.0 {
                let root = discriminant.sqrt();
                let agreement = (root.conj() * half_gap).re();
                let flips = agreement < 0.0 || agreement == 0.0 && root.im() < 0.0;
                self.reflect(i, &mut [half_gap + if flips { -root } else { root }, c], i..i + 2);
                self.t[(i + 1, i)] = T::zero();
            } else if a == d {
                return;
            } else {
                let (sin, cos) = ((d - a).re().atan2((b + c).re()) / 2.0).sin_cos();
                self.reflect(i, &mut [cos.into(), sin.into()], i..i + 2);
                let mean = (self.t[(i, i)] + self.t[(i + 1, i + 1)]) * 0.5;
                (self.t[(i, i)], self.t[(i + 1, i + 1)]) = (mean, mean);
            }
        }
    }
}

/// The eigenvalues, and the eigenvectors that are asked for. None as for [`Schur::new`].
pub fn eigen<T: Double>(a: &Matrix<T>, left: bool, right: bool) -> Option<Eigen> {
    let n = a.rows();
    let mut a = a.clone();
    let scale = a.normalize()?;
    let weights = balance(&mut a);
    let schur = Schur::iterated(&a, left || right)?;
    let values = schur.eigenvalues();
    let mut schur = Schur { t: schur.t.map(T::to_complex), z: schur.z.map(T::to_complex) };
    (0..n).for_each(|i| schur.split_block(i));

    let finish = |vectors: Matrix<Complex64>, power: i32| {
        let vectors = schur.z.product(&vectors);
        let mut vectors = Matrix::from_fn(n, n, |i, j| vectors[(i, j)] * weights[i].powi(power));
        for (j, value) in values.iter().enumerate() {
            normalize(vectors.column_mut(j));
            if !T::IS_COMPLEX && value.im == 0.0 {
                vectors.column_mut(j).iter_mut().for_each(|x| x.im = 0.0);
            } else if !T::IS_COMPLEX && value.im < 0.0 {
                let (first, second) = vectors.column_pair(j - 1, j);
                second.iter_mut().zip(first).for_each(|(second, first)| *second = first.conj());
            }
        }
        vectors
    };
    Some(Eigen {
        left: left
            .then(|| finish(triangular_eigenvectors(&schur.t.adjoint().reversed()).reversed(), -1)),
        right: right.then(|| finish(triangular_eigenvectors(&schur.t), 1)),
        values: values.iter().map(|value| value * scale).collect(),
    })
}

/// Scales rows against columns by powers of two until they have like lengths, which keeps the
/// eigenvalues of a badly scaled matrix accurate. Returns the factor of each column.
fn balance<T: Double>(a: &mut Matrix<T>) -> Vec<f64> {
    const MAX_ROUNDS: usize = 50;
    let n = a.rows();
    let mut weights = vec![1.0; n];
    for _ in 0..MAX_ROUNDS {
        let mut changed = false;
        for i in 0..n {
            let (column, row) = (norm(a.column(i)), norm(&a.block(i..i + 1, 0..n).elements));
            let factor = ((row / column).log2() / 2.0).round().exp2();
            let is_in_range = (1e-100..1e100).contains(&(weights[i] * factor));
            if is_in_range && column * factor + row / factor < 0.95 * (column + row) {
                (0..n).for_each(|j| a[(i, j)] = a[(i, j)] / factor);
                a.column_mut(i).iter_mut().for_each(|x| *x = *x * factor);
                weights[i] *= factor;
                changed = true;
            }
        }
        if !changed {
            break;
        }
    }
    weights
}

/// Back substitution. Equal eigenvalues are nudged apart, and growth is scaled away.
fn triangular_eigenvectors(t: &Matrix<Complex64>) -> Matrix<Complex64> {
    let mut vectors = Matrix::identity(t.rows(), t.rows());
    for j in 0..t.rows() {
        let least_gap = (f64::EPSILON * t[(j, j)].l1_norm()).max(1e-150);
        let x: &mut [Complex64] = &mut vectors.column_mut(j)[..=j];
        for i in (0..=j).rev() {
            if i < j {
                let gap = t[(i, i)] - t[(j, j)];
                x[i] = x[i].over(if gap.l1_norm() < least_gap { least_gap.into() } else { gap });
            }
            let size = x[i].l1_norm();
            if size > 1e30 {
                x.iter_mut().for_each(|x| *x /= size);
            }
            let (above, known) = x.split_at_mut(i);
            subtract_multiple(above, known[0], t.column(i));
        }
    }
    vectors
}

fn normalize(x: &mut [Complex64]) {
    let largest =
        (0..x.len()).fold(0, |best, i| if x[i].norm() > x[best].norm() { i } else { best });
    let divisor = x[largest] / x[largest].norm() * norm(x);
    x.iter_mut().for_each(|x| *x = x.over(divisor));
    x[largest].im = 0.0;
}
