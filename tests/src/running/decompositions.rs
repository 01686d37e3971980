//! Each decomposition multiplies back to its matrix: at sizes on both sides of the blocked paths,
//! and for singular, defective and badly scaled matrices.

use linalg::spectral::Vectors;
use linalg::{Matrix, OneThread, Scalar, elimination, householder, schur, spectral};
use num_complex::Complex64;

use crate::compiled::{Random, trials_of};

trials_of!(
    real,
    complex,
    eliminations_in_several_panels,
    a_large_graded_matrix_has_singular_vectors,
    non_finite_input_ends
);

fn real() {
    all::<f64>();
}

fn complex() {
    all::<Complex64>();
}

fn all<T: Scalar>() {
    for (m, n) in [
        (0, 0),
        (3, 0),
        (1, 1),
        (2, 2),
        (3, 3),
        (4, 4),
        (7, 7),
        (5, 9),
        (50, 50),
        (70, 41),
        (34, 70),
    ] {
        for (name, a) in matrices::<T>(m, n) {
            let case = format!("{name} {m}x{n}");
            rectangular(&case, &a);
            if m == n {
                square(&case, &a);
            }
            eliminations(&case, &a);
        }
    }
}

fn matrices<T: Scalar>(m: usize, n: usize) -> Vec<(&'static str, Matrix<T>)> {
    let mut random = Random(11);
    let values: Vec<_> = (0..m * n)
        .map(|_| Complex64::new(random.between(-1.0, 1.0), random.between(-1.0, 1.0)))
        .collect();
    let dense = Matrix::from_fn(m, n, |i, j| T::from_complex(values[i * n + j]));
    let pattern = |is_one: &dyn Fn(usize, usize) -> bool| {
        Matrix::from_fn(m, n, |i, j| f64::from(is_one(i, j)).into())
    };
    vec![
        ("zero", pattern(&|_, _| false)),
        ("ones", pattern(&|_, _| true)),
        ("cycle", pattern(&|i, j| i == (j + 1) % m)),
        ("jordan", pattern(&|i, j| i == j || i == j + 1)),
        ("nilpotent", pattern(&|i, j| i + 1 == j)),
        ("huge", dense.map(|x| x * 1e200)),
        ("tiny", dense.map(|x| x * 1e-200)),
        ("dense", dense),
    ]
}

fn elements<T: Scalar>(a: &Matrix<T>) -> impl Iterator<Item = T> {
    (0..a.columns()).flat_map(|j| a.column(j).iter().copied())
}

fn size<T: Scalar>(a: &Matrix<T>) -> f64 {
    elements(a).map(T::abs).fold(0.0, f64::max)
}

#[track_caller]
fn assert_close<T: Scalar>(case: &str, found: &Matrix<T>, expected: &Matrix<T>, scale: f64) {
    assert_eq!((found.rows(), found.columns()), (expected.rows(), expected.columns()), "{case}");
    assert!(
        elements(found).zip(elements(expected)).all(|(a, b)| (a - b).abs() <= 1e-12 * scale),
        "{case}"
    );
}

#[track_caller]
fn assert_orthonormal<T: Scalar>(case: &str, q: &Matrix<T>) {
    assert_close(case, &q.adjoint().product(q), &Matrix::identity(q.columns(), q.columns()), 1.0);
}

fn upper<T: Scalar>(a: &Matrix<T>) -> Matrix<T> {
    Matrix::from_fn(a.rows(), a.columns(), |i, j| if i <= j { a[(i, j)] } else { T::zero() })
}

fn scale_columns<T: Scalar>(a: &Matrix<T>, factor: impl Fn(usize) -> T) -> Matrix<T> {
    Matrix::from_fn(a.rows(), a.columns(), |i, j| a[(i, j)] * factor(j))
}

fn eliminations<T: Scalar>(case: &str, a: &Matrix<T>) {
    let (m, n, scale) = (a.rows(), a.columns(), size(a));
    let (mut packed, mut order) = (a.clone(), (0..m).collect::<Vec<_>>());
    elimination::lu(&mut packed, &OneThread)
        .into_iter()
        .enumerate()
        .for_each(|(i, other)| order.swap(i, other));
    let l = Matrix::from_fn(m, m, |i, j| {
        if i > j && j < n { packed[(i, j)] } else { f64::from(i == j).into() }
    });
    assert_close(
        case,
        &l.product(&upper(&packed)),
        &Matrix::from_fn(m, n, |i, j| a[(order[i], j)]),
        scale,
    );

    let hermitian =
        Matrix::from_fn(m, m, |i, j| if j < n { a[(i, j)] } else { T::zero() }).hermitian(true);
    let shift = 2.0 * m as f64 * scale + 1e-300;
    let definite =
        Matrix::from_fn(m, m, |i, j| hermitian[(i, j)] + (shift * f64::from(i == j)).into());
    let l = elimination::cholesky(definite.clone(), &OneThread).expect(case);
    assert_close(case, &l.product(&l.adjoint()), &definite, shift);
    let x = elimination::solve_triangular(definite.clone(), false, false, a.clone(), &OneThread);
    assert_close(case, &upper(&definite).product(&x), a, scale);
}

