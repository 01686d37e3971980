//! Factorizations by reflectors `I - tau v vᴴ`.
//!
//! As in LAPACK, `v` starts with a 1 that is not stored, and the rest of it takes the place of the
//! zeros that it made.

use std::ops::Range;

use crate::block::BlockMut;
use crate::elimination::solve_triangular;
use crate::matrix::{dot, norm, subtract_multiple};
use crate::{Matrix, OneThread, Scalar, Threads};

/// How many reflectors are applied at once, as matrix products.
const PANEL: usize = 32;
/// So many are found one by one.
const LEAST_PANEL: usize = 8;

pub(crate) struct Reflector<T> {
    /// `v` without its leading 1.
    tail: Vec<T>,
    pub tau: T,
}

impl<T: Scalar> Reflector<T> {
    /// The reflector whose adjoint takes `x` to a real multiple of the first axis, which it puts
    /// in `x[0]`. The rest of `x` becomes the rest of `v`.
    pub fn onto_axis(x: &mut [T]) -> Self {
        let (head, mut tau) = (x[0], T::zero());
        if head.to_complex().im != 0.0 || x[1..].iter().any(|x| !x.is_zero()) {
            // A subnormal length would be too coarse to keep the reflector unitary.
            let (mut length, mut lift) = (norm(x), 1.0);
            if length < T::LEAST_NORMAL / T::EPSILON {
                lift = T::EPSILON.powi(-3);
                x.iter_mut().for_each(|x| *x = x.over_real(lift.recip()));
                length = norm(x);
            }
            let length = -length.copysign(head.re().into());
            let divisor = x[0] - T::real(length);
            x[1..].iter_mut().for_each(|x| *x = x.over(divisor));
            x[0] = T::real(length / lift);
            tau = divisor.over_real(-length);
        }
        Self { tail: x[1..].to_vec(), tau }
    }

    /// Multiplies some columns, from row `first` down, by the reflector or its adjoint.
    pub fn apply_left(
        &self,
        adjoint: bool,
        a: &mut Matrix<T>,
        first: usize,
        columns: Range<usize>,
    ) {
        if self.tau.is_zero() {
            return;
        }
        let tau = if adjoint { self.tau.conj() } else { self.tau };
        if let [v1, v2] = self.tail[..] {
            for j in columns {
                let x = &mut a.column_mut(j)[first..first + 3];
                let factor = tau * (x[0] + v1.conj() * x[1] + v2.conj() * x[2]);
                (x[0], x[1], x[2]) = (x[0] - factor, x[1] - factor * v1, x[2] - factor * v2);
            }
            return;
        }
        for j in columns {
            let (head, rest) = a.column_mut(j)[first..][..=self.tail.len()].split_at_mut(1);
            crate::widely(
                #[inline(always)]
                || {
                    let factor = tau * (head[0] + dot(&self.tail, rest));
                    head[0] -= factor;
                    subtract_multiple(rest, factor, &self.tail);
                },
            );
        }
    }

    /// Multiplies some rows, from column `first` on, by the reflector.
    pub fn apply_right(&self, a: &mut Matrix<T>, first: usize, rows: Range<usize>) {
        if self.tau.is_zero() {
            return;
        }
        if let [v1, v2] = self.tail[..] {
            let height = a.rows();
            let mut columns = a.elements[first * height..].chunks_exact_mut(height);
            let [x, y, z] =
                [(); 3].map(|_| &mut columns.next().expect("there are three")[rows.clone()]);
            return crate::widely(
                #[inline(always)]
                || {
                    for ((x, y), z) in x.iter_mut().zip(y).zip(z) {
                        let image = self.tau * (*x + v1 * *y + v2 * *z);
                        (*x, *y, *z) = (*x - image, *y - image * v1.conj(), *z - image * v2.conj());
                    }
                },
            );
        }
        let mut image = a.column(first)[rows.clone()].to_vec();
        for (j, &v) in (first + 1..).zip(&self.tail) {
            subtract_multiple(&mut image, -v, &a.column(j)[rows.clone()]);
        }
        for (j, v) in (first..).zip([T::one()].iter().chain(&self.tail)) {
            subtract_multiple(&mut a.column_mut(j)[rows.clone()], self.tau * v.conj(), &image);
        }
    }
}

/// Replaces `a` by R with the reflectors below it, and returns their taus.
pub fn qr<T: Scalar>(a: &mut Matrix<T>, threads: &dyn Threads) -> Vec<T> {
    let mut taus = Vec::new();
    factor_panels(a, a.columns(), PANEL, &mut taus, threads);
    taus
}

/// Goes on from the last of `taus` to column `end`, so many columns at a time.
fn factor_panels<T: Scalar>(
    a: &mut Matrix<T>,
    end: usize,
    width: usize,
    taus: &mut Vec<T>,
    threads: &dyn Threads,
) {
    let (m, last) = (a.rows(), end.min(a.rows()));
    if end - taus.len() <= if m > 2 * PANEL { LEAST_PANEL } else { PANEL } {
        return taus.extend((taus.len()..last).map(|k| reflect_column(a, k, end)));
    }
    for start in (taus.len()..last).step_by(width) {
        let next = end.min(start + width);
        factor_panels(a, next, LEAST_PANEL, taus, threads);
        if next < end {
            Reflectors::new(a, start, &taus[start..]).apply(
                true,
                a.whole_mut().part(start..m, next..end),
                threads,
            );
        }
    }
}

