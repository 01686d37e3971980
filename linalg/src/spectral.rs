//! Hermitian eigenproblems and singular values. faer sees only finite matrices of moderate scale.

use crate::matrix::norm;
use crate::{Matrix, Scalar};

/// Above this order, singular vectors come quicker by divide and conquer.
pub(crate) const LEAST_DIVIDED: usize = 64;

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

/// None if an element is not finite or the iteration does not converge.
pub fn hermitian_eigen<T: Scalar>(a: &Matrix<T>) -> Option<HermitianEigen<T>> {
    if a.rows() == 0 {
        return Some((Vec::new(), a.clone()));
    }
    let (a, scale) = a.normalized()?;
    let (values, vectors) = (T::FAER.hermitian_eigen)(&a)?;
    Some((values.iter().map(|value| value * scale).collect(), vectors))
}

/// None as for [`hermitian_eigen`].
pub fn singular_values<T: Scalar>(a: &Matrix<T>, vectors: Vectors) -> Option<Svd<T>> {
    let (a, scale) = a.normalized()?;
    // faer's divide and conquer gives wrong factors or none for some graded and rank-deficient matrices.
    // Its QR iteration does not.
    let divides = vectors != Vectors::None && a.rows().min(a.columns()) > LEAST_DIVIDED;
    let quick = divides.then(|| (T::FAER.svd)(&a, vectors, true)).flatten();
    let svd =
        quick.filter(|svd| svd.passes_probes(&a)).or_else(|| (T::FAER.svd)(&a, vectors, false))?;
    Some(Svd { values: svd.values.iter().map(|value| value * scale).collect(), ..svd })
}

impl<T: Scalar> Svd<T> {
    /// Whether a few arbitrary vectors find the factors unitary and their product `a`, as a stable
    /// method leaves them.
    fn passes_probes(&self, a: &Matrix<T>) -> bool {
        const PROBES: usize = 4;
        let count = self.values.len();
        let probes = |len: usize| {
            Matrix::from_fn(len, PROBES, |i, j| {
                T::real(((i * PROBES + j + 1) as f64).powi(2).sin())
            })
        };
        let agree = |found: &Matrix<T>, expected: &Matrix<T>, size: f64| {
            let errors =
                Vec::from_iter(found.elements.iter().zip(&expected.elements).map(|(&x, &y)| x - y));
            norm(&errors) <= 8.0 * T::EPSILON * (count as f64).sqrt() * size
        };
        let is_unitary = |q: &Matrix<T>| {
            let x = probes(q.columns());
            agree(&q.whole().adjoint_times(q.product(&x).whole()), &x, norm(&x.elements))
        };
        let x = probes(a.columns());
        let turned = self.v.whole().adjoint_times(x.whole());
        let stretch = |i: usize, j| {
            if i < count { turned[(i, j)] * T::real(self.values[i]) } else { T::zero() }
        };
        let image = self.u.product(&Matrix::from_fn(self.u.columns(), PROBES, stretch));
        self.values.is_sorted_by(|a, b| a >= b && *b >= 0.0)
            && is_unitary(&self.u)
            && is_unitary(&self.v)
            && agree(&image, &a.product(&x), norm(&self.values) * (PROBES as f64).sqrt())
    }
}