fn eliminations_in_several_panels() {
    for (m, n) in [(301, 301), (150, 333), (290, 170)] {
        eliminations("real", &matrices::<f64>(m, n).pop().unwrap().1);
        eliminations("complex", &matrices::<Complex64>(m, n).pop().unwrap().1);
    }
}

fn rectangular<T: Scalar>(case: &str, a: &Matrix<T>) {
    let (m, n, scale) = (a.rows(), a.columns(), size(a));
    let mut packed = a.clone();
    let taus = householder::qr(&mut packed);
    let q = householder::multiply_by_q(&packed, &taus, false, Matrix::identity(m, m));
    assert_orthonormal(case, &q);
    assert_close(case, &q.product(&upper(&packed)), a, scale);

    let mut packed = a.clone();
    let (taus, order) = householder::pivoted_qr(&mut packed, |_| false);
    let permuted = Matrix::from_fn(m, n, |i, j| a[(i, order[j])]);
    assert_close(
        case,
        &householder::multiply_by_q(&packed, &taus, true, permuted),
        &upper(&packed),
        scale,
    );

    let thin = spectral::singular_values(a, Vectors::Thin).expect(case);
    assert!(thin.values.is_sorted_by(|a, b| a >= b), "{case}");
    assert_close(
        case,
        &scale_columns(&thin.u, |j| thin.values[j].into()).product(&thin.v.adjoint()),
        a,
        scale,
    );
    let full = spectral::singular_values(a, Vectors::Full).expect(case);
    [thin.u, thin.v, full.u, full.v].iter().for_each(|q| assert_orthonormal(case, q));
    let values = spectral::singular_values(a, Vectors::None).expect(case).values;
    assert!(values.iter().zip(&thin.values).all(|(a, b)| (a - b).abs() <= 1e-12 * scale), "{case}");
}

fn square<T: Scalar>(case: &str, a: &Matrix<T>) {
    let (n, scale) = (a.rows(), size(a));
    let hermitian = a.hermitian(true);
    let (values, vectors) = spectral::hermitian_eigen(&hermitian).expect(case);
    assert!(values.is_sorted(), "{case}");
    assert_orthonormal(case, &vectors);
    assert_close(
        case,
        &hermitian.product(&vectors),
        &scale_columns(&vectors, |j| values[j].into()),
        scale,
    );

    let schur::Schur { t, z } = schur::Schur::new(a).expect(case);
    assert_orthonormal(case, &z);
    assert_close(case, &z.product(&t).product(&z.adjoint()), a, scale);
    for (i, j) in (0..n).flat_map(|i| (0..i).map(move |j| (i, j))).filter(|&at| !t[at].is_zero()) {
        assert!(!T::IS_COMPLEX && i == j + 1 && t[(i, i)] == t[(j, j)], "{case}");
    }

    let (eigen, a) = (schur::eigen(a, true, true).expect(case), a.map(T::to_complex));
    let (left, right) = (eigen.left.unwrap(), eigen.right.unwrap());
    assert_close(case, &a.product(&right), &scale_columns(&right, |j| eigen.values[j]), scale);
    assert_close(
        case,
        &a.adjoint().product(&left),
        &scale_columns(&left, |j| eigen.values[j].conj()),
        scale,
    );
    let lengths = right.adjoint().product(&right);
    assert!((0..n).all(|j| (lengths[(j, j)].re - 1.0).abs() < 1e-12), "{case}");
}

fn a_large_graded_matrix_has_singular_vectors() {
    let (_, dense) = matrices::<f64>(160, 160).pop().unwrap();
    let a = Matrix::from_fn(160, 160, |i, j| dense[(i, j)] * 0.1f64.powi((i + j) as i32));
    let spectral::Svd { values, u, v } = spectral::singular_values(&a, Vectors::Thin).unwrap();
    assert_close("graded", &scale_columns(&u, |j| values[j]).product(&v.adjoint()), &a, 1.0);
    [u, v].iter().for_each(|q| assert_orthonormal("graded", q));
}

fn non_finite_input_ends() {
    for bad in [f64::NAN, f64::INFINITY] {
        let a =
            Matrix::from_fn(40, 40, |i, j| if (i, j) == (5, 2) { bad } else { f64::from(i == j) });
        assert!(spectral::singular_values(&a, Vectors::Full).is_none());
        assert!(spectral::hermitian_eigen(&a).is_none());
        assert!(schur::Schur::new(&a).is_none() && schur::eigen(&a, true, true).is_none());
        assert_eq!(elimination::cholesky(a.clone(), &OneThread), Err(6));
        assert_eq!(elimination::lu(&mut a.clone(), &OneThread).len(), 40);
        assert!(householder::qr(&mut a.clone())[2].is_nan());
    }
}
