//! Factorizations by reflectors `I - tau v vᴴ`.
//!
//! As in LAPACK, `v` starts with a 1 that is not stored, and the rest of it takes the place of the
//! zeros that it made.

use std::ops::Range;

use crate::elimination::solve_triangular;
use crate::matrix::{dot, norm, subtract_multiple};
use crate::{Matrix, OneThread, Scalar};

/// How many reflectors are applied at once, as matrix products.
const PANEL: usize = 32;

pub(crate) struct Reflector<T> {
    /// `v` without its leading 1.
    tail: Vec<T>,
    tau: T,
}

impl<T: Scalar> Reflector<T> {
    /// The reflector whose adjoint takes `x` to a real multiple of the first axis, which it puts
    /// in `x[0]`. The rest of `x` becomes the rest of `v`.
    pub fn onto_axis(x: &mut [T]) -> Self {
        let (head, mut tau) = (x[0], T::zero());
        if head.im() != 0.0 || x[1..].iter().any(|x| !x.is_zero()) {
            // A subnormal length would be too coarse to keep the reflector unitary.
            let lift = if norm(x) < 1e-290 { 2f64.powi(200) } else { 1.0 };
            x.iter_mut().for_each(|x| *x = *x * lift);
            let (head, length) = (x[0], -norm(x).copysign(head.re()));
            let divisor = head - length.into();
            x[1..].iter_mut().for_each(|x| *x = x.over(divisor));
            x[0] = (length / lift).into();
            tau = divisor / -length;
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
        for j in columns {
            let (head, rest) = a.column_mut(j)[first..][..=self.tail.len()].split_at_mut(1);
            let factor = tau * (head[0] + dot(&self.tail, rest));
            head[0] -= factor;
            subtract_multiple(rest, factor, &self.tail);
        }
    }

    /// Multiplies the first `rows` rows, from column `first` on, by the reflector.
    pub fn apply_right(&self, a: &mut Matrix<T>, first: usize, rows: usize) {
        if self.tau.is_zero() {
            return;
        }
        let mut image = a.column(first)[..rows].to_vec();
        for (j, &v) in (first + 1..).zip(&self.tail) {
            subtract_multiple(&mut image, -v, a.column(j));
        }
        for (j, v) in (first..).zip([T::one()].iter().chain(&self.tail)) {
            subtract_multiple(a.column_mut(j), self.tau * v.conj(), &image);
        }
    }
}

/// Replaces `a` by R with the reflectors below it, and returns their taus.
pub fn qr<T: Scalar>(a: &mut Matrix<T>) -> Vec<T> {
    let (m, n) = (a.rows(), a.columns());
    let mut taus = Vec::new();
    for start in (0..m.min(n)).step_by(PANEL) {
        let end = m.min(n).min(start + PANEL);
        taus.extend((start..end).map(|k| reflect_column(a, k, end)));
        let rest = multiply_by_q(
            &a.block(start..m, start..end),
            &taus[start..],
            true,
            a.block(start..m, end..n),
        );
        a.set_block(start, end, &rest);
    }
    taus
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

/// `Q c` or `Qᴴ c`, where Q is the product of the reflectors below the diagonal of `packed`.
pub fn multiply_by_q<T: Scalar>(
    packed: &Matrix<T>,
    taus: &[T],
    adjoint: bool,
    mut c: Matrix<T>,
) -> Matrix<T> {
    let (m, width) = (c.rows(), c.columns());
    let size = if width >= PANEL { PANEL } else { 1 };
    let panels = taus.len().div_ceil(size);
    for panel in 0..panels {
        let start = size * if adjoint { panel } else { panels - 1 - panel };
        let taus = &taus[start..taus.len().min(start + size)];
        if let [tau] = *taus {
            let tail = packed.column(start)[start + 1..].to_vec();
            Reflector { tail, tau }.apply_left(adjoint, &mut c, start, 0..width);
            continue;
        }
        // The product is I - V T Vᴴ, where T's inverse is Vᴴ V above the diagonal and 1/tau on it.
        let v = Matrix::from_fn(m - start, taus.len(), |i, j| match i.cmp(&j) {
            std::cmp::Ordering::Equal if !taus[j].is_zero() => T::one(),
            std::cmp::Ordering::Greater if !taus[j].is_zero() => packed[(start + i, start + j)],
            _ => T::zero(),
        });
        let v_adjoint = v.adjoint();
        let mut inverse = v_adjoint.product(&v);
        for (j, &tau) in taus.iter().enumerate() {
            inverse[(j, j)] = if tau.is_zero() { T::one() } else { T::one().over(tau) };
        }
        let inverse = if adjoint { inverse.adjoint() } else { inverse };
        let mut rest = c.block(start..m, 0..width);
        let weights =
            solve_triangular(inverse, adjoint, false, v_adjoint.product(&rest), &OneThread);
        rest.add_product(-1.0, &v, &weights);
        c.set_block(start, 0, &rest);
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
        reflector.apply_right(a, first, active.end);
        reflector.apply_left(true, a, first, first..n);
        taus[first - 1] = reflector.tau;
    }
    taus
}