/// As [`qr`], taking the longest column at each step, after those that `leads` marks. Also returns
/// where each column came from.
pub fn pivoted_qr<T: Scalar>(
    a: &mut Matrix<T>,
    leads: impl Fn(usize) -> bool,
) -> (Vec<T>, Vec<usize>) {
    let (m, n) = (a.rows(), a.columns());
    let mut order: Vec<_> = (0..n).collect();
    order.sort_by_key(|&j| !leads(j));
    *a = Matrix::from_fn(m, n, |i, j| a[(i, order[j])]);
    let mut taus = Vec::new();
    for k in 0..m.min(n) {
        let lengths = (k..n).map(|j| (j, norm(&a.column(j)[k..])));
        let (longest, _) =
            lengths.fold((k, 0.0), |best, next| if next.1 > best.1 { next } else { best });
        if longest > k && !leads(order[k]) {
            let (left, right) = a.column_pair(k, longest);
            left.swap_with_slice(right);
            order.swap(k, longest);
        }
        taus.push(reflect_column(a, k, n));
    }
    (taus, order)
}

fn reflect_column<T: Scalar>(a: &mut Matrix<T>, k: usize, end: usize) -> T {
    let reflector = Reflector::onto_axis(&mut a.column_mut(k)[k..]);
    reflector.apply_left(true, a, k, k + 1..end);
    reflector.tau
}

/// A product of reflectors is `I - V T Vᴴ`.
struct Reflectors<T> {
    v: Matrix<T>,
    /// T's. It has `Vᴴ V` above its diagonal and `1 / tau` on it.
    inverse: Matrix<T>,
}

impl<T: Scalar> Reflectors<T> {
    fn new(packed: &Matrix<T>, start: usize, taus: &[T]) -> Self {
        let mut v = packed.block(start..packed.rows(), start..start + taus.len());
        for (j, tau) in taus.iter().enumerate() {
            let column = v.column_mut(j);
            column[j] = T::one();
            (if tau.is_zero() { column } else { &mut column[..j] }).fill(T::zero());
        }
        let mut inverse = v.whole().adjoint_times(v.whole());
        for (j, &tau) in taus.iter().enumerate() {
            inverse[(j, j)] = if tau.is_zero() { T::one() } else { T::one().over(tau) };
        }
        Self { v, inverse }
    }

    fn apply(self, adjoint: bool, c: BlockMut<T>, threads: &dyn Threads) {
        let inverse = if adjoint { self.inverse.adjoint() } else { self.inverse };
        threads.each(c.in_panels(PANEL), &|c| {
            let weights = solve_triangular(
                inverse.clone(),
                adjoint,
                false,
                self.v.whole().adjoint_times(c.shared()),
                &OneThread,
            );
            c.add_product(-1.0, self.v.whole(), weights.whole());
        });
    }
}

/// `Q c` or `Qᴴ c`, where Q is the product of the reflectors below the diagonal of `packed`.
pub fn multiply_by_q<T: Scalar>(
    packed: &Matrix<T>,
    taus: &[T],
    adjoint: bool,
    c: Matrix<T>,
    threads: &dyn Threads,
) -> Matrix<T> {
    reflect(packed, taus, adjoint, c, |_| 0, threads)
}

/// As many of the columns of that Q as `packed` has.
pub fn q<T: Scalar>(packed: &Matrix<T>, taus: &[T], threads: &dyn Threads) -> Matrix<T> {
    reflect(
        packed,
        taus,
        false,
        Matrix::identity(packed.rows(), packed.columns()),
        |start| start,
        threads,
    )
}

/// From a row down, the columns before `first_column` of that row are still zero.
fn reflect<T: Scalar>(
    packed: &Matrix<T>,
    taus: &[T],
    adjoint: bool,
    mut c: Matrix<T>,
    first_column: fn(usize) -> usize,
    threads: &dyn Threads,
) -> Matrix<T> {
    let (m, width) = (c.rows(), c.columns());
    let size = if width >= PANEL { PANEL } else { 1 };
    let panels = taus.len().div_ceil(size);
    for panel in 0..panels {
        let start = size * if adjoint { panel } else { panels - 1 - panel };
        let columns = first_column(start)..width;
        match &taus[start..taus.len().min(start + size)] {
            &[tau] => Reflector { tail: packed.column(start)[start + 1..].to_vec(), tau }
                .apply_left(adjoint, &mut c, start, columns),
            taus => Reflectors::new(packed, start, taus).apply(
                adjoint,
                c.whole_mut().part(start..m, columns),
                threads,
            ),
        }
    }
    c
}

/// Replaces `a` by a similar Hessenberg matrix with the reflectors below it, and returns their
/// taus. Outside the rows and columns `active`, `a` is taken to be triangular already.
pub fn hessenberg<T: Scalar>(a: &mut Matrix<T>, active: Range<usize>) -> Vec<T> {
    let n = a.rows();
    let mut taus = vec![T::zero(); n.saturating_sub(1)];
    for first in active.start + 1..active.end {
        let reflector = Reflector::onto_axis(&mut a.column_mut(first - 1)[first..active.end]);
        reflector.apply_right(a, first, 0..active.end);
        reflector.apply_left(true, a, first, first..n);
        taus[first - 1] = reflector.tau;
    }
    taus
}
